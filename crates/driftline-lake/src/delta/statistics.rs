//! What the log says of the values in each live file, for passing over files unread.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, TimestampMicrosecondArray, UInt64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, SchemaRef, TimeUnit, TimestampMicrosecondType};
use driftline_core::source::Bounds;
use driftline_core::target::{DataFile, FileStatistics, LiveFile, TableFiles};
use driftline_core::{Column, Type};
use driftline_store::Location;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::schema;
use crate::table::is_ours;
use crate::write::statistics::{Side, text_after};

/// A decimal of more digits may not survive the float that other writers pass it through.
const FLOAT_DIGITS: u8 = 15;
/// What other writers put after a text that they have cut short.
const TIE_BREAKERS: [char; 4] = ['\u{7f}', '\u{fffd}', '\u{10fffd}', char::MAX];

pub(super) fn table_files(
    folder: &Location,
    stored_schema: SchemaRef,
    partition_columns: Vec<String>,
    live: Vec<LiveFile>,
) -> TableFiles {
    TableFiles {
        store: folder.store.clone(),
        root: folder.root(),
        stored_schema,
        partition_columns,
        live,
        parse_statistics,
    }
}

fn parse_statistics<'a>(files: &'a TableFiles) -> Box<dyn FileStatistics + 'a> {
    let parse = |file: &'a LiveFile| serde_json::from_str(file.statistics.as_deref()?).ok();
    Box::new(Statistics { files, parsed: files.live.iter().map(|file| parse(file).unwrap_or_default()).collect() })
}

/// The statistics and partition values of a table's live files.
struct Statistics<'a> {
    files: &'a TableFiles,
    parsed: Vec<Parsed<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parsed<'a> {
    num_records: Option<u64>,
    #[serde(borrow)]
    min_values: HashMap<String, &'a RawValue>,
    #[serde(borrow)]
    max_values: HashMap<String, &'a RawValue>,
    #[serde(borrow)]
    null_count: HashMap<String, &'a RawValue>,
}

impl FileStatistics for Statistics<'_> {
    fn row_counts(&self) -> ArrayRef {
        Arc::new(self.parsed.iter().map(|parsed| parsed.num_records).collect::<UInt64Array>())
    }

    fn null_counts(&self, name: &str) -> ArrayRef {
        let position = self.partition_position(name);
        let count = |(file, parsed): (&LiveFile, &Parsed)| match position {
            Some(position) if file.partition_values.get(position)?.is_some() => Some(0),
            Some(_) => parsed.num_records,
            None => parsed.null_count.get(name)?.get().parse().ok(),
        };
        Arc::new(self.files.live.iter().zip(&self.parsed).map(count).collect::<UInt64Array>())
    }

    /// The column may have a wider type than the files hold it in.
    fn bounds(&self, column: &Column) -> Option<Bounds> {
        let field = self.files.stored_schema.field_with_name(&column.name).ok()?;
        let held = schema::to_column(field).ty;
        let wanted = &column.ty;
        let keeps_order =
            held.to_arrow() == wanted.to_arrow() || wanted.holds(&held) || held.is_number() && wanted.is_number();
        if !keeps_order || field.data_type().is_nested() || held == Type::Binary {
            return None;
        }
        let side = |side| {
            let convert = |array: ArrayRef, ty: &Type| match *array.data_type() == ty.to_arrow() {
                true => Some(array),
                false => driftline_values::convert(&array, ty, &mut Vec::new()).ok(),
            };
            convert(convert(self.stored_bounds(field, side)?, &held)?, wanted)
        };
        Some(Bounds { least: side(Side::Least)?, greatest: side(Side::Greatest)? })
    }
}

impl Statistics<'_> {
    fn partition_position(&self, name: &str) -> Option<usize> {
        self.files.partition_columns.iter().position(|column| column == name)
    }

    fn stored_bounds(&self, field: &Field, side: Side) -> Option<ArrayRef> {
        let live = &self.files.live;
        let data_type = field.data_type();
        if let Some(position) = self.partition_position(field.name()) {
            let texts: StringArray = live.iter().map(|file| file.partition_values.get(position)?.as_ref()).collect();
            return cast(&texts, data_type).ok();
        }
        let text = |(file, parsed): (&LiveFile, &Parsed)| {
            let values = if side == Side::Least { &parsed.min_values } else { &parsed.max_values };
            let raw = values.get(field.name())?.get();
            let text = match serde_json::from_str::<Option<String>>(raw) {
                Ok(text) => text?,
                Err(_) if *data_type == DataType::Utf8 => return None,
                Err(_) => raw.into(),
            };
            if is_ours(&file.path) { Some(text) } else { distrusted(text, data_type, side) }
        };
        let bounds = cast(&live.iter().zip(&self.parsed).map(text).collect::<StringArray>(), data_type).ok()?;
        let DataType::Timestamp(TimeUnit::Microsecond, zone) = data_type else { return Some(bounds) };
        // Other writers drop the microseconds, where we round outwards.
        let slack = if side == Side::Least { -999 } else { 999 };
        let moments = bounds.as_primitive::<TimestampMicrosecondType>().iter().zip(live);
        let moments = moments.map(|(moment, file)| moment?.checked_add(if is_ours(&file.path) { 0 } else { slack }));
        Some(Arc::new(moments.collect::<TimestampMicrosecondArray>().with_timezone_opt(zone.clone())))
    }
}

/// What can be relied on in another writer's bound.
fn distrusted(text: String, data_type: &DataType, side: Side) -> Option<String> {
    match data_type {
        DataType::Utf8 if side == Side::Greatest => text_after(text.trim_end_matches(TIE_BREAKERS).into()),
        // Their bounds pass over NaN.
        DataType::Float32 | DataType::Float64 => None,
        DataType::Decimal128(digits, _) if *digits > FLOAT_DIGITS => None,
        _ => Some(text),
    }
}

/// A file as it will be once committed. Its name is taken from `folder`.
pub(super) fn as_live(file: &DataFile, folder: &Location) -> LiveFile {
    LiveFile {
        path: folder.child(&file.name).path,
        bytes: file.bytes,
        load_ids: file.statistics.as_deref().and_then(load_ids),
        statistics: file.statistics.as_deref().map(Arc::from),
        partition_values: file.partition_values.clone(),
    }
}

pub(super) fn load_ids(statistics: &str) -> Option<(u64, u64)> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Bounds {
        min_values: Bound,
        max_values: Bound,
    }
    #[derive(Deserialize)]
    struct Bound {
        #[serde(rename = "_load_id")]
        load_id: u64,
    }

    let bounds: Bounds = serde_json::from_str(statistics).ok()?;
    Some((bounds.min_values.load_id, bounds.max_values.load_id))
}
