//! Random histories of drops, drift, contracts, restatements and crashes, against a model in memory.

use std::collections::BTreeMap;
use std::time::Duration;

use driftline::{ErrorKind, LoadOptions, Outcome, RejectsOptions, Restated, Unload, VacuumOptions};
use driftline_testing::{Chance, Mishap, effort};

use crate::world::{World, engine};

const STEPS: usize = 24;

#[derive(Clone, Debug, PartialEq)]
struct Row {
    id: u64,
    /// `None` is written as a word, which no contract takes.
    weight: Option<u64>,
    layout: Layout,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    Plain,
    Reordered,
    WithDepot,
    JsonLines,
}

impl Layout {
    fn header(self) -> &'static str {
        ["id,weight\n", "Weight;ID\n", "id,weight,depot\n", ""][self as usize]
    }
}

impl Row {
    fn line(&self) -> String {
        let id = self.id;
        let weight = self.weight.map_or("\"heavy\"".into(), |weight| weight.to_string());
        match self.layout {
            Layout::Plain => format!("{id},{weight}"),
            Layout::Reordered => format!("{weight};{id}"),
            Layout::WithDepot => format!("{id},{weight},LDS"),
            Layout::JsonLines => format!(r#"{{"id": {id}, "weight": {weight}}}"#),
        }
    }

    fn stored(&self) -> String {
        format!("{} {}{}", self.id, self.weight.unwrap(), if self.layout == Layout::WithDepot { " LDS" } else { "" })
    }

    fn passes(&self, limit: u64) -> bool {
        self.weight.is_some_and(|weight| weight < limit)
    }
}

/// For each loaded file its rows, each with whether it is in the table or a reject.
#[derive(Clone, Debug, Default)]
struct Target(BTreeMap<String, Vec<(Row, bool)>>);

impl Target {
    fn expected(&self) -> [Vec<String>; 2] {
        [true, false].map(|wanted| {
            let rows = self.0.values().flatten().filter(|(_, is_loaded)| *is_loaded == wanted);
            let mut shown: Vec<String> = rows.map(|(row, _)| if wanted { row.stored() } else { row.line() }).collect();
            shown.sort();
            shown
        })
    }
}

struct History {
    world: World,
    chance: Chance,
    drops: BTreeMap<String, Vec<Row>>,
    target: Target,
    /// The contract's check on the weight.
    limit: u64,
    is_wide: bool,
    last_id: u64,
    told: Vec<String>,
}

impl History {
    async fn step(&mut self) {
        let known: Vec<String> = self.drops.keys().cloned().collect();
        match self.chance.below(14) {
            0..=2 => self.deliver(format!("drops/{}", self.last_id)).await,
            3 if !known.is_empty() => {
                let path = self.chance.pick(&known);
                self.deliver(path).await;
            }
            4 => self.change_contract().await,
            5 => self.refuse().await,
            6 | 7 if !self.target.0.is_empty() => self.replay().await,
            8 if !self.target.0.is_empty() => self.unload().await,
            9 if !self.target.0.is_empty() => self.vacuum().await,
            _ if !known.is_empty() => self.load().await,
            _ => {}
        }
    }

    async fn deliver(&mut self, path: String) {
        let layout = self.chance.pick(&[Layout::Plain, Layout::Reordered, Layout::WithDepot, Layout::JsonLines]);
        let ids = self.last_id + 1..=self.last_id + 1 + self.chance.below(5);
        self.last_id = *ids.end();
        let mut weight = || Some(self.chance.below(1200)).filter(|weight| *weight < 1000);
        let rows: Vec<Row> = ids.map(|id| Row { id, weight: weight(), layout }).collect();
        let text = layout.header().to_owned() + &rows.iter().map(|row| row.line() + "\n").collect::<String>();
        self.world.put(&path, &text).await;
        self.told.push(format!("{path}: {text:?}"));
        self.drops.insert(path, rows);
    }

    async fn change_contract(&mut self) {
        self.limit = self.chance.pick(&[300, 600, 1000]);
        self.is_wide = self.is_wide || self.chance.below(3) == 0;
        let weight = format!("type: {}, check: weight < {}", if self.is_wide { "int64" } else { "int32" }, self.limit);
        let columns = format!("columns: [{{name: id, type: int64}}, {{name: weight, {weight}}}]");
        self.world.put("contract.yaml", &format!("dataset: parcels\nrejects: {{max_percent: 100}}\n{columns}")).await;
        self.told.push(weight);
    }

