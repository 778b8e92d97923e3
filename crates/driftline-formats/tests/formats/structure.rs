//! Which rows of a text are totals, notes, rules or another table, and which must be left alone.

use driftline_core::source::{ReadPlan, ReadRequest, Reading};
use driftline_core::{ReadOptions, Result, Type};
use driftline_formats::{Context, Scanner, Tuning, open};
use futures::TryStreamExt;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use crate::sniffing::check;
use crate::support::{Table, assert_refused, blob, decode, options, read, run, tables};

/// Reads a text after a sketch, and decodes it from another source that has only the profile, as a worker does.
fn read_apart(text: &str, options: &ReadOptions, tuning: Tuning) -> Result<Table> {
    let mut context = forgiving();
    context.tuning = tuning;
    run(async {
        let source = open("a.csv", blob(text), options, &context).await?.sources.remove(0);
        source.sketch(1).await?;
        let profile = source.profile().await?;
        let other = open("a.csv", blob(text), options, &context).await?.sources.remove(0);
        profile.memo.iter().try_for_each(|memo| other.recall(memo))?;
        let all: Vec<usize> = (0..profile.columns.len()).collect();
        let columns = vec![Some(Reading::new("text", Type::String(None))); all.len()];
        decode(other.as_ref(), profile, ReadPlan { columns, pad_short_rows: true }, &all).await
    })
}

fn forgiving() -> Context {
    let mut context = Context::new(2);
    context.forgiving = true;
    context
}

fn in_chunks_of(bytes: usize) -> Tuning {
    Tuning { chunk_bytes: bytes as u64, block_bytes: bytes / 2 + 1, scanner: Scanner::Best }
}

