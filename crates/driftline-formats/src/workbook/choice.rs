//! Which sheets of a workbook are read.

use driftline_core::{Error, ErrorCode, Opt, Result, Warning, WarningCode};
use globset::GlobBuilder;

use super::book::{Book, Tab};
use super::sample::{Expected, Sample, keep_fitting};

/// The most names that a message lists.
const MAX_LISTED: usize = 24;

pub(super) struct Chosen {
    /// Positions among the tabs. There is at least one.
    pub sheets: Vec<usize>,
    /// A glob chose them, so each is a file of its own.
    pub are_files: bool,
    pub warning: Option<Warning>,
}

/// A sheet that has values.
struct Candidate {
    sheet: usize,
    is_hidden: bool,
    rows: usize,
    holds_table: bool,
    fit: usize,
}

pub(super) fn choose(
    book: &mut dyn Book,
    wanted: Option<&str>,
    table: Option<&str>,
    expected: &Expected,
) -> Result<Chosen> {
    let named = wanted.and_then(|wanted| find_sheet(book.tabs(), wanted));
    let glob = wanted.filter(|_| named.is_none());
    let mut sheets = match (named, glob) {
        (Some(sheet), _) => vec![sheet],
        (None, Some(glob)) => matching(book.tabs(), glob)?,
        (None, None) => (0..book.tabs().len()).collect(),
    };
    if let Some(table) = table {
        sheets = holding(book, &sheets, table)?;
    }
    let Some(&first) = sheets.first() else {
        return Err(Error::new(ErrorCode::MissingPart, "the workbook has no sheet of cells")
            .with_hint(format!("leave it out with {}", Opt::Exclude)));
    };
    let are_files = glob.is_some();
    if sheets.len() == 1 {
        return Ok(Chosen { sheets, are_files, warning: None });
    }

    let filled = survey(book, &sheets, expected)?;
    let mut left: Vec<&Candidate> = filled.iter().collect();
    prefer(&mut left, |candidate| !candidate.is_hidden);
    if !are_files {
        keep_fitting(&mut left, |candidate| candidate.fit);
    }
    prefer(&mut left, |candidate| candidate.holds_table);
    prefer(&mut left, |candidate| candidate.holds_table || candidate.rows >= 2);
    let names =
        |candidates: &[&Candidate]| listed(candidates.iter().map(|candidate| &book.tabs()[candidate.sheet].name));
    if !are_files && left.len() > 1 {
        if left[0].rows >= 2 || left[0].holds_table {
            return Err(Error::new(
                ErrorCode::AmbiguousLayout,
                format!("the sheets {} each hold a table", names(&left)),
            )
            .with_hint(format!("give {} the name of one, or a glob such as '*' to read each as a file", Opt::Sheet)));
        }
        left.truncate(1);
    }
    let sheets: Vec<usize> = left.iter().map(|candidate| candidate.sheet).collect();
    let others: Vec<&Candidate> = filled.iter().filter(|other| sheets.binary_search(&other.sheet).is_err()).collect();
    let warning = (!others.is_empty()).then(|| {
        let text =
            format!("read the sheet(s) {}, and not {}; {} names another", names(&left), names(&others), Opt::Sheet);
        Warning::new(WarningCode::FileLeftOut, text)
    });
    Ok(Chosen { sheets: if sheets.is_empty() { vec![first] } else { sheets }, are_files, warning })
}

/// Keeps those that pass, unless none does.
fn prefer(candidates: &mut Vec<&Candidate>, passes: impl Fn(&Candidate) -> bool) {
    if candidates.iter().any(|candidate| passes(candidate)) {
        candidates.retain(|candidate| passes(candidate));
    }
}

fn survey(book: &mut dyn Book, sheets: &[usize], expected: &Expected) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    let mut first_table = None;
    let mut notes = Vec::new();
    for &sheet in sheets {
        let sample = Sample::of(book, sheet, 0)?;
        if sample.rows.is_empty() {
            continue;
        }
        let Tab { name, is_hidden } = &book.tabs()[sheet];
        let holds_table = sample.holds_table(name);
        let fit = sample.fit(expected);
        candidates.push(Candidate { sheet, is_hidden: *is_hidden, rows: sample.rows.len(), holds_table, fit });
        if holds_table {
            first_table.get_or_insert(sample);
        } else {
            notes.push((candidates.len() - 1, sample));
        }
    }
    for (place, sample) in notes {
        candidates[place].holds_table = first_table.as_ref().is_some_and(|table| sample.is_like(table));
    }
    Ok(candidates)
}

/// By name, and else by number from 1.
pub(super) fn find_sheet(tabs: &[Tab], wanted: &str) -> Option<usize> {
    let by_number = || wanted.parse::<usize>().ok()?.checked_sub(1).filter(|sheet| *sheet < tabs.len());
    let exactly = tabs.iter().position(|tab| tab.name == wanted);
    exactly.or_else(|| tabs.iter().position(|tab| is_named(&tab.name, wanted))).or_else(by_number)
}

fn matching(tabs: &[Tab], glob: &str) -> Result<Vec<usize>> {
    let matcher = GlobBuilder::new(&glob.to_lowercase()).build().ok().map(|glob| glob.compile_matcher());
    let fits = |tab: &Tab| matcher.as_ref().is_some_and(|matcher| matcher.is_match(tab.name.to_lowercase()));
    let sheets: Vec<usize> = (0..tabs.len()).filter(|sheet| fits(&tabs[*sheet])).collect();
    if sheets.is_empty() {
        let names = listed(tabs.iter().map(|tab| &tab.name));
        return Err(Error::new(ErrorCode::MissingPart, format!("there is no sheet `{glob}`; the sheets are: {names}"))
            .with_hint(format!("give {} one of their names, a number from 1, or a glob", Opt::Sheet)));
    }
    Ok(sheets)
}

/// Those of `sheets` that have the defined table.
fn holding(book: &mut dyn Book, sheets: &[usize], wanted: &str) -> Result<Vec<usize>> {
    let mut names = Vec::new();
    for &sheet in sheets {
        for table in book.tables(sheet)? {
            if is_named(&table.name, wanted) {
                return Ok(vec![sheet]);
            }
            names.push(table.name);
        }
    }
    Err(Error::new(
        ErrorCode::MissingPart,
        format!("there is no defined table `{wanted}`; the tables are: {}", listed(names.iter())),
    )
    .with_hint(format!("give {} a table's name, or two corners such as A5:F15", Opt::Range)))
}

pub(super) fn is_named(name: &str, wanted: &str) -> bool {
    name.trim().to_lowercase() == wanted.trim().to_lowercase()
}

pub(super) fn listed<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    let count = names.len();
    let list = names.take(MAX_LISTED).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    match count {
        0 => "none".into(),
        1..=MAX_LISTED => list,
        _ => format!("{list} and {} more", count - MAX_LISTED),
    }
}
