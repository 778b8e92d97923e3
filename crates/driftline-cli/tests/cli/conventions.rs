//! The order of day and month, the decimal mark, and what a target remembers of them.

use crate::support::{DATA, DRIFT, Scratch, each};

#[test]
fn what_is_unsettled_is_text_in_sql_and_refused_by_load() {
    let cases = [
        ("03/04/2032", "--date-order", "dmy", "2032-04-03"),
        ("03/04/2032", "--date-order", "mdy", "2032-03-04"),
        ("7.654", "--decimal-mark", ",", "7654"),
        ("7.654", "--decimal-mark", ".", "7.654"),
    ];
    each(cases, |scratch, (text, flag, choice, value)| {
        scratch.deliver("a.csv", &format!("id;v\n1;{text}\n"), "").exits(DATA).says(&["a.csv", "`v`", text, flag]);
        assert_eq!(scratch.sql("select v from 'drops'", "--format csv").succeeds().says(&[flag]).lines(), [text]);
        scratch.load(&format!("{flag} {choice}")).succeeds();
        assert_eq!(scratch.stored("v"), [value]);
    });
}

#[test]
fn dates_that_may_start_with_their_year_are_unsettled() {
    let cases = [
        ("24/03/13 24/03/14", true),
        ("23-12-30 24-01-05 24-01-19 24-02-02", true),
        ("13/03/24 14/03/24", false),
        ("24/03/13 24/03/98", false),
        ("25/11/23 25/12/23 25/01/24", false),
        ("31/12/21 31/12/22 31/12/23", false),
        ("03/24/13 03/24/14", false),
    ];
    each(cases, |scratch, (dates, is_unsettled)| {
        let load = scratch.deliver("a.csv", &format!("id,v\n1,{}\n", dates.replace(' ', "\n1,")), "");
        if is_unsettled {
            load.exits(DATA).says(&["`v`", "year first", "yy/MM/dd"]);
            scratch.load("--date-order dmy").succeeds();
        } else {
            load.succeeds();
        }
    });
    let scratch = Scratch::new();
    scratch.contract("{name: v, type: date, pattern: yy/MM/dd}", "");
    scratch.deliver("a.csv", "v\n24/03/13\n24/03/14\n", "").succeeds();
    assert_eq!(scratch.stored("v"), ["2024-03-13", "2024-03-14"]);
}

#[test]
fn other_values_settle_it() {
    let cases: [(&[_], _); 7] = [
        (&["id,v\n1,03/04/2032\n2,13/04/2032\n"], "2032-04-03|2032-04-13"),
        (&["id,v\n1,03/04/2032\n", "id,v\n2,04/13/2032\n"], "2032-03-04|2032-04-13"),
        (
            &["id,v\n1,03/04/2032\n2,13/04/2032\n", "id,v\n3,03/04/2032\n4,04/13/2032\n"],
            "2032-04-03|2032-04-13|2032-03-04|2032-04-13",
        ),
        (&["fee;v\n2,5;7.654\n"], "7654"),
        (&["fee;v\n2.5;7.654\n"], "7.654"),
        (&["id,v\n1,\"7,654\"\n"], "7654"),
        (&["id;v\n1;2,5\n", "id,v\n2,3.5\n"], "2.5|3.5"),
    ];
    each(cases, |scratch, (files, values)| {
        files.iter().enumerate().for_each(|(number, text)| scratch.write(&format!("drops/{number}.csv"), text));
        scratch.load("").succeeds();
        assert_eq!(scratch.stored("v").join("|"), values);
    });
}

#[test]
fn files_that_disagree_or_spell_dates_otherwise_settle_nothing() {
    each([["13.04.2032", "14.04.2032"], ["13/04/2032", "04/13/2032"]], |scratch, [first, second]| {
        scratch.write("drops/a.csv", format!("id,v\n1,{first}\n"));
        scratch.write("drops/b.csv", format!("id,v\n2,{second}\n"));
        scratch.deliver("c.csv", "id,v\n3,03/04/2032\n", "").exits(DATA).says(&["c.csv", "--date-order"]);
    });
}

#[test]
fn a_target_remembers_until_a_flag_says_that_the_feed_has_changed() {
    let cases = [
        (["13/04/2032", "03/04/2032", "04/14/2032"], "--date-order mdy", "2032-04-13|2032-04-03|2032-04-14|2032-03-04"),
        (["2,125", "7.654", "3.5"], "--decimal-mark .", "2.125|7654.000|3.500|7.654"),
    ];
    each(cases, |scratch, ([plain, ambiguous, contrary], flag, values)| {
        let deliver =
            |id: u8, text, flags| scratch.deliver(&format!("{id}.csv"), &format!("id;v\n{id};{text}\n"), flags);
        deliver(1, plain, "--decimal-mark ,").succeeds();
        deliver(2, ambiguous, "").succeeds();
        deliver(3, contrary, "").exits(DATA).says(&["3.csv", flag]);
        scratch.load(flag).succeeds();
        deliver(4, ambiguous, "").succeeds();
        assert_eq!(scratch.stored("v").join("|"), values);
    });
}

