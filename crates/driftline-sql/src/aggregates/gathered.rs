//! An aggregation that keeps a group's rows, and makes its result from all of them at once.

use std::collections::HashSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array, new_empty_array, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{SortColumn, SortOptions, concat, lexsort_to_indices, take, take_arrays};
use arrow::datatypes::{DataType, Field, FieldRef};
use arrow::row::{RowConverter, Rows, SortField};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::format_state_name;
use datafusion::logical_expr::{Accumulator, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility};

use super::chosen_rows;
use crate::value::arrays::{items_of, list_array};
use crate::value::compare::keys_of;
use crate::value::types::list_of;

pub(super) type Finish = dyn Fn(&[ArrayRef], &DataType) -> crate::Result<ArrayRef> + Send + Sync;

/// Its last arguments are the keys by which the rows are ordered.
#[derive(Clone)]
pub(super) struct Gathered {
    name: String,
    ty: DataType,
    order: Vec<SortOptions>,
    is_distinct: bool,
    finish: Arc<Finish>,
    signature: Signature,
}

impl Gathered {
    pub(super) fn new(
        name: &str,
        ty: DataType,
        order: Vec<SortOptions>,
        is_distinct: bool,
        finish: Arc<Finish>,
    ) -> Self {
        // DataFusion knows some functions by their names, and takes calls that are written alike for one.
        let name = format!("gathered {name} {is_distinct} {order:?}");
        Self { name, ty, order, is_distinct, finish, signature: Signature::variadic_any(Volatility::Immutable) }
    }

    fn result(&self, columns: &[ArrayRef]) -> Result<ArrayRef> {
        let rows = columns[0].len();
        if rows == 0 {
            return Ok(new_null_array(&self.ty, 1));
        }
        let (values, keys) = columns.split_at(columns.len() - self.order.len());
        let mut values = values.to_vec();
        if !keys.is_empty() {
            let key = |(keys, options): (&ArrayRef, &SortOptions)| SortColumn {
                values: Arc::clone(keys),
                options: Some(*options),
            };
            let arrival = SortColumn { values: Arc::new(UInt32Array::from_iter_values(0..rows as u32)), options: None };
            let keys: Vec<_> = keys.iter().zip(&self.order).map(key).chain([arrival]).collect();
            values = take_arrays(&values, &lexsort_to_indices(&keys, None)?, None)?;
        }
        if self.is_distinct {
            let keys = comparable_rows(&values)?;
            let mut seen = HashSet::new();
            let firsts: UInt32Array = (0..rows as u32).filter(|row| seen.insert(keys.row(*row as usize))).collect();
            values = take_arrays(&values, &firsts, None)?;
        }
        Ok((self.finish)(&values, &self.ty)?)
    }
}

/// Rows that are equal where their values are.
pub(crate) fn comparable_rows(columns: &[ArrayRef]) -> crate::Result<Rows> {
    let keys = columns.iter().map(keys_of).collect::<crate::Result<Vec<_>>>()?;
    let converter = RowConverter::new(keys.iter().map(|keys| SortField::new(keys.data_type().clone())).collect())?;
    Ok(converter.convert_columns(&keys)?)
}

impl fmt::Debug for Gathered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Gathered {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.ty == other.ty
    }
}

impl Eq for Gathered {}

impl Hash for Gathered {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl AggregateUDFImpl for Gathered {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.ty.clone())
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let list = |(position, input): (usize, &FieldRef)| {
            Field::new(format_state_name(call.name, &position.to_string()), list_of(input.data_type().clone()), true)
        };
        Ok(call.input_fields.iter().enumerate().map(list).map(Arc::new).collect())
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Single { function: self.clone(), kept: BufferedRows::new(&call) }))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Grouped {
            function: self.clone(),
            kept: BufferedRows::new(&call),
            groups: Vec::new(),
            group_count: 0,
        }))
    }
}

/// Rows in the pieces in which they came. There is always a piece, which tells their types.
#[derive(Debug)]
pub(super) struct BufferedRows {
    pieces: Vec<Vec<ArrayRef>>,
    bytes: usize,
}

impl BufferedRows {
    pub(super) fn new(call: &AccumulatorArgs) -> Self {
        Self {
            pieces: vec![call.expr_fields.iter().map(|field| new_empty_array(field.data_type())).collect()],
            bytes: 0,
        }
    }

    pub(super) fn push(&mut self, columns: Vec<ArrayRef>) {
        self.bytes += columns.iter().map(|values| values.to_data().get_slice_memory_size().unwrap_or(0)).sum::<usize>();
        self.pieces.push(columns);
    }

    pub(super) fn whole(&mut self) -> Result<Vec<ArrayRef>> {
        if self.pieces.len() > 1 {
            let column = |at: usize| concat(&self.pieces.iter().map(|piece| piece[at].as_ref()).collect::<Vec<_>>());
            self.pieces = vec![(0..self.pieces[0].len()).map(column).collect::<Result<_, _>>()?];
        }
        Ok(self.pieces[0].clone())
    }

