//! Why a column has its type, in words.

use driftline_core::Type;
use driftline_core::evidence::{Evidence, Example, Trait};
use driftline_core::source::{Offer, Reading};

use super::conventions::as_read;
pub use super::doubts::awaits_values;
pub use super::shape::renames::{Side, alias_option, pair as pair_renames};
use super::typing::{KindCount, are_addresses, first_mismatch, infer, kinds};

/// One column's values in all files so far.
#[derive(Debug, Default)]
pub struct TypeExplainer {
    seen: Evidence,
    /// For each of the examples in `seen`, its file.
    files: Vec<String>,
    declared: Vec<Type>,
    first_file: Option<String>,
}

/// The first value that ruled out a narrower type.
#[derive(Debug)]
pub struct Counterexample<'a> {
    pub narrower: Type,
    pub example: &'a Example,
    pub file: &'a str,
}

impl TypeExplainer {
    /// Takes in a file's column, and gives the type that it would have alone. That is `None` if it has only nulls.
    pub fn add(&mut self, file: &str, offer: &Offer, reading: &Reading) -> Option<Type> {
        match offer {
            Offer::Unread => None,
            Offer::Declared(column) if column.annotations.untyped => None,
            Offer::Declared(column) => {
                if !self.declared.contains(&column.ty) {
                    self.declared.push(column.ty.clone());
                }
                Some(column.ty.clone())
            }
            Offer::Text(evidence) => {
                let evidence = as_read(evidence, &reading.conventions);
                if evidence.values > 0 {
                    self.first_file.get_or_insert_with(|| file.into());
                }
                self.seen.merge(&evidence, 0);
                self.files.resize_with(self.seen.examples.len(), || file.into());
                infer(&evidence).filter(|_| evidence.values > 0)
            }
        }
    }

    pub fn reason(&self, ty: &Type) -> String {
        let seen = &self.seen;
        let numbers = &self.seen.numbers[0];
        match (&self.declared[..], ty) {
            ([only], _) if only == ty => "the source declares it".into(),
            ([_, ..], _) => {
                let declared: Vec<String> = self.declared.iter().map(Type::to_string).collect();
                format!("it holds what the files declare: {}", declared.join(", "))
            }
            _ if seen.is_blank() => "it has only nulls".into(),
            _ if seen.values == 0 => "it has only markers, such as NA".into(),
            (_, Type::Boolean) => "all are true or false, or yes and no".into(),
            (_, Type::Decimal(_, 0)) => "whole numbers, some past 64 bits".into(),
            (_, Type::Decimal(_, places)) => format!("numbers with up to {places} place(s)"),
            _ if ty.is_integer() => "all are whole numbers".into(),
            _ if ty.is_float() && numbers.non_finite => "numbers, with NaN or infinity".into(),
            _ if ty.is_float() && numbers.exponent => "numbers with exponents".into(),
            _ if ty.is_float() => "numbers with more than 9 places".into(),
            (_, Type::Date) => "all are dates".into(),
            (_, Type::Time) => "all are times of day".into(),
            (_, Type::Timestamp) => "dates with times".into(),
            (_, Type::TimestampTz) => "times with offsets".into(),
            (_, Type::List(_)) => "all are lists".into(),
            (_, Type::Struct(_) | Type::Json) => "all are objects".into(),
            _ => self.why_text(),
        }
    }

    fn why_text(&self) -> String {
        let seen = &self.seen;
        let Some(KindCount { count, plural, .. }) = self.commonest_kind() else { return "text".into() };
        if count < seen.values {
            format!("a mix: {count} of {} are {plural}", seen.values)
        } else if plural == "numbers" && (seen.shows(Trait::LeadingZero) || seen.shows(Trait::Plus)) {
            "digits with a leading zero or plus sign".into()
        } else if plural == "numbers" && seen.text_as_numbers {
            "the file calls it text, and its values are not plainly numbers".into()
        } else if plural == "numbers" && are_addresses(seen) {
            "IP addresses".into()
        } else {
            format!("{plural}, but no one reading holds them all for certain")
        }
    }

    fn commonest_kind(&self) -> Option<KindCount> {
        kinds(&self.seen).filter(|kind| kind.count > 0).max_by_key(|kind| kind.count)
    }

    /// Why the column does not have a narrower type than `ty`.
    pub fn counterexample(&self, ty: &Type) -> Option<Counterexample<'_>> {
        let seen = &self.seen;
        let first_of = |traits: &[Trait]| seen.examples.iter().find(|example| traits.contains(&example.shows));
        let (narrower, example) = match ty {
            Type::String(_) => {
                let kind = self.commonest_kind()?.ty;
                let doubts = [Trait::Plus, Trait::EitherOrder, Trait::EitherCentury, Trait::EitherMark];
                let example = first_mismatch(&kind, seen).or_else(|| first_of(&doubts))?;
                (kind, example)
            }
            Type::Timestamp if seen.moments().dates > 0 => (Type::Date, first_of(&[Trait::Timestamp])?),
            _ if ty.is_number() && !ty.is_integer() => {
                (Type::Int64, first_of(&[Trait::PointMark, Trait::CommaMark, Trait::EitherMark])?)
            }
            _ => return None,
        };
        let file = &self.files[seen.examples.iter().position(|known| known == example)?];
        // Numbers with fractions from the first row on were never taken for whole ones.
        let is_first = ty.is_number() && example.line <= 2 && self.first_file.as_ref() == Some(file);
        (!is_first).then_some(Counterexample { narrower, example, file })
    }
}
