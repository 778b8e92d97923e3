//! A table as an earlier load left it.

use std::collections::HashSet;

use driftline_core::target::TableState;
use driftline_core::{Error, ErrorCode, Result, command};
use driftline_store::Location;
use serde_json::Value;

use super::log::{Snapshot, commit_name};
use super::operation::LOAD_ID;
use crate::objects::{self, name_below};

pub(super) async fn as_of(folder: &Location, load_id: u64) -> Result<TableState> {
    let wrong = |code, cause: String, hint: String| Error::new(code, cause).in_file(&folder.shown).with_hint(hint);
    let now = Snapshot::load(folder).await?;
    let now =
        now.ok_or_else(|| wrong(ErrorCode::NotFound, "this is no lake table".into(), "give the folder of one".into()))?;
    for version in (0..=now.version).rev() {
        let Some(entry) = objects::read(&folder.child(&commit_name(version))).await? else { break };
        let mut actions = serde_json::Deserializer::from_slice(&entry).into_iter::<Value>().map_while(Result::ok);
        if !actions.any(|action| action["commitInfo"][LOAD_ID] == load_id) {
            continue;
        }
        let then = Snapshot::read(folder, Some(version)).await.map_err(|error| error.in_file(&folder.shown))?;
        let live: HashSet<_> = now.paths().collect();
        for path in then.paths().filter(|path| !live.contains(path)) {
            if objects::size(&folder.child(&name_below(folder, path))).await?.is_none() {
                let cause = format!("the files that it had at load {load_id} have been vacuumed");
                return Err(wrong(ErrorCode::LoadNotFound, cause, "choose a later load".into()));
            }
        }
        return then.state(folder);
    }
    let hint = format!("see {}", command(format!("history {}", folder.shown)));
    Err(wrong(ErrorCode::LoadNotFound, format!("its log has no commit of load {load_id}"), hint))
}
