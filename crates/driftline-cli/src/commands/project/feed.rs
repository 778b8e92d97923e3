//! One feed, with its defaults and variables filled in, and the command that runs it.

use std::path::Path;

use driftline::{Error, FeedAlerts, Result, Script, choices_hint, relative_to};
use serde_saphyr::Spanned;

use super::document::{Document, Items, Setting, Settings, Variables, invalid};
use super::expect::Expectation;
use super::keys::{self, Key};
use crate::flags::Shape;
use crate::syntax::KEYS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Source,
    Query,
    Copy,
}

const KINDS: [(&str, Kind); 3] = [("source", Kind::Source), ("query", Kind::Query), ("copy", Kind::Copy)];

pub(crate) struct Feed {
    pub name: String,
    pub kind: Kind,
    pub after: Vec<String>,
    pub expect: Option<Expectation>,
    /// Where its rows go, as the file has it.
    pub written_target: String,
    alerts: Vec<String>,
    line: u64,
    settings: Vec<(&'static Key, u64, Setting)>,
}

// Its addresses may have passwords.
impl std::fmt::Debug for Feed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Feed").field("name", &self.name).finish_non_exhaustive()
    }
}

/// The words of a feed's command.
#[derive(Debug, Default)]
pub(super) struct Words {
    pub words: Vec<String>,
    /// The flags whose values are lists already.
    pub undivided: Vec<String>,
}

impl Feed {
    pub(super) fn new(
        name: &Spanned<String>,
        own: &Settings,
        document: &Document,
        variables: &Variables,
        folder: &Path,
    ) -> Result<Self> {
        let line = name.referenced.line();
        if name.value.is_empty() || name.value.contains(['=', '/', ':']) {
            let error = invalid(format!("`{}` cannot be the name of a feed", name.value));
            return Err(error.at_line(line).with_hint("use letters, digits and _"));
        }
        let own = known(own)?;
        let kinds: Vec<Kind> =
            KINDS.iter().filter(|kind| own.iter().any(|it| it.0.name == kind.0)).map(|it| it.1).collect();
        let [kind] = kinds[..] else {
            let error = invalid(format!("the feed `{}` must have one of `source`, `query` and `copy`", name.value));
            return Err(error.at_line(line).with_hint("give just one"));
        };
        if let Some((key, line, _)) = own.iter().find(|(key, ..)| !takes(kind, key)) {
            let error = invalid(format!("`{}` is not for a feed with `{}`", key.name, KINDS[kind as usize].0));
            return Err(error.at_line(*line).with_hint("leave it out"));
        }
        let mut settings = known(&document.defaults)?;
        settings.retain(|(key, ..)| takes(kind, key) && own.iter().all(|(own, ..)| own.name != key.name));
        settings.extend(own);

        let mut written_target = String::new();
        for (key, line, setting) in &mut settings {
            fill(key, setting, variables).map_err(|error| error.at_line(*line))?;
            if let Setting::Text(text) = setting {
                if key.name == "target" {
                    written_target.clone_from(text);
                }
                if key.is_path || (key.name == "query" && Script::is_path(text)) {
                    *text = relative_to(folder, text);
                }
            }
        }
        let mut feed = Self {
            name: name.value.clone(),
            kind,
            after: Vec::new(),
            expect: None,
            written_target,
            alerts: Vec::new(),
            line,
            settings,
        };
        if feed.text("target").is_none() {
            let error = invalid(format!("the feed `{}` has no `target`", feed.name));
            return Err(error.at_line(line).with_hint("add `target: …`"));
        }
        feed.after = feed.items("after").unwrap_or_default().into();
        feed.alerts = feed.channels(document, variables)?;
        let expect = feed.text("expect").map(|text| Expectation::parse(text, feed.text("time_zone")));
        feed.expect = expect.transpose().map_err(|error| error.at_line(feed.line_of("expect")))?;
        Ok(feed)
    }

    fn channels(&self, document: &Document, variables: &Variables) -> Result<Vec<String>> {
        let (alerts, line) = match (self.items("alerts"), &document.alerts) {
            (Some(own), _) => (own, self.line_of("alerts")),
            (None, Some(all)) => (all.value.texts(), all.referenced.line()),
            (None, None) => return Ok(Vec::new()),
        };
        let channel = |alert: &String| match variables.fill(alert)? {
            alert if ["mailto:", "http://", "https://", "${"].iter().any(|start| alert.starts_with(start)) => Ok(alert),
            _ => Err(invalid("an alert is neither a mail address nor a webhook")
                .with_hint("write mailto:NAME@HOST, an https:// URL, or ${VARIABLE}")),
        };
        alerts.iter().map(channel).collect::<Result<_>>().map_err(|error| error.at_line(line))
    }

    fn setting(&self, name: &str) -> Option<&(&'static Key, u64, Setting)> {
        self.settings.iter().find(|(key, ..)| key.name == name)
    }

