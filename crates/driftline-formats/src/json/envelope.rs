//! Finds where a document keeps its records: at the path that was given, or in the one array that it wraps.

use std::collections::BTreeSet;
use std::ops::Range;

use driftline_core::names::normalize;
use driftline_core::source::MAX_COLUMNS;
use driftline_core::{Error, ErrorCode, Opt, Result};

use super::File;
use super::layout::Place;
use super::outline::{Kind, Outline};

/// What a table's rows are called, and hardly ever a part of one record.
const TABLE_WORDS: &str = "data records rows features hits docs";
/// What else an array is called whatever its records are.
const RECORDS_WORDS: &str =
    "results result value values documents entries edges nodes objects elements content payload response list";
/// Words in the keys of a response or an export, and of hardly any record.
const ENVELOPE_WORDS: &str = "count next prev previous page pages paging pagination limit offset skip cursor more \
                              meta metadata links odata success ok took generated exported schema crs continuation";
/// Words that a record's keys may have as well.
const COMMON_WORDS: &str = "total totals status code message messages msg error errors warnings type kind object \
                            version timestamp time date updated at on ms utc per has is num number of size start end \
                            first last max current api request trace link url href self token etag context info bbox \
                            items results records rows elements found returned empty sort sorted pageable query \
                            source license copyright timed out shards score";
const MOST_PATHS_SHOWN: usize = 10;

/// The parts of a file that hold its records.
#[derive(Debug, Default)]
pub(super) struct Contents {
    /// Each holds objects or arrays of them.
    pub ranges: Vec<Range<u64>>,
    /// The path of the array, if it was found and not given.
    pub found_at: Option<String>,
    /// What is wrong around them. A flaw inside one may be the real cause.
    pub fault: Option<Error>,
}

pub(super) async fn find(file: &File) -> Result<Contents> {
    let only = |bytes: Range<u64>| Contents { ranges: Vec::from([bytes]), ..Contents::default() };
    let whole = only(file.layout.start..file.blob.size());
    let outline = match &file.layout.records {
        Place::Outermost => return Ok(whole),
        Place::At(path) => return at_path(Outline::of(file, Some(path)).await?, path),
        Place::Unknown => Outline::of(file, None).await?,
    };
    let array = match outline.fault {
        _ if outline.has_several => None,
        Some(_) => of_kind(&outline, Kind::Records).last().copied(),
        None => wrapped_array(&outline, &file.context.expected_names)?,
    };
    let Some(array) = array else { return Ok(whole) };
    let found_at = Some(outline.path(array));
    Ok(Contents { found_at, fault: outline.fault, ..only(outline.members[array].bytes.clone()) })
}

fn at_path(outline: Outline, path: &str) -> Result<Contents> {
    let is_missing = outline.wanted.is_empty() && outline.fault.is_none();
    if is_missing || outline.wanted.iter().any(|(kind, _)| *kind == Kind::Scalar) {
        let hint = match &of_kind(&outline, Kind::Records)[..] {
            [] => format!("{} reads the document itself", Opt::Records.with("'$'")),
            arrays => format!("{} can name {}, or '$' for the document itself", Opt::Records, listed(&outline, arrays)),
        };
        return Err(
            Error::new(ErrorCode::MissingPart, format!("the document has no records at `{path}`")).with_hint(hint)
        );
    }
    let ranges = outline.wanted.into_iter().filter(|(kind, _)| *kind != Kind::Null).map(|(_, bytes)| bytes);
    Ok(Contents { ranges: ranges.collect(), found_at: None, fault: outline.fault })
}

fn of_kind(outline: &Outline, kind: Kind) -> Vec<usize> {
    (0..outline.members.len()).filter(|at| outline.members[*at].kind == kind).collect()
}

