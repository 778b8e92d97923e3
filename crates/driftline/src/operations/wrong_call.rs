//! Alerts for a call that never reached its operation.

use driftline_core::Error;

use super::Engine;
use super::alerts::{alert_all, only_alerts};
use super::copy::alerts_in_folder;
use crate::request::SourceOptions;

impl Engine {
    /// Tells the contract in `options`, and those in the folder `contracts`. Gives the warnings and their codes.
    #[doc(hidden)]
    pub async fn alert_of_wrong_call(
        &self,
        options: &SourceOptions,
        contracts: Option<&str>,
        error: &Error,
    ) -> (Vec<String>, Vec<String>) {
        let runtime = self.begin();
        let mut all = alerts_in_folder(&runtime, contracts).await;
        if let Some(path) = &options.contract {
            all.extend(only_alerts(&runtime, path).await);
        }
        runtime.spell(&alert_all(&all, None, &runtime, options, Some(error)).await)
    }
}
