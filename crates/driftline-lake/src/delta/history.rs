//! The entries of a Delta log, from the newest back.

use driftline_core::{Error, ErrorCode, Result};
use driftline_store::Location;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};
use serde::Deserialize;
use serde_json::Value;

use super::log::{commit_name, decoded};
use super::operation::{KEEPS_ROWS, LOAD_ID};
use crate::objects::{self, AT_ONCE};
use crate::table::logged::{Effect, LoggedCommit, LoggedFile, PartitionValues};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Action {
    commit_info: Option<Value>,
    add: Option<FileAction>,
    remove: Option<FileAction>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileAction {
    path: String,
    partition_values: Option<PartitionValues>,
    data_change: Option<bool>,
}

/// It ends where entries have expired.
pub(crate) fn commits_from(folder: &Location, newest: u64) -> BoxStream<'static, Result<LoggedCommit>> {
    let folder = folder.clone();
    let reads = stream::iter((0..=newest).rev()).map(move |version| read(folder.clone(), version)).buffered(AT_ONCE);
    reads.try_take_while(|commit| future::ok(commit.is_some())).try_filter_map(future::ok).boxed()
}

async fn read(folder: Location, version: u64) -> Result<Option<LoggedCommit>> {
    let entry = folder.child(&commit_name(version));
    let Some(content) = objects::read(&entry).await? else { return Ok(None) };
    let mut info = Value::Null;
    let mut added = Vec::new();
    let mut removed = Vec::new();
    for action in serde_json::Deserializer::from_slice(&content).into_iter::<Action>() {
        let action = action.map_err(|cause| {
            Error::new(ErrorCode::DamagedTarget, format!("this log entry is damaged: {cause}")).in_file(&entry.shown)
        })?;
        info = action.commit_info.unwrap_or(info);
        added.extend(action.add);
        removed.extend(action.remove);
    }
    let logged = |file: FileAction| {
        let mut partition = file.partition_values.unwrap_or_default();
        // The protocol spells a null also as empty text.
        partition.values_mut().for_each(|value| drop(value.take_if(|text| text.is_empty())));
        LoggedFile { name: objects::name_below(&folder, &folder.child(&decoded(&file.path)).path), partition }
    };
    Ok(Some(LoggedCommit {
        version,
        time: info["timestamp"].as_i64(),
        load_id: info[LOAD_ID].as_u64(),
        effect: effect(&info, &added, &removed),
        added: added.into_iter().map(logged).collect(),
        removed: removed.into_iter().map(logged).collect(),
    }))
}

fn effect(info: &Value, added: &[FileAction], removed: &[FileAction]) -> Effect {
    let operation = info["operation"].as_str().unwrap_or_default();
    if operation == "RESTORE" {
        return Effect::Unknown;
    }
    if removed.is_empty() || info[KEEPS_ROWS] == true {
        return Effect::Appends;
    }
    if added.iter().chain(removed).all(|file| file.data_change == Some(false)) {
        return Effect::Rearranges;
    }
    match operation {
        "MERGE" if info["operationMetrics"]["numTargetRowsDeleted"].as_str().is_some_and(|rows| rows != "0") => {
            Effect::Unknown
        }
        "MERGE" => Effect::Merges,
        "DELETE" | "UPDATE" => Effect::Amends,
        "WRITE" if info["operationParameters"]["mode"] == "Overwrite" => Effect::Replaces,
        _ => Effect::Unknown,
    }
}
