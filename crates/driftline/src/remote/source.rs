//! Sources that one process has judged and another reads.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use async_trait::async_trait;
use datafusion::error::DataFusionError;
use driftline_core::sections::SectionRule;
use driftline_core::ipc::Ipc;
use driftline_core::source::{Decoded, Profile, ReadPlan, ReadRequest, Source, Split};
use driftline_core::{Error, ReadOptions, Result};
use driftline_formats::Context;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use super::Terms;
use super::codec::to_executors_error;
use crate::feed::database::SharedTable;
use crate::feed::{File, Part, Surveyed, Whereabouts};
use crate::plan::{ScanSource, to_datafusion};

/// Where a source is to be found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Origin {
    File { file: Whereabouts, options: Box<ReadOptions>, part: usize, name: String, memo: Option<String> },
    Table(Arc<SharedTable>),
}

impl Origin {
    pub(crate) fn of(file: &Surveyed, part: &Part) -> Option<Self> {
        if let Some(table) = file.file.table() {
            return Some(Self::Table(table.share()?.into()));
        }
        Some(Self::File {
            file: file.file.whereabouts()?,
            options: Box::new(file.options.clone()),
            part: file.parts.iter().position(|own| std::ptr::eq(own, part))?,
            name: part.source.name().into(),
            memo: part.profile.memo.clone(),
        })
    }
}

/// A [`ScanSource`] on its way to an executor.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Carried {
    origin: Origin,
    plan: Arc<ReadPlan>,
    places: Vec<Option<usize>>,
    constants: Vec<(usize, Ipc)>,
}

impl Carried {
    pub(crate) fn of(source: &ScanSource) -> Result<Option<Self>> {
        let constants = source.constants.iter().map(|(place, value)| Ok((*place, Ipc::of_array(value)?)));
        let (constants, plan, places) = (constants.collect::<Result<_>>()?, source.plan.clone(), source.places.clone());
        Ok(source.origin.clone().map(|origin| Self { origin, plan, places, constants }))
    }

    fn arrive(self, sections: &Arc<[SectionRule]>, context: &Context) -> Result<ScanSource> {
        let source = match self.origin {
            Origin::Table(table) => Arc::unwrap_or_clone(table).into_source(),
            Origin::File { file, options, part, name, memo } => {
                let file = Unopened::new(file.file()?, *options, Arc::clone(sections), context.clone());
                let source = Distant::new(file, part, name, None, None);
                memo.iter().try_for_each(|memo| source.recall(memo))?;
                Arc::new(source)
            }
        };
        let constants = self.constants.iter().filter_map(|(place, value)| Some((*place, value.array()?))).collect();
        let (plan, places, padded) = (self.plan, self.places, AtomicU64::new(0));
        Ok(ScanSource { source, splits: Vec::new(), plan, places, constants, padded, origin: None })
    }
}

/// What an executor has counted of one source.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Account {
    source: usize,
    padded: u64,
    own: Option<String>,
}

/// The sources of a scan, by position.
#[derive(Debug)]
pub(crate) enum Sources {
    Here(Arc<[Arc<ScanSource>]>),
    Carried { arrived: Mutex<BTreeMap<usize, Arc<ScanSource>>>, sections: Arc<[SectionRule]>, context: Context },
}

impl Sources {
    pub(super) fn carried(terms: &Terms) -> Result<Self> {
        terms.opener().map(|(sections, context)| Self::Carried { arrived: Mutex::default(), sections, context })
    }

    pub(crate) fn get(&self, position: usize, carried: Option<Carried>) -> Result<Arc<ScanSource>> {
        let found = match self {
            Self::Here(sources) => sources.get(position).cloned(),
            Self::Carried { arrived, sections, context } => {
                let mut arrived = arrived.lock().unwrap_or_else(PoisonError::into_inner);
                if let Some(carried) = carried.filter(|_| !arrived.contains_key(&position)) {
                    arrived.insert(position, Arc::new(carried.arrive(sections, context)?));
                }
                arrived.get(&position).cloned()
            }
        };
        found.ok_or_else(|| Error::failed("a split came without its source"))
    }