    fn replace(&mut self, columns: Vec<ArrayRef>) {
        self.pieces.clear();
        self.bytes = 0;
        self.push(columns);
    }

    pub(super) fn drop_first(&mut self, rows: usize) -> Result<()> {
        let rest = self.whole()?.iter().map(|values| values.slice(rows, values.len() - rows)).collect();
        self.replace(rest);
        Ok(())
    }
}

/// The lengths of the lists of a state, and each column's items.
fn items_of_states(states: &[ArrayRef]) -> Result<(OffsetBuffer<i32>, Vec<ArrayRef>)> {
    let parts = states.iter().map(|lists| items_of(lists.as_list())).collect::<crate::Result<Vec<_>>>()?;
    Ok((parts[0].0.clone(), parts.into_iter().map(|(_, items)| items).collect()))
}

#[derive(Debug)]
struct Single {
    function: Gathered,
    kept: BufferedRows,
}

impl Accumulator for Single {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.kept.push(values.into());
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.kept.drop_first(values[0].len())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let one_list = |items: ArrayRef| {
            ScalarValue::try_from_array(&list_array(OffsetBuffer::from_lengths([items.len()]), items, None)?, 0)
        };
        self.kept.whole()?.into_iter().map(one_list).collect()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.update_batch(&items_of_states(states)?.1)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.function.result(&self.kept.whole()?)?, 0)
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.kept.bytes
    }
}

struct Grouped {
    function: Gathered,
    kept: BufferedRows,
    /// For each row that is kept.
    groups: Vec<u32>,
    group_count: usize,
}

impl Grouped {
    /// Takes out the rows of these groups, a group after another, and gives where each begins.
    fn take_groups(&mut self, which: EmitTo) -> Result<(OffsetBuffer<i32>, Vec<ArrayRef>)> {
        let count = if let EmitTo::First(count) = which { count } else { self.group_count };
        let mut lengths = vec![0; count];
        let (mut taken, left): (Vec<u32>, Vec<u32>) =
            (0..self.groups.len() as u32).partition(|row| (self.groups[*row as usize] as usize) < count);
        taken.iter().for_each(|row| lengths[self.groups[*row as usize] as usize] += 1);
        taken.sort_by_key(|row| self.groups[*row as usize]);
        crate::value::rows::check_length(taken.len())?;

        let whole = self.kept.whole()?;
        self.groups = left.iter().map(|row| self.groups[*row as usize] - count as u32).collect();
        self.group_count -= count;
        self.kept.replace(take_arrays(&whole, &UInt32Array::from(left), None)?);
        Ok((OffsetBuffer::from_lengths(lengths), take_arrays(&whole, &UInt32Array::from(taken), None)?))
    }
}

impl GroupsAccumulator for Grouped {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.group_count = group_count;
        let Some(chosen) = chosen_rows(filter) else {
            self.groups.extend(groups.iter().map(|group| *group as u32));
            self.kept.push(values.into());
            return Ok(());
        };
        self.groups.extend(chosen.valid_indices().map(|row| groups[row] as u32));
        self.kept.push(take_arrays(
            values,
            &chosen.valid_indices().map(|row| row as u32).collect::<UInt32Array>(),
            None,
        )?);
        Ok(())
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let chosen = chosen_rows(filter).unwrap_or_else(|| NullBuffer::new_valid(values[0].len()));
        let rows: UInt32Array = chosen.valid_indices().map(|row| row as u32).collect();
        let offsets = OffsetBuffer::from_lengths(chosen.iter().map(usize::from));
        values.iter().map(|values| Ok(list_array(offsets.clone(), take(values, &rows, None)?, None)?)).collect()
    }

    fn state(&mut self, which: EmitTo) -> Result<Vec<ArrayRef>> {
        let (offsets, columns) = self.take_groups(which)?;
        columns.into_iter().map(|items| Ok(list_array(offsets.clone(), items, None)?)).collect()
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        let (offsets, columns) = items_of_states(states)?;
        let of_items =
            groups.iter().zip(offsets.lengths()).flat_map(|(group, length)| std::iter::repeat_n(*group, length));
        self.update_batch(&columns, &of_items.collect::<Vec<_>>(), None, group_count)
    }

    fn evaluate(&mut self, which: EmitTo) -> Result<ArrayRef> {
        let (offsets, columns) = self.take_groups(which)?;
        let mut results = vec![new_empty_array(&self.function.ty)];
        for ends in offsets.windows(2) {
            let rows = |values: &ArrayRef| values.slice(ends[0] as usize, (ends[1] - ends[0]) as usize);
            results.push(self.function.result(&columns.iter().map(rows).collect::<Vec<_>>())?);
        }
        Ok(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }

    fn size(&self) -> usize {
        self.kept.bytes + self.groups.capacity() * size_of::<u32>()
    }
}
