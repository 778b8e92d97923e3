//! Functions of lists, structs and maps.

use super::Library;

pub(super) fn define(_: &mut Library) {}
