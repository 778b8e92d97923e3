//! Changing a column's type by filling a new column, which takes the old one's name and is the table's last.
//!
//! Where each statement commits by itself, the values are at all times whole in a column that says what it is by its
//! name: the old column is renamed rather than dropped, and goes only once the new one has its name. The spare names hold
//! the table's `revision`, so a load that another has disturbed fails at a rename, and drops nothing.

use driftline_core::{Column, Error, ErrorCode, Result, Type};

use crate::spec::{Replacement, Steps};
use crate::{Definition, Table};

const NEW: &str = "_driftline_new_";
const OLD: &str = "_driftline_old_";

/// What finishes or undoes the replacements that were cut short.
#[derive(Debug, Default)]
pub struct Repair {
    pub statements: Vec<String>,
    /// The columns in use that give way to a spare one, each with that.
    pub replaced: Vec<(Definition, Definition)>,
}

impl Table {
    /// With `is_empty`, the column holds only nulls.
    pub(crate) fn replace(&self, old: &Definition, new: &Definition, is_empty: bool) -> Result<Vec<String>> {
        let Some(how) = &self.dialect().spec().ddl().replacement else {
            return Err(self.cannot(old, new, "there is no statement for that"));
        };
        if old.primary_key {
            return Err(self.cannot(old, new, "it is part of the primary key"));
        }
        if let Some(user) = &old.used_by {
            return Err(self.cannot(old, new, &format!("that takes a new column, and {user} depends on this one")));
        }
        match how.steps {
            Steps::InLoadTransaction => self.replace_at_once(how, old, new, is_empty),
            Steps::InOwnTransaction => {
                Ok(vec![format!("BEGIN; {}; COMMIT", self.replace_at_once(how, old, new, is_empty)?.join("; "))])
            }
            Steps::Renames { set_not_null } => {
                let spare = Definition { name: self.spare_name(NEW, &new.name), nullable: true, ..new.clone() };
                let mut statements = self.add_filled(how, &spare, &new.name, is_empty);
                if !new.nullable {
                    statements.push(self.alter(&set_not_null(&self.dialect().identifier(&spare.name))));
                    statements.extend(self.reorganize());
                }
                statements.extend(self.comment_on(Some(&spare)));
                statements.extend(self.exchange(how, old, &spare));
                Ok(statements)
            }
        }
    }

    fn replace_at_once(
        &self,
        how: &Replacement,
        old: &Definition,
        new: &Definition,
        is_empty: bool,
    ) -> Result<Vec<String>> {
        if !new.nullable && new.default.is_none() {
            return Err(self.cannot(old, new, "it is NOT NULL and has no default"));
        }
        let spare = Definition { name: self.plain_spare_name(&new.name), ..new.clone() };
        let mut statements = self.add_filled(how, &spare, &new.name, is_empty);
        statements.extend(self.drop_column(&old.name));
        statements.push(self.rename_column(how, &spare.name, &new.name));
        statements.extend(self.comment_on(Some(new)));
        Ok(statements)
    }

    fn add_filled(&self, how: &Replacement, spare: &Definition, from: &str, is_empty: bool) -> Vec<String> {
        if is_empty { vec![self.add(spare)] } else { vec![self.add(spare), self.fill(how, spare, from)] }
    }

    /// Takes the spare columns out of the table, as the statements will. `known` are names that its columns have had.
    pub fn repair(&mut self, known: &[&str]) -> Result<Repair> {
        let mut repair = Repair::default();
        let Some(how) = &self.dialect().spec().ddl().replacement else { return Ok(repair) };
        match how.steps {
            Steps::InLoadTransaction => return Ok(repair),
            Steps::InOwnTransaction | Steps::Renames { .. } => {}
        }
        let present: Vec<String> = self.columns.iter().map(|column| column.name.clone()).collect();
        let stems = present.iter().filter_map(|name| Some(name.rsplit_once('_')?.0));
        let mut names: Vec<&str> = present.iter().map(String::as_str).chain(stems).chain(known.to_vec()).collect();
        names.sort_unstable();
        names.dedup();
        let spares = |role: &str| {
            let start = self.dialect().fold(role);
            present.iter().filter(|name| name.starts_with(&start)).collect::<Vec<_>>()
        };
        let olds = spares(OLD);
        let news = spares(NEW);
        for name in names {
            let hash = self.dialect().spec().names().with_hash("", name);
            for old in olds.iter().filter(|old| old.ends_with(&hash)) {
                self.repair_old(how, name, old, &mut repair);
            }
            for new in news.iter().filter(|new| new.ends_with(&hash)) {
                self.remove(new, &mut repair);
            }
            self.repair_plain(how, name, &mut repair)?;
        }
        Ok(repair)
    }

