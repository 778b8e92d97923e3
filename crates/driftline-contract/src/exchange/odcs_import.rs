//! Reads the Open Data Contract Standard 3.0 and 3.1, and forgives what strays from it.

use std::collections::BTreeSet;

use driftline_core::names::normalize;
use driftline_core::{Error, ErrorCode, Opt, Result, Type};
use serde_json::{Map, Value, json};

use super::odcs_rules::{Place, identifier, is_rule};
use super::odcs_types::{nested_type, pattern_of, type_of};
use super::odcs_values::{list, others, own, text};
use super::{SIZED, odcs_document};
use crate::choices_hint;
use crate::contract::invalid;

/// The keys that are carried over, or that say nothing of the data.
const OF_CONTRACT: &str = "apiVersion kind id status name version schema description team customProperties";
const OF_TABLE: &str = "name physicalName logicalType physicalType properties description customProperties";
const OF_COLUMN: &str = "name physicalName logicalType physicalType logicalTypeOptions description required unique primaryKey \
                         primaryKeyPosition partitioned partitionKeyPosition items properties customProperties";
const OF_NESTED: &str = "name logicalType physicalType logicalTypeOptions required items properties customProperties";

fn note<'a>(what: &str, keys: impl IntoIterator<Item = &'a str>, left_out: &mut Vec<String>) {
    let keys: Vec<&str> = keys.into_iter().collect::<BTreeSet<_>>().into_iter().collect();
    if !keys.is_empty() {
        left_out.push(format!("{what}: {}", keys.join(", ")));
    }
}

pub(super) fn read(source: &str, name: &str, wanted: Option<&str>, left_out: &mut Vec<String>) -> Result<Value> {
    let odcs = odcs_document::read(source)?;
    let tables: Vec<&Value> =
        list(&odcs["schema"]).iter().filter(|table| !list(&table["properties"]).is_empty()).collect();
    let names: Vec<&str> = tables.iter().map(|table| table["name"].as_str().unwrap_or_default()).collect();
    let is_section = |table: &&Value| own(table).any(|(key, _)| key == "section");
    let has_sections = wanted.is_none() && !tables.is_empty() && tables.iter().all(is_section);
    let chosen = match wanted {
        Some(wanted) => {
            names.iter().position(|name| name.eq_ignore_ascii_case(wanted)).map(|at| tables[at]).ok_or_else(|| {
                Error::new(ErrorCode::TableNotFound, format!("its schema has no table `{wanted}`"))
                    .with_field("table", wanted)
                    .with_hint(choices_hint(wanted, &names))
            })?
        }
        None if tables.is_empty() && own(&odcs).next().is_some() => &odcs["schema"][0],
        None => *tables.first().ok_or_else(|| {
            invalid("it describes no columns")
                .with_hint("give an ODCS 3 contract whose `schema` has `properties`, or Talend's XML")
        })?,
    };
    let dataset = if has_sections { None } else { text(&chosen["name"]) };
    let mut contract = json!({"dataset": dataset.or_else(|| text(&odcs["name"])).unwrap_or_else(|| name.into())});
    let version = text(&odcs["version"]).unwrap_or_default();
    let number = version.trim_start_matches('v');
    let (major, rest) = number.split_once('.').unwrap_or((number, ""));
    if let Some(major) = major.parse::<u64>().ok().filter(|major| *major > 0) {
        contract["version"] = json!(major);
    }
    if rest.contains(|c| !"0.".contains(c)) {
        left_out.push(format!("the version {version}, but for its first number"));
    }
    let members = odcs["team"].get("members").unwrap_or(&odcs["team"]);
    let present = || list(members).iter().filter(|member| member["dateOut"].is_null());
    let owner =
        present().find(|member| member["role"].as_str().is_some_and(|role| role.to_lowercase().contains("owner")));
    if present().count() > usize::from(owner.is_some()) {
        left_out.push("the team, but for its owner".into());
    }
    let description = text(&odcs["description"]["purpose"]).or_else(|| text(&chosen["description"]));
    for (key, value) in [("owner", owner.and_then(|owner| text(&owner["username"]))), ("description", description)] {
        if let Some(value) = value {
            contract[key] = json!(value);
        }
    }
    note("of the contract", others(&odcs, OF_CONTRACT).chain(others(&odcs["description"], "purpose")), left_out);

    if has_sections {
        let section = |table: &&Value| {
            let keys = [("name".into(), table["name"].clone())]
                .into_iter()
                .chain(own(table).filter(|(key, _)| key != "section"));
            Ok(keys.chain([("columns".into(), columns(table, left_out)?)]).collect::<Value>())
        };
        contract["sections"] = tables.iter().map(section).collect::<Result<_>>()?;
    } else {
        contract["columns"] = columns(chosen, left_out)?;
        let rest = names.iter().copied().filter(|name| chosen["name"] != *name && wanted.is_none());
        note(&format!("the other tables, which {} chooses", Opt::Table), rest, left_out);
        let mut partitions: Vec<&Value> =
            list(&chosen["properties"]).iter().filter(|property| property["partitioned"] == true).collect();
        partitions.sort_by_key(|property| property["partitionKeyPosition"].as_i64());
        if !partitions.is_empty() {
            contract["partition_by"] = partitions.iter().map(|property| property["name"].clone()).collect();
        }
    }
    own(&odcs).for_each(|(key, value)| contract[key] = value);
    Ok(contract)
}

