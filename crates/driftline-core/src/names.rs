//! From headers to column names, and from one file's headers to known columns.

use std::collections::{HashMap, HashSet};

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::keyword_enum;

keyword_enum! {
    /// How columns are named.
    NameStyle {
        /// Lower case, with `_` between words.
        Normalized = "normalized",
        /// As the header spells them.
        Original = "original",
    }
}

const SIGNS: [(&str, &str); 10] = [
    ("<=", " le "),
    (">=", " ge "),
    ("≤", " le "),
    ("≥", " ge "),
    ("<", " lt "),
    (">", " gt "),
    ("+", " plus "),
    ("±", " pm "),
    ("%", " pct "),
    ("‰", " permille "),
];

/// A header in lower case with `_` between words. It is empty if the header has no letter or digit.
pub fn normalize(header: &str) -> String {
    let lower = if header.is_ascii() { header.to_ascii_lowercase() } else { header.to_lowercase().nfc().collect() };
    let is_kept = |c: char| c.is_alphanumeric() || c == '_' || is_combining_mark(c);
    let name = lower.split(|c| !is_kept(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    if name.starts_with(|c: char| c.is_ascii_digit()) { format!("_{name}") } else { name }
}

/// A nested key in its normalized form, or as written if that leaves nothing. Files share a field by its name alone,
/// so the signs that make it another field are put in words.
pub fn field_name(key: &str) -> String {
    let has_signs = key.contains(['%', '‰']) || !comparisons(key).is_empty();
    let in_words = |key: &str| SIGNS.iter().fold(key.to_owned(), |key, (sign, word)| key.replace(sign, word));
    match normalize(key) {
        name if has_signs && !name.is_empty() => normalize(&in_words(key)),
        _ if key.is_empty() => "_".into(),
        name if name.is_empty() => key.into(),
        name => name,
    }
}

/// A distinct name for each header of one file.
pub fn name_columns(headers: &[&str], style: NameStyle) -> Vec<String> {
    let spell = |(index, header): (usize, &&str)| {
        let name = if style == NameStyle::Original { header.trim().to_owned() } else { normalize(header) };
        if name.is_empty() { format!("column_{}", index + 1) } else { name }
    };
    let wanted: Vec<String> = headers.iter().enumerate().map(spell).collect();
    let mut taken: HashSet<String> = wanted.iter().cloned().collect();
    let mut next_suffix: HashMap<&str, usize> = HashMap::new();
    let distinct = wanted.iter().map(|name| {
        let Some(suffix) = next_suffix.get_mut(name.as_str()) else {
            next_suffix.insert(name, 2);
            return name.clone();
        };
        loop {
            let candidate = format!("{name}_{suffix}");
            *suffix += 1;
            if taken.insert(candidate.clone()) {
                return candidate;
            }
        }
    });
    distinct.collect()
}

/// `name`, or else it with the first suffix that is free.
pub fn first_free(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let suffixed = (2_usize..).map(|suffix| format!("{name}_{suffix}"));
    std::iter::once(name.to_owned()).chain(suffixed).find(|name| !is_taken(name)).unwrap_or_default()
}

/// For each of the `wanted` fields, the position of the `known` one of the same name.
pub fn positions_among<A, B>(known: &[(String, A)], wanted: &[(String, B)]) -> Vec<Option<usize>> {
    let are_in_step = wanted.len() <= known.len() && known.iter().zip(wanted).all(|(ours, theirs)| ours.0 == theirs.0);
    if are_in_step {
        return (0..wanted.len()).map(Some).collect();
    }
    let positions: HashMap<&str, usize> = known.iter().enumerate().rev().map(|(at, (name, _))| (&**name, at)).collect();
    wanted.iter().map(|(name, _)| positions.get(name.as_str()).copied()).collect()
}

/// A name without each `_` that is neither leading nor between digits.
pub fn loose(name: &str) -> String {
    let chars: Vec<char> = normalize(name).chars().collect();
    let is_digit = |index: usize| chars.get(index).is_some_and(char::is_ascii_digit);
    let leading = chars.iter().take_while(|c| **c == '_').count();
    let kept =
        |&(index, c): &(usize, &char)| *c != '_' || index < leading || (is_digit(index - 1) && is_digit(index + 1));
    chars.iter().enumerate().filter(kept).map(|(_, c)| c).collect()
}

/// The ways in which a column is spelled.
#[derive(Clone, Copy, Debug)]
pub struct Spelling<'a> {
    pub header: &'a str,
    pub name: &'a str,
    pub aliases: &'a [String],
    /// A person chose `header` as a name, so its having no signs says nothing. `growth` may then be `Growth %`.
    pub is_chosen: bool,
}

impl<'a> Spelling<'a> {
    /// Of a column that came from a file.
    pub fn of_header(header: &'a str, name: &'a str) -> Self {
        Self { header, name, aliases: &[], is_chosen: false }
    }

    /// Of a name in a query, a flag or a contract.
    pub fn of_name(name: &'a str) -> Self {
        Self { header: name, name, aliases: &[], is_chosen: true }
    }

    /// Two columns can match only if they share one of these.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        let key = |spelled: &str| Some(loose(spelled)).filter(|key| !key.is_empty()).unwrap_or_else(|| spelled.into());
        self.headers().chain([self.name]).map(key)
    }

    fn headers(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.header).chain(self.aliases.iter().map(String::as_str))
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.name).chain(self.aliases.iter().map(String::as_str))
    }
}

