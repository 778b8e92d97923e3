//! The flags that every command takes.

use std::num::NonZeroUsize;

use bytesize::ByteSize;
use clap::{ArgAction, Args};
use driftline::{Settings, Syntax};

use super::tls::TlsFlags;
use crate::console::Console;
use crate::logging::LogFormat;

#[derive(Debug, Args)]
#[command(next_help_heading = "Everywhere", next_display_order = 100)]
pub(crate) struct GlobalFlags {
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Print only results and errors
    #[arg(short, long, global = true)]
    quiet: bool,
    /// Log each step to standard error; twice, its details too. DRIFTLINE_LOG takes a filter, such as driftline_db=debug
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
    /// With json, all that goes to standard error is one object a line
    #[arg(long, global = true, value_enum, default_value_t, value_name = "text|json", hide_possible_values = true)]
    pub log_format: LogFormat,
    /// How many threads to use [default: one for each core]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// The memory for sorting, joining, grouping and writing, such as 512MB
    #[arg(long, global = true, value_name = "SIZE", value_parser = size)]
    memory_limit: Option<NonZeroUsize>,
    /// Read every file afresh, even one that seems unchanged
    #[arg(long, global = true)]
    no_cache: bool,
    /// Have a load, a copy or a query read and written by this scheduler's executors, such as df://10.0.0.1:50050
    #[arg(long, global = true, value_name = "URL", hide = !cfg!(feature = "cluster"))]
    pub cluster: Option<String>,
    #[command(flatten)]
    pub tls: TlsFlags,
}

impl GlobalFlags {
    pub(crate) fn settings(&self, syntax: Syntax) -> Settings {
        let mut settings = Settings::default();
        settings.threads = self.threads.map(usize::from);
        settings.memory_limit = self.memory_limit.map(usize::from);
        settings.no_cache = self.no_cache;
        settings.syntax = syntax;
        settings
    }

    pub(crate) fn console(&self) -> Console<'static> {
        Console { is_quiet: self.quiet, wants_json: self.json, log_format: self.log_format, caller: None }
    }
}

fn size(text: &str) -> Result<NonZeroUsize, String> {
    let bytes = text.parse::<ByteSize>().map_err(|_| "it is not a size such as 512MB or 2GiB")?.as_u64();
    usize::try_from(bytes).ok().and_then(NonZeroUsize::new).ok_or_else(|| "it must be more than nothing".into())
}
