//! A table of a database as a target.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::target::{Mode, Target};
use driftline_core::{Error, ErrorCode, Opt, Result};
use driftline_db::Address;
use driftline_warehouse::{Destination as WarehouseTable, LoadSpec, Named, TableSpec, WarehouseTarget};

use super::Destination;
use crate::load::Load;
use crate::request::TargetFormat;

pub(super) fn parse(target: &str, table: Option<&str>) -> Result<Option<Arc<dyn Destination>>> {
    let Some(address) = Address::parse(target)? else { return Ok(None) };
    let Some(table) = table else {
        let error = Error::new(ErrorCode::MissingOption, "a database has many tables").in_file(&address);
        return Err(error.with_hint(format!("name one with {}", Opt::Table)));
    };
    Ok(Some(Arc::new(WarehouseTable { address, table: Named::Typed(table.into()), copy: None })))
}

#[async_trait]
impl Destination for WarehouseTable {
    fn name(&self) -> String {
        match &self.table {
            Named::Copied { schema: Some(schema), name, .. } => format!("{schema}.{name}"),
            Named::Typed(name) | Named::Copied { name, .. } => name.clone(),
        }
    }

    fn shown(&self) -> String {
        format!("{} {}", self.address, Opt::Table.with(self.name()))
    }

    fn for_load(&self, load: &Load, sections: Vec<String>, _: &str) -> Result<Box<dyn Target>> {
        let options = &load.options;
        if options.format != TargetFormat::default() || options.no_header || options.out_delimiter.is_some() {
            let cause = format!("{}, {} and {} are for a folder", Opt::Format, Opt::NoHeader, Opt::OutDelimiter);
            return Err(Error::new(ErrorCode::ConflictingOptions, cause)
                .in_file(&self.address)
                .with_hint("leave them out"));
        }
        let contracts = load.request.tables();
        let table = |index: usize| {
            let rules = contracts.get(index).into_iter().flatten().flat_map(|contract| &contract.columns);
            let agreed = rules.map(|rule| rule.column.clone()).collect();
            TableSpec { section: sections.get(index).cloned(), agreed, migration: None }
        };
        let tables = (0..sections.len().max(1)).map(table).collect();
        // A key's versions are all written again, and not merged.
        let mode = if options.history && load.mode() == Mode::Merge { Mode::Append } else { load.mode() };
        let spec = LoadSpec {
            tables,
            mode,
            merge_order: load.order_column().map(String::from),
            keeps_history: options.history,
        };
        Ok(Box::new(WarehouseTarget::new(self.clone(), spec)))
    }

    async fn existing(&self) -> Result<Box<dyn Target>> {
        Ok(Box::new(WarehouseTarget::new(self.clone(), LoadSpec::default())))
    }
}
