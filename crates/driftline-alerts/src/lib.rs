//! Tells a contract's `alerts` of refusals, failures, absorbed drift and near deprecations, each once.
//!
//! This crate is internal: the supported API is the `driftline` crate.

mod channels;
mod memory;
mod message;
mod subject;

use std::collections::BTreeMap;
use std::path::{self, PathBuf};
use std::sync::Arc;

use driftline_contract::Contract;
use driftline_core::{Error, ErrorKind, Opt, Report, Result, Status, Syntax, Warning, WarningCode};
use driftline_store::private;
use futures::future::join_all;

use self::channels::Channel;
use self::memory::{Memory, hash};
pub use self::message::Trouble;
use self::message::{Item, Message, Places, news, of_failure};
pub use self::subject::Subject;
use self::subject::canonical;
pub use self::subject::shown;

/// A channel that refuses so many alerts would refuse the rest.
const MOST_REFUSALS: usize = 3;

// A webhook's URL is a secret.
#[allow(missing_debug_implementations)]
pub struct Alerts {
    contract: Arc<Contract>,
    /// By their hashes.
    channels: BTreeMap<String, Channel>,
    /// Why an entry of `alerts` is not among them.
    fault: Option<Error>,
    places: Places,
    folder: Option<PathBuf>,
    /// The name of a memory, as are the next two.
    of_news: String,
    /// It does not hang on what the contract says, which may be the fault. `None` if the subject is not known.
    of_failures: Option<String>,
    /// For failures with no known subject, which any run that has one shows to be over.
    of_calls: String,
    syntax: Syntax,
}

/// What went wrong in one round of sending.
#[derive(Default)]
struct Troubles {
    /// By channel.
    unsent: BTreeMap<String, Error>,
    unremembered: Option<std::io::Error>,
}

impl Alerts {
    /// `subject` is `None` for a call that could not be understood. `state` is the folder that keeps what has been sent.
    pub fn new(contract: &Arc<Contract>, subject: Option<Subject>, state: Option<&str>, syntax: Syntax) -> Self {
        let parsed: Vec<_> = contract.alerts.iter().flat_map(|alert| Channel::parse(alert)).collect();
        let fault = parsed.iter().find_map(|channel| channel.as_ref().err().cloned());
        let places = Places {
            source: subject.map(|subject| shown(subject.source)),
            target: subject.and_then(|subject| subject.target).map(shown),
        };
        let news = subject.map(|it| (&contract.dataset, canonical(it.source), it.table, it.target.map(canonical)));
        let origin = canonical(&contract.origin);
        let folder = state.and_then(|state| path::absolute(state).ok()).or_else(private::state_folder);
        let folder = folder.map(|folder| folder.join("alerts"));
        let _ = folder.as_deref().map(private::close);
        Self {
            contract: Arc::clone(contract),
            channels: parsed.into_iter().flatten().map(|(name, channel)| (hash(&name), channel)).collect(),
            fault: fault.map(|error| error.in_file(&contract.origin)),
            folder,
            of_news: news.map(|news| hash(&format!("{news:?}"))).unwrap_or_default(),
            of_failures: subject.and_then(Subject::filled).map(|subject| hash(&format!("{origin:?}{subject}"))),
            of_calls: hash(&origin),
            places,
            syntax,
        }
    }

    /// Fails for an entry that is malformed, or whose variable is not set. The others can still be told of that.
    pub fn check(&self) -> Result<()> {
        self.fault.clone().map_or(Ok(()), Err)
    }

    pub fn syntax(&self) -> Syntax {
        self.syntax
    }

    /// Tells how a load or a check ended. Gives a warning for each alert that could not be sent, and stays owed.
    pub async fn send(&self, report: &Report, error: Option<&Error>) -> Vec<Warning> {
        if is_cancelled(error) {
            return Vec::new();
        }
        let has_failed = report.status == Status::Failed;
        let today = chrono::Local::now().date_naive();
        let items = if has_failed { Vec::new() } else { news(&self.contract, report, today) };
        // A run that has read nothing does not show that anything has passed.
        let is_all = !has_failed && report.status != Status::Unchanged;
        let write = |items: &[&Item]| Message::of_news(&self.contract, report, items, &self.places, self.syntax);
        let mut troubles = Troubles::default();
        self.deliver(&self.of_news, &items, is_all, write, &mut troubles).await;
        self.tell_of_ending(error.filter(|_| has_failed), &mut troubles).await;
        self.warnings(troubles)
    }

