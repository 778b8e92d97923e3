//! Which stored columns become which: those that a name or an alias leads to are one.

use driftline_contract::{Contract, nearest};
use driftline_core::names::{Spelling, comparisons, match_columns, name_columns, units};
use driftline_core::{Alias, Column, Error, ErrorCode, NameStyle, Opt, Result};

/// One column of the table as it is to be.
#[derive(Debug)]
pub(super) struct Group {
    pub name: String,
    /// The positions of the stored columns whose values it takes, ascending.
    pub sources: Vec<usize>,
    /// Its position among the contract's columns.
    pub rule: Option<usize>,
}

/// What tells a column from others: its name, or its header if that has signs which a name leaves out.
pub(super) fn header_of(column: &Column) -> &str {
    let header = &column.original_name;
    if units(header).is_empty() && comparisons(header).is_empty() { &column.name } else { header }
}

/// The position of the column that an option means by `name`.
pub(super) fn find(columns: &[Column], name: &str) -> Option<usize> {
    columns.iter().position(|column| column.name == name).or_else(|| {
        let known: Vec<_> = columns.iter().map(|column| Spelling::of_header(header_of(column), &column.name)).collect();
        match_columns(&known, &[Spelling::of_name(name)])[0]
    })
}

pub(super) fn not_found<'a>(name: &str, option: Opt, columns: impl Iterator<Item = &'a Column>) -> Error {
    let hint = nearest(name, columns.map(|column| column.name.as_str()))
        .map_or("give the name that the target has for it".into(), |near| format!("did you mean `{near}`?"));
    Error::new(ErrorCode::ColumnNotFound, format!("{option} names `{name}`, which is not a column of the target"))
        .with_column(name)
        .with_hint(hint)
}

/// With `a=b` and `b=c`, both `a` and `b` are `c`. `None` if the aliases go round in a circle.
pub(super) fn last_of_chain<'a>(alias: &'a Alias, all: &'a [Alias]) -> Option<&'a str> {
    let next = |link: &&'a Alias| all.iter().find(|other| other.is_for(&link.column) && *other != *link);
    let (links, last) = std::iter::successors(Some(alias), next).take(all.len() + 1).enumerate().last()?;
    (links < all.len()).then_some(last.column.as_str())
}

/// In the order of their first stored columns. The contract's columns that have none come last.
pub(super) fn group(
    stored: &[Column],
    aliases: &[Alias],
    style: NameStyle,
    contract: Option<&Contract>,
) -> Result<Vec<Group>> {
    let mut groups = Vec::<Group>::new();
    for (place, name) in names_by_aliases(stored, aliases, style)?.into_iter().enumerate() {
        let is_aliased = !aliases.is_empty();
        match groups.iter_mut().filter(|_| is_aliased).find(|group| group.name == name) {
            Some(group) => group.sources.push(place),
            None => groups.push(Group { name, sources: vec![place], rule: None }),
        }
    }
    Ok(match contract {
        Some(contract) => under_contract(stored, groups, contract),
        None => groups,
    })
}

fn names_by_aliases(stored: &[Column], aliases: &[Alias], style: NameStyle) -> Result<Vec<String>> {
    let mut names: Vec<String> = stored.iter().map(|column| column.name.clone()).collect();
    for alias in aliases {
        let Some(place) = find(stored, &alias.header) else { continue };
        let Some(last) = last_of_chain(alias, aliases) else {
            let cause = format!("the aliases of `{}` go round in a circle", alias.header);
            return Err(Error::new(ErrorCode::InvalidOption, cause)
                .with_hint("old files would swap their values; give the columns names that neither has had"));
        };
        names[place] = match find(stored, last) {
            Some(other) if other != place || stored[other].name == last => stored[other].name.clone(),
            _ => name_columns(&[last], style).swap_remove(0),
        };
    }
    Ok(names)
}

fn under_contract(stored: &[Column], mut groups: Vec<Group>, contract: &Contract) -> Vec<Group> {
    let former_names = |group: &Group| group.sources.iter().map(|place| stored[*place].name.clone()).collect();
    let former: Vec<Vec<String>> = groups.iter().map(former_names).collect();
    let known = groups.iter().zip(&former);
    let known: Vec<_> = known.map(|(group, aliases)| Spelling { aliases, ..Spelling::of_name(&group.name) }).collect();
    let agreed: Vec<_> = contract.columns.iter().map(|rule| Spelling::of_name(&rule.column.name)).collect();
    for (rule, found) in match_columns(&known, &agreed).into_iter().enumerate() {
        if let Some(found) = found {
            groups[found].rule = Some(rule);
        }
    }

    let open: Vec<usize> = (0..groups.len()).filter(|at| groups[*at].rule.is_none()).collect();
    let spelling = |at: &usize| Spelling::of_header(header_of(&stored[groups[*at].sources[0]]), &groups[*at].name);
    let known: Vec<_> = open.iter().map(spelling).collect();
    let rules = contract.columns.iter().enumerate();
    let aliases = rules.flat_map(|(at, rule)| rule.aliases.iter().map(move |alias| (at, Spelling::of_name(alias))));
    let (owners, aliases): (Vec<usize>, Vec<Spelling>) = aliases.unzip();
    for (rule, found) in owners.into_iter().zip(match_columns(&known, &aliases)) {
        if let Some(found) = found {
            groups[open[found]].rule = Some(rule);
        }
    }
    one_for_each_rule(groups, contract)
}

fn one_for_each_rule(groups: Vec<Group>, contract: &Contract) -> Vec<Group> {
    let empty =
        (0..contract.columns.len()).map(|rule| Group { name: String::new(), sources: Vec::new(), rule: Some(rule) });
    let mut places = vec![None; contract.columns.len()];
    let mut joined = Vec::<Group>::new();
    for mut group in groups.into_iter().chain(empty) {
        let Some(rule) = group.rule else {
            joined.push(group);
            continue;
        };
        let place = *places[rule].get_or_insert(joined.len());
        if let Some(first) = joined.get_mut(place) {
            first.sources.append(&mut group.sources);
            first.sources.sort_unstable();
        } else {
            joined.push(Group { name: contract.columns[rule].column.name.clone(), ..group });
        }
    }
    joined
}
