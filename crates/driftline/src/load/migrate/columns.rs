//! Settles each new column: its type, what it remembers, and how the stored values get there.

use std::collections::HashMap;

use driftline_contract::{ColumnRule, Contract};
use driftline_core::evidence::Evidence;
use driftline_core::source::Reading;
use driftline_core::{Column, Error, ErrorCode, MAX_DECIMAL_DIGITS, Opt, ReadOptions, Result, Type};

use super::cast::{Cast, StoredText, judge_text};
use super::groups::{Group, header_of};
use super::table::NewColumn;
use crate::plan::convert_exactly;

/// What the columns of one table are made from.
pub(super) struct Materials<'a> {
    pub stored: &'a [Column],
    pub contract: Option<&'a Contract>,
    /// By position, the stored columns whose text is to be read, with what it shows.
    pub texts: HashMap<usize, (StoredText, Evidence)>,
    /// How that text is read.
    pub options: ReadOptions,
    pub remembered: &'a ReadOptions,
    pub time_zone: Option<&'a str>,
}

impl Materials<'_> {
    pub(super) fn column(&mut self, group: &Group) -> Result<NewColumn> {
        let sources: Vec<&Column> = group.sources.iter().map(|place| &self.stored[*place]).collect();
        let mut column = joined(&group.name, &sources)?;
        let agreed = self.contract.zip(group.rule).map(|(contract, rule)| (contract, &contract.columns[rule]));
        let Some((contract, rule)) = agreed else {
            column.ty = common_type(&group.name, &sources)?;
            let sources = group.sources.iter().map(|place| (*place, Cast::Exact)).collect();
            return Ok(NewColumn { column, sources, default: None, is_required: false, earlier_values: None });
        };

        let has_key = contract.columns.iter().any(|rule| rule.column.key);
        column = under_rule(column, rule, has_key, sources.is_empty());
        let mut readings: HashMap<usize, (Reading, StoredText)> = HashMap::new();
        let mut types = Vec::new();
        for place in &group.sources {
            let Some((text, evidence)) = self.texts.remove(place) else {
                types.push(self.stored[*place].ty.clone());
                continue;
            };
            let (judged, reading) = judge_text(contract, rule, evidence, &self.options, self.remembered)?;
            take_conventions(&mut column, &judged)?;
            types.push(judged.ty);
            readings.insert(*place, (reading, text));
        }
        if rule.sized_by_values {
            column.ty = sized(rule, &types).map_err(|error| contract.fault(error))?;
        }
        self.keep_what_suits(&mut column, &sources);

        let cast = |place: &usize| match readings.remove(place) {
            Some((reading, text)) => Ok((*place, Cast::of_text(reading, &column, text)?)),
            None => Ok((*place, Cast::of_typed(&self.stored[*place].ty, &column, self.options.first_year)?)),
        };
        Ok(NewColumn {
            sources: group.sources.iter().map(cast).collect::<Result<_>>()?,
            default: rule.default.as_ref().map(|default| convert_exactly(default, &column.ty)).transpose()?,
            is_required: !column.nullable,
            earlier_values: None,
            column,
        })
    }

    /// Forgets what was true only of the old type, and gives a zone to values that had none.
    fn keep_what_suits(&self, column: &mut Column, sources: &[&Column]) {
        let Column { ty, annotations, .. } = column;
        if sources.iter().all(|old| old.ty == *ty) {
            return;
        }
        annotations.any_number = false;
        annotations.decimal_mark.take_if(|_| !ty.is_number());
        annotations.currency.take_if(|_| !ty.is_number());
        annotations.date_order.take_if(|_| !ty.has_date());
        let zone = self.time_zone.map(String::from).or(annotations.time_zone.take());
        annotations.time_zone = zone.filter(|_| *ty == Type::TimestampTz);
    }
}

