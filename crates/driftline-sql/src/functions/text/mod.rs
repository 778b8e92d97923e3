//! Functions of text, and patterns.

mod columns;
mod display;
mod edits;
mod encodings;
mod like;
mod paths;
mod patterns;
mod regexps;
mod search;
mod similarity;
mod slices;
mod specifiers;
mod templates;

use arrow::datatypes::DataType;

use super::Library;
use crate::Result;
use crate::value::Value;
use crate::value::cast::coerce;
use crate::value::types::TEXT;

pub(super) fn define(library: &mut Library) {
    library.section("Text");
    slices::define(library);
    edits::define(library);
    search::define(library);
    templates::define(library);
    display::define(library);
    paths::define(library);
    similarity::define(library);
    library.section("Patterns");
    regexps::define(library);
    library.section("Bytes and hashes");
    encodings::define(library);
    like::define(library);
}

/// `None` unless each is text, or a code or a day, which another folder might have as text.
fn as_texts(values: &[Value]) -> Result<Option<Vec<Value>>> {
    let fits = |ty: &DataType| ty.is_integer() || matches!(ty, DataType::Utf8 | DataType::Null | DataType::Date32);
    if !values.iter().all(|value| fits(&value.ty)) {
        return Ok(None);
    }
    values.iter().map(|value| coerce(value.clone(), &TEXT).map(Some)).collect()
}
