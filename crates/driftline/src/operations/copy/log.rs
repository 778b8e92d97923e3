//! A copy that follows its source's log: which tables it must open, and the mark that says where they all stand.
//!
//! Each table commits its rows with the position. The mark is written once all have, and only then is the server told to
//! forget. A run that is cut short leaves the old mark, so the next reads the same keys again, which does no harm.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Mutex, PoisonError};

use driftline_core::ledger::{LogMark, Versioned};
use driftline_core::target::Deletes;
use driftline_core::{Error, Opt, Result, Warning, WarningCode};
use driftline_db::{ChangeLog, Changed, Followed, Listed, LogPosition, Relation};
use serde::{Deserialize, Serialize};

use super::choice::Chosen;
use super::report::FollowedLog;
use super::root::Root;
use crate::input::database::hash_of;
use crate::operations::mirror::{TableInLog, options_hash};
use crate::request::{LoadOptions, Request};

const FORMAT: u64 = 1;

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
struct Mark {
    reader: String,
    slot: Option<String>,
    round: u64,
    position: Option<LogPosition>,
    /// Those that are at that position. Any other is copied afresh.
    tables: BTreeMap<String, TableMark>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
struct TableMark {
    /// A hash of its definition and of the options that it was copied under.
    basis: String,
    /// The round of its last commit, and the target's own word for that.
    round: u64,
    revision: String,
    keeps_history: bool,
    deletes: Option<Deletes>,
}

/// What tells the reader of a log for this target from others.
pub(super) fn reader_of(root: &Root) -> String {
    hash_of(&root.identity())
}

pub(super) struct LogRun {
    log: Box<dyn ChangeLog>,
    root: Root,
    mark_name: String,
    before: Mark,
    after: Mark,
    /// By name, the basis of each table that is opened.
    bases: HashMap<String, String>,
}

impl LogRun {
    pub(super) async fn open(
        log: Box<dyn ChangeLog>,
        slot: Option<String>,
        root: &Root,
        database: &str,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let mark_name = format!("-{}", hash_of(database));
        // Without a mark that can be read, all tables are copied afresh.
        let stored =
            root.mark(&mark_name).await?.and_then(|json| serde_json::from_slice::<Versioned<Mark>>(&json).ok());
        let mut before =
            stored.filter(|stored| stored.format == FORMAT).map(|stored| stored.content).unwrap_or_default();
        let reader = reader_of(root);
        if before.reader != reader {
            if let Some(old) = before.slot.as_ref().filter(|old| Some(*old) != slot.as_ref()) {
                let text = format!(
                    "the target has been moved or copied, so it is filled afresh; the slot {old} holds the server's log until {} is \
                     given with the old place, or it is dropped",
                    Opt::StopChanges
                );
                warnings.push(Warning::new(WarningCode::ChangeLogGap, text));
            }
            before = Mark { round: before.round, ..Mark::default() };
        }
        let after = Mark { reader, slot, round: before.round + 1, ..Mark::default() };
        Ok(Self { log, root: root.clone(), mark_name, before, after, bases: HashMap::new() })
    }

