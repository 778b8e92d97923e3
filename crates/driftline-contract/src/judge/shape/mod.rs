//! Gives each column of each file its place in the table, and judges the drift that headers show.

mod aliases;
mod drift;
mod fields;
pub(super) mod renames;
mod table;

use std::collections::{HashMap, HashSet};

use driftline_core::names::{Spelling, first_free, name_columns};
use driftline_core::source::{MAX_COLUMNS, Naming, Offer, SourceColumn};
use driftline_core::{Alias, Drift, DriftKind, Error, ErrorCode, NameStyle, Opt, Verdict, Warning, WarningCode, audit};

use self::drift::Added;
use self::fields::Fields;
pub(crate) use self::renames::similarity;
use self::table::Table;
use super::findings::{Findings, drift_error, listed};
use super::{Input, Slot, folders};
use crate::{Purpose, Rules};

type Places = Vec<Option<usize>>;

/// A refused input has no places.
pub(super) fn place_columns<'a>(
    inputs: &[Input],
    rules: &Rules<'a>,
    findings: &mut Findings,
) -> (Vec<Slot<'a>>, Vec<Places>) {
    let mut table = Table::new(rules, findings);
    let mut judged: HashMap<Headers, Result<Places, Vec<Error>>> = HashMap::new();
    let mut places = vec![Vec::new(); inputs.len()];
    // A file with no header takes its names from its siblings, wherever it sorts among them.
    let (named, unnamed): (Vec<usize>, Vec<usize>) =
        (0..inputs.len()).partition(|at| inputs[*at].profile.naming != Naming::Position);
    for at in named.into_iter().chain(unnamed).filter(|at| !inputs[*at].profile.columns.is_empty()) {
        let input = &inputs[at];
        if let Some(damage) = &input.profile.damaged_header {
            if !rules.allows_all_rejects {
                let hint = format!("mend the header, or pass it with {} and {}", Opt::Skip, Opt::Header.with(false));
                findings.refuse(at, Error::new(ErrorCode::AmbiguousLayout, damage).with_hint(hint));
                continue;
            }
            let text = format!(
                "{damage}, so values may stand under the wrong names; see {}, {} and {}",
                Opt::Skip,
                Opt::Delimiter,
                Opt::Header
            );
            findings.warn_in(input.name, Warning::new(WarningCode::LayoutAssumed, text));
        }
        let outcome = judged.entry(Headers::of(input, rules.purpose)).or_insert_with_key(|headers| {
            if rules.purpose == Purpose::Load && input.profile.columns.iter().any(is_earlier_audit) {
                let text = "the audit columns of the load that wrote it are left out";
                findings.warn_in(input.name, Warning::new(WarningCode::ColumnsLeftOut, text));
            }
            let mut file = File { at, input, headers, rules, errors: Vec::new(), findings };
            let places = if headers.naming == Naming::Position {
                file.place_by_position(&mut table)
            } else {
                file.place_by_name(&mut table)
            };
            if file.errors.is_empty() { Ok(places) } else { Err(file.errors) }
        });
        match outcome {
            Ok(found) => places[at] = found.clone(),
            Err(errors) => errors.iter().for_each(|fault| findings.refuse(at, fault.clone())),
        }
    }
    refuse_past_the_limit(inputs, &places, &table.slots, findings);
    (table.slots, places)
}

/// A field at any depth takes as much room as a column, and each file may bring others.
fn refuse_past_the_limit(inputs: &[Input], places: &[Places], slots: &[Slot], findings: &mut Findings) {
    let mut fields = Fields::default();
    for (at, (input, places)) in inputs.iter().zip(places).enumerate() {
        for (column, place) in input.profile.columns.iter().zip(places).filter(|(it, _)| !audit::is_audit(&it.header)) {
            // Objects that are kept as text have no fields.
            let is_text = |slot: &Slot| slot.rule.is_some_and(|rule| rule.column.ty.is_textual());
            if let Some(place) = place.filter(|place| !is_text(&slots[*place]) && input.options.all_text != Some(true))
            {
                fields.add(place, &column.offer);
            }
        }
        if fields.count() > MAX_COLUMNS {
            return findings.refuse(at, past_the_limit());
        }
    }
}

