//! Finds the columns that are text though their values are meant as numbers or dates, and so sort wrongly.

use driftline_core::evidence::{Evidence, Example, Places, Trait};
use driftline_core::{Doubt, MAX_DECIMAL_DIGITS, Opt, Type, command};

use super::file_column::FileColumn;
use super::leaves::{is_text_at, leaves};
use super::typing::{are_addresses, first_mismatch, fits, infer};

/// Values that spoil a type are few while they are less than one in this many.
const FEW: u64 = 20;

/// One column that no contract names and that has text in its type.
pub(super) struct Doubts<'a> {
    pub ty: &'a Type,
    pub sources: &'a [FileColumn<'a>],
    /// The evidence of all the files.
    pub seen: &'a Evidence,
    /// The type of the rows that the target has and keeps.
    pub kept: Option<&'a Type>,
}

impl Doubts<'_> {
    /// What the values show. Text that the target keeps was judged when it came.
    pub(super) fn of_values(&self) -> Option<Doubt> {
        let mut written = Evidence::default();
        self.sources.iter().filter_map(|source| source.written).for_each(|evidence| written.merge(evidence, 0));
        let mut doubt = None;
        for (leaf, written) in leaves(self.ty, self.seen).into_iter().zip(leaves(self.ty, &written)) {
            if *leaf.ty != Type::TEXT {
                continue;
            }
            // Only the first doubt's cause is kept.
            let sources = if doubt.is_none() { self.sources } else { &[] };
            let text =
                Text { whole: self.ty, path: &leaf.path, sources, seen: leaf.evidence, written: written.evidence };
            let own = text.doubt().filter(|_| !self.kept.is_some_and(|kept| is_text_at(kept, &leaf.path)));
            doubt = united(doubt, own);
        }
        doubt
    }

    /// It is a number or a date in the target or in some files, and something else in others.
    pub(super) fn of_types(&self) -> Option<Doubt> {
        let stored = self.kept.map(|ty| (ty, "the target"));
        let declared = self.sources.iter().filter_map(|source| Some((source.declared?, source.input.name)));
        let mut typed = stored.into_iter().chain(declared).filter(|(ty, _)| has_order(ty));
        let (ty, place) = typed.next().filter(|_| *self.ty == Type::TEXT)?;

        let differs = |source: &&FileColumn| {
            source.declared.is_some_and(|declared| ty.widen_across_kinds(declared).is_none())
                || source.evidence.as_ref().is_some_and(|evidence| !fits(ty, evidence, false))
        };
        let other = match self.sources.iter().find(differs) {
            Some(source) => match source.evidence.as_ref().and_then(|evidence| first_mismatch(ty, evidence)) {
                Some(example) => format!("cannot hold {}", source.quote(example)),
                None => format!("not in {}", source.input.name),
            },
            None => "not in the target".into(),
        };
        let widest = typed.fold(ty.clone(), |widest, (next, _)| match widest.widen_across_kinds(next) {
            None if widest.is_number() && next.is_number() => Type::Float64,
            wider => wider.unwrap_or(widest),
        });
        let of_text = Some(number_type(self.seen)).filter(|_| ty.is_number() && self.seen.numbers[0].count > 0);
        let meant = of_text.map_or(widest.clone(), |own| widest.widen_across_kinds(&own).unwrap_or(Type::Float64));
        Some(doubt(&meant, format!("it is {ty} in {place}, but {other}"), None))
    }

    /// What a file that Driftline wrote says of itself.
    pub(super) fn of_files(&self) -> Option<Doubt> {
        self.sources
            .iter()
            .filter_map(|source| source.declared_doubt.filter(|doubt| !awaits_values(doubt)))
            .fold(None, |all, one| united(all, Some(one.clone())))
    }

    /// Markers alone are text. Whether that is in doubt is for the first values to say, which may come with a later load.
    pub(super) fn of_markers(&self, earlier: Option<&Doubt>) -> Option<Doubt> {
        let has_values = self.seen.values > 0 || self.sources.iter().any(|source| source.declared.is_some());
        let starts_with_markers = self.kept.is_none() && self.seen.markers > 0;
        let waits = !has_values && (starts_with_markers || earlier.is_some_and(awaits_values));
        waits.then(|| doubt(&Type::TEXT, "it has held only markers, such as NA".into(), None))
    }

    /// What is left of the target's doubt. Once its rows are gone, that is only the type that they gave the column.
    pub(super) fn of_target(&self, earlier: Doubt) -> Option<Doubt> {
        if awaits_values(&earlier) {
            let own = infer(self.seen).filter(has_order)?;
            let meant = if own.is_number() { number_type(self.seen) } else { own };
            return Some(doubt(&meant, "of the markers, such as NA, that were all it held at first".into(), None));
        }
        if self.kept.is_some() {
            return Some(earlier);
        }
        let own = infer(self.seen).filter(|own| own != self.ty && self.seen.values > 0)?;
        let remedy = format!("{} makes it {own}, and so does a cast", command(format!("migrate {}", Opt::Contract)));
        Some(Doubt { cause: "rows that have been replaced made it so".into(), remedy: Some(remedy), ..earlier })
    }
}

