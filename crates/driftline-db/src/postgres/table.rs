//! A table, a view or a query that has been described, and the planning of its scans.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::{Column, Error, Result, Warning, WarningCode};
use serde::Deserialize;

use super::catalogue::{self, Attribute, Entry, RelationKind};
use super::changes::{self, Position};
use super::connection::Connection;
use super::field::{Field, fields};
use super::guard::{self, Guard};
use super::pieces::{self, Piece};
use super::scan::PgScan;
use super::snapshot::{Reader, Snapshot};
use super::wire::type_oid;
use super::{digests, logged};
use super::{errors, sql};
use crate::errors::{invalid_sql, source_changed};
use crate::in_order::InOrder;
use crate::{Bucketing, Digests, Rows};
use crate::{Listed, Relation, Scan, Selection, Since, Table};

#[derive(Debug)]
enum Origin {
    /// Its rows are in files of this database's.
    Stored(Listed, Entry),
    /// A view, a foreign table or a query.
    Derived(Piece),
}

#[derive(Debug)]
pub(super) struct PgTable {
    reader: Arc<Reader>,
    /// The snapshot in which it was described.
    snapshot: Arc<Snapshot>,
    origin: Origin,
    fields: Vec<Field>,
    columns: Vec<Column>,
}

impl PgTable {
    pub(super) async fn open(reader: &Arc<Reader>, snapshot: Arc<Snapshot>, relation: &Relation) -> Result<Self> {
        let money_places = snapshot.server.money_places;
        let describe = |connection: Arc<Connection>| async move {
            match relation {
                Relation::Table(table) => describe_table(&connection, table, money_places).await,
                Relation::Query(text) => describe_query(&connection, text, money_places).await,
            }
        };
        let (origin, fields) = reader.run(&snapshot, describe).await?;
        let columns = fields.iter().map(|field| field.column.clone()).collect();
        Ok(Self { reader: Arc::clone(reader), snapshot, origin, fields, columns })
    }

    /// Its measured types are not yet settled.
    async fn plan(&self, snapshot: Arc<Snapshot>, selection: &Selection) -> Result<PgScan> {
        let field = |at: &usize| self.fields.get(*at).ok_or_else(|| Error::internal("no such column was described"));
        let fields = selection.columns.iter().map(|at| field(at).cloned()).collect::<Result<_>>()?;
        let has_escapes = snapshot.locals().has_escapes;
        let filter = selection.filter.as_deref().map(|filter| sql::condition(filter, has_escapes)).transpose()?;
        let mut scan = PgScan::new(Arc::clone(&self.reader), snapshot, fields);
        scan.is_open_ended = filter.is_some();
        match &self.origin {
            Origin::Stored(table, entry) => self.plan_stored(&mut scan, table, entry, selection).await?,
            Origin::Derived(piece) => {
                scan.pieces = vec![piece.clone()];
                scan.is_open_ended = true;
            }
        }
        let cursor = match &selection.since {
            Some(Since::Value { column, least }) => changes::at_least(field(column)?, least),
            _ => None,
        };
        let buckets = match &selection.rows {
            Rows::InBuckets(buckets) => {
                digests::spelling(field(&buckets.column)?, buckets.bucketing, &scan).map(|sql| buckets.condition(&sql))
            }
            _ => None,
        };
        for piece in &mut scan.pieces {
            piece.conditions.extend(buckets.clone());
            if let Some(filter) = &filter {
                piece.conditions.push(filter.clone());
            }
            if let Some(cursor) = &cursor {
                piece.conditions.push(format!("({cursor})"));
            }
        }
        Ok(scan)
    }

    async fn plan_stored(&self, scan: &mut PgScan, table: &Listed, entry: &Entry, selection: &Selection) -> Result<()> {
        let snapshot = &scan.snapshot;
        let find_leaves = |connection: Arc<Connection>| async move {
            if !Arc::ptr_eq(snapshot, &self.snapshot) {
                let now = catalogue::table(&*connection, &table.schema, &table.name).await?;
                if now.as_ref() != Some(entry) {
                    let how = if now.is_some() { "altered" } else { "dropped or renamed" };
                    return Err(guard::changed(&*connection, &table.to_string(), how));
                }
            }
            pieces::leaves(&connection, &snapshot.server, entry.oid).await
        };
        let leaves = self.reader.run(snapshot, find_leaves).await?;
        let mut changes = None;
        if self.tracks_changes() {
            let files = leaves.iter().filter_map(pieces::Leaf::file).collect();
            let position = Position::new(&snapshot.visibility, &scan.fields, selection.filter.as_deref(), files);
            if let Some(Since::Position(earlier)) = &selection.since {
                match position.since(earlier) {
                    Ok(found) => changes = Some(found),
                    Err(why) => {
                        let text = format!("all rows are read, as {why}");
                        scan.warnings.push(Warning::new(WarningCode::CursorUnusable, text));
                    }
                }
            }
            let is_settled = !scan.fields.iter().any(Field::follows_catalogue);
            scan.basis = (is_settled && leaves.iter().all(|leaf| leaf.file().is_some())).then(|| position.basis());
            scan.position = Some(serde_json::to_string(&position).map_err(Error::internal)?);
        }
        if entry.has_heirs {
            let text = "only its own rows are read: the tables that inherit from it are tables apart";
            scan.warnings.push(Warning::new(WarningCode::SourceCaveat, text));
        }
        scan.is_open_ended |= leaves.iter().any(|leaf| leaf.is_foreign);
        let whole = || Piece::for_lookups(table, entry, &leaves);
        scan.pieces = match &selection.rows {
            Rows::Logged(changes) => logged::pieces(&whole(), &self.fields, &selection.columns, changes)?,
            Rows::Given(rows) => logged::given(&whole(), scan.fields.iter().zip(0..), rows.iter()),
            Rows::All | Rows::InBuckets(_) => {
                Piece::of_table(table, entry, &leaves, changes.as_ref(), &snapshot.server)
            }
        };
        Ok(())
    }
}

