//! Settles which keys are one column or field, once the whole file has been seen.

use std::collections::{BTreeMap, HashMap, HashSet};

use driftline_core::evidence::{Evidence, Nested};
use driftline_core::names::{Spelling, field_name, first_free, match_columns};
use serde::{Deserialize, Serialize};

use super::survey::Summary;

/// The members of the objects at one path.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Keys {
    /// For each key as written, its position in `members`.
    pub positions: BTreeMap<String, usize>,
    pub members: Vec<Member>,
    pub item: Option<Box<Keys>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Member {
    /// The first spelling of its key.
    pub key: String,
    /// Its name as a field of a struct.
    pub name: String,
    pub keys: Keys,
}

impl Keys {
    /// Whether no member, at any depth, is spelled in two ways.
    pub(super) fn has_one_spelling_each(&self) -> bool {
        let mut inner = self.members.iter().map(|member| &member.keys).chain(self.item.as_deref());
        self.positions.len() == self.members.len() && inner.all(Self::has_one_spelling_each)
    }

    pub(super) fn has_all_of(&self, summary: &Summary) -> bool {
        let has = |(key, field): &(String, Summary)| {
            self.positions.get(key).is_some_and(|position| self.members[*position].keys.has_all_of(field))
        };
        let has_items = |item: &Summary| self.item.as_ref().is_some_and(|keys| keys.has_all_of(item));
        summary.fields.iter().all(has) && summary.item.as_deref().is_none_or(has_items)
    }
}

/// The evidence of a path, and its keys. The evidence has its fields in the order of the members.
pub(super) fn settle(summary: Summary) -> (Evidence, Keys) {
    let Summary { mut evidence, lists, objects, item, fields, .. } = summary;
    let mut nested = Nested { lists, objects, ..Nested::default() };
    let mut keys = Keys::default();
    if let Some(item) = item {
        let (item_evidence, item_keys) = settle(*item);
        nested.item = item_evidence;
        keys.item = Some(Box::new(item_keys));
    }
    let united = unite(fields, &mut keys.positions);
    let names = name_fields(&united.iter().map(|(key, _)| key.as_str()).collect::<Vec<_>>());
    for ((key, summary), name) in united.into_iter().zip(names) {
        let (mut field, field_keys) = settle(summary);
        // An absent key is a null.
        field.nulls = objects - field.values - field.markers;
        nested.fields.push((name.clone(), field));
        keys.members.push(Member { key, name, keys: field_keys });
    }
    let named = keys.positions.iter().map(|(key, position)| (key, &keys.members[*position].name));
    nested.keys = named.filter(|(key, name)| key != name).map(|(key, name)| (key.clone(), name.clone())).collect();
    evidence.nested = (lists + objects > 0).then(|| Box::new(nested));
    (evidence, keys)
}

/// Merges the spellings of one name, unless any two of them share an object.
fn unite(fields: Vec<(String, Summary)>, positions: &mut BTreeMap<String, usize>) -> Vec<(String, Summary)> {
    let contested: HashSet<String> =
        fields.iter().filter(|(_, field)| field.has_rival).map(|(key, _)| field_name(key)).collect();
    let mut united: Vec<(String, Summary)> = Vec::new();
    let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
    for (key, summary) in fields {
        let name = field_name(&key);
        let is_contested = contested.contains(&name);
        let namesakes = by_name.entry(name).or_default();
        let is_same = |known: &&usize| is_one_column(&united[**known].0, &key);
        if let Some(&known) = if is_contested { None } else { namesakes.iter().find(is_same) } {
            positions.insert(key, known);
            united[known].1.merge(summary, 0);
        } else {
            namesakes.push(united.len());
            positions.insert(key.clone(), united.len());
            united.push((key, summary));
        }
    }
    united
}

/// Keys of one name are still two columns if their unit signs differ.
fn is_one_column(known: &str, other: &str) -> bool {
    let spell = |key| [Spelling::of_header(key, key)];
    match_columns(&spell(known), &spell(other))[0].is_some()
}

/// Suffixes go by spelling and not by order, so that two files give a key the same name.
fn name_fields(keys: &[&str]) -> Vec<String> {
    let mut names: Vec<String> = keys.iter().map(|key| field_name(key)).collect();
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let mut given = HashSet::new();
    let mut order: Vec<usize> = (0..keys.len()).collect();
    order.sort_by_key(|&index| (keys[index] != names[index], keys[index]));
    for index in order {
        if !given.insert(names[index].clone()) {
            names[index] = first_free(&names[index], |name| taken.contains(name));
            taken.insert(names[index].clone());
        }
    }
    names
}
