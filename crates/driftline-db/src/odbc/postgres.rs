//! PostgreSQL's catalogue and settings, as its own reader has them. Each setting ends with its transaction, since the
//! session may be a pooler's.

use driftline_core::{Error, Result};
use driftline_ddl::Dialect;
use serde::de::DeserializeOwned;

use super::connection::Connection;
use crate::errors::database_failed;
use crate::postgres::catalogue::{Argument, Catalogue};
use crate::postgres::locals::Settings;
use crate::postgres::sql::{literal, numbers};
use crate::warehouse::Texts;

impl Connection {
    /// The first thing in each transaction, once its isolation is set. The driver reads floats as text.
    pub(crate) fn open_transaction(&self) -> Result<()> {
        self.execute(&format!("{}set local extra_float_digits = 3", self.locals.opening)).map(drop)
    }

    /// Does `work` within a transaction, under other settings. Other systems have no such settings.
    pub(crate) fn under<T>(&self, settings: Settings, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let change = self.locals.change_to(settings);
        if self.dialect != Some(Dialect::Postgres) || change.is_empty() {
            return work();
        }
        self.execute(&change)?;
        let outcome = work();
        let restored = self.execute(&format!("{}set local extra_float_digits = 3", self.locals.their_settings()));
        outcome.and_then(|outcome| restored.map(|_| outcome))
    }
}

impl Catalogue for Connection {
    async fn texts(&self, sql: &str) -> Result<Texts> {
        self.query(sql)
    }

    async fn ask<T: DeserializeOwned>(&self, sql: &str, arguments: &[Argument<'_>]) -> Result<Vec<T>> {
        let as_json = self.locals.as_json(&with_arguments(sql, arguments));
        let select = format!("select convert_from(json, 'UTF8') from ({as_json}) as answer (path, json)");
        let json = self.under(Settings::Ours, || self.value(&select))?.unwrap_or_default();
        serde_json::from_str(&json)
            .map_err(|error| database_failed(format!("its catalogue is not understood: {error}")))
    }

    fn locate(&self, error: Error) -> Error {
        error
    }
}

/// Puts literals in the place of `$1` to `$9`.
fn with_arguments(sql: &str, arguments: &[Argument]) -> String {
    let mut parts = sql.split('$');
    let mut filled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let place = part.get(..1).and_then(|digit| digit.parse::<usize>().ok()?.checked_sub(1));
        filled += &match place.and_then(|place| arguments.get(place)) {
            Some(Argument::Text(text)) => literal(text) + &part[1..],
            Some(Argument::Oids(oids)) => numbers(*oids) + &part[1..],
            None => format!("${part}"),
        };
    }
    filled
}
