//! The JSON documents of a ledger, each with the version of its format.

use bytes::Bytes;
use driftline_core::ledger::Versioned;
use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{LEDGER_FOLDER, Location};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::objects;

/// The version of every document here. A change that an older build would misread raises it.
const FORMAT: u64 = 1;

pub(crate) fn encode(content: impl Serialize) -> Result<Bytes> {
    serde_json::to_vec(&Versioned { format: FORMAT, content }).map(Bytes::from).map_err(Error::internal)
}

pub(crate) async fn read<T: DeserializeOwned>(file: &Location) -> Result<Option<T>> {
    #[derive(Deserialize)]
    struct AnyVersion {
        format: u64,
    }

    let Some(bytes) = objects::read(file).await? else { return Ok(None) };
    // Checking the whole text is quicker than checking each string in it.
    let text = str::from_utf8(&bytes).map_err(|cause| damaged(file, cause))?;
    let format = match serde_json::from_str::<Versioned<T>>(text) {
        Ok(document) if document.format <= FORMAT => return Ok(Some(document.content)),
        Ok(document) => document.format,
        Err(cause) => match serde_json::from_str(text) {
            Ok(AnyVersion { format }) if format > FORMAT => format,
            _ => return Err(damaged(file, cause)),
        },
    };
    Err(Error::new(
        ErrorCode::NewerFormat,
        format!("it is stored in format {format}, and this Driftline knows formats up to {FORMAT}"),
    )
    .in_file(&file.shown)
    .with_field("found", format)
    .with_field("limit", FORMAT)
    .with_hint("upgrade Driftline"))
}

pub(crate) fn damaged(file: &Location, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::DamagedTarget, format!("the table's ledger is damaged: {cause}"))
        .in_file(&file.shown)
        .with_hint(format!("restore `{LEDGER_FOLDER}` from a backup; it must be copied and moved with the table"))
}
