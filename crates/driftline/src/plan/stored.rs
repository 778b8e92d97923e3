//! A lake table's live files as a DataFusion table.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{ScalarValue, Statistics};
use datafusion::datasource::TableType;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::parquet::ParquetAccessPlan;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown};
use datafusion::physical_expr::expressions::Column as ColumnRef;
use datafusion::physical_expr::{PhysicalExpr, ScalarFunctionExpr};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::projection::ProjectionExec;
use driftline_core::Column;
use driftline_core::target::{LiveFile, TableFiles, TableState};

use super::convert::converted;
use super::prune::{files_that_may_match, pushdown};

#[derive(Clone, Debug)]
pub(crate) struct StoredTable {
    pub columns: Vec<Column>,
    pub files: TableFiles,
}

/// DataFusion knows a store by the host of a URL. That spells out the store's own address, in hex, for an executor.
fn store_url(root: &str) -> datafusion::error::Result<ObjectStoreUrl> {
    ObjectStoreUrl::parse(format!("driftline://{}", hex::encode(root)))
}

impl StoredTable {
    pub(crate) fn of(state: &TableState) -> Option<Self> {
        Some(Self { columns: state.columns.clone()?, files: state.files.clone()? })
    }

    /// The files' own columns, and then the partition columns.
    fn table_schema(&self) -> TableSchema {
        let is_partition = |field: &Arc<Field>| self.files.partition_columns.contains(field.name());
        let own: Vec<_> =
            self.files.stored_schema.fields().iter().filter(|field| !is_partition(field)).cloned().collect();
        let partitions = self
            .files
            .partition_columns
            .iter()
            .filter_map(|name| Some(Arc::clone(self.files.stored_schema.fields().find(name)?.1)));
        TableSchema::builder(Arc::new(Schema::new(own)))
            .with_table_partition_cols(partitions.collect::<Vec<_>>())
            .build()
    }

    /// `row_groups` narrows the scan of a table that has one file.
    pub(crate) fn scan_row_groups(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        row_groups: Option<&ParquetAccessPlan>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let wanted: Vec<&Column> = projection.map_or_else(
            || self.columns.iter().collect(),
            |wanted| wanted.iter().map(|index| &self.columns[*index]).collect(),
        );
        let files = self.file_scan(state, &wanted, filters, row_groups)?;
        let stored = files.schema();
        // Storage lacks some types, such as time, and holds them as others.
        let as_declared = |(index, column): (usize, &&Column)| {
            let value: Arc<dyn PhysicalExpr> = Arc::new(ColumnRef::new(&column.name, index));
            let data_type: &DataType = stored.field(index).data_type();
            if *data_type == column.ty.to_arrow() {
                return Ok((value, column.name.clone()));
            }
            let value =
                ScalarFunctionExpr::try_new(converted(&column.ty).into(), vec![value], &stored, Arc::default())?;
            Ok((Arc::new(value) as Arc<dyn PhysicalExpr>, column.name.clone()))
        };
        let columns = wanted.iter().enumerate().map(as_declared).collect::<datafusion::error::Result<Vec<_>>>()?;
        let schema = Schema::new(wanted.iter().map(|column| column.to_field()).collect::<Vec<_>>());
        Ok(Arc::new(ProjectionExec::try_new_with_schema_metadata(columns, files, &schema)?))
    }

    fn file_scan(
        &self,
        state: &dyn Session,
        wanted: &[&Column],
        filters: &[Expr],
        row_groups: Option<&ParquetAccessPlan>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        let url = store_url(&self.files.root)?;
        state.runtime_env().register_object_store(url.as_ref(), Arc::clone(&self.files.store));
        let schema = self.table_schema();
        let file = |live: &LiveFile| {
            let mut file = PartitionedFile::new("", live.bytes);
            file.object_meta.location = live.path.clone();
            for (value, field) in live.partition_values.iter().zip(schema.table_partition_cols()) {
                file.partition_values.push(ScalarValue::Utf8(value.clone()).cast_to(field.data_type())?);
            }
            Ok(row_groups.cloned().into_iter().fold(file, PartitionedFile::with_extension))
        };
        let live = files_that_may_match(&self.files, &self.columns, &self.schema(), filters, state)?;
        let files = live.into_iter().map(file).collect::<datafusion::error::Result<Vec<_>>>()?;
        let mut groups: Vec<FileGroup> = files
            .chunks(files.len().div_ceil(state.config().target_partitions()).max(1))
            .map(|run| run.to_vec().into())
            .collect();
        groups.resize_with(groups.len().max(1), FileGroup::default);

        // Parquet's statistics leave NaN out, but a filter takes NaN for the greatest float.
        let mut options = state.table_options().parquet.clone();
        options.global.pruning = !wanted.iter().any(|column| column.ty.is_float());
        options.global.enable_page_index = options.global.pruning;
        // Spark's timestamps would be read as nanoseconds, which wrap around after 2262.
        options.global.coerce_int96 = Some("us".into());
        let projection =
            wanted.iter().map(|column| schema.table_schema().index_of(&column.name)).collect::<Result<_, _>>()?;
        let source = Arc::new(ParquetSource::new(schema).with_table_parquet_options(options));
        let config = FileScanConfigBuilder::new(url, source).with_file_groups(groups).with_preserve_order(true);
        Ok(DataSourceExec::from_data_source(config.with_projection_indices(Some(projection))?.build()))
    }
}

#[async_trait]
impl TableProvider for StoredTable {
    fn schema(&self) -> SchemaRef {
        driftline_core::arrow_schema(&self.columns)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn statistics(&self) -> Option<Statistics> {
        let rows = self.files.statistics().row_counts().as_primitive::<UInt64Type>().iter().sum::<Option<u64>>()?;
        Some(driftline_sql::row_count(&self.schema(), rows))
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> datafusion::error::Result<Vec<TableProviderFilterPushDown>> {
        Ok(pushdown(filters))
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _: Option<usize>,
    ) -> datafusion::error::Result<Arc<dyn ExecutionPlan>> {
        self.scan_row_groups(state, projection, filters, None)
    }
}
