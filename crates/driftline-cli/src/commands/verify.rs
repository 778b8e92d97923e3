//! `verify`.

use clap::Args;
use driftline::{Engine, Result, Verified, VerifiedTable};
use serde_json::Value;

use crate::console::Console;
use crate::flags::TableFlags;
use crate::render::{counted, printable};

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  driftline verify postgres://reader@db/shop lake
  driftline verify mysql://reader@db/shop postgres://loader@dwh/stg --tables 'order*' --contracts rules")]
pub(crate) struct Verify {
    #[command(flatten)]
    tables: TableFlags,
}

impl Verify {
    pub(super) async fn run(self, engine: &Engine, console: Console<'_>) -> Result<()> {
        let (options, copy) = self.tables.options();
        let verified = engine.verify(&self.tables.database, &self.tables.target, &options, &copy).await;
        console.warn(&verified.warnings, &verified.warning_codes);
        console.summarize(&verified, || summary(&verified))?;
        verified.error.map_or(Ok(()), Err)
    }
}

fn summary(verified: &Verified) -> String {
    let width = verified.tables.iter().map(|table| table.table.chars().count()).max().unwrap_or_default();
    let line = |table: &VerifiedTable| format!("{:width$}  {}\n", printable(&table.table), printable(&finding(table)));
    verified.tables.iter().map(line).collect()
}

fn finding(table: &VerifiedTable) -> String {
    if let Some(side) = table.only_in {
        return format!("only in the {side}");
    }
    if let Some(refusal) = &table.refusal {
        return format!("not compared: {}", refusal.lines().map(str::trim).collect::<Vec<_>>().join(" "));
    }
    if table.is_same() {
        return format!("same ({})", counted(table.rows, "row"));
    }
    let counts = [(table.missing, "missing"), (table.extra, "extra"), (table.different, "different")];
    let counts: Vec<String> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
    let keys: Vec<String> = table.keys.iter().map(|key| Value::Object(key.clone()).to_string()).collect();
    format!("{}, such as {}", counts.join(", "), keys.join(" "))
}
