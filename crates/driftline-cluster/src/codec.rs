//! Ballista's codec, with Driftline's nodes and functions.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::plan_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use driftline::remote;

/// No protobuf message, and so none of Ballista's nodes, starts with this.
const OURS: u8 = 0;

#[derive(Debug, Default)]
pub(crate) struct Codec(BallistaPhysicalExtensionCodec);

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        match (bytes, inputs) {
            ([OURS, node @ ..], [input]) => remote::decode_node(node, Arc::clone(input)),
            _ => self.0.try_decode(bytes, inputs, context, converter),
        }
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(ours) = remote::encode_node(&node) else { return self.0.try_encode(node, bytes, converter) };
        bytes.push(OURS);
        bytes.extend(ours);
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        remote::decode_function(name, bytes)
            .map(Arc::new)
            .ok_or_else(|| plan_datafusion_err!("there is no function {name}"))
    }

    fn try_decode_udaf(&self, name: &str, _: &[u8]) -> Result<Arc<AggregateUDF>> {
        remote::decode_aggregate(name).map(Arc::new).ok_or_else(|| plan_datafusion_err!("there is no function {name}"))
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        if remote::is_local(function) {
            return Err(plan_datafusion_err!("no executor has the function {}", function.name()));
        }
        bytes.extend(remote::encode_function(function));
        Ok(())
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, _: &mut Vec<u8>) -> Result<()> {
        if remote::is_local_aggregate(function) {
            return Err(plan_datafusion_err!("no executor has the function {}", function.name()));
        }
        Ok(())
    }
}
