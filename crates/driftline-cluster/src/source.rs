//! A source that one process has profiled and another reads.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use driftline::internal::{File, FileAddress, OpenSettings, Part};
use driftline::{Error, ErrorCode, ReadOptions, Result};
use driftline_core::source::{Decoded, Profile, ReadRequest, Source, Split};
use futures::stream::BoxStream;
use tokio::sync::OnceCell;

/// A file that is opened only if rows are read from it in this process.
#[derive(Debug)]
pub(crate) struct LazyFile {
    address: FileAddress,
    options: ReadOptions,
    settings: Arc<OpenSettings>,
    sources: OnceCell<Vec<Arc<dyn Source>>>,
}

impl LazyFile {
    pub(crate) fn new(address: FileAddress, options: ReadOptions, settings: &Arc<OpenSettings>) -> Arc<Self> {
        Arc::new(Self { address, options, settings: Arc::clone(settings), sources: OnceCell::new() })
    }

    async fn sources(&self) -> Result<&[Arc<dyn Source>]> {
        let open =
            || async { File::at(&self.address)?.open(&self.options, &self.settings).await.map(|file| file.sources) };
        Ok(self.sources.get_or_try_init(open).await?)
    }
}

/// One source of such a file, with what another process has found in it.
#[derive(Debug)]
pub(crate) struct LazySource {
    file: Arc<LazyFile>,
    position: usize,
    name: String,
    pub discovered: Option<Profile>,
    pub profiled: Option<Result<Profile>>,
    memo: OnceLock<String>,
    source: OnceCell<Arc<dyn Source>>,
}

impl LazySource {
    pub(crate) fn new(file: Arc<LazyFile>, position: usize, name: String, memo: Option<String>) -> Self {
        let memo = memo.map_or_else(OnceLock::new, OnceLock::from);
        Self { file, position, name, discovered: None, profiled: None, memo, source: OnceCell::new() }
    }

    async fn source(&self) -> Result<&Arc<dyn Source>> {
        let open = || async {
            let Some(source) =
                self.file.sources().await?.get(self.position).filter(|source| source.name() == self.name)
            else {
                return Err(
                    Error::new(ErrorCode::SourceChanged, "it has changed since it was profiled").in_file(&self.name)
                );
            };
            if let Some(memo) = self.memo.get() {
                source.recall(memo)?;
            }
            Ok(Arc::clone(source))
        };
        self.source.get_or_try_init(open).await
    }
}

#[async_trait]
impl Source for LazySource {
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
