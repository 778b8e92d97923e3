//! One builder for each layout of Arrow array.

use std::mem;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanBuilder, ListArray, NullBufferBuilder, PrimitiveArray, StringArray, StringBuilder,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Field, Float32Type, Float64Type, Int16Type, Int32Type,
    Int64Type, Time64MicrosecondType, TimestampMicrosecondType,
};
use driftline_core::{Result, Type};

use super::values::{self, Fault, Special, Value, exactly, list_items};
use super::{Cell, Format, Malformed, SpecialCounts, originals};
use crate::Chunk;

pub(super) trait Builder: Send {
    fn append(&mut self, cells: &[Cell<'_>], specials: &mut SpecialCounts) -> Result<(), Malformed>;

    /// Gives the values so far, and starts afresh.
    fn finish(&mut self, specials: &mut SpecialCounts) -> Result<ArrayRef>;
}

pub(super) fn new(format: &Format) -> Box<dyn Builder> {
    match *format {
        Format::Boolean => Box::new(BooleanBuilder::new()),
        Format::Int16 => fixed::<Int16Type>(Type::Int16, |bytes| Ok(i16::from_be_bytes(exactly(bytes)?))),
        Format::Int32 => fixed::<Int32Type>(Type::Int32, |bytes| Ok(i32::from_be_bytes(exactly(bytes)?))),
        Format::Int64 => fixed::<Int64Type>(Type::Int64, |bytes| Ok(i64::from_be_bytes(exactly(bytes)?))),
        Format::Float32 => fixed::<Float32Type>(Type::Float32, |bytes| Ok(f32::from_be_bytes(exactly(bytes)?))),
        Format::Float64 => fixed::<Float64Type>(Type::Float64, |bytes| Ok(f64::from_be_bytes(exactly(bytes)?))),
        Format::Numeric(p, s) => {
            fixed::<Decimal128Type>(Type::Decimal(p, s), move |bytes| values::numeric(bytes, p, s))
        }
        Format::Date => fixed::<Date32Type>(Type::Date, values::date),
        Format::Time => fixed::<Time64MicrosecondType>(Type::Time, values::time),
        Format::Timestamp => fixed::<TimestampMicrosecondType>(Type::Timestamp, |bytes| values::moment(bytes, false)),
        Format::Instant => fixed::<TimestampMicrosecondType>(Type::TimestampTz, |bytes| values::moment(bytes, true)),
        Format::NumericText => varying(true, values::numeric_text),
        Format::Text => varying(true, values::verbatim),
        Format::Jsonb => varying(true, values::jsonb),
        Format::Uuid => varying(true, values::uuid),
        Format::Bytes => varying(false, values::verbatim),
        Format::List(ref item) => Box::new(List { ends: Ends::new(), items: new(item) }),
    }
}

/// The value to store for a cell, which is `None` for a null.
#[inline]
fn stored_value<T>(value: Option<Value<T>>, specials: &mut SpecialCounts) -> Result<Option<T>, Malformed> {
    let (special, stand_in) = match value {
        Some(Ok(value)) => return Ok(Some(value)),
        None => return Ok(None),
        Some(Err(Fault::Malformed)) => return Err(Malformed),
        Some(Err(Fault::Null(special))) => (special, None),
        Some(Err(Fault::StandIn(special, value))) => (special, Some(value)),
    };
    specials.count(special);
    Ok(stand_in)
}

/// Takes a buffer, and leaves one with room for a chunk like it.
fn take_buffer<T>(buffer: &mut Vec<T>) -> Vec<T> {
    let room = (buffer.len() + buffer.len() / 16).min(Chunk::BYTES / size_of::<T>());
    mem::replace(buffer, Vec::with_capacity(room))
}

impl Builder for BooleanBuilder {
    fn append(&mut self, cells: &[Cell<'_>], _: &mut SpecialCounts) -> Result<(), Malformed> {
        for cell in cells {
            self.append_option(cell.map(exactly).transpose()?.map(|[byte]| byte != 0));
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut SpecialCounts) -> Result<ArrayRef> {
        Ok(Arc::new(BooleanBuilder::finish(self)))
    }
}

struct Fixed<T: ArrowPrimitiveType, F> {
    data_type: DataType,
    values: Vec<T::Native>,
    nulls: NullBufferBuilder,
    decode: F,
}

fn fixed<T: ArrowPrimitiveType>(
    ty: Type,
    decode: impl Fn(&[u8]) -> Value<T::Native> + Send + 'static,
) -> Box<dyn Builder> {
    Box::new(Fixed::<T, _> { data_type: ty.to_arrow(), values: Vec::new(), nulls: NullBufferBuilder::new(0), decode })
}

impl<T: ArrowPrimitiveType, F: Fn(&[u8]) -> Value<T::Native> + Send> Builder for Fixed<T, F> {
    fn append(&mut self, cells: &[Cell<'_>], specials: &mut SpecialCounts) -> Result<(), Malformed> {
        self.values.reserve(cells.len());
        for cell in cells {
            let value = stored_value(cell.map(&self.decode), specials)?;
            self.nulls.append(value.is_some());
            self.values.push(value.unwrap_or_default());
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut SpecialCounts) -> Result<ArrayRef> {
        let array = PrimitiveArray::<T>::try_new(take_buffer(&mut self.values).into(), self.nulls.finish())?;
        Ok(Arc::new(array.with_data_type(self.data_type.clone())))
    }
}

/// Where each value ends, and which are null.
struct Ends {
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl Ends {
    fn new() -> Self {
        Self { offsets: vec![0], nulls: NullBufferBuilder::new(0) }
    }

    #[inline]
    fn push(&mut self, end: usize, is_valid: bool) -> Result<(), Malformed> {
        self.offsets.push(i32::try_from(end).map_err(|_| Malformed)?);
        self.nulls.append(is_valid);
        Ok(())
    }

    fn finish(&mut self) -> (OffsetBuffer<i32>, Option<NullBuffer>) {
        let offsets = OffsetBuffer::new(take_buffer(&mut self.offsets).into());
        self.offsets.push(0);
        (offsets, self.nulls.finish())
    }
}

struct Varying<F> {
    is_text: bool,
    ends: Ends,
    bytes: Vec<u8>,
    write: F,
}

fn varying(is_text: bool, write: impl Fn(&[u8], &mut Vec<u8>) -> Value<()> + Send + 'static) -> Box<dyn Builder> {
    Box::new(Varying { is_text, ends: Ends::new(), bytes: Vec::new(), write })
}

impl<F: Fn(&[u8], &mut Vec<u8>) -> Value<()> + Send> Builder for Varying<F> {
    fn append(&mut self, cells: &[Cell<'_>], specials: &mut SpecialCounts) -> Result<(), Malformed> {
        for cell in cells {
            let written = stored_value(cell.map(|bytes| (self.write)(bytes, &mut self.bytes)), specials)?;
            self.ends.push(self.bytes.len(), written.is_some())?;
        }
        Ok(())
    }

    fn finish(&mut self, specials: &mut SpecialCounts) -> Result<ArrayRef> {
        let (offsets, nulls) = self.ends.finish();
        let bytes = BinaryArray::try_new(offsets, take_buffer(&mut self.bytes).into(), nulls)?;
        if !self.is_text {
            return Ok(Arc::new(bytes));
        }
        let one_by_one = |_| {
            let mut texts = StringBuilder::new();
            for (row, value) in bytes.iter().enumerate() {
                let text = value.and_then(|bytes| str::from_utf8(bytes).ok());
                if let (Some(bytes), None) = (value, text) {
                    specials.count(Special::NotUtf8);
                    specials.originals.push((row, originals::bytes(bytes)));
                }
                texts.append_option(text);
            }
            texts.finish()
        };
        Ok(Arc::new(StringArray::try_from_binary(bytes.clone()).unwrap_or_else(one_by_one)))
    }
}

struct List {
    ends: Ends,
    items: Box<dyn Builder>,
}

impl Builder for List {
    fn append(&mut self, cells: &[Cell<'_>], specials: &mut SpecialCounts) -> Result<(), Malformed> {
        let earlier = self.ends.offsets.last().map_or(0, |end| *end as usize);
        let mut items = Vec::new();
        for cell in cells {
            let listed = stored_value(cell.map(|bytes| list_items(bytes, &mut items)), specials)?;
            self.ends.push(earlier + items.len(), listed.is_some())?;
        }
        self.items.append(&items, specials)
    }

    fn finish(&mut self, specials: &mut SpecialCounts) -> Result<ArrayRef> {
        let (offsets, nulls) = self.ends.finish();
        let of_lists = specials.originals.len();
        let items = self.items.finish(specials)?;
        for (item, _) in &mut specials.originals[of_lists..] {
            *item = offsets.partition_point(|start| *start as usize <= *item).saturating_sub(1);
        }
        let field = Arc::new(Field::new("element", items.data_type().clone(), true));
        Ok(Arc::new(ListArray::try_new(field, offsets, items, nulls)?))
    }
}