fn past_the_limit() -> Error {
    let thousands = MAX_COLUMNS / 1000;
    let rest = MAX_COLUMNS % 1000;
    let cause = format!("its columns and their fields take the table past the limit of {thousands},{rest:03}");
    Error::new(ErrorCode::LimitExceeded, cause)
        .with_field("limit", MAX_COLUMNS)
        .with_hint("keep files with different columns apart; a contract can read objects whose keys vary as `json`")
}

/// Whether Driftline itself added this column to a Parquet file, which is now being loaded in its turn.
/// `_rescued` holds values of the source, and so is never left out.
fn is_earlier_audit(column: &SourceColumn) -> bool {
    column.header != audit::RESCUED
        && matches!(&column.offer, Offer::Declared(declared) if audit::is_audit(&declared.name) && declared.ty == audit::column(&declared.name).ty)
}

/// All that the placing of a file's columns depends on.
#[derive(PartialEq, Eq, Hash)]
struct Headers<'a> {
    /// `None` for a column that is passed over, such as one with neither name nor values.
    written: Vec<Option<&'a str>>,
    naming: Naming,
    style: NameStyle,
    aliases: &'a [Alias],
    /// The columns that its folders name.
    folders: Vec<String>,
}

impl<'a> Headers<'a> {
    fn of(input: &Input<'a>, purpose: Purpose) -> Self {
        let naming = input.profile.naming;
        let written = |column: &'a SourceColumn| {
            let has_values = matches!(&column.offer, Offer::Text(evidence) if !evidence.is_blank())
                || matches!(column.offer, Offer::Declared(_));
            let is_kept = (naming == Naming::Position || has_values || !column.header.is_empty())
                && !(purpose == Purpose::Load && is_earlier_audit(column));
            is_kept.then_some(column.header.as_str())
        };
        Self {
            written: input.profile.columns.iter().map(written).collect(),
            naming,
            style: input.options.names.unwrap_or(NameStyle::Normalized),
            aliases: input.options.alias.as_deref().unwrap_or_default(),
            folders: folders::of_input(input).into_iter().map(|(name, _)| name).collect(),
        }
    }

    fn names(&self) -> Vec<String> {
        name_columns(&self.written.iter().map(|header| header.unwrap_or("")).collect::<Vec<_>>(), self.style)
    }
}

/// The first file with one set of headers.
struct File<'a> {
    at: usize,
    input: &'a Input<'a>,
    headers: &'a Headers<'a>,
    rules: &'a Rules<'a>,
    errors: Vec<Error>,
    findings: &'a mut Findings,
}

