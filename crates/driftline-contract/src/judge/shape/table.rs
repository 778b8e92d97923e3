//! The table's columns as they grow, starting from the target's and the contract's.

use std::collections::{HashMap, HashSet};

use driftline_core::names::{Spelling, first_free, match_columns, units};
use driftline_core::source::{Offer, SourceColumn};
use driftline_core::{Column, Type, Warning, WarningCode, audit, command};

use super::Places;
use crate::judge::Slot;
use crate::judge::findings::Findings;
use crate::{ColumnRule, Purpose, Rules};

pub(super) struct Table<'a> {
    pub slots: Vec<Slot<'a>>,
    /// For each slot, its other spellings.
    aliases: Vec<Vec<String>>,
    /// The slots that have each of [`Spelling::keys`], so that a file is compared only with those that it could match.
    by_key: HashMap<String, Vec<usize>>,
    /// Another program named the stored columns.
    is_foreign: bool,
    /// The slots that a file is compared with, in order: the contract's, or else the target's.
    pub expected: Vec<usize>,
    /// The slots that were there before any file.
    pub given: usize,
    pub names: HashSet<String>,
    /// With neither contract nor target to give an order, the files so far have had more than one.
    pub has_several_orders: bool,
}

impl<'a> Table<'a> {
    pub(super) fn new(rules: &Rules<'a>, findings: &mut Findings) -> Self {
        let mut table = Self {
            slots: Vec::new(),
            aliases: Vec::new(),
            by_key: HashMap::new(),
            is_foreign: rules.foreign,
            expected: Vec::new(),
            given: 0,
            names: HashSet::new(),
            has_several_orders: false,
        };
        if rules.purpose == Purpose::Load {
            table.names.extend(audit::NAMES.map(String::from));
        }
        for column in rules.target {
            table.push(Slot { column: column.clone(), rule: None, stored: true, has_header: true });
        }
        table.expected = (0..table.slots.len()).collect();
        if let Some(contract) = rules.contract.filter(|_| rules.names_columns()) {
            let aliases: Vec<Vec<String>> = contract.columns.iter().map(|rule| other_names(rule, rules)).collect();
            let wanted: Vec<Spelling> = (contract.columns.iter().zip(&aliases))
                .map(|(rule, aliases)| Spelling { aliases, ..Spelling::of_name(&rule.column.name) })
                .collect();
            let stored: Vec<Spelling> = rules.target.iter().map(|column| Spelling::of_name(&column.name)).collect();
            let matched = match_columns(&wanted, &stored).into_iter().enumerate();
            let stored: HashMap<usize, usize> = matched.filter_map(|(place, rule)| Some((rule?, place))).collect();
            let place = |(index, rule): (usize, &'a ColumnRule)| {
                let place = stored.get(&index).copied().unwrap_or_else(|| {
                    table.push(Slot { column: rule.column.clone(), rule: None, stored: false, has_header: false })
                });
                let ours = &table.slots[place].column.name;
                let theirs = &rule.column.name;
                if ours != theirs {
                    let text = format!(
                        "the contract's column `{theirs}` is `{ours}` in the target, and keeps that name until {}",
                        command("migrate")
                    );
                    findings.warn(Warning::new(WarningCode::ContractAdvice, text));
                }
                table.slots[place].rule = Some(rule);
                rule.aliases.iter().chain([&rule.column.original_name]).for_each(|alias| table.add_alias(place, alias));
                place
            };
            table.expected = contract.columns.iter().enumerate().map(place).collect();
        }
        table.given = table.slots.len();
        table
    }

    fn push(&mut self, slot: Slot<'a>) -> usize {
        let place = self.slots.len();
        self.names.insert(slot.column.name.clone());
        self.aliases.push(slot.column.annotations.unit_header.iter().cloned().collect());
        self.slots.push(slot);
        self.index(place);
        place
    }

    fn add_alias(&mut self, slot: usize, alias: &str) {
        self.aliases[slot].push(alias.into());
        self.index(slot);
    }

    fn index(&mut self, slot: usize) {
        for key in self.spelling(slot).keys().collect::<Vec<_>>() {
            let sharing = self.by_key.entry(key).or_default();
            if sharing.last() != Some(&slot) {
                sharing.push(slot);
            }
        }
    }

    fn spelling(&self, slot: usize) -> Spelling<'_> {
        let Slot { column, rule, stored, has_header } = &self.slots[slot];
        let is_agreed = rule.is_some_and(|rule| rule.column.original_name == column.original_name);
        let is_chosen = !has_header || is_agreed || (*stored && self.is_foreign);
        Spelling { header: &column.original_name, name: &column.name, aliases: &self.aliases[slot], is_chosen }
    }

    /// Takes note of a file's header for a slot. The first unit that it is given in is the only one.
    pub(super) fn note_header(&mut self, slot: usize, header: &str) {
        let Slot { column, has_header, .. } = &mut self.slots[slot];
        if !*has_header {
            column.original_name = header.into();
            *has_header = true;
            self.index(slot);
        } else if column.annotations.unit_header.is_none()
            && !units(header).is_empty()
            && units(&column.original_name).is_empty()
        {
            column.annotations.unit_header = Some(header.into());
            self.add_alias(slot, header);
        }
    }

    /// The slot that an option or a folder names.
    pub(super) fn named(&self, name: &str) -> Option<usize> {
        self.find(&[Some(Spelling::of_name(name))])[0]
    }

    pub(super) fn add(&mut self, name: &str, source: &SourceColumn) -> usize {
        let mut column = match &source.offer {
            Offer::Declared(declared) => Column::clone(declared),
            _ => Column::new(name, Type::TEXT),
        };
        column.name = first_free(name, |name| self.names.contains(name));
        column.original_name = source.header.clone();
        column.nullable = true;
        column.annotations.measured = false;
        column.annotations.renamed.clear();
        self.push(Slot { column, rule: None, stored: false, has_header: true })
    }

    /// The contract's columns have the first choice, so that an alias wins over an absorbed column.
    pub(super) fn find(&self, columns: &[Option<Spelling>]) -> Places {
        let keys = columns.iter().flatten().flat_map(Spelling::keys);
        let keys: HashSet<String> = keys.collect();
        let mut near: Vec<usize> = keys.iter().filter_map(|key| self.by_key.get(key)).flatten().copied().collect();
        near.sort_unstable();
        near.dedup();

        let mut places = vec![None; columns.len()];
        for has_rule in [true, false] {
            let known: Vec<usize> =
                near.iter().copied().filter(|slot| self.slots[*slot].rule.is_some() == has_rule).collect();
            let spellings: Vec<Spelling> = known.iter().map(|slot| self.spelling(*slot)).collect();
            let open = (0..columns.len()).filter(|at| places[*at].is_none());
            let (open, incoming): (Vec<usize>, Vec<Spelling>) = open.filter_map(|at| Some((at, columns[at]?))).unzip();
            for (at, found) in open.into_iter().zip(match_columns(&spellings, &incoming)) {
                places[at] = found.map(|found| known[found]);
            }
        }
        places
    }
}

/// Its aliases, and the name that a migration has given the column since the contract was written.
fn other_names(rule: &ColumnRule, rules: &Rules) -> Vec<String> {
    let remembered = rules.remembered.iter().flat_map(|options| options.alias.iter().flatten());
    let later = remembered.filter(|alias| alias.is_for(&rule.column.name)).map(|alias| &alias.column);
    rule.aliases.iter().chain(later).cloned().collect()
}
