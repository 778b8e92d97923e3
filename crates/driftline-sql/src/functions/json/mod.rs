//! Functions of JSON, which is text.

mod documents;
mod entries;
mod making;
mod parse;
mod paths;
mod reading;
mod tree;
mod typed;

pub(crate) use self::entries::entries;
pub(crate) use self::typed::cast_json;
use super::{Call, Library};
use crate::Result;
use crate::value::Value;
use crate::value::cast::coerce;
use crate::value::types::TEXT;

pub(super) fn define(library: &mut Library) {
    library.section("JSON");
    reading::define(library);
    making::define(library);
    documents::define(library);
    typed::define(library);
    library.section("");
    entries::define(library);
}

/// The text of a document. A key may hold JSON in one folder, and a struct or a number in the next.
fn document(value: &Value) -> Result<Value> {
    if value.ty == TEXT || value.ty.is_null() { coerce(value.clone(), &TEXT) } else { Ok(making::to_json(value)) }
}

/// Calls the unlisted function of this name, which takes documents and gives the text of one.
fn of_documents(call: &Call, count: usize, name: &str) -> Result<Option<Value>> {
    if call.arguments.len() != count {
        return Ok(None);
    }
    let documents = call.arguments.iter().map(document).collect::<Result<Vec<_>>>()?;
    Ok(Some(super::call(name, documents)?.into_json()))
}