    fn repair_old(&mut self, how: &Replacement, name: &str, old: &str, repair: &mut Repair) {
        match (self.place(name), self.place(old)) {
            (Some(new), Some(at)) => {
                repair.statements.extend(self.catch_up(how, &self.columns[new], &self.columns[at]));
                self.remove(old, repair);
            }
            (None, Some(at)) => self.give_name(how, at, name, repair),
            _ => {}
        }
    }

    /// A spare with a plain name was filled before its column was dropped. If it stands before that column, the column
    /// has been added again since, and each has some of the rows' values.
    fn repair_plain(&mut self, how: &Replacement, name: &str, repair: &mut Repair) -> Result<()> {
        let spare_name = self.plain_spare_name(name);
        let Some(spare_at) = self.place(&spare_name) else { return Ok(()) };
        // A system column's name gets the same ending.
        if self.dialect().column_name(&Column::new(name, Type::Null)) == spare_name {
            return Ok(());
        }
        let Some(at) = self.place(name) else {
            self.give_name(how, spare_at, name, repair);
            return Ok(());
        };
        let column = self.columns[at].clone();
        let spare = self.columns[spare_at].clone();
        if at < spare_at {
            self.remove(&spare_name, repair);
        } else if column.holds.holds(&spare.holds) {
            repair.statements.extend(self.catch_up(how, &column, &spare));
            self.remove(&spare_name, repair);
        } else if spare.holds.holds(&column.holds) {
            let quoted = self.dialect().quote(name);
            repair.statements.push(format!("{} WHERE {quoted} IS NOT NULL", self.fill(how, &spare, name)));
            repair.statements.extend(self.exchange(how, &column, &spare));
            self.columns[spare_at].name = name.into();
            self.columns.remove(at);
            repair.replaced.push((column, spare));
        } else {
            let cause =
                format!("a change of type was cut short, and left the older values of `{name}` in `{spare_name}`");
            let hint = format!("give `{name}` a type that holds both, move them there, and drop `{spare_name}`");
            return Err(Error::new(ErrorCode::TargetCannotChange, cause)
                .with_column(name)
                .in_file(&self.name)
                .with_hint(hint));
        }
        Ok(())
    }

    fn place(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    fn remove(&mut self, name: &str, repair: &mut Repair) {
        repair.statements.extend(self.drop_column(name));
        self.columns.retain(|column| column.name != name);
    }

    fn give_name(&mut self, how: &Replacement, at: usize, name: &str, repair: &mut Repair) {
        repair.statements.push(self.rename_column(how, &self.columns[at].name, name));
        self.columns[at].name = name.into();
    }

    fn spare_name(&self, role: &str, column: &str) -> String {
        self.dialect().spec().names().with_hash(&self.dialect().fold(&format!("{role}{}", self.revision)), column)
    }

    fn plain_spare_name(&self, column: &str) -> String {
        self.dialect().spec().names().with_hash(column, column)
    }

    /// Puts the filled `spare` in the place of `column`.
    fn exchange(&self, how: &Replacement, column: &Definition, spare: &Definition) -> Vec<String> {
        let old = Definition { name: self.spare_name(OLD, &column.name), ..column.clone() };
        let new = Definition { name: column.name.clone(), ..spare.clone() };
        let mut statements =
            vec![self.rename_column(how, &column.name, &old.name), self.rename_column(how, &spare.name, &column.name)];
        statements.extend(self.catch_up(how, &new, &old));
        statements.extend(self.drop_column(&old.name));
        statements
    }

    /// Copies the values that only `old` has, such as those that came while `new` was being filled.
    fn catch_up(&self, how: &Replacement, new: &Definition, old: &Definition) -> Option<String> {
        let is_text = |column: &Definition| matches!(column.holds, Type::String(_));
        // Text gets another type only if it is all null, and there may be no such cast.
        let was_empty = is_text(old) && !is_text(new) && !self.dialect().keeps_as_text(&new.holds);
        let new_name = self.dialect().quote(&new.name);
        let old_name = self.dialect().quote(&old.name);
        (!was_empty)
            .then(|| format!("{} WHERE {new_name} IS NULL AND {old_name} IS NOT NULL", self.fill(how, new, &old.name)))
    }

    fn fill(&self, how: &Replacement, column: &Definition, from: &str) -> String {
        let value = (how.convert)(column, &self.dialect().identifier(from));
        format!("UPDATE {} SET {} = {value}", self.name, self.dialect().quote(&column.name))
    }

    fn drop_column(&self, name: &str) -> Vec<String> {
        let mut statements = vec![self.alter(&format!("DROP COLUMN {}", self.dialect().quote(name)))];
        statements.extend(self.reorganize());
        statements
    }

    fn rename_column(&self, how: &Replacement, from: &str, to: &str) -> String {
        (how.rename_column)(self.name.parts(), &self.dialect().identifier(from), &self.dialect().identifier(to))
    }
}
