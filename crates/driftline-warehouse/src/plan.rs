//! The DDL that takes a table from what it is to what a load needs. It only adds and widens, unless it recreates
//! or migrates.

mod migration;

use driftline_core::target::{Mode, Run};
use driftline_core::{Column, Error, ErrorCode, Opt, Result, Type, audit, command};
use driftline_db::{Alteration, LiveColumn, LiveTable, Retyping, Warehouse};
use driftline_ddl::{Definition, Dialect, Rules, Table, TableName};

use self::migration::Wanted;
pub(crate) use self::migration::{Migrating, migration_in};
use crate::metadata::file_name_type;
use crate::snapshot::Snapshot;
use crate::sql::first_row;
use crate::{LoadSpec, MigrationSpec};

/// A double keeps every number of this many digits.
const FLOAT_DIGITS: i32 = 15;

#[derive(Debug)]
pub(crate) struct Plan {
    /// The table that takes the rows, after the statements.
    pub table: Table,
    /// For each of the load's columns, its position there.
    pub places: Vec<usize>,
    pub statements: Vec<String>,
    /// The changes of type among them.
    retypings: Vec<Retyping>,
    /// Queries that must find no row before the statements run, each with what is wrong if it does.
    pub guards: Vec<(String, Error)>,
    pub is_new: bool,
    /// It is a new table, which takes the old one's name after the commit.
    pub is_spare: bool,
    pub migrating: Option<Migrating>,
}

/// The name under which a table is made anew, where DDL cannot be rolled back.
pub(crate) fn spare_of(table: &TableName) -> TableName {
    table.with_suffix("_driftline_new")
}

pub(crate) fn rename(from: &TableName, to: &TableName) -> String {
    (to.dialect().spec().ddl().rename_table)(from.parts(), to.parts())
}

impl Plan {
    pub(crate) fn new(
        snapshot: &Snapshot,
        spec: &LoadSpec,
        index: usize,
        columns: &[Column],
        runs: &[Run],
    ) -> Result<Self> {
        let found = &snapshot.tables[index];
        let state = &snapshot.state.tables[index];
        let agreed = &spec.tables[index].agreed;
        let can_undo = found.name.dialect().spec().ddl().is_transactional;
        let mut columns = columns.to_vec();
        for place in runs.iter().flat_map(|run| &run.lacking) {
            columns[*place].nullable |= !is_filled(&columns[*place], agreed);
        }
        for file in columns.iter_mut().filter(|column| column.name == audit::SOURCE_FILE) {
            file.ty = file_name_type(found.name.dialect());
        }
        let Some(live) = found.live.as_ref().filter(|_| spec.mode != Mode::Recreate) else {
            let is_spare = found.live.is_some() && !can_undo;
            let table =
                design(if is_spare { spare_of(&found.name) } else { found.name.clone() }, &columns, spec, agreed)?;
            let mut statements = table.create();
            if found.live.is_some() && can_undo {
                statements.insert(0, format!("DROP TABLE {}", found.name));
            }
            return Ok(Self {
                table,
                places: (0..columns.len()).collect(),
                statements,
                retypings: Vec::new(),
                guards: Vec::new(),
                is_new: true,
                is_spare,
                migrating: None,
            });
        };
        let stored = state.columns.as_deref().unwrap_or_default();
        if let Some(MigrationSpec { names, .. }) = &spec.tables[index].migration {
            let revision = snapshot.revision;
            let wanted = Wanted { live, stored, is_foreign: state.foreign, revision, names, columns: &columns, agreed };
            return Self::of_migration(&wanted, runs);
        }
        let is_keyed_by_version = |column: &LiveColumn| column.definition.name.eq_ignore_ascii_case(audit::VALID_FROM);
        let mut key = live.columns.iter().filter(|column| column.definition.primary_key).peekable();
        if spec.keeps_history && key.peek().is_some() && !key.any(is_keyed_by_version) {
            let hint = format!("drop its primary key, or start the table afresh with {}", Opt::Mode.with("recreate"));
            let error = Error::new(
                ErrorCode::TargetConstraint,
                "its primary key allows a key only one version, so it can keep no history",
            );
            return Err(error.in_file(&live.name).with_hint(hint));
        }
        let mut plan = Self::unchanged(live, stored, snapshot.revision);
        let is_altered = plan.evolve(stored, &columns, agreed, state.foreign)?;
        if columns.iter().any(|column| column.annotations.curated) && is_altered {
            return Err(Error::new(
                ErrorCode::TargetCannotChange,
                format!("{} is curated, and would have to be altered", live.name),
            )
            .with_field("table", &live.name)
            .with_hint(format!("have its owner run: {};", plan.statements.join("; "))));
        }
        for (column, place) in columns.iter().zip(&plan.places) {
            let places = |column: &Column| column.ty.digits().map(|(_, places)| places);
            if stored.get(*place).is_some_and(|stored| !stored.annotations.untyped && places(stored) < places(column)) {
                plan.statements.extend(plan.table.pad_places(*place));
            }
        }
        Ok(plan)
    }

