//! Identifiers. Each is stored in its system's usual case and always written in quotes, so that a
//! reserved word is safe, and any other name can be typed without them.

use driftline_core::Column;
use xxhash_rust::xxh3::xxh3_64;

use super::Length;
use crate::Identifier;

#[derive(Clone, Copy, Debug)]
pub struct Names {
    /// The opening and the closing one.
    pub quotes: [&'static str; 2],
    pub longest: Length,
    /// What becomes of a name that is typed without quotes.
    pub unquoted: Case,
    /// Two columns that are alike in this case are taken for one, even in quotes.
    pub column_case: Case,
    pub table_case: TableCase,
    /// No name gets a control character, whatever this says.
    pub allows: fn(char) -> bool,
    /// What a table's name must pass as well.
    pub allows_in_table: fn(char) -> bool,
    /// Names that are taken even in quotes.
    pub system_columns: &'static [&'static str],
    /// In a table's name: 2, or 3 with its database.
    pub most_parts: usize,
    /// A database has schemas that are no more than folders of tables, so a copy may keep its source's.
    pub has_schemas: bool,
    pub search_path: Option<SearchPath>,
}

#[derive(Clone, Copy, Debug)]
pub enum Case {
    Kept,
    AsciiLower,
    Lower,
    Upper,
}

/// Whether two tables' names may differ only by case.
#[derive(Clone, Copy, Debug)]
pub enum TableCase {
    Heeded,
    Ignored,
    /// It is heeded if this query gives 0. The catalogue may then give one name in two cases.
    BySetting(&'static str),
}

/// Bare names of tables, functions and operators are looked for in several schemas, where a user may have put others.
#[derive(Clone, Copy, Debug)]
pub struct SearchPath {
    /// The schema of the built-in functions and operators.
    pub builtins: &'static str,
    /// A query for the schema that a new table goes to.
    pub first_schema: &'static str,
}

impl Case {
    pub(crate) fn apply(self, name: &str) -> String {
        // `ß` has no capital of one letter, and stays.
        let capital = |c: char| Some(c.to_uppercase()).filter(|upper| upper.len() == 1).and_then(Iterator::last);
        match self {
            Self::Kept => name.into(),
            Self::AsciiLower => name.to_ascii_lowercase(),
            Self::Lower => name.to_lowercase(),
            Self::Upper => name.chars().map(|c| capital(c).unwrap_or(c)).collect(),
        }
    }
}

impl Names {
    pub(crate) fn identifier(&self, name: &str) -> Identifier {
        Identifier::new(name, self.quotes)
    }

    pub(crate) fn column_name(&self, column: &Column) -> String {
        let db_name = column.db_name.as_deref().filter(|name| !name.is_empty());
        let name = match db_name.and_then(|name| name.strip_prefix('"')?.strip_suffix('"')) {
            Some(exact) => exact.replace("\"\"", "\""),
            None => self.unquoted.apply(db_name.unwrap_or(&column.name)),
        };
        if self.system_columns.iter().any(|own| own.eq_ignore_ascii_case(&name)) {
            return self.with_hash(&name, &name);
        }
        self.legal(&name, |_| true)
    }

    /// `name`, or if the system would refuse or cut it, a stand-in that no other name has.
    pub(crate) fn legal(&self, name: &str, also_allows: fn(char) -> bool) -> String {
        let allows = |c: char| !c.is_control() && (self.allows)(c) && also_allows(c);
        let spelled: String = name.trim_end().chars().map(|c| if allows(c) { c } else { '_' }).collect();
        let is_legal = spelled == name && !name.is_empty() && self.longest.fits(name);
        if is_legal { spelled } else { self.with_hash(&spelled, name) }
    }

    /// Tables are found by these names, so the hash can never change.
    pub(crate) fn with_hash(&self, spelled: &str, name: &str) -> String {
        let suffix = self.unquoted.apply(&format!("_{:08x}", xxh3_64(name.as_bytes()) as u32));
        format!("{}{suffix}", self.longest.prefix(spelled, suffix.len()))
    }
}
