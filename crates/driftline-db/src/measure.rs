//! Types for numbers whose size is not declared.

use driftline_core::{Type, Warning, WarningCode};

/// What such a column is taken to hold until its values are measured, and as a target.
pub(crate) const UNSIZED: Type = Type::Decimal(38, UNSIZED_PLACES);
pub(crate) const UNSIZED_PLACES: u8 = 9;

/// The most digits seen before and after the point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digits {
    pub whole: u32,
    pub places: u32,
}

impl Digits {
    /// The least decimal that holds them, or text if none does.
    pub(crate) fn to_type(self) -> Type {
        Type::decimal(self.whole, self.places).unwrap_or(Type::TEXT)
    }
}

/// Says why a column does not have the type that it declares.
pub(crate) fn retyped(why: String) -> Warning {
    Warning::new(WarningCode::TypeFromValues, why)
}

pub(crate) fn without_spare_places(decimal: &str) -> &str {
    if decimal.contains('.') { decimal.trim_end_matches('0').trim_end_matches('.') } else { decimal }
}
