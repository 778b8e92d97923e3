//! What changed between two contracts, and whether it can break a sender or a reader.

use chrono::NaiveDate;
use driftline_core::{DriftKind, Verdict};
use serde::Serialize;

use crate::contract::DRIFT_KINDS;
use crate::{ColumnRule, Contract, Purpose, Rules};

/// One way in which a contract differs from the one before it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// Files that passed may now be refused or rejected, or those who read the table may find it otherwise.
    pub breaking: bool,
    /// The column, if it is about one.
    pub column: Option<String>,
    /// What changed.
    pub message: String,
    /// Where the new contract has it, if it does.
    pub line: Option<u64>,
}

struct Differ {
    today: NaiveDate,
    found: Vec<Difference>,
    /// The section, column and line that differences are about.
    section: Option<String>,
    column: Option<(String, Option<u64>)>,
}

/// Comments, descriptions, the owner and alerts bind nobody, and need no new version.
pub fn diff(old: &Contract, new: &Contract, today: NaiveDate) -> Vec<Difference> {
    let mut differ = Differ { today, found: Vec::new(), section: None, column: None };
    differ.settings(old, new);
    differ.table(old, new);
    differ.sections(old, new);
    if (!differ.found.is_empty() && new.version <= old.version) || new.version < old.version {
        let was = old.version.map_or("had no version".into(), |version| format!("was version {version}"));
        differ.note(true, format!("the contract changed without a new version: it {was}"));
    }
    differ.value("the owner", &old.owner, &new.owner, false);
    differ.setting("alerts", &old.alerts, &new.alerts, false);
    differ.found
}

impl Differ {
    fn note(&mut self, breaking: bool, message: impl AsRef<str>) {
        let mut about = String::new();
        if let Some(section) = &self.section {
            about += &format!("section `{section}`: ");
        }
        if let Some((name, _)) = &self.column {
            about += &format!("`{name}`: ");
        }
        let (column, line) = self.column.clone().unzip();
        self.found.push(Difference { breaking, column, message: about + message.as_ref(), line: line.flatten() });
    }

    fn value<T: PartialEq + std::fmt::Display>(
        &mut self,
        what: &str,
        old: &Option<T>,
        new: &Option<T>,
        breaking: bool,
    ) {
        match (old, new) {
            (Some(old), Some(new)) if old != new => self.note(breaking, format!("{what} is `{new}`, not `{old}`")),
            (None, Some(new)) => self.note(breaking, format!("{what} is now `{new}`")),
            (Some(old), None) => self.note(breaking, format!("{what} is no longer `{old}`")),
            _ => {}
        }
    }

    fn setting<T: PartialEq>(&mut self, key: &str, old: &T, new: &T, breaking: bool) {
        if old != new {
            self.note(breaking, format!("`{key}` changed"));
        }
    }

    /// `on` is what it means to be set, which is breaking if `is_stricter`. To be unset is breaking if `is_promise`.
    fn switch(&mut self, on: &str, (old, new): (bool, bool), is_stricter: bool, is_promise: bool) {
        if old != new {
            self.note(
                if new { is_stricter } else { is_promise },
                format!("it is {} {on}", if new { "now" } else { "no longer" }),
            );
        }
    }

    fn settings(&mut self, old: &Contract, new: &Contract) {
        self.value("the dataset", &Some(&old.dataset), &Some(&new.dataset), true);
        self.switch("curated", (old.curated, new.curated), true, true);
        for kind in DRIFT_KINDS {
            let old = self.verdict(old, kind);
            let new = self.verdict(new, kind);
            self.value(
                &format!("the verdict for {kind}"),
                &Some(old),
                &Some(new),
                new != Verdict::Absorb && old != Verdict::Fail,
            );
        }
        let was = old.max_reject_percent.unwrap_or(1.0);
        let is = new.max_reject_percent.unwrap_or(1.0);
        self.value("max_percent", &Some(was), &Some(is), is < was);
        let reads = |contract: &Contract| {
            contract
                .read
                .iter()
                .map(|(glob, options)| (glob.as_ref().map(|glob| glob.glob().to_string()), options.clone()))
                .collect::<Vec<_>>()
        };
        self.setting("read", &reads(old), &reads(new), true);
        self.value("the mode", &old.mode, &new.mode, true);
        self.value("merge_order", &old.merge_order, &new.merge_order, true);
        self.setting("partition_by", &old.partition_by, &new.partition_by, true);
        let was = &old.table_rules;
        let is = &new.table_rules;
        self.value("the cursor", &was.cursor, &is.cursor, false);
        self.value("look_back", &was.look_back, &is.look_back, false);
        self.value("where", &was.filter, &is.filter, true);
        self.setting(
            "exclude_columns",
            &was.exclude_columns,
            &is.exclude_columns,
            is.exclude_columns.iter().any(|it| !was.exclude_columns.contains(it)),
        );
        for control in &new.controls {
            if !old.controls.iter().any(|old| (&old.actual, &old.expected) == (&control.actual, &control.expected)) {
                self.note(true, format!("the control `{}` is new or changed", control.name));
            }
        }
        for control in old.controls.iter().filter(|old| new.controls.iter().all(|new| new.name != old.name)) {
            self.note(false, format!("the control `{}` was dropped", control.name));
        }
    }

    fn verdict(&self, contract: &Contract, kind: DriftKind) -> Verdict {
        let contract = contract.tables().first().map(|(_, table)| *table);
        let today = self.today;
        Rules { purpose: Purpose::Load, contract, today, ..Rules::default() }.verdict(kind)
    }