impl File<'_> {
    fn drift(&self, kind: DriftKind, column: &str, verdict: Verdict) -> Drift {
        Drift::new(kind, column, verdict, self.input.name)
    }

    fn report_all(&mut self, kind: DriftKind, columns: &[&str], verdict: Verdict) {
        for column in columns {
            self.findings.drift(self.at, self.drift(kind, column, verdict));
        }
    }

    /// The slots that its folders fill.
    fn slots_of_folders(&self, table: &Table) -> HashSet<usize> {
        self.headers.folders.iter().filter_map(|name| table.named(name)).collect()
    }

    fn place_by_position(&mut self, table: &mut Table) -> Places {
        let mut names = self.headers.names();
        self.apply_aliases(table, &mut names);
        if table.slots.is_empty() {
            return names
                .iter()
                .zip(&self.input.profile.columns)
                .map(|(name, column)| Some(table.add(name, column)))
                .collect();
        }
        let mut expected: Vec<usize> =
            if table.expected.is_empty() { (0..table.slots.len()).collect() } else { table.expected.clone() };
        if expected.len() != names.len() {
            let from_folders = self.slots_of_folders(table);
            expected.retain(|slot| !from_folders.contains(slot));
        }
        if expected.len() != names.len() {
            let extra: Vec<&str> = names.iter().skip(expected.len()).map(String::as_str).collect();
            let lacking: Vec<&str> =
                expected.iter().skip(names.len()).map(|slot| table.slots[*slot].column.name.as_str()).collect();
            self.report_all(DriftKind::Added, &extra, Verdict::Fail);
            self.report_all(DriftKind::Removed, &lacking, Verdict::Fail);
            let columns = listed(expected.iter().map(|slot| table.slots[*slot].column.name.as_str()));
            let cause = format!(
                "it has no header and {} field(s), for the {} column(s) {columns}",
                names.len(),
                expected.len()
            );
            let error = match extra.first() {
                Some(first) => drift_error(DriftKind::Added, first, cause),
                None => drift_error(DriftKind::Removed, lacking.first().unwrap_or(&""), cause),
            };
            let hint =
                format!("ask the sender for a header row; if the first row is one, give {}", Opt::Header.with(true));
            self.errors
                .push(error.with_field("expected", expected.len()).with_field("found", names.len()).with_hint(hint));
        } else if table.has_several_orders {
            let cause = "it has no header, and the other files have their columns in more than one order";
            let hint = format!("give the order in a {}, or ask the sender for a header row", Opt::Contract);
            self.errors.push(Error::new(ErrorCode::AmbiguousLayout, cause).with_hint(hint));
        }
        expected.into_iter().map(Some).collect()
    }

    fn place_by_name(&mut self, table: &mut Table) -> Places {
        let mut names = self.headers.names();
        let aliased = self.apply_aliases(table, &mut names);
        let spell =
            |(at, header): (usize, &Option<_>)| {
                let name = &names[at];
                header.map(|header| {
                    if aliased.contains(&at) { Spelling::of_name(name) } else { Spelling::of_header(header, name) }
                })
            };
        let mut places = table.find(&self.headers.written.iter().enumerate().map(spell).collect::<Vec<_>>());
        let present = || (0..names.len()).filter(|at| self.headers.written[*at].is_some());
        let is_expected = |slot: usize| {
            if self.rules.names_columns() { table.slots[slot].rule.is_some() } else { table.slots[slot].stored }
        };
        let unexpected: Vec<usize> = present().filter(|at| !places[*at].is_some_and(is_expected)).collect();
        // New columns are named before they are judged, so that messages give the names that they would get.
        let mut taken = HashSet::new();
        let mut name_of = |at: usize| match places[at] {
            Some(slot) => table.slots[slot].column.name.clone(),
            None => {
                let name = first_free(&names[at], |name| table.names.contains(name) || taken.contains(name));
                taken.insert(name.clone());
                name
            }
        };
        let added: Vec<Added> = (unexpected.iter())
            .map(|&at| Added { at, name: name_of(at), stored: places[at].is_some_and(|slot| table.slots[slot].stored) })
            .collect();

        let compared = !table.expected.is_empty() || self.rules.names_columns();
        if compared {
            self.compare(table, &places, added);
        } else {
            self.warn_of_stray(table, &places);
            table.has_several_orders |= !places.iter().flatten().is_sorted();
        }
        let ignored = compared && self.rules.verdict(DriftKind::Added) == Verdict::Ignore;
        let columns = table.slots.len() + present().filter(|at| places[*at].is_none()).count();
        // A load's output has these besides the columns of its source.
        let audit_columns = audit::NAMES.iter().filter(|name| self.headers.written.contains(&Some(**name))).count();
        if !ignored && columns > MAX_COLUMNS + audit_columns {
            self.errors.push(past_the_limit());
        }
        if !self.errors.is_empty() {
            return places;
        }
        for at in unexpected {
            places[at] = if ignored {
                None
            } else {
                places[at].or_else(|| Some(table.add(&names[at], &self.input.profile.columns[at])))
            };
        }
        for (place, column) in places.iter().zip(&self.input.profile.columns) {
            if let Some(slot) = place {
                table.note_header(*slot, &column.header);
            }
        }
        places
    }

    /// Whether the file shares fewer than half of its own columns, and fewer than half of `others`.
    fn is_stray(&self, shared: usize, others: usize) -> bool {
        let unasked =
            !self.rules.names_columns() && self.rules.stated_verdict(DriftKind::Added) != Some(Verdict::Absorb);
        unasked && 2 * shared < self.headers.written.iter().flatten().count().min(others)
    }

    fn warn_of_stray(&mut self, table: &Table, places: &Places) {
        if self.is_stray(places.iter().flatten().count(), table.slots.len()) {
            let text = format!("it shares few columns with the files before it; {} leaves it out", Opt::Exclude);
            self.findings.warn_in(self.input.name, Warning::new(WarningCode::StrayFile, text));
        }
    }
}