fn columns(table: &Value, left_out: &mut Vec<String>) -> Result<Value> {
    let properties = list(&table["properties"]);
    note("of the table", others(table, OF_TABLE), left_out);
    let mut unused = Vec::new();
    for property in properties {
        gather_unused(property, OF_COLUMN, &mut unused);
    }
    note("of its columns", unused, left_out);
    properties.iter().map(column).collect()
}

/// The keys that a contract has no place for, at any depth.
fn gather_unused<'a>(property: &'a Value, known: &'static str, unused: &mut Vec<&'a str>) {
    let is_text = matches!(nested_type(property), Type::String(_));
    let options = others(&property["logicalTypeOptions"], if is_text { "" } else { "format timezone" });
    unused.extend(others(property, known).chain(options.filter(|key| !is_rule(key))));
    let items = Some(&property["items"]).filter(|items| items.is_object());
    for inner in list(&property["properties"]).iter().chain(items) {
        gather_unused(inner, OF_NESTED, unused);
    }
}

fn column(property: &Value) -> Result<Value> {
    let name = text(&property["name"])
        .ok_or_else(|| invalid("a property has no name").with_hint("give it one, and quote a name such as `null`"))?;
    let mut own: Map<String, Value> = own(property).collect();
    let ty = nested_type(property);
    let is_sized = own.shift_remove(SIZED).is_some();
    let place = Place { property, ty: &ty, sql: identifier(&normalize(&name)), path: name.clone(), is_sized };
    let mut conditions = place.conditions()?;
    // Rules may have been added to an export since.
    if let Some(check) = own.get("check").and_then(text).filter(|_| !conditions.is_empty()) {
        own.shift_remove("check");
        conditions.push(format!("({check}\n)"));
    }
    let is = |key: &str| (property[key] == true).then(|| json!(true));
    let facts = [
        ("nullable", is("required").map(|_| json!(false))),
        ("key", is("primaryKey")),
        ("unique", is("unique")),
        ("pattern", pattern_of(property, &ty, &name)?.map(Value::from)),
        ("check", (!conditions.is_empty()).then(|| conditions.join(" and ").into())),
        ("db_name", text(&property["physicalName"]).map(Value::from)),
        ("comment", text(&property["description"]).map(Value::from)),
    ];
    let mut column = Map::from_iter([("name".into(), json!(name)), ("type".into(), json!(type_of(property)))]);
    column.extend(facts.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).chain(own));
    Ok(column.into())
}
