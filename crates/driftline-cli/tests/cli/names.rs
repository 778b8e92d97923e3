//! How headers become names, and which names are one column.

use crate::support::{DRIFT, NONE, Scratch, each};

#[test]
fn headers_become_names() {
    let cases = [
        ("Depot/Bay,Weight (kg),Fee (£)", "depot_bay,weight_kg,fee"),
        ("2nd Try,a -- b,_kept_", "_2nd_try,a_b,_kept_"),
        ("tag,bay,", "tag,bay,column_3"),
        ("tag,Tag,TAG", "tag,tag_2,tag_3"),
        ("tag,tag,tag_2", "tag,tag_3,tag_2"),
        ("Größe,重量,Вес", "größe,重量,вес"),
        ("\u{feff}tag, bay ,\"a,b\"", "tag,bay,a_b"),
    ];
    each(cases, |scratch, (header, names)| {
        scratch.write("a.csv", format!("{header}\n1,2,3\n4,5,6\n"));
        let printed = scratch.sql("select * from 'a.csv'", "--format csv").succeeds().stdout;
        assert_eq!(printed, format!("{names}\n1,2,3\n4,5,6\n"));
    });
}

#[test]
fn respelled_headers_are_one_column() {
    let cases = [("ParcelID", "parcel_id"), ("parcel_id", "PARCEL ID"), ("Fee (£)", "Fee"), ("Depot/Bay", "depot-bay")];
    each(cases, |scratch, (first, second)| {
        scratch.deliver("a.csv", &format!("id,{first}\n1,10\n"), "").succeeds();
        assert_eq!(scratch.deliver("b.csv", &format!("id,{second}\n2,20\n"), "").succeeds().drift(), NONE);
        assert_eq!(scratch.query("select * from 'drops'"), ["1,10", "2,20"]);
    });
}

#[test]
fn look_alikes_are_two_columns() {
    each(
        [("q1_1", "q11"), ("_tag", "tag"), ("Fee (£)", "Fee (€)"), ("Share %", "Share #")],
        |scratch, (first, second)| {
            scratch.write("drops/a.csv", format!("id,{first}\n1,10\n"));
            scratch.write("drops/b.csv", format!("id,{second}\n2,20\n"));
            assert_eq!(scratch.query("select * from 'drops'"), ["1,10,", "2,,20"]);
        },
    );
}

#[test]
fn another_unit_sign_is_a_rename() {
    let scratch = Scratch::new();
    scratch.contract("{name: id, type: int64}, {name: \"Fee (£)\", type: int64}", "");
    scratch.deliver("a.csv", "id,Fee (£)\n1,10\n", "").succeeds();
    assert_eq!(scratch.deliver("b.csv", "id,Fee (€)\n2,20\n", "").exits(DRIFT).drift(), ["renamed fee fail"]);
}

#[test]
fn the_original_header_matches_before_the_name() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "Fee (£),Fee (€)\n1,2\n", "").succeeds();
    scratch.deliver("b.csv", "Fee (€),Fee (£)\n20,10\n", "").succeeds();
    assert_eq!(scratch.stored("fee, fee_2"), ["1,2", "10,20"]);
}

#[test]
fn a_header_cannot_pose_as_an_audit_column() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,_load_id\n1,77\n", "").succeeds();
    scratch.deliver("b.csv", "id,_load_id\n2,88\n", "").succeeds();
    assert_eq!(scratch.stored("_load_id, _load_id_2"), ["1,77", "2,88"]);
}

#[test]
fn a_column_with_neither_name_nor_values_is_passed_over() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,,bay,\n1,,A,\n2,,B,\n", "").succeeds();
    assert_eq!(scratch.types("lake"), ["id int64", "bay string"]);
}

#[test]
fn a_row_of_the_expected_names_is_the_header_whatever_it_looks_like() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "depot,2031\nnorth,5\n", "").succeeds();
    scratch.deliver("b.csv", "depot,2031\nsouth,2029\n", "").succeeds();
    assert_eq!(scratch.stored("depot, _2031"), ["north,5", "south,2029"]);

    let scratch = Scratch::new();
    scratch.contract("{name: depot, type: string}, {name: town, type: string}", "");
    scratch.deliver("a.csv", "Report,\ndepot,town\nnorth,York\n", "").succeeds().says(&["`Report,`"]);
    assert_eq!(scratch.stored("depot, town"), ["north,York"]);
}