/// The array whose items are the records. `None` if the document is the record.
fn wrapped_array(outline: &Outline, expected_names: &BTreeSet<String>) -> Result<Option<usize>> {
    let mut arrays = of_kind(outline, Kind::Records);
    if arrays.is_empty() {
        // An empty array is a day without rows, and must not become a column.
        let is_possible = |array: &usize| likelihood(outline, *array) > Wraps::Unlikely;
        let empty = of_kind(outline, Kind::EmptyArray).into_iter().take(MOST_PATHS_SHOWN).filter(is_possible);
        arrays.extend(empty.max_by_key(|array| likelihood(outline, *array)));
    }
    let is_all_listed = outline.members.len() <= MAX_COLUMNS;
    let is_expected = |array: &usize| {
        let outermost = outline.lineage(*array).last();
        outermost.is_some_and(|at| expected_names.contains(&normalize(&outline.members[at].key)))
    };
    match arrays[..] {
        [array] if is_all_listed && likelihood(outline, array) == Wraps::Surely => Ok(Some(array)),
        // A contract or a target that has the arrays as columns takes the document for a record.
        _ if arrays.iter().all(is_expected) => Ok(None),
        [array] => {
            let path = outline.path(array);
            Err(Error::new(
                ErrorCode::AmbiguousLayout,
                format!("the document could be one record, or a wrapper of those in `{path}`"),
            )
            .with_hint(format!(
                "give {} for a row of each, or {} for one row",
                Opt::Records.with(format!("'{path}'")),
                Opt::Records.with("'$'")
            )))
        }
        _ => Err(Error::new(
            ErrorCode::AmbiguousLayout,
            format!("the document has several arrays of objects: {}", listed(outline, &arrays)),
        )
        .with_hint(format!(
            "name the one that holds the rows with {}, or give {} for one row",
            Opt::Records,
            Opt::Records.with("'$'")
        ))),
    }
}

fn listed(outline: &Outline, arrays: &[usize]) -> String {
    let shown = arrays.iter().take(MOST_PATHS_SHOWN).map(|array| format!("`{}`", outline.path(*array)));
    let more = if arrays.len() > MOST_PATHS_SHOWN { " and more" } else { "" };
    shown.collect::<Vec<_>>().join(", ") + more
}

/// Whether a document only wraps an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Wraps {
    Unlikely,
    Perhaps,
    Surely,
}

/// Goes by the keys that lead to the array, and by the keys beside those.
fn likelihood(outline: &Outline, array: usize) -> Wraps {
    let lineage: BTreeSet<usize> = outline.lineage(array).collect();
    let beside = (outline.members.iter().enumerate())
        .filter(|(at, member)| !lineage.contains(at) && member.parent.is_none_or(|parent| lineage.contains(&parent)));
    let beside: Vec<Vec<String>> = beside.map(|(_, member)| words(&member.key)).collect();

    let is_called = |at: usize, list: &str| is_among(list, &outline.members[at].key.to_lowercase());
    let has_plain_name = lineage.iter().any(|at| is_called(*at, TABLE_WORDS) || is_called(*at, RECORDS_WORDS));
    let has_envelope_key = beside.iter().any(|key| is_usual(key) && key.iter().any(|it| is_among(ENVELOPE_WORDS, it)));
    let is_lone_neighbour = beside.len() == 1 && outline.members[array].kind == Kind::Records;
    if beside.iter().all(|key| is_usual(key)) {
        let is_sure = beside.is_empty() || has_plain_name || has_envelope_key || is_lone_neighbour;
        if is_sure { Wraps::Surely } else { Wraps::Perhaps }
    } else if beside.iter().any(|key| is_identity(key)) {
        Wraps::Unlikely
    } else if is_called(array, TABLE_WORDS) || (has_plain_name && has_envelope_key) {
        Wraps::Surely
    } else {
        Wraps::Unlikely
    }
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// Whether envelopes have such a key.
fn is_usual(key: &[String]) -> bool {
    let is_known = |word: &String| is_among(ENVELOPE_WORDS, word) || is_among(COMMON_WORDS, word);
    matches!(key, [of, id] if id == "id" && is_among("request trace", of)) || key.iter().all(is_known)
}

fn is_identity(key: &[String]) -> bool {
    !is_usual(key) && key.last().is_some_and(|word| is_among("id uuid key no number ref", word))
}

/// `nextPageToken` and `next_page_token` have the same.
fn words(key: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in key.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}