#[test]
fn a_change_of_feed_also_covers_columns_that_were_empty_that_day() {
    let cases = [
        (["13/04/2032", "04/14/2032", "03/04/2032"], "--date-order mdy", "2032-04-13||2032-03-04"),
        (["2.5", "3,5", "7,654"], "--decimal-mark ,", "2.500||7.654"),
    ];
    each(cases, |scratch, ([before, after, ambiguous], flag, values)| {
        scratch.deliver("a.csv", &format!("u;v\n{before};{before}\n"), "").succeeds();
        scratch.deliver("b.csv", &format!("u;v\n{after};\n"), flag).succeeds();
        scratch.deliver("c.csv", &format!("u;v\n;{ambiguous}\n"), "").succeeds();
        assert_eq!(scratch.stored("v").join("|"), values);
    });
}

#[test]
fn a_contract_does_not_guess_the_order_either() {
    let scratch = Scratch::new();
    scratch.contract("{name: id, type: int64}, {name: v, type: date}", "");
    scratch.deliver("a.csv", "id,v\n1,03/04/2032\n", "").exits(DATA).says(&["--date-order"]);
}

#[test]
fn another_currency_is_not_added_to_the_first() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "id,fee\n1,£3.00\n", "").succeeds();
    scratch.deliver("b.csv", "id,fee\n2,$4.00\n", "").exits(DRIFT).says(&["b.csv", "`fee`", "$"]);
}

#[test]
fn a_column_that_no_choice_fits_is_text_with_a_warning() {
    let cases = [
        (["2.5", "3.5"], "--decimal-mark ,", ["--decimal-mark", "`2.5`"]),
        (["2.5", "3,5"], "", ["--decimal-mark", "`3,5`"]),
        (["03/04/2032", "04/13/2032"], "--date-order dmy", ["--date-order", "`04/13/2032`"]),
        (["13/04/2032", "04/13/2032"], "", ["--date-order", "`04/13/2032`"]),
        (["£2", "$3"], "", ["currencies", "£, $"]),
    ];
    each(cases, |scratch, ([first, second], flags, words)| {
        scratch.deliver("a.csv", &format!("id;v\n1;{first}\n2;{second}\n"), flags).succeeds().says(&words);
        assert_eq!(scratch.types("lake")[1], "v string");
    });
}

#[test]
fn one_value_against_the_remembered_choice_is_quoted() {
    each([("13/04/2032", "04/13/2032"), ("2.5", "3,5")], |scratch, (usual, contrary)| {
        scratch.deliver("a.csv", &format!("id;v\n1;{usual}\n"), "").succeeds();
        let load = scratch.deliver("b.csv", &format!("id;v\n2;{usual}\n3;{contrary}\n"), "");
        load.exits(DRIFT).says(&["b.csv", "line 3", contrary]);
    });
}

#[test]
fn other_files_settle_the_mark_only_if_they_have_the_same_delimiter() {
    let scratch = Scratch::new();
    scratch.write("drops/a.tsv", "id\tv\n1\t2,5\n");
    scratch.write("drops/b.tsv", "id\tv\n2\t7,654\n");
    assert_eq!(scratch.query("select sum(v) from 'drops'"), ["10.154"]);
    scratch.deliver("c.csv", "id,v\n3,\"1,500\"\n", "").exits(DATA).says(&["c.csv", "1,500", "--decimal-mark"]);
}

#[test]
fn dotted_dates_are_not_read_month_first_unasked() {
    let scratch = Scratch::new();
    scratch.deliver("a.csv", "due,n\n01/13/2031,1\n", "").succeeds();
    scratch.deliver("b.csv", "due,n\n02.03.2031,2\n", "").exits(DATA).says(&["`02.03.2031`", "--date-order"]);
    scratch.load("--date-order mdy").succeeds();
    scratch.deliver("c.csv", "due,n\n04.05.2031,3\n", "").succeeds();
    assert_eq!(scratch.stored("due"), ["2031-01-13", "2031-02-03", "2031-04-05"]);
}

#[test]
fn eight_digits_are_a_date_where_a_contract_says_so() {
    let scratch = Scratch::new();
    scratch.contract("{name: due, type: date}", "rejects: {max_percent: 50}");
    scratch.deliver("a.csv", "due\n20310304\n04032031\n", "").succeeds();
    assert_eq!(scratch.stored("due"), ["2031-03-04"]);
    assert_eq!(scratch.rejects("raw_line"), ["04032031"]);
}
