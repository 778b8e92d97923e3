//! Functions of JSON, which is text.

use super::Library;

pub(super) fn define(_: &mut Library) {}
