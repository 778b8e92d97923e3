//! What `schema` tells of a folder, and the pages.

use driftline_testing::in_browser;

use crate::support::{DRIFT, Scratch, fields};

fn listed(scratch: &Scratch, source: &str, list: &str, keys: &str) -> Vec<String> {
    let schema = scratch.run(&format!("schema {source} --json")).succeeds().json();
    schema["story"][list].as_array().unwrap().iter().map(|item| fields(item, keys)).collect()
}

/// Named with the day first, so that their paths are in another order than their dates.
fn with_a_feed() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("drops/30.12.2030.csv", "id,Lat,fax,kg\n1,5.5,x,1\n");
    scratch.write("drops/31.12.2030.csv", "id,Lat,fax,kg\n2,5,x,2.5\n");
    scratch.write("drops/01.01.2031.csv", "kg;id;Latitude;depot;van\n3;3;5.5;LDS;\nheavy;4;5.5;LDS;\n");
    let utf16 = "\u{feff}kg;ID;Latitude;depot\nlight;5;5.5;LDS\n".encode_utf16().flat_map(u16::to_le_bytes);
    scratch.write("drops/02.01.2031.csv", utf16.collect::<Vec<_>>());
    scratch
}

#[test]
fn the_timeline_follows_the_dates_in_the_names() {
    let scratch = with_a_feed();
    let expected = [
        "2030-12-31 retyped kg int64 decimal(18,1)",
        "2031-01-01 setting delimiter , ;",
        "2031-01-01 added depot",
        "2031-01-01 added van",
        "2031-01-01 removed fax",
        "2031-01-01 renamed lat Lat Latitude",
        "2031-01-01 reordered",
        "2031-01-01 retyped kg decimal(18,1) string",
        "2031-01-02 setting encoding utf-8 utf-16le",
        "2031-01-02 removed van",
        "2031-01-02 renamed id id ID",
    ];
    assert_eq!(listed(&scratch, "drops", "changes", "date kind name from to"), expected);
    let text = scratch.run("schema drops").succeeds().stdout;
    assert!(
        text.contains("2031-01-01  drops/01.01.2031.csv\n    changed delimiter `,` → `;`\n    added depot, van\n"),
        "{text}"
    );
    assert!(text.contains("kg is not a number because of `heavy` in drops/01.01.2031.csv, line 3"), "{text}");
}

#[test]
fn each_column_has_its_reason_and_its_share_of_nulls() {
    let scratch = Scratch::new();
    scratch.write("drops/a.csv", "zip,kg,sent\n007,N/A,2031-03-01\n123,2,\n");
    scratch.write("drops/b.jsonl", "{\"zip\": \"1\"}\n{\"zip\": \"2\", \"kg\": 3}\n");
    let facts = |source| listed(&scratch, source, "columns", "name null_share reason");
    assert_eq!(
        facts("drops"),
        ["zip 0.0 digits with a leading zero or plus sign", "kg 0.5 all are whole numbers", "sent 0.75 all are dates"]
    );
    scratch.save("a.parquet", "select sent from 'drops'");
    assert_eq!(facts("a.parquet"), ["sent 0.75 the source declares it"]);
    scratch.load("").succeeds();
    assert_eq!(facts("lake")[2], "sent 0.75 the table stores it");
}

#[test]
fn pages_show_text_from_files_as_text_and_need_nothing_else() {
    let scratch = Scratch::new();
    let markup = "<img src=x onerror=alert(1)></title></style><script>'";
    scratch.deliver("a.csv", "id,kg\n1,2\n", "").succeeds();
    scratch.deliver("<b>.csv", &format!("id,kg,{markup}\n1,2,3\n"), "--names original").succeeds();
    scratch.deliver("c.csv", &format!("id,kg\n1,{markup}\n"), "").exits(DRIFT);
    for command in ["schema drops --names original", "history lake"] {
        scratch.run(&format!("{command} --html page.html")).succeeds().says(&["page.html"]);
        let page = in_browser(&scratch.path("page.html"));
        assert!(page.contains("&lt;img src=x onerror") && page.contains("&lt;b&gt;.csv"), "{page}");
        let source = scratch.read("page.html");
        assert!(["<img", "<script", "<link", "url(", "http:", "https:"].iter().all(|word| !source.contains(word)));
        assert_eq!(
            page.matches("aria-label=\"in ").count() - page.matches(" of 1\"").count(),
            3,
            "a track for each column"
        );
    }
}

#[test]
fn a_page_grows_with_the_changes_and_not_with_files_times_columns() {
    let scratch = Scratch::new();
    for day in 0..300 {
        let names: Vec<String> = (day / 100..100 + day / 100).map(|at| format!("c{at}")).collect();
        scratch.write(&format!("drops/{day:03}.csv"), format!("{}\n{}\n", names.join(","), ["1"; 100].join(",")));
    }
    scratch.run("schema drops --html page.html").succeeds();
    let page = scratch.read("page.html");
    assert!(page.contains("added c101") && page.len() < 100_000, "{}", page.len());
}
