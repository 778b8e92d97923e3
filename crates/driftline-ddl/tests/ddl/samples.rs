//! One table with every type, and the changes that it goes through.

use driftline_core::{Column, Type};
use driftline_ddl::{Dialect, Rules, Table, TableName};

pub(crate) const STRICT: Rules = Rules { primary_key: true, not_null: true, contract: &[] };
pub(crate) const AWKWARD: &str = r"O'Neil\'); drop table t; -- */ ${x} é";

pub(crate) fn ty(text: &str) -> Type {
    text.parse().unwrap()
}

pub(crate) fn column(name: &str, spelled: &str, change: impl FnOnce(&mut Column)) -> Column {
    let mut column = Column::new(name, ty(spelled));
    change(&mut column);
    column
}

pub(crate) fn design(dialect: Dialect, columns: &[Column]) -> driftline_core::Result<Table> {
    Table::design(TableName::parse(dialect, "fees")?, columns, STRICT)
}

pub(crate) fn fees(dialect: Dialect) -> Table {
    let with_default = |name, spelled, default: &str| column(name, spelled, |it| it.default = Some(default.into()));
    let columns = [
        column("order", "string", |it| it.key = true),
        column("code", "string(4)", |it| {
            it.nullable = false;
            it.default = Some("none".into());
            it.comment = Some(AWKWARD.into());
        }),
        with_default("note", "string", AWKWARD),
        with_default("paid", "boolean", "yes"),
        with_default("small", "int16", "-7"),
        column("count", "int32", |it| it.comment = Some("Parcels".into())),
        with_default("_2nd", "int64", "nextval('s')"),
        with_default("ratio", "float32", "0.5"),
        with_default("weight", "float64", "NaN"),
        with_default("fee", "decimal(9,2)", "4.2"),
        with_default("huge", "decimal(38,31)", "0.1234567890123456789012345678901"),
        column("photo", "binary", |_| ()),
        column("due", "date", |it| (it.default, it.pattern) = (Some("02/01/2031".into()), Some("dd/MM/yyyy".into()))),
        with_default("opens", "time", "09:30:00.25"),
        with_default("seen", "timestamp", "2031-01-02 03:04:05.123456"),
        with_default("sent", "timestamptz", "2031-01-02 04:04:05+01:00"),
        with_default("extra", "json", "{}"),
        column("tags", "list<int32>", |_| ()),
        column("place", r#"struct<town: string, "post code": string(8)>"#, |_| ()),
    ];
    Table { comment: Some("What's owed".into()), ..design(dialect, &columns).unwrap() }
}

/// Adds a column to [`fees`], and changes the types of others in each way that there is.
pub(crate) fn changes(table: &mut Table) -> Vec<String> {
    let added = column("region", "string", |it| {
        it.nullable = false;
        it.default = Some("north".into());
        it.comment = Some("Added".into());
    });
    let mut statements = table.add_column(&added, &[]).unwrap();
    for (index, wider) in [(1, "string(8)"), (1, "string"), (4, "int32"), (5, "decimal(12,2)"), (9, "decimal(11,4)")] {
        statements.extend(table.widen_column(index, &ty(wider)).unwrap());
    }
    if table.dialect() == Dialect::Snowflake {
        assert!(table.widen_column(12, &Type::Timestamp).unwrap_err().to_string().contains("would lose its default"));
        table.columns[12].default = None;
    }
    statements.extend(table.widen_column(12, &Type::Timestamp).unwrap());
    statements.extend(table.retype_empty_column(19, &Type::Int64).unwrap());
    statements
}

pub(crate) fn script(statements: &[String]) -> String {
    statements.iter().map(|statement| format!("{};\n", statement.trim_end_matches(';'))).collect()
}
