//! A file that lacks the final line end which its feed has always had. Its last value may have been cut short.

use std::collections::HashSet;

use driftline_core::ledger::Ledger;
use driftline_core::source::Naming;
use driftline_core::{Error, ErrorCode, Opt, Result, Warning, WarningCode};

use super::spec::Load;
use crate::inspect::Inspection;

/// So many files make a habit. After fewer, the sender may as well write both ways.
const HABIT: usize = 3;
const CAUSE: &str = "it lacks the final line end that this feed has always had, so it may have been cut off";

pub(super) fn check(load: &Load, ledger: &Ledger, inspection: &mut Inspection) -> Result<()> {
    if inspection.parts.is_empty() || ledger.entries().any(|entry| entry.final_line_end == Some(false)) {
        return Ok(());
    }
    let mut ended = ledger.entries().filter(|entry| entry.final_line_end.is_some()).count();
    let mut refused = HashSet::new();
    for (position, part) in inspection.parts.iter().enumerate() {
        let name = &part.id().name;
        // A record of JSON that is cut off is no record.
        let shows_cuts = part.sources.iter().all(|own| own.profile.naming == Naming::Keys);
        match part.final_line_end() {
            None => {}
            Some(true) => ended += 1,
            Some(false) if ended == 0 => break,
            Some(false) if ended < HABIT || shows_cuts || load.options.allow_unended => {
                inspection.findings.warn(Warning::new(WarningCode::UnendedFile, CAUSE).in_file(name));
            }
            Some(false) => {
                let hint = format!("have it sent again; if its last line is whole, give {}", Opt::AllowUnended);
                inspection.findings.note_fault(name, Error::new(ErrorCode::DamagedFile, CAUSE).with_hint(hint));
                refused.insert(position);
            }
        }
    }
    inspection.take_out(&refused);
    inspection.findings.check()
}
