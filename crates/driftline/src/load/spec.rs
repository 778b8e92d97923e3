//! What one load is asked to do.

use driftline_contract::Contract;
use driftline_core::ledger::{Ledger, TableSettings};
use driftline_core::target::{Mode, TargetState};
use driftline_core::{ReadOptions, audit};

use crate::input::Part;
use crate::request::{LoadOptions, Request};

#[derive(Clone)]
pub(crate) struct Load {
    pub request: Request,
    pub options: LoadOptions,
    /// The merge order that the caller gave, which the target remembers.
    pub(super) asked_order: Option<String>,
    /// It would append only because nothing says otherwise.
    is_mode_open: bool,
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
        if let Some(contract) = request.contract.as_ref().filter(|contract| !contract.partition_by.is_empty()) {
            options.partition_by = contract.partition_by.clone();
        }
        options.mode = Some(mode.unwrap_or(if options.cursor.is_some() { Mode::Merge } else { usual_mode }));
        let is_mode_open = mode.is_none() && options.mode() == Mode::Append;
        let asked_order = options.merge_order.clone();
        options.merge_order = options.merge_order.or_else(|| request.contract.as_ref()?.merge_order.clone());
        Self { request, options, asked_order, is_mode_open }
    }

    /// Takes what is still open from how the table was merged before. Says whether there was any.
    pub(crate) fn follow(&mut self, settings: &TableSettings) -> bool {
        let before = (self.options.mode, self.options.merge_order.clone());
        if self.is_mode_open && !settings.merge_keys.is_empty() {
            self.options.mode = Some(Mode::Merge);
        }
        if self.options.merge_order.is_none() && self.mode() != Mode::Recreate {
            let agreed = || stored_contract(settings).filter(|_| self.request.contract.is_none())?.merge_order;
            self.options.merge_order = settings.merge_order.clone().or_else(agreed);
        }
        before != (self.options.mode, self.options.merge_order.clone())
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
