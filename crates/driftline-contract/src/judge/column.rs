//! Settles one column: its type, what the target remembers of it, and how each file reads it.

use driftline_core::evidence::{Evidence, Moments};
use driftline_core::source::{Offer, Reading};
use driftline_core::{Column, Type, Warning};

use super::conventions::{Feed, Resolved, Resolver, as_read, order_votes, unanimous};
use super::doubts::{Doubts, awaits_values, of_contract, united};
use super::file_column::FileColumn;
use super::findings::Findings;
use super::leaves::has_text;
use super::type_drift::TypeJudge;
use super::warnings::{self, Values};
use super::{Input, Slot, spellings};
use crate::{ColumnRule, Purpose, Rules};

/// Settles `slot`, and gives a reading for each of `places`: an input, and a position in it.
pub(super) fn judge(
    slot: &mut Slot,
    places: &[(usize, usize)],
    inputs: &[Input],
    feed: &Feed,
    rules: &Rules,
    findings: &mut Findings,
) -> Vec<Reading> {
    let sources = sources(slot, places, inputs, feed);
    let stored = slot.stored_type().cloned();
    let mut seen =
        Evidence { currencies: slot.column.annotations.currency.into_iter().collect(), ..Evidence::default() };
    sources.iter().filter_map(|source| source.evidence.as_ref()).for_each(|evidence| seen.merge(evidence, 0));
    let mut judge = TypeJudge { name: slot.column.name.clone(), sources: &sources, rules, findings };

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
    let (read_as, ambiguity) = judge.raise_doubts(&read_as, pattern.as_deref(), slot.rule.is_some());
    let ty = if ambiguity.is_some() { Some(read_as.clone()) } else { ty };

    spellings::refuse_clashes(&slot.column.name, &read_as, &sources, findings);

    let is_all_text = sources.iter().any(|source| source.input.options.all_text == Some(true));
    let is_text_unasked =
        has_text(&read_as) && slot.rule.is_none() && !is_all_text && !slot.column.annotations.any_number;
    let values = Values { sources: &sources, seen: &seen };
    let mut warnings = values.assumptions(&read_as, pattern.is_some());
    let earlier = slot.column.annotations.doubt.take().filter(|_| slot.stored);
    if is_text_unasked {
        let kept = stored.as_ref().filter(|_| !rules.replaces && !earlier.as_ref().is_some_and(awaits_values));
        let doubts = Doubts { ty: &read_as, sources: &sources, seen: &seen, kept };
        let is_inferred = stored.is_none() && read_as == Type::TEXT && ambiguity.is_none();
        let fresh = united(ambiguity, doubts.of_values());
        let why_text = if is_inferred { values.why_text() } else { None };
        warnings.extend(why_text.or_else(|| fresh.as_ref().map(warnings::of_doubt)));
        let markers = doubts.of_markers(earlier.as_ref()).filter(|_| rules.purpose == Purpose::Load);
        let earlier = earlier.and_then(|earlier| doubts.of_target(earlier));
        slot.column.annotations.doubt =
            [earlier, doubts.of_types(), fresh, doubts.of_files(), markers].into_iter().fold(None, united);
    } else if let Some(rule) = slot.rule.filter(|_| stored.is_some() && ty == Some(Type::TEXT))
        && let Some(doubt) = of_contract(&rule.column.ty)
    {
        warnings.push(warnings::of_doubt(&doubt));
        slot.column.annotations.doubt = Some(doubt);
    }
    for warning in warnings {
        let name = &slot.column.name;
        findings.warn(Warning::new(warning.code, format!("column `{name}`: {}", warning.text)).with_column(name));
    }

    let currency = seen.currencies.first().copied().filter(|_| read_as.is_number());
    let lacks_values = seen.nulls + seen.markers > 0
        || places.len() < inputs.len()
        || sources.iter().any(|source| source.declared.is_some());
    update(slot, ty, currency, lacks_values, &sources);
    if let [(at, position)] = *places
        && let (true, Offer::Declared(listed)) = (inputs[at].has_catalogue, &inputs[at].profile.columns[position].offer)
    {
        follow_catalogue(slot, listed);
    }
    let required = slot.rule.is_some_and(ColumnRule::needs_a_value);
    let common = Reading {
        pattern,
        time_zone: slot.column.annotations.time_zone.clone(),
        currency,
        declared: slot.rule.is_some(),
        required,
        ..Reading::new(&slot.column.name, read_as)
    };
    sources.iter().map(|source| source.reading(&common)).collect()
}