/// The signs in a header that name a unit. A header that has none may be in any.
pub fn units(header: &str) -> String {
    let is_unit = |c: &char| matches!(c, '$' | '#' | '°' | '¢'..='¥' | '฿' | '\u{20A0}'..='\u{20C0}' | '￥');
    let mut signs: Vec<char> = header.chars().filter(is_unit).chain(shares(header)).collect();
    signs.sort_unstable();
    signs.dedup();
    signs.into_iter().collect()
}

fn shares(header: &str) -> impl Iterator<Item = char> {
    ['%', '‰'].into_iter().filter(|sign| header.contains(*sign))
}

/// The signs in a header that bound or shift what it measures, as in `Age 65+` and `Odds>2.5`.
pub fn comparisons(header: &str) -> String {
    let header = header.trim();
    // Some exports put every header in angle brackets.
    let header = header.strip_prefix('<').and_then(|inner| inner.strip_suffix('>')).unwrap_or(header);
    let plain = header.replace("<=", "≤").replace(">=", "≥");
    plain.chars().filter(|c| matches!(c, '<' | '>' | '≤' | '≥' | '+' | '±')).collect()
}

/// The signs whose absence makes a header another column's: a share is not the amount that it is a share of.
fn qualifiers(header: &str) -> String {
    comparisons(header).chars().chain(shares(header)).collect()
}

/// For each incoming column, the known column that it is.
pub fn match_columns(known: &[Spelling], incoming: &[Spelling]) -> Vec<Option<usize>> {
    let mut matcher = Matcher { known, incoming, found: vec![None; incoming.len()], taken: vec![false; known.len()] };
    let with_units = |header: &str| match normalize(header) {
        name if name.is_empty() => name,
        name => name + &units(header) + &comparisons(header),
    };
    matcher.pair_by(Ties::InOrder, |column| vec![column.header.to_owned()]);
    // Two headers that differ only in their unit keep apart whatever suffix their order gave them.
    matcher.pair_by(Ties::InOrder, |column| vec![with_units(column.header)]);
    matcher.pair_by(Ties::InOrder, |column| vec![normalize(column.name)]);
    matcher.pair_by(Ties::InOrder, |column| column.headers().map(with_units).collect());
    matcher.pair_by(Ties::Unmatched, |column| column.names().map(loose).collect());
    matcher.found
}

#[derive(Clone, Copy, PartialEq)]
enum Ties {
    InOrder,
    Unmatched,
}

struct Matcher<'a> {
    known: &'a [Spelling<'a>],
    incoming: &'a [Spelling<'a>],
    found: Vec<Option<usize>>,
    taken: Vec<bool>,
}

impl Matcher<'_> {
    /// Pairs the columns that are still free and share a key.
    fn pair_by(&mut self, ties: Ties, keys: impl Fn(&Spelling) -> Vec<String>) {
        let open: Vec<usize> = (0..self.incoming.len()).filter(|&index| self.found[index].is_none()).collect();
        if open.is_empty() {
            return;
        }
        let mut by_key: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, column) in self.known.iter().enumerate().filter(|(index, _)| !self.taken[*index]) {
            for key in keys(column).into_iter().filter(|key| !key.is_empty()) {
                let sharing = by_key.entry(key).or_default();
                if sharing.last() != Some(&index) {
                    sharing.push(index);
                }
            }
        }
        let open_keys: Vec<String> = open.iter().map(|&index| keys(&self.incoming[index]).swap_remove(0)).collect();
        let mut rivals: HashMap<&str, usize> = HashMap::new();
        for key in &open_keys {
            *rivals.entry(key).or_default() += 1;
        }
        for (&index, key) in open.iter().zip(&open_keys) {
            let mut fitting = (by_key.get(key).into_iter().flatten().copied())
                .filter(|&known| !self.taken[known] && signs_agree(&self.known[known], &self.incoming[index]));
            let Some(known) = fitting.next() else { continue };
            if ties == Ties::InOrder || (fitting.next().is_none() && rivals[key.as_str()] == 1) {
                self.found[index] = Some(known);
                self.taken[known] = true;
            }
        }
    }
}

