//! Ballista's codec, with Driftline's nodes and functions.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use datafusion::common::plan_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ScalarUDF};
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use driftline::Type;
use driftline::internal::{Convert, RowHash, converted, row_hash, to_datafusion};
use driftline_sql::portable;
use serde::{Deserialize, Serialize};

use crate::errors::to_text;
use crate::node::RemoteExec;

/// No protobuf message, and so none of Ballista's nodes, starts with this.
const OURS: u8 = 0;

/// The engine's functions that their names do not say all about.
#[derive(Serialize, Deserialize)]
enum Function {
    RowHash(Vec<String>),
    Convert(Type),
}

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
            ([OURS, node @ ..], [input]) => RemoteExec::decode(node, Arc::clone(input)).map_err(to_text),
            _ => self.0.try_decode(bytes, inputs, context, converter),
        }
    }

    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(ours) = node.downcast_ref::<RemoteExec>() else { return self.0.try_encode(node, bytes, converter) };
        bytes.push(OURS);
        bytes.extend(ours.encode().map_err(to_datafusion)?);
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        let function = match serde_json::from_slice(bytes) {
            Ok(Function::RowHash(names)) => Some(row_hash(names)),
            Ok(Function::Convert(to)) => Some(converted(&to)),
            Err(_) => portable::scalar_function(name),
        };
        function.map(Arc::new).ok_or_else(|| plan_datafusion_err!("there is no function {name}"))
    }

    fn try_decode_udaf(&self, name: &str, _: &[u8]) -> Result<Arc<AggregateUDF>> {
        portable::aggregate_function(name)
            .map(Arc::new)
            .ok_or_else(|| plan_datafusion_err!("there is no function {name}"))
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        if portable::is_local(function) {
            return Err(plan_datafusion_err!("no executor has the function {}", function.name()));
        }
        let hash = function.inner().downcast_ref::<RowHash>().map(|hash| Function::RowHash(hash.names.clone()));
        let convert = function.inner().downcast_ref::<Convert>().map(|convert| Function::Convert(convert.to.clone()));
        bytes.extend(hash.or(convert).and_then(|function| serde_json::to_vec(&function).ok()).unwrap_or_default());
        Ok(())
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, _: &mut Vec<u8>) -> Result<()> {
        if portable::is_local_aggregate(function) {
            return Err(plan_datafusion_err!("no executor has the function {}", function.name()));
        }
        Ok(())
    }
}
