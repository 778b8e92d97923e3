//! A column as a warehouse has it.

use driftline_core::Type;

/// The most that one character takes, in UTF-8 and in UTF-16.
pub(crate) const CHAR_BYTES: u32 = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// As the catalogue has it, not quoted.
    pub name: String,
    /// As SQL.
    pub sql_type: String,
    /// The type of the values that fit. It is wider than was asked for where the system has nothing
    /// closer, and narrower only for unbounded text in a primary key.
    pub holds: Type,
    /// A further bound, for unbounded text in Redshift and for bytes in a primary key.
    pub most_bytes: Option<u32>,
    pub nullable: bool,
    pub primary_key: bool,
    /// As SQL.
    pub default: Option<String>,
    pub comment: Option<String>,
    /// What MySQL, which changes a column only by declaring it again, must be told once more, such as ` AUTO_INCREMENT`.
    /// In other systems it is only a ` COLLATE` clause.
    pub attributes: String,
    /// It is a number of no declared size, which takes any. `holds` is then only the type in which they are sent.
    pub is_unsized: bool,
    /// The database makes up a value where it is sent a null.
    pub fills_nulls: bool,
    /// Why its type cannot be changed.
    pub fixed_by: Option<String>,
    /// In SQLite, something that would be lost or broken if a new column took its place.
    pub used_by: Option<String>,
}

impl Definition {
    /// A nullable column with no default and no comment.
    pub fn new(name: impl Into<String>, sql_type: impl Into<String>, holds: Type) -> Self {
        let name = name.into();
        let sql_type = sql_type.into();
        Self {
            name,
            sql_type,
            holds,
            most_bytes: None,
            nullable: true,
            primary_key: false,
            default: None,
            comment: None,
            attributes: String::new(),
            is_unsized: false,
            fills_nulls: false,
            fixed_by: None,
            used_by: None,
        }
    }

    /// The most bytes that text of a declared length takes. In MySQL that depends on its character set.
    pub fn declared_bytes(&self) -> Option<u32> {
        let Type::String(Some(chars)) = self.holds else { return None };
        let charset = self.attributes.split_once(" COLLATE ").and_then(|(_, name)| name.split('_').next());
        let char_bytes = match charset {
            Some("ascii" | "latin1" | "latin2" | "cp1250" | "cp1251") => 1,
            Some("utf8" | "utf8mb3") => 3,
            _ => CHAR_BYTES,
        };
        Some(chars.saturating_mul(char_bytes))
    }

    /// The SQL type in capitals, without its sizes.
    pub(crate) fn kind(&self) -> String {
        self.sql_type.split('(').next().unwrap_or_default().trim().to_ascii_uppercase()
    }

    pub(crate) fn has_text(&self) -> bool {
        let is_text = |ty: &Type| matches!(ty, Type::String(_));
        is_text(&self.holds) || matches!(&self.holds, Type::List(item) if is_text(item))
    }

    /// The SQL type, with the collation of text.
    pub(crate) fn collated_type(&self) -> String {
        format!("{}{}", self.sql_type, if self.has_text() { &self.attributes } else { "" })
    }

    pub(crate) fn default_clause(&self) -> String {
        self.default.as_ref().map_or(String::new(), |default| format!(" DEFAULT {default}"))
    }

    pub(crate) fn not_null_clause(&self) -> &'static str {
        if self.nullable { "" } else { " NOT NULL" }
    }

    pub(crate) fn set_type(&mut self, ty: SqlType) {
        self.sql_type = ty.sql;
        self.holds = ty.holds;
        self.most_bytes = ty.most_bytes;
    }
}

/// What a [`Definition`] says of its type.
#[derive(Clone, Debug)]
pub(crate) struct SqlType {
    pub sql: String,
    pub holds: Type,
    pub most_bytes: Option<u32>,
}

impl SqlType {
    pub(crate) fn new(sql: impl Into<String>, holds: Type) -> Self {
        Self { sql: sql.into(), holds, most_bytes: None }
    }
}
