//! Renaming a column, dropping one, and giving an emptied one any type. Each method changes the [`Table`] as its
//! statements will change the real one.

use driftline_core::Result;

use crate::spec::Migration;
use crate::{Definition, Table};

impl Table {
    /// Gives the column at `index`, which holds no value, the type of `designed`. With `takes_default` it gets that one's
    /// default too, and otherwise a default of its own is in the way.
    pub fn redefine_column(
        &mut self,
        how: &Migration,
        index: usize,
        designed: &Definition,
        takes_default: bool,
    ) -> Result<Vec<String>> {
        let old = self.columns[index].clone();
        if old.sql_type.eq_ignore_ascii_case(&designed.sql_type) {
            self.columns[index].holds = designed.holds.clone();
            return Ok(Vec::new());
        }
        let new = Definition {
            sql_type: designed.sql_type.clone(),
            holds: designed.holds.clone(),
            most_bytes: designed.most_bytes,
            is_unsized: designed.is_unsized,
            default: designed.default.clone().filter(|_| takes_default),
            attributes: if designed.has_text() { old.attributes.clone() } else { without_collation(&old.attributes) },
            ..old.clone()
        };
        let bare = Definition { default: old.default.clone().filter(|_| !takes_default), ..old.clone() };
        let mut statements = self.change_type(&bare, &new, true)?;
        if how.alters_default {
            let alter =
                |action: &str| self.alter(&format!("ALTER COLUMN {} {action}", self.dialect().quote(&old.name)));
            statements.splice(..0, old.default.as_ref().map(|_| alter("DROP DEFAULT")));
            statements.extend(new.default.as_ref().map(|default| alter(&format!("SET DEFAULT {default}"))));
        }
        self.columns[index] = new;
        Ok(statements)
    }

    pub fn remove_column(&mut self, index: usize) -> String {
        let removed = self.columns.remove(index);
        self.alter(&format!("DROP COLUMN {}", self.dialect().quote(&removed.name)))
    }

    pub fn give_column_name(&mut self, how: &Migration, index: usize, name: &str) -> Result<String> {
        let dialect = self.dialect();
        let old = std::mem::replace(&mut self.columns[index].name, name.into());
        self.check_names()?;
        Ok((how.rename_column)(self.name.parts(), &dialect.identifier(&old), &dialect.identifier(name)))
    }
}

fn without_collation(attributes: &str) -> String {
    let Some((before, after)) = attributes.split_once(" COLLATE ") else { return attributes.into() };
    let rest = after.find(" CHECK ").map_or("", |at| &after[at..]);
    format!("{before}{rest}")
}
