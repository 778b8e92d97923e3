//! Names, limits and refusals.

use driftline_core::{Column, ErrorCode, Type};
use driftline_ddl::Dialect::{self, Db2, Hive, Mssql, Mysql, Oracle, Postgres, Redshift, Snowflake, Sqlite};
use driftline_ddl::{Rules, Table, TableName};

use crate::samples::{column, design, fees, ty};

fn types(table: &Table) -> Vec<&str> {
    table.columns.iter().map(|column| column.sql_type.as_str()).collect()
}

#[test]
fn table_names_are_read_as_typed() {
    for (dialect, typed, sql) in [
        (Postgres, "Stg.Customers", r#""stg"."customers""#),
        (Postgres, r#"dw . "Stg"."a.""b""#, r#""dw"."Stg"."a.""b""#),
        (Oracle, "stg.order", r#""STG"."ORDER""#),
        (Mssql, "[a]]b].t; drop table u", "[a]]b].[t; drop table u]"),
        (Mysql, "`a``b`.T", "`a``b`.`T`"),
    ] {
        assert_eq!(TableName::parse(dialect, typed).unwrap().to_string(), sql);
    }
    for typed in ["", "a.", ".a", "a.b.c", "\"a", "\"a\"b", "\"\""] {
        assert_eq!(TableName::parse(Mysql, typed).unwrap_err().code(), ErrorCode::InvalidOption, "{typed}");
    }
    let name = TableName::parse(Snowflake, "dw.stg.pay").unwrap().with_suffix("_body");
    assert_eq!((name.database(), name.schema(), name.name()), (Some("DW"), Some("STG"), "PAY_BODY"));
    assert_eq!(name.beside("_driftline_loads").to_string(), r#""DW"."STG"."_DRIFTLINE_LOADS""#);
}

#[test]
fn long_names_are_shortened_for_good() {
    let name = |dialect: Dialect, name: &str| dialect.column_name(&Column::new(name, Type::TEXT));
    assert_eq!(name(Postgres, &"a".repeat(63)), "a".repeat(63));
    assert_eq!(name(Postgres, &"é".repeat(32)), "é".repeat(27) + "_38605f56");
    assert_eq!(name(Mysql, &"é".repeat(64)), "é".repeat(64));
    for &dialect in Dialect::ALL {
        let [one, two] = ["1", "2"].map(|end| name(dialect, &("n".repeat(300) + end)));
        assert!(one != two && dialect.fold(&one) == one && (one.len() <= 255 || dialect == Sqlite));
    }
}

#[test]
fn a_db_name_is_folded_unless_quoted_and_may_not_collide() {
    let named = |db_name: &str| column("a", "int32", |it| it.db_name = Some(db_name.into()));
    assert_eq!(Db2.column_name(&named("CustNo")), "CUSTNO");
    assert_eq!(Db2.column_name(&named("\"CustNo\"")), "CustNo");
    assert!(design(Mssql, &[named("no"), named("NO")]).unwrap_err().to_string().contains("`no` and `NO`"));
}

#[test]
fn text_leaves_a_sized_type_before_that_would_cut_it() {
    for (dialect, longest, expected) in [
        (Mssql, 2000, ["NVARCHAR(4000)", "NVARCHAR(MAX)"]),
        (Oracle, 1000, ["VARCHAR2(1000 CHAR)", "CLOB"]),
        (Db2, 8168, ["VARCHAR(32672)", "CLOB(1G)"]),
        (Redshift, 16_383, ["VARCHAR(65532)", "VARCHAR(65535)"]),
        (Postgres, 10_485_760, ["VARCHAR(10485760)", "TEXT"]),
    ] {
        let columns = [longest, longest + 1].map(|chars| Column::new(format!("c{chars}"), Type::String(Some(chars))));
        assert_eq!(types(&design(dialect, &columns).unwrap()), expected);
    }
}

#[test]
fn a_key_is_bounded_only_when_it_is_declared() {
    let key = |name, spelled| column(name, spelled, |it| (it.key, it.nullable) = (true, false));
    let columns = [key("a", "string"), key("b", "binary"), key("c", "int64")];
    let table = design(Mssql, &columns).unwrap();
    assert_eq!(types(&table), ["NVARCHAR(218)", "VARBINARY(439)", "BIGINT"]);
    assert_eq!((&table.columns[0].holds, table.columns[1].most_bytes), (&ty("string(109)"), Some(439)));
    let loose = Table::design(table.name, &columns, Rules::default()).unwrap();
    assert_eq!(types(&loose), ["NVARCHAR(MAX)", "VARBINARY(MAX)", "BIGINT"]);
    assert!(!loose.create()[0].contains("NOT NULL") && !loose.create()[0].contains("PRIMARY"));
    assert!(design(Mysql, &[key("a", "string(769)")]).unwrap_err().to_string().contains("the key (a) is too long"));
}

#[test]
fn too_wide_a_table_is_refused() {
    let columns = |count, spelled| (0..count).map(|n| Column::new(format!("c{n}"), ty(spelled))).collect::<Vec<_>>();
    assert!(design(Mysql, &columns(400, "string")).unwrap_err().to_string().contains("a row can take"));
    let mut table = design(Oracle, &columns(1000, "int32")).unwrap();
    let error = table.add_column(&Column::new("more", Type::Date), &[]).unwrap_err();
    assert!(error.to_string().contains("1001 columns, and the limit is 1000") && table.columns.len() == 1000);
}

#[test]
fn a_db_type_comes_only_from_a_contract_and_only_as_a_type() {
    let chosen = |dialect, spelled, db_type: &str| {
        let columns = [column("a", spelled, |it| it.db_type = Some(db_type.into()))];
        let table = design(dialect, &columns).unwrap();
        assert_ne!(table.columns[0].sql_type, db_type);
        let table = Table::design(table.name, &columns, Rules { contract: &columns, ..Rules::default() });
        table.map(|mut table| table.columns.remove(0).sql_type)
    };
    for db_type in ["uuid", "CHAR(8)", "varchar2(8 CHAR)", "interval day(3) to second(0)", "citext[]"] {
        assert_eq!(chosen(Postgres, "string(8)", db_type).unwrap(), db_type);
    }
    for narrower in ["char(4)", "VARCHAR"] {
        assert_eq!(chosen(Postgres, "string(8)", narrower).unwrap(), "VARCHAR(8)");
    }
    assert_eq!(chosen(Sqlite, "decimal(20,2)", "NUMERIC(20,2)").unwrap(), "TEXT");
    for unfit in
        ["int); drop table t; --", "int, b int", "int primary key", "unique", "int(1", "int(a)", "int--", "a(1))"]
    {
        assert_eq!(chosen(Postgres, "int32", unfit).unwrap_err().code(), ErrorCode::InvalidContract, "{unfit}");
    }
}

#[test]
fn a_default_that_is_no_value_is_left_out() {
    for (spelled, default) in
        [("timestamp", "now()"), ("string", "uuid()"), ("int32", "1); --"), ("int16", "70000"), ("string(2)", "abc")]
    {
        let table = design(Postgres, &[column("a", spelled, |it| it.default = Some(default.into()))]).unwrap();
        assert_eq!(table.columns[0].default, None, "{default}");
    }
    let long = [column("a", "string", |it| it.default = Some("x".repeat(253)))];
    assert_eq!([Db2, Oracle].map(|it| design(it, &long).unwrap().columns[0].default.is_some()), [false, true]);
}

#[test]
fn a_column_that_holds_the_type_is_left_alone() {
    for (dialect, index, wider) in
        [(Postgres, 2, "string(9)"), (Sqlite, 9, "decimal(20,6)"), (Hive, 1, "string"), (Mysql, 0, "string")]
    {
        assert_eq!(fees(dialect).widen_column(index, &ty(wider)).unwrap(), [""; 0], "{dialect}");
    }
}

#[test]
fn a_change_that_cannot_be_made_says_why() {
    let key = |spelled| [column("id", spelled, |it| it.key = true)];
    for (mut table, index, wider, why) in [
        (design(Redshift, &key("int32")).unwrap(), 0, "int64", "part of the primary key"),
        (design(Mssql, &key("decimal(9,0)")).unwrap(), 0, "decimal(12,0)", "part of the primary key"),
        (fees(Mssql), 8, "string", "would not keep the values"),
        (fees(Postgres), 2, "int64", "would not keep the values"),
    ] {
        let before = table.clone();
        assert!(table.widen_column(index, &ty(wider)).unwrap_err().to_string().contains(why) && table == before);
    }
}
