//! `contract import` and `contract export`.

use crate::support::{Scratch, WRONG_CALL, each, fields};

fn convert(scratch: &Scratch, command: &str, into: &str) -> String {
    let ended = scratch.run(&format!("contract {command}")).succeeds();
    scratch.write(into, ended.stdout);
    ended.stderr
}

#[test]
fn a_contract_comes_back_from_odcs_without_loss() {
    let rules = "dataset: d\nversion: 3\nlayer: curated\nalerts: ['${HOOK}']\nread: {delimiter: ';'}\n\
                 derive: [{name: twice, sql: a * 2}]\ndrift: {reordered: fail}\ncolumns:\n\
                 - {name: a, type: int16, unique: true, check: a > 0, default: 1, db_name: A_1}\n\
                 - {name: b, type: 'list<date>', deprecated_until: 2040-01-01}\n";
    let customers = include_str!("../../../../testdata/customers/contract.yaml");
    each([rules, customers, include_str!("../../../../testdata/payments/contract.yaml")], |scratch, contract| {
        scratch.write("old.yaml", contract);
        convert(scratch, "export old.yaml --to odcs", "odcs.yaml");
        assert_eq!(convert(scratch, "import odcs.yaml", "new.yaml"), "");
        assert_eq!(scratch.run("contract diff old.yaml new.yaml").succeeds().stdout, "No changes\n");
    });
}

#[test]
fn what_odcs_has_beyond_a_contract_is_listed() {
    let scratch = Scratch::new();
    scratch.write(
        "odcs.yaml",
        "apiVersion: v3.0.2\nkind: DataContract\nversion: v2\nprice: {priceAmount: 1}\nschema:\n- name: parcels\n  \
         properties:\n  - {name: id, logicalType: string, physicalType: varchar(8), primaryKey: true, required: true}\n  \
         - {name: sent, logicalType: date, classification: public}\n",
    );
    let warnings = convert(&scratch, "import odcs.yaml", "contract.yaml");
    assert!(warnings.contains("price") && warnings.contains("classification"), "{warnings}");
    assert!(scratch.read("contract.yaml").contains("version: 2\n"));
    scratch.deliver("a.csv", "id,sent\n007,2031-03-01\n", "").succeeds();
    assert_eq!(scratch.types("lake"), ["id string(8)", "sent date"]);
}

#[test]
fn a_talend_schema_keeps_its_column_metadata() {
    let scratch = Scratch::new();
    scratch.write(
        "parcels.xml",
        r#"<?xml version="1.0" encoding="UTF-8"?><schema>
        <column comment="The label" key="true" label="id" length="8" nullable="false" precision="-1" talendType="id_String" type="VARCHAR"/>
        <column label="fee" length="9" precision="2" nullable="true" talendType="id_BigDecimal" default="0"/>
        <column label="sent" pattern="&quot;dd-MM-yyyy&quot;" talendType="id_Date"/></schema>"#,
    );
    convert(&scratch, "import parcels.xml", "contract.yaml");
    scratch.deliver("a.csv", "id,fee,sent\n1,,01-02-2031\n", "").succeeds();
    assert_eq!(scratch.stored("fee, cast(sent as date)"), ["0.00,2031-02-01"]);
    let id = &scratch.run("schema lake --json").succeeds().json()["columns"][0];
    assert_eq!(
        fields(id, "type key nullable talend_type db_type comment"),
        "string(8) true false id_String VARCHAR The label"
    );
}

#[test]
fn xml_resolves_no_entity() {
    let scratch = Scratch::new();
    scratch.write("secret.txt", "hidden");
    let xml = r#"<!DOCTYPE s [<!ENTITY e SYSTEM "secret.txt">]><schema><column label="a" comment="&e;"/></schema>"#;
    scratch.write("schema.xml", xml);
    let ended = scratch.run("contract import schema.xml").exits(WRONG_CALL).says(&["schema.xml"]);
    assert!(!format!("{ended:?}").contains("hidden"));
}
