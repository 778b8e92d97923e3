//! What one load is asked to do.

use driftline_core::ReadOptions;
use driftline_core::target::{Mode, TargetState};

use crate::request::{LoadOptions, Request};

pub(crate) struct Load {
    pub request: Request,
    pub options: LoadOptions,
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
        Self { request, options }
    }

    pub(crate) fn mode(&self) -> Mode {
        self.options.mode()
    }

    /// Whether every stored row gives way to this load's.
    pub(crate) fn replaces(&self, state: &TargetState) -> bool {
        matches!(self.mode(), Mode::Replace | Mode::Recreate) || state.replaced_whole
    }

    /// The reading settings that earlier loads were given. A table that starts afresh forgets them.
    pub(super) fn remembered(&self, state: &TargetState) -> ReadOptions {
        match self.mode() {
            Mode::Recreate => ReadOptions::default(),
            _ => state.ledger.read.clone(),
        }
    }
}
