//! Opens and profiles files on executors, each file in one task.

use std::sync::Arc;

use driftline::internal::{File, FileAddress, OpenSettings, Profiled, ProfiledSource, RemoteProfile};
use driftline::{Error, ReadOptions, Result};
use driftline_core::source::{Offer, Profile, Source};
use serde::{Deserialize, Serialize};

use crate::source::{LazyFile, LazySource};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileToProfile {
    pub file: FileAddress,
    pub options: ReadOptions,
}

/// A refusal is kept for the step at which the coordinator would have met it.
#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Refused(Error),
    /// The file declares its types, which are quick to find and are not sent.
    Typed {
        hash: Option<String>,
    },
    Text {
        hash: Option<String>,
        sources: Vec<SentProfile>,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SentProfile {
    name: String,
    discovered: Option<Profile>,
    profiled: Result<Profile>,
}

impl FileToProfile {
    pub(crate) async fn run(self, settings: &OpenSettings) -> Result<Answer> {
        let refusal = |error: Error| if error.is_refusal() { Ok(error) } else { Err(error) };
        let mut file = match Profiled::open(Arc::new(File::at(&self.file)?), self.options, settings, None).await {
            Ok(file) => file,
            Err(error) => return refusal(error).map(Answer::Refused),
        };
        let fault = file.profile(settings, None).await.err().map(refusal).transpose()?;
        let mut columns = file.sources.iter().flat_map(|own| &own.profile.columns);
        if columns.any(|column| matches!(column.offer, Offer::Declared(_))) {
            return Ok(Answer::Typed { hash: file.hash });
        }
        let sent = |ProfiledSource { source, profile, .. }| SentProfile {
            name: source.name().into(),
            discovered: source.discover(),
            profiled: fault.clone().map_or(Ok(profile), Err),
        };
        Ok(Answer::Text { hash: file.hash, sources: file.sources.into_iter().map(sent).collect() })
    }

    pub(crate) fn take_answer(self, answer: Answer, settings: &Arc<OpenSettings>) -> Result<RemoteProfile> {
        let (hash, sources) = match answer {
            Answer::Refused(error) => return Err(error),
            Answer::Typed { hash } => return Ok(RemoteProfile { hash, sources: None }),
            Answer::Text { hash, sources } => (hash, sources),
        };
        let file = LazyFile::new(self.file, self.options, settings);
        let source = |(position, SentProfile { name, discovered, profiled })| {
            let memo = profiled.as_ref().ok().and_then(|profile: &Profile| profile.memo.clone());
            let mut source = LazySource::new(Arc::clone(&file), position, name, memo);
            source.discovered = discovered;
            source.profiled = Some(profiled);
            Arc::new(source) as Arc<dyn Source>
        };
        Ok(RemoteProfile { hash, sources: Some(sources.into_iter().enumerate().map(source).collect()) })
    }
}
