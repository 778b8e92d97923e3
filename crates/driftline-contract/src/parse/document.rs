//! A contract as it is written.

use std::fmt;

use chrono::NaiveDate;
use driftline_core::target::{Deletes, Mode};
use driftline_core::{ReadOptions, Verdict};
use schemars::JsonSchema;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_saphyr::Spanned;

use super::keywords;
use crate::LookBack;

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Driftline contract")]
pub(super) struct Document {
    /// What messages, alerts and rejects call the data.
    pub dataset: String,
    /// Raised with every change.
    pub version: Option<u64>,
    /// Whom a refusal names.
    pub owner: Option<String>,
    /// For people. Driftline does nothing with it.
    #[serde(rename = "description")]
    _description: Option<String>,
    /// In the curated layer, added and widened columns always fail.
    pub layer: Option<Layer>,
    /// The columns that a source must have. Talend's short form calls them `required`.
    #[serde(default, alias = "required")]
    pub columns: Vec<ColumnEntry>,
    /// Columns that are worked out from the others.
    #[serde(default)]
    pub derive: Vec<DeriveEntry>,
    /// In place of `columns`, for a file that holds several tables.
    #[serde(default)]
    pub sections: Vec<SectionEntry>,
    /// Totals that must agree in each file.
    #[serde(default)]
    pub controls: Vec<ControlEntry>,
    /// Talend's short form. False means `drift: {added: fail}`.
    #[serde(rename = "allowNewColumns")]
    pub allow_new_columns: Option<bool>,
    /// What is done about each kind of drift.
    #[serde(default)]
    pub drift: DriftEntry,
    /// How many rejects are allowed.
    #[serde(default)]
    pub rejects: RejectsEntry,
    /// How files are read. Of a list, the first entry whose `files` matches applies.
    #[serde(default, deserialize_with = "one_or_many")]
    #[schemars(schema_with = "keywords::reads")]
    pub read: Vec<ReadOptions>,
    /// The column whose greatest value wins a merge.
    #[schemars(with = "Option<String>")]
    pub merge_order: Option<Spanned<String>>,
    /// How rows are written, unless the call says otherwise.
    #[schemars(with = "Option<keywords::Mode>")]
    pub mode: Option<Spanned<Mode>>,
    /// A SQL condition. A row of a merge for which it is true deletes its key, and needs no other value.
    #[schemars(with = "Option<String>")]
    pub delete_when: Option<Spanned<String>>,
    /// What becomes of a row that has left the source.
    #[schemars(with = "Option<keywords::Deletes>")]
    pub deletes: Option<Deletes>,
    /// The greatest share of a table that a snapshot or a cursor may delete. The default is 50.
    pub max_removed_percent: Option<f64>,
    /// Keep every version of a key, with `_valid_from` and `_valid_to`.
    pub history: Option<bool>,
    /// A file's rows replace the stored ones that have the same values in these columns.
    #[serde(default)]
    pub replace_by: Names,
    /// `true` copies only the changes of a database table. So does the name of the column that shows them.
    #[schemars(with = "Option<keywords::Scalar>")]
    pub cursor: Option<String>,
    /// How far back the cursor reads again under `deletes: keep`: a time such as `15m`, or a number.
    #[schemars(with = "Option<keywords::Scalar>")]
    pub look_back: Option<LookBack>,
    /// Which rows of a database table are read, in the database's own SQL.
    #[serde(rename = "where")]
    pub filter: Option<String>,
    /// Columns of a database table that are never read.
    #[serde(default)]
    pub exclude_columns: Names,
    /// The columns whose values divide the files into folders.
    #[serde(default)]
    pub partition_by: Names,
    /// `mailto:` addresses and webhook URLs.
    #[serde(default)]
    #[schemars(with = "Vec<String>")]
    pub alerts: Vec<Spanned<String>>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(untagged, expecting = "a column's name, or a list of them")]
pub(super) enum Names {
    #[default]
    None,
    One(String),
    Many(Vec<String>),
}

