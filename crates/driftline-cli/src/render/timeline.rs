//! How a folder's files changed, in words.

use driftline::syntax::option_named;
use driftline::{Change, ChangeKind, ColumnFacts, Opt, Timeline};

use super::{counted, printable};

const MOST_FILES: usize = 30;
const MOST_NAMES: usize = 12;

pub(super) fn null_share(facts: &ColumnFacts) -> String {
    match facts.null_share {
        None => String::new(),
        Some(0.0) => "0%".into(),
        Some(1.0) => "100%".into(),
        Some(..0.001) => "<0.1%".into(),
        Some(0.999..) => ">99.9%".into(),
        Some(share) => format!("{:.1}%", share * 100.0),
    }
}

pub(super) fn why_not_narrower(facts: &ColumnFacts) -> Option<String> {
    let culprit = facts.spoiled_by.as_ref()?;
    let narrower = if culprit.ty == "int64" && !facts.reason.starts_with("numbers") { "a number" } else { &culprit.ty };
    Some(format!("not {narrower} because of `{}` in {}, line {}", culprit.value, culprit.file, culprit.line))
}

/// A line for each kind of change that one file brought.
pub(super) fn change_lines(changes: &[Change]) -> Vec<String> {
    let words = |Change { kind, name, from, to, .. }: &Change| {
        let [name, from, to] = [name, from, to].map(|it| it.as_deref().unwrap_or_default());
        match kind {
            ChangeKind::Added | ChangeKind::Removed => name.into(),
            ChangeKind::Renamed => format!("{from} → {to}"),
            ChangeKind::Retyped => format!("{name} {from} → {to}"),
            ChangeKind::Reordered => "the columns".into(),
            ChangeKind::Setting => format!("{name} `{from}` → `{to}`"),
        }
    };
    let line = |run: &[Change]| {
        let more = (run.len() > MOST_NAMES).then(|| format!("and {} more", run.len() - MOST_NAMES));
        let named: Vec<String> = run.iter().take(MOST_NAMES).map(words).chain(more).collect();
        let verb = if run[0].kind == ChangeKind::Setting { "changed".into() } else { run[0].kind.to_string() };
        format!("{verb} {}", named.join(", "))
    };
    changes.chunk_by(|a, b| a.kind == b.kind).map(line).collect()
}

pub(super) fn changes(timeline: &Timeline) -> String {
    let files: Vec<&[Change]> = timeline.changes.chunk_by(|a, b| a.at == b.at).collect();
    if files.is_empty() {
        return if timeline.files.len() > 1 {
            "\nNo file differs from the one before it\n".into()
        } else {
            String::new()
        };
    }
    let order = if timeline.files[0].date.is_some() { "the dates in the files' names" } else { "path" };
    let mut text = format!("\nChanges, in order of {order}\n");
    for changes in files.iter().take(MOST_FILES) {
        let date = changes[0].date.map(|date| format!("{date}  ")).unwrap_or_default();
        text += &format!("  {date}{}\n", printable(&changes[0].file));
        text.extend(change_lines(changes).iter().map(|line| format!("    {}\n", printable(line))));
    }
    if files.len() > MOST_FILES {
        text += &format!(
            "  and {}; {} and {} have them\n",
            counted((files.len() - MOST_FILES) as u64, "more file"),
            Opt::Json,
            option_named("html", None)
        );
    }
    text
}
