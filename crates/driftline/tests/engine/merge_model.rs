//! Random histories of merges, late files, restatements, replays, unloads, migrations and other programs' commits, in a
//! lake and in a warehouse. After each step, the table is what one load of its standing files would give, or
//! else the step was refused and changed nothing.

use std::collections::BTreeMap;
use std::time::Duration;

use driftline::{
    ErrorCode, LoadOptions, MigrateOptions, MissingRows, Mode, Outcome, RejectsOptions, Restated, Unload, VacuumOptions,
};
use driftline_testing::{Chance, TestDatabase, effort};

use crate::world::{World, engine};

const STEPS: usize = 12;
const COLUMNS: [&str; 6] = ["id", "note", "count", "stamp", "price", "total"];

#[derive(Clone, Debug)]
struct Row {
    id: u64,
    /// No two rows have the same.
    note: u64,
    count: u64,
    stamp: u64,
    /// `None` in a file that lacks the column.
    price: Option<u64>,
    is_loaded: bool,
}

#[derive(Clone, Debug)]
struct Content {
    path: String,
    /// The load that brought it, and then the path and the load that it comes after.
    place: (u64, String, u64),
    rows: Vec<Row>,
}

impl Content {
    fn text(&self) -> String {
        let header = if self.rows[0].price.is_some() { "id,note,count,stamp,price\n" } else { "id,note,count,stamp\n" };
        let line = |Row { id, note, count, stamp, price, .. }: &Row| {
            format!("{id},{note},{count},{stamp}{}\n", price.map_or(String::new(), |price| format!(",{price}")))
        };
        header.to_owned() + &self.rows.iter().map(line).collect::<String>()
    }
}

struct History {
    world: World,
    /// The target, unless that is the world's lake.
    database: Option<TestDatabase>,
    chance: Chance,
    order: Option<&'static str>,
    has_partial_files: bool,
    derives: bool,
    /// The contract's check on the count.
    limit: u64,
    /// In the order of their loads.
    standing: Vec<Content>,
    serial: u64,
    told: Vec<String>,
    passed: u64,
    refused: u64,
}

impl History {
    /// The rows of `contents`, taken one at a time.
    fn rebuilt(&self, contents: &[Content]) -> Vec<String> {
        let mut contents: Vec<&Content> = contents.iter().collect();
        let by_arrival = self.order == Some("_load_id");
        contents.sort_by_key(|Content { path, place, .. }| (by_arrival.then_some(place.0), &place.1, place.2, path));
        let mut table: BTreeMap<u64, Row> = BTreeMap::new();
        for row in contents.into_iter().flat_map(|content| &content.rows).filter(|row| row.is_loaded) {
            let before = table.get(&row.id);
            if self.order != Some("stamp") || before.is_none_or(|before| row.stamp >= before.stamp) {
                let price = row.price.or_else(|| before?.price);
                table.insert(row.id, Row { price, ..row.clone() });
            }
        }
        let shown = |Row { id, note, count, stamp, price, .. }: Row| {
            let total = price.filter(|_| self.derives).map(|price| price * count);
            let values = [id, note, count, stamp].into_iter().chain(price).chain(total);
            values.map(|value| value.to_string()).collect::<Vec<_>>().join(" ")
        };
        table.into_values().map(shown).collect()
    }

    async fn step(&mut self) {
        match self.chance.below(15) {
            _ if self.standing.is_empty() => self.load().await,
            0..=6 => self.load().await,
            7 | 8 => self.unload().await,
            9 => self.replay().await,
            10 if self.database.is_none() => self.vacuum().await,
            11 => self.migrate().await,
            12 if self.database.is_none() => self.compact().await,
            13 => self.wipe().await,
            _ => {
                let path = self.chance.pick(&self.standing).path;
                self.world.remove(&path).await;
                self.told.push(format!("{path} is deleted"));
            }
        }
    }

