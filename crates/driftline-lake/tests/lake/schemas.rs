//! Types, names and statistics in a Delta table.

use std::sync::Arc;

use arrow::array::{AsArray, ListArray, new_null_array};
use arrow::datatypes::Time64MicrosecondType;
use driftline_core::target::Removal;
use driftline_core::{Type, audit};
use serde_json::{Value, json};

use crate::support::{OPTIONS, Place, integers, parsed};

#[tokio::test]
async fn bounds_are_exact_or_wider_or_absent() {
    let long = "z".repeat(63) + "\u{10FFFF}tail";
    let cases = [
        ("money", "decimal(38,2)", [Some("-0.05"), Some("123456789012345678901234567890.01")]),
        ("at", "timestamp", [Some("1969-12-31T23:59:59.9995"), Some("2024-01-01T00:00:00.000001")]),
        ("utc", "timestamptz", [Some("2024-01-01T01:00:00+01:00"), None]),
        ("day", "date", [Some("2024-02-29"), Some("0001-01-01")]),
        ("a.b c", "string", [Some("a"), Some(&*long)]),
        ("nan", "float64", [Some("1"), Some("NaN")]),
        ("inf", "float64", [Some("1"), Some("inf")]),
        ("single", "float32", [Some("0.1"), None]),
        ("none", "int32", [None, None]),
    ];
    let place = Place::delta_on_disk();
    let mut load = place.begin().await.columns(&cases.map(|(name, ty, _)| (name, ty)));
    load.write(cases.iter().map(|(_, ty, values)| parsed(ty, values)).collect(), &[]).await.unwrap();
    load.land().await;

    let text = place.action(0, "add").await["stats"].as_str().unwrap().to_owned();
    assert!(text.contains(r#""money":123456789012345678901234567890.01"#), "{text}");
    let stats: Value = serde_json::from_str(&text).unwrap();
    let bounds = |name: &str| json!([stats["minValues"][name], stats["maxValues"][name]]);
    assert_eq!(bounds("at"), json!(["1969-12-31T23:59:59.999", "2024-01-01T00:00:00.001"]));
    assert_eq!(bounds("utc"), json!(["2024-01-01T00:00:00.000Z", "2024-01-01T00:00:00.000Z"]));
    assert_eq!(bounds("day"), json!(["0001-01-01", "2024-02-29"]));
    assert_eq!(bounds("a.b c"), json!(["a", "z".repeat(62) + "{"]));
    assert!(text.contains(r#""single":0.10000000149011612"#), "{text}");
    assert!(["nan", "inf", "none"].iter().all(|name| bounds(name) == json!([null, null])), "{text}");
    assert_eq!((&stats["numRecords"], &stats["nullCount"]["none"]), (&json!(2), &json!(2)));
}

#[tokio::test]
async fn load_ids_are_known_however_wide_the_table() {
    let names: Vec<_> = (0..40).map(|index| format!("c{index}")).chain([audit::LOAD_ID.into()]).collect();
    let place = Place::delta_in_memory();
    let mut load = place.begin().await.columns(&names.iter().map(|name| (&**name, "int64")).collect::<Vec<_>>());
    load.write(vec![integers(&[7, 3]); names.len()], &[]).await.unwrap();
    load.land().await;
    assert_eq!(place.state().await.files.unwrap().live[0].load_ids, Some((3, 7)));
}

#[tokio::test]
async fn times_are_stored_as_text() {
    let place = Place::delta_in_memory();
    let mut load = place.begin().await.columns(&[("at", "time"), ("all", "list<time>")]);
    let columns = load.commit.tables[0].columns.clone();
    let list = ListArray::from_iter_primitive::<Time64MicrosecondType, _, _>([Some([Some(1)])]);
    load.write(vec![parsed("time", &[Some("23:59:01.5")]), Arc::new(list)], &[]).await.unwrap();
    load.land().await;
    let batch = place.batches().await.remove(0);
    assert_eq!(batch.column(0).as_string::<i32>().value(0), "23:59:01.500");
    assert_eq!(batch.column(1).as_list::<i32>().values().as_string::<i32>().value(0), "00:00:00.000001");
    assert_eq!(place.state().await.columns, Some(columns));
}

#[tokio::test]
async fn the_first_timestamp_without_a_zone_upgrades_the_protocol() {
    let place = Place::delta_in_memory();
    place.load("a.csv", &[1], &[]).await;
    for _ in 0..2 {
        place.begin().await.columns(&[("n", "int64"), ("deep", "list<struct<at: timestamp>>")]).land().await;
    }
    assert_eq!(place.action(0, "protocol").await["minReaderVersion"], 1);
    assert_eq!(place.action(1, "protocol").await["readerFeatures"], json!(["timestampNtz"]));
    assert_eq!(place.action(1, "metaData").await["id"], place.action(0, "metaData").await["id"]);
    assert!(place.action(2, "protocol").await.is_null() && place.action(2, "metaData").await.is_null());
}

#[tokio::test]
async fn a_column_may_change_its_type_when_its_files_are_replaced() {
    let place = Place::delta_in_memory();
    let mut load = place.begin().await.columns(&[("n", "string")]);
    load.write(vec![parsed("string", &[Some("x")])], &[]).await.unwrap();
    load.land().await;
    let mut load = place.begin().await.file("a.csv", &[1], &[]).await;
    load.commit.tables[0].removed = Removal::Everything;
    load.land().await;
    assert_eq!((place.numbers().await, &place.state().await.columns.unwrap()[0].ty), (vec![1], &Type::Int64));
}

#[tokio::test]
async fn what_readers_would_refuse_is_refused_by_name() {
    let nested = |levels| format!("{}int64{}", "struct<a: ".repeat(levels), ">".repeat(levels));
    let place = Place::delta_in_memory();
    for (columns, words) in [
        (&[("Id", "int64"), ("ID", "int64")][..], "both `Id` and `ID`"),
        (&[("s", "list<struct<a: date, A: date>>")], "column `s` has both `a` and `A`"),
        (&[("deep", &*nested(41))], "column `deep` nests more than the 40 levels"),
    ] {
        let mut load = place.begin().await.columns(columns);
        let error = load.session.sink(0, &load.commit.tables[0].columns, OPTIONS).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(load.commit().await.unwrap_err(), error);
    }
    let mut load = place.begin().await.columns(&[("deep", &nested(40))]);
    load.write(vec![new_null_array(&load.commit.tables[0].columns[0].ty.to_arrow(), 1)], &[]).await.unwrap();
    load.land().await;
    assert_eq!(place.batches().await[0].num_rows(), 1);
}
