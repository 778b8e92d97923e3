//! Aggregations over a frame that rows leave.
//!
//! DataFusion subtracts such rows from a sum of floats, which keeps their rounding errors and any NaN, and has no way at
//! all for many functions. Here each result is made from just the rows of its frame.

use std::collections::VecDeque;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::ScalarValue;
use datafusion::error::Result;
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion::physical_expr::expressions::{Column, Literal};

use super::Aggregation;
use super::gathered::BufferedRows;

/// A wide frame is cut into blocks of so many rows, whose states are kept.
const BLOCK_ROWS: usize = 256;

pub(crate) fn over_moving_frames(aggregation: Aggregation) -> Result<Aggregation> {
    let name = aggregation.function.name();
    let is_exact = ["count", "min", "max"].contains(&name) && !aggregation.is_distinct;
    if is_exact || name.starts_with("exact_") || name.starts_with("gathered") {
        return Ok(aggregation);
    }
    let function = Sliding { name: format!("sliding {name} {}", aggregation.is_distinct), inner: aggregation.clone() };
    Ok(Aggregation { function: Arc::new(function.into()), is_distinct: false, ..aggregation })
}

/// What makes the accumulators of an aggregation.
pub(super) fn prepared(aggregation: &Aggregation) -> Result<AggregateFunctionExpr> {
    let argument = |(position, expr): (usize, &datafusion::logical_expr::Expr)| match expr.as_literal() {
        Some(constant) => Arc::new(Literal::new(constant.clone())) as Arc<dyn PhysicalExpr>,
        None => Arc::new(Column::new(&position.to_string(), position)),
    };
    let field = |(position, ty): (usize, &DataType)| Field::new(position.to_string(), ty.clone(), true);
    let schema = Schema::new(aggregation.types.iter().enumerate().map(field).collect::<Vec<_>>());
    let arguments = aggregation.arguments.iter().enumerate().map(argument).collect();
    let builder = AggregateExprBuilder::new(Arc::clone(&aggregation.function), arguments);
    builder.schema(schema.into()).alias("value").with_distinct(aggregation.is_distinct).build()
}

struct Sliding {
    name: String,
    inner: Aggregation,
}

impl fmt::Debug for Sliding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// Its arguments are those of its call, which DataFusion compares itself.
impl PartialEq for Sliding {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.inner.function == other.inner.function && self.inner.ty == other.inner.ty
    }
}

impl Eq for Sliding {}

impl Hash for Sliding {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl AggregateUDFImpl for Sliding {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        self.inner.function.signature()
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.inner.ty.clone())
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        Ok(types.into())
    }

    fn default_value(&self, ty: &DataType) -> Result<ScalarValue> {
        AggregateUDF::default_value(&self.inner.function, ty)
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let function = prepared(&self.inner)?;
        Ok(Box::new(Frame {
            function,
            blocks: VecDeque::new(),
            middle: None,
            newest: BufferedRows::new(&call),
            newest_rows: 0,
        }))
    }
}

/// Its rows are those of the blocks, and then the newest.
#[derive(Debug)]
struct Frame {
    function: AggregateFunctionExpr,
    blocks: VecDeque<Block>,
    /// The state of all blocks but the first, which is the one that rows leave.
    middle: Option<Vec<ArrayRef>>,
    newest: BufferedRows,
    newest_rows: usize,
}

#[derive(Debug)]
struct Block {
    rows: Vec<ArrayRef>,
    state: Vec<ArrayRef>,
}

fn state_of(mut accumulator: Box<dyn Accumulator>) -> Result<Vec<ArrayRef>> {
    accumulator.state()?.iter().map(ScalarValue::to_array).collect()
}

impl Frame {
    fn close_blocks(&mut self) -> Result<()> {
        while self.newest_rows >= BLOCK_ROWS {
            let rows: Vec<ArrayRef> = self.newest.whole()?.iter().map(|values| values.slice(0, BLOCK_ROWS)).collect();
            let mut accumulator = self.function.create_accumulator()?;
            accumulator.update_batch(&rows)?;
            self.blocks.push_back(Block { rows, state: state_of(accumulator)? });
            self.newest.drop_first(BLOCK_ROWS)?;
            self.newest_rows -= BLOCK_ROWS;
            self.middle = None;
        }
        Ok(())
    }

    fn middle(&mut self) -> Result<&[ArrayRef]> {
        if self.middle.is_none() {
            let mut accumulator = self.function.create_accumulator()?;
            self.blocks.iter().skip(1).try_for_each(|block| accumulator.merge_batch(&block.state))?;
            self.middle = Some(state_of(accumulator)?);
        }
        Ok(self.middle.as_deref().unwrap_or_default())
    }
}

impl Accumulator for Frame {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.newest_rows += values[0].len();
        self.newest.push(values.into());
        self.close_blocks()
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        let mut leaving = values[0].len();
        while let Some(first) = self.blocks.front_mut() {
            let length = first.rows[0].len();
            if leaving < length {
                first.rows.iter_mut().for_each(|values| *values = values.slice(leaving, length - leaving));
                return Ok(());
            }
            leaving -= length;
            self.blocks.pop_front();
            self.middle = None;
        }
        self.newest_rows -= leaving;
        self.newest.drop_first(leaving)
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let mut accumulator = self.function.create_accumulator()?;
        if let Some(first) = self.blocks.front() {
            accumulator.update_batch(&first.rows)?;
        }
        if self.blocks.len() > 1 {
            accumulator.merge_batch(self.middle()?)?;
        }
        if self.newest_rows > 0 {
            accumulator.update_batch(&self.newest.whole()?)?;
        }
        accumulator.evaluate()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(vec![self.evaluate()?])
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> Result<()> {
        datafusion::common::not_impl_err!("the frames of a window are not merged")
    }

    fn size(&self) -> usize {
        size_of_val(self) + self.blocks.len() * size_of::<Block>()
    }
}