    fn target(&self) -> String {
        self.database.as_ref().map_or_else(|| self.world.url("lake"), TestDatabase::url)
    }

    fn table(&self) -> Option<String> {
        self.database.as_ref().map(|_| "t".into())
    }

    async fn stored(&self) -> Vec<String> {
        let Some(database) = &self.database else { return self.world.rows("lake", &COLUMNS).await };
        let columns = COLUMNS[..COLUMNS.len() - usize::from(!self.derives)].join(", ");
        let rows = database.query(&format!("select {columns} from t order by id"));
        rows.iter().map(|row| row.replace("|null", "").replace('|', " ")).collect()
    }

    async fn merge(&self, mut options: LoadOptions) -> Outcome {
        options.mode = Some(Mode::Merge);
        options.merge_order = self.order.map(String::from);
        options.target_table = self.table();
        engine().load(&self.world.url("drops"), &self.target(), &self.world.options().await, &options).await
    }

    /// Backfills the derived column.
    async fn migrate(&mut self) {
        self.derives = true;
        self.agree(self.limit).await;
        let mut options = MigrateOptions::default();
        options.table = self.table();
        options.contract = Some(self.world.url("contract.yaml"));
        let outcome = engine().migrate(&self.target(), &options).await;
        self.settle("migrate", outcome, self.standing.clone()).await;
    }

    async fn compact(&mut self) {
        self.world.rewrite_as_another_program("lake", true).await;
        self.told.push("another program compacts".into());
    }

    /// Another program deletes all rows, while the source has just the standing files.
    async fn wipe(&mut self) {
        let paths = self.world.paths("drops", "csv").await;
        let is_whole = self.standing.iter().all(|content| content.place.2 == 0) && paths.len() == self.standing.len();
        let is_as_now =
            self.standing.iter().flat_map(|it| &it.rows).all(|row| row.is_loaded == (row.count < self.limit));
        if !is_whole || !is_as_now || self.stored().await.is_empty() {
            return;
        }
        match &self.database {
            Some(database) => database.execute("delete from t"),
            None => self.world.rewrite_as_another_program("lake", false).await,
        }
        let mut options = LoadOptions::default();
        assert_eq!(self.merge(options.clone()).await.error.map(|error| error.code()), Some(ErrorCode::MissingRows));
        options.missing_rows = Some(MissingRows::Reload);
        let outcome = self.merge(options).await;
        self.settle("reload after another program's delete", outcome, self.standing.clone()).await;
    }

    async fn agree(&mut self, limit: u64) {
        self.limit = limit;
        let derive = if self.derives { "derive: [{name: total, sql: count * price}]" } else { "" };
        let contract = format!(
            "dataset: stock\nrejects: {{max_percent: 100}}\n{derive}\ncolumns: [{{name: id, type: int64, key: true}}, \
             {{name: note, type: int64}}, {{name: count, type: int64, check: count < {limit}}}, \
             {{name: stamp, type: int64}}, {{name: price, type: int64, optional: true}}]"
        );
        self.world.put("contract.yaml", &contract).await;
    }

    fn new_rows(&mut self) -> Vec<Row> {
        let has_price = !self.has_partial_files || self.chance.below(2) == 0;
        let mut rows = Vec::new();
        for _ in 0..=self.chance.below(3) {
            self.serial += 1;
            let [id, count, stamp, price] = [5, 10, 4, 100].map(|most| self.chance.below(most));
            let price = has_price.then_some(price);
            rows.push(Row { id, note: self.serial, count, stamp, price, is_loaded: count < self.limit });
        }
        rows
    }

