//! The type of a target's column that takes any number, such as PostgreSQL's `numeric` with no size, or a list of them.

use driftline_core::evidence::Evidence;
use driftline_core::{DecimalMark, DriftKind, Type};

use super::file_column::FileColumn;
use super::type_drift::TypeJudge;
use super::typing::{fits, is_all_numbers, roomy_decimal};

impl TypeJudge<'_> {
    /// The type in which the values get there unchanged. `None` unless they are all numbers.
    pub(super) fn any_number(&mut self, stored: &Type, seen: &Evidence) -> Option<Type> {
        let declared: Vec<&Type> = self.sources.iter().filter_map(|source| source.declared).collect();
        let ty = self.lossless_type(stored, seen, &declared)?;
        let outgrows = |source: &&FileColumn| {
            source.evidence.as_ref().is_some_and(|evidence| !fits(stored, evidence, false))
                || source.declared.is_some_and(|declared| !stored.holds(declared))
        };
        // Only Driftline's own table has had a narrower type, from which this is drift.
        if let Some(source) = self.sources.iter().find(outgrows).filter(|_| !self.rules.foreign) {
            self.drift(source, DriftKind::Widened, stored, &ty);
        }
        Some(ty)
    }

    /// A decimal if one holds them all, else a float, and else text.
    fn lossless_type(&self, stored: &Type, seen: &Evidence, declared: &[&Type]) -> Option<Type> {
        if let Type::List(item) = stored {
            let items = declared.iter().map(|ty| if let Type::List(item) = ty { Some(&**item) } else { None });
            let items: Vec<&Type> = items.collect::<Option<_>>()?;
            let seen_items = match &seen.nested {
                Some(nested) if nested.lists == seen.values => &nested.item,
                _ if seen.values == 0 => seen,
                _ => return None,
            };
            return Some(Type::List(Box::new(self.lossless_type(item, seen_items, &items)?)));
        }
        // A source's column of no size is measured as text when no decimal holds its values.
        let is_measured = self.sources.iter().all(|source| source.is_measured);
        let is_number = |ty: &&Type| ty.is_number() || (is_measured && **ty == Type::TEXT);
        if !stored.is_number() || !declared.iter().all(is_number) || !is_all_numbers(seen, false) {
            return None;
        }
        let numbers = &seen.numbers[0];
        let own = (numbers.whole_digits.into(), numbers.places.max(numbers.needed_places).into());
        let digits = declared.iter().filter_map(|ty| ty.digits());
        let (whole, places) = digits.fold(own, |most, next| (next.0.max(most.0), next.1.max(most.1)));
        // Driftline's own table keeps the places that it has had. Another's has none to keep.
        let decimals = [(!self.rules.foreign).then(|| stored.clone()), roomy_decimal(whole, places)];
        let holds_all = |ty: &Type| fits(ty, seen, false) && declared.iter().all(|declared| ty.holds(declared));
        if let Some(decimal) = decimals.into_iter().flatten().find(holds_all) {
            return Some(decimal);
        }
        if !numbers.inexact_float && declared.iter().all(|ty| ty.is_float()) {
            return Some(Type::Float64);
        }
        let has_points = self.sources.iter().all(|source| source.resolved.conventions.mark == DecimalMark::Point);
        (has_points && seen.currencies.is_empty()).then_some(Type::TEXT)
    }
}
