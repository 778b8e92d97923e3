//! Functions of dates, times and intervals.

use super::Library;

pub(super) fn define(_: &mut Library) {}