#[async_trait]
impl Table for PgTable {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    async fn scan(&self, selection: &Selection) -> Result<Arc<dyn Scan>> {
        let plan = |snapshot| async move { self.plan(snapshot, selection).await?.settle_types(selection).await };
        let scan = Arc::new(self.reader.with_snapshot(plan).await?);
        let is_ordered = match &selection.rows {
            Rows::Logged(changes) => !changes.versions.is_empty(),
            rows => matches!(rows, Rows::Given(_)),
        };
        Ok(if is_ordered { Arc::new(InOrder { first: Vec::new(), rest: scan }) } else { scan })
    }

    async fn digests(&self, selection: &Selection, column: usize, finest: Bucketing) -> Result<Option<Digests>> {
        let find = |snapshot| async move {
            digests::find(&self.plan(snapshot, selection).await?, &self.fields[column], finest).await
        };
        self.reader.with_snapshot(find).await
    }

    fn tracks_changes(&self) -> bool {
        matches!(&self.origin, Origin::Stored(_, entry) if entry.is_readable && entry.kind != RelationKind::MaterializedView)
    }
}

async fn describe_table(connection: &Connection, table: &Listed, money_places: u8) -> Result<(Origin, Vec<Field>)> {
    let missing = || {
        source_changed(format!("{table} does not exist"))
            .in_file(connection.address())
            .with_field("table", table)
            .with_hint("it may have been dropped or renamed")
    };
    let entry = catalogue::table(connection, &table.schema, &table.name).await?.ok_or_else(missing)?;
    let is_table = matches!(entry.kind, RelationKind::Table | RelationKind::Partitioned);
    let fields = fields(connection, &entry.attributes, money_places, is_table).await?;
    let origin = match entry.kind {
        RelationKind::View | RelationKind::Foreign => {
            let from = format!("only {}", sql::qualified(&table.schema, &table.name));
            derived(table.to_string(), format!("select * from {from}"), from, &fields)
        }
        _ => Origin::Stored(table.clone(), entry),
    };
    Ok((origin, fields))
}

async fn describe_query(connection: &Connection, text: &str, money_places: u8) -> Result<(Origin, Vec<Field>)> {
    let query = sql::subquery(text, connection.locals.has_escapes)?;
    let select = format!("select * from {query} as query");
    let statement = connection.client.prepare(&select).await;
    let statement =
        statement.map_err(|error| errors::explain_in_query(&error, &select).in_file(connection.address()))?;
    if !statement.params().is_empty() {
        return Err(invalid_sql("the query has a parameter, such as $1").with_hint("write its value instead"));
    }
    let attributes = attributes(connection, statement.columns()).await?;
    let mut fields = fields(connection, &attributes, money_places, false).await?;
    // A filter can use the first column of each name.
    let mut taken = HashSet::new();
    for (at, field) in fields.iter_mut().enumerate() {
        if !taken.insert(field.name.clone()) {
            field.name = sql::identifier(&format!("driftline column {at}"));
        }
    }
    let names = fields.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(", ");
    Ok((derived("a table of the query's".into(), select, format!("{query} as query ({names})"), &fields), fields))
}

/// The columns of a statement that has been prepared. Only their names and types are known.
async fn attributes(connection: &Connection, columns: &[tokio_postgres::Column]) -> Result<Vec<Attribute>> {
    const NAMES: &str = "select format_type(t, m) as name from rows from (
                             pg_catalog.unnest($1::oid[]), pg_catalog.unnest($2::int4[])) as given (t, m)";
    #[derive(Deserialize)]
    struct Row {
        name: String,
    }
    let (oids, modifiers): (Vec<_>, Vec<_>) = columns.iter().map(|c| (type_oid(c), c.type_modifier())).unzip();
    let names = connection.rows::<Row>(NAMES, &[&oids, &modifiers]).await?;
    let attribute = |(column, row): (&tokio_postgres::Column, Row)| Attribute {
        name: column.name().into(),
        type_oid: type_oid(column),
        modifier: column.type_modifier(),
        type_name: row.name,
        ..Attribute::default()
    };
    Ok(columns.iter().zip(names).map(attribute).collect())
}

fn derived(shown: String, select: String, from: String, fields: &[Field]) -> Origin {
    let columns = fields.iter().map(|field| (field.column.name.clone(), field.base_oid)).collect();
    Origin::Derived(Piece::whole(Guard::Derived { shown, select, columns }, from))
}
