//! Each command: one call of the engine, and its rendering.

#[cfg(feature = "cluster")]
mod cluster;
mod contract;
mod copy;
mod history;
mod rejects;
mod schema;
mod sql;
mod unload;
mod vacuum;

use clap::CommandFactory;
use driftline::{Engine, Error, Outcome, Result, SourceOptions};

#[cfg(feature = "cluster")]
pub(crate) use self::cluster::Cluster;
pub(crate) use self::contract::Contract;
pub(crate) use self::copy::Copy;
pub(crate) use self::history::History;
pub(crate) use self::rejects::Rejects;
pub(crate) use self::schema::Schema;
pub(crate) use self::sql::Sql;
pub(crate) use self::unload::Unload;
pub(crate) use self::vacuum::Vacuum;
use crate::args::{Cli, Command, Format};
use crate::console::{Console, save};
use crate::render;
use crate::review::Finding;

pub(crate) async fn run(cli: Cli, engine: &Engine, console: &Console) -> Result<()> {
    let json = cli.global.json;
    match cli.command {
        Command::Sql(sql) => sql.run(engine, console, json).await,
        Command::Schema(schema) => schema.run(engine, console, json).await,
        Command::Check { source, rows, review, flags } => {
            let options = SourceOptions::from(flags);
            let outcome = engine.check(&source, &options, rows).await;
            let findings = Finding::of_check(
                &outcome.report,
                outcome.error.as_ref(),
                options.contract.as_deref().unwrap_or_default(),
            );
            let published = review.publish("check", &findings, console, json);
            conclude(outcome, json, console).and(published)
        }
        Command::Load(load) => {
            let options = load.options();
            let outcome = match &load.query {
                Some(query) => {
                    engine.load_query(query, &load.sources, &load.source, &load.flags.into(), &options).await
                }
                None => engine.load(&load.source, &load.target.unwrap_or_default(), &load.flags.into(), &options).await,
            };
            conclude(outcome, json, console)
        }
        #[cfg(feature = "cluster")]
        Command::Cluster(cluster) => cluster.run(&cli.global.settings()).await,
        Command::Copy(copy) => copy.run(engine, console, json).await,
        Command::History(history) => history.run(engine, console, json).await,
        Command::Unload(unload) => unload.run(engine, console, json).await,
        Command::Contract(contract) => contract.run(engine, console, json).await,
        Command::Vacuum(vacuum) => vacuum.run(engine, console, json).await,
        Command::Rejects(rejects) => rejects.run(engine, console, json).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "driftline", &mut script);
            console.print(&script).map(drop)
        }
        Command::Man { folder: Some(folder) } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
            .map_err(|error| Error::failed(error).in_file(folder.display())),
        Command::Man { folder: None } => {
            let mut page = Vec::new();
            clap_mangen::Man::new(Cli::command()).render(&mut page).map_err(Error::failed)?;
            console.print(&page).map(drop)
        }
    }
}

fn format_or_default(format: Option<Format>, json: bool) -> Format {
    format.unwrap_or(if json { Format::Json } else { Format::Table })
}

fn conclude(outcome: Outcome, json: bool, console: &Console) -> Result<()> {
    console.warn(&outcome.report.warnings);
    if json {
        console.json(&outcome.report)?;
    } else if !console.is_quiet() {
        console.print(render::report(&outcome.report).as_bytes())?;
    }
    outcome.into_result().map(drop)
}

fn save_page(path: &str, page: &render::Page, console: &Console) -> Result<()> {
    save(path, &page.html())?;
    if !console.is_quiet() {
        console.tell(&format!("The report is in {}", render::printable(path)));
    }
    Ok(())
}
