//! Sets the files before the judge.

use std::collections::HashSet;
use std::sync::Arc;

use driftline_contract::{Contract, Input, Purpose, Rules, Warning, judge};
use driftline_core::{Drift, Error, Result, Verdict};

use super::{Intake, Stored};
use crate::feed::{Conformed, dialect, rules};
use crate::plan::ScanSource;
use crate::remote::{Origin, Recipe};

/// What the judge says of one table.
struct Judged {
    table: Conformed,
    /// Each with the position of its file, and the name of its source.
    faults: Vec<(usize, String, Error)>,
    drift: Vec<Drift>,
    warnings: Vec<Warning>,
}

impl Intake<'_> {
    /// Settles the columns of each table. Refused files are taken out, and have no say in them.
    pub(crate) fn judge(&mut self, stored: &[Stored]) -> Result<Vec<Conformed>> {
        loop {
            let (mut tables, mut bad) = (Vec::new(), HashSet::new());
            (self.drift, self.column_warnings) = (Vec::new(), Vec::new());
            for (index, contract) in self.feed.tables().into_iter().enumerate() {
                let judged = self.judge_table(index, contract, stored)?;
                for (file, name, error) in judged.faults {
                    bad.insert(file);
                    self.faults.push((name, error));
                }
                self.drift.extend(judged.drift.into_iter().map(|drift| (index, drift)));
                self.column_warnings.extend(judged.warnings);
                tables.push(judged.table);
            }
            self.take_out(&bad);
            self.go_on()?;
            if bad.is_empty() {
                return Ok(tables);
            }
            let drift = self.drift.drain(..).map(|(_, drift)| drift);
            self.failed_drift.extend(drift.filter(|drift| drift.verdict == Verdict::Fail));
        }
    }

    /// What [`Self::judge`] will probably say. `None` if there is no need to guess, or if a file may be refused.
    pub(crate) fn guess(&self, stored: &[Stored]) -> Option<Vec<Conformed>> {
        let guess = |(index, contract)| {
            let judged = self.judge_table(index, contract, stored).ok()?;
            judged.faults.is_empty().then_some(judged.table)
        };
        let is_sketch = self.files.iter().any(|file| file.is_sketch) && self.go_on().is_ok();
        is_sketch.then(|| self.feed.tables().into_iter().enumerate().map(guess).collect())?
    }

    fn judge_table(&self, index: usize, contract: Option<&Contract>, stored: &[Stored]) -> Result<Judged> {
        let parts =
            self.files.iter().enumerate().flat_map(|(at, file)| file.parts.iter().map(move |part| (at, file, part)));
        let parts: Vec<_> = parts.filter(|(.., part)| part.table == index).collect();
        let inputs: Vec<Input> = parts.iter().map(|(_, file, part)| file.input(part)).collect();
        let stored = stored.get(index).cloned().unwrap_or_default();
        let rules = Rules {
            purpose: self.purpose,
            contract,
            verdicts: &self.feed.options.drift,
            target: &stored.columns,
            foreign: stored.foreign,
            ruled_out: &stored.ruled_out,
            merges: self.merges,
            replaces: self.replaces,
            remembered: Some(&self.remembered),
            is_forgiving: self.purpose == Purpose::Query && self.feed.max_reject_percent(self.purpose) >= 100.0,
            today: chrono::Local::now().date_naive(),
        };
        let judgement = judge(&inputs, &rules);
        let fault = |input: usize, error| (parts[input].0, inputs[input].name.to_owned(), error);
        let mut faults: Vec<_> = judgement.refusals.into_iter().map(|it| fault(it.input, it.error)).collect();
        let sources = parts.iter().zip(judgement.files);
        let mut table = Conformed {
            columns: judgement.columns,
            defaults: judgement.defaults,
            sources: sources
                .map(|((_, file, part), plan)| {
                    let origin = self.terms.as_ref().and_then(|_| Origin::of(file, part));
                    Arc::new(ScanSource::new(&part.source, &part.profile, plan, origin))
                })
                .collect(),
            ..Conformed::default()
        };
        contract.map(|contract| rules::apply(contract, &judgement.agreed, &mut table)).transpose()?;
        if self.purpose == Purpose::Load {
            dialect::mark(&mut table.columns, &stored);
        }
        table.recipe = self.terms.clone().map(|terms| Recipe::new(terms, index, judgement.agreed, &table));
        for (place, _) in &table.derived {
            let error =
                Error::drift(format!("it has the column `{}`, which the contract derives", table.columns[*place].name));
            let error = error.with_hint("rename the derived column, or set `added: ignore`");
            let having = table.sources.iter().enumerate().filter(|(_, source)| source.places.contains(&Some(*place)));
            faults.extend(having.map(|(input, _)| fault(input, error.clone())));
        }
        Ok(Judged { table, faults, drift: judgement.drift, warnings: judgement.warnings })
    }
}
