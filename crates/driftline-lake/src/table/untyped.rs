//! A column that has held only nulls has a stand-in for its type, until another program fills it.

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;
use driftline_core::Result;
use driftline_core::target::{TableFiles, TableState};
use driftline_store::Location;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::is_ours;
use crate::objects;

/// A column that has values keeps the type in which they are stored.
pub(crate) async fn settle(folder: &Location, state: &mut TableState) -> Result<()> {
    let TableState { columns: Some(columns), files: Some(files), .. } = state else { return Ok(()) };
    let untyped = columns.iter().filter(|column| column.annotations.untyped);
    let untyped: Vec<String> = untyped.map(|column| column.name.clone()).collect();
    if untyped.is_empty() || files.live.iter().all(|file| is_ours(&file.path)) {
        return Ok(());
    }
    let mut found = by_statistics(files, &untyped);
    for (at, file) in files.live.iter().enumerate().filter(|(_, file)| !is_ours(&file.path)) {
        let is_in_doubt = |of_files: &[Option<bool>]| of_files[at].is_none();
        if found.iter().any(|of_files| is_in_doubt(of_files)) {
            let footer =
                objects::read_footer(&folder.child(&objects::name_below(folder, &file.path)), file.bytes).await?;
            for (name, of_files) in untyped.iter().zip(&mut found) {
                of_files[at].get_or_insert_with(|| may_have_values(&footer, name));
            }
        }
    }
    for (column, of_files) in columns.iter_mut().filter(|column| column.annotations.untyped).zip(found) {
        column.annotations.untyped = !of_files.contains(&Some(true));
    }
    Ok(())
}

/// For each column and each file, whether it has a value, if the log says.
fn by_statistics(files: &TableFiles, names: &[String]) -> Vec<Vec<Option<bool>>> {
    let statistics = files.statistics();
    let rows = statistics.row_counts();
    let of_column = |name: &String| {
        let nulls = statistics.null_counts(name);
        let counts = nulls.as_primitive::<UInt64Type>().iter().zip(rows.as_primitive::<UInt64Type>());
        counts.map(|(nulls, rows)| Some(nulls? < rows.unwrap_or(u64::MAX))).collect()
    };
    names.iter().map(of_column).collect()
}

fn may_have_values(footer: &ParquetMetaData, name: &str) -> bool {
    let is_own = |chunk: &&ColumnChunkMetaData| {
        chunk.column_path().parts().first().is_some_and(|root| root.eq_ignore_ascii_case(name))
    };
    let is_null = |chunk: &ColumnChunkMetaData| {
        chunk.statistics().and_then(|statistics| statistics.null_count_opt()) == Some(chunk.num_values().unsigned_abs())
    };
    !footer.row_groups().iter().flat_map(|group| group.columns()).filter(is_own).all(is_null)
}
