//! From the options and a stored table to its [`TableMigration`].

use std::collections::{HashMap, HashSet};

use driftline_contract::{Contract, Derivation, is_curated};
use driftline_core::evidence::Evidence;
use driftline_core::ledger::Attempt;
use driftline_core::{Column, Error, ErrorCode, NameStyle, Opt, ReadOptions, Result, Type, audit};
use driftline_values::{Observer, Path};
use futures::TryStreamExt;

use super::cast::{Cast, StoredText, is_read, printed_before};
use super::columns::Materials;
use super::groups::{Group, find, group};
use super::needed::is_same_sql;
use super::table::{EarlierValues, NewColumn, TableMigration};
use crate::load::spec::Load;
use crate::load::stored::stored_rows;
use crate::load::transaction::{Transaction, audit_names, own_columns};
use crate::plan::{TablePlan, without_rows};
use crate::request::MigrateOptions;

/// One of a target's tables.
pub(super) struct Designer<'a> {
    pub load: &'a Load,
    pub options: &'a MigrateOptions,
    pub target: &'a Transaction,
    pub history: &'a [Attempt],
    pub index: usize,
    pub section: Option<&'a str>,
    pub contract: Option<&'a Contract>,
}

impl Designer<'_> {
    pub(super) async fn design(&self) -> Result<TableMigration> {
        let state = &self.target.state().tables[self.index];
        let remembered = &self.target.state().ledger.read;
        let settings = &self.target.state().ledger.settings;
        let all = own_columns(state, settings);
        let gone: HashSet<usize> = self.options.drop.iter().filter_map(|name| find(&all, name)).collect();
        let those = |is_gone: bool| -> Vec<Column> {
            (0..all.len()).filter(|place| gone.contains(place) == is_gone).map(|place| all[place].clone()).collect()
        };
        let stored = those(false);
        let dropped = those(true);
        let style = remembered.names.unwrap_or(NameStyle::Normalized);
        let groups = group(&stored, &self.options.alias, style, self.contract)?;
        self.check(&groups, &all, &dropped)?;

        let audit_columns: Vec<Column> = audit_names(state, settings).into_iter().map(audit::column).collect();
        let read = self.texts_to_read(&groups, &stored);
        let options = self.reading_options(!read.is_empty())?;
        let texts = self.observe(&stored, read, &options).await?;
        let time_zone = self.options.time_zone.as_deref();
        let mut materials =
            Materials { stored: &stored, contract: self.contract, texts, options, remembered, time_zone };
        let is_derived = |group: &Group| self.derivations().iter().any(|derived| derived.column.name == group.name);
        let mut columns = Vec::new();
        for group in &groups {
            // A derivation gives its column a type of its own.
            let sources = if is_derived(group) { &group.sources[..1] } else { &group.sources };
            let mut column =
                materials.column(&Group { name: group.name.clone(), sources: sources.into(), ..*group })?;
            column.sources.extend(group.sources[sources.len()..].iter().map(|place| (*place, Cast::Exact)));
            columns.push(column);
        }

        let mut table = TableMigration {
            section: self.section.map(String::from),
            stored,
            dropped: dropped.into_iter().map(|column| column.name).collect(),
            columns,
            audit_columns,
            agreed: TablePlan::default(),
            agreed_places: Vec::new(),
            unique: Vec::new(),
        };
        if let Some(contract) = self.contract.filter(|contract| !contract.columns.is_empty()) {
            self.add_rules(contract, &groups, &mut table)?;
            table.columns.iter_mut().for_each(|new| new.column.annotations.curated = contract.curated);
        }
        settle_partners(&mut table);
        Ok(table)
    }

    fn derivations(&self) -> &[Derivation] {
        self.contract.map_or(&[], |contract| &contract.derived)
    }

    fn check(&self, groups: &[Group], all: &[Column], dropped: &[Column]) -> Result<()> {
        let refuse = |code, cause: String, hint: String| Err(Error::new(code, cause).with_hint(hint));
        if self.contract.is_none() && is_curated(None, all) {
            let cause = "the table is curated, so only its contract can change its columns".into();
            return refuse(ErrorCode::TargetCannotChange, cause, format!("give {}", Opt::Contract));
        }
        if groups.iter().all(|group| group.sources.is_empty()) {
            return refuse(ErrorCode::InvalidOption, "no stored column would be left".into(), "keep one".into());
        }
        if let Some(Group { name, .. }) = groups.iter().find(|group| {
            audit::is_audit(&group.name) || self.target.state().ledger.settings.version_columns.contains(&group.name)
        }) {
            return refuse(ErrorCode::NameClash, format!("`{name}` is an audit column's name"), "give another".into());
        }
        let (new, known): (Vec<&Group>, Vec<&Group>) =
            groups.iter().filter(|group| group.rule.is_some()).partition(|group| group.sources.is_empty());
        if let Some(Group { name, .. }) = new.iter().find(|group| find(dropped, &group.name).is_some()) {
            let cause = format!("{} names `{name}`, and so does the contract", Opt::Drop);
            return refuse(ErrorCode::ConflictingOptions, cause, "take it out of one of the two".into());
        }
        if known.is_empty() && !new.is_empty() {
            let cause = "the contract names none of the table's columns".into();
            return refuse(ErrorCode::ColumnNotFound, cause, "give their stored names under `aliases`".into());
        }
        Ok(())
    }

    /// The positions of the stored columns of text that the contract gives another type.
    fn texts_to_read(&self, groups: &[Group], stored: &[Column]) -> Vec<usize> {
        let mut places = Vec::new();
        for group in groups {
            let Some((contract, rule)) = self.contract.zip(group.rule) else { continue };
            let ty = &contract.columns[rule].column.ty;
            places.extend(group.sources.iter().filter(|place| is_read(&stored[**place].ty, ty)));
        }
        places
    }

    /// The settings on which a value's meaning depends. A column is read in one way, so its files must agree on them.
    fn reading_options(&self, reads_text: bool) -> Result<ReadOptions> {
        let ledger = &self.target.state().ledger;
        let of_file = |file: &str| {
            let all = self.load.request.read_options(file, &ledger.read);
            let mut options = ReadOptions::default();
            options.date_order = all.date_order;
            options.decimal_mark = all.decimal_mark;
            options.first_year = all.first_year;
            options.null_values = all.null_values;
            options
        };
        let mut files = ledger.entries().flat_map(|entry| &entry.source_files).filter(|_| reads_text);
        let first = files.next().map_or("", String::as_str);
        let options = of_file(first);
        let Some(other) = files.find(|file| of_file(file) != options) else { return Ok(options) };
        let cause = format!("the contract reads the values of {first} and {other} in different ways");
        let hint = format!("give it one entry under `read`, or load every file with {}", Opt::Mode.with("recreate"));
        Err(Error::new(ErrorCode::AmbiguousValues, cause).with_hint(hint))
    }

    async fn observe(
        &self,
        stored: &[Column],
        places: Vec<usize>,
        options: &ReadOptions,
    ) -> Result<HashMap<usize, (StoredText, Evidence)>> {
        if places.is_empty() {
            return Ok(HashMap::new());
        }
        let observer = |place: &usize| {
            let null_values = options.null_values.clone().unwrap_or_default();
            let printed_before = printed_before(self.history, self.section, &stored[*place].name);
            (StoredText { null_values, printed_before }, Observer::new(Path::Fast, false))
        };
        let mut observers: Vec<(StoredText, Observer)> = places.iter().map(observer).collect();
        let mut columns: Vec<Column> = places.iter().map(|place| stored[*place].clone()).collect();
        columns.push(audit::column(audit::LOAD_ID));
        let mut batches = stored_rows(&self.load.request.runtime, self.target, self.index, &columns).await?;
        while let Some(batch) = batches.try_next().await? {
            for (at, (text, observer)) in observers.iter_mut().enumerate() {
                text.observe(&batch, at, observer);
            }
        }
        Ok(places.into_iter().zip(observers.into_iter().map(|(text, observer)| (text, observer.finish()))).collect())
    }

    /// Compiles the contract's SQL over the new columns, and adds those that it derives.
    fn add_rules(&self, contract: &Contract, groups: &[Group], table: &mut TableMigration) -> Result<()> {
        let mut sized = contract.clone();
        table.agreed_places = vec![0; contract.columns.len()];
        for (place, rule) in groups.iter().enumerate().filter_map(|(place, group)| Some((place, group.rule?))) {
            sized.columns[rule].column.ty = table.columns[place].column.ty.clone();
            table.agreed_places[rule] = place;
            table.unique.extend(contract.columns[rule].unique.then(|| vec![place]));
        }
        table.agreed = without_rows(&sized)?;
        for (derivation, column) in contract.derived.iter().zip(&table.agreed.columns[contract.columns.len()..]) {
            let place = table.columns.iter().position(|new| new.column.name == column.name);
            let place = place.unwrap_or(table.columns.len());
            let earlier = table.columns.get_mut(place);
            let derived = self.derived(derivation, column.clone(), earlier);
            table.columns.splice(place..table.columns.len().min(place + 1), [derived]);
            table.agreed_places.push(place);
        }
        Ok(())
    }

    /// It takes the sources of the `earlier` column of its name.
    fn derived(&self, derivation: &Derivation, mut column: Column, earlier: Option<&mut NewColumn>) -> NewColumn {
        let mut values = EarlierValues::Outdated;
        let mut sources = Vec::new();
        if let Some(NewColumn { column: old, sources: own, .. }) = earlier {
            sources = std::mem::take(own);
            let sql = old.annotations.derivation.as_ref();
            let is_current =
                old.annotations.is_of_second_dialect && sql.is_some_and(|sql| is_same_sql(sql, &derivation.sql.text));
            if is_current && !derivation.is_typed && (old.ty.holds(&column.ty) || old.ty == Type::TEXT) {
                column.ty = old.ty.clone();
            }
            if is_current && old.ty == column.ty {
                values = EarlierValues::Current;
            } else if sql.is_none() && self.was_sent(old) {
                values = EarlierValues::Sent;
            }
        }
        column.annotations.is_of_second_dialect = true;
        NewColumn { column, sources, default: None, is_required: false, earlier_values: Some(values) }
    }

    /// For a column that remembers no SQL, as none of the first release does.
    fn was_sent(&self, column: &Column) -> bool {
        let changes = self.history.iter().flat_map(|attempt| &attempt.columns);
        let mut own = changes.filter(|change| change.name == column.name && change.section.as_deref() == self.section);
        let is_foreign = self.target.state().tables[self.index].foreign;
        column.annotations.is_of_second_dialect || is_foreign || own.any(|change| change.file.is_some())
    }
}

/// Two columns no longer look renamed once they are one, one is gone, or a contract names both.
fn settle_partners(table: &mut TableMigration) {
    let names = table.names();
    let agreed: HashSet<String> = table.agreed.columns.iter().map(|column| column.name.clone()).collect();
    for NewColumn { column, .. } in &mut table.columns {
        let mut seen = HashSet::from([column.name.clone()]);
        let is_agreed = agreed.contains(&column.name);
        column.annotations.renamed.retain_mut(|partner| {
            let Some(name) = names.get(&partner.name) else { return false };
            partner.name.clone_from(name);
            !(is_agreed && agreed.contains(name)) && seen.insert(name.clone())
        });
    }
}