    fn sections(&mut self, old: &Contract, new: &Contract) {
        for section in &new.sections {
            self.section = Some(section.rule.name.clone());
            let Some(before) = old.sections.iter().find(|old| old.rule.name == section.rule.name) else {
                self.note(!section.rule.optional, "it is new");
                continue;
            };
            let was = &before.rule;
            let is = &section.rule;
            self.value("its table", &Some(&before.table), &Some(&section.table), true);
            self.switch("optional", (was.optional, is.optional), false, true);
            let is_fixed = matches!(is.fields, driftline_core::sections::Fields::Fixed(_));
            if (&was.extent, was.header, &was.sheet, &was.parent) != (&is.extent, is.header, &is.sheet, &is.parent)
                || (is_fixed && was.fields != is.fields)
            {
                self.note(true, "it is found or cut another way");
            }
            self.table(&before.contract, &section.contract);
        }
        for section in old.sections.iter().filter(|old| new.sections.iter().all(|new| new.rule.name != old.rule.name)) {
            self.section = Some(section.rule.name.clone());
            self.note(true, "it was dropped");
        }
        self.section = None;
    }

    fn table(&mut self, old: &Contract, new: &Contract) {
        let was = old.max_new_columns;
        let is = new.max_new_columns;
        self.value("max_new_columns", &was, &is, is.unwrap_or(usize::MAX) < was.unwrap_or(usize::MAX));
        let find = |contract: &'_ Contract, rule: &ColumnRule| {
            contract.columns.iter().position(|other| other.column.name == rule.column.name)
        };
        if !new.columns.iter().filter_map(|rule| find(old, rule)).is_sorted() {
            let goes_by_position = new.read.iter().any(|(_, options)| options.header == Some(false));
            self.note(
                goes_by_position || self.verdict(new, DriftKind::Reordered) == Verdict::Fail,
                "the columns are in another order",
            );
        }
        for rule in &new.columns {
            self.column = Some((rule.column.name.clone(), Some(rule.line)));
            match find(old, rule) {
                Some(at) => self.rule(&old.columns[at], rule, new.curated),
                None if rule.is_required(self.today) => {
                    self.note(true, "it is new and required, so files without it are refused; mark it `optional: true`")
                }
                None => self.note(rule.needs_a_value(), "it is new and optional"),
            }
        }
        for rule in old.columns.iter().filter(|rule| find(new, rule).is_none()) {
            self.column = Some((rule.column.name.clone(), None));
            match rule.deprecated_until {
                Some(day) if day < self.today => {
                    self.note(false, format!("it was dropped after its deprecation ended on {day}"))
                }
                Some(day) => self.note(true, format!("it was dropped, though it is promised until {day}")),
                None => {
                    self.note(true, "it was dropped; give it a `deprecated_until` first, and drop it after that day")
                }
            }
        }
        for derived in &new.derived {
            self.column = Some((derived.column.name.clone(), Some(derived.sql.line)));
            let before = old.derived.iter().find(|old| old.column.name == derived.column.name);
            self.value("its SQL", &before.map(|old| &old.sql.text), &Some(&derived.sql.text), before.is_some());
            if let Some(before) = before {
                let was = before.is_typed.then_some(&before.column.ty);
                let is = derived.is_typed.then_some(&derived.column.ty);
                self.value("its type", &was, &is, is.zip(was).is_none_or(|(is, was)| !is.holds(was)));
            }
        }
        for derived in old.derived.iter().filter(|old| new.derived.iter().all(|new| new.column.name != old.column.name))
        {
            self.column = Some((derived.column.name.clone(), None));
            self.note(true, "it is no longer derived");
        }
        self.column = None;
    }

    /// Readers of a curated table rely on what it promises, so there a looser rule is breaking too.
    fn rule(&mut self, old: &ColumnRule, new: &ColumnRule, is_curated: bool) {
        let was = &old.column;
        let is = &new.column;
        let spell =
            |rule: &ColumnRule| if rule.sized_by_values { "decimal".into() } else { rule.column.ty.to_string() };
        let is_wider =
            if new.sized_by_values { was.ty.digits().is_some() } else { !old.sized_by_values && is.ty.holds(&was.ty) };
        self.value("its type", &Some(spell(old)), &Some(spell(new)), !is_wider);
        self.switch("nullable", (was.nullable, is.nullable), is_curated, true);
        self.switch("optional", (old.optional, new.optional), is_curated, true);
        self.switch("unique", (old.unique, new.unique), true, is_curated);
        self.switch("in the key", (was.key, is.key), true, true);
        let check = |rule: &ColumnRule| rule.check.as_ref().map(|check| check.text.clone());
        self.value("its check", &check(old), &check(new), new.check.is_some() || is_curated);
        self.value("its pattern", &was.pattern, &is.pattern, true);
        self.value("its default", &was.default, &is.default, was.default.is_some());
        self.value("its db_name", &was.db_name, &is.db_name, true);
        self.value("its db_type", &was.db_type, &is.db_type, false);
        let is_cut_short =
            new.deprecated_until.is_some_and(|day| old.deprecated_until.is_some_and(|promised| day < promised));
        self.value("deprecated_until", &old.deprecated_until, &new.deprecated_until, is_cut_short);
        for alias in old.aliases.iter().filter(|alias| !new.aliases.contains(alias)) {
            self.note(true, format!("it may no longer be called `{alias}`"));
        }
        for alias in new.aliases.iter().filter(|alias| !old.aliases.contains(alias)) {
            self.note(false, format!("it may now be called `{alias}`"));
        }
    }
}
