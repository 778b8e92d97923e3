//! `migrate`.

use driftline_core::target::{CommitOutcome, Mode};
use driftline_core::{Error, ErrorCode, Result};
use driftline_values::Zone;
use futures::FutureExt;

use super::Engine;
use crate::load::{Load, Migration, Outcome, Reporter, Transaction};
use crate::plan::checked_request;
use crate::request::{LoadOptions, MigrateOptions, Request, Runtime, SourceOptions};
use crate::target::{Destination, parse_alone};

/// Each try reads the whole table, so it gives up far sooner than a load.
const MOST_TRIES: usize = 5;

impl Engine {
    /// Makes a target's stored rows fit a contract and aliases, in one commit that keeps its ledger, its rejects and the
    /// audit columns. It is refused if a value would be lost, other than in the columns that are to be dropped.
    pub async fn migrate(&self, target: &str, options: &MigrateOptions) -> Outcome {
        let runtime = self.begin();
        let mut reporter = Reporter::new(runtime.settings.syntax);
        let result = migrate(&runtime, target, options, &mut reporter).boxed().await;
        reporter.into_outcome(result)
    }
}

async fn migrate(runtime: &Runtime, target: &str, options: &MigrateOptions, reporter: &mut Reporter) -> Result<()> {
    options.time_zone.as_deref().map(Zone::named).transpose()?;
    let request = checked_request(runtime, &source_options(options)?).await?;
    reporter.name_contract(request.contract.as_deref());
    let destination = parse_alone(target, options.table.as_deref())?;
    let name = reporter.name_dataset(destination.name());
    let shown = runtime.settings.syntax.spell(&destination.shown());
    let sections = sections(&request, &*destination).await.map_err(|error| error.in_file(&shown))?;
    let load_options = LoadOptions { mode: Some(Mode::Append), dry_run: options.dry_run, ..LoadOptions::default() };
    let mut load = Load::new(request, &load_options, Mode::Append);
    // A contract's partitions are for its loads.
    load.options.partition_by.clear();

    for _ in 0..MOST_TRIES {
        let seen = destination.begin_with(&load, sections.clone(), &name).await?;
        let designed = runtime.unless_cancelled(Migration::design(&load, options, &seen, &sections)).await;
        seen.close().await;
        let (migration, target) = designed.map_err(|error| error.in_file(&shown))?;
        let mut transaction = Transaction::open(&load, target, shown.clone(), &name).await?;
        let outcome = migration.run(&load, &mut transaction, reporter).await;
        transaction.close().await;
        if outcome.map_err(|error| error.in_file(&shown))? == CommitOutcome::Committed {
            return Ok(());
        }
    }
    let error = Error::new(ErrorCode::CommitConflict, "others kept writing to the table while it was being migrated");
    Err(error.in_file(shown).with_hint("stop them, and run the command again"))
}

fn source_options(options: &MigrateOptions) -> Result<SourceOptions> {
    let mut source = SourceOptions { contract: options.contract.clone(), ..SourceOptions::default() };
    source.read.alias = Some(options.alias.clone()).filter(|aliases| !aliases.is_empty());
    source.read.date_order = options.date_order;
    source.read.decimal_mark = options.decimal_mark;
    source.read.first_year = options.first_year;
    source.read.null_values.clone_from(&options.null_values);
    source.read.check().map(|()| source)
}

/// The target's, in the contract's order if there is one.
async fn sections(request: &Request, destination: &dyn Destination) -> Result<Vec<String>> {
    let stored = destination.existing().await?.sections().await?;
    let agreed: Vec<String> = request.sections().iter().map(|section| section.table.clone()).collect();
    if request.contract.is_none() {
        return Ok(stored);
    }
    if agreed.len() == stored.len() && agreed.iter().all(|table| stored.contains(table)) {
        return Ok(agreed);
    }
    let listed = |tables: &[String]| match tables {
        [] => "no sections".into(),
        _ => format!("the sections `{}`", tables.join("`, `")),
    };
    let cause = format!("the target has {}, and the contract {}", listed(&stored), listed(&agreed));
    Err(Error::new(ErrorCode::InvalidTarget, cause).with_hint("give a contract with the target's own sections"))
}
