//! What an alert says. It is built from names and counts alone, since an error's text may quote a row.

use chrono::{NaiveDate, Utc};
use driftline_contract::Contract;
use driftline_core::{Drift, DriftKind, Error, Opt, Report, Status, Syntax, Verdict, command};
use serde::{Deserialize, Serialize};

const NOTICE_DAYS: i64 = 30;
const MOST_LINES: usize = 30;

pub(super) struct Item {
    /// The same for the same drift in another file.
    pub identity: String,
    line: String,
    is_drift: bool,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub(super) struct Message {
    /// When it was written, which may be long before it is sent.
    time: String,
    pub subject: String,
    pub body: String,
}

/// As they may be shown.
pub(super) struct Places {
    /// `None` for a call that could not be understood.
    pub source: Option<String>,
    /// `None` for a check too.
    pub target: Option<String>,
}

/// What is wrong with a feed.
#[derive(Clone, Copy, Debug)]
pub enum Trouble<'a> {
    Ended(&'a Error),
    /// Since when it has had no new rows, and what is expected of it.
    Late(&'a str),
}

impl Trouble<'_> {
    pub(super) fn item(&self) -> Item {
        match self {
            Self::Ended(error) => of_failure(error),
            Self::Late(words) => Item { identity: (*words).into(), line: (*words).into(), is_drift: false },
        }
    }
}

/// Only the code is told, as the error's own words may quote a value or an address.
pub(super) fn of_failure(error: &Error) -> Item {
    let code = error.code();
    let line = format!("the run ended with exit code {} ({code}): {}", code.kind().exit_code(), code.meaning());
    Item { identity: code.to_string(), line, is_drift: false }
}

pub(super) fn news(contract: &Contract, report: &Report, today: NaiveDate) -> Vec<Item> {
    let is_refused = report.status == Status::Refused;
    // Nothing is absorbed by a load that commits nothing.
    let counts = |drift: &&Drift| drift.verdict == Verdict::Fail || !is_refused || report.files.loaded > 0;
    let mut items: Vec<Item> =
        report.drift.iter().filter(counts).filter(|drift| drift.verdict != Verdict::Ignore).map(of_drift).collect();
    let failed = |file: &String| report.drift.iter().any(|drift| drift.verdict == Verdict::Fail && drift.file == *file);
    let has_failed_drift = report.drift.iter().any(|drift| drift.verdict == Verdict::Fail);
    let plain = |line: String| Item { identity: line.clone(), line, is_drift: false };
    let others =
        report.faults.iter().filter(|(file, why)| !(failed(file) || has_failed_drift && why.contains("drifted")));
    items.extend(others.map(|(file, why)| plain(format!("{file} was refused: {why}"))));
    if is_refused && report.faults.is_empty() {
        items.push(plain("the run was refused as a whole, as when nothing new has come".into()));
    }
    for rule in contract.tables().into_iter().flat_map(|(_, table)| &table.columns) {
        let near = rule.deprecated_until.filter(|day| (0..=NOTICE_DAYS).contains(&(*day - today).num_days()));
        items.extend(near.map(|day| {
            plain(format!("the column `{}` is deprecated, and may be missing after {day}", rule.column.name))
        }));
    }
    items
}

fn of_drift(drift: &Drift) -> Item {
    let Drift { kind, column, from, to, verdict, file, .. } = drift;
    let change = match (kind, from, to) {
        (DriftKind::Renamed, _, Some(to)) => format!(" to `{to}`"),
        (_, Some(from), Some(to)) => format!(" from {from} to {to}"),
        _ => String::new(),
    };
    let outcome = match verdict {
        Verdict::Fail => "refused",
        Verdict::Reject => "those rows are rejects",
        _ => "absorbed",
    };
    let identity = format!("the column `{column}` was {kind}{change}: {outcome}");
    Item { line: format!("{file}: {identity}"), identity, is_drift: true }
}

/// A header or a file's name can hold anything, and must start no line of its own.
fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl Message {
    pub(super) fn of_failure(contract: &Contract, items: &[&Item], places: &Places) -> Self {
        let step = "see the error in the job's log, mend its cause, and run the job again";
        Self::new(contract, "failed", items, places, step)
    }

    pub(super) fn of_trouble(contract: &Contract, trouble: Option<&Trouble>, items: &[&Item], places: &Places) -> Self {
        match trouble {
            Some(Trouble::Late(_)) => {
                Self::new(contract, "late", items, places, "ask the sender, and check that the job runs")
            }
            Some(Trouble::Ended(error)) if error.is_refusal() => {
                Self::new(contract, "refused", items, places, "see the cause and the remedy in the feed's status")
            }
            _ => Self::of_failure(contract, items, places),
        }
    }

    pub(super) fn of_news(
        contract: &Contract,
        report: &Report,
        items: &[&Item],
        places: &Places,
        syntax: Syntax,
    ) -> Self {
        let source = places.source.as_deref().unwrap_or_default();
        let is_refused = report.status == Status::Refused;
        let has_drift = items.iter().any(|item| item.is_drift);
        let what = match (is_refused, has_drift) {
            (true, _) => "refused",
            (false, true) => "drift absorbed",
            (false, false) => "a column is about to go",
        };
        let step = match (is_refused, has_drift, &places.target) {
            (_, true, _) => {
                let accept = command(format!("contract accept {} {source}", contract.origin));
                format!("if the change is meant, run {accept}; if not, ask the sender")
            }
            (true, _, Some(target)) => {
                let [history, rejects] = ["history", "rejects"].map(|name| command(format!("{name} {target}")));
                format!("see {history} and {rejects}, and ask the sender for a sound file")
            }
            (true, _, None) => {
                let check = command(format!("check {source} {} {}", Opt::Contract.with(&contract.origin), Opt::Rows));
                format!("see {check}, and ask the sender for a sound file")
            }
            (false, ..) => "move what reads the column to its successor, and then drop it from the contract".into(),
        };
        Self::new(contract, what, items, places, &syntax.spell(&step))
    }

    fn new(contract: &Contract, what: &str, items: &[&Item], places: &Places, step: &str) -> Self {
        let time = Utc::now().format("%Y-%m-%d %H:%M:%S UTC").to_string();
        let version = contract.version.map(|version| format!(", contract version {version}")).unwrap_or_default();
        let mut lines = vec![
            format!("Dataset: {}{version}", contract.dataset),
            format!("Owner: {}", contract.owner.as_deref().unwrap_or("none is named")),
        ];
        lines.extend(places.source.iter().map(|source| format!("Source: {source}")));
        lines.extend(places.target.iter().map(|target| format!("Target: {target}")));
        lines.extend([format!("Time: {time}"), String::new()]);
        lines.extend(items.iter().take(MOST_LINES).map(|item| format!("- {}", item.line)));
        lines.extend((items.len() > MOST_LINES).then(|| format!("- and {} more", items.len() - MOST_LINES)));
        lines.extend([String::new(), format!("Next step: {step}.")]);
        Self {
            time,
            subject: one_line(&format!("[Driftline] {}: {what}", contract.dataset)),
            body: lines.iter().map(|line| one_line(line) + "\n").collect(),
        }
    }
}