    async fn load(&mut self) {
        let restated = self.chance.pick(&[Restated::Replace, Restated::Append]);
        let number = self.serial + 1;
        let last_path = self.standing.iter().map(|content| content.place.1.clone()).max().unwrap_or_default();
        let mut paths = [0, 1].map(|_| format!("drops/{}.csv", self.chance.below(7))).to_vec();
        paths.truncate(if paths[0] != paths[1] && self.chance.below(3) == 0 { 2 } else { 1 });
        let mut after = self.standing.clone();
        for path in &paths {
            let place = match after.iter().rposition(|content| content.path == *path) {
                None => (number, path.clone(), 0),
                Some(last) if restated == Restated::Replace => after.remove(last).place,
                Some(_) => (number, last_path.clone(), number),
            };
            let content = Content { path: path.clone(), place, rows: self.new_rows() };
            self.world.put(path, &content.text()).await;
            self.told.push(format!("{path}: {:?}", content.text()));
            after.push(content);
        }
        let mut options = LoadOptions::default();
        options.restated = Some(restated);
        let outcome = self.merge(options).await;
        self.settle(&format!("load, {restated:?}"), outcome, after).await;
        for path in paths {
            self.put_back(&path).await;
        }
    }

    /// Leaves the source with nothing new at this path.
    async fn put_back(&self, path: &str) {
        match self.standing.iter().rfind(|content| content.path == path) {
            Some(content) => self.world.put(path, &content.text()).await,
            None => self.world.remove(path).await,
        }
    }

    async fn unload(&mut self) {
        let path = self.chance.pick(&self.standing).path;
        let after = self.standing.iter().filter(|content| content.path != path).cloned().collect();
        let outcome =
            engine().unload(&self.target(), self.table().as_deref(), &Unload::File(self.world.url(&path))).await;
        self.settle(&format!("unload of {path}"), outcome, after).await;
        self.put_back(&path).await;
    }

    async fn replay(&mut self) {
        self.agree(self.limit + 2).await;
        let mut after = self.standing.clone();
        after.iter_mut().flat_map(|content| &mut content.rows).for_each(|row| row.is_loaded = row.count < self.limit);
        let mut which = RejectsOptions::default();
        which.table = self.table();
        let outcome = engine().replay(&self.target(), &which, &self.world.options().await).await;
        self.settle(&format!("replay below {}", self.limit), outcome, after).await;
    }

    async fn vacuum(&mut self) {
        let mut options = VacuumOptions::default();
        options.retain = Some(Duration::ZERO);
        engine().vacuum(&self.world.url("lake"), &options).await.unwrap();
        self.told.push("vacuum".into());
    }

    async fn settle(&mut self, what: &str, outcome: Outcome, after: Vec<Content>) {
        use ErrorCode::{CannotReplay, CannotRestore, LateFile};
        self.told.push(format!("{what}: {:?}", outcome.report.error));
        let told = self.told.join("\n");
        match outcome.error {
            None => {
                self.standing = after;
                self.passed += 1;
            }
            Some(error) => {
                assert!([LateFile, CannotRestore, CannotReplay].contains(&error.code()), "{told}");
                self.refused += 1;
            }
        }
        assert_eq!(self.stored().await, self.rebuilt(&self.standing), "{told}");
    }
}

#[tokio::test]
async fn a_merged_table_is_always_a_rebuild_of_its_standing_files() {
    let mut passed = 0;
    let mut refused = 0;
    for seed in 0..24 * effort() {
        let order = [None, Some("_source_file"), Some("_load_id"), Some("stamp")][seed as usize % 4];
        let mut history = History {
            world: World::new("merges"),
            database: (seed % 3 == 2).then(TestDatabase::sqlite),
            chance: Chance(seed),
            order,
            has_partial_files: seed % 12 >= 4,
            derives: seed % 24 >= 12,
            limit: 0,
            standing: Vec::new(),
            serial: 0,
            told: vec![format!("seed {seed}, by {order:?}")],
            passed: 0,
            refused: 0,
        };
        history.agree(8).await;
        for _ in 0..STEPS {
            history.step().await;
        }
        passed += history.passed;
        refused += history.refused;
    }
    assert!(refused * 2 < passed, "{refused} steps were refused, and {passed} passed");
}
