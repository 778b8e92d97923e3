//! The mark that a copy leaves beside its tables, by which the next can resume it.
//!
//! It holds only the copy's name. Each table's ledger says which copy last loaded it.

use chrono::{DateTime, SubsecRound, Utc};
use driftline_core::ledger::Versioned;
use driftline_core::{Error, ErrorCode, Opt, Result, Warning, WarningCode};
use serde::{Deserialize, Serialize};

use super::root::Root;

const FORMAT: u64 = 1;

#[derive(Deserialize, Serialize)]
struct Mark {
    database: String,
    run: String,
    began: DateTime<Utc>,
    finished: bool,
}

pub(super) struct Run {
    /// `None` in a dry run.
    root: Option<Root>,
    mark: Mark,
}

impl Run {
    pub(super) async fn begin(
        root: &Root,
        database: String,
        resumes: bool,
        is_dry: bool,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let last = if resumes { root.mark("").await?.map(|json| decode(&json)).transpose()? } else { None };
        let mut warn = |text: String| warnings.push(Warning::new(WarningCode::CopyResumed, text));
        let mark = match last.filter(|last| last.database == database && !last.finished) {
            Some(last) => {
                warn(format!(
                    "resuming the copy of {}: the tables that it finished are passed over, and the rest come from \
                     another snapshot, so the two may not agree",
                    last.began
                ));
                last
            }
            None => {
                if resumes {
                    warn("no copy was left unfinished, so all come from a new snapshot".into());
                }
                let run = uuid::Uuid::new_v4().to_string();
                Mark { database, run, began: Utc::now().trunc_subsecs(0), finished: false }
            }
        };
        let run = Self { root: (!is_dry).then(|| root.clone()), mark };
        run.write().await.map(|()| run)
    }

    pub(super) fn name(&self) -> &str {
        &self.mark.run
    }

    pub(super) async fn finish(mut self) -> Result<()> {
        self.mark.finished = true;
        self.write().await
    }

    async fn write(&self) -> Result<()> {
        let Some(root) = &self.root else { return Ok(()) };
        root.leave_mark(
            "",
            serde_json::to_string(&Versioned { format: FORMAT, content: &self.mark }).map_err(Error::internal)?,
        )
        .await
    }
}

fn decode(json: &[u8]) -> Result<Mark> {
    let stored = serde_json::from_slice::<Versioned<Mark>>(json).ok().filter(|stored| stored.format == FORMAT);
    stored.map(|stored| stored.content).ok_or_else(|| {
        Error::new(ErrorCode::DamagedTarget, "the mark of the last copy is damaged, or of a newer Driftline")
            .with_hint(format!("copy without {}", Opt::Resume))
    })
}
