//! A merge copies the row groups that it does not touch, and gives the rows that rewriting them would.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs::{self, File};
use std::path::Path;

use driftline::{LoadOptions, Mode, SourceOptions, TextFormat, Unload};
use driftline_testing::Chance;
use futures::TryStreamExt;
use parquet::file::metadata::ParquetMetaDataReader;

use crate::world::engine;

const ROWS: u64 = 60_000;
const CONTRACT: &str = "dataset: parcels\ncolumns:\n  - {name: id, type: int64, key: true}\n  - {name: kg, type: float64}\n  - {name: label, type: string}\n";

struct Lake {
    folder: tempfile::TempDir,
    chance: Chance,
    /// What it should hold: each id's weight and label.
    rows: BTreeMap<u64, String>,
    loads: usize,
}

impl Lake {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("contract.yaml"), CONTRACT).unwrap();
        Self { folder, chance: Chance(1), rows: BTreeMap::new(), loads: 0 }
    }

    fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().into()
    }

    async fn merge(&mut self, ids: impl IntoIterator<Item = u64>) {
        let mut text = "id,kg,label\n".to_owned();
        for id in ids {
            // The labels do not compress, so a few thousand rows fill a row group.
            let label: String = (0..16).map(|_| format!("x{:08x}", self.chance.below(1 << 32))).collect();
            let values = if id == 1 { format!("NaN,{label}") } else { format!("{}.5,{label}", self.loads) };
            writeln!(text, "{id},{values}").unwrap();
            self.rows.insert(id, values);
        }
        self.loads += 1;
        let source = self.path(&format!("{:02}.csv", self.loads));
        fs::write(&source, text).unwrap();
        let mut options = SourceOptions::default();
        options.contract = Some(self.path("contract.yaml"));
        let mut load = LoadOptions::default();
        load.mode = Some(Mode::Merge);
        engine().load(&source, &self.path("lake"), &options, &load).await.into_result().unwrap();
    }

    async fn query(&self, sql: &str) -> String {
        let rows = engine().sql(sql, &[("t".into(), self.path("lake"))], &SourceOptions::default()).await.unwrap();
        let pieces: Vec<_> = rows.into_text(TextFormat::Csv).try_collect().await.unwrap();
        String::from_utf8(pieces.concat()).unwrap()
    }

    async fn check(&self) {
        let expected: String = self.rows.iter().map(|(id, values)| format!("{id},{values}\n")).collect();
        let found = self.query("select id, kg, label from t order by id").await;
        assert!(found.to_lowercase() == format!("id,kg,label\n{expected}").to_lowercase(), "after load {}", self.loads);
    }

    /// The rows of each row group that the last load wrote.
    fn last_row_groups(&self) -> Vec<i64> {
        let prefix = format!("load-{:06}-", self.loads);
        let is_last = |path: &Path| path.file_name().unwrap().to_str().unwrap().starts_with(&prefix);
        let files =
            fs::read_dir(self.path("lake")).unwrap().map(|entry| entry.unwrap().path()).filter(|path| is_last(path));
        let footers =
            files.map(|path| ParquetMetaDataReader::new().parse_and_finish(&File::open(path).unwrap()).unwrap());
        footers
            .flat_map(|footer| footer.row_groups().iter().map(|group| group.num_rows()).collect::<Vec<_>>())
            .collect()
    }
}

#[tokio::test]
async fn small_merges_into_a_large_file_keep_every_row() {
    let mut lake = Lake::new();
    lake.merge(0..ROWS).await;
    let before = lake.last_row_groups();
    assert!(before.len() >= 4, "{before:?}");

    // Written anew, the later groups would each begin a row further on.
    lake.merge([before[0] as u64 + 100]).await;
    assert_eq!(lake.last_row_groups()[..3], [before[0], before[1] - 1, before[2]]);
    lake.check().await;
    assert_eq!(
        lake.query("select id from t where kg > 100").await,
        "id\n1\n",
        "NaN is the greatest, also where it was copied"
    );

    let edge = before[0] as u64;
    lake.merge([edge - 1, edge]).await;
    lake.check().await;
    for _ in 0..3 {
        let start = lake.chance.below(ROWS);
        let length = 1 + lake.chance.below(ROWS / 2);
        lake.merge((start..start + length).step_by(997)).await;
        lake.check().await;
    }
    assert!(lake.last_row_groups().len() <= before.len() + 2, "small row groups do not pile up");

    // Taking a load out counts its rows, those of whole row groups by their statistics.
    let standing = lake.query("select count(*) as n from t where _load_id = 1").await;
    let outcome = engine().unload(&lake.path("lake"), None, &Unload::Load(1)).await;
    assert_eq!(format!("n\n{}\n", outcome.into_result().unwrap().changes.removed), standing);
}
