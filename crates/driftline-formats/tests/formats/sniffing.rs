//! How a delimited file's dialect, header and totals are found, and what must be left alone.

use driftline_core::source::{Naming, ReadPlan, ReadRequest, Reading};
use driftline_core::{ErrorKind, Type};
use driftline_formats::{Context, open};
use futures::TryStreamExt;

use crate::support::{assert_refused, blob, options, read, read_all, refusal, run};

/// Each case is a text, its table, and part of its warning or nothing if it must have none.
#[track_caller]
pub(crate) fn check(settings: &str, cases: &[(&str, &str, &str)]) {
    let failure = |(text, shown, warning): &(&str, &str, &str)| {
        let found = read_all("a.csv", text, settings).map(|tables| (tables[0].shown(), tables[0].warnings()));
        let is_right = found.as_ref().is_ok_and(|(table, warnings)| {
            table == shown && warnings.contains(warning) && warnings.is_empty() == warning.is_empty()
        });
        (!is_right).then(|| format!("{text:?} gave {found:?}"))
    };
    let failures: Vec<String> = cases.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn separators_and_line_ends() {
    for delimiter in [",", ";", "\t", "|", "||", "~|~", "^", "\u{1}", ":", " ", "::", ", "] {
        for line_end in ["\n", "\r\n", "\r"] {
            let text = "id,name,fee\n1,Quill,2.5\n2,Marsh,3\n".replace(',', delimiter).replace('\n', line_end);
            check("", &[(&text, "id|name|fee / 1|Quill|2.5 / 2|Marsh|3", "")]);
        }
    }
}

#[test]
fn dialects() {
    check(
        "",
        &[
            ("\u{FEFF}\"id\",n\n1,2\n", "id|n / 1|2", ""),
            ("sep=;\na,b;c\nx,y;2\n", "a,b|c / x,y|2", ""),
            ("item;price\ncrème;4,20\n", "item|price / crème|4,20", ""),
            ("price\n4,20\n5,10\n", "price / 4,20 / 5,10", ""),
            ("id,name\n1,'Tanner, Bo'\n2,'Quill'\n", "id|name / 1|Tanner, Bo / 2|Quill", ""),
            ("id,name\n1,\"say \\\"hi\\\"\"\n", "id|name / 1|say \"hi\"", ""),
            ("part,size\nhose,3\" wide\nclamp,small\n", "part|size / hose|3\" wide / clamp|small", ""),
            ("lot,kg\n8,120,\n9,135,\n", "lot|kg| / 8|120| / 9|135|", ""),
            ("lot,kg,\n8,120\n9,135\n", "lot|kg| / 8|120| / 9|135|", ""),
            ("a,b\n\n1,2\n,\n3,4\n\u{1A}", "a|b / 1|2 / 3|4", ""),
            ("a,b\r\n1,2\n3,4\r\r\n", "a|b / 1|2 / 3|4", ""),
            ("a,b\r1,\"x\r\ny\"\r", "a|b / 1|x\r\ny", ""),
            ("a\r,b\r\n1\r,2\r\n", "a\r|b / 1\r|2", ""),
            ("site,cost\n", "site|cost", ""),
            ("", "", ""),
            ("\n\n", "", ""),
        ],
    );
}

#[test]
fn ordinary_values_are_not_taken_for_a_dialect() {
    check(
        "",
        &[
            ("id,path\n1,\"C:\\dir\\\"\n2,\"D:\\\"\n", "id|path / 1|C:\\dir\\ / 2|D:\\", ""),
            ("id,tags\n1,a;b;c\n2,d;e;f\n", "id|tags / 1|a;b;c / 2|d;e;f", ""),
            ("id,tags\n1,a|b\n2,c|d\n", "id|tags / 1|a|b / 2|c|d", ""),
            ("full name\nBo Tanner\nAl Quill\n", "full name / Bo Tanner / Al Quill", ""),
            ("at\n10:00:01\n11:30:02\n12:00:03\n", "at / 10:00:01 / 11:30:02 / 12:00:03", ""),
            ("tags\na;b\nc;d\ne\n", "tags / a;b / c;d / e", ""),
            ("id,name\n1,'t Hooft\n2,Jones'\n", "id|name / 1|'t Hooft / 2|Jones'", ""),
            ("a\t\tc\n1\t2\t3\n", "a||c / 1|2|3", ""),
            ("a;;c\n1;;3\n4;5;6\n", "a||c / 1||3 / 4|5|6", ""),
        ],
    );
}

#[test]
fn titles_and_comments_are_set_aside() {
    check(
        "",
        &[
            ("Sales by depot\n\ndepot,crates\nnorth,6\n", "depot|crates / north|6", "`Sales by depot`"),
            ("Sales by depot,,\na,b,c\nx,y,z\n", "a|b|c / x|y|z", "`Sales by depot,,`"),
            ("Report\ndepot;crates\nnorth;6\nsouth;9\n", "depot|crates / north|6 / south|9", "`Report`"),
            ("Account:;12\nFrom:;May\n\nday;payee;fee\n1;Bo;2,5\n", "day|payee|fee / 1|Bo|2,5", "2 row(s)"),
            ("Account:;12\nFrom:;May\nDue:;9\nday;payee;fee\n", "day|payee|fee", "3 row(s)"),
            ("# made today\n# by hand\na,b\n1,2\n# halfway\n3,4\n", "a|b / 1|2 / 3|4", "1 comment line(s)"),
            ("a,b\n1,2\na,b\n3,4\n\u{FEFF}a,b\n5,6\n", "a|b / 1|2 / 3|4 / 5|6", "2 repeat(s)"),
        ],
    );
    let table = read("a.csv", "Title here\n\nid,n\n1,\"x\ny\"\n2,z\n", "");
    assert_eq!((table.setting("skip"), &table.lines[..]), (("2", false), &[4, 6][..]));
}

#[test]
fn headers_on_no_row_or_several() {
    check(
        "",
        &[
            ("1,Quill,2.5\n2,Marsh,3\n", "|| / 1|Quill|2.5 / 2|Marsh|3", "header=true"),
            ("1,2\n3,4\nlate,6\n", "| / 1|2 / 3|4 / late|6", "header=true"),
            ("site,depth\n,(m)\nwest,4\neast,5\n", "site|depth / west|4 / east|5", "lines 1 to 2"),
            ("Sales,,Costs,\nQ1,Q2,Q1,Q2\n1,2,3,4\n", "Sales Q1|Sales Q2|Costs Q1|Costs Q2 / 1|2|3|4", "lines 1 to 2"),
            ("Account,123\n\nid,n\n1,2\n3,4\n", "id|n / 1|2 / 3|4", "`Account,123`"),
            ("name\nTanner, Bo\nMarsh, Al\n", "name / Tanner, Bo / Marsh, Al", ""),
            ("Sales report, March\nid,n\n1,2\n3,4\n", "id|n / 1|2 / 3|4", "`Sales report, March`"),
            ("id,a,\nx,none,none\ny,1,2\nz,3,4\n", "id|a| / x|none|none / y|1|2 / z|3|4", ""),
            ("Who,,Sums,\nid,name,net,tax\n1,Quill,3,4\n", "id|name|net|tax / 1|Quill|3|4", "lines 1 to 2"),
            ("id,mass,fee\n,kg,$\n1,2,3\n", "id|mass|fee / 1|2|3", "`,kg,$`"),
        ],
    );
    assert_eq!(read("a.csv", "1,2\n3,4\n", "").profile.naming, Naming::Position);
}

#[test]
fn ordinary_first_rows_are_not_reinterpreted() {
    check(
        "",
        &[
            ("id,qty\n1,many\n2,5\n3,6\n", "id|qty / 1|many / 2|5 / 3|6", ""),
            ("name,qty\nBo,many\nAl,5\nCy,6\n", "name|qty / Bo|many / Al|5 / Cy|6", ""),
            ("a,b,c\ntbd,tbd,tbd\n1,2,3\n4,5,6\n7,8,9\n", "a|b|c / tbd|tbd|tbd / 1|2|3 / 4|5|6 / 7|8|9", ""),
            ("name,city\nBo,Oslo\nAl,Rome\n", "name|city / Bo|Oslo / Al|Rome", ""),
            ("name,city\n\nBo,Oslo\n\nAl,Rome\n", "name|city / Bo|Oslo / Al|Rome", ""),
            ("land,2029,2030\nPeru,5,6\nChad,7,8\n", "land|2029|2030 / Peru|5|6 / Chad|7|8", ""),
            ("land,1/22/20,1/23/20\nPeru,5,6\n", "land|1/22/20|1/23/20 / Peru|5|6", ""),
            (",0,1,2\n0,5,6,7\n1,8,9,3\n", "|0|1|2 / 0|5|6|7 / 1|8|9|3", ""),
            (",name\n0,Bo\n1,Al\n", "|name / 0|Bo / 1|Al", ""),
            (",qty\nBo,many\nAl,5\nCy,6\n", "|qty / Bo|many / Al|5 / Cy|6", ""),
            ("#,name\n1,Bo\n2,Al\n", "#|name / 1|Bo / 2|Al", ""),
            ("# of items,name\n1,Bo\n2,Al\n", "# of items|name / 1|Bo / 2|Al", ""),
            ("code,name\n#ff0000,red\n# 2,two\n", "code|name / #ff0000|red / # 2|two", ""),
            ("name,qty,,\nBo,many,,\nAl,5,,\n", "name|qty|| / Bo|many|| / Al|5||", ""),
            ("word\nword\nother\n", "word / word / other", ""),
            ("a,b,c\nx,y\n1,2,3\n", "a|b|c / x|y| / 1|2|3", ""),
            ("name,qty\nBo (jr),(n/a)\nAl,5\nCy,6\n", "name|qty / Bo (jr)|(n/a) / Al|5 / Cy|6", ""),
        ],
    );
}

#[test]
fn declared_settings_are_never_overruled() {
    check(r#""delimiter": "tab""#, &[("a,b\n1,2\n", "a,b / 1,2", "")]);
    check(r#""quote": "none""#, &[("a,b\n\"x,y\"\n", "a|b / \"x|y\"", "")]);
    check(r#""header": true"#, &[("1,2\n3,4\n", "1|2 / 3|4", "")]);
    check(r#""header": false"#, &[("a,b\n3,4\n", "| / a|b / 3|4", "")]);
    check(r#""skip": 1"#, &[("x,y\na,b\n3,4\n", "a|b / 3|4", "")]);
    check(r#""trim": false, "null_values": ["-"]"#, &[("a,b\n x ,-\n", "a|b /  x |", "")]);
    for wrong in [r#""delimiter": """#, r#""quote": "ab""#, r#""delimiter": "\"""#] {
        assert_eq!(refusal("a.csv", "a,b\n", wrong).kind(), ErrorKind::WrongCall, "{wrong}");
    }
}

#[test]
fn a_fault_costs_its_own_row() {
    let rejected = |text: &str| {
        let table = read("a.csv", text, "");
        (table.lines, table.rejects.into_iter().map(|reject| reject.raw_line).collect::<Vec<_>>().join("\n"))
    };
    assert_eq!(rejected("id,name\n0,\"Quill\n1,\"Tanner, Bo\"\n2,x\n"), (vec![3, 4], "0,\"Quill".into()));
    assert_eq!(rejected("a,b\n1,2\n3,4,x\n5,6,x\n7,8,x\n"), (vec![2], "3,4,x\n5,6,x\n7,8,x".into()));
    assert_eq!(rejected("a,b\nx,y,z\n1,2\n3,4\n"), (vec![3, 4], "x,y,z".into()));
    assert_eq!(rejected("a,b,c\n1,2,3\n4,5"), (vec![2], "4,5".into()));
}

#[test]
fn a_short_row_is_padded_only_if_its_values_fit() {
    let (padded, rejects) = run(async {
        let text = blob("n,note\n1,a\n2\nb\nc,d\n3,e,f\n");
        let source = open("a.csv", text, &options(""), &Context::new(1)).await.unwrap().sources.remove(0);
        let columns = vec![Some(Reading::new("n", Type::Int64)), None];
        let request = ReadRequest::new(ReadPlan { columns, pad_short_rows: true }, [0]);
        let split = source.profile().await.unwrap().splits[0];
        let decoded = source.read(&split, request).await.unwrap().try_next().await.unwrap().unwrap();
        (decoded.padded, decoded.rejects)
    });
    let found: Vec<_> = rejects.iter().map(|reject| (reject.row_number, reject.reason.contains("value(s)"))).collect();
    assert_eq!((padded, found), (vec![1], vec![(4, true), (5, false), (6, true)]));
}

#[test]
fn a_short_row_that_shows_a_lost_field_is_a_reject() {
    for (rows, rejects) in [
        ("1,2,350\n2,450\n3,1,225\n", 1),
        ("1,2.50,3\n2,4\n3,1.25,2\n", 1),
        ("1,Bo,bo@a.example\n2,al@a.example\n3,Cy,cy@a.example\n", 1),
        ("1,2,350\n2,45\n3,1,225\n", 0),
        ("1,Bo,bo@a.example\n2,Al\n3,Cy,cy@a.example\n", 0),
        ("1,2,350\n2,450\n3,1,225\n4,3\n5,1\n", 0),
    ] {
        let text = format!("id,a,b\n{rows}");
        assert_eq!(read("a.csv", &text, "").rejects.len(), rejects, "{rows}");
        assert_eq!(read("a.csv", &text, r#""short_rows": "pad""#).rejects, []);
    }
}

#[test]
fn a_last_value_that_shows_a_cut_is_a_reject() {
    for (usual, last, is_cut) in [
        ("14.50", "12", true),
        ("14.50", "12.", true),
        ("14.50", "12.7", true),
        ("2031-03-14", "2031-03-2", true),
        ("AB-0014", "AB-00", true),
        ("14.50", "2.75", false),
        ("14.50", "12\n", false),
        ("14.50", "\"12\"", false),
        ("14.50", "0", false),
        ("14.25", "12.5", false),
        ("1450", "12", false),
        ("3/14/2031", "4/1/2031", false),
        ("A10", "A9", false),
    ] {
        let text = format!("bay,value\n{}b,{last}", format!("a,{usual}\n").repeat(5));
        assert_eq!(read("a.csv", &text, "").rejects.len(), usize::from(is_cut), "{last} after {usual}");
        assert_eq!(read("a.csv", &text, r#""short_rows": "pad""#).rejects, []);
    }
}

#[test]
fn what_cannot_be_a_table_is_refused() {
    assert_refused("a.csv", b"\0\0\0\x01Bud1\0\0", "", "binary data");
    assert_refused("a.csv", "Report,\nname,city\nQuill,York\n", "", "skip=1 if it is a title");
    assert_refused("a.csv", "%PDF-1.7\n", "", "binary data");
    assert_refused("a.csv", "a,b,c\n1,2,3\na,b,c,d\n1,2,3,4\n", "", "line 3: another table");
    assert_refused("a.csv", "c,".repeat(10_000) + "c\n", "", "the limit is 10000");
    assert_refused("a.csv", format!("a,b\n{} \"{}", "1,2\n".repeat(60), "x".repeat(33 << 20)), "", "line 62: a record");
}