impl From<Names> for Vec<String> {
    fn from(names: Names) -> Self {
        match names {
            Names::None => Vec::new(),
            Names::One(name) => vec![name],
            Names::Many(names) => names,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Layer {
    Staging,
    Curated,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ColumnEntry {
    /// It is normalized, like a header.
    #[schemars(with = "String")]
    pub name: Spanned<String>,
    /// Such as `int64`, `decimal(12,2)`, `string(8)` or `date`.
    #[serde(rename = "type")]
    #[schemars(with = "String")]
    pub ty: Spanned<String>,
    /// If false, a row with a null is a reject.
    pub nullable: Option<bool>,
    /// It is part of what a merge matches on.
    #[serde(default)]
    pub key: bool,
    /// A file may lack the column.
    #[serde(default)]
    pub optional: bool,
    /// Other headers that mean this column.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// The only spelling of its dates, in Java's letters.
    pub pattern: Option<String>,
    /// Fills a missing column, and its nulls.
    #[schemars(with = "Option<keywords::Scalar>")]
    pub default: Option<String>,
    /// Kept in the column's metadata.
    pub comment: Option<String>,
    /// After this day the column may be missing.
    pub deprecated_until: Option<NaiveDate>,
    /// Its name in a warehouse.
    pub db_name: Option<String>,
    /// Kept in the column's metadata.
    pub db_type: Option<String>,
    /// Kept in the column's metadata.
    pub talend_type: Option<String>,
    /// The size of a bare `string` or `decimal`, or the column's fixed width. Talend writes -1 for none.
    pub length: Option<i64>,
    /// The digits of a bare `decimal`. For Talend's `id_BigDecimal`, its places.
    pub precision: Option<i64>,
    /// The places of a bare `decimal`.
    pub scale: Option<i64>,
    /// Where a fixed-width column starts, in characters from 1.
    pub start: Option<i64>,
    /// How many of a fixed-width number's last digits are places.
    pub implied_scale: Option<u8>,
    /// A SQL condition. A row for which it is false is a reject.
    #[schemars(with = "Option<String>")]
    pub check: Option<Spanned<String>>,
    /// A row whose value is stored already, or came earlier in the load, is a reject.
    #[serde(default)]
    pub unique: bool,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SectionEntry {
    /// Its table in SQL and in controls.
    #[schemars(with = "String")]
    pub name: Spanned<String>,
    /// Its folder or table in the target, if not `name`.
    #[schemars(with = "Option<String>")]
    pub table: Option<Spanned<String>>,
    /// It ends at a blank row, after so many rows, or before the line that matches a regular expression.
    #[schemars(with = "Option<Until>")]
    pub until: Option<Spanned<Until>>,
    /// It takes the lines that match this regular expression.
    #[serde(rename = "match")]
    #[schemars(with = "Option<String>")]
    pub matching: Option<Spanned<String>>,
    /// Whether its first line names the columns. True by default, except for fixed width.
    pub header: Option<bool>,
    /// A file may lack the section.
    #[serde(default)]
    pub optional: bool,
    /// Its sheet in a workbook.
    pub sheet: Option<String>,
    /// An earlier section, whose nearest row above each row names in `_parent_row`.
    #[schemars(with = "Option<String>")]
    pub parent: Option<Spanned<String>>,
    /// As in any contract.
    pub columns: Vec<ColumnEntry>,
    /// As in any contract.
    #[serde(default)]
    pub derive: Vec<DeriveEntry>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DeriveEntry {
    /// The new column.
    #[schemars(with = "String")]
    pub name: Spanned<String>,
    /// An expression over the row's own columns.
    #[schemars(with = "String")]
    pub sql: Spanned<String>,
    /// The default is the expression's.
    #[serde(rename = "type")]
    #[schemars(with = "Option<String>")]
    pub ty: Option<Spanned<String>>,
    /// Kept in the column's metadata.
    pub comment: Option<String>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Until {
    BlankRow,
    Rows(u64),
    Match(String),
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ControlEntry {
    /// What a refusal calls it.
    #[schemars(with = "String")]
    pub name: Spanned<String>,
    /// A query of one file's rows that gives one value.
    pub actual: String,
    /// Another, whose value must be the same.
    pub expected: String,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct DriftEntry {
    /// An unexpected column: `absorb` (the default), `fail` or `ignore`.
    #[schemars(with = "Option<keywords::Verdict>")]
    pub added: Option<Spanned<Verdict>>,
    /// A missing column: `fail` (the default) or `absorb`.
    #[schemars(with = "Option<keywords::Verdict>")]
    pub removed: Option<Spanned<Verdict>>,
    /// A removal and an addition that look like one column: `fail` (the default) or `absorb`.
    #[schemars(with = "Option<keywords::Verdict>")]
    pub renamed: Option<Spanned<Verdict>>,
    /// Larger values of the same kind: `absorb` (the default), `fail` or `reject`.
    #[schemars(with = "Option<keywords::Verdict>")]
    pub widened: Option<Spanned<Verdict>>,
    /// Another kind of type: `fail` (the default) or `absorb`.
    #[schemars(with = "Option<keywords::Verdict>")]
    pub changed: Option<Spanned<Verdict>>,
    /// The same names in another order: `absorb` (the default) or `fail`.
    #[schemars(with = "Option<keywords::Verdict>")]
    pub reordered: Option<Spanned<Verdict>>,
    /// How many columns one load may add. The default is 3.
    pub max_new_columns: Option<usize>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RejectsEntry {
    /// A file with a greater share of rejects is refused. The default is 1.
    #[schemars(with = "Option<f64>")]
    pub max_percent: Option<Spanned<f64>>,
}

/// An untagged enum would do, but would lose the line and the name of a misspelt key.
fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<ReadOptions>, D::Error> {
    struct OneOrMany;

    impl<'de> Visitor<'de> for OneOrMany {
        type Value = Vec<ReadOptions>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("settings, or a list of them")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
            ReadOptions::deserialize(MapAccessDeserializer::new(map)).map(|one| vec![one])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(list))
        }
    }

    deserializer.deserialize_any(OneOrMany)
}
