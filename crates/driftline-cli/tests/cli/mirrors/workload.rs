//! A seeded workload runs beside copies that are killed at random. At the end, another reader finds the source's rows.

use std::process::Stdio;
use std::time::{Duration, Instant};

use driftline_testing::{Chance, TestDatabase, delta_rows, effort};

use super::WAYS;
use crate::copy::Copy;

const TABLES: &str = "
    create table shops (id int primary key, n int, body text);
    create table tills (id int primary key, shop int, foreign key (shop) references shops (id) on delete cascade on update cascade);
    create table notes (code varchar(20), part int, n int, primary key (code, part));
    create table slow (id int primary key, n int);
    create table keyless (n int)";
const STEPS: u64 = 60;

/// One statement, or several. `step` makes new keys and names.
fn change(chance: &mut Chance, step: u64) -> String {
    let some = format!("% 5 = {}", chance.below(5));
    let first = step * 10;
    match chance.below(14) {
        0..=2 => format!(
            "insert into shops (id, n) values ({first}, 0), ({first} + 1, 0), ({first} + 2, 0), ({first} + 3, 0);
             insert into tills values ({first}, {first}), ({first} + 1, {first} + 1), ({first} + 4, {first} + 2)"
        ),
        3 => format!("update shops set n = {step} where id {some}"),
        4 => format!("update shops set id = -id - 1 where id >= 0 and id {some}"),
        5 => format!("delete from shops where id {some}"),
        6 => {
            let large: String = (0..9000).map(|_| char::from(b'a' + chance.below(26) as u8)).collect();
            format!("update shops set body = '{large}' where id {some}")
        }
        7 => format!("begin; delete from tills; update shops set n = -1; rollback; insert into keyless values ({step})"),
        8 | 9 => format!(
            "begin; insert into notes (code, part, n) values ('é{step}', 1, 0), ('n{step}', {step}, 0);
             savepoint s; delete from notes; rollback to savepoint s; update notes set n = {step} where part {some}; commit"
        ),
        10 => format!("update notes set code = concat('x', part, '.{step}') where part > 1 and part {some}; delete from keyless where n {some}"),
        11 => format!("truncate table {}", chance.pick(&["tills", "notes", "keyless"])),
        12 => format!("alter table shops add c{step} int default {step}"),
        _ => format!("alter table notes add c{step} int; alter table notes drop c{step}"),
    }
}

fn work(database: &TestDatabase, mut chance: Chance) {
    let slow = database.session();
    slow.execute("begin");
    for step in 0..STEPS {
        database.execute(&change(&mut chance, step));
        slow.execute(&format!(
            "insert into slow values ({step}, 0); update slow set n = n + 1; delete from slow where n > 20"
        ));
        if chance.below(8) == 0 {
            slow.execute(chance.pick(&["commit; begin", "commit; begin", "rollback; begin"]));
        }
        std::thread::sleep(Duration::from_millis(chance.below(300)));
    }
    slow.execute("commit");
}

fn survives(database: fn() -> TestDatabase) {
    for (seed, way) in (0..2 * effort()).zip(WAYS.into_iter().cycle()) {
        let copy = Copy::of(database(), TABLES);
        let flags = format!("{way} --max-removed-percent 100 --drift removed=absorb");
        let started = Instant::now();
        copy.run(&flags).succeeds();
        let longest = started.elapsed() * 2;
        let mut chance = Chance(!seed);
        std::thread::scope(|scope| {
            let worker = scope.spawn(|| work(&copy.database, Chance(seed)));
            while !worker.is_finished() {
                let mut command = copy.scratch.command(&format!("copy {} lake {flags}", copy.database.url()));
                let mut process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
                let end = Instant::now() + longest * chance.below(100) as u32 / 100;
                while Instant::now() < end && process.try_wait().unwrap().is_none() {
                    std::thread::sleep(Duration::from_millis(2));
                }
                process.kill().unwrap();
                process.wait().unwrap();
            }
        });
        copy.run(&flags).succeeds();
        for table in ["shops", "tills", "notes", "slow", "keyless"] {
            let schema = copy.schema();
            let columns = copy.database.query(&format!(
                "select column_name from information_schema.columns where table_schema = '{schema}' and table_name = '{table}'"
            ));
            let mut source = copy.database.query(&format!("select {} from {table}", columns.join(", ")));
            source.sort();
            let folder = copy.scratch.path(&format!("lake/{schema}/{table}"));
            let copied = delta_rows(folder.to_str().unwrap(), &Vec::from_iter(columns.iter().map(String::as_str)), &[]);
            assert_eq!(copied, source, "{table} with seed {seed}");
        }
        copy.verify("lake", "").succeeds();
    }
}

#[test]
fn postgres() {
    survives(TestDatabase::postgres);
}

#[test]
fn mariadb() {
    survives(TestDatabase::mariadb);
}

#[test]
#[ignore = "needs scripts/test --heavy"]
fn mysql8() {
    survives(TestDatabase::mysql8);
}
