//! Functions of text, and patterns.

use super::Library;

pub(super) fn define(_: &mut Library) {}
