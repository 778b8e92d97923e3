//! The DDL that takes a table from what it is to what a load needs. It only adds and widens, unless it recreates.

use driftline_core::target::{Mode, Run};
use driftline_core::{Column, Error, Result, Type, audit};
use driftline_db::LiveTable;
use driftline_ddl::{Definition, Dialect, Rules, Table, TableName};

use crate::Terms;
use crate::books::shelves::file_name_type;
use crate::standing::{Standing, first_row};

/// A double keeps every number of this many digits.
const FLOAT_DIGITS: i32 = 15;

#[derive(Debug)]
pub(crate) struct Plan {
    /// The table that takes the rows, after the statements.
    pub table: Table,
    /// For each of the load's columns, its position there.
    pub places: Vec<usize>,
    pub statements: Vec<String>,
    /// Queries that must find no row before the statements run, each with what is wrong if it does.
    pub guards: Vec<(String, Error)>,
    pub is_new: bool,
    /// It is a new table, which takes the old one's name after the commit.
    pub is_spare: bool,
}

/// The name under which a table is made anew, where DDL cannot be rolled back.
pub(crate) fn spare_of(table: &TableName) -> TableName {
    table.with_suffix("_driftline_new")
}

pub(crate) fn rename(from: &TableName, to: &TableName) -> String {
    match to.dialect() {
        Dialect::Mysql | Dialect::Snowflake => format!("ALTER TABLE {from} RENAME TO {to}"),
        Dialect::Db2 => format!("RENAME TABLE {from} TO {}", Dialect::Db2.quote(to.name())),
        dialect => format!("ALTER TABLE {from} RENAME TO {}", dialect.quote(to.name())),
    }
}

impl Plan {
    pub(crate) fn new(
        standing: &Standing,
        terms: &Terms,
        index: usize,
        columns: &[Column],
        runs: &[Run],
        can_undo: bool,
    ) -> Result<Self> {
        let (found, state, agreed) =
            (&standing.tables[index], &standing.state.tables[index], &terms.tables[index].agreed);
        let mut columns = columns.to_vec();
        for place in runs.iter().flat_map(|run| &run.lacking) {
            columns[*place].nullable |= !is_filled(&columns[*place], agreed);
        }
        for file in columns.iter_mut().filter(|column| column.name == audit::SOURCE_FILE) {
            file.ty = file_name_type(found.name.dialect());
        }
        let Some(live) = found.live.as_ref().filter(|_| terms.mode != Mode::Recreate) else {
            let is_spare = found.live.is_some() && !can_undo;
            let table = design(
                if is_spare { spare_of(&found.name) } else { found.name.clone() },
                &columns,
                terms.mode,
                agreed,
            )?;
            let drop = (found.live.is_some() && can_undo).then(|| format!("DROP TABLE {}", found.name));
            let statements = drop.into_iter().chain(table.create()).collect();
            return Ok(Self {
                table,
                places: (0..columns.len()).collect(),
                statements,
                guards: Vec::new(),
                is_new: true,
                is_spare,
            });
        };
        let stored = state.columns.as_deref().unwrap_or_default();
        let mut plan = Self::evolve(live, stored, &columns, agreed, state.foreign)?;
        if columns.iter().any(|column| column.habits.curated) && !plan.statements.is_empty() {
            return Err(Error::drift(format!("{} is curated, and would have to be altered", live.name))
                .with_hint(format!("have its owner run: {};", plan.statements.join("; "))));
        }
        for (column, place) in columns.iter().zip(&plan.places) {
            let places = |column: &Column| column.ty.digits().map(|(_, places)| places);
            if stored.get(*place).is_some_and(|stored| !stored.habits.untyped && places(stored) < places(column)) {
                plan.statements.extend(plan.table.pad_places(*place));
            }
        }
        Ok(plan)
    }

    fn evolve(
        live: &LiveTable,
        stored: &[Column],
        columns: &[Column],
        agreed: &[Column],
        is_foreign: bool,
    ) -> Result<Self> {
        // Where the system lacks a type, it is the one that the column stands for that widens.
        let meant = |(live, stored): (&driftline_db::LiveColumn, &Column)| match live.definition.holds.holds(&stored.ty)
        {
            false if !matches!((&live.definition.holds, &stored.ty), (Type::String(_), Type::String(_))) => {
                Definition { holds: stored.ty.clone(), ..live.definition.clone() }
            }
            _ => live.definition.clone(),
        };
        let table = Table {
            name: live.name.clone(),
            columns: live.columns.iter().zip(stored).map(meant).collect(),
            comment: None,
        };
        let mut plan = Self {
            table,
            places: Vec::new(),
            statements: Vec::new(),
            guards: Vec::new(),
            is_new: false,
            is_spare: false,
        };
        for column in columns {
            let Some(place) = stored.iter().position(|stored| stored.name == column.name) else {
                plan.places.push(plan.table.columns.len());
                plan.statements.extend(plan.table.add_column(column, agreed)?);
                continue;
            };
            plan.places.push(place);
            if column.ty != stored[place].ty && !audit::is_audit(&column.name) {
                plan.change(place, &stored[place], &column.ty)?;
            }
            if column.nullable && !column.key && !is_foreign && !stored[place].nullable {
                plan.statements.extend(plan.table.allow_nulls(place));
            }
        }
        Ok(plan)
    }

    fn change(&mut self, place: usize, stored: &Column, ty: &Type) -> Result<()> {
        let dialect = self.table.dialect();
        let name = dialect.quote(&self.table.columns[place].name);
        let lost = match stored.ty.digits() {
            _ if stored.habits.untyped => Some(format!("{name} IS NOT NULL")),
            Some((_, places)) if ty.is_float() && !ty.holds(&stored.ty) => {
                let too_great = format!("ABS({name}) >= 1e{}", FLOAT_DIGITS - places as i32);
                // A number of no declared size can have more places than it is taken to hold.
                let is_exact = dialect != Dialect::Sqlite && !dialect.keeps_as_text(&stored.ty);
                Some(if is_exact { format!("{too_great} OR {name} <> ROUND({name}, {places})") } else { too_great })
            }
            _ => None,
        };
        let statements = if stored.habits.untyped {
            self.table.retype_empty_column(place, ty)
        } else {
            self.table.widen_column(place, ty)
        }?;
        if let Some(lost) = lost.filter(|_| !statements.is_empty()) {
            let error = Error::drift(format!("the column `{}` has stored values that {ty} may not hold", stored.name))
                .in_file(&self.table.name)
                .with_hint("change the column yourself, or start the table afresh with --mode recreate");
            self.guards.push((first_row(&self.table.name, &format!(" WHERE {lost}")), error));
        }
        self.statements.extend(statements);
        Ok(())
    }
}

/// Whether the contract gives a value where a source does not.
pub(crate) fn is_filled(column: &Column, agreed: &[Column]) -> bool {
    column.default.is_some() && agreed.iter().any(|agreed| agreed.name == column.name)
}

/// A contract's `key` rejects no repeat, so it is a primary key only for a merge. A source table's is one unless it is appended.
fn design(name: TableName, columns: &[Column], mode: Mode, agreed: &[Column]) -> Result<Table> {
    let is_mirror = mode != Mode::Append && !agreed.iter().any(|column| column.key);
    // These two could never lift a NOT NULL again.
    let not_null = !matches!(name.dialect(), Dialect::Sqlite | Dialect::Redshift);
    Table::design(name, columns, Rules { primary_key: mode == Mode::Merge || is_mirror, not_null, contract: agreed })
}
