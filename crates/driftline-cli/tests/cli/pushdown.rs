//! A query's filters and limits go to the database, where that cannot change the answer.

use driftline_testing::TestDatabase;

use crate::support::{DATA, Run, Scratch};

const NUMBER_TESTS: [&str; 7] = ["= 0", "<> 1", "< 0.1", "<= 0.1", "> -1", "in (1, 0.1, -2.50)", "not in (1, 2)"];
const MOMENT_TESTS: [&str; 8] = [
    "= '2031-03-02'",
    "<> '2031-03-02'",
    "< '2031-03-02'",
    ">= '2031-03-02'",
    "<= timestamp '2031-03-02 00:00:00.4'",
    "> timestamp '2031-03-01 23:59:59.6'",
    "= '9999-12-31'",
    ">= '0001-01-01'",
];
const TEXT_TESTS: [&str; 12] = [
    "= 'ab'",
    "<> 'ab'",
    "< 'b'",
    "= ''",
    "= 'ab  '",
    "in ('AB', '12')",
    "in ('é', '日本')",
    r"= 'o''k\'' or 1=1 -- ?'",
    "like 'a%'",
    "not like 'a%'",
    "= 'X''00FF'''",
    "= 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'",
];
const MIXED: [&str; 5] = [
    "not (n > 0 and s = 'ab')",
    "not (n > 0 or s <> 'ab')",
    "n = 1 or length(s) = 2",
    "(n = 1 and length(s) = 2) or (0 > n and d is not null)",
    "b or not b",
];

#[track_caller]
fn run(scratch: &Scratch, url: &str, flags: &str, sql: &str) -> Run {
    let mut command = scratch.command(&format!("sql --format csv {flags}"));
    Run::of(command.args(["--source", &format!("db={url}"), sql]).output().unwrap())
}

/// Holds many filters on each of these columns of numbers, of moments and of text against a copy of the table.
#[track_caller]
fn assert_same_answers(url: &str, table: &str, [numbers, moments, texts]: [&str; 3]) {
    let mut filters = MIXED.map(String::from).to_vec();
    for (columns, tests) in [(numbers, &NUMBER_TESTS[..]), (moments, &MOMENT_TESTS), (texts, &TEXT_TESTS)] {
        for column in columns.split_whitespace() {
            filters.extend(tests.iter().chain(&["is null", "is not null"]).map(|test| format!("{column} {test}")));
        }
    }
    let scratch = Scratch::new();
    let answers = |before: &str, table: &str| {
        let select = |(at, filter)| format!("select {at} as test, id from {table} where {filter}");
        let selects: Vec<String> = filters.iter().enumerate().map(select).collect();
        run(&scratch, url, "", &format!("{before} {} order by all", selects.join(" union all "))).succeeds().lines()
    };
    let sent = answers("", &format!("db.{table}"));
    let kept = answers(&format!("create table kept as from db.{table};"), "kept");
    let filter_of =
        |row: &String| format!("{row}: {}", filters[row.split(',').next().unwrap().parse::<usize>().unwrap()]);
    let missed: Vec<String> = kept.iter().filter(|row| !sent.contains(row)).map(filter_of).collect();
    assert!(kept.len() > filters.len() && sent == kept, "{missed:#?}");
}