    async fn try_load(world: &World) -> Outcome {
        let mut options = LoadOptions::default();
        options.restated = Some(Restated::Replace);
        engine().load(&world.url("drops"), &world.url("lake"), &world.options().await, &options).await
    }

    async fn load(&mut self) {
        let mut after = self.target.clone();
        let mut read = 0;
        for (path, rows) in &self.drops {
            if after.0.get(path).is_none_or(|known| !known.iter().map(|(row, _)| row).eq(rows)) {
                after.0.insert(path.clone(), rows.iter().map(|row| (row.clone(), row.passes(self.limit))).collect());
                read += rows.len() as u64;
            }
        }
        let load = async |world: &World| {
            let rows = Self::try_load(world).await.into_result()?.rows;
            assert_eq!((rows.read, rows.loaded + rows.rejected), (read, read));
            Ok(())
        };
        self.attempt("load", after, load).await;
    }

    /// A file that lacks a column holds back all that are new.
    async fn refuse(&mut self) {
        self.world.put("drops/stray", "id,other\n0,0\n").await;
        let refuse = async |world: &World| match Self::try_load(world).await.error.expect("a refusal") {
            error if error.kind() == ErrorKind::Drift => Ok(()),
            error => Err(error),
        };
        self.attempt("refusal", self.target.clone(), refuse).await;
        self.world.remove("drops/stray").await;
    }

    async fn replay(&mut self) {
        let mut after = self.target.clone();
        after.0.values_mut().flatten().for_each(|(row, is_loaded)| *is_loaded |= row.passes(self.limit));
        let replay = async |world: &World| {
            let outcome = engine().replay(&world.url("lake"), &RejectsOptions::default(), &world.options().await).await;
            outcome.into_result().map(drop)
        };
        self.attempt("replay", after, replay).await;
    }

    async fn unload(&mut self) {
        let mut after = self.target.clone();
        let path = self.chance.pick(&after.0.keys().cloned().collect::<Vec<_>>());
        after.0.remove(&path);
        let which = Unload::File(self.world.url(&path));
        let unload =
            async |world: &World| engine().unload(&world.url("lake"), None, &which).await.into_result().map(drop);
        self.attempt(&format!("unload of {path}"), after, unload).await;
    }

    async fn vacuum(&mut self) {
        let mut options = VacuumOptions::default();
        options.retain = Some(Duration::ZERO);
        let vacuum = async |world: &World| engine().vacuum(&world.url("lake"), &options).await.map(drop);
        self.attempt("vacuum", self.target.clone(), vacuum).await;
    }

    /// One in three goes wrong, and is not run again: the history goes on from whatever it left.
    async fn attempt(&mut self, what: &str, after: Target, operation: impl AsyncFn(&World) -> driftline::Result<()>) {
        let mishap = self.chance.pick(&[Mishap::Fails, Mishap::LandsAndFails, Mishap::FailsForGood]);
        let operations = self.chance.below(if mishap == Mishap::Fails { 40 } else { 9 }).cast_signed();
        let store = self.world.spoil(mishap, if self.chance.below(3) == 0 { operations } else { i64::MAX });
        let ended = operation(&self.world).await;
        self.world.heal();
        self.told.push(format!("{what}, {:?}: {ended:?}", store.has_struck().then_some((mishap, operations))));
        let told = self.told.join("\n");
        assert!(ended.is_ok() || store.has_struck(), "{told}");

        let seen = [self.world.rows("lake", &["id", "weight", "depot"]).await, self.world.rejects().await];
        if ended.is_ok() || seen == after.expected() {
            self.target = after;
        }
        assert_eq!(seen, self.target.expected(), "{told}");
    }
}

#[tokio::test]
async fn every_history_ends_as_the_model_does() {
    for seed in 0..40 * effort() {
        let mut history = History {
            world: World::new("model"),
            chance: Chance(seed),
            drops: BTreeMap::new(),
            target: Target::default(),
            limit: 0,
            is_wide: false,
            last_id: 0,
            told: vec![format!("seed {seed}")],
        };
        history.change_contract().await;
        for _ in 0..STEPS {
            history.step().await;
        }
    }
}