/// For a column that stays text in the target, though its contract gives it this type.
pub(super) fn of_contract(agreed: &Type) -> Option<Doubt> {
    let remedy = format!("{} makes it {agreed}, and so does a cast", command(format!("migrate {}", Opt::Contract)));
    has_order(agreed).then(|| doubt(agreed, format!("the target could not make it {agreed}"), Some(remedy)))
}

/// Whether it is only a note that the column has held nothing but markers. That restrains no query.
pub fn awaits_values(doubt: &Doubt) -> bool {
    doubt.meant == Type::TEXT.to_string()
}

fn has_order(ty: &Type) -> bool {
    ty.is_number() || ty.has_date() || *ty == Type::Time
}

/// The first doubt, about the fields of both.
pub(super) fn united(first: Option<Doubt>, second: Option<Doubt>) -> Option<Doubt> {
    let Some(mut first) = first else { return second };
    let Some(second) = second else { return Some(first) };
    for field in second.fields {
        if let Err(at) = first.fields.binary_search(&field) {
            first.fields.insert(at, field);
        }
    }
    Some(first)
}

pub(super) fn doubt(meant: &Type, cause: String, remedy: Option<String>) -> Doubt {
    let meant = match meant {
        Type::Float32 | Type::Float64 => "double".into(),
        _ if meant.is_integer() => "bigint".into(),
        _ => meant.to_string(),
    };
    Doubt { meant, cause, remedy, fields: Vec::new() }
}

pub(super) fn at_path(doubt: Doubt, path: &[&str]) -> Doubt {
    let mut fields: Vec<String> = path.iter().map(ToString::to_string).collect();
    fields.sort_unstable();
    fields.dedup();
    Doubt { fields, ..doubt }
}

/// The values of a column, or of one place inside it, that are read as text.
struct Text<'a> {
    /// The column's type.
    whole: &'a Type,
    path: &'a [&'a str],
    sources: &'a [FileColumn<'a>],
    seen: &'a Evidence,
    /// As `seen`, but before any decimal mark or date order was chosen.
    written: &'a Evidence,
}

