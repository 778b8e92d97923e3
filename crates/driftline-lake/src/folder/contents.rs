//! What a folder holds, and whether it is Driftline's to replace.

use std::collections::HashSet;

use driftline_core::ledger::Versioned;
use driftline_core::{Error, ErrorCode, Result};
use driftline_store::{DELTA_LOG, LEDGER_FOLDER, Location, is_junk};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use crate::objects::{self, failed_at};
use crate::write::HIDDEN;

pub(super) const SCRIPT: &str = ".driftline-table.sql";
const DATA_PREFIX: &str = "part-";
const REJECTS_EXTENSION: &str = ".rejects";
const FORMAT: u64 = 1;
/// Another load may replace the folder while it is being listed.
const MOST_LOOKS: usize = 4;

/// The files of one load. Of a folder's manifests, the one with the highest generation counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Is in the names of the folder's files, which tells them from any others.
    pub(super) id: String,
    pub(super) generation: u64,
    pub(super) rows: u64,
    /// Where the files wait until they are in place.
    pub(super) workspace: String,
    pub(super) files: Vec<Entry>,
    pub(super) script: String,
    /// The staged file of its rejects. They are kept hidden among its files, and the file beside the folder is a copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) rejects: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    /// Its path in the workspace.
    #[serde(rename = "draft")]
    pub(super) staged: String,
    /// Its partition's path, which is empty or ends in `/`.
    pub(super) partition: String,
    pub(super) extension: String,
}

impl Manifest {
    /// Each file's path in the workspace, and its path in the folder.
    pub(super) fn moves(&self) -> Vec<(String, String)> {
        let Self { id, generation, .. } = self;
        let paths = |(index, Entry { staged, partition, extension }): (usize, &Entry)| {
            (staged.clone(), format!("{partition}{DATA_PREFIX}{generation:05}-{index:05}-{id}.{extension}"))
        };
        self.files.iter().enumerate().map(paths).chain(self.rejects.clone().zip(self.rejects_path())).collect()
    }

    pub(super) fn rejects_path(&self) -> Option<String> {
        self.rejects.as_ref().map(|_| format!("{HIDDEN}{:05}-00000-{}{REJECTS_EXTENSION}", self.generation, self.id))
    }

    /// The generation that wrote the file at `path`, if one of this folder's did.
    pub(super) fn writer_of(&self, path: &str) -> Option<u64> {
        parse_data_name(path.rsplit('/').next()?).filter(|(_, id)| *id == self.id).map(|(generation, _)| generation)
    }

    pub(super) fn encode(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(&Versioned { format: FORMAT, content: self }).map_err(Error::internal)
    }

    pub(super) async fn read(folder: &Location, generation: u64) -> Result<Option<Self>> {
        let file = folder.child(&manifest_name(generation));
        let Some(bytes) = objects::read(&file).await? else { return Ok(None) };
        let damaged = |cause: serde_json::Error| {
            Error::new(ErrorCode::DamagedTarget, format!("this manifest is damaged: {cause}"))
                .in_file(&file.shown)
                .with_source(cause)
                .with_hint("delete the folder, and run the load again")
        };
        let Versioned { format, content } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if format > FORMAT {
            return Err(Error::new(
                ErrorCode::DamagedTarget,
                format!("the folder has format {format}, and this build knows {FORMAT}"),
            )
            .in_file(&folder.shown)
            .with_field("found", format)
            .with_field("limit", FORMAT)
            .with_hint("use a newer Driftline"));
        }
        serde_json::from_value(content).map(Some).map_err(damaged)
    }
}

pub(super) fn manifest_name(generation: u64) -> String {
    format!("{HIDDEN}{generation:05}.json")
}

pub(super) fn generation_of(manifest: &str) -> Option<u64> {
    manifest.strip_prefix(HIDDEN)?.strip_suffix(".json")?.parse().ok()
}