/// What the stored columns say of themselves, under one name.
fn joined(name: &str, sources: &[&Column]) -> Result<Column> {
    let rank = |column: &&&Column| (column.annotations.untyped, column.name != name);
    let Some(&first) = sources.iter().min_by_key(rank) else {
        let mut column = Column::new(name, Type::TEXT);
        column.annotations.is_of_second_dialect = true;
        return Ok(column);
    };
    let mut column = first.clone();
    if column.name != name {
        column.name = name.into();
        column.original_name = if header_of(first) == first.name { name.into() } else { first.original_name.clone() };
        column.db_name = None;
    }
    for other in sources.iter().filter(|other| other.name != first.name) {
        take_conventions(&mut column, other)?;
        column.key |= other.key;
        column.nullable |= other.nullable;
        let annotations = &mut column.annotations;
        annotations.doubt = annotations.doubt.take().or_else(|| other.annotations.doubt.clone());
        annotations.renamed.extend(other.annotations.renamed.iter().cloned());
        annotations.is_of_second_dialect &= other.annotations.is_of_second_dialect;
        annotations.derivation.take_if(|sql| other.annotations.derivation.as_ref() != Some(&*sql));
    }
    Ok(column)
}

/// Amounts in two currencies cannot share a column of numbers.
fn take_conventions(column: &mut Column, other: &Column) -> Result<()> {
    let ours = &mut column.annotations;
    let theirs = &other.annotations;
    if let Some((one, another)) = ours.currency.zip(theirs.currency).filter(|(one, another)| one != another) {
        let cause = format!("the column `{}` would have amounts in both {one} and {another}", column.name);
        return Err(Error::new(ErrorCode::ValueDoesNotFit, cause)
            .with_column(&column.name)
            .with_hint("keep them apart"));
    }
    ours.currency = ours.currency.or(theirs.currency);
    ours.decimal_mark = ours.decimal_mark.or(theirs.decimal_mark);
    ours.date_order = ours.date_order.or(theirs.date_order);
    ours.time_zone = ours.time_zone.take().or_else(|| theirs.time_zone.clone());
    Ok(())
}

/// For columns that no contract types.
fn common_type(name: &str, sources: &[&Column]) -> Result<Type> {
    let mut typed = sources.iter().filter(|column| !column.annotations.untyped || sources.len() == 1);
    let Some(first) = typed.next() else { return Ok(Type::TEXT) };
    typed.try_fold(first.ty.clone(), |ty, next| {
        let most_digits = || Some(Type::Decimal(MAX_DECIMAL_DIGITS, ty.digits()?.1.max(next.ty.digits()?.1) as u8));
        let float = || (ty.is_number() && next.ty.is_number()).then_some(Type::Float64);
        ty.widen_across_kinds(&next.ty).or_else(most_digits).or_else(float).ok_or_else(|| {
            let cause =
                format!("`{}` is {ty} and `{}` is {}, so they have no one type", first.name, next.name, next.ty);
            Error::new(ErrorCode::TypeChanged, cause)
                .with_column(name)
                .with_hint(format!("give `{name}` its type in a {}", Opt::Contract))
        })
    })
}

fn under_rule(old: Column, rule: &ColumnRule, contract_has_key: bool, is_new: bool) -> Column {
    let mut column = rule.column.clone();
    if !is_new {
        column.original_name = old.original_name;
    }
    column.key |= old.key && !contract_has_key;
    column.annotations = old.annotations;
    column.annotations.untyped = false;
    column.annotations.doubt = None;
    column
}

/// The decimal for a contract that gives it no size.
fn sized(rule: &ColumnRule, types: &[Type]) -> Result<Type> {
    if let Some(float) = types.iter().find(|ty| ty.is_float()) {
        let cause = format!("the column `{}` is {float}, and a decimal for it needs a size", rule.column.name);
        return Err(Error::new(ErrorCode::InvalidContract, cause)
            .at_line(rule.line)
            .with_hint("write it as decimal(18,2)"));
    }
    let least = (0, rule.column.ty.digits().map_or(0, |(_, places)| places));
    let (whole, places) = types.iter().filter_map(Type::digits).fold(least, |a, b| (a.0.max(b.0), a.1.max(b.1)));
    Ok(match types {
        [] => rule.column.ty.clone(),
        [only @ Type::Decimal(..)] if only.digits() == Some((whole, places)) => only.clone(),
        _ => Type::decimal(whole, places).unwrap_or(Type::Decimal(MAX_DECIMAL_DIGITS, places as u8)),
    })
}