    /// As [`Self::send`], for work with no report: a copy as a whole, or a call that could not be understood.
    pub async fn send_ending(&self, error: Option<&Error>) -> Vec<Warning> {
        let mut troubles = Troubles::default();
        if !is_cancelled(error) {
            self.tell_of_ending(error, &mut troubles).await;
        }
        self.warnings(troubles)
    }

    /// For a feed as a whole. Each `topic` is news once, until it is told that nothing is wrong.
    pub async fn send_trouble(&self, topic: &str, trouble: Option<Trouble<'_>>) -> Vec<Warning> {
        let items: Vec<Item> = trouble.iter().map(Trouble::item).collect();
        let write = |items: &[&Item]| Message::of_trouble(&self.contract, trouble.as_ref(), items, &self.places);
        let name = hash(&format!("{}{}{topic}", self.of_calls, self.of_news));
        let mut troubles = Troubles::default();
        self.deliver(&name, &items, true, write, &mut troubles).await;
        self.warnings(troubles)
    }

    /// A failure is news once, until a run ends without one.
    async fn tell_of_ending(&self, error: Option<&Error>, troubles: &mut Troubles) {
        let items: Vec<Item> = error.map(of_failure).into_iter().collect();
        let write = |items: &[&Item]| Message::of_failure(&self.contract, items, &self.places);
        let Some(of_failures) = &self.of_failures else {
            return self.deliver(&self.of_calls, &items, false, write, troubles).await;
        };
        self.deliver(&self.of_calls, &[], true, write, troubles).await;
        self.deliver(of_failures, &items, error.is_none(), write, troubles).await;
    }

    /// Sends each channel what it is owed, and then what is news to it. `is_all` is as for [`Memory::note`].
    async fn deliver(
        &self,
        name: &str,
        items: &[Item],
        is_all: bool,
        write: impl Fn(&[&Item]) -> Message,
        troubles: &mut Troubles,
    ) {
        let file = self.folder.as_ref().map(|folder| folder.join(format!("{name}.json")));
        let before = Memory::read(file.as_deref());
        if before.is_blank() && items.is_empty() {
            return;
        }
        let mut memory = before.clone();
        if self.fault.is_none() {
            memory.keep_only(&self.channels.keys().map(String::as_str).collect());
        }
        for channel in self.channels.keys() {
            let fresh = memory.note(channel, items, is_all);
            if !fresh.is_empty() {
                memory.owe(channel, write(&fresh));
            }
        }
        let noted = memory.clone();
        if noted != before {
            // It is owed even if the run is killed while it waits for an answer.
            troubles.unremembered = noted.write(file.as_deref()).err();
        }
        self.pay(&mut memory, troubles).await;
        if memory != noted {
            troubles.unremembered = memory.write(file.as_deref()).err();
        }
    }

    /// The channels do not wait for one another, and one that is down is not waited for twice.
    async fn pay(&self, memory: &mut Memory, troubles: &mut Troubles) {
        let mut sending = Vec::new();
        for (name, channel) in &self.channels {
            if !troubles.unsent.get(name).is_some_and(Error::is_transient) {
                let owed = memory.owed(name).to_vec();
                sending.push(async move { (name, send_all(channel, owed).await) });
            }
        }
        for (name, (left, error)) in join_all(sending).await {
            memory.owe_only(name, left);
            troubles.unsent.extend(error.map(|error| (name.clone(), error)));
        }
    }

    fn warnings(&self, troubles: Troubles) -> Vec<Warning> {
        let unsent = self.channels.iter().filter_map(|(name, channel)| {
            Some(format!("the alert to {channel} could not be sent: {}", troubles.unsent.get(name)?))
        });
        let unremembered = troubles.unremembered.as_ref().map(|error| {
            format!("alerts may be lost or sent again, as they could not be remembered: {error}; see {}", Opt::State)
        });
        unsent.chain(unremembered).map(|text| Warning::new(WarningCode::AlertNotSent, text)).collect()
    }
}

fn is_cancelled(error: Option<&Error>) -> bool {
    error.is_some_and(|error| error.kind() == ErrorKind::Cancelled)
}

/// Gives the messages that are still owed, and why. One that is refused does not hold back those behind it.
async fn send_all(channel: &Channel, messages: Vec<Message>) -> (Vec<Message>, Option<Error>) {
    let mut left = Vec::new();
    let mut failure: Option<Error> = None;
    let mut refusals = 0;
    for message in messages {
        let has_given_up = refusals >= MOST_REFUSALS || failure.as_ref().is_some_and(Error::is_transient);
        if has_given_up {
            left.push(message);
        } else if let Err(error) = channel.send(&message).await {
            refusals += 1;
            failure = Some(error);
            left.push(message);
        }
    }
    (left, failure)
}
