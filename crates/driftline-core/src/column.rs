//! A column and its metadata, which travels in Arrow field metadata.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use serde::{Deserialize, Serialize};

use crate::{DateOrder, DecimalMark, Type};

const PREFIX: &str = "driftline.";
/// Spark and Delta Lake show a comment only under this bare key.
const COMMENT: &str = "comment";

/// A column with all that is known about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "serde_json::Value")]
#[non_exhaustive]
pub struct Column {
    /// The name in SQL and in targets.
    pub name: String,
    /// The header as the first file spelled it.
    pub original_name: String,
    /// The type of its values.
    pub ty: Type,
    /// Whether it may hold nulls.
    pub nullable: bool,
    /// Whether it is part of the key.
    pub key: bool,
    /// Its name in a warehouse, where that differs.
    pub db_name: Option<String>,
    /// Its type in a database.
    pub db_type: Option<String>,
    /// Its Talend type, such as `id_String`.
    pub talend_type: Option<String>,
    /// The spelling of its dates, in Java's letters.
    pub pattern: Option<String>,
    /// The value that fills its nulls.
    pub default: Option<String>,
    /// What it means.
    pub comment: Option<String>,
    #[doc(hidden)]
    pub annotations: Annotations,
}

/// What a target remembers of how a feed writes a column.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Annotations {
    /// The column has held only nulls, so its type is a stand-in.
    pub untyped: bool,
    /// A source gives it the least type that its present values fit, as it declares none that binds them.
    /// A target does not remember this.
    pub measured: bool,
    /// The target's column has no declared size, and takes any number. A target does not remember this.
    pub any_number: bool,
    /// The table's last contract put it in the curated layer.
    pub curated: bool,
    pub date_order: Option<DateOrder>,
    pub decimal_mark: Option<DecimalMark>,
    pub currency: Option<char>,
    /// It is text, though its values are meant as something else.
    pub doubt: Option<Doubt>,
    /// The columns that look like this one under another name.
    pub renamed: Vec<Partner>,
    /// The first header that gave it a unit, where its original one has none.
    pub unit_header: Option<String>,
    /// None of its stored values was derived in the first release's SQL.
    pub is_of_second_dialect: bool,
    /// The SQL by which its values were derived.
    pub derivation: Option<String>,
    /// The zone of those of its values that give no offset.
    pub time_zone: Option<String>,
}

/// A column that looks like another one under a different name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Partner {
    pub name: String,
    /// A file that has it, unless only stored rows do.
    pub file: Option<String>,
}

/// Why a column is text: it is unsettled, or a few values spoil its type. To sum, order or compare
/// it as text would give a wrong answer, so a query that does is refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubt {
    /// The type that its values are meant as, in SQL, such as `date`.
    pub meant: String,
    /// It follows "it is text because", and quotes the first value at fault with its place.
    pub cause: String,
    /// How to settle it, if an option does. It is in the marks of [`crate::syntax`].
    pub remedy: Option<String>,
    /// If the text lies inside structs, the names of the fields that lead to it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
}