fn sources<'a>(slot: &Slot, places: &[(usize, usize)], inputs: &'a [Input], feed: &Feed) -> Vec<FileColumn<'a>> {
    let offer = |&(at, position): &(usize, usize)| &inputs[at].profile.columns[position].offer;
    let mut siblings = Moments::default();
    for place in places {
        if let Offer::Text(evidence) = offer(place) {
            siblings.merge(&order_votes(evidence));
        }
    }
    let some_have_rows = places.iter().any(|(at, _)| inputs[*at].profile.rows() > 0);
    let source = |place: &(usize, usize)| {
        let at = place.0;
        let input = &inputs[place.0];
        let mut source = FileColumn {
            at,
            input,
            declared: None,
            is_measured: false,
            declared_doubt: None,
            written: None,
            evidence: None,
            resolved: Resolved::default(),
        };
        match offer(place) {
            Offer::Unread => {}
            Offer::Declared(column) => {
                let has_no_rows = some_have_rows && input.profile.rows() == 0;
                source.declared = (!column.annotations.untyped && !has_no_rows).then_some(&column.ty);
                source.declared_doubt =
                    column.annotations.doubt.as_ref().filter(|_| source.declared.is_some_and(has_text));
                source.is_measured = column.annotations.measured;
            }
            Offer::Text(evidence) => {
                let annotations = &slot.column.annotations;
                let keeps_own_mark = slot.rule.is_some() || slot.stored_type().is_some_and(|ty| !ty.is_integer());
                source.written = Some(evidence);
                source.resolved =
                    Resolver { keeps_own_mark, evidence, at, input, annotations, siblings: &siblings, feed }.resolve();
                let mut read = as_read(evidence, &source.resolved.conventions);
                if annotations.time_zone.is_some() {
                    take_as_zoned(read.to_mut());
                }
                source.evidence = Some(read);
            }
        }
        source
    };
    places.iter().map(source).collect()
}

/// In a column that has a zone, every date and timestamp is an instant.
fn take_as_zoned(evidence: &mut Evidence) {
    if let Some(moments) = &mut evidence.moments {
        moments.zoned += std::mem::take(&mut moments.dates) + std::mem::take(&mut moments.timestamps);
    }
}

/// Gives the column its type, the contract's metadata, and what the target should remember.
fn update(slot: &mut Slot, ty: Option<Type>, currency: Option<char>, lacks_values: bool, sources: &[FileColumn]) {
    let column = &mut slot.column;
    if let Some(rule) = slot.rule {
        let old = std::mem::replace(column, rule.column.clone());
        column.name = old.name;
        column.original_name = old.original_name;
        column.annotations = old.annotations;
    } else {
        column.nullable |= lacks_values;
    }
    column.annotations.untyped = ty.is_none();
    column.ty = ty.unwrap_or(Type::TEXT);
    let marks = || sources.iter().filter_map(|source| source.resolved.mark);
    let orders = || sources.iter().flat_map(|source| source.resolved.orders.iter().copied());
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
    annotations.time_zone.take_if(|_| column.ty != Type::TimestampTz);
    annotations.derivation.take_if(|_| !sources.is_empty());
}

/// Takes what a database says of the column, where no contract says otherwise.
fn follow_catalogue(slot: &mut Slot, listed: &Column) {
    let column = &mut slot.column;
    if slot.rule.is_none() {
        column.nullable = listed.nullable;
        column.default = listed.default.clone();
        column.db_type = listed.db_type.clone();
        column.comment = listed.comment.clone();
    } else if column.comment.is_none() {
        column.comment = listed.comment.clone();
    }
    if column.annotations.untyped {
        column.ty = listed.ty.clone();
    }
}