/// The generation and the folder's id in the name of a file of rows or of rejects.
pub(super) fn parse_data_name(name: &str) -> Option<(u64, &str)> {
    let forms = [(DATA_PREFIX, ".parquet"), (DATA_PREFIX, ".csv"), (HIDDEN, REJECTS_EXTENSION)];
    let stem = forms.iter().find_map(|(prefix, extension)| name.strip_prefix(prefix)?.strip_suffix(extension))?;
    let [generation, _, id] = stem.split('-').collect::<Vec<_>>()[..] else { return None };
    Some((generation.parse().ok()?, id))
}

#[derive(Debug, Default)]
pub(super) struct Contents {
    pub(super) latest: Option<Manifest>,
    /// Of all the manifests.
    pub(super) generations: Vec<u64>,
    /// The paths of the files of rows and of rejects, of any generation.
    pub(super) files: HashSet<String>,
    /// The paths of hidden things that are to stay: other programs' and other loads'.
    pub(super) hidden_files: Vec<String>,
}

impl Contents {
    /// It is a wrong call if a reader would see anything here that Driftline did not write.
    pub(super) async fn of(folder: &Location) -> Result<Self> {
        let refusal = |cause: &str| {
            Error::new(ErrorCode::InvalidTarget, cause)
                .in_file(&folder.shown)
                .with_hint("give a new or empty folder as the target")
        };
        if folder.path.filename().is_none() {
            return Err(refusal("plain files need a folder of their own, with their rejects beside it"));
        } else if objects::size(folder).await?.is_some() {
            return Err(refusal("it is a file, and plain files need a folder"));
        }
        let mut looks = 1;
        loop {
            match Self::look(folder).await? {
                Ok(contents) => return Ok(contents),
                Err(_) if looks < MOST_LOOKS => looks += 1,
                Err(name) if name == DELTA_LOG || name == LEDGER_FOLDER => {
                    return Err(refusal("the folder is a lake table, which plain files do not replace"));
                }
                Err(name) => return Err(refusal(&format!("the folder holds `{name}`, which Driftline did not write"))),
            }
        }
    }

    /// Or else gives a foreign file's path.
    async fn look(folder: &Location) -> Result<Result<Self, String>> {
        let names = objects::children(folder).await?;
        if let Some(mark) = [DELTA_LOG, LEDGER_FOLDER].into_iter().find(|mark| names.iter().any(|name| name == mark)) {
            return Ok(Err(mark.into()));
        }
        let mut found =
            Self { generations: names.iter().filter_map(|name| generation_of(name)).collect(), ..Self::default() };
        if let Some(&generation) = found.generations.iter().max() {
            let Some(manifest) = Manifest::read(folder, generation).await? else {
                return Ok(Err(manifest_name(generation)));
            };
            found.latest = Some(manifest);
        }
        let is_partition = |name: &String| found.latest.is_some() && name.contains('=') && !name.starts_with('.');
        let (partitions, mut paths): (Vec<_>, Vec<_>) = names.into_iter().partition(is_partition);
        if !partitions.is_empty() {
            let files: Vec<_> = folder.store.list(Some(&folder.path)).try_collect().await.map_err(failed_at(folder))?;
            let below = files.iter().filter_map(|file| file.location.as_ref().get(folder.path.as_ref().len() + 1..));
            let partitions: HashSet<&str> = partitions.iter().map(String::as_str).collect();
            let is_inside = |path: &&str| path.split('/').next().is_some_and(|first| partitions.contains(first));
            paths.extend(below.filter(is_inside).map(String::from));
        }
        for path in paths.into_iter().filter(|path| path != SCRIPT && generation_of(path).is_none()) {
            let name = path.rsplit('/').next().unwrap_or_default();
            if found.latest.as_ref().is_some_and(|manifest| manifest.writer_of(&path).is_some()) {
                found.files.insert(path);
            } else if name.starts_with(['.', '_']) && is_junk(name) {
                found.hidden_files.push(path);
            } else {
                return Ok(Err(path));
            }
        }
        Ok(Ok(found))
    }

    /// Whether the latest load's files are all in place, and nothing is left of earlier ones.
    pub(super) fn is_complete(&self) -> bool {
        self.latest.as_ref().is_none_or(|manifest| {
            self.generations.len() == 1
                && self.files.len() == manifest.moves().len()
                && manifest.moves().iter().all(|(_, path)| self.files.contains(path))
        })
    }
}
