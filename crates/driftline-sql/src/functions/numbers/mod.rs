//! Functions of numbers.

use super::Library;

pub(super) fn define(_: &mut Library) {}
