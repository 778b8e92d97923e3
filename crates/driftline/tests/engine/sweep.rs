//! Each operation on the store goes wrong in turn, and in each way. A reader then sees the old table or the new, and a
//! second run ends as an undisturbed one does.

use std::time::Duration;

use driftline::{ErrorKind, LoadOptions, Mode, RejectsOptions, Restated, Result, Unload, VacuumOptions};
use driftline_testing::Mishap;

use crate::world::{World, engine};

const COLUMNS: [&str; 4] = ["id", "weight", "depot", "total"];

fn contract(weight: &str) -> String {
    format!(
        "dataset: parcels\nrejects: {{max_percent: 60}}\n\
         columns: [{{name: id, type: int64, key: true}}, {{name: weight, {weight}}}]"
    )
}

/// Two loads, each with a reject.
async fn loaded(name: &str) -> World {
    let world = World::new(name);
    world.put("contract.yaml", &contract("type: int32, check: weight < 100")).await;
    for (file, rows) in [("a", "1,10\n2,20\n3,300\n"), ("b", "4,40\n5,heavy\n")] {
        world.put(&format!("drops/{file}.csv"), &format!("id,weight\n{rows}")).await;
        load(&world, Mode::Append).await.unwrap();
    }
    world
}

async fn load(world: &World, mode: Mode) -> Result<()> {
    let mut options = LoadOptions::default();
    options.mode = Some(mode);
    options.restated = Some(Restated::Replace);
    engine()
        .load(&world.url("drops"), &world.url("lake"), &world.options().await, &options)
        .await
        .into_result()
        .map(drop)
}

async fn vacuum(world: &World) -> Result<()> {
    let mut options = VacuumOptions::default();
    options.retain = Some(Duration::ZERO);
    engine().vacuum(&world.url("lake"), &options).await?.into_iter().find_map(|table| table.error).map_or(Ok(()), Err)
}

/// The rows of each table, and last the rejects.
async fn state(world: &World, tables: &[&str]) -> Vec<Vec<String>> {
    let mut state = Vec::new();
    for table in tables {
        state.push(world.rows(table, &COLUMNS).await);
    }
    state.push(world.rejects().await);
    state
}

async fn sweep(start: &World, tables: &[&str], expected: &[&[&str]], operation: impl AsyncFn(&World) -> Result<()>) {
    let before = state(&start.fork(), tables).await;
    let mut points = 0;
    for mishap in [Mishap::Fails, Mishap::LandsAndFails, Mishap::FailsForGood] {
        for after in 0.. {
            let world = start.fork();
            let store = world.spoil(mishap, after);
            let first = operation(&world).await;
            let case = format!("{mishap:?} after {after} operations: {first:?}");
            world.heal();

            let seen = state(&world, tables).await;
            assert!(first.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Failed), "{case}");
            // Sections are completed a table at a time.
            let is_each_whole =
                seen.iter().zip(&before).zip(expected).all(|((now, old), new)| now == old || now == new);
            let is_old = first.is_err() && (seen == before || (tables.len() > 1 && is_each_whole));
            assert!(seen == expected || is_old, "{case}: {seen:?}");
            if !store.has_struck() {
                break;
            }
            points += 1;

            // What has been unloaded cannot be unloaded again.
            let second = operation(&world).await;
            assert!(
                second.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::WrongCall),
                "{case}: {second:?}"
            );
            vacuum(&world).await.expect(&case);
            assert_eq!(state(&world, tables).await, expected, "{case}");
        }
    }
    assert!(points >= 20, "only {points} operations were spoiled");
    println!("{points} failure points");
}

#[tokio::test]
async fn a_first_load() {
    let world = World::new("first");
    world.put("drops/a.csv", "id,weight\n1,10\n").await;
    sweep(&world, &["lake"], &[&["1 10"], &[]], async |world| load(world, Mode::Append).await).await;
}

#[tokio::test]
async fn an_append() {
    let world = loaded("append").await;
    world.put("drops/c.csv", "id,weight,depot\n6,60,LDS\n7,700,YRK\n").await;
    let expected: [&[&str]; 2] = [&["1 10", "2 20", "4 40", "6 60 LDS"], &["3,300", "5,heavy", "7,700,YRK"]];
    sweep(&world, &["lake"], &expected, async |world| load(world, Mode::Append).await).await;
}

