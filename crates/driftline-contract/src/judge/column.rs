//! Settles one column: its type, what the target remembers of it, and how each file reads it.

use std::borrow::Cow;

use driftline_core::evidence::{Evidence, Example, Moments, Trait};
use driftline_core::source::{Offer, Reading};
use driftline_core::{Column, DateOrder, DecimalMark, Doubt, Type};

use super::conventions::{Feed, Question, Settled, Unsettled, as_read, example_within, order_votes, unanimous};
use super::doubts::{Doubts, awaits_values, united};
use super::findings::Findings;
use super::leaves::{Leaf, has_text, leaves};
use super::type_drift::Judge;
use super::typing::{fits, infer};
use super::warnings::{self, Values};
use super::{Input, Purpose, Rules, Slot, spellings};
use crate::ColumnRule;

/// The column as one file has it.
pub(super) struct Member<'a> {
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
    pub settled: Settled,
}

/// Settles `slot`, and gives a reading for each of `places`: an input, and a position in it.
pub(super) fn judge(
    slot: &mut Slot,
    places: &[(usize, usize)],
    inputs: &[Input],
    feed: &Feed,
    rules: &Rules,
    findings: &mut Findings,
) -> Vec<Reading> {
    let members = members(slot, places, inputs, feed);
    let stored = slot.stored_type().cloned();
    let mut seen = Evidence { currencies: slot.column.annotations.currency.into_iter().collect(), ..Evidence::default() };
    members.iter().filter_map(|member| member.evidence.as_ref()).for_each(|evidence| seen.merge(evidence, 0));
    let mut judge = Judge { name: slot.column.name.clone(), members: &members, rules, findings };

    let (ty, read_as) = match slot.rule {
        Some(rule) => {
            slot.column.annotations.any_number &= rule.column.ty.is_number();
            let stored = stored.as_ref().filter(|_| !(slot.column.annotations.any_number && rules.foreign));
            let (ty, read_as) = judge.by_contract(rule, stored, &seen);
            (Some(ty), read_as)
        }
        None => {
            let number = stored
                .as_ref()
                .filter(|_| slot.column.annotations.any_number)
                .and_then(|stored| judge.any_number(stored, &seen));
            slot.column.annotations.any_number = number.is_some();
            let ty = number.or_else(|| judge.by_values(stored.as_ref(), &seen, slot.column.annotations.currency));
            (ty.clone(), ty.unwrap_or(Type::TEXT))
        }
    };
    let pattern = slot.rule.and_then(|rule| rule.column.pattern.clone());
    let (read_as, unsettled) = judge.raise_doubts(&read_as, pattern.as_deref(), slot.rule.is_some());
    let ty = if unsettled.is_some() { Some(read_as.clone()) } else { ty };

    spellings::refuse_clashes(&slot.column.name, &read_as, &members, findings);

    let is_all_text = members.iter().any(|member| member.input.options.all_text == Some(true));
    let is_text_unasked = has_text(&read_as) && slot.rule.is_none() && !is_all_text && !slot.column.annotations.any_number;
    let values = Values { members: &members, seen: &seen };
    let mut warnings = values.liberties(&read_as, pattern.is_some());
    let earlier = slot.column.annotations.doubt.take().filter(|_| slot.stored);
    if is_text_unasked {
        let kept = stored.as_ref().filter(|_| !rules.replaces && !earlier.as_ref().is_some_and(awaits_values));
        let doubts = Doubts { ty: &read_as, members: &members, seen: &seen, kept };
        let is_inferred = stored.is_none() && read_as == Type::TEXT && unsettled.is_none();
        let fresh = united(unsettled, doubts.of_values());
        let why_text = is_inferred.then(|| values.why_text()).flatten();
        warnings.extend(why_text.or_else(|| fresh.as_ref().map(warnings::of_doubt)));
        let markers = doubts.of_markers(earlier.as_ref()).filter(|_| rules.purpose == Purpose::Load);
        let earlier = earlier.and_then(|earlier| doubts.of_target(earlier));
        slot.column.annotations.doubt =
            [earlier, doubts.of_types(), fresh, doubts.of_files(), markers].into_iter().fold(None, united);
    }
    for warning in warnings {
        findings.warn_of(&slot.column.name, format!("column `{}`: {warning}", slot.column.name));
    }

    let currency = seen.currencies.first().copied().filter(|_| read_as.is_number());
    let lacks_values = seen.nulls + seen.markers > 0
        || places.len() < inputs.len()
        || members.iter().any(|member| member.declared.is_some());
    update(slot, ty, currency, lacks_values, &members);
    if let [(at, position)] = *places
        && let (true, Offer::Declared(listed)) = (inputs[at].has_catalogue, &inputs[at].profile.columns[position].offer)
    {
        follow_catalogue(slot, listed);
    }
    let required = slot.rule.is_some_and(ColumnRule::needs_a_value);
    let common = Reading {
        pattern,
        currency,
        declared: slot.rule.is_some(),
        required,
        ..Reading::new(&slot.column.name, read_as)
    };
    members.iter().map(|member| member.reading(&common)).collect()
}

