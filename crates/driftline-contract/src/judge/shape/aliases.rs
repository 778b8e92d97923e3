//! Gives a file's columns the names that the `alias` option says they have.

use std::collections::{HashMap, HashSet};

use driftline_core::names::{Spelling, match_columns, name_columns};
use driftline_core::{Alias, DriftKind, Error, ErrorCode, command};

use super::{File, Table};
use crate::judge::findings::drift_error;

impl File<'_> {
    /// Renames the columns that an alias is for, and gives their positions.
    pub(super) fn apply_aliases(&mut self, table: &Table, names: &mut [String]) -> HashSet<usize> {
        let aliases = self.aliases_for(table);
        if aliases.is_empty() {
            return HashSet::new();
        }
        let own_names = names.to_vec();
        let own: Vec<Spelling> = (self.headers.written.iter().zip(&own_names))
            .map(|(header, name)| Spelling::of_header(header.unwrap_or_default(), name))
            .collect();
        let position_of = |name: &str| match_columns(&own, &[Spelling::of_name(name)])[0];

        let renames: Vec<(usize, &String, &String)> =
            aliases.iter().filter_map(|(header, column)| Some((position_of(header)?, header, column))).collect();
        let aliased: HashSet<usize> = renames.iter().map(|(at, ..)| *at).collect();
        let mut holders: HashMap<&String, usize> = HashMap::new();
        for (at, header, column) in renames {
            let unaliased = position_of(column).filter(|holder| !aliased.contains(holder));
            let holder = *holders.entry(column).or_insert(unaliased.unwrap_or(at));
            if holder != at {
                let shown = |at: usize| if own[at].header.is_empty() { own[at].name } else { own[at].header };
                let cause =
                    format!("it has both `{}` and `{}`, which an alias makes one column", shown(holder), shown(at));
                self.errors.push(drift_error(DriftKind::Renamed, column, cause).with_hint(keep_apart(header)));
            }
            names[at] = name_columns(&[column], self.headers.style).swap_remove(0);
        }
        aliased
    }

    /// Each header with its column. A column that is stored or agreed keeps its name, whichever side of an alias it is on.
    fn aliases_for(&mut self, table: &Table) -> Vec<(String, String)> {
        let given = |name: &str| table.named(name).filter(|slot| *slot < table.given);
        let all = self.headers.aliases;
        // By the name that a group of aliases ends in, the given column that any of them is.
        let mut kept: HashMap<&str, usize> = HashMap::new();
        for alias in all {
            let column = last_of_chain(alias, all);
            let Some(own) = given(&alias.header) else { continue };
            let first = *kept.entry(column).or_insert_with(|| given(column).unwrap_or(own));
            if first != own && table.slots[first].stored && table.slots[own].stored {
                let [one, other] = [own, first].map(|slot| &table.slots[slot].column.name);
                let cause = format!("an alias joins `{one}` and `{other}`, which the target stores as two columns");
                let migrate = command(format!("migrate {}", super::renames::alias_option(one, other)));
                let hint = format!("{migrate} makes them one; {}", keep_apart(&alias.header));
                self.errors.push(Error::new(ErrorCode::NeedsMigration, cause).with_column(one).with_hint(hint));
            }
        }

        let mut aliases = Vec::new();
        for alias in all {
            let column = last_of_chain(alias, all);
            let name = kept.get(column).map_or(column, |slot| &table.slots[*slot].column.name);
            aliases.push((alias.header.clone(), name.to_owned()));
            if given(column).is_none() && kept.contains_key(column) {
                aliases.push((column.to_owned(), name.to_owned()));
            }
        }
        aliases
    }
}

/// With `a=b` and `b=c`, both `a` and `b` are `c`.
fn last_of_chain<'a>(alias: &'a Alias, all: &'a [Alias]) -> &'a str {
    let next = |link: &&Alias| all.iter().find(|other| other.is_for(&link.column) && *other != *link);
    let chain: Vec<&Alias> = std::iter::successors(Some(alias), next).take(all.len() + 1).collect();
    // A chain with no end swaps names.
    chain.last().filter(|_| chain.len() <= all.len()).map_or(&alias.column, |last| &last.column)
}

fn keep_apart(header: &str) -> String {
    format!("{} takes the alias back", super::renames::alias_option(header, header))
}
