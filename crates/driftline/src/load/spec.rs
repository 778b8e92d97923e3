//! What one load is asked to do.

use driftline_contract::Contract;
use driftline_core::ledger::{Ledger, TableSettings};
use driftline_core::target::{Deletes, Mode, TargetState};
use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Result, audit};

use crate::input::{Archive, Part};
use crate::request::{LoadOptions, Request};

#[derive(Clone)]
pub(crate) struct Load {
    pub request: Request,
    pub options: LoadOptions,
    /// The merge order that the caller gave, which the target remembers.
    pub(super) asked_order: Option<String>,
    /// Its mode is the usual one only because nothing says otherwise.
    is_mode_open: bool,
    /// Each of its files is the whole truth. Its mode is then a merge or a replace.
    pub is_snapshot: bool,
    /// It is to leave the target with just the rows that a database table has.
    pub is_mirror: bool,
    /// No other source has rows in the target, as in a copy.
    pub owns_target: bool,
    pub archive: Option<Archive>,
}

impl Load {
    /// What the options leave open is taken from the contract.
    pub(crate) fn new(request: Request, options: &LoadOptions, usual_mode: Mode) -> Self {
        let mut options = options.clone();
        let rules = request.table_rules();
        let mode = options.mode.or_else(|| request.contract.as_ref()?.mode);
        let may_follow_cursor = options.mode.is_some() || mode.is_none_or(|mode| mode == Mode::Merge);
        // A table's own rules come before an option for all tables.
        options.cursor = rules.cursor.or(options.cursor).filter(|_| may_follow_cursor);
        options.look_back = rules.look_back.or(options.look_back);
        let mut deletes_rows = false;
        if let Some(contract) = &request.contract {
            for (own, agreed) in
                [(&mut options.partition_by, &contract.partition_by), (&mut options.replace_by, &contract.replace_by)]
            {
                if !agreed.is_empty() {
                    own.clone_from(agreed);
                }
            }
            options.deletes = options.deletes.or(contract.deletes);
            options.max_removed_percent = options.max_removed_percent.or(contract.max_removed_percent);
            options.history |= contract.keeps_history;
            deletes_rows = contract.delete_when.is_some();
        }
        let is_snapshot = mode == Some(Mode::Snapshot);
        let keeps_old_rows =
            options.history || (usual_mode == Mode::Replace && options.deletes.is_some_and(|it| it != Deletes::Apply));
        let implied = (options.cursor.is_some() || keeps_old_rows || deletes_rows).then_some(Mode::Merge);
        options.mode = Some(if is_snapshot { Mode::Merge } else { mode.or(implied).unwrap_or(usual_mode) });
        let asked_order = options.merge_order.clone();
        options.merge_order = options.merge_order.or_else(|| request.contract.as_ref()?.merge_order.clone());
        Self {
            request,
            options,
            archive: None,
            asked_order,
            is_mode_open: mode.is_none(),
            is_snapshot,
            is_mirror: false,
            owns_target: false,
        }
    }

    /// Takes what is still open from how the table was loaded before. Says whether the target must know of any.
    pub(crate) fn follow(&mut self, settings: &TableSettings) -> bool {
        if self.mode() == Mode::Recreate {
            return false;
        }
        let told = |load: &Self| (load.options.mode, load.options.merge_order.clone(), load.options.history);
        let before = told(self);
        self.options.history |= settings.keeps_history;
        self.options.deletes = self.options.deletes.or(settings.deletes);
        let was_merged = match self.mode() {
            Mode::Replace => self.keeps_old_rows(),
            _ => !settings.merge_keys.is_empty() && self.options.replace_by.is_empty(),
        };
        if self.is_mode_open && was_merged {
            self.options.mode = Some(Mode::Merge);
        }
        self.is_snapshot |=
            settings.takes_snapshots && ((self.is_mode_open && was_merged) || self.mode() == Mode::Replace);
        if self.options.replace_by.is_empty() && self.mode() != Mode::Merge {
            self.options.replace_by.clone_from(&settings.replace_by);
        }
        if self.options.merge_order.is_none() {
            let agreed = || stored_contract(settings).filter(|_| self.request.contract.is_none())?.merge_order;
            self.options.merge_order = settings.merge_order.clone().or_else(agreed);
        }
        before != told(self)
    }

