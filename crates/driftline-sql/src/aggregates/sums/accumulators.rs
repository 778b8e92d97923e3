//! The three shapes in which DataFusion asks for a total.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Decimal128Array};
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::error::Result;
use datafusion::logical_expr::{Accumulator, EmitTo, GroupsAccumulator};

use super::total::{Outcome, Total, WIDE, each_value};
use crate::aggregates::chosen_rows;

/// Of all rows, or of a window.
#[derive(Debug)]
pub(super) struct Single {
    total: Total,
    outcome: Outcome,
}

impl Single {
    pub(super) fn new(outcome: Outcome) -> Self {
        Self { total: Total::default(), outcome }
    }
}

impl Accumulator for Single {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        each_value(&values[0], None, |_, value| self.total.add(value))
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        each_value(&values[0], None, |_, value| self.total.take_back(value))
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Total::to_parts(&[self.total]).iter().map(|part| ScalarValue::try_from_array(part, 0)).collect()
    }

    fn merge_batch(&mut self, parts: &[ArrayRef]) -> Result<()> {
        Total::from_parts(parts).for_each(|other| self.total.merge(other));
        Ok(())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        ScalarValue::try_from_array(&self.outcome.of(&[self.total])?, 0)
    }

    fn size(&self) -> usize {
        size_of_val(self)
    }
}

/// As [`Single`], with each value taken once.
#[derive(Debug)]
pub(super) struct Distinct {
    /// A value leaves a window with its last occurrence.
    occurrences: HashMap<i128, u64>,
    sum: Single,
}

impl Distinct {
    pub(super) fn new(outcome: Outcome) -> Self {
        Self { occurrences: HashMap::new(), sum: Single::new(outcome) }
    }

    /// Its counterpart of [`Total::PARTS`].
    pub(super) fn part() -> (&'static str, DataType) {
        ("values", DataType::new_list(WIDE, true))
    }
}

impl Accumulator for Distinct {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        each_value(&values[0], None, |_, value| {
            *self.occurrences.entry(value).or_insert_with(|| {
                self.sum.total.add(value);
                0
            }) += 1;
        })
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        each_value(&values[0], None, |_, value| {
            if let Entry::Occupied(mut left) = self.occurrences.entry(value) {
                *left.get_mut() -= 1;
                if *left.get() == 0 {
                    self.sum.total.take_back(left.remove_entry().0);
                }
            }
        })
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let values = Decimal128Array::from_iter_values(self.occurrences.keys().copied()).with_data_type(WIDE);
        Ok(vec![SingleRowListArrayBuilder::new(Arc::new(values)).build_list_scalar()])
    }

    fn merge_batch(&mut self, parts: &[ArrayRef]) -> Result<()> {
        parts[0].as_list::<i32>().iter().flatten().try_for_each(|values| self.update_batch(&[values]))
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        self.sum.evaluate()
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.occurrences.capacity() * size_of::<(i128, u64)>()
    }
}

/// Of each group.
pub(super) struct Grouped {
    totals: Vec<Total>,
    outcome: Outcome,
}

impl Grouped {
    pub(super) fn new(outcome: Outcome) -> Self {
        Self { totals: Vec::new(), outcome }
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
        self.totals.resize(group_count, Total::default());
        let totals = &mut self.totals[..];
        each_value(&values[0], chosen_rows(filter).as_ref(), |row, value| totals[groups[row]].add(value))
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let mut totals = vec![Total::default(); values[0].len()];
        each_value(&values[0], chosen_rows(filter).as_ref(), |row, value| totals[row].add(value))?;
        Ok(Total::to_parts(&totals))
    }

    fn state(&mut self, which: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(Total::to_parts(&which.take_needed(&mut self.totals)))
    }

    fn merge_batch(&mut self, parts: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.totals.resize(group_count, Total::default());
        Total::from_parts(parts).zip(groups).for_each(|(other, group)| self.totals[*group].merge(other));
        Ok(())
    }

    fn evaluate(&mut self, which: EmitTo) -> Result<ArrayRef> {
        self.outcome.of(&which.take_needed(&mut self.totals))
    }

    fn size(&self) -> usize {
        self.totals.capacity() * size_of::<Total>()
    }
}