#[doc(hidden)]
impl Column {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        let name = name.into();
        Self {
            original_name: name.clone(),
            name,
            ty,
            nullable: true,
            key: false,
            db_name: None,
            db_type: None,
            talend_type: None,
            pattern: None,
            default: None,
            comment: None,
            annotations: Annotations::default(),
        }
    }

    /// The field is always nullable: `nullable: false` is a rule for incoming rows, and rows
    /// stored before the rule, or before the column, hold nulls.
    pub fn to_field(&self) -> Field {
        let annotations = &self.annotations;
        let remembered = [
            ("untyped", annotations.untyped.then(|| "true".into())),
            ("curated", annotations.curated.then(|| "true".into())),
            ("date_order", annotations.date_order.map(|order| order.to_string())),
            ("decimal_mark", annotations.decimal_mark.map(|mark| mark.to_string())),
            ("currency", annotations.currency.map(String::from)),
            ("doubt", annotations.doubt.as_ref().map(|doubt| serde_json::json!(doubt).to_string())),
            ("renamed", (!annotations.renamed.is_empty()).then(|| serde_json::json!(annotations.renamed).to_string())),
            ("unit_header", annotations.unit_header.clone()),
            ("dialect", annotations.is_of_second_dialect.then(|| "2".into())),
            ("derivation", annotations.derivation.clone()),
            ("time_zone", annotations.time_zone.clone()),
        ];
        let described = self.facts().map(|(key, value)| match value {
            serde_json::Value::String(text) => (key, text),
            other => (key, other.to_string()),
        });
        let metadata = described
            .chain(remembered.into_iter().filter_map(|(key, value)| Some((key, value?))))
            .map(|(key, value)| (if key == COMMENT { key.into() } else { [PREFIX, key].concat() }, value));
        Field::new(&self.name, self.ty.to_arrow(), true).with_metadata(metadata.collect::<HashMap<_, _>>())
    }

    /// Reads back [`Self::to_field`], and describes a field from any other writer.
    pub fn from_field(field: &Field) -> Self {
        let get = |key: &str| field.metadata().get(&format!("{PREFIX}{key}")).cloned();
        let is = |key: &str| get(key).map(|value| value == "true");
        let ty = get("type").and_then(|ty| ty.parse().ok()).unwrap_or_else(|| Type::from_arrow(field.data_type()));
        Self {
            name: field.name().clone(),
            original_name: get("original_name").unwrap_or_else(|| field.name().clone()),
            ty,
            nullable: is("nullable").unwrap_or(field.is_nullable()),
            key: is("key").unwrap_or(false),
            db_name: get("db_name"),
            db_type: get("db_type"),
            talend_type: get("talend_type"),
            pattern: get("pattern"),
            default: get("default"),
            comment: field.metadata().get(COMMENT).cloned(),
            annotations: Annotations {
                untyped: is("untyped").unwrap_or(false),
                measured: false,
                any_number: false,
                curated: is("curated").unwrap_or(false),
                date_order: get("date_order").and_then(|order| order.parse().ok()),
                decimal_mark: get("decimal_mark").and_then(|mark| mark.parse().ok()),
                currency: get("currency").and_then(|sign| sign.parse().ok()),
                doubt: get("doubt").and_then(|doubt| serde_json::from_str(&doubt).ok()),
                renamed: get("renamed").and_then(|names| serde_json::from_str(&names).ok()).unwrap_or_default(),
                unit_header: get("unit_header"),
                is_of_second_dialect: get("dialect").is_some(),
                derivation: get("derivation"),
                time_zone: get("time_zone"),
            },
        }
    }

    /// Everything but the name, leaving out what is not known.
    fn facts(&self) -> impl Iterator<Item = (&'static str, serde_json::Value)> {
        let (length, precision, scale) = match self.ty {
            Type::String(length) => (length, None, None),
            Type::Decimal(precision, scale) => (None, Some(precision), Some(scale)),
            _ => (None, None, None),
        };
        let facts: [(_, serde_json::Value); 13] = [
            ("original_name", self.original_name.clone().into()),
            ("type", self.ty.to_string().into()),
            ("nullable", self.nullable.into()),
            ("key", self.key.then_some(true).into()),
            ("db_name", self.db_name.clone().into()),
            ("db_type", self.db_type.clone().into()),
            ("talend_type", self.talend_type.clone().into()),
            ("length", length.into()),
            ("precision", precision.into()),
            ("scale", scale.into()),
            ("pattern", self.pattern.clone().into()),
            ("default", self.default.clone().into()),
            (COMMENT, self.comment.clone().into()),
        ];
        facts.into_iter().filter(|(_, value)| !value.is_null())
    }
}

impl From<Column> for serde_json::Value {
    fn from(column: Column) -> Self {
        std::iter::once(("name", column.name.clone().into())).chain(column.facts()).collect()
    }
}

/// The Arrow schema of these columns, with their metadata.
pub fn arrow_schema(columns: &[Column]) -> SchemaRef {
    Arc::new(Schema::new(columns.iter().map(Column::to_field).collect::<Vec<_>>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metadata_survives_an_arrow_field() {
        let mut column = Column::new("fee", Type::Decimal(9, 2));
        column.original_name = "Fee (£)".into();
        column.nullable = false;
        column.key = true;
        column.default = Some("0".into());
        column.comment = Some("Net of tax".into());
        column.annotations =
            Annotations { decimal_mark: Some(DecimalMark::Comma), currency: Some('£'), ..Annotations::default() };
        column.annotations.doubt =
            Some(Doubt { meant: "date".into(), cause: "of `tbc`".into(), remedy: None, fields: Vec::new() });
        column.annotations.renamed = vec![Partner { name: "net_fee".into(), file: None }];
        assert_eq!(Column::from_field(&column.to_field()), column);
        assert_eq!(column.to_field().metadata()["driftline.precision"], "9");
    }
}
