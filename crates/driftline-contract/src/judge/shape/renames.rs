//! Pairs a removal with an addition where they look like one column under two names.

use driftline_core::names::loose;
use driftline_core::{Opt, Type};

/// Past this many pairs, names are not compared: the file is another table altogether.
pub(in crate::judge) const MAX_COMPARISONS: usize = 250_000;
/// Comparing costs the square of the length, and a header may be a whole file's only line.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Debug)]
pub struct Side<'a> {
    pub name: &'a str,
    pub position: Option<usize>,
    /// Its type, where that is declared.
    pub ty: Option<&'a Type>,
}

/// Positions in `removed` and in `added`. Similar names pair first, and then equal positions.
pub fn pair(removed: &[Side], added: &[Side]) -> Vec<(usize, usize)> {
    let mut candidates = Vec::new();
    let compare_names = removed.len() * added.len() <= MAX_COMPARISONS;
    for (old_index, old) in removed.iter().enumerate() {
        for (new_index, new) in added.iter().enumerate() {
            let same_type = old.ty.zip(new.ty).is_none_or(|(old, new)| old == new);
            let same_place = old.position.is_some() && old.position == new.position && same_type;
            let score =
                if compare_names { similarity(old.name, new.name) } else { 0.0 } + if same_place { 0.5 } else { 0.0 };
            if score > 0.0 {
                candidates.push((score, old_index, new_index));
            }
        }
    }
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut pairs: Vec<(usize, usize)> = Vec::new();
    for (_, old, new) in candidates {
        if pairs.iter().all(|pair| pair.0 != old && pair.1 != new) {
            pairs.push((old, new));
        }
    }
    pairs.sort_unstable();
    pairs
}

/// The option that reads `header` as `column`, for a message. Its value is quoted where it needs to be.
pub fn alias_option(header: &str, column: &str) -> String {
    let alias = format!("{header}={column}");
    if alias.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '=')) {
        Opt::Alias.with(alias)
    } else {
        Opt::Alias.with(format!("'{}'", alias.replace('\'', r"'\''")))
    }
}

/// From 0.7 to 1 for names that look alike, and otherwise 0.
pub(crate) fn similarity(a: &str, b: &str) -> f64 {
    let (short, long) = if a.len() <= b.len() { (a, b) } else { (b, a) };
    if long.len() > MAX_NAME_BYTES {
        return 0.0;
    }
    let initials: String = long.split('_').filter_map(|word| word.chars().next()).collect();
    let short = loose(short);
    let long = loose(long);
    let abbreviates = short.len() >= 3 && (long.starts_with(&short) || long.ends_with(&short) || initials == short);
    let is_plural = long.strip_suffix('s') == Some(&short);
    let score = strsim::normalized_damerau_levenshtein(&short, &long);
    if score >= 0.7 { score } else { f64::from(abbreviates || is_plural) * 0.7 }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sides<'a>(columns: &[(&'a str, usize)]) -> Vec<Side<'a>> {
        columns.iter().map(|&(name, position)| Side { name, position: Some(position), ty: None }).collect()
    }

    #[test]
    fn a_similar_name_wins_over_the_same_position() {
        let removed = sides(&[("dob", 1), ("latitude", 2), ("fax", 3), ("note", 9)]);
        let added = sides(&[("lat", 1), ("date_of_birth", 2), ("phone", 3), ("tier", 4)]);
        assert_eq!(pair(&removed, &added), [(0, 1), (1, 0), (2, 2)]);
    }

    #[test]
    fn names_of_a_megabyte_are_not_compared() {
        assert_eq!(similarity(&"a".repeat(1 << 20), &"ab".repeat(1 << 19)), 0.0);
    }

    #[test]
    fn a_declared_type_must_agree_for_position_to_count() {
        let side = |name, ty| Side { name, position: Some(0), ty: Some(ty) };
        assert_eq!(pair(&[side("fax", &Type::TEXT)], &[side("age", &Type::Int32)]), []);
    }
}