    pub(crate) fn way_to_fail(&self) -> fn(Error) -> DataFusionError {
        if matches!(self, Self::Here(_)) { to_datafusion } else { to_executors_error }
    }

    /// For the end of an executor's task, which is one partition.
    pub(crate) fn take_accounts(&self) -> Vec<Account> {
        let Self::Carried { arrived, .. } = self else { return Vec::new() };
        let account = |(source, read): (usize, Arc<ScanSource>)| {
            let (padded, own) = (read.padded.load(Ordering::Relaxed), read.source.account());
            (padded > 0 || own.is_some()).then_some(Account { source, padded, own })
        };
        std::mem::take(&mut *arrived.lock().unwrap_or_else(PoisonError::into_inner))
            .into_iter()
            .filter_map(account)
            .collect()
    }

    /// Takes those of all tasks, in the order of the splits.
    pub(crate) fn settle(&self, accounts: &[Account]) -> Result<()> {
        for accounts in accounts.chunk_by(|a, b| a.source == b.source) {
            let source = self.get(accounts[0].source, None)?;
            source.padded.fetch_add(accounts.iter().map(|account| account.padded).sum(), Ordering::Relaxed);
            source.source.settle(&accounts.iter().filter_map(|account| account.own.as_deref()).collect::<Vec<_>>())?;
        }
        Ok(())
    }
}

/// A file that is opened only if rows are read from it in this process.
#[derive(Debug)]
pub(super) struct Unopened {
    file: File,
    options: ReadOptions,
    sections: Arc<[SectionRule]>,
    context: Context,
    opened: OnceCell<Surveyed>,
}

impl Unopened {
    pub(super) fn new(file: File, options: ReadOptions, sections: Arc<[SectionRule]>, context: Context) -> Arc<Self> {
        Arc::new(Self { file, options, sections, context, opened: OnceCell::new() })
    }
}

/// One part of such a file, with what another process has found in it.
#[derive(Debug)]
pub(super) struct Distant {
    file: Arc<Unopened>,
    part: usize,
    name: String,
    discovered: Option<Profile>,
    profiled: Option<Result<Profile>>,
    memo: OnceLock<String>,
    source: OnceCell<Arc<dyn Source>>,
}

impl Distant {
    pub(super) fn new(
        file: Arc<Unopened>,
        part: usize,
        name: String,
        discovered: Option<Profile>,
        profiled: Option<Result<Profile>>,
    ) -> Self {
        let memo = profiled.iter().flatten().find_map(|profile| profile.memo.clone());
        let memo = memo.map_or_else(OnceLock::new, OnceLock::from);
        Self { file, part, name, discovered, profiled, memo, source: OnceCell::new() }
    }

    async fn source(&self) -> Result<&Arc<dyn Source>> {
        let Unopened { file, options, sections, context, opened } = &*self.file;
        let open = || async {
            let opened =
                opened.get_or_try_init(|| Surveyed::open(file.clone(), options.clone(), sections, context)).await?;
            let part = opened.parts.get(self.part).filter(|part| part.source.name() == self.name);
            let part = part.ok_or_else(|| Error::failed("it has changed since it was profiled").in_file(&self.name))?;
            self.memo.get().into_iter().try_for_each(|memo| part.source.recall(memo))?;
            Ok(Arc::clone(&part.source))
        };
        self.source.get_or_try_init(open).await
    }
}

#[async_trait]
impl Source for Distant {
    fn name(&self) -> &str {
        &self.name
    }

    fn discover(&self) -> Option<Profile> {
        self.discovered.clone()
    }

    async fn profile(&self) -> Result<Profile> {
        match &self.profiled {
            Some(profiled) => profiled.clone(),
            None => self.source().await?.profile().await,
        }
    }

    fn recall(&self, memo: &str) -> Result<()> {
        self.memo.get_or_init(|| memo.into());
        Ok(())
    }

    async fn read(&self, split: &Split, request: ReadRequest) -> Result<BoxStream<'static, Result<Decoded>>> {
        self.source().await?.read(split, request).await
    }
}
