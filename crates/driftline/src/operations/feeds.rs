//! What a file of feeds needs of the engine, besides loads and copies.
// For the program alone, and hidden from the documentation.
#![allow(missing_docs)]

use std::sync::Arc;

use driftline_alerts::{Alerts, Subject, Trouble};
use driftline_contract::Contract;
use driftline_core::{Result, Warning, WarningCode};
use driftline_store::{Filter, folder_of};
use serde_json::json;

use super::Engine;
use crate::request::{Given, Settings};
use crate::target::{self, PastLoad};

/// Whom to tell of a feed.
#[derive(Clone, Copy)]
pub struct FeedAlerts<'a> {
    /// The path of the file of feeds.
    pub project: &'a str,
    pub feed: &'a str,
    pub channels: &'a [String],
    pub source: &'a str,
    pub target: &'a str,
    pub state: Option<&'a str>,
}

// A webhook's URL is a secret.
impl std::fmt::Debug for FeedAlerts<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("FeedAlerts").field("feed", &self.feed).finish_non_exhaustive()
    }
}

#[doc(hidden)]
impl Engine {
    /// One that is cancelled with this one.
    #[must_use]
    pub fn for_feed(&self, settings: Settings, given: Given) -> Self {
        let mut own = self.clone();
        own.0.settings = settings;
        own.with_given(given)
    }

    pub async fn history_of_copy(&self, target: &str, schema: Option<&str>) -> Result<Vec<PastLoad>> {
        self.begin().unless_cancelled(Box::pin(target::history_of_copy(target, schema))).await
    }

    /// The paths below its folder of the files that a source has.
    pub async fn files_of(&self, source: &str) -> Result<Vec<String>> {
        let folder = folder_of(source).await?;
        let files = driftline_store::list(source, &Filter::default()).await?.files;
        let below = |path: &object_store::path::Path| {
            Some(path.prefix_match(&folder.path)?.map(|part| part.as_ref().to_owned()).collect::<Vec<_>>().join("/"))
        };
        Ok(files.iter().filter_map(|file| below(&file.path)).collect())
    }

    /// Each `topic` is sent once, until it has been given with no trouble. Gives the warnings and their codes.
    pub async fn alert_of_feed(
        &self,
        to: FeedAlerts<'_>,
        topic: &str,
        trouble: Option<Trouble<'_>>,
    ) -> (Vec<String>, Vec<String>) {
        let text = json!({"dataset": to.feed, "alerts": to.channels}).to_string();
        let Some(contract) = Contract::only_alerts(&text, to.project) else { return Default::default() };
        let subject = Subject { source: to.source, table: None, target: Some(to.target) };
        let alerts = Alerts::new(&Arc::new(contract), Some(subject), to.state, self.0.settings.syntax);
        let mut warnings = Box::pin(alerts.send_trouble(topic, trouble)).await;
        if let Err(error) = alerts.check() {
            warnings.push(Warning::new(WarningCode::AlertNotSent, format!("no alert can be sent: {}", error.marked())));
        }
        self.0.spell(&warnings)
    }
}
