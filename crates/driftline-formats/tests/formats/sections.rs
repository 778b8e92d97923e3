//! Files with sections, record types and fixed-width lines.

use driftline_core::sections::{Extent, Fields, FixedColumn, SectionRule};
use driftline_core::source::{Naming, ReadPlan, Reading};
use driftline_core::{ErrorKind, Result, Type};
use driftline_formats::{Context, open, open_sections};
use rust_xlsxwriter::Workbook;

use crate::containers::{gzip, zip};
use crate::support::{Table, blob, decode, options, run};
use crate::workbooks::fill;

const PAYMENTS: &str = "Batch,B7\nSent,Monday\n\n\nPayee,Amount\nQuill,10.25\nMarsh,5.5\n\nEND,2,15.75\n";
const PAYMENTS_SHOWN: [&str; 3] =
    ["| / Batch|B7 / Sent|Monday", "Payee|Amount / Quill|10.25 / Marsh|5.5", "|| / END|2|15.75"];

pub(crate) fn rule(name: &str, extent: Extent, header: bool, fields: Fields) -> SectionRule {
    SectionRule { name: name.into(), extent, header, optional: false, sheet: None, parent: None, fields }
}

fn payments() -> Vec<SectionRule> {
    vec![
        rule("header", Extent::UntilBlankRow, false, Fields::Delimited(2)),
        rule("body", Extent::UntilBlankRow, true, Fields::Delimited(2)),
        rule("footer", Extent::ToEnd, false, Fields::Delimited(3)),
    ]
}

/// A kind of fixed-width line: its letter, three characters of text, and six of an amount in cents.
pub(crate) fn record_type(letter: &str) -> SectionRule {
    let text = FixedColumn { name: "text".into(), offset: 1, length: 3, least_length: 0, implied_scale: None };
    let amount = FixedColumn { name: "amount".into(), offset: 4, length: 6, least_length: 6, implied_scale: Some(2) };
    rule(letter, Extent::Matching(format!("^{letter}")), false, Fields::Fixed(vec![text, amount]))
}

fn read_as(ty: &Type, content: &[u8], settings: &str, rules: &[SectionRule], context: &Context) -> Result<Vec<Table>> {
    run(async {
        let opened = open_sections("drop", blob(content), &options(settings), rules, context).await?;
        assert_eq!(opened.hash, Some(driftline_formats::content_hash(blob(content), context).await?));
        let mut tables = Vec::new();
        for source in opened.sources {
            let profile = source.profile().await?;
            let all: Vec<usize> = (0..profile.columns.len()).collect();
            let plan =
                ReadPlan { columns: vec![Some(Reading::new("value", ty.clone())); all.len()], ..ReadPlan::default() };
            tables.push(decode(source.as_ref(), profile, plan, &all).await?);
        }
        Ok(tables)
    })
}

fn read(content: impl AsRef<[u8]>, settings: &str, rules: &[SectionRule]) -> Result<Vec<Table>> {
    read_as(&Type::String(None), content.as_ref(), settings, rules, &Context::new(2))
}

#[track_caller]
fn shown(content: impl AsRef<[u8]>, settings: &str, rules: &[SectionRule]) -> Vec<String> {
    read(content, settings, rules).unwrap().iter().map(Table::shown).collect()
}

fn rejects(table: &Table) -> Vec<(u64, &str)> {
    table.rejects.iter().map(|reject| (reject.row_number, reject.raw_line.as_str())).collect()
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, rules: &[SectionRule], saying: &str) {
    let error = read(content, "", rules).unwrap_err();
    assert_eq!((error.kind(), error.file()), (ErrorKind::Data, Some("drop")), "{error}");
    assert!(error.with_remedy().contains(saying), "{}", error.with_remedy());
}

fn workbook(sheets: &[(&str, &str)]) -> Vec<u8> {
    let mut book = Workbook::new();
    for (name, rows) in sheets {
        fill(book.add_worksheet().set_name(*name).unwrap(), (0, 0), rows);
    }
    book.save_to_buffer().unwrap()
}