/// Each text has ` / ` between its lines. Just the lines that are marked `>` must be set aside, beneath the header.
#[track_caller]
fn check_set_aside(settings: &str, texts: &[&str]) {
    let mut failures = Vec::new();
    for marked in texts {
        let lines: Vec<&str> = marked.split(" / ").collect();
        let text: String = lines.iter().map(|line| format!("{}\n", line.trim_start_matches('>'))).collect();
        let is_row = |(line, _): &(&&str, u64)| !line.is_empty() && !line.starts_with('>');
        let expected: Vec<u64> = lines.iter().zip(1..).filter(is_row).skip(1).map(|(_, number)| number).collect();
        for tuning in [Tuning::default(), in_chunks_of(7)] {
            let found = read_apart(&text, &options(settings), tuning).map(|table| (table.lines, table.rejects.len()));
            if found.as_ref().ok() != Some(&(expected.clone(), 0)) {
                failures.push(format!("{marked} gave {found:?}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn lines(text: &str) -> String {
    text.replace(" / ", "\n") + "\n"
}

#[test]
fn totals_and_subtotals_are_set_aside() {
    check_set_aside(
        "",
        &[
            "bay,kg / a,6 / b,9 / >Total,15",
            "bay;kg / a;1,5 / b;2,25 / >Summe;3,75",
            "bay;kg / a;1.000,50 / b;2.000 / >Gesamtbetrag;3.000,50",
            "bay,kg / a,6 / >TOTAL:,6",
            "bay,kg / a,1 / b,2 / >East total,3 / c,10 / d,20 / >West total,30 / >Grand total,33",
            "bay,kg / a,4 / >Total East,4 / c,10 / d,20 / >Total West,30 / e,7 / >Total North,7",
            "bay,kg / a,4 / >East total,4 / c,10 / >West total,10",
            "bay,kg / a,5 / b,-5 / >Subtotal,0 / c,10 / d,20 / >Subtotal,30",
            "bay,kg / a,6 / b,9 / >Total,15 / c,8",
            "bay,kg / >Total,15 / a,6 / b,9",
            "bay,kg,rate / a,6,1.5 / b,9,2.5 / >Total,15,2.0",
            "bay,kg / a,6 / b,10 / >Total,16 / >Average,8",
            "bay,kg / a,6 / b,10 / >Average,8 / >Total,16",
            "mark,n / Good,6 / Average,8 / >Total,14",
            "id,bay,kg / 7,a,6 / 8,b,9 / >,Sous-total,15",
            "kg,bay / 6,a / 9,b / >15,Итого",
            "bay,kg / a,6 / b,9 / >合計,15",
            "zone,bay,kg / East,a,6 / East,b,9 / >East,Total,15 / West,a,1 / West,b,4 / >West,Total,5",
            "bay,share / a,33.3% / b,33.3% / c,33.3% / >Total,100.0%",
            "bay,share / a,33 / b,33 / c,33 / >Total,100",
            "bay,fee / a,\"$1,200.10\" / b,($200.00) / >Total for March,\"$1,000.10\"",
            "bay,kg / a,1 / b,1 / c,1 / d,1 / e,1 / >,5",
            "bay,kg / a,1 / b,1 / c,1 / d,1 / e,1 / >,5 / >Weighed on arrival.,",
            "bay,kg / a,6 / b,9 / >Total,15 / >bay,kg / c,1 / d,4 / >Total,5",
            "bay,kg / a,1 / b,2 / >A total,3 / c,4 / d,5 / >B total,9 / >East total,12 / e,6 / f,7 / >C total,13 \
             / g,8 / h,9 / >D total,17 / >West total,30 / >Grand total,42",
            "day,firm,fee / 2031-03-01,Total Care Ltd,5 / 2031-03-02,Quill,6 / 2031-03-03,Total Care Ltd,2 / >,Total,13",
        ],
    );
}

#[test]
fn every_word_for_total_is_found_in_each_case() {
    let words = "Total Totals Subtotal Totaux Totale Totali Totales Totais Totalt Totaal Eindtotaal Sum Suma Summa Summe \
        Zwischensumme Gesamt Insgesamt Somme Somma Soma Razem Celkem Toplam Yhteensä Összesen Итого Всего Всього 小计 합계";
    for word in words.split(' ').flat_map(|word| [word.to_owned(), word.to_uppercase()]) {
        check_set_aside("", &[&format!("bay,kg / a,6 / b,9 / >{word},15")]);
    }
}

#[test]
fn a_row_that_sums_nothing_is_data() {
    check_set_aside(
        "",
        &[
            "firm,kg / Quill,6 / Marsh,9 / Total,4",
            "firm,kg / Quill,6 / Marsh,9 / Total,16",
            "firm,kg / Quill,6 / Total Care Ltd,9 / Marsh,4",
            "firm,kg / Quill,6 / Total,6 / Marsh,4",
            "firm,kg / Quill,0 / Marsh,0 / Total,0",
            "id,firm,kg / 1,Quill,6 / 2,Marsh,9 / 3,Total,4",
            "year,firm,kg / 2031,Quill,6 / 2031,Total,4",
            "firm,kg / Quill,6 / Marsh,9 / Summer Ltd,15",
            "bay,kg / a,1 / b,2 / ,3",
            "kg / 1 / 1 / 1 / 1 / 1 / 5",
        ],
    );
    check("", &[("d,n\nQuill,6\nMarsh,9\nTotal,4\n", "d|n / Quill|6 / Marsh|9 / Total|4", "read as data")]);
}

#[test]
fn totals_that_do_not_all_sum_are_refused_until_the_user_says() {
    for marked in [
        "bay,kg / a,1 / b,2 / >East total,3 / c,10 / d,20 / >West total,45",
        "bay,kg / a,1 / b,2 / >East total,7 / c,10 / d,20 / >West total,30",
        "bay,kg / a,1 / b,2 / >East total,7 / c,10 / d,20 / >West total,45 / >Grand total,33",
        "bay,kg / a,1 / b,2 / >Total East,3 / c,10 / d,20 / >Total West,45",
        "id,firm,kg / 7,Quill,1 / 8,Total,5 / 9,Marsh,2 / >,Total,8",
        "firm,kg / Quill,1 / Total Care Ltd,5 / Marsh,2 / >Total,8",
        "id,bay,kg / 1,a,1 / 2,b,1 / 3,c,1 / 4,d,1 / 5,e,1 / >,Total,99",
    ] {
        let unmarked = marked.replace('>', "");
        assert_refused("a.csv", lines(&unmarked), "", "totals=skip");
        check_set_aside(r#""totals": "skip""#, &[marked]);
        check_set_aside(r#""totals": "keep""#, &[&unmarked]);
    }
}

#[test]
fn totals_with_no_label_or_above_their_rows_are_set_aside() {
    check_set_aside(
        "",
        &[
            "zone,bay,kg / East,a,6 / East,b,9 / >,,15 / West,c,1 / West,d,4 / >,,5",
            "zone,bay,kg / East,a,6 / >,,6 / West,c,1 / West,d,4 / >,,5 / >,,11",
            "zone,bay,kg,fee / East,a,6,1 / East,b,9,1 / >,,15,2 / West,c,1,3 / West,d,4,3 / >,,5,6 / >,,20,8",
            "zone,bay,kg / East,a,6 / East,b,9 / >,,15 / West,c,1 / West,d,4 / >,,5 / >Grand total,,20",
            "bay,kg / a,5 / ,5 / b,2 / >Total,12",
            "bay,kg / a,5 / ,5 / ,7 / b,1 / ,2",
            "Ort;Tor;kg / A;x;6 / A;y;9 / >A Ergebnis;;15 / B;x;1 / B;z;4 / >B Ergebnis;;5 / >Gesamtergebnis;;20",
            "year,shift,n / >2030,Total,22 / 2030,Day,10 / 2030,Night,12 / >2031,Total,25 / 2031,Day,11 / 2031,Night,14",
        ],
    );
}

#[test]
fn totals_with_no_label_may_have_a_count_or_names_from_above() {
    check_set_aside(
        "",
        &[
            "bay,vans,kg / a,7,6.5 / b,3,9.25 / c,8,1.5 / d,1,4 / e,2,3 / >,5,24.25",
            "id,bay,kg / 11,a,6 / 12,b,9 / 13,c,1 / 14,d,4 / 15,e,3 / >5,,23",
            "bay,kg / a,6 / b,9 / c,1 / d,4 / e,3 / >5,23",
            "bay,kg / a,6 / b,9 / c,1 / d,4 / e,3 / >5 bays,23",
            "zone,bay,kg / East,a,6 / East,b,9 / >East,,15 / West,c,1 / West,d,4 / >West,,5",
            "zone,bay,kg / East,a,6 / East,b,9 / >East,2,15 / West,c,1 / West,d,4 / >West,2,5",
            "zone,bay,kg / East,a,6 / East,b,9 / West,c,1 / West,d,4 / West,e,3 / >West,,23",
            "year,bay,kg / 2030,a,6 / 2030,b,9 / >2030,,15 / 2031,c,1 / 2031,d,4 / >2031,,5",
            "bay,kg / a,6 / b,-9 / c,1 / d,4 / e,-2 / >,0",
        ],
    );
    for settings in ["", r#""totals": "skip""#] {
        check_set_aside(
            settings,
            &[
                "zone,bay,kg / East,a,6 / East,b,9 / West,c,1 / West,d,4 / West,e,3 / West,,22",
                "zone,bay,kg / East,a,6 / East,b,9 / West,c,1 / West,d,4 / West,e,3 / North,,23",
                "zone,bay,kg / East,a,0 / East,b,0 / East,c,0 / East,d,0 / East,e,0 / East,,0",
                "bay,kg / a,6 / b,9 / c,1 / d,4 / e,3 / 5,5",
            ],
        );
    }
}

#[test]
fn totals_may_have_units_or_be_times() {
    check_set_aside(
        "",
        &[
            "bay,load / a,6 kg / b,9.5 kg / >Total,15.5 kg",
            "bay,kg / a,6 / b,9 / >Total,15kg",
            "bay,fee / a,CHF 6 / b,CHF 9 / >East total,CHF 15 / c,CHF 1 / d,CHF 3 / >West total,CHF 4",
            "who,worked / Bo,21:30 / Al,19:45 / >Total Hours,41:15",
            "song,length / a,40:30 / b,30:45 / >Total,1:11:15",
            "who,worked / a,1:30 / b,2:45 / c,1:00 / d,0:20 / e,3:00 / >,8:35",
            "year,kg / 2030,6 / 2030,9 / >2030 Total,15 / 2031,1 / 2031,3 / >2031 Total,4",
            "class,starts / Yoga,08:00 / Spin,10:00 / Total Body,18:00",
            "item,size,fee / Mint,50ml,1.20 / Sage,50ml,1.30 / Paste Total,100ml,3.10",
            "firm,load / Quill,6 kg / Marsh,9 kg / Total,4 kg",
        ],
    );
}

#[test]
fn the_groups_of_a_pivot_table_are_totals() {
    for settings in ["", r#""totals": "skip""#] {
        check_set_aside(
            settings,
            &[
                "bay,kg / >East,30 / a,10 / b,20 / >West,12 / c,5 / d,7 / >Total,42",
                "bay,kg / a,10 / b,20 / >East,30 / c,5 / >West,5 / >Grand Total,35",
                "bay,kg / >Land,35 / >East,30 / a,10 / b,20 / >West,5 / c,5 / >Sea,2 / >Isle,2 / d,2 / >Total,37",
                "bay,May,June / >East,30, / a,10, / b,20, / >West,,12 / c,,5 / d,,7 / >Total,30,12",
            ],
        );
    }
    let shuffled = lines("bay,kg / a,10 / East,30 / c,5 / b,20 / West,12 / d,7 / Total,42");
    assert_refused("a.csv", &shuffled, "", "does not sum them");
    assert_refused("a.csv", &shuffled, r#""totals": "skip""#, "some must be subtotals");
}

#[test]
fn a_total_that_ends_its_day_is_set_aside() {
    let in_march = |text: &str| format!("day,item,fee / {}", text.replace('#', "2031-03-0"));
    for text in [
        "#1,a,20 / #1,b,30 / >#1,Total,50 / #2,a,7",
        "#1,a,7 / #2,a,20 / #2,b,30 / >#2,Daily total,50 / #3,a,4 / #4,a,1 / #4,b,8 / >#4,Daily total,9 / #5,a,2",
    ] {
        check_set_aside("", &[&in_march(text)]);
    }
    assert_refused("a.csv", lines(&in_march("#1,a,20 / #1,b,30 / #1,Total,50 / #1,c,7")), "", "may be data");
}

#[test]
fn a_spool_loses_its_commands_or_is_refused() {
    check_set_aside(
        "",
        &[
            ">SQL> select * from bays; /  /    ID,BAY / >-----,----- /     1,a /  / >   ID,BAY / >-----,----- /     2,b \
             /  / >2 rows selected. /  / >SQL> spool off",
            ">SQL> select bay, van / >  2  from bays; /  / BAY,VAN / >---,--- / a  ,x / b  ,y / >SQL> spool off",
            ">SQL> select bay from bays; /  / BAY / >--- / a /  / >BAY / >--- / b /  / >2 rows selected. / >SQL> exit",
            "id,bay / 1,a / 2,b / >SQL> spool off",
            "typed,n / SQL> exit,1 / quit,2",
        ],
    );
    let aligned = "   ID BAY       KG / ----- ----- ------ /     1 a          6 /     2 b c    1,009";
    assert_refused("a.lst", lines(aligned), "", "line 1: its 3 columns are lined up with spaces");
    assert_refused("a.lst", lines(&format!("SQL> select * from bays; /  / {aligned}")), "", "line 3: its 3 columns");
}

#[test]
fn a_row_that_may_be_a_total_or_data_is_refused_until_the_user_says() {
    for marked in [
        "firm,day,fee / Quill,2031-01-01,10 / Marsh,2031-01-02,20 / >Total,,40",
        "bay,kg / a,6 / b,9 /  / >Total,25",
        "bay,kg / East,30 / a,10 / b,20 / >Grand total,31",
        "bay,kg / a,10 / b,5 / c,15 / d,20 / e,5 / >Total,50",
        "bay,fee / a,10.00 / b,20.00 / c,5.00 / >,35.00",
        "qty,item,fee / 1,Pen,2.50 / 1,Ink,9.00 / >2,Paste Total,3.10 / 1,Pad,4.00",
        "day,payee,fee / 2031-03-01,Quill,20 / 2031-03-01,Marsh,30 / >2031-03-02,Total,50 / 2031-03-03,Quill,7",
    ] {
        let unmarked = marked.replace('>', "");
        assert_refused("a.csv", lines(&unmarked), "", "totals=skip");
        check_set_aside(r#""totals": "skip""#, &[marked]);
        check_set_aside(r#""totals": "keep""#, &[&unmarked]);
    }
}

#[test]
fn a_statement_keeps_its_payments_and_loses_its_footer() {
    check_set_aside(
        "",
        &[
            "day,payee,fee / 2031-03-01,Quill,20 / 2031-03-02,Marsh,-5 /  / >Closing balance,,115",
            "day,payee,fee / 2031-03-01,Quill,20 / 2031-03-02,Marsh,5 / >Total,,25 / >Opening balance,,9",
            "bay,kg / a,6 / b,9 /  / >Record count,2",
            "day,payee,out,in / 2031-03-01,Quill,2, / 2031-03-02,Marsh,3, / 2031-03-03,Total,,9",
            "day,payee,fee / 2031-03-01,Total,50 / 2031-03-02,Quill,20 / 2031-03-03,Total,20",
            "site,lead,zinc,iron / a,<0.1,<0.5,<0.2 / b,1.1,2.1,3.1 / c,2.1,3.1,4.1 / d,3.1,4.1,5.1",
        ],
    );
    let accounts = "Account,Balance / Savings,100 / Current account,50 /  / day,payee,fee / 1,Bo,2 / 2,Al,3";
    assert_refused("a.csv", lines(accounts), "", "another table");
}

#[test]
fn a_subtotal_is_found_deep_in_a_long_file() {
    let rows = "depot,2\n".repeat(3000);
    let text = format!("bay,kg\n{rows}East total,6000\n{rows}");
    for tuning in [Tuning::default(), in_chunks_of(4096)] {
        assert_eq!(read_apart(&text, &options(""), tuning).unwrap().rows.len(), 6000);
    }
}

#[test]
fn notes_rules_counts_and_comments_are_set_aside() {
    check_set_aside(
        "",
        &[
            "bay,kg / a,6 / b,9 / >Total,15 /  / >Weights are as declared,",
            "bay,kg / north,6 / south,9 /  / >Draft figures",
            "bay,kg / a,6 / >Total,6 / >In crates,",
            "bay,kg / a,6 / b,9 /  / >Notes / >* estimated / >Ask Bo first",
            "bay,kg / a,6 / b,9 /  / >Source: the yard, second shift",
            "id,bay,kg,fee,due / 1,a,6,2,x / 2,b,9,3,y /  / >Printed,by Bo,,,",
            "bay,kg / >---,-- / a,6 / >=====,===== / b,9",
            "n,k / >-,- / 1,6 / 2,9",
            " id | bay / >----+----- /   1 | a /   2 | b / >(2 rows)",
            "bay,kg / a,6 / b,9 /  / >(2 rows affected) /  / >Completion time: 2031-03-04T10:00:00",
            "bay,kg / a,6 / b,9 / >2 rows selected.",
            "kg / 6 / 9 / >(2 rows)",
            ">```csv / bay,kg / a,6 / b,9 / >```",
            "id,kg / ># early / 1,6 / >#late / ># swapped, again / 2,9 / >// done",
            ">Stock in May / bay,kg / a,6 / b,7 / >Stock in June / >bay,kg / c,9",
            ">sep=; / bay;kg / a;6 / >\u{FEFF}sep=; / >bay;kg / b;9",
        ],
    );
    let table = read("a.csv", lines("id,kg / 1,6 / 2,9 / Total,15 /  / As declared,"), "");
    assert_eq!(table.evidence(0).numbers[0].count, table.evidence(0).values, "they have no say in types");
    assert!(table.warnings().contains("`As declared,` on line 6"), "{}", table.warnings());
}

#[test]
fn a_sparse_row_that_is_like_the_others_is_data() {
    check_set_aside(
        "",
        &[
            "bay,kg / north,6 / south,9 /  / west,",
            "bay,kg / north,6 / south,9 /  / Isle of Man,",
            "bay,kg / north,6 / south,9 / Not yet weighed.,",
            "id,kg / 1,6 / 2,9 /  / 3,",
            "remark / fine / late /  / Source: the yard.",
            "bay,kg / north,6 / south,9 /  / west,tbc / east,4",
            "bay,kg / north,6 / south,9 /  / north,closed / east,4",
            "bay,kg / north,6 / west,closed / east,4 / south,9",
            "bay,kg / north,6 / -,- / --,4",
            "name,city / Bo,Oslo / Al,Rome /  / Cy,Bonn / Di,Bern",
            "name,role / Bo,Clerk / Al,Cook /  / Cy,Manager / Di,Porter",
            "name,city / bo,oslo / al,rome /  / cy,bonn / di,bern",
            "name,age / Bo,3 / Al,4 /  / Cy,unk / Di,5",
            "name,age / Bo,3 / Al,4 /  / Cy,not known / Di,5",
        ],
    );
}

#[test]
fn another_table_is_refused_or_its_rows_are_rejects() {
    for (text, first, second) in [
        ("bay,kg / a,6 / b,9 /  / van,driver,miles / 1,Bo,40 / 2,Al,30 / 3,Cy,20", 2, 3),
        ("bay,kg / a,6 /  / van,driver,miles / 1,Bo,40 / 2,Al,30", 1, 2),
        ("bay,kg / a,6 / b,9 /  / van,miles / x,40", 2, 1),
        ("bay,kg,fee / a,6,1 / b,9,2 / van,miles,fuel / x,40,3 / y,30,4", 2, 2),
        ("Who,City / Bo,Oslo / Al,Rome / Cy,Bonn /  / van,driver,miles / 1,Di,40", 3, 1),
        ("Site,Load / Branch 1,6 / Branch 2,tbc / Branch 3,4 /  / van,driver,miles / 1,Di,40", 3, 1),
        ("bay,kg / a,6 / b,9 / Total,15 /  / Vans / van,miles / ---,----- / x,40 / y,2 / Total,50", 2, 3),
        ("id,bay,kg,fee,due / 1,a,6,2,x / 2,b,9,3,y /  / van,miles / x,40 / y,30", 2, 2),
        ("id,bay,kg / 1,a,6 / 2,b,9 / van,miles / 7,40 / 8,30", 2, 2),
        ("bay,kg / a,6 / b,9 /  / bay,kg,fee / c,1,2", 2, 1),
        ("name,city / Bo,Oslo / Al,Rome /  / van,fuel / Red,Petrol / Blue,Diesel", 2, 2),
        ("Name,City / Bo,Oslo / Al,Rome /  / Product,Supplier / Ink,Quill", 2, 1),
        ("Name,City / Bo,Oslo / Al,Rome /  / van,driver,miles / 1,Di,40", 2, 1),
        ("Pet,Owner / Rex,Bo / Tom,Al /  / van,driver,miles / 1,Di,40", 2, 1),
        ("Name,City / Bo,Oslo /  / van,driver,miles / 1,Di,40", 1, 1),
        ("name,city,land / Bo,Oslo,NO / Al,Rome,IT /  / van,driver,miles,fuel / 1,Bo,40,3", 2, 1),
    ] {
        assert_refused("a.csv", lines(text), "", "another table");
        let table = read_apart(&lines(text), &options(""), in_chunks_of(9)).unwrap();
        assert_eq!((table.rows.len(), table.rejects.len()), (first, second), "{text}");
    }
    check(r#""skip": 4"#, &[("bay,kg\na,6\nb,9\n\nvan,miles\nx,40\n", "van|miles / x|40", "")]);
}

#[test]
fn lines_of_a_label_and_a_value_are_a_title() {
    check_set_aside(
        "",
        &[
            ">Bank,Quill / >Account,1234 / >Balance,15.20 /  / day,payee,fee / 1,Bo,2 / 2,Al,3",
            ">Yard,East / >Bays,4 /  / day,payee,fee / 1,Bo,2 / 2,Al,3",
            ">Report,Stock / >Date,2031-01-02 /  / bay,kg / a,2 / b,3",
            ">Plant,East / >Shift,2 / >Lead,Bo /  / day,payee,fee / 1,Bo,2 / 2,Al,3",
            ">Yard:,East / >Bays:,4 / >Vans:,7 /  / day,payee,fee / 1,Bo,2 / 2,Al,3",
        ],
    );
}

#[test]
fn headers_with_groups_and_marks() {
    check(
        "",
        &[
            (",Votes,\nward,Yes,No\na,60,40\nb,7,3\n", "ward|Yes|No / a|60|40 / b|7|3", "Votes"),
            ("ward,Votes,\n,Yes,No\na,60,40\n", "ward|Votes Yes|Votes No / a|60|40", "lines 1 to 2"),
            ("ward,Sales,\n,2030,2031\na,60,40\n", "ward|Sales 2030|Sales 2031 / a|60|40", "lines 1 to 2"),
            ("\u{FEFF}ï»¿\"id\",n\n1,2\nï»¿id,n\n3,4\n", "id|n / 1|2 / 3|4", "1 repeat(s)"),
            ("\"ï»¿id\",n\n1,2\n", "id|n / 1|2", ""),
            ("sep=;;\na,b;c\nx,y;2\n", "a,b|c / x,y|2", ""),
        ],
    );
    let names: Vec<String> = (0..10_000).map(|column| format!("c{column}")).collect();
    let wide = read("a.csv", format!("{},_load_id\n{}1\n", names.join(","), "1,".repeat(10_000)), "");
    assert_eq!(wide.rows[0].len(), 10_001, "audit columns are not held to the limit");
}

#[test]
fn the_values_that_were_meant() {
    check(
        "",
        &[
            ("bay,kg\na,6\nb,9,,,\nc,1, \n", "bay|kg / a|6 / b|9 / c|1", ""),
            ("code,n\n=\"007\",1\n\"=\"\"08\"\"\",2\n=\"a\"&\"b\",3\n", "code|n / 007|1 / 08|2 / =\"a\"&\"b\"|3", ""),
            ("1::a, b::4\n2::c: d::5\n", "|| / 1|a, b|4 / 2|c: d|5", "header=true"),
            ("path\nstd::vec\nstd::io\n", "path / std::vec / std::io", ""),
            ("n,t\n1,\"a b\"\n2,'c'\n3,'d'\n", "n|t / 1|a b / 2|'c' / 3|'d'", ""),
        ],
    );
    let slid = read("a.csv", format!("id,fee,note\n{}2,1,000,\n", "1,5,\n".repeat(12)), "");
    assert_eq!(slid.rejects.len(), 1, "a value has slid into a column that no other row fills");
}

#[test]
fn backslashes_escape_in_a_dump_and_nowhere_else() {
    check(
        "",
        &[
            ("1\ta\\\nb\t2\n2\tC:\\\\x\t\\N\n3\tc\\\td\t4\n", "|| / 1|a\nb|2 / 2|C:\\x| / 3|c\td|4", "header=true"),
            ("1\ta\\nb\t2\n2\t\"c\" d\\t\t3\n\\.\n", "|| / 1|a\nb|2 / 2|\"c\" d\t|3", "header=true"),
            ("1,\"a\\\"b\",\\N\n2,\"c\\\\\",3\n", "|| / 1|a\"b| / 2|c\\|3", "header=true"),
            ("1\tC:\\new\\table\n2\tD:\\\n", "| / 1|C:\\new\\table / 2|D:\\", "header=true"),
            ("id\tshare\n1\t\\\\nas\\backup\n", "id|share / 1|\\\\nas\\backup", ""),
            ("1,logs\\new\n2,logs\\tmp\n", "| / 1|logs\\new / 2|logs\\tmp", "header=true"),
        ],
    );
    let plain = "1\tplain\t10\n".repeat(3000);
    for (text, last) in [
        (format!("{plain}2\ta\\\nb\t20\n"), "a\nb"),
        (format!("0\ta\\nb\t1\n{plain}2\tlogs\\new\\Data\t20\n"), "logs\\new\\Data"),
    ] {
        let table = read_apart(&text, &options(""), in_chunks_of(4096)).unwrap();
        assert_eq!(table.rows.last().unwrap()[1], last, "the whole file has the last word");
    }
}

/// Any of these takes minutes and gigabytes if each line is followed to the end of the file.
#[test]
fn lines_that_each_leave_a_quote_open_are_each_one_reject() {
    const LINES: usize = 30_000;
    for (line, ending) in [("1\",\"a\",\"b", ""), ("1\",\"a\",\"b", "x\"y\n"), ("\",a,\"b\",\"", "")] {
        let text = format!("id,name,city\n{}{ending}", format!("{line}\n").repeat(LINES));
        let table = read("a.csv", text, r#""header": true, "delimiter": ",", "skip": 0"#);
        assert_eq!(table.rejects.len(), LINES, "{line}");
    }
}

#[test]
fn a_batch_of_short_rows_is_bounded_by_its_cells() {
    let names: Vec<String> = (0..1000).map(|column| format!("c{column}")).collect();
    let text = format!("{}\n{}", names.join(","), "1\n".repeat(2500));
    let sizes: Vec<usize> = run(async {
        let settings = options(r#""header": true, "delimiter": ",", "skip": 0"#);
        let source = open("a.csv", blob(text), &settings, &Context::new(1)).await.unwrap().sources.remove(0);
        let split = source.profile().await.unwrap().splits[0];
        let plan = ReadPlan { columns: vec![None; names.len()], pad_short_rows: true };
        let batches = source.read(&split, ReadRequest::new(plan, [])).await.unwrap();
        batches.map_ok(|batch| batch.lines.len()).try_collect().await.unwrap()
    });
    assert_eq!(sizes, [1049, 1049, 402]);
}

const ODD_LINES: &[&str] = &[
    "north,1,2",
    "south,2,3",
    "west,3,5",
    "a much longer name of a depot that fills a word of the vector search,0,0",
    "",
    "Total,3,5",
    "East total,6,10",
    "合計,4,",
    ",6,10",
    "Source: the yard",
    "van,driver,miles",
    "van,miles",
    "bay,kg,fee",
    "---,---,---",
    "(3 rows)",
    "# late",
    "=\"007\",1,1",
    "east,1,1,,",
    "1\",\"a\",\"b",
    "\",a,\"",
];

proptest! {
    #![proptest_config(Config { cases: 256, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn structure_does_not_depend_on_chunks_or_the_scanner(
        lines in vec(prop_oneof![2 => select(&ODD_LINES[..5]), 1 => select(ODD_LINES)], 1..30),
        chunk_bytes in 1..400_usize,
    ) {
        let text = format!("bay,kg,fee\n{}\n", lines.join("\n"));
        let mut plain = forgiving();
        plain.tuning.scanner = Scanner::Plain;
        let outcome = |table: Table| (table.rows, table.lines, table.rejects, table.profile.warnings);
        let expected = run(tables("a.csv", blob(&text), &options(""), &plain)).map(|mut read| outcome(read.remove(0)));
        prop_assert_eq!(read_apart(&text, &options(""), in_chunks_of(chunk_bytes)).map(outcome), expected);
    }
}
