//! Sets the parts before the judge, which `driftline-contract` has.

use std::collections::HashSet;
use std::sync::Arc;

use driftline_contract::{Contract, Input, Judgement, Purpose, Refusal, Rules, judge};
use driftline_core::{Column, Error, ErrorCode, ReadOptions, Result, Type};

use super::{Inspection, Inspector, JudgedSource, JudgedTable};

/// What a target expects. The default is no target.
#[derive(Clone, Debug, Default)]
pub(crate) struct Expected {
    pub tables: Vec<StoredColumns>,
    /// The reading settings of its earlier loads.
    pub remembered: ReadOptions,
    pub merges: bool,
    pub replaces: bool,
}

/// What one of a target's tables already is.
#[derive(Clone, Debug, Default)]
pub(crate) struct StoredColumns {
    /// Without the audit columns.
    pub columns: Vec<Column>,
    pub foreign: bool,
    /// It has rows from earlier loads, which this one leaves there.
    pub keeps_rows: bool,
    /// Types that some stored value of the named column would not survive.
    pub ruled_out: Vec<(String, Type)>,
}

impl Expected {
    pub(super) fn columns(&self) -> impl Iterator<Item = &Column> {
        self.tables.iter().flat_map(|table| &table.columns)
    }
}

impl Inspector<'_> {
    /// Settles the columns of each table. Refused parts are taken out, and have no say in them.
    pub(crate) fn judge(&self, inspection: &mut Inspection) -> Result<Vec<JudgedTable>> {
        loop {
            let mut tables = Vec::new();
            let mut refused = HashSet::new();
            inspection.findings.drift_by_table.clear();
            inspection.findings.column_warnings.clear();
            for (index, contract) in self.request.tables().into_iter().enumerate() {
                let mut judgement = self.judgement(inspection, index, contract);
                let owners = owners(inspection, index);
                let findings = &mut inspection.findings;
                for Refusal { input, error } in judgement.refusals.drain(..) {
                    let (part, source) = owners[input];
                    refused.insert(part);
                    findings.note_fault(inspection.parts[part].sources[source].source.name(), error);
                }
                findings.drift_by_table.extend(judgement.drift.drain(..).map(|drift| (index, drift)));
                findings.column_warnings.append(&mut judgement.warnings);
                tables.push(self.table(inspection, index, judgement));
            }
            inspection.take_out(&refused);
            inspection.findings.check()?;
            if refused.is_empty() {
                return Ok(tables);
            }
            inspection.findings.keep_failed_drift();
        }
    }

    /// What [`Self::judge`] will probably say of sketches. `None` if there are none, or if a part may be refused.
    pub(crate) fn guess(&self, inspection: &Inspection) -> Option<Vec<JudgedTable>> {
        if !inspection.parts.iter().any(|part| part.is_sketch) || inspection.findings.check().is_err() {
            return None;
        }
        let guess = |(index, contract)| {
            let judgement = self.judgement(inspection, index, contract);
            judgement.refusals.is_empty().then(|| self.table(inspection, index, judgement))
        };
        self.request.tables().into_iter().enumerate().map(guess).collect()
    }

    fn judgement(&self, inspection: &Inspection, index: usize, contract: Option<&Contract>) -> Judgement {
        let inputs: Vec<Input> = inspection.sources_of(index).map(|(part, source)| part.for_judge(source)).collect();
        let no_table = StoredColumns::default();
        let stored = self.expected.tables.get(index).unwrap_or(&no_table);
        let rules = Rules {
            purpose: self.purpose,
            contract,
            verdicts: &self.request.options.drift,
            target: &stored.columns,
            foreign: stored.foreign,
            ruled_out: &stored.ruled_out,
            merges: self.expected.merges,
            replaces: self.expected.replaces,
            remembered: Some(&self.expected.remembered),
            allows_all_rejects: self.purpose == Purpose::Query
                && self.request.max_reject_percent(self.purpose) >= 100.0,
            today: chrono::Local::now().date_naive(),
        };
        let mut judgement = judge(&inputs, &rules);
        for derivation in contract.iter().flat_map(|contract| &contract.derived) {
            refuse_senders_of(&derivation.column.name, &mut judgement);
        }
        judgement
    }

    fn table(&self, inspection: &Inspection, index: usize, judgement: Judgement) -> JudgedTable {
        let has_cluster = self.request.runtime.cluster.is_some();
        let sources = inspection.sources_of(index).zip(judgement.files);
        JudgedTable {
            columns: judgement.columns,
            defaults: judgement.defaults,
            agreed: judgement.agreed,
            sources: sources
                .map(|((part, source), plan)| Arc::new(JudgedSource::new(part, source, plan, has_cluster)))
                .collect(),
            settings: Arc::clone(&self.settings),
            index,
        }
    }
}

/// For each source of a table, the position of its part, and its own position in that.
fn owners(inspection: &Inspection, table: usize) -> Vec<(usize, usize)> {
    let mut owners = Vec::new();
    for (position, part) in inspection.parts.iter().enumerate() {
        let own = part.sources.iter().enumerate().filter(|(_, source)| source.table == table);
        owners.extend(own.map(|(source, _)| (position, source)));
    }
    owners
}

/// No file may have a column that the contract derives.
fn refuse_senders_of(derived: &str, judgement: &mut Judgement) {
    let Some(place) = judgement.columns.iter().position(|column| column.name == derived) else { return };
    let error =
        Error::new(ErrorCode::ColumnAdded, format!("it has the column `{derived}`, which the contract derives"))
            .with_column(derived)
            .with_hint("rename the derived column, or set `added: ignore`");
    let senders = judgement.files.iter().enumerate().filter(|(_, plan)| plan.places.contains(&Some(place)));
    judgement.refusals.extend(senders.map(|(input, _)| Refusal { input, error: error.clone() }));
}
