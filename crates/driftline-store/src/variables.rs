//! The environment, as the stores read it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// The environment variables that configure a store. An empty one counts as unset.
#[derive(Clone, Default)]
pub struct Variables(BTreeMap<String, String>);

impl Variables {
    pub(crate) fn of_process() -> Self {
        let as_text = |text: std::ffi::OsString| text.into_string().ok();
        std::env::vars_os().filter_map(|(name, value)| as_text(name).zip(as_text(value))).collect()
    }

    /// The first of these that is set.
    pub(crate) fn first(&self, names: &[&str]) -> Option<&str> {
        names.iter().find_map(|name| self.get(name))
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| ["true", "yes", "on", "1"].contains(&value.to_ascii_lowercase().as_str()))
    }

    /// Those with this prefix that are settings of `object_store`.
    pub(crate) fn settings<Key: FromStr>(&self, prefix: &str) -> Vec<(Key, &str)> {
        let named = self.0.iter().filter(|(name, _)| name.starts_with(prefix));
        named.filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value.as_str()))).collect()
    }
}

impl FromIterator<(String, String)> for Variables {
    fn from_iter<T: IntoIterator<Item = (String, String)>>(pairs: T) -> Self {
        // The last value of a name counts, even an empty one.
        let mut variables: BTreeMap<_, _> = pairs.into_iter().collect();
        variables.retain(|_, value| !value.is_empty());
        Self(variables)
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.keys()).finish()
    }
}
