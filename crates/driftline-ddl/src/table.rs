//! A table as a warehouse has it.

use std::collections::HashMap;

use driftline_core::{Column, Error, ErrorCode, Result, Type};

use crate::definition::SqlType;
use crate::{Definition, Dialect, TableName, db_type};

/// What the caller chooses to declare.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules<'a> {
    /// The `key` columns are a primary key, which then refuses a repeat.
    pub primary_key: bool,
    /// Columns that are not `nullable` are `NOT NULL`.
    pub not_null: bool,
    /// A contract's columns. A `db_type` is taken only from these, since on any other column it may
    /// be that of a source in another system.
    pub contract: &'a [Column],
}

/// One that [`Table::design`] made, or one that the caller found in a catalogue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    pub name: TableName,
    pub columns: Vec<Definition>,
    pub comment: Option<String>,
    /// A number that no other change of the table has, for the names of its spare columns.
    pub revision: u64,
}

impl Definition {
    /// Gives it Driftline's choice of type, which [`Table::fit`] may yet change.
    pub(crate) fn choose_type(&mut self, dialect: Dialect, ty: &Type) {
        let types = dialect.spec().types();
        self.set_type(match (types.in_key)(ty) {
            Some(sql) if self.primary_key => SqlType::new(sql, ty.clone()),
            _ => types.sql_type(ty),
        });
    }
}

impl Table {
    /// The table that holds these columns, with a definition for each in the same order.
    pub fn design(name: TableName, columns: &[Column], rules: Rules) -> Result<Self> {
        if columns.is_empty() {
            return Err(Error::new(ErrorCode::InvalidTarget, format!("the table {name} would have no columns"))
                .with_field("table", &name)
                .with_hint("give a source that has some, or a contract"));
        }
        let mut table = Self { name, columns: Vec::new(), comment: None, revision: 0 };
        let mut free = Vec::new();
        for column in columns {
            free.extend(table.push(column, rules)?);
        }
        table.check_names()?;
        table.fit(&free)?;
        Ok(table)
    }

    pub fn dialect(&self) -> Dialect {
        self.name.dialect()
    }

    /// Gives the column's place, unless a contract has fixed its type.
    pub(crate) fn push(&mut self, column: &Column, rules: Rules) -> Result<Option<usize>> {
        let dialect = self.dialect();
        let declared = rules.contract.iter().find(|declared| declared.name == column.name);
        let has_constraints = dialect.spec().ddl().has_constraints;
        let primary_key = has_constraints && rules.primary_key && column.key;
        let mut definition = Definition {
            primary_key,
            nullable: !(primary_key || (has_constraints && rules.not_null && !column.nullable)),
            default: dialect.default_of(column, declared.is_some_and(|declared| declared.default == column.default)),
            comment: column.comment.clone().filter(|comment| !comment.is_empty()),
            ..Definition::new(dialect.column_name(column), "", Type::Null)
        };
        let fixed = declared.map_or(Ok(None), |declared| db_type::chosen(dialect, column, declared))?;
        let place = fixed.is_none().then_some(self.columns.len());
        match fixed {
            Some(ty) => definition.set_type(ty),
            None if declared.is_none()
                && has_inferred_size(column)
                && let Some(sql) = dialect.spec().types().unsized_decimal =>
            {
                definition.set_type(SqlType::new(sql, column.ty.clone()));
                definition.is_unsized = true;
            }
            None => definition.choose_type(dialect, &column.ty),
        }
        self.columns.push(definition);
        Ok(place)
    }

    pub(crate) fn check_names(&self) -> Result<()> {
        let case = self.dialect().spec().names().column_case;
        let mut seen = HashMap::new();
        for Definition { name, .. } in &self.columns {
            if let Some(other) = seen.insert(case.apply(name), name) {
                let cause = format!("{} takes the columns `{other}` and `{name}` for one", self.dialect());
                return Err(Error::new(ErrorCode::NameClash, cause)
                    .with_column(name)
                    .with_hint("give one of them another `db_name` in a contract"));
            }
        }
        Ok(())
    }
}

/// Whether it is a decimal whose size comes from the values so far. Those have one of two precisions.
fn has_inferred_size(column: &Column) -> bool {
    matches!(column.ty, Type::Decimal(18 | 38, _)) && column.db_type.as_ref().is_none_or(|own| !own.contains('('))
}
