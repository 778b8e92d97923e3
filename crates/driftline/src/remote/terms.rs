//! What all the files of an operation, and all the splits of a scan, have in common.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;
use driftline_contract::Contract;
use driftline_core::Result;
use driftline_core::sections::SectionRule;
use driftline_core::ipc::Ipc;
use driftline_formats::Context;
use serde::{Deserialize, Serialize};

use super::Sources;
use crate::Engine;
use crate::feed::{Conformed, Feed, Repeats, rules};
use crate::plan::{Output, ScanExec};

/// How files are opened.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Terms {
    /// Its text and its origin.
    contract: Option<(String, String)>,
    forgiving: bool,
    float32: bool,
    expected_names: Arc<BTreeSet<String>>,
    pub(super) needs_hash: bool,
    pub(super) uses_cache: bool,
}

impl Terms {
    /// `None` without a cluster.
    pub(crate) fn of(feed: &Feed, context: &Context, uses_cache: bool, needs_hash: bool) -> Option<Arc<Self>> {
        feed.engine.remote.as_ref()?;
        let contract = match &feed.contract {
            Some(contract) => Some((without_alerts(contract)?, contract.origin.clone())),
            None => None,
        };
        Some(Arc::new(Self {
            contract,
            forgiving: context.forgiving,
            float32: context.float32,
            expected_names: Arc::clone(&context.expected_names),
            needs_hash,
            uses_cache,
        }))
    }

    fn contract(&self) -> Result<Option<Contract>> {
        let parse = |(text, origin): &(String, String)| {
            Contract::parse(text, origin).or_else(|_| Contract::parse_for_table(text, origin))
        };
        self.contract.as_ref().map(parse).transpose()
    }

    pub(super) fn opener(&self) -> Result<(Arc<[SectionRule]>, Context)> {
        let sections = self.contract()?.into_iter().flat_map(|contract| contract.sections);
        let mut context = Context::new(Engine::default().threads());
        (context.forgiving, context.float32) = (self.forgiving, self.float32);
        context.expected_names = Arc::clone(&self.expected_names);
        Ok((sections.map(|section| section.rule).collect(), context))
    }
}

/// A webhook's address is a secret, and no executor sends alerts. `None` if one is not written plainly.
fn without_alerts(contract: &Contract) -> Option<String> {
    let mut alerts: Vec<&String> = contract.alerts.iter().collect();
    alerts.sort_by_key(|alert| std::cmp::Reverse(alert.len()));
    let is_plain = alerts.iter().all(|alert| contract.text.contains(*alert));
    let hide = |text: String, alert: &String| text.replace(alert, "mailto:nobody@example.com");
    is_plain.then(|| alerts.into_iter().fold(contract.text.to_string(), hide))
}

/// How a judged table came by its rules and derived columns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Recipe {
    terms: Arc<Terms>,
    /// Its position among the contract's tables.
    table: usize,
    /// The positions of the contract's columns in it.
    agreed: Vec<usize>,
    /// How many rules the contract's SQL makes.
    rules: usize,
}

impl Recipe {
    pub(crate) fn new(terms: Arc<Terms>, position: usize, agreed: Vec<usize>, table: &Conformed) -> Self {
        Self { terms, table: position, agreed, rules: table.rules.len() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ScanTerms {
    recipe: Recipe,
    columns: Ipc,
    defaults: Vec<Option<Ipc>>,
    repeats: Vec<Arc<Repeats>>,
    outputs: Vec<Output>,
}

impl ScanTerms {
    /// `None` if the table has a source or a rule that only this process has.
    pub(crate) fn of(table: &Conformed, outputs: &[Output]) -> Result<Option<Self>> {
        let can_travel = |recipe: &&Recipe| {
            table.rules.len() == recipe.rules + table.repeats.len()
                && table.knows_its_firsts()
                && table.sources.iter().all(|source| source.origin.is_some())
        };
        let Some(recipe) = table.recipe.as_ref().filter(can_travel) else { return Ok(None) };
        let defaults = table.defaults.iter().map(|default| default.as_ref().map(Ipc::of_array).transpose());
        Ok(Some(Self {
            recipe: recipe.clone(),
            columns: Ipc::of_columns(&table.columns),
            defaults: defaults.collect::<Result<_>>()?,
            repeats: table.repeats.clone(),
            outputs: outputs.into(),
        }))
    }

    pub(super) fn node(self, input: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        let (recipe, columns) = (&self.recipe, self.columns.columns());
        let defaults = self.defaults.iter().map(|default| default.as_ref()?.array()).collect();
        let mut table = Conformed { columns: columns.clone(), defaults, ..Conformed::default() };
        if let Some(contract) = recipe.terms.contract()? {
            let own = contract.sections.get(recipe.table).map_or(&contract, |section| &section.contract);
            rules::apply(own, &recipe.agreed, &mut table)?;
            table.columns = columns;
        }
        self.repeats.iter().for_each(|repeats| table.keep_to_firsts(Arc::clone(repeats)));
        let (sources, outputs) = (Sources::carried(&recipe.terms)?, self.outputs.clone());
        Ok(ScanExec::node(&table, outputs, sources, Some(self), Arc::default(), input))
    }
}
