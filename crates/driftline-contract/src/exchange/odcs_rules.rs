//! A property's rules, and those of all that is nested in it, as the conditions of one `check`.

use std::sync::LazyLock;

use driftline_core::names::field_name;
use driftline_core::{Error, Result, Type};
use regex::Regex;
use serde_json::Value;

use super::odcs_document::switch;
use super::odcs_types::pattern_of;
use super::odcs_values::{list, others, text, unfit};

const OF_TEXT: &str = "minLength maxLength pattern";
const OF_TIMES: &str = "minimum maximum exclusiveMinimum exclusiveMaximum";
const OF_NUMBERS: &str = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf";
const OF_LISTS: &str = "minItems maxItems uniqueItems";
const OF_OBJECTS: &str = "required minProperties maxProperties";
/// The only patterns that a nested value is sure to be read by.
const ISO_STARTS: [&str; 2] = ["yyyy-MM-dd", "HH:mm"];

static NUMBER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$").ok());
static MOMENT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let time = r"[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?";
    Regex::new(&format!("^({time}|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}([T ]{time}(?<offset>Z|[+-][0-9:]+)?)?)$")).ok()
});

/// A column, or a value inside one.
pub(super) struct Place<'a> {
    pub property: &'a Value,
    pub ty: &'a Type,
    /// What SQL calls it.
    pub sql: String,
    /// What messages call it.
    pub path: String,
    /// Whether `maxLength` is only the size of a type that may widen, as in an export.
    pub is_sized: bool,
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub(super) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Place<'_> {
    /// None of them is false for a null.
    pub(super) fn conditions(&self) -> Result<Vec<String>> {
        let (keys, conditions) = match self.ty {
            Type::String(_) | Type::Binary => (OF_TEXT, self.of_text()?),
            ty if ty.is_number() => (OF_NUMBERS, [self.bounds()?, self.multiple()?].concat()),
            ty if ty.has_date() || *ty == Type::Time => (OF_TIMES, self.bounds()?),
            Type::List(item) => (OF_LISTS, self.of_list(item)?),
            Type::Struct(fields) => (OF_OBJECTS, self.of_struct(fields)?),
            Type::Json if self.property["logicalType"] == "string" => (OF_TEXT, self.of_text()?),
            Type::Json if self.property["logicalType"] == "array" || self.property["items"].is_object() => {
                (OF_LISTS, self.of_json_array()?)
            }
            Type::Json => (OF_OBJECTS, self.of_json_object()?),
            _ => ("", Vec::new()),
        };
        if ![OF_LISTS, OF_OBJECTS].contains(&keys) {
            refuse_rules_inside(self.property, &self.path)?;
        }
        match others(&self.property["logicalTypeOptions"], keys).find(|key| is_rule(key)) {
            Some(key) => Err(self.unfit(key, &format!("it does not apply to the type {}", self.ty))),
            None => Ok(conditions),
        }
    }

    fn option(&self, key: &str) -> &Value {
        &self.property["logicalTypeOptions"][key]
    }

    fn unfit(&self, key: &str, why: &str) -> Error {
        unfit(&self.path, key, why)
    }

    fn count(&self, key: &str) -> Result<Option<u64>> {
        let parse = |count: String| count.parse().map_err(|_| self.unfit(key, "it is not a whole number"));
        text(self.option(key)).map(parse).transpose()
    }

    /// `size` is SQL for what the two keys limit.
    fn limits(&self, size: &str, least: &str, most: Option<&str>) -> Result<Vec<String>> {
        let least = self.count(least)?.filter(|least| *least > 0).map(|least| format!("{size} >= {least}"));
        let most = most.map(|key| self.count(key)).transpose()?.flatten().map(|most| format!("{size} <= {most}"));
        Ok(least.into_iter().chain(most).collect())
    }

    /// A type's size would not do for `maxLength`, since a longer value widens it.
    fn of_text(&self) -> Result<Vec<String>> {
        let length = if *self.ty == Type::Binary { "octet_length" } else { "length" };
        let most = (!self.is_sized).then_some("maxLength");
        let mut conditions = self.limits(&format!("{length}({})", self.sql), "minLength", most)?;
        if let Some(pattern) = text(self.option("pattern")) {
            if *self.ty == Type::Binary {
                return Err(self.unfit("pattern", "it does not apply to bytes"));
            }
            if let Err(error) = Regex::new(&pattern) {
                let explained = error.to_string();
                let why = explained.lines().last().unwrap_or_default().trim_start_matches("error: ");
                return Err(self.unfit("pattern", why));
            }
            conditions.push(format!("regexp_matches({}, {})", self.sql, quoted(&pattern)));
        }
        Ok(conditions)
    }

    /// In 3.0, `exclusiveMinimum` is a switch on `minimum`. In 3.1 it is a bound.
    fn bounds(&self) -> Result<Vec<String>> {
        let mut conditions = Vec::new();
        for (closed, open, sign) in [("minimum", "exclusiveMinimum", ">"), ("maximum", "exclusiveMaximum", "<")] {
            let is_open = self.option(open).as_str().and_then(switch);
            if let Some(bound) = self.literal(closed)? {
                let or_equal = if is_open == Some(true) { "" } else { "=" };
                conditions.push(format!("{} {sign}{or_equal} {bound}", self.sql));
            }
            if is_open.is_none() {
                conditions.extend(self.literal(open)?.map(|bound| format!("{} {sign} {bound}", self.sql)));
            }
        }
        Ok(conditions)
    }

    fn literal(&self, key: &str) -> Result<Option<String>> {
        let Some(bound) = text(self.option(key)) else { return Ok(None) };
        if self.ty.is_number() {
            let is_number = NUMBER.as_ref().is_some_and(|number| number.is_match(&bound));
            return if is_number { Ok(Some(bound)) } else { Err(self.unfit(key, "it is not a number")) };
        }
        let moment = MOMENT.as_ref().and_then(|moment| moment.captures(&bound));
        let moment = moment.ok_or_else(|| self.unfit(key, "it is not written as in 2031-03-04 05:06:07"))?;
        let is_in_utc = self.option("defaultTimezone").as_str().is_none_or(|zone| ["UTC", "Etc/UTC"].contains(&zone));
        match (moment.name("offset").is_some(), *self.ty == Type::TimestampTz) {
            (true, false) => Err(self.unfit(key, "it has an offset, and the values have none")),
            (false, true) if !is_in_utc => Err(self.unfit(key, "it needs its offset")),
            _ => Ok(Some(quoted(&bound))),
        }
    }

    fn multiple(&self) -> Result<Vec<String>> {
        let Some(step) = self.literal("multipleOf")? else { return Ok(Vec::new()) };
        let size = step.parse::<f64>().unwrap_or_default();
        if size <= 0.0 {
            return Err(self.unfit("multipleOf", "it is not more than 0"));
        }
        let is_float = matches!(self.ty, Type::Float32 | Type::Float64);
        if size.fract() != 0.0 && (is_float || step.contains(['e', 'E'])) {
            return Err(self.unfit("multipleOf", "a fraction is exact only in a decimal, and with no exponent"));
        }
        Ok(vec![format!("{} % {step} = 0", self.sql)])
    }

    /// The conditions of a value inside this one, but for `required`.
    fn inside(&self, property: &Value, ty: &Type, sql: String, path: String) -> Result<Vec<String>> {
        if let Some(key) = ["unique", "primaryKey", "partitioned"].into_iter().find(|key| property[*key] == true) {
            return Err(unfit(&path, key, "only a whole column can be so"));
        }
        let pattern = pattern_of(property, ty, &path)?;
        if pattern.is_some_and(|pattern| !ISO_STARTS.iter().any(|start| pattern.starts_with(start))) {
            return Err(unfit(&path, "format", "a nested value has no pattern of its own"));
        }
        Place { property, ty, sql, path, is_sized: self.is_sized }.conditions()
    }

    fn of_list(&self, item_type: &Type) -> Result<Vec<String>> {
        let sql = &self.sql;
        let mut conditions = self.limits(&format!("len({sql})"), "minItems", Some("maxItems"))?;
        if *self.option("uniqueItems") == true {
            conditions.push(format!("list_unique({sql}) = list_count({sql})"));
        }
        let items = &self.property["items"];
        let path = format!("{}[]", self.path);
        let item = format!("item_{}", path.matches("[]").count());
        let mut of_item = self.inside(items, item_type, item.clone(), path)?;
        of_item.extend((items["required"] == true).then(|| format!("{item} is not null")));
        if !of_item.is_empty() {
            conditions.push(format!("len(list_filter({sql}, lambda {item}: not ({}))) = 0", of_item.join(" and ")));
        }
        Ok(conditions)
    }

    fn of_struct(&self, fields: &[(String, Type)]) -> Result<Vec<String>> {
        if let Some(key) = ["minProperties", "maxProperties"].into_iter().find(|key| !self.option(key).is_null()) {
            return Err(
                self.unfit(key, "a struct does not keep which keys a value had; its `physicalType` can be json")
            );
        }
        let field = |name: &str| {
            let found = fields.iter().find(|(known, _)| known == name);
            let found = found.or_else(|| fields.iter().find(|(known, _)| field_name(known) == field_name(name)));
            let (known, ty) = found.ok_or_else(|| self.unfit("properties", &format!("its type has no `{name}`")))?;
            Ok::<_, Error>((format!("{}.{}", self.sql, identifier(known)), ty))
        };
        if let Some(at) = (1..fields.len()).find(|at| fields[..*at].iter().any(|(name, _)| *name == fields[*at].0)) {
            let why = format!("two are called `{}`; its `physicalType` can be json", fields[at].0);
            return Err(self.unfit("properties", &why));
        }
        let mut conditions = Vec::new();
        for name in self.required() {
            conditions.push(format!("({} is null or {} is not null)", self.sql, field(&name)?.0));
        }
        for property in list(&self.property["properties"]) {
            let name = text(&property["name"]).unwrap_or_default();
            let (sql, ty) = field(&name)?;
            conditions.extend(self.inside(property, ty, sql, format!("{}.{name}", self.path))?);
        }
        Ok(conditions)
    }

    /// The names of an object's required properties, which either of the two may say.
    fn required(&self) -> Vec<String> {
        let own = list(&self.property["properties"]).iter().filter(|property| property["required"] == true);
        list(self.option("required")).iter().chain(own.map(|property| &property["name"])).filter_map(text).collect()
    }

    fn of_json_array(&self) -> Result<Vec<String>> {
        let size = format!("json_array_length({})", self.sql);
        let mut conditions = self.limits(&size, "minItems", Some("maxItems"))?;
        if *self.option("uniqueItems") == true {
            conditions.push(format!("list_unique(json_extract({}, '$[*]')) = {size}", self.sql));
        }
        refuse_rules(&self.property["items"], &format!("{}[]", self.path), false).map(|()| conditions)
    }

    fn of_json_object(&self) -> Result<Vec<String>> {
        let keys = format!("json_keys({})", self.sql);
        let mut conditions = self.limits(&format!("len({keys})"), "minProperties", Some("maxProperties"))?;
        conditions.extend(self.required().iter().map(|name| format!("list_contains({keys}, {})", quoted(name))));
        for property in list(&self.property["properties"]) {
            refuse_rules(property, &format!("{}.{}", self.path, text(&property["name"]).unwrap_or_default()), true)?;
        }
        Ok(conditions)
    }
}

/// Whether this option limits a property's values.
pub(super) fn is_rule(key: &str) -> bool {
    [OF_TEXT, OF_NUMBERS, OF_LISTS, OF_OBJECTS].iter().any(|keys| keys.split(' ').any(|known| known == key))
}

/// The values inside JSON or text have no types, and so no rules.
fn refuse_rules(property: &Value, path: &str, may_be_required: bool) -> Result<()> {
    let is_set = |key: &&str| property[*key] == true && !(may_be_required && *key == "required");
    let rule = ["required", "unique", "primaryKey"].into_iter().find(is_set);
    if let Some(key) = rule.or_else(|| others(&property["logicalTypeOptions"], "").find(|key| is_rule(key))) {
        return Err(unfit(
            path,
            key,
            "it is inside JSON or text; without that `physicalType`, the column is a struct or a list",
        ));
    }
    refuse_rules_inside(property, path)
}

fn refuse_rules_inside(property: &Value, path: &str) -> Result<()> {
    for inner in list(&property["properties"]) {
        refuse_rules(inner, &format!("{path}.{}", text(&inner["name"]).unwrap_or_default()), false)?;
    }
    if property["items"].is_object() { refuse_rules(&property["items"], &format!("{path}[]"), false) } else { Ok(()) }
}
