//! How alike two texts are.

use std::collections::HashSet;

use crate::functions::Library;
use crate::{Fault, Result};

/// The time goes with the product of the lengths, and for one measure the memory does too.
const MOST_PAIRS: usize = 25_000_000;
/// Winkler rewards a common start only in texts that are more alike than this.
const WINKLER_THRESHOLD: f64 = 0.7;
const WINKLER_WEIGHT: f64 = 0.1;
const WINKLER_START: usize = 4;

pub(super) fn define(library: &mut Library) {
    library.scalar("levenshtein(text, other)", |a: &str, b: &str| {
        check_lengths(a, b).map(|()| strsim::levenshtein(a, b) as i64)
    });
    library.alias("levenshtein", &["editdist3"]);
    library.scalar("damerau_levenshtein(text, other)", |a: &str, b: &str| {
        check_lengths(a, b).map(|()| strsim::damerau_levenshtein(a, b) as i64)
    });
    library.scalar("hamming(text, other)", |a: &str, b: &str| {
        let unequal = |_| Fault::failed("`hamming` takes texts of one length").with_hint("levenshtein takes any");
        strsim::hamming(a, b).map(|count| count as i64).map_err(unequal)
    });
    library.alias("hamming", &["mismatches"]);
    library.scalar("jaccard(text, other)", jaccard);
    library.scalar("jaro_similarity(text, other)", jaro);
    library.scalar("jaro_similarity(text, other, least)", |a: &str, b: &str, least: f64| {
        jaro(a, b).map(|score| if score < least { 0.0 } else { score })
    });
    library.scalar("jaro_winkler_similarity(text, other)", jaro_winkler);
    library.scalar("jaro_winkler_similarity(text, other, least)", |a: &str, b: &str, least: f64| {
        jaro_winkler(a, b).map(|score| if score < least { 0.0 } else { score })
    });
}

fn check_lengths(a: &str, b: &str) -> Result<()> {
    if a.len().saturating_mul(b.len()) <= MOST_PAIRS {
        return Ok(());
    }
    Err(Fault::failed("the texts are too long to be compared")
        .with_hint("compare their starts, as in left(text, 1000)"))
}

fn jaccard(a: &str, b: &str) -> Result<f64> {
    if a.is_empty() || b.is_empty() {
        return Err(Fault::failed("`jaccard` takes no empty text").with_hint("write nullif(text, '')"));
    }
    let a: HashSet<char> = a.chars().collect();
    let b: HashSet<char> = b.chars().collect();
    Ok(a.intersection(&b).count() as f64 / a.union(&b).count() as f64)
}

fn jaro(a: &str, b: &str) -> Result<f64> {
    check_lengths(a, b)?;
    Ok(if a.is_empty() { 0.0 } else { strsim::jaro(a, b) })
}

fn jaro_winkler(a: &str, b: &str) -> Result<f64> {
    let score = jaro(a, b)?;
    let shared = a.chars().zip(b.chars()).take(WINKLER_START).take_while(|(a, b)| a == b).count();
    Ok(if score > WINKLER_THRESHOLD { score + shared as f64 * WINKLER_WEIGHT * (1.0 - score) } else { score })
}
