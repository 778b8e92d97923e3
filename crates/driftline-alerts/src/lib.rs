//! Tells a contract's `alerts` of refusals, absorbed drift and near deprecations, each once.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod channels;
mod message;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io, path};

use driftline_contract::Contract;
use driftline_core::urls::fill_variables;
use driftline_core::{Opt, Report, Result, Status, Syntax, Warning, WarningCode};
use driftline_db::without_password;
use driftline_store::Location;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use self::channels::Channel;
use self::message::{Message, news};

const FORMAT: u64 = 1;

/// For each channel, what it has been told. All are hashes, since a webhook's URL is a secret.
#[derive(Default, Deserialize, Serialize)]
struct Sent {
    format: u64,
    told: BTreeMap<String, BTreeSet<String>>,
}

/// What a series of alerts is about.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    pub source: &'a str,
    /// The table, where the source or the target is a database.
    pub table: Option<&'a str>,
    /// `None` for a check.
    pub target: Option<&'a str>,
}

// A webhook's URL is a secret.
#[allow(missing_debug_implementations)]
pub struct Alerts {
    contract: Arc<Contract>,
    channels: Vec<(String, Channel)>,
    source: String,
    /// `None` for a check.
    target: Option<String>,
    /// The file that keeps what has been sent.
    memory: Option<PathBuf>,
    syntax: Syntax,
}

fn hash(text: &str) -> String {
    format!("{:032x}", xxh3_128(text.as_bytes()))
}

/// A place as it may be shown, and as it is known however it is spelled.
fn spellings(place: &str) -> (String, String) {
    Location::parse(place)
        .map_or_else(|_| (without_password(place), without_password(place)), |it| (it.shown.clone(), it.canonical()))
}

impl Alerts {
    /// Fails for a variable that is not set, before any work is done. `state` is the folder that keeps what has been sent.
    pub fn new(contract: &Arc<Contract>, subject: Subject, state: Option<&str>, syntax: Syntax) -> Result<Self> {
        let channel =
            |alert: &String| fill_variables(alert).and_then(|filled| Ok((hash(&filled), Channel::parse(&filled)?)));
        let channels: Result<_> = contract.alerts.iter().map(channel).collect();
        let channels = channels.map_err(|error| error.in_file(&contract.origin))?;
        let (source, from) = spellings(subject.source);
        let (target, to) = subject.target.map(spellings).unzip();
        let own_folder = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("driftline"));
        let folder = state.and_then(|state| path::absolute(state).ok()).or_else(own_folder);
        let name = hash(&format!("{:?}", (&contract.dataset, from, subject.table, to)));
        let memory = folder.map(|folder| folder.join(format!("alerts/{name}.json")));
        Ok(Self { contract: Arc::clone(contract), channels, source, target, memory, syntax })
    }

    pub fn syntax(&self) -> Syntax {
        self.syntax
    }

    /// Gives a warning for each that could not be sent. It is tried again on the next run.
    pub async fn send(&self, report: &Report) -> Vec<Warning> {
        if report.status == Status::Failed {
            return Vec::new();
        }
        let before = self.recall();
        let mut warnings = Vec::new();
        let all = news(&self.contract, report, chrono::Local::now().date_naive());
        let mut after = Sent { format: FORMAT, ..Sent::default() };
        for (name, channel) in &self.channels {
            let told = before.told.get(name).cloned().unwrap_or_default();
            let (known, fresh): (Vec<_>, Vec<_>) = all.iter().partition(|item| told.contains(&hash(&item.identity)));
            // What has passed is forgotten, so that it is news if it comes back. A load of nothing shows no such thing.
            let mut told = if report.status == Status::Unchanged {
                told
            } else {
                known.iter().map(|item| hash(&item.identity)).collect()
            };
            if !fresh.is_empty() {
                match channel
                    .send(&Message::new(
                        &self.contract,
                        report,
                        &fresh,
                        &self.source,
                        self.target.as_deref(),
                        self.syntax,
                    ))
                    .await
                {
                    Ok(()) => told.extend(fresh.iter().map(|item| hash(&item.identity))),
                    Err(error) => warnings.push(format!("the alert to {channel} could not be sent: {error}")),
                }
            }
            after.told.extend((!told.is_empty()).then(|| (name.clone(), told)));
        }
        if after.told != before.told
            && let Err(error) = self.remember(&after)
        {
            warnings.push(format!(
                "the alerts will be sent again, as they could not be remembered: {error}; see {}",
                Opt::State
            ));
        }
        warnings.into_iter().map(|text| Warning::new(WarningCode::AlertNotSent, text)).collect()
    }

    /// To forget costs only a second alert.
    fn recall(&self) -> Sent {
        let stored = self.memory.as_ref().and_then(|file| serde_json::from_slice::<Sent>(&fs::read(file).ok()?).ok());
        stored.filter(|sent| sent.format == FORMAT).unwrap_or_default()
    }

    fn remember(&self, sent: &Sent) -> io::Result<()> {
        let file = self.memory.as_ref().ok_or_else(|| io::Error::other("there is no state folder"))?;
        file.parent().map(fs::create_dir_all).transpose()?;
        fs::write(file, serde_json::to_vec(sent)?)
    }
}