fn signs_agree(known: &Spelling, incoming: &Spelling) -> bool {
    let unit = units(incoming.header);
    let mut known_units = known.headers().map(units).filter(|unit| !unit.is_empty()).peekable();
    let units_agree = unit.is_empty() || known_units.peek().is_none() || known_units.any(|known| known == unit);

    let qualifier = qualifiers(incoming.header);
    let is_open = |spelling: &Spelling| spelling.is_chosen && qualifiers(spelling.header).is_empty();
    let qualifiers_agree =
        is_open(known) || is_open(incoming) || known.headers().any(|header| qualifiers(header) == qualifier);
    units_agree && qualifiers_agree
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(headers: &[&str]) -> Vec<String> {
        name_columns(headers, NameStyle::Normalized)
    }

    fn matched(known: &[&str], incoming: &[&str]) -> Vec<Option<usize>> {
        fn spell<'a>(headers: &[&'a str], names: &'a [String]) -> Vec<Spelling<'a>> {
            headers.iter().zip(names).map(|(header, name)| Spelling::of_header(header, name)).collect()
        }
        match_columns(&spell(known, &named(known)), &spell(incoming, &named(incoming)))
    }

    #[test]
    fn headers_become_names() {
        assert_eq!(
            named(&["Province/State", "Amount (£)", "", "2nd Fee", "Long_", "Größe", "Cafe\u{301}", "संख्या", "#"]),
            ["province_state", "amount", "column_3", "_2nd_fee", "long_", "größe", "café", "संख्या", "column_9"]
        );
    }

    #[test]
    fn a_repeat_takes_the_first_free_suffix() {
        assert_eq!(named(&["fee", "Fee", "fee_2", "fee"]), ["fee", "fee_3", "fee_2", "fee_4"]);
    }

    #[test]
    fn underscores_are_ignored_except_between_digits() {
        assert_eq!(matched(&["customer_id", "q1_1", "_id"], &["q11", "CustomerID", "id"]), [None, Some(0), None]);
    }

    #[test]
    fn a_loose_match_must_be_the_only_one() {
        assert_eq!(matched(&["a_bc", "ab_c"], &["abc"]), [None]);
        assert_eq!(matched(&["abc"], &["a_bc", "ab_c"]), [None, None]);
    }

    #[test]
    fn units_keep_columns_apart() {
        assert_eq!(matched(&["Fee (£)", "Fee ($)"], &["FEE ($)", "FEE (£)"]), [Some(1), Some(0)]);
        assert_eq!(matched(&["Amount (£)"], &["Amount (€)"]), [None]);
        assert_eq!(matched(&["Amount (£)"], &["amount"]), [Some(0)]);
    }

    #[test]
    fn a_comparison_or_a_share_makes_another_column() {
        let pairs = [
            ("Odds>2.5", "Odds<2.5"),
            ("Age 65", "Age 65+"),
            ("n > 5", "n >= 5"),
            ("Margin", "Margin %"),
            ("Fee ¥", "Fee ₹"),
        ];
        for (one, other) in pairs {
            assert_eq!(matched(&[one], &[other]), [None], "{one}");
            assert_eq!(matched(&[other], &[one]), [None], "{other}");
            assert_eq!(matched(&[one, other], &[&other.to_uppercase(), &one.to_uppercase()]), [Some(1), Some(0)]);
        }
        assert_eq!(matched(&["<DATE>", "n >= 5"], &["N ≥ 5", "Date"]), [Some(1), Some(0)]);
        assert_eq!(
            match_columns(&[Spelling::of_name("margin")], &[Spelling::of_header("Margin %", "margin")]),
            [Some(0)]
        );
    }

    #[test]
    fn an_alias_accepts_another_name_or_unit() {
        let aliases = ["DOB".to_owned(), "Fee (€)".to_owned()];
        let known = [
            Spelling { aliases: &aliases[..1], ..Spelling::of_name("born") },
            Spelling { aliases: &aliases[1..], ..Spelling::of_header("Fee (£)", "fee") },
        ];
        let incoming = [Spelling::of_header("Fee (€)", "fee"), Spelling::of_header("dob", "dob")];
        assert_eq!(match_columns(&known, &incoming), [Some(1), Some(0)]);
    }
}
