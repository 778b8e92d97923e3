//! A folder or a Parquet file as a target.

use async_trait::async_trait;
use driftline_core::target::{Mode, Target};
use driftline_core::{Error, ErrorCode, Opt, Result, command};
use driftline_lake::folder::{FileFormat, FolderTarget};
use driftline_lake::{ParquetTarget, Partitioning};
use driftline_store::{Location, storage_error};

use super::Destination;
use crate::load::Load;
use crate::request::TargetFormat;

#[derive(Debug)]
pub(crate) struct Folder(pub Location);

#[async_trait]
impl Destination for Folder {
    fn name(&self) -> String {
        self.0.path.filename().unwrap_or(&self.0.shown).into()
    }

    fn shown(&self) -> String {
        self.0.shown.clone()
    }

    fn location(&self) -> Option<&Location> {
        Some(&self.0)
    }

    fn for_load(&self, load: &Load, sections: Vec<String>, name: &str) -> Result<Box<dyn Target>> {
        let options = &load.options;
        let location = self.0.clone();
        let refuse = |cause: &str, hint: &str| {
            Err(Error::new(ErrorCode::ConflictingOptions, cause).in_file(&self.0.shown).with_hint(hint))
        };
        let extension = location.path.extension().unwrap_or_default().to_ascii_lowercase();
        if ["csv", "tsv", "json", "jsonl", "xlsx"].contains(&extension.as_str()) {
            let error = Error::new(ErrorCode::InvalidTarget, "a target is a folder or a .parquet file");
            let hint = format!("{} saves other formats, with {}", command("sql"), Opt::Output);
            return Err(error.in_file(&location.shown).with_hint(hint));
        }
        let is_one_file = extension == "parquet";
        let plain = match options.format {
            TargetFormat::Csv => {
                Some(FileFormat::Csv { header: !options.no_header, delimiter: options.out_delimiter.clone() })
            }
            _ if options.no_header || options.out_delimiter.is_some() => {
                let cause = format!("{} and {} are for delimited files", Opt::NoHeader, Opt::OutDelimiter);
                return refuse(&cause, &format!("add {}", Opt::Format.with("csv")));
            }
            TargetFormat::Parquet => Some(FileFormat::Parquet),
            TargetFormat::Delta => None,
        };
        let columns = options.partition_by.clone();
        match plain {
            None if !is_one_file => {
                let may_change = matches!(load.mode(), Mode::Replace | Mode::Recreate);
                Ok(driftline_lake::tables(location, sections, Partitioning { columns, may_change }))
            }
            _ if !sections.is_empty() => {
                let hint = format!("give a folder and no {}, for a lake table for each section", Opt::Format);
                refuse("plain files cannot hold the contract's sections", &hint)
            }
            _ if load.mode() == Mode::Merge => {
                refuse("plain files are replaced whole, and cannot be merged into", "load into a lake table")
            }
            Some(format) if !is_one_file => Ok(Box::new(FolderTarget::new(location, name, format, columns)?)),
            Some(FileFormat::Csv { .. }) => refuse("a .parquet file cannot hold delimited text", "give a folder"),
            _ if !columns.is_empty() => refuse("one Parquet file cannot be partitioned", "give a folder"),
            _ => Ok(Box::new(ParquetTarget::new(location))),
        }
    }

    async fn existing(&self) -> Result<Box<dyn Target>> {
        driftline_lake::open(&self.0).await
    }
}

pub(crate) async fn subfolders(folder: &Location) -> Result<Vec<String>> {
    let listing = folder
        .store
        .list_with_delimiter(Some(&folder.path))
        .await
        .map_err(|error| storage_error(error, &folder.shown))?;
    let names = listing.common_prefixes.iter().filter_map(|path| path.filename());
    Ok(names.filter(|name| !name.starts_with(['_', '.'])).map(String::from).collect())
}

/// Each `schema/table` of the folder that a copy fills, with its place.
pub(crate) async fn tables_below(root: &Location) -> Result<Vec<(String, Location)>> {
    let mut tables = Vec::new();
    for name in subfolders(root).await? {
        let folder = root.child(&name);
        // That of a query has no schema.
        if driftline_lake::is_table(&folder).await? {
            tables.push((name, folder));
        } else {
            let below = subfolders(&folder).await?;
            tables.extend(below.iter().map(|table| (format!("{name}/{table}"), folder.child(table))));
        }
    }
    Ok(tables)
}