#[tokio::test]
async fn a_replace() {
    let world = loaded("replace").await;
    world.remove("drops/a.csv").await;
    world.put("drops/b.csv", "id,weight\n6,60\n").await;
    sweep(&world, &["lake"], &[&["6 60"], &["3,300", "5,heavy"]], async |world| load(world, Mode::Replace).await).await;
}

#[tokio::test]
async fn a_merge() {
    let world = loaded("merge").await;
    world.put("drops/c.csv", "id,weight\n2,21\n6,60\n6,61\n").await;
    let expected: [&[&str]; 2] = [&["1 10", "2 21", "4 40", "6 61"], &["3,300", "5,heavy"]];
    sweep(&world, &["lake"], &expected, async |world| load(world, Mode::Merge).await).await;
}

#[tokio::test]
async fn a_widening() {
    let world = loaded("widening").await;
    world.put("contract.yaml", &contract("type: 'decimal(18,1)'")).await;
    world.put("drops/c.csv", "id,weight\n6,0.5\n").await;
    let expected: [&[&str]; 2] = [&["1 10.0", "2 20.0", "4 40.0", "6 0.5"], &["3,300", "5,heavy"]];
    sweep(&world, &["lake"], &expected, async |world| load(world, Mode::Append).await).await;
}

#[tokio::test]
async fn a_restatement() {
    let world = loaded("restatement").await;
    world.put("drops/a.csv", "id,weight\n1,11\n3,30\n").await;
    sweep(&world, &["lake"], &[&["1 11", "3 30", "4 40"], &["5,heavy"]], async |world| load(world, Mode::Append).await)
        .await;
}

#[tokio::test]
async fn a_load_with_sections() {
    let world = World::new("sections");
    let sections = "dataset: parcels\nrejects: {max_percent: 60}\nsections:
        - {name: body, until: blank_row, columns: [{name: id, type: int64}, {name: weight, type: int64}]}
        - {name: footer, header: false, columns: [{name: label, type: string}, {name: total, type: int64}]}";
    world.put("contract.yaml", sections).await;
    world.put("drops/a.csv", "id,weight\n1,10\n\nEND,10\n").await;
    load(&world, Mode::Append).await.unwrap();
    world.put("drops/b.csv", "id,weight\n2,20\n3,heavy\n\nEND,20\n").await;
    let expected: [&[&str]; 3] = [&["1 10", "2 20"], &["10", "20"], &["3,heavy"]];
    sweep(&world, &["lake/body", "lake/footer"], &expected, async |world| load(world, Mode::Append).await).await;
}

#[tokio::test]
async fn a_replay() {
    let world = loaded("replay").await;
    world.put("contract.yaml", &contract("type: int32")).await;
    let replay = async |world: &World| {
        let outcome = engine().replay(&world.url("lake"), &RejectsOptions::default(), &world.options().await).await;
        outcome.into_result().map(drop)
    };
    sweep(&world, &["lake"], &[&["1 10", "2 20", "3 300", "4 40"], &["5,heavy"]], replay).await;
}

#[tokio::test]
async fn an_unload() {
    let world = loaded("unload").await;
    let unload = async |world: &World| {
        engine().unload(&world.url("lake"), None, &Unload::File(world.url("drops/a.csv"))).await.into_result().map(drop)
    };
    sweep(&world, &["lake"], &[&["4 40"], &["5,heavy"]], unload).await;
}

#[tokio::test]
async fn a_vacuum() {
    let world = loaded("vacuum").await;
    world.put("drops/a.csv", "id,weight\n1,11\n").await;
    load(&world, Mode::Append).await.unwrap();
    sweep(&world, &["lake"], &[&["1 11", "4 40"], &["5,heavy"]], vacuum).await;
    world.heal();
    vacuum(&world).await.unwrap();
    assert_eq!(world.paths("lake", "parquet").await.len(), world.live_files("lake").await.len());
}
