//! The short summary of a load or a check.

use bytesize::ByteSize;
use driftline::{Changes, Drift, Opt, Report, Status, Verdict};
use indicatif::HumanCount;

use super::{counted, printable, printable_lines};

/// Past this many, drift is only counted. `--json` has it all.
const MOST_DRIFT: usize = 20;

/// What was refused is left to the error that follows.
pub(crate) fn report(report: &Report) -> String {
    let files = report.files;
    let rows = report.rows;
    if report.error.is_some() && files.loaded == 0 {
        return String::new();
    }
    let mut summary = match (report.status, report.load_id) {
        (Status::Unchanged, _) => "Nothing new".to_owned(),
        (Status::Unloaded, Some(load)) => {
            let files: String = report.unloaded_files.iter().map(|file| format!("  {}\n", printable(file))).collect();
            let changes = changes(&report.changes).map(|words| format!(" ({words})")).unwrap_or_default();
            return format!(
                "Load {load} took out the rows of these files{changes}. The next load takes any that are still in its source.\n{files}"
            );
        }
        (_, Some(load)) => {
            format!("Load {load}: {} from {}", counted(rows.loaded, "row"), counted(files.loaded, "file"))
        }
        _ if rows.read > 0 => format!("Passed: {} in {}", counted(rows.loaded, "row"), counted(files.loaded, "file")),
        _ => format!("Passed: {}", counted(files.loaded, "file")),
    };
    if report.bytes > 0 {
        summary += &format!(" ({}, {:.2} s)", ByteSize(report.bytes).display().si(), report.seconds.total);
    }
    if let Some(changes) = changes(&report.changes) {
        summary += &format!(", {changes}");
    }
    if rows.rejected > 0 {
        summary += &format!(", {} rejected", counted(rows.rejected, "row"));
    }
    if files.skipped > 0 {
        summary += &format!(", {} skipped", counted(files.skipped, "file"));
    }
    summary + "\n" + &details(report)
}

/// `None` where rows were only added, which their count says.
pub(crate) fn changes(changes: &Changes) -> Option<String> {
    let counts = [
        (changes.inserted, "inserted"),
        (changes.updated, "updated"),
        (changes.superseded, "superseded"),
        (changes.removed, "removed"),
    ];
    let words =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{} {word}", HumanCount(*count)));
    (changes.updated + changes.superseded + changes.removed > 0).then(|| words.collect::<Vec<_>>().join(", "))
}

/// The drift that was taken in, and the statements.
pub(crate) fn details(report: &Report) -> String {
    drift_lines(&report.drift) + &statements(&report.statements)
}

/// The lines of a past load's error, without its hints.
pub(crate) fn reasons(report: &Report) -> impl Iterator<Item = &str> {
    report.error.iter().flat_map(|error| error.lines()).filter(|line| !line.trim().starts_with("hint:"))
}

pub(crate) fn statements(statements: &[String]) -> String {
    statements.iter().map(|sql| printable_lines(&format!("{};", sql.trim_end_matches(';')))).collect()
}

pub(crate) fn drift_lines(drift: &[Drift]) -> String {
    let taken: Vec<&Drift> = drift.iter().filter(|drift| drift.verdict != Verdict::Fail).collect();
    let line = |drift: &&Drift| format!("  {}\n", printable(&drift_words(drift)));
    let more = (taken.len() > MOST_DRIFT)
        .then(|| format!("  and {} more; {} lists them all\n", taken.len() - MOST_DRIFT, Opt::Json));
    taken.iter().take(MOST_DRIFT).map(line).chain(more).collect()
}

pub(crate) fn drift_words(drift: &Drift) -> String {
    let change = drift.from.as_ref().zip(drift.to.as_ref()).map(|(from, to)| format!(" from {from} to {to}"));
    let verdict = match drift.verdict {
        Verdict::Fail => "refused",
        Verdict::Ignore => "ignored",
        Verdict::Reject => "rows rejected",
        _ => "absorbed",
    };
    format!("{verdict}: {} {}{} in {}", drift.column, drift.kind, change.unwrap_or_default(), drift.file)
}