    /// Whether rows stay in the target once they have left the source, or changed there.
    pub(crate) fn keeps_old_rows(&self) -> bool {
        self.options.history || self.options.deletes.is_some_and(|deletes| deletes != Deletes::Apply)
    }

    /// Those of [`audit::VERSIONS`] that the table has once this load is done.
    pub(super) fn version_columns(&self, settings: &TableSettings) -> Vec<&'static str> {
        let is_asked = |name| {
            if name == audit::DELETED_AT { self.options.deletes == Some(Deletes::Mark) } else { self.options.history }
        };
        let is_there = |name| self.mode() != Mode::Recreate && settings.version_columns.iter().any(|own| own == name);
        audit::VERSIONS.into_iter().filter(|name| is_asked(*name) || is_there(*name)).collect()
    }

    /// Whether the engine decides what becomes of each stored row, since rows may leave.
    pub(super) fn is_reconciled(&self, state: &TargetState) -> bool {
        let meets_rows = !self.replaces(state) && state.tables.iter().any(|table| table.has_rows);
        let has_deletes = self.request.contract.as_ref().is_some_and(|contract| contract.delete_when.is_some());
        let by_files = has_deletes || !self.options.replace_by.is_empty() || (self.is_snapshot && !self.is_mirror);
        self.options.history || by_files || (self.is_mirror && meets_rows)
    }

    /// For a load that has found nothing new.
    pub(crate) fn check_nothing_is_required(&self) -> Result<()> {
        if !self.options.require_new {
            return Ok(());
        }
        let error =
            Error::new(ErrorCode::NothingNew, format!("there is no new file, and {} was given", Opt::RequireNew));
        Err(error.with_hint("ask the sender whether the feed has stopped"))
    }

    pub(super) fn most_removed_percent(&self) -> f64 {
        self.options.max_removed_percent.unwrap_or(50.0)
    }

    /// For a source that is the whole truth, and lacks so many of the table's rows.
    pub(crate) fn check_removed_share(&self, removed: u64, rows: u64) -> Result<()> {
        // A smaller table may well lose most of its rows.
        const LEAST_ROWS: u64 = 100;
        let most = self.most_removed_percent();
        if rows < LEAST_ROWS || removed as f64 * 100.0 <= most * rows as f64 {
            return Ok(());
        }
        let cause = format!("it lacks {removed} of the table's {rows} rows, and would delete more than {most}%");
        let hint = format!("if they are really gone, give {}", Opt::MaxRemovedPercent.with(100));
        Err(Error::new(ErrorCode::TooManyDeletes, cause).with_field("rows", removed).with_hint(hint))
    }

    /// Whether the order of its files decides between their rows.
    pub(super) fn is_ordered(&self) -> bool {
        self.mode() == Mode::Merge || !self.options.replace_by.is_empty()
    }

    /// Whether of two rows with one key, the later to be loaded wins, whatever their files are called.
    pub(super) fn merges_by_arrival(&self) -> bool {
        self.options.merge_order.as_deref() == Some(audit::LOAD_ID)
    }

    /// The column whose greatest value wins a merge.
    pub(crate) fn order_column(&self) -> Option<&str> {
        self.options.merge_order.as_deref().filter(|name| ![audit::LOAD_ID, audit::SOURCE_FILE].contains(name))
    }

    pub(crate) fn mode(&self) -> Mode {
        self.options.mode()
    }

    /// Whether every stored row gives way to this load's.
    pub(crate) fn replaces(&self, state: &TargetState) -> bool {
        matches!(self.mode(), Mode::Replace | Mode::Recreate) || state.replaced_whole
    }

    /// The hash that this version of a file was seen to have.
    pub(super) fn seen_hash<'a>(&self, ledger: &'a Ledger, part: &dyn Part) -> Option<&'a str> {
        let is_trusted = part.bytes().is_some() && !self.request.runtime.settings.no_cache;
        ledger.known_hash(&part.id().path, part.size(), &part.id().version).filter(|_| is_trusted)
    }

    /// The reading settings that earlier loads were given. A table that starts afresh forgets them.
    pub(super) fn remembered(&self, state: &TargetState) -> ReadOptions {
        match self.mode() {
            Mode::Recreate => ReadOptions::default(),
            _ => state.ledger.read.clone(),
        }
    }
}

/// The contract of the table's last merge.
pub(super) fn stored_contract(settings: &TableSettings) -> Option<Contract> {
    Contract::parse_for_table(settings.contract.as_ref()?, "the contract that the target keeps").ok()
}