#[test]
fn however_a_file_is_saved_its_sections_are_the_same() {
    let padded =
        "Batch,B7,\nSent,Monday,\n,,\n\"\",\"\",\"\"\nPayee,Amount,\nQuill,10.25,\nMarsh,5.5,\n,,\nEND,2,15.75";
    let utf16 = format!("\u{FEFF}{PAYMENTS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let sheet = PAYMENTS.replace('\n', " / ").replace(',', "|");
    let mut files = vec![utf16, gzip(PAYMENTS.as_bytes()), workbook(&[("Run", &sheet)])];
    files.extend([PAYMENTS.into(), padded.into(), format!("\u{FEFF}{PAYMENTS}\n\x1A").into()]);
    files.extend(["\r\n", "\r"].map(|end| PAYMENTS.replace('\n', end).into()));
    files.extend([";", "\t", "|", "||", "^"].map(|delimiter| PAYMENTS.replace(',', delimiter).into()));
    for file in files {
        let tables = read(&file, "", &payments()).unwrap();
        let text = String::from_utf8_lossy(&file);
        assert_eq!(tables.iter().map(Table::shown).collect::<Vec<_>>(), PAYMENTS_SHOWN, "{text}");
        assert_eq!(tables.iter().map(|table| &table.lines[..]).collect::<Vec<_>>(), [&[1, 2][..], &[6, 7], &[9]]);
        assert!(tables.iter().all(|table| table.rejects.is_empty() && table.profile.hash.is_none()), "{text}");
        assert_eq!((tables[0].profile.naming, tables[1].profile.naming), (Naming::Position, Naming::Header));
    }
}

#[test]
fn decimal_commas_are_not_taken_for_the_delimiter() {
    let tables = read(PAYMENTS.replace(',', ";").replace('.', ","), "", &payments()).unwrap();
    assert_eq!(tables[1].shown(), "Payee|Amount / Quill|10,25 / Marsh|5,5");
    assert!(tables[1].profile.allows_decimal_commas);
}

#[test]
fn each_member_of_a_zip_has_every_section() {
    let archive = zip(&[("a.csv", PAYMENTS.as_bytes()), ("b.csv", PAYMENTS.as_bytes())]);
    let tables = read(&archive, "", &payments()).unwrap();
    assert_eq!(tables.iter().map(Table::shown).collect::<Vec<_>>(), PAYMENTS_SHOWN.repeat(2));
    assert!(tables[2].name.ends_with("a.csv") && tables[3].name.ends_with("b.csv"));
}

#[test]
fn rejects_keep_the_line_and_text_that_they_had_in_the_file() {
    let text = "1,2\n\nA,B\n\"x\n\ny\", 1\n3,4\n5\n6,7,8\n\"9,1\nA,B\n2,3\n\n1,2,3\n";
    let tables = read_as(&Type::Int64, text.as_bytes(), "", &payments(), &Context::new(2)).unwrap();
    assert_eq!((tables[1].shown().as_str(), &tables[1].lines[..]), ("A|B / 3|4 / 2|3", &[7, 12][..]));
    assert_eq!(rejects(&tables[1]), [(4, "\"x\n\ny\", 1"), (8, "5"), (9, "6,7,8"), (10, "\"9,1"), (11, "A,B")]);
    assert_eq!(tables[1].rejects[2].reason, "the row has 3 value(s) for 2 column(s)");
    assert_eq!(tables[2].lines, [14]);
}

#[test]
fn nothing_is_set_aside_within_a_section() {
    let rules = [rule("all", Extent::ToEnd, true, Fields::Delimited(2))];
    assert_eq!(shown("a,b\n# x,1\ny,2\nTotal,3\n", "", &rules), ["a|b / # x|1 / y|2 / Total|3"]);
    let settings = r#""skip": 1, "short_rows": "pad", "null_values": ["-"]"#;
    assert_eq!(shown("Title\na,b\nx\n-,2\n", settings, &rules), ["a|b / x| / |2"]);
}

#[test]
fn sections_end_after_some_rows_or_at_a_match() {
    let mut rules = payments();
    rules[0].extent = Extent::Rows(2);
    rules[1].extent = Extent::UntilMatch("^END".into());
    rules[2].extent = Extent::Rows(1);
    let tables = read(PAYMENTS.replace("\n\n", "\n") + "Sent by fax\n", "", &rules).unwrap();
    assert_eq!(tables.iter().map(Table::shown).collect::<Vec<_>>(), PAYMENTS_SHOWN);
    assert_eq!(tables.iter().flat_map(rejects).collect::<Vec<_>>(), [(8, "Sent by fax")]);
    assert_refused("Batch,B7\n", &rules, "1 of the 2 rows of `header`");

    rules[0].extent = Extent::UntilMatch("^(Payee|END)".into());
    rules[1].optional = true;
    assert_eq!(shown("Batch,B7\nEND,0,0\n", "", &rules), ["| / Batch|B7", "|", "|| / END|0|0"]);
}

#[test]
fn a_missing_section_refuses_the_file_but_an_empty_one_does_not() {
    assert_refused("", &payments(), "`header` is missing");
    assert_refused("Batch,B7\n\nPayee,Amount\nQuill,10.25\n\n", &payments(), "`footer` is missing");
    assert_refused("Aabc000100\n", &[record_type("A"), record_type("B")], "`B` is missing");
    assert_eq!(shown("Batch,B7\n\nPayee,Amount\n\nEND,0,0\n", "", &payments())[1], "Payee|Amount");
}

#[test]
fn what_cannot_be_routed_is_refused() {
    assert_refused(b"Batch,B7\n\nPayee,Amount\n\xE9,1\n", &payments(), "line 4");
    assert_refused("Batch,B7\n\n\"Payee,Amount\nQuill,1\n", &payments(), "header of the section `body`");
    assert_refused(r#"{"batch": 7}"#, &payments(), "JSON");
    assert_refused("Aabc000100Adef000200\n", &[record_type("A")], "no line ends");
}

#[test]
fn a_count_of_fields_that_no_row_has_is_shown_to_the_judge() {
    let tables = read(PAYMENTS.replace("END,", "END,GBP,"), "", &payments()).unwrap();
    assert_eq!((tables[2].profile.columns.len(), tables[2].profile.naming), (4, Naming::Position));
}

#[test]
fn a_record_type_takes_its_header_from_its_first_line() {
    let rules = [rule("rows", Extent::Matching("^[ID],".into()), true, Fields::Delimited(2))];
    let tables = read("C,banner,x\nI,unit\nD,\"a\nC\"\nC,end\n", "", &rules).unwrap();
    assert_eq!(tables[0].shown(), "I|unit / D|a\nC");
    assert_eq!(rejects(&tables[0]), [(1, "C,banner,x"), (5, "C,end")]);
}

#[test]
fn fixed_width_values_are_cut_by_characters_and_never_cut_short() {
    let text = "Aé\"ß012345\nA b -00005\nA     120-\nAc\nAd  0123\nAe  001.50\nAf  +00000 more\n";
    let tables = read(text, "", &[record_type("A")]).unwrap();
    assert_eq!(tables[0].shown(), "| / é\"ß|123.45 / b|-0.05 / |-1.20 / c| / f|0.00");
    assert_eq!(rejects(&tables[0]), [(5, "Ad  0123"), (6, "Ae  001.50")]);
    assert_eq!(tables[0].rejects[0].column_name.as_deref(), Some("amount"));
    assert!(tables[0].evidence(1).native_fractions, "no other decimal mark applies to an implied point");
}

#[test]
fn rows_know_the_nearest_parent_above_whatever_the_sizes() {
    let rules = [record_type("B"), SectionRule { parent: Some("B".into()), ..record_type("E") }];
    let text = format!("Eold000001\n{}", "Bone000000\nEtwo000002\nEsix000006\n".repeat(9000));
    let mut context = Context::new(2);
    context.tuning.chunk_bytes = 4001;
    context.tuning.block_bytes = 500;
    let tables = read_as(&Type::String(None), text.as_bytes(), "", &rules, &context).unwrap();
    let entries = &tables[1];
    assert_eq!((entries.rows.len(), entries.rows[0].join("|").as_str()), (18001, "old|0.01|"));
    for (row, line) in entries.rows.iter().zip(&entries.lines).skip(1) {
        assert_eq!(row[2], (line - 1 - line % 3).to_string());
    }
}

#[test]
fn sections_may_have_sheets_of_their_own() {
    let on = |sheet: &str, header| SectionRule {
        sheet: Some(sheet.into()),
        ..rule(sheet, Extent::ToEnd, header, Fields::Delimited(2))
    };
    let book = workbook(&[("Facts", "Batch|B7 / Note"), ("Rows", "a|b / 1|2 / 3|4|5")]);
    let mut rules = [on("Rows", true), on("Facts", false), on("Notes", true)];
    assert_refused(&book, &rules, "`Notes` is missing");
    assert_refused(PAYMENTS, &rules, "several sheets");
    rules[2].optional = true;
    let tables = read(&book, "", &rules).unwrap();
    assert_eq!(tables.iter().map(Table::shown).collect::<Vec<_>>(), ["a|b / 1|2", "| / Batch|B7 / Note|", "|"]);
    assert_eq!(rejects(&tables[0]), [(3, r#"{"a":"3","b":"4","column_3":"5"}"#)]);
}

#[test]
fn a_cell_of_json_is_read_as_a_list() {
    let table = run(async {
        let text = blob("id,sizes\n1,\"[1,2]\"\n2,many\n");
        let source = open("drop.csv", text, &options(""), &Context::new(1)).await?.sources.remove(0);
        let columns = vec![None, Some(Reading::new("sizes", "list<int64>".parse().unwrap()))];
        decode(source.as_ref(), source.profile().await?, ReadPlan { columns, pad_short_rows: false }, &[1]).await
    })
    .unwrap();
    assert_eq!((table.rows.concat(), rejects(&table)), (vec!["[1, 2]".into()], vec![(3, "2,many")]));
}
