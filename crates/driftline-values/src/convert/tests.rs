use arrow::array::*;
use arrow::datatypes::{Field, Int32Type, Int64Type, i256};
use arrow::util::display::array_value_to_string;

use super::*;

/// The converted values, with `!` for a misfit and nothing for a null.
fn converted(array: impl Array + 'static, to: &str) -> String {
    let to = to.parse::<Type>().unwrap();
    let mut misfits = Vec::new();
    let result = convert(&(Arc::new(array) as ArrayRef), &to, &mut misfits).unwrap();
    assert_eq!(*result.data_type(), to.to_arrow());
    assert!(misfits.iter().all(|misfit| result.is_null(misfit.row)));
    let show = |row| match misfits.iter().any(|misfit| misfit.row == row) {
        true => "!".into(),
        false => array_value_to_string(&result, row).unwrap(),
    };
    (0..result.len()).map(show).collect::<Vec<_>>().join("|")
}

fn cents(values: Vec<i128>) -> Decimal128Array {
    Decimal128Array::from(values).with_precision_and_scale(30, 2).unwrap()
}

#[test]
fn exact_numbers_are_never_rounded_or_wrapped() {
    assert_eq!(converted(UInt64Array::from(vec![Some(7), None, Some(u64::MAX)]), "int64"), "7||!");
    assert_eq!(converted(Int64Array::from(vec![-32_768, 32_768]), "int16"), "-32768|!");
    assert_eq!(converted(cents(vec![150, 155, 100_000]), "decimal(4,1)"), "1.5|!|!");
    assert_eq!(converted(cents(vec![-200, 250]), "int32"), "-2|!");
    let wide = Decimal256Array::from(vec![i256::from(1500), i256::from(1)]).with_precision_and_scale(60, 3).unwrap();
    assert_eq!(converted(wide, "decimal(5,1)"), "1.5|!");
    let hundreds = Decimal128Array::from(vec![12]).with_precision_and_scale(4, -2).unwrap();
    assert_eq!(converted(hundreds, "int32"), "1200");
}

#[test]
fn floats_must_print_as_the_same_number() {
    assert_eq!(converted(Int64Array::from(vec![1 << 53, (1 << 53) + 1, 1 << 62]), "float64"), "9007199254740992.0|!|!");
    assert_eq!(converted(cents(vec![10, 0]), "float64"), "0.1|0.0");
    assert_eq!(converted(cents(vec![10, 0, 1_677_721_700]), "float32"), "0.1|0.0|!");
    assert_eq!(converted(Float32Array::from(vec![0.1, f32::NAN, f32::NEG_INFINITY]), "float64"), "0.1|NaN|-inf");
    assert_eq!(converted(Float64Array::from(vec![0.1, 0.1 + 0.2, 1e300]), "float32"), "0.1|!|!");
    assert_eq!(converted(Float64Array::from(vec![2.0, 2.5, f64::NAN]), "int64"), "2|!|!");
}

#[test]
fn times_keep_every_digit_and_their_zone() {
    assert_eq!(converted(Date32Array::from(vec![1, i32::MAX]), "timestamp"), "1970-01-02T00:00:00|!");
    assert_eq!(converted(TimestampSecondArray::from(vec![-86_400, 1]), "date"), "1969-12-31|!");
    assert_eq!(converted(Time64NanosecondArray::from(vec![2000, 2001]), "time"), "00:00:00.000002|!");
    assert_eq!(converted(Time32SecondArray::from(vec![61]), "time"), "00:01:01");
    let zoned = || TimestampNanosecondArray::from(vec![0, 1]).with_timezone("Asia/Tokyo");
    assert_eq!(converted(zoned(), "timestamptz"), "1970-01-01T00:00:00Z|!");
    assert_eq!(converted(zoned(), "timestamp"), "!|!");
    assert_eq!(converted(zoned(), "string"), "1970-01-01T00:00:00Z|1970-01-01T00:00:00.000000001Z");
    assert_eq!(converted(TimestampSecondArray::from(vec![i64::MAX]), "string"), "!");
}

#[test]
fn text_is_checked_and_decoded() {
    assert_eq!(converted(StringViewArray::from(vec!["äöü", "four"]), "string(3)"), "äöü|!");
    assert_eq!(converted(StringArray::from(vec![Some("10:30:00"), None, Some("x")]), "time"), "10:30:00||!");
    assert_eq!(converted(StringArray::from(vec!["[1]", "[1"]), "json"), "[1]|!");
    assert_eq!(converted(BinaryArray::from(vec![&b"ok"[..], b"\xFF"]), "string"), "ok|!");
    assert_eq!(converted(DictionaryArray::<Int32Type>::from_iter(["4", "04", "4"]), "int16"), "4|!|4");
    assert_eq!(converted(NullArray::new(2), "list<date>"), "|");
}

#[test]
fn a_misfit_inside_a_list_or_struct_is_its_rows() {
    let rows = [Some(vec![Some(1 << 40)]), Some(vec![Some(1), None]), None, Some(vec![]), Some(vec![Some(1 << 40)])];
    let lists = LargeListArray::from_iter_primitive::<Int64Type, _, _>(rows).slice(1, 4);
    assert_eq!(converted(lists.clone(), "list<int32>"), "[1, ]||[]|!");
    assert_eq!(converted(lists, "string"), "[1,null]||[]|[1099511627776]");

    let field = |name: &str, array: ArrayRef| (Arc::new(Field::new(name, array.data_type().clone(), true)), array);
    let structs = StructArray::from(vec![
        field("Size", Arc::new(Int64Array::from(vec![1, 2]))),
        field("note", Arc::new(StringArray::from(vec![None, Some("a\"b")]))),
    ]);
    assert_eq!(converted(structs.clone(), "struct<day: date, size: int16>"), "{day: , size: 1}|!");
    assert_eq!(converted(structs, "json"), r#"{"Size":1,"note":null}|{"Size":2,"note":"a\"b"}"#);

    let map = MapArray::new_from_strings(["k"].into_iter(), &Int8Array::from(vec![3]), &[0, 1]).unwrap();
    let own_type = Type::from_arrow(map.data_type()).to_string();
    assert_eq!(converted(map, &own_type), "[{keys: k, values: 3}]");
}
