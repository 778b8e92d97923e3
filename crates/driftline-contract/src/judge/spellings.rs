//! Files share a nested field by its name alone. A key such as `P` is named `p_2` beside `p`, and `p` where it is
//! alone, so in a table of both files it would be mixed up with the other.

use std::collections::HashMap;

use driftline_core::evidence::Evidence;
use driftline_core::{Error, ErrorCode, Type};

use super::file_column::FileColumn;
use super::findings::Findings;

/// The keys of the objects at one path. Lists add no step to it.
#[derive(Default)]
struct Keys<'a> {
    /// For each key, its field's name and the first file that has it.
    names: HashMap<&'a str, (&'a str, &'a str)>,
    fields: HashMap<&'a str, Keys<'a>>,
}

/// Refuses each file in which a key has another name than in an earlier one.
pub(super) fn refuse_clashes(column: &str, ty: &Type, sources: &[FileColumn], findings: &mut Findings) {
    let mut keys = Keys::default();
    for source in sources {
        if let Some(clash) = source.written.and_then(|evidence| keys.add(ty, evidence, source.input.name)) {
            let hint = "read the files apart, or give the column the type `json` in a contract";
            let error = Error::new(ErrorCode::AmbiguousLayout, format!("in the column `{column}`, {clash}"));
            findings.refuse(source.at, error.with_column(column).with_hint(hint));
        }
    }
}

impl<'a> Keys<'a> {
    /// Describes the first clash.
    fn add(&mut self, ty: &Type, evidence: &'a Evidence, file: &'a str) -> Option<String> {
        let nested = evidence.nested.as_ref()?;
        let fields = match ty {
            Type::List(item) => return self.add(item, &nested.item, file),
            Type::Struct(fields) => fields,
            _ => return None,
        };
        for (key, name) in &nested.keys {
            let (known, other_file) = *self.names.entry(key).or_insert((name, file));
            if known != name {
                return Some(format!(
                    "the key `{key}` is the field `{name}` here but `{known}` in {other_file}, \
                     as only one of them has another key of the same name beside it"
                ));
            }
        }
        let types: HashMap<&str, &Type> = fields.iter().map(|(name, ty)| (name.as_str(), ty)).collect();
        let mut inner = nested.fields.iter().filter(|(_, field)| field.nested.is_some());
        inner.find_map(|(name, field)| self.fields.entry(name).or_default().add(types.get(name.as_str())?, field, file))
    }
}
