//! `driftline vacuum`: removes what tables no longer need, and says what that was.

use std::time::Duration;

use bytesize::ByteSize;
use clap::Args;
use driftline::{Engine, Error, ErrorCode, RemovedFile, Result, VacuumOptions, VacuumedTable};
use serde::Serialize;

use crate::console::Console;
use crate::render::{counted, printable};

#[derive(Debug, Args)]
#[command(after_help = "Example:\n  driftline vacuum lake/customers --retain 30d --dry-run")]
pub(crate) struct Vacuum {
    /// A lake table, a target with sections, or a folder of tables
    target: String,
    /// Keep files that left a table more recently than this [default: the table's own retention, or 7d]
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    retain: Option<Duration>,
    /// List the files, and remove none
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Summary<'a> {
    dry_run: bool,
    files: u64,
    bytes: u64,
    tables: &'a [VacuumedTable],
}

impl Vacuum {
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let mut options = VacuumOptions::default();
        options.retain = self.retain;
        options.dry_run = self.dry_run;
        let mut tables = engine.vacuum(&self.target, &options).await?;
        for table in &mut tables {
            table.error = table.error.take().map(|error| error.spelled(console.syntax()));
        }
        if let [VacuumedTable { error: Some(error), .. }] = tables.as_slice() {
            return Err(error.clone());
        }
        let (files, bytes) = total(tables.iter().flat_map(|table| &table.removed));
        let summary = Summary { dry_run: self.dry_run, files, bytes, tables: &tables };
        console.show(&summary, || if self.dry_run || !console.is_quiet { summary.as_text() } else { String::new() })?;
        let failures: Vec<&Error> = tables.iter().filter_map(|table| table.error.as_ref()).collect();
        failures.iter().for_each(|error| console.error(error));
        match failures.len() as u64 {
            0 => Ok(()),
            count => {
                Err(Error::new(ErrorCode::TablesFailed, format!("{} could not be vacuumed", counted(count, "table"))))
            }
        }
    }
}

fn total<'a>(files: impl IntoIterator<Item = &'a RemovedFile>) -> (u64, u64) {
    files.into_iter().fold((0, 0), |(count, bytes), file| (count + 1, bytes + file.bytes))
}

impl Summary<'_> {
    fn as_text(&self) -> String {
        let amount = |(files, bytes)| format!("{} ({})", counted(files, "file"), ByteSize(bytes).display().si());
        let mut lines = Vec::new();
        for table in self.tables {
            let folder = table.table.trim_end_matches('/');
            if self.dry_run {
                lines.extend(table.removed.iter().map(|file| format!("{:8}  {folder}/{}", file.kind, file.path)));
            } else if self.tables.len() > 1 && !table.removed.is_empty() {
                lines.push(format!("{folder}: {}", amount(total(&table.removed))));
            }
            if table.running_loads > 0 {
                lines.push(format!(
                    "{folder}: left the files of {}",
                    counted(table.running_loads as u64, "running load")
                ));
            }
        }
        lines.push(match (self.files, self.dry_run) {
            (0, _) => "Nothing to remove".into(),
            (_, true) => format!("Would remove {}", amount((self.files, self.bytes))),
            (_, false) => format!("Removed {}", amount((self.files, self.bytes))),
        });
        lines.iter().map(|line| format!("{}\n", printable(line))).collect()
    }
}
