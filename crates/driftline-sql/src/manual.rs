//! The manual's list of functions.

use std::collections::BTreeMap;

use crate::functions::{LIBRARY, borrowed};
use crate::{aggregates, bind};

/// A function's usages, and its other names.
type Entry<'a> = (Vec<&'a str>, &'a [&'a str]);

/// In Markdown: a section for each kind, with each function's usages and other names.
pub fn list_of_functions() -> String {
    let mut sections: BTreeMap<&str, Vec<Entry>> = BTreeMap::new();
    for function in LIBRARY.functions.values().filter(|function| !function.section.is_empty()) {
        sections.entry(function.section).or_default().push((function.usages.clone(), &function.aliases));
    }
    for (section, usage, aliases) in bind::SPECIAL_FORMS {
        sections.entry(section).or_default().push((vec![usage], aliases));
    }
    sections.entry("Aggregates").or_default().extend(aggregates::entries().map(|entry| (vec![entry.0], entry.1)));

    let mut text = String::new();
    for (heading, mut functions) in sections {
        functions.sort();
        text += &format!("## {heading}\n\n| Function | Also called |\n|---|---|\n");
        for (usages, aliases) in functions {
            text += &format!("| {} | {} |\n", in_code(usages), in_code(aliases.iter().copied()));
        }
        text.push('\n');
    }
    let is_special =
        |name: &&str| bind::SPECIAL_FORMS.iter().any(|(_, usage, _)| usage.starts_with(&format!("{name}(")));
    let scalars = borrowed::names().filter(|name| LIBRARY.find(name).is_none());
    let mut others: Vec<&str> = scalars.chain(aggregates::borrowed_names()).filter(|name| !is_special(name)).collect();
    others.sort_unstable();
    text + &format!("## From DataFusion\n\n{}\n", in_code(others))
}

fn in_code<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    words.into_iter().map(|word| format!("`{}`", word.replace('|', "\\|"))).collect::<Vec<_>>().join(", ")
}
