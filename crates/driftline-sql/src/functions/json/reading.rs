//! What a document has at a path, or at each of several.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Int64Type};

use super::document;
use super::parse::parse;
use super::paths::Path;
use super::tree::Json;
use crate::functions::{Call, Library};
use crate::value::Value;
use crate::value::cast::coerce;
use crate::value::kernel::{Arguments, Kernel};
use crate::value::rows::Output;
use crate::value::types::{INTEGER, TEXT, item_of, list_of};
use crate::{Fault, Result};

/// A function's name, and what it makes of the value at a path, if there is one.
struct Reader<T>(&'static str, fn(Option<&Json>) -> Option<T>);

const EXTRACT: Reader<String> = Reader("json_extract", |json| Some(json?.to_string()));
const STRING: Reader<String> = Reader("json_extract_string", |json| json?.to_text());
const VALUE: Reader<String> = Reader("json_value", |json| match json? {
    Json::Null | Json::Array(_) | Json::Object(_) => None,
    scalar => Some(scalar.to_string()),
});
const TYPE: Reader<String> = Reader("json_type", |json| Some(json?.type_name().into()));
const KEYS: Reader<Vec<Option<String>>> =
    Reader("json_keys", |json| Some(json?.members().iter().map(|(key, _)| Some(key.to_string())).collect()));
const LENGTH: Reader<i64> = Reader("json_array_length", |json| Some(json?.items().len() as i64));
const EXISTS: Reader<bool> = Reader("json_exists", |json| Some(json.is_some()));

pub(super) fn define(library: &mut Library) {
    library.custom("json_extract(json, path)", |call| Ok(EXTRACT.bind(call)?.map(Value::into_json)));
    library.alias("json_extract", &["json_extract_path"]);
    library.custom("json_extract_string(json, path)", |call| STRING.bind(call));
    library.alias("json_extract_string", &["json_extract_path_text"]);
    library.custom("json_value(json, path)", |call| VALUE.bind(call));
    library.custom("json_exists(json, path)", |call| EXISTS.bind(call));
    library.custom("json_type(json[, path])", |call| TYPE.bind(call));
    library.custom("json_keys(json[, path])", |call| KEYS.bind(call));
    library.custom("json_array_length(json[, path])", |call| LENGTH.bind(call));
    let of_texts = [EXTRACT, STRING, VALUE, TYPE].map(Reader::kernel);
    for kernel in of_texts.into_iter().chain([KEYS.kernel(), LENGTH.kernel(), EXISTS.kernel()]) {
        library.share(kernel);
    }
}

impl<T: Output + 'static> Reader<T> {
    fn bind(self, call: &Call) -> Result<Option<Value>> {
        let (json, path) = match call.arguments {
            [json] => (json, Value::literal("$")),
            [json, path] => (json, path.clone()),
            _ => return Ok(None),
        };
        let is_text = |ty: &DataType| *ty == TEXT || ty.is_null();
        let path = match &path.ty {
            ty if ty.is_integer() => coerce(path, &INTEGER)?,
            ty if is_text(ty) => coerce(path, &TEXT)?,
            ty if item_of(ty).is_some_and(is_text) => coerce(path, &list_of(TEXT))?,
            _ => return Ok(None),
        };
        let has_wildcard = path.constant_text().map(Path::parse).transpose()?.is_some_and(|path| path.has_wildcard());
        let ty = if has_wildcard || path.ty.is_nested() { list_of(T::ty()) } else { T::ty() };
        Ok(Some(self.kernel().call([document(json)?, path], ty)))
    }

    fn kernel(self) -> Kernel {
        let Self(name, read) = self;
        Kernel::new(name, move |arguments| {
            if *arguments.result == T::ty() {
                return each(arguments, |json, paths| Ok(read(one(json, paths.first().and_then(Option::as_ref))?)));
            }
            let is_list_of_paths = arguments.values[1].data_type().is_nested();
            each(arguments, |json, paths| {
                let found: Vec<Option<&Json>> = if is_list_of_paths {
                    paths.iter().map(|path| one(json, path.as_ref())).collect::<Result<_>>()?
                } else {
                    paths.iter().flatten().flat_map(|path| path.find_all(json)).map(Some).collect()
                };
                Ok(Some(found.into_iter().map(read).collect::<Vec<_>>()))
            })
        })
    }
}

fn one<'a>(json: &'a Json<'a>, path: Option<&Path>) -> Result<Option<&'a Json<'a>>> {
    if path.is_some_and(Path::has_wildcard) {
        return Err(Fault::failed("a JSON path with a wildcard must be a constant, and not in a list"));
    }
    Ok(path.and_then(|path| path.find(json)))
}

/// A constant path is parsed once.
fn each<T: Output>(
    arguments: &Arguments,
    read: impl Fn(&Json, &[Option<Path>]) -> Result<Option<T>>,
) -> Result<ArrayRef> {
    let texts = arguments.array(0)?;
    let mut paths = None;
    let mut results = Vec::with_capacity(arguments.rows);
    for (row, text) in texts.as_string::<i32>().iter().enumerate() {
        if row < arguments.values[1].len() {
            paths = paths_in(&arguments.values[1], row)?;
        }
        results.push(match (text, &paths) {
            (Some(text), Some(paths)) => read(&parse(text)?, paths)?,
            _ => None,
        });
    }
    T::to_array(results)
}

fn paths_in(values: &ArrayRef, row: usize) -> Result<Option<Vec<Option<Path>>>> {
    if values.is_null(row) {
        return Ok(None);
    }
    Ok(Some(match values.data_type() {
        DataType::Int64 => vec![Some(Path::index(values.as_primitive::<Int64Type>().value(row)))],
        DataType::Utf8 => vec![Some(Path::parse(values.as_string::<i32>().value(row))?)],
        _ => {
            let texts = values.as_list::<i32>().value(row);
            texts.as_string::<i32>().iter().map(|text| text.map(Path::parse).transpose()).collect::<Result<_>>()?
        }
    }))
}
