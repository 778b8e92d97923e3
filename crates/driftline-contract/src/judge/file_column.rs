//! One column of the table as one file has it.

use std::borrow::Cow;

use driftline_core::evidence::{Evidence, Example, Trait};
use driftline_core::source::Reading;
use driftline_core::{DateOrder, DecimalMark, Doubt, Type};

use super::Input;
use super::conventions::{Ambiguity, Resolved, example_within, unanimous};
use super::leaves::{Leaf, leaves};
use super::typing::{fits, infer};

pub(super) struct FileColumn<'a> {
    pub at: usize,
    pub input: &'a Input<'a>,
    /// The type that a file with rows declares.
    pub declared: Option<&'a Type>,
    /// That type is only the least that the present values fit.
    pub is_measured: bool,
    /// The doubt that it declares with a type that has text.
    pub declared_doubt: Option<&'a Doubt>,
    /// What its text shows under every reading.
    pub written: Option<&'a Evidence>,
    /// The same, as it is to be read.
    pub evidence: Option<Cow<'a, Evidence>>,
    pub resolved: Resolved,
}

impl FileColumn<'_> {
    /// One of its values, with its place.
    pub(super) fn quote(&self, example: &Example) -> String {
        format!("`{}` ({}, line {})", example.value, self.input.name, example.line)
    }

    /// The scalars of `ty` whose values can be read in two ways.
    pub(super) fn ambiguities<'a>(&'a self, ty: &'a Type, pattern: Option<&str>) -> Vec<(Leaf<'a>, Ambiguity)> {
        let Resolved { mark_doubt, order_doubt, conventions, .. } = &self.resolved;
        let takes_short_years = pattern.is_none_or(|pattern| !pattern.contains("yyy") && !pattern.contains("uuu"));
        let doubt = |leaf: &Leaf| {
            if !leaf.ty.has_date() {
                return mark_doubt.clone().filter(|_| leaf.ty.is_number());
            }
            let has_order = leaf.path.is_empty() || leaf.evidence.moments().orders.iter().any(|votes| votes.any());
            let order = order_doubt.clone().filter(|_| has_order && pattern.is_none());
            order.or_else(|| Ambiguity::century(leaf.evidence, conventions).filter(|_| takes_short_years))
        };
        let leaves = self.evidence.iter().flat_map(|evidence| leaves(ty, evidence));
        leaves.filter_map(|leaf| doubt(&leaf).map(|doubt| (leaf, doubt))).collect()
    }

    /// The first value that would be a `ty` only under the other decimal mark or date order.
    pub(super) fn first_contrary(&self, ty: &Type) -> Option<&Example> {
        let contrary = if ty.is_number() {
            if self.resolved.mark? == DecimalMark::Point { Trait::CommaMark } else { Trait::PointMark }
        } else if unanimous(self.resolved.orders.iter()).filter(|_| ty.has_date())? == &DateOrder::Dmy {
            Trait::MonthFirst
        } else {
            Trait::DayFirst
        };
        self.evidence.as_ref()?.example(contrary)
    }

    pub(super) fn reading(&self, common: &Reading) -> Reading {
        let ty = &common.ty;
        let has_short_rows = self.input.profile.short_rows > 0;
        let may_reject = match (&self.evidence, self.declared) {
            (Some(evidence), _) => {
                let has_nulls = evidence.nulls > 0 || (evidence.markers > 0 && !ty.is_textual());
                let other_currency =
                    ty.is_number() && evidence.currencies.iter().any(|sign| Some(*sign) != common.currency);
                // 29 February is not in every year that ends in 00.
                let has_other_years = self.resolved.conventions.first_year.is_some()
                    && example_within(evidence, Trait::TwoDigitYear).is_some();
                let unknowable = common.pattern.is_some() || *ty == Type::Json || has_short_rows || has_other_years;
                unknowable || other_currency || (common.required && has_nulls) || !fits(ty, evidence, common.declared)
            }
            (None, declared) => {
                common.required || declared.is_some_and(|declared| *ty != Type::TEXT && !ty.holds(declared))
            }
        };
        let own_type =
            self.evidence.as_deref().filter(|_| has_short_rows && ty.is_textual() && !common.declared).and_then(infer);
        let is_in_doubt = own_type.as_ref().is_some_and(|own| !self.ambiguities(own, None).is_empty());
        Reading {
            conventions: self.resolved.conventions,
            may_reject,
            short_row_type: own_type.filter(|_| !is_in_doubt),
            ..common.clone()
        }
    }
}