fn members<'a>(slot: &Slot, places: &[(usize, usize)], inputs: &'a [Input], feed: &Feed) -> Vec<Member<'a>> {
    let offer = |&(at, position): &(usize, usize)| &inputs[at].profile.columns[position].offer;
    let mut siblings = Moments::default();
    for place in places {
        if let Offer::Text(evidence) = offer(place) {
            siblings.merge(&order_votes(evidence));
        }
    }
    let some_have_rows = places.iter().any(|(at, _)| inputs[*at].profile.rows() > 0);
    let member = |place: &(usize, usize)| {
        let (at, input) = (place.0, &inputs[place.0]);
        let mut member = Member {
            at,
            input,
            declared: None,
            is_measured: false,
            declared_doubt: None,
            written: None,
            evidence: None,
            settled: Settled::default(),
        };
        match offer(place) {
            Offer::Unread => {}
            Offer::Declared(column) => {
                let has_no_rows = some_have_rows && input.profile.rows() == 0;
                member.declared = (!column.annotations.untyped && !has_no_rows).then_some(&column.ty);
                member.declared_doubt = column.annotations.doubt.as_ref().filter(|_| member.declared.is_some_and(has_text));
                member.is_measured = column.annotations.measured;
            }
            Offer::Text(evidence) => {
                let annotations = &slot.column.annotations;
                let keeps_own_mark = slot.rule.is_some() || slot.stored_type().is_some_and(|ty| !ty.is_integer());
                member.written = Some(evidence);
                member.settled =
                    Question { keeps_own_mark, evidence, at, input, annotations, siblings: &siblings, feed }.settle();
                member.evidence = Some(as_read(evidence, &member.settled.conventions));
            }
        }
        member
    };
    places.iter().map(member).collect()
}

/// Gives the column its type, the contract's metadata, and what the target should remember.
fn update(slot: &mut Slot, ty: Option<Type>, currency: Option<char>, lacks_values: bool, members: &[Member]) {
    let column = &mut slot.column;
    if let Some(rule) = slot.rule {
        let old = std::mem::replace(column, rule.column.clone());
        (column.name, column.original_name, column.annotations) = (old.name, old.original_name, old.annotations);
    } else {
        column.nullable |= lacks_values;
    }
    column.annotations.untyped = ty.is_none();
    column.ty = ty.unwrap_or(Type::TEXT);
    let marks = || members.iter().filter_map(|member| member.settled.mark);
    let orders = || members.iter().flat_map(|member| member.settled.orders.iter().copied());
    let annotations = &mut column.annotations;
    if marks().next().is_some() {
        annotations.decimal_mark = unanimous(marks());
    }
    if orders().next().is_some() {
        annotations.date_order = unanimous(orders());
    }
    annotations.decimal_mark = annotations.decimal_mark.filter(|_| column.ty.is_number());
    annotations.date_order = annotations.date_order.filter(|_| !column.ty.is_textual() && column.pattern.is_none());
    annotations.currency = currency;
}

/// Takes what a database says of the column, where no contract says otherwise.
fn follow_catalogue(slot: &mut Slot, listed: &Column) {
    let column = &mut slot.column;
    if slot.rule.is_none() {
        (column.nullable, column.default) = (listed.nullable, listed.default.clone());
        (column.db_type, column.comment) = (listed.db_type.clone(), listed.comment.clone());
    } else if column.comment.is_none() {
        column.comment = listed.comment.clone();
    }
    if column.annotations.untyped {
        column.ty = listed.ty.clone();
    }
}

impl Member<'_> {
    /// One of its values, with its place.
    pub(super) fn quote(&self, example: &Example) -> String {
        format!("`{}` ({}, line {})", example.value, self.input.name, example.line)
    }

    /// The scalars of `ty` whose values can be read in two ways.
    pub(super) fn unsettled<'a>(&'a self, ty: &'a Type, pattern: Option<&str>) -> Vec<(Leaf<'a>, Unsettled)> {
        let Settled { mark_doubt, order_doubt, conventions, .. } = &self.settled;
        let takes_short_years = pattern.is_none_or(|pattern| !pattern.contains("yyy") && !pattern.contains("uuu"));
        let doubt = |leaf: &Leaf| {
            if !leaf.ty.has_date() {
                return mark_doubt.clone().filter(|_| leaf.ty.is_number());
            }
            let has_order = leaf.path.is_empty() || leaf.evidence.moments().orders.iter().any(|votes| votes.any());
            let order = order_doubt.clone().filter(|_| has_order && pattern.is_none());
            order.or_else(|| Unsettled::century(leaf.evidence, conventions).filter(|_| takes_short_years))
        };
        let leaves = self.evidence.iter().flat_map(|evidence| leaves(ty, evidence));
        leaves.filter_map(|leaf| doubt(&leaf).map(|doubt| (leaf, doubt))).collect()
    }

    /// The first value that would be a `ty` only under the other decimal mark or date order.
    pub(super) fn first_contrary(&self, ty: &Type) -> Option<&Example> {
        let contrary = if ty.is_number() {
            if self.settled.mark? == DecimalMark::Point { Trait::CommaMark } else { Trait::PointMark }
        } else if unanimous(self.settled.orders.iter()).filter(|_| ty.has_date())? == &DateOrder::Dmy {
            Trait::MonthFirst
        } else {
            Trait::DayFirst
        };
        self.evidence.as_ref()?.example(contrary)
    }

    fn reading(&self, common: &Reading) -> Reading {
        let (ty, has_short_rows) = (&common.ty, self.input.profile.short_rows > 0);
        let may_reject = match (&self.evidence, self.declared) {
            (Some(evidence), _) => {
                let has_nulls = evidence.nulls > 0 || (evidence.markers > 0 && !ty.is_textual());
                let other_currency =
                    ty.is_number() && evidence.currencies.iter().any(|sign| Some(*sign) != common.currency);
                // 29 February is not in every year that ends in 00.
                let has_other_years = self.settled.conventions.first_year.is_some()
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
        let is_in_doubt = own_type.as_ref().is_some_and(|own| !self.unsettled(own, None).is_empty());
        Reading {
            conventions: self.settled.conventions,
            may_reject,
            short_row_type: own_type.filter(|_| !is_in_doubt),
            ..common.clone()
        }
    }
}