    pub(crate) fn alteration(&self) -> Alteration<'_> {
        let (table, count) = match &self.migrating {
            Some(migrating) => (&migrating.retyped, migrating.retyping_statements),
            None => (&self.table, self.statements.len()),
        };
        Alteration { table, is_new: self.is_new, statements: &self.statements[..count], retypings: &self.retypings }
    }

    /// Adds what the catalogue asks of the statements, or refuses them. It is called once, and outside a transaction.
    pub(crate) async fn prepare(&mut self, database: &dyn Warehouse) -> Result<()> {
        let count = self.alteration().statements.len();
        let prepared = self.alteration().prepare(database).await?;
        self.statements.splice(..count, prepared);
        Ok(())
    }

    /// The live column for the load's column `at`, holding the type in which it is sent. That is not the catalogue's
    /// where the column takes more than it declares.
    pub(crate) fn as_sent(&self, at: usize, mut live: LiveColumn) -> LiveColumn {
        let planned = &self.table.columns[self.places[at]].holds;
        let has_affinity = has_affinity(self.table.dialect());
        let Definition { holds, is_unsized, .. } = &mut live.definition;
        *holds = match (&*holds, planned) {
            // A server would round a float on its way to a decimal.
            _ if *is_unsized && planned.is_float() && !has_affinity => Type::TEXT,
            _ if *is_unsized && planned.is_integer() => Type::Decimal(19, 0),
            _ if *is_unsized => planned.clone(),
            (Type::String(_), Type::String(_)) if has_affinity => Type::TEXT,
            (Type::Date, Type::Timestamp) if has_affinity => Type::Timestamp,
            (declared, _) if has_affinity && declared.is_number() && planned.is_number() => planned.clone(),
            _ => return live,
        };
        live
    }

    fn unchanged(live: &LiveTable, stored: &[Column], revision: u64) -> Self {
        let dialect = live.name.dialect();
        let meant = |(live, stored): (&LiveColumn, &Column)| Definition {
            holds: meant_type(dialect, &live.definition, &stored.ty).clone(),
            ..live.definition.clone()
        };
        let columns = live.columns.iter().zip(stored).map(meant).collect();
        Self {
            table: Table { name: live.name.clone(), columns, comment: None, revision },
            places: Vec::new(),
            statements: Vec::new(),
            retypings: Vec::new(),
            guards: Vec::new(),
            is_new: false,
            is_spare: false,
            migrating: None,
        }
    }

    /// Says whether the table gets more than columns such as `_rescued`, which pass any contract.
    fn evolve(&mut self, stored: &[Column], columns: &[Column], agreed: &[Column], is_foreign: bool) -> Result<bool> {
        let mut for_rescued = 0;
        let has_affinity = has_affinity(self.table.dialect());
        for column in columns {
            let Some(place) = stored.iter().position(|stored| stored.name == column.name) else {
                self.places.push(self.table.columns.len());
                let statements = self.table.add_column(column, agreed)?;
                for_rescued += if column.name == audit::RESCUED { statements.len() } else { 0 };
                self.statements.extend(statements);
                continue;
            };
            self.places.push(place);
            let definition = &mut self.table.columns[place];
            if definition.is_unsized && (column.annotations.any_number || has_numbers(&column.ty)) {
                definition.holds = column.ty.clone();
            } else if column.ty != stored[place].ty && !audit::is_audit(&column.name) {
                if has_affinity && (is_foreign || definition.primary_key) && column.ty.is_number() {
                    // As text, its numbers would compare wrongly there, or could not be moved.
                    definition.used_by.get_or_insert_with(|| "its key or its table's owner".into());
                }
                self.change(place, &stored[place], column)?;
            }
            if column.nullable && !column.key && !is_foreign && !stored[place].nullable {
                self.statements.extend(self.table.allow_nulls(place));
            }
        }
        Ok(self.statements.len() > for_rescued)
    }

    fn change(&mut self, place: usize, stored: &Column, column: &Column) -> Result<()> {
        let ty = &column.ty;
        let dialect = self.table.dialect();
        // Dates that SQLite goes on spelling without a time would not match a merge's new keys.
        let definition = &mut self.table.columns[place];
        definition.primary_key |= has_affinity(dialect) && column.key && definition.used_by.is_some();
        let old = definition.clone();
        let name = dialect.quote(&self.table.columns[place].name);
        let lost = match stored.ty.digits() {
            _ if stored.annotations.untyped => Some(format!("{name} IS NOT NULL")),
            Some((_, places)) if ty.is_float() && !ty.holds(&stored.ty) => {
                let too_great = format!("ABS({name}) >= 1e{}", FLOAT_DIGITS - places as i32);
                // A number of no declared size can have more places than it is taken to hold.
                let is_exact = !has_affinity(dialect) && !dialect.keeps_as_text(&stored.ty);
                Some(if is_exact { format!("{too_great} OR {name} <> ROUND({name}, {places})") } else { too_great })
            }
            _ => None,
        };
        let statements = if stored.annotations.untyped {
            self.table.retype_empty_column(place, ty)
        } else {
            self.table.widen_column(place, ty)
        }?;
        if let Some(lost) = lost.filter(|_| !statements.is_empty()) {
            let remedy = match dialect.spec().ddl().migration {
                Some(_) => {
                    format!("give it a type that holds them with {}", command(format!("migrate {}", Opt::Contract)))
                }
                None => format!("start the table afresh with {}", Opt::Mode.with("recreate")),
            };
            let error = Error::new(
                ErrorCode::TargetCannotChange,
                format!("the column `{}` has stored values that {ty} may not hold", stored.name),
            )
            .in_file(&self.table.name)
            .with_column(&stored.name)
            .with_hint(format!("change the column yourself, or {remedy}"));
            self.guards.push((first_row(&self.table.name, &format!(" WHERE {lost}")), error));
        }
        if !statements.is_empty() {
            let new = self.table.columns[place].clone();
            let is_replaced = self.table.takes_new_column(&old, &new, stored.annotations.untyped);
            self.statements.extend(statements.iter().cloned());
            self.retypings.push(Retyping { old, new, is_replaced, statements });
        }
        Ok(())
    }
}

