//! Paths into a document: `$.lines[0].sku`, `/lines/0/sku`, or one key.

use super::tree::Json;
use crate::{Fault, Result};

#[derive(Debug)]
enum Step {
    Key(String),
    /// It counts from 0, or back from -1.
    Index(i64),
    /// Of a pointer, which does not say whether it is a key or an index.
    Either(String),
    EveryMember,
    EveryItem,
    EveryChild,
    /// The value and all that is within it, level by level.
    Descend,
}

#[derive(Debug)]
pub(super) struct Path(Vec<Step>);

impl Path {
    pub(super) fn index(index: i64) -> Self {
        Self(vec![Step::Index(index)])
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
        if let Some(rest) = text.strip_prefix('$') {
            return steps(rest).map(Self).ok_or_else(|| {
                Fault::failed(format!("`{text}` is no JSON path"))
                    .with_hint(r#"write $.key, $."a key", $[0], $[#-1] or $[*], or several in a row"#)
            });
        }
        let step = |part: &str| Step::Either(part.replace("~1", "/").replace("~0", "~"));
        Ok(Self(match text.strip_prefix('/') {
            Some(pointer) => pointer.split('/').map(step).collect(),
            None if text.is_empty() => Vec::new(),
            None => vec![Step::Key(text.into())],
        }))
    }

    pub(super) fn has_wildcard(&self) -> bool {
        !self.0.iter().all(|step| matches!(step, Step::Key(_) | Step::Index(_) | Step::Either(_)))
    }

    /// For a path without a wildcard.
    pub(super) fn find<'a>(&self, json: &'a Json<'a>) -> Option<&'a Json<'a>> {
        self.0.iter().try_fold(json, |json, step| step.one(json))
    }

    pub(super) fn find_all<'a>(&self, json: &'a Json<'a>) -> Vec<&'a Json<'a>> {
        self.0.iter().fold(vec![json], |found, step| step.all(found))
    }
}

impl Step {
    fn one<'a>(&self, json: &'a Json<'a>) -> Option<&'a Json<'a>> {
        let items = json.items();
        match self {
            Self::Key(key) => json.get(key),
            Self::Index(index) => {
                items.get(usize::try_from(if *index < 0 { items.len() as i64 + index } else { *index }).ok()?)
            }
            Self::Either(part) => {
                let is_plain = part == "0" || !part.starts_with(['0', '+']);
                json.get(part).or_else(|| items.get(part.parse::<usize>().ok().filter(|_| is_plain)?))
            }
            _ => None,
        }
    }

    fn all<'a>(&self, mut found: Vec<&'a Json<'a>>) -> Vec<&'a Json<'a>> {
        match self {
            Self::EveryMember => found.into_iter().flat_map(Json::members).map(|(_, value)| value).collect(),
            Self::EveryItem => found.into_iter().flat_map(Json::items).collect(),
            Self::EveryChild => found.into_iter().flat_map(Json::children).collect(),
            Self::Descend => {
                let mut next = 0;
                while let Some(json) = found.get(next).copied() {
                    found.extend(json.children());
                    next += 1;
                }
                found
            }
            _ => found.into_iter().filter_map(|json| self.one(json)).collect(),
        }
    }
}

/// Each descent may multiply what is found by the document's depth.
const MOST_DESCENTS: usize = 2;

fn steps(mut rest: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix(".**").or_else(|| rest.strip_prefix("..*")) {
            steps.push(Step::Descend);
            if after.is_empty() {
                steps.push(Step::EveryChild);
            }
            rest = after;
        } else if let Some(after) = rest.strip_prefix("..") {
            steps.push(Step::Descend);
            rest = if after.starts_with('[') { after } else { &rest[1..] };
        } else {
            let (step, after) = rest.strip_prefix('.').map_or_else(|| in_brackets(rest), key)?;
            steps.push(step);
            rest = after;
        }
    }
    (steps.iter().filter(|step| matches!(step, Step::Descend)).count() <= MOST_DESCENTS).then_some(steps)
}

fn key(text: &str) -> Option<(Step, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        return match text.split_at(text.find(['.', '[']).unwrap_or(text.len())) {
            ("", _) => None,
            ("*", after) => Some((Step::EveryMember, after)),
            (key, after) => Some((Step::Key(key.into()), after)),
        };
    };
    let mut key = String::new();
    let mut characters = quoted.chars();
    loop {
        match characters.next()? {
            '"' => return Some((Step::Key(key), characters.as_str())),
            '\\' if characters.as_str().starts_with(['"', '\\']) => key.extend(characters.next()),
            other => key.push(other),
        }
    }
}

fn in_brackets(text: &str) -> Option<(Step, &str)> {
    let (index, after) = text.strip_prefix('[')?.split_once(']')?;
    let step = match index {
        "*" => Step::EveryItem,
        // The place after the last item, where there is none.
        "#" => Step::Index(i64::MAX),
        _ => Step::Index(index.strip_prefix('#').filter(|back| back.starts_with('-')).unwrap_or(index).parse().ok()?),
    };
    Some((step, after))
}
