//! The statements that read a scan's splits.

use super::types::{Field, Form};
use crate::sql::where_all;

#[derive(Clone, Debug)]
pub(super) struct Selects {
    /// What comes before `select`.
    pub with: String,
    pub from: String,
    pub is_stored: bool,
    /// The server gives its instants by way of local time.
    pub has_ambiguous_instants: bool,
    pub fields: Vec<Field>,
    pub conditions: Vec<String>,
    /// One for each split.
    pub ranges: Vec<Option<String>>,
    pub limit_clause: String,
}

impl Selects {
    /// The columns whose bytes follow the values, in hexadecimal, where the server has replaced characters.
    pub(super) fn checked(&self) -> Vec<usize> {
        self.fields.iter().enumerate().filter_map(|(at, field)| field.loss().map(|_| at)).collect()
    }

    /// Whether the rows pass through a temporary table.
    pub(super) fn is_materialized(&self) -> bool {
        self.has_ambiguous_instants && self.has(&Form::Instant)
    }

    pub(super) fn has(&self, form: &Form) -> bool {
        self.fields.iter().any(|field| field.form == *form)
    }

    pub(super) fn of_split(&self, split: usize) -> Option<String> {
        let Self { with, from, fields, limit_clause, .. } = self;
        let lost_bytes = |field: &Field| Some(format!("if({}, hex({}), null)", field.loss()?, field.sql));
        let values = fields.iter().map(Field::value).chain(fields.iter().filter_map(lost_bytes));
        let list = values.collect::<Vec<_>>().join(", ");
        let conditions = where_all(self.conditions.iter().chain(self.ranges.get(split)?));
        if !self.is_materialized() {
            return Some(format!("{with}select {list} from {from}{conditions}{limit_clause}"));
        }
        // Only a table's own column gives its instant, so a limit has the rows put in a temporary one.
        let limit = if limit_clause.is_empty() { &format!(" limit {}", u64::MAX - 1) } else { limit_clause };
        let names = fields.iter().map(|field| field.sql.as_str()).collect::<Vec<_>>().join(", ");
        Some(format!("{with}select {list} from (select {names} from {from}{conditions}{limit}) as driftline_rows"))
    }
}