/// The type that widens. Where the system lacks a type, that is the one that the column stands for.
fn meant_type<'a>(dialect: Dialect, live: &'a Definition, stored: &'a Type) -> &'a Type {
    let is_in_bytes = dialect.spec().types().varchar_counts_bytes && live.most_bytes.is_some();
    match (&live.holds, stored) {
        // Driftline declares four bytes for each character, so a column that it made grows before its bytes run out.
        (Type::String(Some(bytes)), Type::String(Some(chars))) if is_in_bytes => {
            if chars.saturating_mul(4) == *bytes {
                stored
            } else {
                &live.holds
            }
        }
        // Only SQLite takes longer text than a column declares.
        (Type::String(_), Type::String(_)) if !has_affinity(dialect) => &live.holds,
        (holds, _) if holds.holds(stored) => holds,
        _ => stored,
    }
}

/// Whether a column takes any value whatever its type, as in SQLite.
fn has_affinity(dialect: Dialect) -> bool {
    dialect.spec().types().affinity.is_some()
}

fn has_numbers(ty: &Type) -> bool {
    if let Type::List(item) = ty { item.is_number() } else { ty.is_number() }
}

/// Whether the contract gives a value where a source does not.
pub(crate) fn is_filled(column: &Column, agreed: &[Column]) -> bool {
    column.default.is_some() && agreed.iter().any(|agreed| agreed.name == column.name)
}

/// A contract's `key` rejects no repeat, so it is a primary key only for a merge. A source table's is one unless it is appended.
fn design(name: TableName, columns: &[Column], spec: &LoadSpec, agreed: &[Column]) -> Result<Table> {
    let mode = spec.mode;
    let is_mirror = mode != Mode::Append && !agreed.iter().any(|column| column.key);
    // It is declared only where it can be lifted again.
    let not_null = name.dialect().spec().ddl().drop_not_null.is_some();
    Table::design(
        name,
        columns,
        Rules { primary_key: (mode == Mode::Merge || is_mirror) && !spec.keeps_history, not_null, contract: agreed },
    )
}
