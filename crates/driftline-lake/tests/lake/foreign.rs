//! Delta tables that other programs made.

use arrow::datatypes::DataType;
use driftline_core::target::Removal;
use driftline_core::{Error, ErrorKind};
use serde_json::{Value, json};

use crate::support::{Load, OPTIONS, Place, parsed};

fn field(name: &str, ty: impl Into<Value>, nullable: bool, metadata: Value) -> Value {
    json!({"name": name, "type": ty.into(), "nullable": nullable, "metadata": metadata})
}

/// A table of one file. `changes` may give its `protocol`, `fields`, `partitionColumns` and `configuration`.
async fn table(changes: Value) -> Place {
    let or = |key: &str, usual: Value| changes.get(key).cloned().unwrap_or(usual);
    let fields = or("fields", json!([field("n", "long", true, json!({})), field("day", "date", true, json!({}))]));
    let actions = [
        json!({"protocol": or("protocol", json!({"minReaderVersion": 1, "minWriterVersion": 4}))}),
        json!({"metaData": {
            "id": "theirs",
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json!({"type": "struct", "fields": fields}).to_string(),
            "partitionColumns": or("partitionColumns", json!([])),
            "configuration": or("configuration", json!({})),
        }}),
        json!({"add": {
            "path": "day=a%2520b/old.parquet",
            "partitionValues": or("partitionValues", json!({})),
            "size": 9,
            "modificationTime": 0,
            "dataChange": true,
        }}),
    ];
    let place = Place::delta_in_memory();
    place.put(&format!("_delta_log/{:020}.json", 0), actions.map(|action| action.to_string()).join("\n")).await;
    place
}

async fn begin_with_its_columns(place: &Place) -> Load {
    let mut load = place.begin().await;
    load.commit.tables[0].columns = load.session.state().tables[0].columns.clone().unwrap();
    load
}

fn assert_refused(error: &Error, kind: ErrorKind, words: &str) {
    assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
}

#[tokio::test]
async fn its_own_types_and_not_null_are_respected() {
    let place = table(json!({"fields": [field("tiny", "byte", false, json!({"theirs": 1}))]})).await;
    let mut load = begin_with_its_columns(&place).await;
    for (value, words) in [(Some("300"), "column `tiny` does not fit"), (None, "`tiny` is NOT NULL")] {
        assert_refused(&load.write(vec![parsed("int16", &[value])], &[]).await.unwrap_err(), ErrorKind::Data, words);
    }
    load.write(vec![parsed("int16", &[Some("7")])], &[]).await.unwrap();
    load.land().await;
    assert_eq!(place.batches().await[0].column(0).data_type(), &DataType::Int8);
    assert!(place.state().await.foreign && place.action(1, "metaData").await.is_null());

    let mut load = place.begin().await.file("a.csv", &[1], &[]).await.columns(&[("tiny", "int16"), ("n", "int64")]);
    assert_refused(&load.commit().await.unwrap_err(), ErrorKind::Data, "`tiny` is NOT NULL");
    place.begin().await.columns(&[("tiny", "int16"), ("at", "timestamp")]).land().await;
    let schema = place.action(2, "metaData").await["schemaString"].as_str().unwrap().to_owned();
    assert!(schema.contains(r#""type":"byte","nullable":false"#) && schema.contains(r#""theirs":1"#), "{schema}");
    assert!(place.action(2, "protocol").await["writerFeatures"].to_string().contains("changeDataFeed"));
}

#[tokio::test]
async fn a_wider_struct_keeps_its_rules() {
    let list = json!({"type": "array", "elementType": "integer", "containsNull": false});
    let fields = [field("a", "integer", false, json!({"theirs": 1})), field("b", list, true, json!({}))];
    let place =
        table(json!({"fields": [field("s", json!({"type": "struct", "fields": fields}), true, json!({}))]})).await;
    place.begin().await.columns(&[("s", "struct<a: int64, b: list<int64>, c: date>")]).land().await;
    let schema: Value =
        serde_json::from_str(place.action(1, "metaData").await["schemaString"].as_str().unwrap()).unwrap();
    let fields = &schema["fields"][0]["type"]["fields"];
    assert_eq!(fields[0], field("a", "long", false, json!({"theirs": 1})));
    assert_eq!(fields[1]["type"], json!({"type": "array", "elementType": "long", "containsNull": false}));
    assert_eq!(fields[2], field("c", "date", true, json!({})));
}

#[tokio::test]
async fn a_partitioned_table_opens() {
    let place = table(json!({"partitionColumns": ["day"], "partitionValues": {"day": "2024-01-02"}})).await;
    let state = place.state().await;
    let files = state.files.unwrap();
    assert!(state.has_rows && files.partition_columns == ["day"]);
    assert_eq!(files.live[0].partition_values, [Some("2024-01-02".into())]);
    assert_eq!(files.live[0].path.as_ref(), "all/table/day=a%20b/old.parquet");
}

#[tokio::test]
async fn what_we_cannot_honour_in_writing_is_refused_by_name() {
    let generated = field("n", "long", true, json!({"delta.generationExpression": "1"}));
    let map = json!({"type": "map", "keyType": "string", "valueType": "long", "valueContainsNull": true});
    let features = json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["inCommitTimestamp"]});
    for (changes, words) in [
        (json!({"configuration": {"delta.constraints.positive": "n > 0"}}), "constraint `positive`"),
        (json!({"fields": [generated]}), "generation expression on column `n`"),
        (json!({"fields": [field("tags", map, true, json!({}))]}), "column `tags`"),
        (json!({"protocol": features}), "`inCommitTimestamp`"),
    ] {
        let load = begin_with_its_columns(&table(changes).await).await;
        assert_refused(
            &load.session.sink(0, &load.commit.tables[0].columns, OPTIONS).unwrap_err(),
            ErrorKind::WrongCall,
            words,
        );
    }
}

#[tokio::test]
async fn an_append_only_table_loses_no_file() {
    let place = table(json!({"configuration": {"delta.appendOnly": "true"}})).await;
    let mut load = begin_with_its_columns(&place).await;
    load.commit.tables[0].removed = Removal::Everything;
    assert_refused(&load.commit().await.unwrap_err(), ErrorKind::WrongCall, "append-only");
}

#[tokio::test]
async fn what_we_cannot_read_is_refused_by_name() {
    let needing = |feature: &str| {
        let reader = [feature];
        let writer = [feature];
        json!({"protocol": {
            "minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": reader, "writerFeatures": writer,
        }})
    };
    let physical = json!({"delta.columnMapping.id": 1, "delta.columnMapping.physicalName": "col-1"});
    let mapped = json!({
        "protocol": {"minReaderVersion": 2, "minWriterVersion": 5},
        "configuration": {"delta.columnMapping.mode": "name", "delta.columnMapping.maxColumnId": "1"},
        "fields": [field("n", "long", true, physical)],
    });
    for (changes, words) in [
        (needing("deletionVectors"), "deletion vectors"),
        (needing("timeTravel"), "timeTravel"),
        (mapped, "column mapping"),
    ] {
        assert_refused(&table(changes).await.target.open().await.err().unwrap(), ErrorKind::WrongCall, words);
    }
}
