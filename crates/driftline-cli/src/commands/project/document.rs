//! The file as it is written, with the line of each key.

use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;

use driftline::{Error, ErrorCode, Result, choices_hint, nearest};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use super::keys;
use crate::flags::Shape;

/// A variable may be made of others, but not of itself.
const MOST_LEVELS: usize = 10;
const MOST_FILLED_BYTES: usize = 1 << 20;

pub(super) fn invalid(cause: impl fmt::Display) -> Error {
    Error::new(ErrorCode::InvalidProject, cause)
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Document {
    #[serde(default)]
    vars: Entries<String>,
    #[serde(default)]
    envs: Entries<Entries<String>>,
    pub alerts: Option<Spanned<Items>>,
    #[serde(default)]
    pub defaults: Settings,
    pub feeds: Entries<Settings>,
}

/// A mapping, in its order.
#[derive(Debug)]
pub(super) struct Entries<T>(pub Vec<(Spanned<String>, T)>);

/// The keys of a feed, or the defaults.
#[derive(Debug, Default)]
pub(super) struct Settings(pub Vec<(Spanned<String>, Setting)>);

#[derive(Clone, Debug)]
pub(super) enum Setting {
    Flag(bool),
    Text(String),
    Items(Items),
    Pairs(Vec<(String, String)>),
    /// Its key is unknown.
    Unread,
}

#[derive(Clone, Debug)]
pub(super) enum Items {
    /// Commas may divide it.
    One(String),
    Many(Vec<String>),
}

pub(super) struct Variables(HashMap<String, String>);

impl Document {
    pub(super) fn parse(text: &str) -> Result<Self> {
        serde_saphyr::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| {
            let described = match error.without_snippet() {
                serde_saphyr::Error::SerdeUnknownField { field, expected, .. } => {
                    invalid(format!("unknown key `{field}`")).with_hint(choices_hint(field, expected))
                }
                other => invalid(format!("this is no file of feeds: {other}"))
                    .with_hint("it is YAML with `feeds`; put quotes around a value that has `${`, `*` or `: `"),
            };
            error.location().into_iter().fold(described, |error, place| error.at_line(place.line()))
        })
    }

    pub(super) fn variables(&self, env: Option<&str>) -> Result<Variables> {
        let names: Vec<&str> = self.envs.0.iter().map(|(name, _)| name.value.as_str()).collect();
        let unknown = |env: &str| invalid(format!("`envs` has no `{env}`")).with_hint(choices_hint(env, &names));
        let find = |env| self.envs.0.iter().find(|(name, _)| name.value == env).ok_or_else(|| unknown(env));
        let chosen = env.map(find).transpose()?;
        let all = self.vars.0.iter().chain(chosen.iter().flat_map(|(_, variables)| &variables.0));
        Ok(Variables(all.map(|(name, value)| (name.value.clone(), value.clone())).collect()))
    }
}

impl Variables {
    /// Any other `${NAME}` is left for the environment, which only the feed that needs it must have.
    pub(super) fn fill(&self, text: &str) -> Result<String> {
        self.fill_below(text, MOST_LEVELS)
    }

    fn fill_below(&self, text: &str, levels: usize) -> Result<String> {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, name, after)) = rest
            .split_once("${")
            .and_then(|(before, rest)| rest.split_once('}').map(|(name, after)| (before, name, after)))
        {
            filled += before;
            rest = after;
            match self.0.get(name) {
                Some(_) if levels == 0 || filled.len() > MOST_FILLED_BYTES => {
                    return Err(
                        invalid(format!("the variable `{name}` is made of itself")).with_hint("give it a plain value")
                    );
                }
                Some(value) => filled += &self.fill_below(value, levels - 1)?,
                None => {
                    self.check_spelling(name)?;
                    filled += &format!("${{{name}}}");
                }
            }
        }
        Ok(filled + rest)
    }

    /// The environment's names are in capitals, so an unset one that is not must be a slip.
    fn check_spelling(&self, name: &str) -> Result<()> {
        if !name.contains(char::is_lowercase) || std::env::var_os(name).is_some() {
            return Ok(());
        }
        let hint = nearest(name, self.0.keys().map(String::as_str))
            .map_or("add it to `vars`, or choose the entry of `envs` that has it".into(), |near| {
                format!("did you mean `{near}`?")
            });
        Err(invalid(format!("there is no variable `{name}`")).with_hint(hint))
    }
}

impl<T> Default for Entries<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for InOrder<T> {
            type Value = Entries<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("names, each with its value")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Entries)
            }
        }
        deserializer.deserialize_map(InOrder(PhantomData))
    }
}

/// Each value is read as its key wants it, so that `007` and `no` stay as they are written.
impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ByKey;
        impl<'de> Visitor<'de> for ByKey {
            type Value = Settings;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("keys such as `source` and `target`")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Settings, A::Error> {
                let mut settings = Vec::new();
                while let Some(name) = map.next_key::<Spanned<String>>()? {
                    let setting = match keys::named(&name.value).map(|key| key.shape) {
                        None => map.next_value::<de::IgnoredAny>().map(|_| Setting::Unread)?,
                        Some(Shape::Switch | Shape::Boolean) => Setting::Flag(map.next_value()?),
                        Some(Shape::List) => Setting::Items(map.next_value()?),
                        Some(Shape::Mapping) => {
                            let pairs = map.next_value::<Entries<String>>()?.0.into_iter();
                            Setting::Pairs(pairs.map(|(name, value)| (name.value, value)).collect())
                        }
                        Some(Shape::Text | Shape::Integer | Shape::Number) => Setting::Text(map.next_value()?),
                    };
                    settings.push((name, setting));
                }
                Ok(Settings(settings))
            }
        }
        deserializer.deserialize_map(ByKey)
    }
}

impl<'de> Deserialize<'de> for Items {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany;
        impl<'de> Visitor<'de> for OneOrMany {
            type Value = Items;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a list, as in [a, b]")
            }

            fn visit_str<E>(self, text: &str) -> Result<Items, E> {
                Ok(Items::One(text.into()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Items, A::Error> {
                std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Items::Many)
            }
        }
        deserializer.deserialize_any(OneOrMany)
    }
}

impl Items {
    pub(super) fn texts(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Many(texts) => texts,
        }
    }
}
