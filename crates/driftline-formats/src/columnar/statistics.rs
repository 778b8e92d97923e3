//! The statistics of Parquet row groups, as far as they can be trusted.

use arrow::array::{ArrayRef, BooleanArray};
use arrow::compute::nullif;
use driftline_core::source::Bounds;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::{ColumnOrder, SortOrder, Type as Physical};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::statistics::Statistics;

fn leaf_of(file: &ArrowReaderMetadata, column: usize) -> Option<usize> {
    let stored = file.parquet_schema();
    (0..stored.num_columns()).find(|leaf| stored.get_column_root_idx(*leaf) == column)
}

pub(super) fn nulls(file: &ArrowReaderMetadata, column: usize) -> Option<u64> {
    let leaf = leaf_of(file, column).filter(|_| !file.schema().field(column).data_type().is_nested())?;
    let mut groups = file.metadata().row_groups().iter();
    groups.try_fold(0_u64, |sum, group| sum.checked_add(group.columns().get(leaf)?.statistics()?.null_count_opt()?))
}

/// A bound for each row group that has rows.
pub(super) fn bounds(file: &ArrowReaderMetadata, column: usize) -> Option<Bounds> {
    let stored = file.parquet_schema();
    let field = file.schema().fields().get(column)?;
    let leaf = leaf_of(file, column)?;
    let descriptor = stored.column(leaf);
    let is_bytes = match descriptor.physical_type() {
        _ if field.data_type().is_nested() || descriptor.sort_order() == SortOrder::UNDEFINED => return None,
        // NaN is left out of a float's statistics, and int96 has no defined order.
        Physical::FLOAT | Physical::DOUBLE | Physical::INT96 => return None,
        Physical::BYTE_ARRAY | Physical::FIXED_LEN_BYTE_ARRAY => true,
        Physical::BOOLEAN | Physical::INT32 | Physical::INT64 => false,
    };
    // Old writers compared everything as signed, which is right only for signed integers.
    let is_signed_integer = !is_bytes && descriptor.sort_order() == SortOrder::SIGNED;
    let has_order = matches!(file.metadata().file_metadata().column_order(leaf), ColumnOrder::TYPE_DEFINED_ORDER(_));
    let is_ordered = |statistics: &Statistics| is_signed_integer || (has_order && !statistics.is_min_max_deprecated());

    let groups = || file.metadata().row_groups().iter().filter(|group| group.num_rows() > 0);
    let only_where = |values: ArrayRef, is_sound: &dyn Fn(&Statistics) -> bool| {
        let is_unknown = |group: &RowGroupMetaData| Some(!group.column(leaf).statistics().is_some_and(is_sound));
        nullif(&values, &groups().map(is_unknown).collect::<BooleanArray>()).ok()
    };
    let converter = StatisticsConverter::from_column_index(leaf, field, stored).ok()?;
    let is_greatest = |statistics: &Statistics| is_ordered(statistics) && (!is_bytes || statistics.max_is_exact());
    Some(Bounds {
        least: only_where(converter.row_group_mins(groups()).ok()?, &is_ordered)?,
        greatest: only_where(converter.row_group_maxes(groups()).ok()?, &is_greatest)?,
    })
}