    pub(super) fn line_of(&self, key: &str) -> u64 {
        self.setting(key).map_or(self.line, |(_, line, _)| *line)
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        if let Some((_, _, Setting::Text(text))) = self.setting(key) { Some(text) } else { None }
    }

    fn items(&self, key: &str) -> Option<&[String]> {
        if let Some((_, _, Setting::Items(items))) = self.setting(key) { Some(items.texts()) } else { None }
    }

    pub(crate) fn target(&self) -> &str {
        self.text("target").unwrap_or_default()
    }

    pub(crate) fn has_warehouse(&self) -> bool {
        driftline::is_database(self.target())
    }

    /// If its target is a database.
    pub(crate) fn target_table(&self) -> Option<&str> {
        self.text("target_table").or(self.text("table")).filter(|_| self.has_warehouse())
    }

    pub(super) fn alerts<'a>(&'a self, project: &'a str) -> FeedAlerts<'a> {
        FeedAlerts {
            project,
            feed: &self.name,
            channels: &self.alerts,
            source: self.text("source").or(self.text("copy")).unwrap_or("query"),
            target: self.target(),
            state: self.text("state"),
        }
    }

    /// `more` are further flags.
    pub(super) fn words(&self, more: Vec<String>) -> Words {
        let mut all = Words { words: more, undivided: vec!["source".into()] };
        for (key, _, setting) in &self.settings {
            let Some(flag) = &key.flag else { continue };
            let values: Vec<Option<String>> = match setting {
                Setting::Flag(is_on) if key.shape == Shape::Switch => is_on.then_some(None).into_iter().collect(),
                Setting::Flag(is_on) => vec![Some(is_on.to_string())],
                Setting::Text(text) if key.may_lack_value && text == "true" => vec![None],
                Setting::Text(text) if key.may_lack_value && text == "false" => Vec::new(),
                Setting::Text(text) => vec![Some(text.clone())],
                Setting::Items(items) => items.texts().iter().cloned().map(Some).collect(),
                Setting::Pairs(pairs) => pairs.iter().map(|(name, value)| Some(format!("{name}={value}"))).collect(),
                Setting::Unread => Vec::new(),
            };
            if matches!(setting, Setting::Items(Items::Many(_))) {
                all.undivided.push(flag.clone());
            }
            let word = |value: Option<String>| value.map_or(format!("--{flag}"), |value| format!("--{flag}={value}"));
            all.words.extend(values.into_iter().map(word));
        }
        all.words.push("--".into());
        all.words.extend(["source", "copy", "target"].into_iter().filter_map(|key| self.text(key)).map(String::from));
        all
    }

    /// Puts what the parser has found wrong at the line of the key that it names.
    pub(super) fn at_its_line(&self, error: Error) -> Error {
        let message = error.spelled(KEYS).to_string().replace("'`", "`").replace("`'", "`");
        let key = self.settings.iter().find(|(key, ..)| message.contains(&format!("`{}`", key.name)));
        invalid(message).at_line(key.map_or(self.line, |(_, line, _)| *line))
    }
}

fn known(settings: &Settings) -> Result<Vec<(&'static Key, u64, Setting)>> {
    let with_key = |(name, setting): &(Spanned<String>, Setting)| {
        let line = name.referenced.line();
        let key = keys::named(&name.value).ok_or_else(|| {
            let names: Vec<&str> = keys::all().iter().map(|key| key.name.as_str()).collect();
            invalid(format!("unknown key `{}`", name.value)).at_line(line).with_hint(choices_hint(&name.value, &names))
        })?;
        if key.name == "tables" && matches!(setting, Setting::Items(items) if items.texts().is_empty()) {
            return Err(invalid("`tables` is empty").at_line(line).with_hint("name some, or leave it out to take all"));
        }
        Ok((key, line, setting.clone()))
    };
    settings.0.iter().map(with_key).collect()
}

fn takes(kind: Kind, key: &Key) -> bool {
    match (kind, key.name.as_str()) {
        (_, name @ ("source" | "query" | "copy")) => name == KINDS[kind as usize].0,
        (Kind::Source, "sources") | (Kind::Query, "archive") => false,
        (Kind::Copy, _) => key.is_for_copy,
        _ => key.is_for_load,
    }
}

/// In SQL, a variable could be more than text.
fn fill(key: &Key, setting: &mut Setting, variables: &Variables) -> Result<()> {
    let texts: Vec<&mut String> = match setting {
        Setting::Text(text) if key.name == "query" && !Script::is_path(text) && variables.fill(text)? != *text => {
            return Err(invalid("variables are not filled in SQL").with_hint("name the feed, or one of its `sources`"));
        }
        Setting::Text(text) | Setting::Items(Items::One(text)) => vec![text],
        Setting::Items(Items::Many(texts)) => texts.iter_mut().collect(),
        Setting::Pairs(pairs) => pairs.iter_mut().map(|(_, value)| value).collect(),
        Setting::Flag(_) | Setting::Unread => Vec::new(),
    };
    texts.into_iter().try_for_each(|text| variables.fill(text).map(|filled| *text = filled))
}
