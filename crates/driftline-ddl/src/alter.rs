//! Adding a column, and changing one's type. Each method that succeeds changes the [`Table`] as
//! its statements will change the real one.

use driftline_core::{Column, Error, ErrorCode, Opt, Result, Type, command};

use crate::spec::{ColumnSql, TypeChange};
use crate::{Definition, Rules, Table};

impl Table {
    /// Adds a nullable column. It has no default, which would fill the rows that never had it.
    /// `contract` is as in [`Rules`].
    pub fn add_column(&mut self, column: &Column, contract: &[Column]) -> Result<Vec<String>> {
        let mut table = self.clone();
        let mut column = column.clone();
        column.default = None;
        let free = table.push(&column, Rules { contract, ..Rules::default() })?;
        table.check_names()?;
        table.fit(free.as_slice())?;
        *self = table;
        let added = &self.columns[self.columns.len() - 1];
        let mut statements = vec![self.add(added)];
        statements.extend(self.comment_on(Some(added)));
        Ok(statements)
    }

    /// Makes the column at `index` hold `ty` too. There are no statements if its SQL type stays.
    pub fn widen_column(&mut self, index: usize, ty: &Type) -> Result<Vec<String>> {
        self.change(index, ty, false)
    }

    /// Gives any other type to a column that holds only nulls. Values in it would be lost.
    pub fn retype_empty_column(&mut self, index: usize, ty: &Type) -> Result<Vec<String>> {
        self.change(index, ty, true)
    }

    /// Lets the column at `index` hold nulls. There is no statement where it does, or cannot be made to.
    pub fn allow_nulls(&mut self, index: usize) -> Option<String> {
        let drop_not_null = self.dialect().spec().ddl().drop_not_null?;
        let column = self.columns.get_mut(index).filter(|column| !column.nullable && !column.primary_key)?;
        column.nullable = true;
        Some(self.alter(&drop_not_null(&self.column_sql(&self.columns[index]))))
    }

    /// Gives the stored values of a decimal that SQLite keeps as text as many places as new ones have, so that equal
    /// numbers are equal text. There is no statement for any other column.
    pub fn pad_places(&self, index: usize) -> Option<String> {
        let types = self.dialect().spec().types();
        let column = self.columns.get(index).filter(|column| column.kind() == types.text)?;
        let Type::Decimal(_, scale @ 1..) = column.holds else { return None };
        Some((types.affinity?.pad_places)(self.name.parts(), &self.dialect().identifier(&column.name), scale.into()))
    }

    /// With `is_empty`, the column holds only nulls.
    fn change(&mut self, index: usize, ty: &Type, is_empty: bool) -> Result<Vec<String>> {
        let spec = self.dialect().spec();
        let old =
            self.columns.get(index).ok_or_else(|| Error::internal(format!("{} has no column {index}", self.name)))?;
        let wide = old.holds.widen_across_kinds(ty).filter(|_| !is_empty).unwrap_or(ty.clone());
        if wide == old.holds {
            return Ok(Vec::new());
        }
        if !is_empty && spec.types().affinity.is_some_and(|affinity| (affinity.stores)(old, &wide)) {
            self.columns[index].holds = wide;
            return Ok(Vec::new());
        }
        let mut table = self.clone();
        table.columns[index].choose_type(self.dialect(), &wide);
        table.fit(&[index])?;
        let new = &mut table.columns[index];
        (spec.ddl().keep_qualities)(old, new);
        let is_same = new.sql_type.eq_ignore_ascii_case(&old.sql_type);
        let statements = if is_same { Vec::new() } else { self.change_type(old, new, is_empty)? };
        *self = table;
        Ok(statements)
    }

    pub(crate) fn change_type(&self, old: &Definition, new: &Definition, is_empty: bool) -> Result<Vec<String>> {
        if let Some(why) = &old.fixed_by {
            return Err(self.cannot(old, new, why));
        }
        if old.default.is_some() && (is_empty || !(self.dialect().spec().ddl().keeps_default)(old)) {
            return Err(self.cannot(old, new, "it would lose its default"));
        }
        if !is_empty && !self.converts(&old.holds, &new.holds) {
            let error = self.cannot(old, new, "it would not keep the values as they are");
            if self.dialect().spec().ddl().migration.is_none() {
                return Err(error);
            }
            return Err(
                error.with_hint(format!("{} casts them exactly", command(format!("migrate {}", Opt::Contract))))
            );
        }
        match self.in_place(old, new, is_empty) {
            Some(statements) => Ok(statements),
            None => self.replace(old, new, is_empty),
        }
    }

    /// Whether a change of type from `old` to `new` is made by filling a new column.
    pub fn takes_new_column(&self, old: &Definition, new: &Definition, is_empty: bool) -> bool {
        self.in_place(old, new, is_empty).is_none()
    }

    /// The refusal of a change of type.
    pub fn cannot(&self, old: &Definition, new: &Definition, why: &str) -> Error {
        let cause = format!(
            "{} cannot change the column `{}` of {} from {} to {}: {why}",
            self.dialect(),
            old.name,
            self.name,
            old.sql_type,
            new.sql_type
        );
        Error::new(ErrorCode::TargetCannotChange, cause)
            .with_column(&old.name)
            .with_field("table", &self.name)
            .with_field("found", &old.sql_type)
            .with_field("expected", &new.sql_type)
            .with_hint(format!(
                "change the column yourself, or start the table afresh with {}",
                Opt::Mode.with("recreate")
            ))
    }

    /// Db2 takes no rows after most changes until this has run.
    pub fn reorganize(&self) -> Option<String> {
        Some((self.dialect().spec().ddl().reorganize?.statement)(self.name.parts()))
    }

    /// Whether the system's own conversion can be trusted with the values.
    fn converts(&self, from: &Type, to: &Type) -> bool {
        match to {
            Type::String(_) => (self.dialect().spec().types().casts_to_text)(from),
            _ => to.holds(from) || (to.is_float() && from.digits().is_some()),
        }
    }

    pub(crate) fn alter(&self, action: &str) -> String {
        format!("ALTER TABLE {} {action}", self.name)
    }

    pub(crate) fn add(&self, column: &Definition) -> String {
        self.alter(&(self.dialect().spec().ddl().add_column)(&self.spell(column)))
    }

    /// `None` where the system has no statement for this change.
    fn in_place(&self, old: &Definition, new: &Definition, is_empty: bool) -> Option<Vec<String>> {
        let change = TypeChange { table: self.name.parts(), old, new: self.column_sql(new), is_empty };
        self.dialect().spec().alter_type(&change)
    }

    fn column_sql<'a>(&self, definition: &'a Definition) -> ColumnSql<'a> {
        ColumnSql { name: self.dialect().identifier(&definition.name), definition, declaration: self.spell(definition) }
    }
}