    /// Gives what the log says of each table that must be opened. With `trusts_targets`, nobody else has written to them.
    pub(super) async fn read(
        &mut self,
        chosen: &[Chosen],
        request: &Request,
        options: &LoadOptions,
        trusts_targets: bool,
        warnings: &mut Vec<Warning>,
    ) -> Result<HashMap<String, TableInLog>> {
        let followed: Vec<Followed> = chosen.iter().map(|table| self.followed(table)).collect();
        let read = self.log.read(self.before.position.as_ref(), &followed).await?;
        if let Some(why) = read.lost {
            warnings
                .push(Warning::new(WarningCode::ChangeLogGap, format!("all tables are copied afresh, since {why}")));
        }
        let revisions = self.root.revisions(&Vec::from_iter(chosen.iter().filter(|_| !trusts_targets))).await?;
        let mut due = HashMap::new();
        for (at, (table, log)) in chosen.iter().zip(read.tables).enumerate() {
            let name = &table.found.name;
            let request = Request { contract: table.contract.clone(), ..request.clone() };
            let basis =
                hash_of(&format!("{} {} {:?}", log.definition, options_hash(&request, options), table.found.inherited));
            let is_as_asked = |known: &&TableMark| {
                let is_alike =
                    options.deletes.is_none_or(|_| known.deletes.is_none() || options.deletes == known.deletes);
                known.basis == basis && is_alike && options.mode.is_none() && !options.full_refresh
            };
            let known = self.before.tables.get(name).filter(is_as_asked);
            let has_filter = request.table_rules().filter.is_some()
                || table.found.inherited.iter().any(|(_, rules)| rules.filter.is_some());
            let changed = match log.changed {
                _ if has_filter => Changed::Unlogged,
                Changed::Nothing | Changed::Keys(_) if known.is_none() => Changed::Unknown,
                changed => changed,
            };
            if let Changed::Keys(logged) = &changed
                && logged.has_dropped_versions
            {
                let text = "it changed too often since the last run to keep each version, so only the latest are kept";
                warnings.push(Warning::new(WarningCode::ChangeLogGap, text).in_file(name));
            }
            if matches!(&changed, Changed::Keys(logged) if logged.has_partial_versions) {
                let text = "its log has only parts of some rows, so their versions between two runs are not kept; \
                            PostgreSQL logs all under REPLICA IDENTITY FULL, and MySQL under binlog_row_image = FULL";
                warnings.push(Warning::new(WarningCode::ChangeLogGap, text).in_file(name));
            }
            let is_untouched = |known: &&TableMark| {
                let is_settled = (known.keeps_history || !options.history)
                    && options.deletes.is_none_or(|_| known.deletes.is_some());
                matches!(changed, Changed::Nothing)
                    && is_settled
                    && revisions.get(at).is_none_or(|now| *now == known.revision)
            };
            if let Some(known) = known.filter(is_untouched) {
                self.after.tables.insert(name.clone(), known.clone());
                continue;
            }
            let mark = LogMark {
                reader: self.after.reader.clone(),
                round: self.after.round,
                position: read.position.at.clone(),
            };
            let since_round = known.map_or(u64::MAX, |known| known.round);
            due.insert(
                name.clone(),
                TableInLog { changed, mark, since_round, moment: read.position.clock, found: Mutex::default() },
            );
            self.bases.insert(name.clone(), basis);
        }
        self.after.position = Some(read.position);
        // A table that is copied under other options must not pass for the old one, should this run be cut short.
        let count = self.before.tables.len();
        self.before.tables.retain(|name, known| self.bases.get(name).is_none_or(|basis| *basis == known.basis));
        if self.before.tables.len() < count {
            self.write(&self.before).await?;
        }
        Ok(due)
    }

    fn followed(&self, table: &Chosen) -> Followed {
        let listed = match &table.found.relation {
            Relation::Table(listed) => listed.clone(),
            Relation::Query(_) => {
                Listed { schema: String::new(), name: table.found.name.clone(), is_view: true, bytes: 0 }
            }
        };
        Followed {
            table: listed,
            wants_versions: self.before.tables.get(&table.found.name).is_some_and(|known| known.keeps_history),
        }
    }

    /// `copied` are the tables that were opened, and not refused. The others are left behind, and hold nothing back.
    pub(super) async fn finish(mut self, copied: &[&Chosen], due: &HashMap<String, TableInLog>) -> Result<FollowedLog> {
        for (table, revision) in copied.iter().zip(self.root.revisions(copied).await?) {
            let name = &table.found.name;
            let found = due.get(name).and_then(|log| *log.found.lock().unwrap_or_else(PoisonError::into_inner));
            if let Some((found, basis)) = found.zip(self.bases.remove(name)) {
                let mark = TableMark {
                    basis,
                    round: found.round,
                    revision,
                    keeps_history: found.keeps_history,
                    deletes: found.deletes,
                };
                self.after.tables.insert(name.clone(), mark);
            }
        }
        let position = self.after.position.clone().ok_or_else(|| Error::internal("the log has not been read"))?;
        if self.after.tables != self.before.tables
            || self.before.position.as_ref().is_none_or(|before| before.at != position.at)
        {
            self.write(&self.after).await?;
        }
        let held_bytes = self.log.release(&position).await?;
        Ok(FollowedLog { position: position.at, slot: self.after.slot, held_bytes })
    }

    fn write(&self, mark: &Mark) -> impl Future<Output = Result<()>> + use<> {
        let json = serde_json::to_string(&Versioned { format: FORMAT, content: mark }).map_err(Error::internal);
        let root = self.root.clone();
        let name = self.mark_name.clone();
        async move { root.leave_mark(&name, json?).await }
    }
}