impl Text<'_> {
    fn doubt(&self) -> Option<Doubt> {
        let Self { seen, written, .. } = self;
        let numbers = written.numbers.iter().chain(&seen.numbers[..1]).map(|numbers| numbers.count).max().unwrap_or(0);
        let has_only_numbers = seen.shows(Trait::Number) && first_mismatch(&Type::Int64, seen).is_none();
        let doubt = if seen.nested.is_some() {
            None
        } else if self.is_nearly_all(written.moments().with_dates()) {
            self.of_dates()
        } else if has_only_numbers || self.is_nearly_all(numbers + seen.percentages) {
            self.of_numbers()
        } else if self.is_nearly_all(seen.moments().times) {
            self.of_outlier(&Type::Time, true)
        } else if self.is_nearly_all(seen.booleans) && seen.shows(Trait::Yes) == seen.shows(Trait::No) {
            self.of_outlier(&Type::Boolean, true)
        } else {
            None
        };
        doubt.map(|doubt| at_path(doubt, self.path))
    }

    fn is_nearly_all(&self, count: u64) -> bool {
        FEW * self.seen.values.saturating_sub(count) < self.seen.values
    }

    /// The first value that shows it, with its place.
    fn quote(&self, shows: Trait) -> Option<String> {
        let in_file = |source: &FileColumn| {
            let leaf = leaves(self.whole, source.written?).into_iter().find(|leaf| leaf.path == self.path)?;
            Some(source.quote(leaf.evidence.example(shows)?))
        };
        let example = self.seen.example(shows)?;
        Some(self.sources.iter().find_map(in_file).unwrap_or_else(|| format!("`{}`", example.value)))
    }

    /// A cast knows only the plain spellings, and would take every other value for a null too.
    fn of_outlier(&self, meant: &Type, is_plainly_spelled: bool) -> Option<Doubt> {
        let mismatch = first_mismatch(meant, self.seen)?;
        let remedy = (!is_plainly_spelled).then(|| {
            let value = mismatch.value.replace('\'', r"'\''");
            let option = Opt::NullValues.with(format!("'{value}'"));
            format!("{option} takes it for a null, but try_cast needs plain numbers and ISO dates")
        });
        Some(doubt(meant, format!("of {}", self.quote(mismatch.shows)?), remedy))
    }

    fn examples<'a>(&'a self, traits: &'a [Trait]) -> impl Iterator<Item = &'a Example> {
        self.seen.examples.iter().filter(|example| traits.contains(&example.shows))
    }

    /// No one choice of `option` reads all the values.
    fn misfit(&self, meant: &Type, option: Opt, what: &str, choices: [Trait; 2]) -> Option<Doubt> {
        let cause = match choices.map(|shows| self.quote(shows)) {
            [Some(one), Some(other)] => format!("no one {what} fits both {one} and {other}"),
            [one, other] => format!("{} does not have the file's {what}", one.or(other)?),
        };
        Some(doubt(meant, cause, Some(format!("{option} chooses one, and a contract's type then rejects the other"))))
    }

    fn of_dates(&self) -> Option<Doubt> {
        let moments = self.written.moments();
        let meant = match (moments.zoned, moments.timestamps) {
            (0, 0) => Type::Date,
            (0, _) => Type::Timestamp,
            _ => Type::TimestampTz,
        };
        if moments.zoned > 0 && moments.zoned < moments.with_dates() {
            let cause = format!("only some of its values have an offset, as {} has", self.quote(Trait::Zoned)?);
            return Some(doubt(&meant, cause, Some("try_cast to timestamptz takes the others for UTC".into())));
        }
        let is_iso = |example: &Example| matches!(example.value.trim().as_bytes(), [_, _, _, _, b'-', _, _, b'-', ..]);
        let is_plainly_spelled = self.examples(&[Trait::Date, Trait::Timestamp, Trait::Zoned]).all(is_iso)
            && moments.orders.iter().all(|votes| !votes.any());
        self.of_outlier(&meant, is_plainly_spelled).or_else(|| {
            let misfit = self.misfit(&meant, Opt::DateOrder, "date order", [Trait::DayFirst, Trait::MonthFirst]);
            misfit.filter(|_| self.seen.moments().with_dates() < self.seen.values)
        })
    }

    fn of_numbers(&self) -> Option<Doubt> {
        let seen = self.seen;
        let meant = number_type(seen);
        if are_codes(seen) {
            return None;
        }
        if FEW * seen.percentages >= seen.values {
            let cause = format!("of the percent sign in {}", self.quote(Trait::Percentage)?);
            let remedy = "try_cast(replace(…, '%', '') as double) reads the numbers before it";
            return Some(doubt(&Type::Float64, cause, Some(remedy.into())));
        }
        let is_plain = |example: &Example| example.value.trim().parse::<f64>().is_ok();
        let is_plainly_spelled = seen.currencies.is_empty()
            && seen.numbers[0] == self.written.numbers[0]
            && self.examples(&[Trait::Number, Trait::PointMark, Trait::CommaMark, Trait::EitherMark]).all(is_plain);
        if first_mismatch(&meant, seen).is_some() {
            self.of_outlier(&meant, is_plainly_spelled)
        } else if seen.numbers[0].count < seen.values {
            self.misfit(&meant, Opt::DecimalMark, "decimal mark", [Trait::PointMark, Trait::CommaMark])
        } else {
            self.of_numbers_alone(&meant)
        }
    }

    /// Each value is a number, and yet no type is right for them all.
    fn of_numbers_alone(&self, meant: &Type) -> Option<Doubt> {
        let seen = self.seen;
        let (cause, remedy) = if seen.currencies.len() > 1 {
            let cause = format!("it mixes the currencies {}", driftline_core::currency::shown(&seen.currencies));
            (cause, "choose the rows of one, and replace() its sign before a try_cast".into())
        } else if seen.text_as_numbers {
            let cause = "the file calls it text, and a last zero may tell values apart, as with 3.1 and 3.10".into();
            (cause, format!("a contract, or try_cast to {meant}, reads them as numbers"))
        } else if infer(seen) == Some(Type::TEXT) {
            ("its numbers have more digits than any type holds".into(), "try_cast to double rounds them".into())
        } else {
            return None;
        };
        Some(doubt(meant, format!("{cause}, from {} on", self.quote(Trait::Number)?), Some(remedy)))
    }
}

/// Whether the digits name things, and do not count them.
fn are_codes(seen: &Evidence) -> bool {
    let numbers = &seen.numbers[0];
    seen.shows(Trait::LeadingZero)
        || (seen.shows(Trait::Plus) && !numbers.negative)
        || (seen.text_as_numbers && (numbers.exponent || !seen.quoted_places.is_some_and(Places::tell_values_apart)))
        || are_addresses(seen)
        || seen.example(Trait::Text).is_some_and(|example| has_letters_among_digits(&example.value))
}

/// `C5367`, `12B` and `E11.9` have. `12 kg`, `1.5k` and `#DIV/0!` are not codes.
fn has_letters_among_digits(value: &str) -> bool {
    let is_code = |word: &str| {
        let is_amount = word.contains('.') && !word.starts_with(char::is_alphabetic);
        !is_amount
            && word.contains(char::is_alphabetic)
            && word.contains(|c: char| c.is_ascii_digit())
            && word.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '/' | '.' | '…'))
    };
    value.split_whitespace().any(is_code)
}

/// A type with room for the values that are numbers.
fn number_type(seen: &Evidence) -> Type {
    let numbers = &seen.numbers[0];
    let places = numbers.places;
    if numbers.exponent
        || numbers.non_finite
        || numbers.past_decimal
        || numbers.whole_digits + places > MAX_DECIMAL_DIGITS
    {
        Type::Float64
    } else if places > 0 || numbers.past_int64 {
        Type::Decimal(MAX_DECIMAL_DIGITS, places)
    } else {
        Type::Int64
    }
}
