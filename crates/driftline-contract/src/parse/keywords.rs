//! The JSON Schema of the parts of a contract whose types belong to other crates.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

macro_rules! schemas {
    ($($name:ident = $schema:tt;)+) => {$(
        pub(super) struct $name;

        impl JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )+};
}

schemas! {
    Mode = {"enum": ["append", "replace", "recreate", "merge", "snapshot"]};
    Deletes = {"enum": ["apply", "mark", "keep"]};
    Verdict = {"enum": ["absorb", "fail", "ignore", "reject"]};
    Scalar = {"type": ["string", "number", "boolean"]};
    Read = {
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "files": {"type": "string", "description": "A glob of the files that these settings are for."},
            "read_as": {"type": "string"},
            "delimiter": {"type": "string"},
            "quote": {"type": "string"},
            "escape": {"type": "string"},
            "encoding": {"type": "string"},
            "header": {"type": "boolean"},
            "skip": {"type": "integer", "minimum": 0},
            "totals": {"enum": ["skip", "keep"]},
            "null_values": {
                "type": "array",
                "items": {"type": ["string", "number"]},
                "description": "Values that are null in every column."
            },
            "decimal_mark": {"enum": [".", ",", "point", "dot", "comma"]},
            "date_order": {"enum": ["dmy", "mdy"]},
            "first_year": {"type": "integer", "minimum": 1000, "maximum": 9900},
            "short_rows": {"enum": ["pad", "reject"]},
            "trim": {"type": "boolean"},
            "sheet": {"type": ["string", "integer"]},
            "range": {"type": "string"},
            "merged": {"enum": ["fill", "first"]},
            "formulas": {"enum": ["saved"]},
            "records": {"type": "string"},
            "names": {"enum": ["normalized", "original"]},
            "alias": {"type": "array", "items": {"type": "string", "pattern": ".=."}},
            "all_text": {"type": "boolean"}
        }
    };
}

/// One entry, or a list of them.
pub(super) fn reads(generator: &mut SchemaGenerator) -> Schema {
    let one = generator.subschema_for::<Read>();
    json_schema!({"anyOf": [one, {"type": "array", "items": one}]})
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_read_option_is_in_the_schema() {
        let keys = |object: &serde_json::Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        let options = serde_json::to_value(driftline_core::ReadOptions::default()).unwrap();
        assert_eq!(keys(&crate::json_schema()["definitions"]["Read"]["properties"]), keys(&options));
    }
}
