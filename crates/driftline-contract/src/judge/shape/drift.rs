//! The drift that a file's header shows: columns added, removed, renamed and reordered.

use std::collections::HashSet;

use driftline_core::source::{Naming, Offer};
use driftline_core::{DriftKind, Opt, Verdict, Warning, WarningCode};

use super::renames::{self, Side, alias_option};
use super::{File, Places, Table};
use crate::ColumnRule;
use crate::judge::Slot;
use crate::judge::findings::{drift_error, listed};
use crate::policy::verdict_option;

impl File<'_> {
    pub(super) fn compare(&mut self, table: &Table, places: &Places, mut added: Vec<Added>) {
        let name = |slot: usize| table.slots[slot].column.name.as_str();
        let found: HashSet<usize> = places.iter().flatten().copied().collect();
        let from_folders = self.slots_of_folders(table);
        let shared: Vec<usize> = table.expected.iter().copied().filter(|slot| found.contains(slot)).collect();
        if self.is_stray(shared.len(), table.expected.len()) {
            let names: Vec<&str> = added.iter().map(|column| column.name.as_str()).collect();
            self.report_all(DriftKind::Added, &names, Verdict::Fail);
            let cause = format!(
                "it looks like a stray: it shares {} column(s) with the target, and brings {}",
                shared.len(),
                listed(names.iter().copied())
            );
            let absorb = verdict_option(DriftKind::Added, Verdict::Absorb);
            let hint = format!("move it away or {} it; {absorb} takes it in", Opt::Exclude);
            let first = names.first().copied().unwrap_or_default();
            self.errors.push(drift_error(DriftKind::Added, first, cause).with_hint(hint));
            return;
        }

        let is_needed = |slot: usize| table.slots[slot].rule.is_none_or(|rule| rule.is_required(self.rules.today));
        let mut removed: Vec<(usize, usize)> = table
            .expected
            .iter()
            .copied()
            .enumerate()
            .filter(|(_, slot)| !found.contains(slot) && !from_folders.contains(slot) && is_needed(*slot))
            .collect();
        self.judge_renames(table, &mut removed, &mut added);
        self.judge_removed(table, &removed);
        let new_to_table = added.iter().filter(|column| places[column.at].is_none()).count();
        self.judge_added(&added, table.slots.len() - table.given + new_to_table);

        let is_shared: HashSet<usize> = shared.iter().copied().collect();
        let in_file = || places.iter().flatten().copied().filter(|slot| is_shared.contains(slot));
        let moved = shared.iter().zip(in_file()).position(|(expected, found)| *expected != found);
        if let Some(from) = moved.filter(|_| self.headers.naming == Naming::Header) {
            let slot = shared[from];
            let verdict = self.rules.verdict(DriftKind::Reordered);
            let position = |slots: &mut dyn Iterator<Item = Option<usize>>| {
                slots.take_while(|other| *other != Some(slot)).count() + 1
            };
            let from = position(&mut table.expected.iter().copied().map(Some));
            let to = position(&mut places.iter().copied());
            self.findings.drift(self.at, self.drift(DriftKind::Reordered, name(slot), verdict).between(from, to));
            self.fail_if(
                verdict,
                DriftKind::Reordered,
                name(slot),
                format!("its columns are in another order: {}", listed(in_file().map(name))),
            );
        }
    }

    fn fail_if(&mut self, verdict: Verdict, kind: DriftKind, column: &str, cause: String) {
        if verdict == Verdict::Fail {
            self.errors.push(drift_error(kind, column, cause).with_hint(self.rules.remedy(kind)));
        }
    }

    /// Takes the renamed columns out of both lists.
    fn judge_renames(&mut self, table: &Table, removed: &mut Vec<(usize, usize)>, added: &mut Vec<Added>) {
        let columns = &self.input.profile.columns;
        let ordered = self.headers.naming == Naming::Header;
        let old: Vec<Side> = (removed.iter().map(|(position, slot)| (position, &table.slots[*slot].column)))
            .map(|(position, column)| Side { name: &column.name, position: Some(*position), ty: Some(&column.ty) })
            .collect();
        let fresh: Vec<&Added> = added.iter().filter(|column| !column.stored).collect();
        let declared =
            |at: usize| if let Offer::Declared(column) = &columns[at].offer { Some(&column.ty) } else { None };
        let new: Vec<Side> = fresh
            .iter()
            .map(|column| Side { name: &column.name, position: ordered.then_some(column.at), ty: declared(column.at) })
            .collect();

        let pairs: Vec<(usize, usize)> =
            renames::pair(&old, &new).into_iter().map(|(old, new)| (removed[old].1, fresh[new].at)).collect();
        for &(slot, at) in &pairs {
            let slot = &table.slots[slot];
            let from = &slot.column.name;
            let header = &columns[at].header;
            let to = added.iter().find(|column| column.at == at).map_or(header, |column| &column.name);
            let verdict = if cannot_be_absent(slot) { Verdict::Fail } else { self.rules.verdict(DriftKind::Renamed) };
            let is_new = self.findings.drift(self.at, self.drift(DriftKind::Renamed, from, verdict).between(from, to));
            let spelled = if header.is_empty() { to } else { header };
            let cause = format!("the column `{from}` seems to have been renamed `{spelled}`");
            if verdict == Verdict::Fail {
                let hint = match slot.rule {
                    Some(rule) => alias_line(rule, header),
                    None => format!(
                        "{} unites them, and {}",
                        alias_option(spelled, from),
                        self.rules.remedy(DriftKind::Renamed)
                    ),
                };
                self.errors
                    .push(drift_error(DriftKind::Renamed, from, cause).with_field("found", spelled).with_hint(hint));
            } else if is_new {
                let is_ignored = self.rules.verdict(DriftKind::Added) == Verdict::Ignore;
                let outcome = if is_ignored { "the new one is ignored" } else { "they are kept as two columns" };
                let text =
                    format!("{cause}; {outcome}, and {} or a contract's `aliases` would make them one", Opt::Alias);
                self.findings.warn_in(self.input.name, Warning::new(WarningCode::PossibleRename, text));
            }
        }
        removed.retain(|(_, slot)| pairs.iter().all(|pair| pair.0 != *slot));
        added.retain(|column| pairs.iter().all(|pair| pair.1 != column.at));
    }

    fn judge_removed(&mut self, table: &Table, removed: &[(usize, usize)]) {
        let mut refused = Vec::new();
        for slot in removed.iter().map(|(_, slot)| &table.slots[*slot]) {
            let verdict = if cannot_be_absent(slot) { Verdict::Fail } else { self.rules.verdict(DriftKind::Removed) };
            self.report_all(DriftKind::Removed, &[&slot.column.name], verdict);
            if verdict == Verdict::Fail {
                refused.push(slot.column.name.as_str());
            }
        }
        if let Some(&first) = refused.first() {
            self.fail_if(
                Verdict::Fail,
                DriftKind::Removed,
                first,
                format!("it lacks the column(s) {}", listed(refused)),
            );
        }
    }

    /// `new_in_load` counts this file's new columns and those of the files before it.
    fn judge_added(&mut self, added: &[Added], new_in_load: usize) {
        let verdict = self.rules.verdict(DriftKind::Added);
        // A column that an earlier load absorbed is no news.
        let names: Vec<&str> = added
            .iter()
            .filter(|column| !column.stored || verdict != Verdict::Absorb)
            .map(|column| column.name.as_str())
            .collect();
        let Some(&first) = names.first() else { return };
        let cap = self.rules.contract.and_then(|contract| contract.max_new_columns);
        if let Some(cap) = cap.filter(|cap| verdict == Verdict::Absorb && new_in_load > *cap) {
            self.report_all(DriftKind::Added, &names, Verdict::Fail);
            let cause = format!(
                "with {}, this load has {new_in_load} new column(s), and max_new_columns is {cap}",
                listed(names)
            );
            self.errors.push(
                drift_error(DriftKind::Added, first, cause)
                    .with_field("limit", cap)
                    .with_hint("name the columns in the contract, or raise `max_new_columns` under `drift`"),
            );
        } else {
            self.report_all(DriftKind::Added, &names, verdict);
            self.fail_if(
                verdict,
                DriftKind::Added,
                first,
                format!("it has the unexpected column(s) {}", listed(names)),
            );
        }
    }
}

/// A column of the file that was not expected.
pub(super) struct Added {
    pub at: usize,
    pub name: String,
    pub stored: bool,
}

/// Whether every row of a file without the column would break the contract.
fn cannot_be_absent(slot: &Slot) -> bool {
    slot.rule.is_some_and(ColumnRule::needs_a_value)
}

fn alias_line(rule: &ColumnRule, header: &str) -> String {
    let is_plain =
        |alias: &str| alias.starts_with(char::is_alphabetic) && alias.chars().all(|c| c.is_alphanumeric() || c == '_');
    let spelled = rule
        .aliases
        .iter()
        .map(String::as_str)
        .chain([header])
        .map(|alias| if is_plain(alias) { alias.into() } else { format!("{alias:?}") });
    format!(
        "to accept it, give `{}` this line in the contract: aliases: [{}]",
        rule.column.original_name,
        spelled.collect::<Vec<_>>().join(", ")
    )
}
