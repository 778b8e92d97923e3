//! Has the database count a table's rows by the file that they came from.

use driftline_core::census::Census;
use driftline_core::{Error, ErrorCode, Result, audit};
use driftline_db::Warehouse;

use crate::snapshot::Snapshot;
use crate::sql::number;

pub(crate) async fn census(database: &dyn Warehouse, snapshot: &Snapshot, index: usize) -> Result<Census> {
    let mut census = Census::default();
    let (Some(live), Some(columns)) = (&snapshot.tables[index].live, &snapshot.state.tables[index].columns) else {
        return Ok(census);
    };
    let dialect = database.dialect();
    let name_of = |wanted: &str| {
        let place = columns.iter().position(|column| column.name == wanted)?;
        Some(dialect.quote(&live.columns[place].definition.name))
    };
    let groups: Vec<String> = [audit::LOAD_ID, audit::SOURCE_FILE].into_iter().map_while(name_of).collect();
    let count = dialect.spec().dml().count;
    let query = match groups.join(", ") {
        list if list.is_empty() => format!("SELECT {count}(*) FROM {}", live.name),
        list => format!("SELECT {count}(*), {list} FROM {} GROUP BY {list}", live.name),
    };
    for row in database.query(&query).await? {
        let uncounted = || Error::new(ErrorCode::DatabaseFailed, "its rows could not be counted").in_file(&live.name);
        let rows = number(row.first()).ok_or_else(uncounted)?;
        census.add(number(row.get(1)), row.get(2).and_then(Option::as_deref), rows.cast_signed());
    }
    Ok(census)
}
