//! The parts of the Delta protocol that Driftline honours, and those that it refuses by name.

use deltalake_core::kernel::{DataType, Metadata, Protocol, StructField, StructType, contains_timestampntz};
use driftline_core::{Error, ErrorCode, Opt, Result};
use serde::{Deserialize, Serialize};

const TIMESTAMP_NTZ: &str = "timestampNtz";
const COLUMN_MAPPING: &str = "columnMapping";
/// Column mapping is here only as a table may support it without using it.
const READABLE: [&str; 4] = [TIMESTAMP_NTZ, COLUMN_MAPPING, "v2Checkpoint", "vacuumProtocolCheck"];
/// What each writer version before 7 implies. Those that ask anything of us are refused where used.
const LEGACY_FEATURES: [(u32, &str); 7] = [
    (2, "appendOnly"),
    (2, "invariants"),
    (3, "checkConstraints"),
    (4, "changeDataFeed"),
    (4, "generatedColumns"),
    (5, COLUMN_MAPPING),
    (6, "identityColumns"),
];
/// Prefixes of column metadata that holds a rule for writers.
const COLUMN_RULES: [(&str, &str); 3] = [
    ("delta.invariants", "an invariant"),
    ("delta.generationExpression", "a generation expression"),
    ("delta.identity.", "identity values"),
];

/// A protocol action, which the library lets us neither build nor inspect in full.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Features {
    min_reader_version: u32,
    min_writer_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    reader_features: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    writer_features: Option<Vec<String>>,
}

impl Features {
    /// What every reader knows.
    pub(super) const PLAIN: Self =
        Self { min_reader_version: 1, min_writer_version: 2, reader_features: None, writer_features: None };

    pub(super) fn of(protocol: &Protocol) -> Result<Self> {
        serde_json::to_value(protocol).and_then(serde_json::from_value).map_err(Error::internal)
    }

    pub(super) fn to_protocol(&self) -> Result<Protocol> {
        serde_json::to_value(self).and_then(serde_json::from_value).map_err(Error::internal)
    }

    /// With what the schema needs, and all that was there.
    pub(super) fn for_schema(&self, schema: &StructType) -> Self {
        let has_it = self.reader_features.iter().flatten().any(|feature| feature == TIMESTAMP_NTZ);
        if has_it || !contains_timestampntz(schema.fields()) {
            return self.clone();
        }
        let mut writer = self.writer_features.clone().unwrap_or_else(|| {
            let implied = LEGACY_FEATURES.iter().filter(|(version, _)| *version <= self.min_writer_version);
            implied.map(|(_, feature)| feature.to_string()).collect()
        });
        let mut reader = self
            .reader_features
            .clone()
            .unwrap_or_else(|| writer.iter().filter(|feature| *feature == COLUMN_MAPPING).cloned().collect());
        reader.push(TIMESTAMP_NTZ.into());
        writer.push(TIMESTAMP_NTZ.into());
        Self {
            min_reader_version: 3,
            min_writer_version: 7,
            reader_features: Some(reader),
            writer_features: Some(writer),
        }
    }

    pub(super) fn check_readable(&self, metadata: &Metadata) -> Result<()> {
        if metadata.configuration().get("delta.columnMapping.mode").is_some_and(|mode| mode != "none") {
            return Err(unreadable("column mapping (`columnMapping`)"));
        }
        let features = self.reader_features.iter().flatten().map(String::as_str);
        let unknown: Vec<_> = features.filter(|feature| !READABLE.contains(feature)).collect();
        match unknown.first() {
            _ if unknown.contains(&"deletionVectors") => Err(unreadable("deletion vectors (`deletionVectors`)")),
            Some(feature) => Err(unreadable(&format!("the Delta feature `{feature}`"))),
            None => Ok(()),
        }
    }

    /// Refuses a table whose files may be needed in ways that we do not know.
    pub(super) fn check_understood(&self) -> Result<()> {
        let is_known = |feature: &str| {
            READABLE.contains(&feature)
                || feature == "domainMetadata"
                || LEGACY_FEATURES.iter().any(|(_, known)| *known == feature)
        };
        let obstacle = if self.min_writer_version > 7 {
            format!("needs Delta writer version {}", self.min_writer_version)
        } else if let Some(feature) = self.writer_features.iter().flatten().find(|feature| !is_known(feature)) {
            format!("uses the Delta feature `{feature}`")
        } else {
            return Ok(());
        };
        Err(unwritable(&obstacle))
    }

    pub(super) fn check_writable(&self, metadata: &Metadata, schema: &StructType) -> Result<()> {
        self.check_understood()?;
        let constraint = metadata.configuration().keys().find_map(|key| key.strip_prefix("delta.constraints."));
        let constraint = constraint.map(|name| format!("has the CHECK constraint `{name}`"));
        constraint.or_else(|| schema.fields().find_map(column_rule)).map_or(Ok(()), |rule| Err(unwritable(&rule)))
    }
}

fn unwritable(obstacle: &str) -> Error {
    Error::new(ErrorCode::UnsupportedTarget, format!("Driftline cannot write to this table, as it {obstacle}"))
        .with_hint("load into another folder")
}

/// For a commit that removes files. They may tell a change data feed the truth all by themselves.
pub(super) fn check_removable(metadata: &Metadata, is_told_by_files: bool) -> Result<()> {
    let is_on = |key: &str| metadata.configuration().get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if is_on("delta.appendOnly") {
        return Err(Error::new(
            ErrorCode::UnsupportedTarget,
            "the table is append-only (`delta.appendOnly`), and this load would remove files",
        )
        .with_hint("append without replacing, restating or widening, or unset that property"));
    }
    if is_on("delta.enableChangeDataFeed") && !is_told_by_files {
        let cause = "the table has a change data feed (`delta.enableChangeDataFeed`), which would show the rows that \
                     this writes again as deleted and inserted";
        let hint = format!("append without widening, use {}, or unset that property", Opt::Mode.with("replace"));
        return Err(Error::new(ErrorCode::UnsupportedTarget, cause).with_hint(hint));
    }
    Ok(())
}

pub(super) fn unreadable(feature: &str) -> Error {
    Error::new(ErrorCode::UnsupportedTarget, format!("the table uses {feature}, which Driftline does not support"))
        .with_hint("copy it to a table without that, using the program that made it")
}

fn column_rule(field: &StructField) -> Option<String> {
    let own = COLUMN_RULES.iter().find(|(prefix, _)| field.metadata.keys().any(|key| key.starts_with(prefix)));
    match (own, &field.data_type) {
        (Some((_, rule)), _) => Some(format!("has {rule} on column `{}`", field.name)),
        (None, DataType::Struct(inner)) => inner.fields().find_map(column_rule),
        (None, _) => None,
    }
}
