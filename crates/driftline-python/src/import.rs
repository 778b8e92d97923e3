//! Reads another library's stream through Arrow's C interface.
//!
//! Arrow's own reader refuses a column of nulls from Polars, which gives it a buffer that the interface does not have.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::sync::Arc;

use driftline::arrow::array::{Array, ArrayData, RecordBatch, RecordBatchOptions, StructArray, make_array};
use driftline::arrow::datatypes::{DataType, Schema, SchemaRef};
use driftline::arrow::error::{ArrowError, Result};
use driftline::arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use driftline::arrow::ffi_stream::FFI_ArrowArrayStream;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

pub(crate) struct Stream(FFI_ArrowArrayStream);

impl Stream {
    pub(crate) fn take(capsule: &Bound<'_, PyCapsule>) -> PyResult<Self> {
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
        // SAFETY: by Arrow's PyCapsule interface, a capsule of this name holds an `ArrowArrayStream`. This moves it out
        // and leaves a released one, which the capsule's destructor expects.
        Ok(Self(unsafe { FFI_ArrowArrayStream::from_raw(stream.cast().as_ptr()) }))
    }

    pub(crate) fn into_batches(mut self) -> Result<(SchemaRef, impl Iterator<Item = Result<RecordBatch>> + Send)> {
        let get_schema = self.0.release.and(self.0.get_schema).ok_or_else(released)?;
        let mut schema = FFI_ArrowSchema::empty();
        // SAFETY: the stream has not been released, and `schema` is there to be filled.
        let code = unsafe { get_schema(&raw mut self.0, &raw mut schema) };
        self.check(code)?;
        let schema = Arc::new(Schema::try_from(&schema)?);
        Ok((Arc::clone(&schema), std::iter::from_fn(move || self.next(&schema).transpose())))
    }

    /// `schema` is the stream's own.
    fn next(&mut self, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        let get_next = self.0.get_next.ok_or_else(released)?;
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: as for the schema.
        let code = unsafe { get_next(&raw mut self.0, &raw mut array) };
        self.check(code)?;
        if array.is_released() {
            return Ok(None);
        }
        let ty = DataType::Struct(schema.fields().clone());
        drop_buffers_of_nulls(&mut array, &ty);
        // SAFETY: the interface promises that a stream's arrays are valid, and of its schema.
        let data = unsafe { from_ffi_and_data_type(array, ty) }?;
        let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
        if data.null_count() > 0 {
            return Err(ArrowError::CDataInterface("some of its rows are null as a whole".into()));
        }
        RecordBatch::try_new_with_options(
            Arc::clone(schema),
            StructArray::from(without_offsets(data)).into_parts().1,
            &options,
        )
        .map(Some)
    }

    fn check(&mut self, code: c_int) -> Result<()> {
        if code == 0 {
            return Ok(());
        }
        // SAFETY: the stream's last call failed, so this gives null or a C string that lasts until its next call.
        let message = self.0.get_last_error.and_then(|last_error| unsafe {
            let message = last_error(&raw mut self.0);
            (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().into_owned())
        });
        Err(ArrowError::CDataInterface(message.unwrap_or_else(|| std::io::Error::from_raw_os_error(code).to_string())))
    }
}

/// Moves each struct's offset into its fields. Arrow would apply it twice to a struct within a struct, and panic.
fn without_offsets(data: ArrayData) -> ArrayData {
    let per_row = match data.data_type() {
        DataType::Struct(_) => Some(1),
        DataType::FixedSizeList(_, size) => usize::try_from(*size).ok(),
        _ => None,
    };
    let child = |child: &ArrayData| {
        let child = without_offsets(child.clone());
        let own = |count| make_array(child.clone()).slice(data.offset() * count, data.len() * count).to_data();
        per_row.map(own).unwrap_or(child)
    };
    let children = data.child_data().iter().map(child).collect();
    let offset = if per_row.is_some() { 0 } else { data.offset() };
    // SAFETY: it has the same values as before. Its nulls have an offset of their own, and those two types no other buffer.
    unsafe { data.into_builder().offset(offset).child_data(children).build_unchecked() }
}

fn released() -> ArrowError {
    ArrowError::CDataInterface("the stream has been read already".into())
}

fn drop_buffers_of_nulls(array: &mut FFI_ArrowArray, ty: &DataType) {
    let children = match ty {
        DataType::Null => return array.n_buffers = 0,
        DataType::Struct(fields) => fields.as_ref(),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => std::slice::from_ref(item),
        _ => return,
    };
    for (at, field) in children.iter().enumerate().take(array.num_children()) {
        // SAFETY: it has so many children, and they are ours until it is released.
        drop_buffers_of_nulls(unsafe { &mut **array.children.add(at) }, field.data_type());
    }
}
