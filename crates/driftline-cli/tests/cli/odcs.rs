//! A standard contract's rules mean the same after `contract import`, or it is refused.

use crate::support::{Run, Scratch, WRONG_CALL, each};

fn import(scratch: &Scratch, properties: &str) -> Run {
    scratch.write("odcs.yaml", format!("apiVersion: v3.1.0\nschema:\n- name: parcels\n  properties: [{properties}]\n"));
    scratch.run("contract import odcs.yaml")
}

#[test]
fn names_are_kept_as_they_are_spelled() {
    let scratch = Scratch::new();
    let names = ["y", "n", "no", "On", "true", "007", "1e3"];
    let properties = names.map(|name| format!("{{name: {name}, logicalType: integer, required: yes}}"));
    let contract = import(&scratch, &properties.join(", ")).succeeds().stdout;
    assert_eq!(contract.matches("nullable: false").count(), names.len(), "{contract}");
    scratch.write("contract.yaml", contract);
    let loaded = scratch.deliver("a.csv", &format!("{}\n1,2,3,4,5,6,7\n", names.join(",")), "").succeeds();
    assert_eq!((loaded.rows(), loaded.drift().len()), ([1, 1, 0], 0));
}

#[test]
fn each_rule_passes_a_good_value_and_rejects_a_bad_one() {
    let cases = [
        ("logicalType: string, logicalTypeOptions: {maxLength: 2}", r#""ab""#, r#""abc""#),
        ("physicalType: varchar(9), logicalTypeOptions: {maxLength: 2}", r#""ab""#, r#""abc""#),
        ("logicalType: number, logicalTypeOptions: {multipleOf: 0.05}", "1.15", "1.16"),
        ("logicalType: number, logicalTypeOptions: {minimum: 1, exclusiveMinimum: true}", "2", "1"),
        (
            "logicalType: number, logicalTypeOptions: {maximum: 1234567890123456.01}",
            "1234567890123456.01",
            "1234567890123456.02",
        ),
        (
            "logicalType: object, properties: [{name: ShipTo, required: true}]",
            r#"{"ShipTo":"a"}"#,
            r#"{"ShipTo":null}"#,
        ),
        (
            "logicalType: array, items: {logicalType: object, properties: [{name: n, logicalType: number, \
             logicalTypeOptions: {minimum: 2}}]}",
            r#"[{"n":10.5}]"#,
            r#"[{"n":3},{"n":1.5}]"#,
        ),
        ("logicalType: array, items: {logicalTypeOptions: {pattern: '^a'}}", r#"["ab"]"#, r#"["ab","b"]"#),
        ("logicalType: array, logicalTypeOptions: {uniqueItems: true, maxItems: 2}", "[1,2]", "[1,1]"),
        ("logicalType: object, logicalTypeOptions: {required: [k]}", r#"{"k":1}"#, r#"{"j":1}"#),
        (
            "logicalType: date, logicalTypeOptions: {format: 'dd/MM/yyyy HH:mm'}",
            r#""04/03/2031 05:06""#,
            r#""2031-03-04""#,
        ),
        (
            "logicalType: timestamp, logicalTypeOptions: {format: 'yyyy-MM-ddTHH:mm:ssZ'}",
            r#""2031-03-04T05:06:07+0100""#,
            r#""2031-03-04 05:06:07+0100""#,
        ),
    ];
    each(cases, |scratch, (property, good, bad)| {
        let properties = format!("{{name: id, logicalType: integer}}, {{name: v, {property}}}");
        let imported = import(scratch, &properties).succeeds();
        assert_eq!(imported.stderr, "");
        scratch.write("contract.yaml", imported.stdout);
        let rows = format!("{{\"id\":1,\"v\":{good}}}\n{{\"id\":2,\"v\":{bad}}}\n{{\"id\":3,\"v\":null}}\n");
        scratch.deliver("a.jsonl", &rows, "--max-reject-percent 50").succeeds();
        assert_eq!(scratch.stored("id"), ["1", "3"]);
    });
}

#[test]
fn a_rule_that_cannot_be_kept_is_refused_by_name() {
    let cases = [
        ("logicalType: timestamp, logicalTypeOptions: {format: 'yyyy-MM-dd[ HH:mm]'}", "`format` of `v`"),
        ("logicalType: date, logicalTypeOptions: {format: YYYY-ww}", "`format` of `v`"),
        ("logicalType: timestamp, logicalTypeOptions: {format: yyyy-MM-dd HH, timezone: true}", "`format` of `v`"),
        ("logicalType: timestamp, logicalTypeOptions: {pattern: '^2'}", "`pattern` of `v`"),
        ("logicalType: date, logicalTypeOptions: {minimum: 01/02/2031}", "`minimum` of `v`"),
        ("logicalType: integer, logicalTypeOptions: {minimum: 1 or true}", "`minimum` of `v`"),
        ("logicalType: string, logicalTypeOptions: {pattern: '(?=a)'}", "`pattern` of `v`"),
        ("logicalType: object, properties: [{name: a, unique: true}]", "`unique` of `v.a`"),
        ("logicalType: array, items: {logicalType: date, logicalTypeOptions: {format: d/M/y}}", "`format` of `v[]`"),
        ("physicalType: json, properties: [{name: a, logicalTypeOptions: {maxLength: 1}}]", "`maxLength` of `v.a`"),
    ];
    each(cases, |scratch, (property, named)| {
        import(scratch, &format!("{{name: v, {property}}}")).exits(WRONG_CALL).says(&["odcs.yaml", named]);
    });
}

#[test]
fn a_variable_in_a_contracts_sql_is_refused() {
    let cases = [
        (r#", check: "id <> '${REGION}'""#, "", "`check` of `id`"),
        ("", r#"derive: [{name: region, sql: "'${REGION}'"}]"#, "`sql` of `region`"),
        ("", r#"controls: [{name: c, actual: select 1, expected: "select ${REGION}"}]"#, "control `c`"),
        ("", r#"where: "region = '${REGION}'""#, "`where`"),
    ];
    each(cases, |scratch, (rule, keys, place)| {
        scratch.contract(&format!("{{name: id, type: string{rule}}}"), keys);
        scratch.run("contract lint contract.yaml").exits(WRONG_CALL).says(&[place, "`${REGION}`", "the value itself"]);
    });
    let scratch = Scratch::new();
    scratch.contract("{name: id, type: string}", r#"derive: [{name: d, sql: "concat('$', '{REGION}')"}]"#);
    scratch.deliver("a.csv", "id\n1\n", "").succeeds();
    assert_eq!(scratch.stored("d"), ["${REGION}"]);
}
