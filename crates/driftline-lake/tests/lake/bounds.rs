//! What a table's statistics say of each file.

use arrow::util::display::array_value_to_string;
use driftline_core::Column;
use driftline_core::target::TableFiles;

use crate::support::{Place, integers, parsed};

fn shown(files: &TableFiles, name: &str, ty: &str) -> Option<String> {
    let bounds = files.statistics().bounds(&Column::new(name, ty.parse().unwrap()))?;
    Some([bounds.least, bounds.greatest].map(|bound| array_value_to_string(&bound, 0).unwrap()).join(" .. "))
}

#[tokio::test]
async fn bounds_hold_every_value_in_the_type_that_is_asked_for() {
    let long = "z".repeat(70);
    let beyond = format!("a .. {}{{", "z".repeat(63));
    for (held, values, wanted, expected) in [
        ("int64", ["-9223372036854775807", "5"], "int64", Some("-9223372036854775807 .. 5")),
        ("int32", ["9", "10"], "decimal(12,2)", Some("9.00 .. 10.00")),
        ("int32", ["9", "10"], "string", None),
        ("decimal(30,2)", ["1", "12345678901234567890.01"], "decimal(30,2)", Some("1.00 .. 12345678901234567890.01")),
        ("float32", ["0.1", "1e30"], "float32", Some("0.1 .. 1e30")),
        ("float64", ["1", "NaN"], "float64", Some(" .. ")),
        ("string", ["a", &long], "string", Some(&beyond)),
        ("time", ["09:00:00", "09:00:00.5"], "time", Some("09:00:00 .. 09:00:00.500")),
        ("date", ["2024-01-01", "2024-01-02"], "timestamp", Some("2024-01-01T00:00:00 .. 2024-01-02T00:00:00")),
        (
            "timestamp",
            ["1969-12-31 23:59:59.9995"; 2],
            "timestamp",
            Some("1969-12-31T23:59:59.999 .. 1970-01-01T00:00:00"),
        ),
    ] {
        let place = Place::delta_in_memory();
        let mut load = place.begin().await.columns(&[("n", held)]);
        load.write(vec![parsed(held, &values.map(Some))], &[]).await.unwrap();
        let change = &load.commit.tables[0];
        let written = load.session.written_files(0, &change.columns, &change.written.data).unwrap().unwrap();
        load.land().await;
        let files = place.state().await.files.unwrap();
        assert_eq!(files.live, written.live);
        assert_eq!(shown(&files, "n", wanted).as_deref(), expected, "{held} as {wanted}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_has_bounds_wherever_it_stands_also_after_a_checkpoint() {
    let place = Place::delta_in_memory();
    let names: Vec<String> = (0..40).map(|index| format!("c{index}")).collect();
    for number in 0..21 {
        let mut load = place.begin().await.columns(&names.iter().map(|name| (&**name, "int64")).collect::<Vec<_>>());
        load.commit.tables[0].columns[39].key = true;
        load.write(vec![integers(&[number, 50]); 40], &[]).await.unwrap();
        load.land().await;
    }
    assert_eq!(place.files("checkpoint.parquet").await.len(), 1);
    let files = place.state().await.files.unwrap();
    assert_eq!(["c38", "c39"].map(|name| shown(&files, name, "int64").unwrap()), [" .. ", "0 .. 50"]);
}
