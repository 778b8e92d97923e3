//! The edits by which a contract accepts drift.

use driftline_core::{Column, Drift, DriftKind, Result, Type};
use serde_json::{Value, json};

use crate::yaml::edit::Editor;
use crate::yaml::edit::Step::{self, Index, Key};
use crate::{ColumnRule, Contract, draft};

/// A contract's text, as it is being changed.
#[derive(Debug)]
pub struct Amendment {
    editor: Editor,
    /// What has been done, in words.
    pub changes: Vec<String>,
}

impl Amendment {
    pub fn new(contract: &Contract) -> Self {
        Self { editor: Editor::new(&contract.text), changes: Vec::new() }
    }

    pub fn text(&self) -> &str {
        &self.editor.text
    }

    /// `table` is one of [`Contract::tables`] of the text as it is now, and `found` are its columns with all drift absorbed.
    pub fn accept(&mut self, section: Option<usize>, table: &Contract, drift: &Drift, found: &[Column]) -> Result<()> {
        let mut list = section.map_or_else(Vec::new, |at| vec![Key("sections"), Index(at)]);
        list.push(Key(if self.editor.get(&[Key("required")]).is_some() { "required" } else { "columns" }));
        let rule = table.columns.iter().find(|rule| rule.column.name == drift.column);
        let find = |name: &str| found.iter().find(|column| column.name == name);
        let name = &drift.column;
        let change = match (drift.kind, rule, find(name)) {
            (DriftKind::Added, None, Some(column)) => {
                self.editor.push(
                    &list,
                    &json!({"name": draft::name_of(column), "type": column.ty.to_string(), "optional": true}),
                )?;
                format!("added `{name}`, an optional {}", column.ty)
            }
            (DriftKind::Renamed, Some(rule), _) => {
                let Some(header) = drift.to.as_deref().and_then(find).map(|column| json!(column.original_name)) else {
                    return Ok(());
                };
                let entry = self.entry_of(&list, rule);
                match self.editor.get(&[&entry[..], &[Key("aliases")]].concat()) {
                    Some(_) => self.editor.push(&[&entry[..], &[Key("aliases")]].concat(), &header)?,
                    None => self.editor.set(&entry, "aliases", &json!([header]))?,
                }
                format!("`{name}` may be called {header}: check that they are one column")
            }
            (DriftKind::Removed, Some(rule), _) => {
                let entry = self.entry_of(&list, rule);
                self.editor.set(&entry, "optional", &json!(true))?;
                if rule.needs_a_value() {
                    self.editor.set(&entry, "nullable", &json!(true))?;
                }
                format!("`{name}` is optional")
            }
            (DriftKind::Widened | DriftKind::Changed, Some(rule), Some(column)) if column.ty != rule.column.ty => {
                let entry = self.entry_of(&list, rule);
                for (key, value) in self.typed(&entry, &column.ty) {
                    self.editor.set(&entry, key, &value)?;
                }
                format!("`{name}` is {}, not {}", column.ty, rule.column.ty)
            }
            _ => return Ok(()),
        };
        if !self.changes.contains(&change) {
            self.changes.push(change);
        }
        Ok(())
    }

    pub fn raise_version(&mut self, from: Option<u64>) -> Result<u64> {
        let version = from.unwrap_or(1).saturating_add(1);
        self.editor.set(&[], "version", &json!(version)).map(|()| version)
    }

    /// A dynamic column has an entry and no rule, so positions do not tell.
    fn entry_of<'a>(&self, list: &[Step<'a>], rule: &ColumnRule) -> Vec<Step<'a>> {
        let name_at = |at| self.editor.get(&[list, &[Index(at), Key("name")]].concat());
        let at = (0..).map_while(name_at).position(|name| name == rule.column.original_name);
        [list, &[Index(at.unwrap_or(usize::MAX))]].concat()
    }

    /// Talend's types keep their names, and take their sizes from other keys.
    fn typed(&self, entry: &[Step], ty: &Type) -> Vec<(&'static str, Value)> {
        let written = self.editor.get(&[entry, &[Key("type")]].concat()).unwrap_or_default();
        let has_length = self.editor.get(&[entry, &[Key("length")]].concat()).is_some();
        let is_fixed_width = self.editor.get(&[entry, &[Key("start")]].concat()).is_some();
        match (written.as_str(), ty) {
            _ if is_fixed_width => vec![("type", json!(ty.to_string()))],
            ("id_String" | "string", Type::String(Some(length))) if has_length => vec![("length", json!(length))],
            ("id_BigDecimal", Type::Decimal(digits, places)) => {
                vec![("length", json!(digits)), ("precision", json!(places))]
            }
            ("id_Integer" | "id_Short" | "id_Byte", Type::Int64) => vec![("type", json!("id_Long"))],
            // With a `length` beside it, `string` would have one.
            (_, Type::String(None)) if has_length => vec![("type", json!("text"))],
            _ => vec![("type", json!(ty.to_string()))],
        }
    }
}
