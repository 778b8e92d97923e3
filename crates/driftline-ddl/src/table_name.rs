//! A table's name, from what users type to what SQL takes.

use std::fmt;

use driftline_core::{Error, ErrorCode, Result};

use crate::{Dialect, QualifiedName};

/// A table, with its schema and database if they were given. `Display` writes it as SQL.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableName {
    dialect: Dialect,
    parts: QualifiedName,
}

impl TableName {
    /// Reads `customers`, `stg.customers` or `stg."Customers 2.0"`. A part in double quotes,
    /// backticks or brackets keeps its case.
    pub fn parse(dialect: Dialect, text: &str) -> Result<Self> {
        let wrong = |why: &str| {
            Error::new(ErrorCode::InvalidOption, format!("`{}` is not a table's name: {why}", text.escape_debug()))
                .with_hint("write TABLE or SCHEMA.TABLE, with double quotes around a part that holds a dot")
        };
        let mut parts = Vec::new();
        let mut rest = Some(text);
        while let Some(text) = rest.map(str::trim_start) {
            let (part, after) = first_part(dialect, text).ok_or_else(|| wrong("a quote is not closed"))?;
            rest = match after.trim_start() {
                _ if part.is_empty() => return Err(wrong("a part is empty")),
                "" => None,
                after => Some(after.strip_prefix('.').ok_or_else(|| wrong("text follows a closing quote"))?),
            };
            parts.push(part);
        }
        let most = dialect.spec().names().most_parts;
        if parts.len() > most {
            return Err(wrong(&format!("{dialect} takes at most {most} parts")));
        }
        let name = parts.pop().unwrap_or_default();
        Ok(Self::exact(dialect, &parts, &name))
    }

    /// From names that are not SQL, such as those of a source's schema and table.
    pub fn new(dialect: Dialect, schema: Option<&str>, name: &str) -> Self {
        Self::exact(dialect, schema.map(|schema| dialect.fold(schema)).as_slice(), &dialect.fold(name))
    }

    fn exact(dialect: Dialect, qualifiers: &[String], name: &str) -> Self {
        let names = dialect.spec().names();
        let legal = |part: &str| names.identifier(&names.legal(part, names.allows_in_table));
        let mut qualifiers = qualifiers.iter().map(|part| legal(part));
        let schema = qualifiers.next_back();
        Self { dialect, parts: QualifiedName { database: qualifiers.next_back(), schema, table: legal(name) } }
    }

    /// Another table in the same schema.
    #[must_use]
    pub fn beside(&self, name: &str) -> Self {
        self.renamed(&self.dialect.fold(name))
    }

    /// The table in the same schema whose name is this one's followed by `suffix`.
    #[must_use]
    pub fn with_suffix(&self, suffix: &str) -> Self {
        self.renamed(&format!("{}{}", self.name(), self.dialect.fold(suffix)))
    }

    fn renamed(&self, name: &str) -> Self {
        let table = Self::exact(self.dialect, &[], name).parts.table;
        Self { dialect: self.dialect, parts: QualifiedName { table, ..self.parts.clone() } }
    }

    /// As a dialect's functions take it.
    pub fn parts(&self) -> &QualifiedName {
        &self.parts
    }

    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// The table's own name, as the catalogue has it.
    pub fn name(&self) -> &str {
        &self.parts.table.name
    }

    /// In MySQL and Hive, the database.
    pub fn schema(&self) -> Option<&str> {
        Some(&self.parts.schema.as_ref()?.name)
    }

    /// The first of three parts.
    pub fn database(&self) -> Option<&str> {
        Some(&self.parts.database.as_ref()?.name)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.parts.fmt(f)
    }
}

/// The name with which `text` begins, and what follows it.
fn first_part(dialect: Dialect, text: &str) -> Option<(String, &str)> {
    let close = match text.chars().next() {
        Some(quote @ ('"' | '`')) => quote,
        Some('[') => ']',
        _ => {
            let (word, after) = text.split_at(text.find('.').unwrap_or(text.len()));
            return Some((dialect.fold(word.trim_end()), after));
        }
    };
    let mut name = String::new();
    let mut rest = &text[1..];
    loop {
        let (piece, after) = rest.split_once(close)?;
        name += piece;
        let Some(after_doubled) = after.strip_prefix(close) else { return Some((name, after)) };
        name.push(close);
        rest = after_doubled;
    }
}
