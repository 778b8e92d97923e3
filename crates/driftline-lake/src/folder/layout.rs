//! A table's columns as a folder's files hold them.

use driftline_core::names::{first_free, normalize};
use driftline_core::{Column, Error, ErrorCode, Result, Type};
use driftline_ddl::{Dialect, with_hive_fields};

use super::FolderTarget;
use super::text::TextFormat;
use crate::write::partitions::{folder_name, given_names, partition_positions};

/// The longest name on most disks and in HDFS, and what a path leaves of an object store's longest key.
const MOST_NAME_BYTES: usize = 255;
const MOST_PATH_BYTES: usize = 800;

#[derive(Clone, Copy, Debug)]
pub(super) enum Encoding {
    Parquet,
    Text(TextFormat),
}

impl Encoding {
    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Parquet => "parquet",
            Self::Text(_) => "csv",
        }
    }
}

#[derive(Debug)]
pub(super) struct Layout {
    /// As the load brings them.
    pub(super) incoming: Vec<Column>,
    /// The same with the names and types that Hive is to see.
    pub(super) stored: Vec<Column>,
    /// The positions of the partition columns, which are not in the files.
    pub(super) partitions: Vec<usize>,
}

impl Layout {
    pub(super) fn new(target: &FolderTarget, columns: &[Column]) -> Result<Self> {
        let partitions = partition_positions(&given_names(&target.partition_by), columns)?;
        let mut stored: Vec<Column> = Vec::with_capacity(columns.len());
        for (position, column) in columns.iter().enumerate() {
            let mut column = column.clone();
            column.db_name = None;
            let is_partition = partitions.contains(&position);
            column.ty = match (&column.ty, target.encoding) {
                (Type::List(_) | Type::Struct(_), Encoding::Text(_)) => Type::Json,
                (Type::List(_) | Type::Struct(_), _) => with_hive_fields(&without_times(&column.ty)),
                (Type::Time, _) => Type::TEXT,
                _ => column.ty,
            };
            column.name = hive_name(&column, is_partition, &stored);
            stored.push(column);
        }
        Ok(Self { incoming: columns.to_vec(), stored, partitions })
    }

    /// The positions of the columns that the files hold.
    pub(super) fn kept(&self) -> Vec<usize> {
        (0..self.stored.len()).filter(|position| !self.partitions.contains(position)).collect()
    }

    /// The path of a partition's folder, with a `/` after each part. Missing values are nulls.
    pub(super) fn partition_path(&self, values: &[Option<String>]) -> Result<String> {
        let mut path = String::new();
        for (index, position) in self.partitions.iter().enumerate() {
            let column = &self.stored[*position].name;
            let name = folder_name(column, values.get(index).and_then(Option::as_deref));
            path += &format!("{name}/");
            if name.len() > MOST_NAME_BYTES || path.len() > MOST_PATH_BYTES {
                return Err(Error::new(
                    ErrorCode::ValueDoesNotFit,
                    format!("the partition column `{column}` holds a value too long for a folder's name"),
                )
                .with_column(column)
                .with_hint("partition by another column"));
            }
        }
        Ok(path)
    }
}

/// Hive's Parquet reader takes only a word, whatever its case. A partition's is also part of a path.
fn hive_name(column: &Column, is_partition: bool, before: &[Column]) -> String {
    let in_hive = |name: &str| Dialect::Hive.column_name(&Column::new(name, Type::TEXT));
    let is_word = column.name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let is_kept = is_word && !is_partition && in_hive(&column.name) == column.name.to_lowercase();
    let name = match in_hive(&normalize(&column.name)) {
        _ if is_kept => column.name.clone(),
        // Readers pass over a folder whose name begins so.
        name if is_partition && name.starts_with('_') => format!("p{name}"),
        name => name,
    };
    first_free(&name, |name| before.iter().any(|column| column.name.eq_ignore_ascii_case(name)))
}

/// Hive has no time of day, and the writer has no nested timestamp that it reads.
fn without_times(ty: &Type) -> Type {
    match ty {
        Type::Time | Type::Timestamp | Type::TimestampTz => Type::TEXT,
        Type::List(item) => Type::List(Box::new(without_times(item))),
        Type::Struct(fields) => {
            Type::Struct(fields.iter().map(|(name, ty)| (name.clone(), without_times(ty))).collect())
        }
        _ => ty.clone(),
    }
}
