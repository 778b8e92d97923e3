//! What a person should know about how a column's values were read.

use driftline_core::evidence::{Evidence, Example, Trait};
use driftline_core::{Doubt, Opt, Type, Warning, WarningCode};

use super::file_column::FileColumn;
use super::typing::{KindCount, first_mismatch, kinds};

/// One column's text in all the files.
pub(super) struct Values<'a> {
    pub sources: &'a [FileColumn<'a>],
    /// The evidence of all the files.
    pub seen: &'a Evidence,
}

impl Values<'_> {
    /// Quotes the first example that any file has, with its place.
    fn first(&self, find: impl for<'m> Fn(&'m FileColumn<'m>, &'m Evidence) -> Option<&'m Example>) -> Option<String> {
        self.sources.iter().find_map(|source| Some(source.quote(find(source, source.evidence.as_deref()?)?)))
    }

    /// What was dropped or assumed in reading the values as `ty`.
    pub(super) fn assumptions(&self, ty: &Type, has_pattern: bool) -> Vec<Warning> {
        let mut texts = Vec::new();
        if !ty.is_textual() && self.seen.markers > 0 {
            texts.push(format!("{} marker(s) such as NA, N/A or NULL were read as null", self.seen.markers));
        }
        let sign = self.sources.iter().find_map(|source| source.evidence.as_ref()?.currencies.first());
        if let Some(sign) = sign
            && ty.is_number()
            && self.seen.currencies.first() == Some(sign)
        {
            texts.push(format!("the currency sign {} was dropped", driftline_core::currency::shown(&[*sign])));
        }
        if ty.has_date() && !has_pattern {
            texts.extend(self.assumed_century());
        }
        texts.into_iter().map(|text| Warning::new(WarningCode::ValuesAssumed, text)).collect()
    }

    fn assumed_century(&self) -> Option<String> {
        let example = self.first(|source, evidence| {
            let is_assumed = source.resolved.conventions.first_year.is_none() && !evidence.shows(Trait::EitherCentury);
            evidence.example(Trait::TwoDigitYear).filter(|_| is_assumed)
        })?;
        Some(format!("two-digit years, as in {example}, were read as 1990 to 2039; {} gives others", Opt::FirstYear))
    }

    /// Why a column of which at least half is numbers, dates or booleans was inferred to be text.
    pub(super) fn why_text(&self) -> Option<Warning> {
        let seen = self.seen;
        let KindCount { ty, plural, .. } =
            kinds(seen).find(|kind| 2 * kind.count >= seen.values && kind.count < seen.values)?;
        let example = self.first(|_, evidence| first_mismatch(&ty, evidence))?;
        let text = format!("it is mostly {plural}, but is read as string because of {example}");
        Some(Warning::new(WarningCode::ReadAsText, text))
    }
}

pub(super) fn of_doubt(doubt: &Doubt) -> Warning {
    let what = if doubt.fields.is_empty() { "it" } else { "part of it" };
    let remedy = doubt.remedy.as_ref().map(|remedy| format!("; {remedy}")).unwrap_or_default();
    Warning::new(WarningCode::ReadAsText, format!("{what} is read as string because {}{remedy}", doubt.cause))
}
