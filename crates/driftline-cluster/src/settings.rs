//! [`OpenSettings`] on their way to an executor.

use std::collections::BTreeSet;
use std::sync::Arc;

use driftline::Result;
use driftline::internal::OpenSettings;
use driftline_contract::Contract;
use driftline_formats::Context;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SentSettings {
    /// Its text and its origin.
    contract: Option<(String, String)>,
    forgiving: bool,
    float32: bool,
    expected_names: Arc<BTreeSet<String>>,
    needs_hash: bool,
    uses_cache: bool,
}

impl SentSettings {
    /// `None` if they cannot be sent.
    pub(crate) fn of(settings: &OpenSettings) -> Option<Self> {
        let OpenSettings { contract, sections, context, uses_cache, needs_hash } = settings;
        let contract = match contract {
            Some(contract) => Some((contract.text_without_alerts()?, contract.origin.clone())),
            // Sections that were only guessed.
            None if !sections.is_empty() => return None,
            None => None,
        };
        Some(Self {
            contract,
            forgiving: context.forgiving,
            float32: context.float32,
            expected_names: Arc::clone(&context.expected_names),
            needs_hash: *needs_hash,
            uses_cache: *uses_cache,
        })
    }

    pub(crate) fn arrive(&self) -> Result<Arc<OpenSettings>> {
        let parse = |(text, origin): &(String, String)| {
            Contract::parse(text, origin).or_else(|_| Contract::parse_for_table(text, origin)).map(Arc::new)
        };
        let contract = self.contract.as_ref().map(parse).transpose()?;
        let sections =
            contract.iter().flat_map(|contract| &contract.sections).map(|section| section.rule.clone()).collect();
        let mut context = Context::new(std::thread::available_parallelism().map_or(1, usize::from));
        context.forgiving = self.forgiving;
        context.float32 = self.float32;
        context.expected_names = Arc::clone(&self.expected_names);
        Ok(Arc::new(OpenSettings {
            contract,
            sections,
            context,
            uses_cache: self.uses_cache,
            needs_hash: self.needs_hash,
        }))
    }
}