#[test]
fn postgres_gives_the_same_answers() {
    let database = TestDatabase::postgres();
    database.execute(&format!(
        r"alter database {} set timezone = 'Asia/Tokyo';
        create collation anycase (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        create type mood as enum ('ab', 'AB', '12');
        create table t (id int, b bool, n int2, fee numeric(6,2), any_size numeric, r real, f float8, d date, ts timestamp,
            tz timestamptz, s text collate anycase, c char(4), e mood, u uuid);
        insert into t values
            (1, true, 1, 0.1, 0.1, 0.1, 0.1, '2031-03-02', '2031-03-02', '2031-03-02 00:00+00', 'ab', 'ab', 'ab',
                'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'),
            (2, false, -1, 'NaN', 'Infinity', 'NaN', 'NaN', 'infinity', 'infinity', 'infinity', 'AB', 'AB', 'AB', null),
            (3, null, 0, -2.5, -2.500, '-0', '-0', '-infinity', '-infinity', '-infinity', 'é', '', '12', null),
            (4, true, 2, 0, 'NaN', '-Infinity', 1, '0044-03-15 BC', '12000-01-01', '2031-03-02 08:00+09',
                'o''k\'' or 1=1 -- ?', '日本', null, null);
        insert into t (id) values (5)",
        database.name()
    ));
    assert_same_answers(&database.url(), "t", ["n fee any_size r f", "d ts tz", "s c e u"]);
    assert_same_answers(&database.odbc(), "t", ["n", "", ""]);
}

fn mysql_gives_the_same_answers(database: &TestDatabase) {
    database.execute(
        r"set sql_mode = 'ALLOW_INVALID_DATES,NO_BACKSLASH_ESCAPES', time_zone = '+00:00';
        create table t (id int primary key, b bit(1), n tinyint, y year, fee decimal(6,2), r float, f double, d date,
            ts datetime, tz timestamp null, s varchar(30), l varchar(9) character set latin1, c char(4),
            e enum('ab', '12', 'é'), key (ts), key (s), key (l), key (e));
        insert into t values
            (1, 1, 1, 2001, 0.1, 0.1, 0.1, '2031-03-02', '2031-03-02', '2031-03-02', 'ab', 'ab', 'ab', 'ab'),
            (2, 0, -1, 0, -2.5, -2.5, -2.5, '0000-00-00', '0000-00-00', '0000-00-00', 'AB', 'é', 'AB', '12'),
            (3, null, 0, 1999, 0, 0, 0, '2031-02-31', '2031-00-00', '2031-03-01 23:59:59', 'ab  ', '', '', 'é'),
            (4, 1, 2, 2002, 1, 1, 1, '9999-12-31', '2031-03-02 00:00:01', '2001-01-01', 'o''k\'' or 1=1 -- ?', 'B', '日本', null);
        insert into t (id) values (5);
        create view v as select id, b, n, d, s, n / 10.00001 as part from t",
    );
    assert_same_answers(&database.url(), "t", ["n y fee r f", "d ts tz", "s l c e"]);
    assert_same_answers(&database.url(), "v", ["part", "d", ""]);
    assert_same_answers(&database.odbc(), "t", ["n y", "", ""]);
}

#[test]
fn mariadb_gives_the_same_answers() {
    mysql_gives_the_same_answers(&TestDatabase::mariadb());
}

#[test]
#[ignore = "needs scripts/test --heavy"]
fn mysql8_gives_the_same_answers() {
    mysql_gives_the_same_answers(&TestDatabase::mysql8());
}

#[test]
fn sqlite_gives_the_same_answers() {
    let database = TestDatabase::sqlite();
    database.execute(
        r"create table t (id integer primary key, b boolean, n int, fee decimal(6,2), f real, d date, ts datetime,
            tz timestamptz, s text collate nocase, short varchar(2), mixed int);
        insert into t values
            (1, 1, 1, 0.1, 0.1, '2031-03-02', '2031-03-02T00:00', '2031-03-01 19:00-05:00', 'ab', 'ab  ', 12),
            (2, 0, -1, 9e999, -9e999, '2031-03-02 00:00:00', '2031-03-01t23:59:59.7', '2031-03-02T08:00+09', 'AB', 12, 'ab'),
            (3, null, 0, -2.5, 0, '9999-12-31', '2031-03-02 00:00:00.4', '2031-03-02T00:00Z', x'6162', '', x'00ff'),
            (4, 1, 2, 1, 1, '0001-01-01', '2031-03-02', null, 'o''k\'' or 1=1 -- ?', x'00ff', 'é');
        insert into t (id) values (5);
        create view v as select id, b, n, d, s from t union all select id + 5, b, n, d, mixed from t",
    );
    assert_same_answers(&database.url(), "t", ["n fee f", "d ts tz", "s short mixed"]);
    assert_same_answers(&database.url(), "v", ["n", "d", "s"]);
}

/// The column `trap` of `v` cannot be worked out in the third row.
#[track_caller]
fn assert_the_third_row_stays(url: &str, more_filters: &[&str]) {
    let scratch = Scratch::new();
    let query = |sql: &str| run(&scratch, url, "", sql);
    query("from db.v").exits(1);
    assert_eq!(query("select max(id), count(*) from db.v").succeeds().lines(), ["3,3"]);
    assert_eq!(query("select trap from db.v limit 1 offset 1").succeeds().lines(), ["ok"]);
    for filter in ["id < 3", "not (id = 3 or id is null)", "id in (1, 2) and id % 5 < 9"].iter().chain(more_filters) {
        assert_eq!(
            query(&format!("select trap from db.v where {filter}")).succeeds().lines(),
            ["ok", "ok"],
            "{filter}"
        );
    }
}

const ROWS: &str = "insert into t values (1, 'ab', '2031-01-01'), (2, 'ac', '2031-01-02'), (3, 'b', '2031-02-01')";
const TEXT_FILTERS: [&str; 2] = ["s = 'ab' or s = 'ac'", "s like 'a%'"];

#[test]
fn filters_and_limits_reach_the_servers() {
    for database in [TestDatabase::postgres(), TestDatabase::mariadb()] {
        database.execute(&format!(
            "create table t (id int, s varchar(9), d date); {ROWS};
             create view v as select t.*, (select 'ok' from t as other where other.id in (1, t.id - 1)) as trap from t"
        ));
        assert_the_third_row_stays(&database.url(), &[&TEXT_FILTERS[..], &["d < '2031-01-15'"]].concat());
        assert_the_third_row_stays(&database.odbc(), &[]);
    }
}

#[test]
fn filters_and_limits_reach_sqlite() {
    let database = TestDatabase::sqlite();
    database.execute(&format!(
        "create table t (id integer primary key, s text, d date); {ROWS}; alter table t rename to v;
         alter table v add trap text as (iif(abs(-9223372036854775805 - id), 'ok', null))"
    ));
    assert_the_third_row_stays(&database.url(), &[&TEXT_FILTERS[..], &["d < '2031-01-15'"]].concat());
}

#[test]
fn types_row_numbers_and_warnings_are_those_of_the_whole_table() {
    let scratch = Scratch::new();
    let database = TestDatabase::postgres();
    database.execute("create table t (id int, fee numeric); insert into t values (7, 1.125), (8, 2), (9, 'NaN')");
    let query = |sql: &str| run(&scratch, &database.url(), "", sql).succeeds();
    assert_eq!(query("select fee, _source_row from db.t where id = 8").lines(), ["2.000,2"]);
    assert_eq!(query("select fee from db.t where id = 8").lines(), ["2.000"]);
    let both = "select a._source_row, b._source_row from db.t a join db.t b on a.id = b.id + 2";
    assert_eq!(query(both).lines(), ["3,1"]);
    for sql in ["select fee from db.t", "create table kept as from db.t", "copy (from db.t) to 'out.csv'"] {
        query(sql).says(&["column `fee`: 1 value(s) of NaN became null"]);
    }
}

#[test]
fn a_contract_judges_all_rows_whatever_the_filter() {
    let scratch = Scratch::new();
    let database = TestDatabase::postgres();
    database.execute(
        "create table t (id int8, kg int8, code text);
         insert into t values (1, -1, 'z'), (2, null, 'a'), (3, 5, 'a'), (4, 6, 'b'), (5, 7, 'c')",
    );
    let query = |percent: u32, sql: &str| {
        let flags = format!("--table t --contract contract.yaml --max-reject-percent {percent}");
        run(&scratch, &database.url(), &flags, sql)
    };
    let columns = "{name: id, type: int64}, {name: kg, type: int64, default: 5, check: kg > 0}";
    scratch.contract(&format!("{columns}, {{name: code, type: string}}"), "where: id < 5 or id = 0 -- the rest is new");
    query(10, "select id from db where id = 4").exits(DATA);
    assert_eq!(query(50, "select id from db where kg = 5").succeeds().lines(), ["2", "3"]);
    assert_eq!(query(50, "select id from db where id > 3").succeeds().lines(), ["4"]);
    assert_eq!(query(50, "select id from db limit 1").succeeds().lines(), ["2"]);

    scratch.contract(&format!("{columns}, {{name: code, type: string, unique: true}}"), "");
    assert_eq!(query(50, "select id from db where id > 2").succeeds().lines(), ["4", "5"]);
    scratch.contract(&format!("{columns}, {{name: code, type: string}}"), "derive: [{name: place, sql: _source_row}]");
    assert_eq!(query(50, "select place from db where id = 4").succeeds().lines(), ["4"]);
}
