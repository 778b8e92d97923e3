//! Builds arrays of any type from the values in a tree.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, StructArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{Field, Fields};
use driftline_core::names::field_name;
use driftline_core::source::Reading;
use driftline_core::{DecimalMark, Result, Type};
use driftline_values::{Cells, Decoder, Misfit, Path, Span};

use super::keys::Keys;
use super::parse::{parse, skip_space};
use super::texts::{Spelling, Texts};
use super::too_many_cells;
use super::tree::{Kind, ROOT, Tree, Value};

/// A key that an object lacks still takes a cell in an array, so a little text can need very many.
pub(super) const MAX_BLOCK_CELLS: usize = 1 << 22;
/// A record cannot be divided. One that has all its keys has fewer cells than this.
pub(super) const MAX_RECORD_CELLS: usize = 1 << 24;

/// Decodes cells that hold JSON text, for a reading whose type is a list or a struct. As with
/// [`Decoder::decode`], a cell that does not fit is added to `misfits`.
pub fn decode_json_cells(cells: Cells, reading: &Reading, path: Path, misfits: &mut Vec<Misfit>) -> Result<ArrayRef> {
    let mut tree = Tree::new();
    for &span in cells.spans {
        let text = &cells.text[..span.end as usize];
        let mark = tree.mark();
        let start = skip_space(text, span.start as usize);
        let is_sound = matches!(text.get(start), Some(b'[' | b'{'))
            && parse(&mut tree, text, start)
                .is_ok_and(|parsed| parsed.repeated.is_none() && skip_space(text, parsed.end) == text.len());
        if !is_sound {
            if start < text.len() {
                tree.roll_back(mark);
            }
            tree.nodes[ROOT].values.push(Value { span, owner: 0, kind: Kind::String });
        }
    }
    let rows = cells.spans.len();
    let column = Gathered { rows, parts: vec![Part { node: ROOT, rows: (0..rows as u32).collect() }], keys: None };
    Builder::new(&tree, cells.text, &[], path, MAX_RECORD_CELLS).build(&column, reading, misfits)
}

/// The values of one column, field or list of items. Several spellings of a key make several parts.
#[derive(Debug)]
pub(super) struct Gathered<'a> {
    pub rows: usize,
    pub parts: Vec<Part>,
    pub keys: Option<&'a Keys>,
}

#[derive(Debug)]
pub(super) struct Part {
    pub node: usize,
    /// The row of each of the node's values.
    pub rows: Vec<u32>,
}

pub(super) struct Builder<'a> {
    tree: &'a Tree,
    text: &'a [u8],
    null_values: &'a [String],
    path: Path,
    texts: Texts,
    /// How many more cells it may build. `None` once an array has needed more.
    room: Option<usize>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(
        tree: &'a Tree,
        text: &'a [u8],
        null_values: &'a [String],
        path: Path,
        most_cells: usize,
    ) -> Self {
        Self { tree, text, null_values, path, texts: Texts::default(), room: Some(most_cells) }
    }

    pub(super) fn is_out_of_room(&self) -> bool {
        self.room.is_none()
    }

    pub(super) fn build(
        &mut self,
        column: &Gathered,
        reading: &Reading,
        misfits: &mut Vec<Misfit>,
    ) -> Result<ArrayRef> {
        // A struct's type is as long as its fields are many, so the reading that each of them copies has none.
        self.build_as(column, &reading.ty, &Reading { ty: Type::Null, ..reading.clone() }, misfits)
    }

    fn build_as(
        &mut self,
        column: &Gathered,
        ty: &Type,
        reading: &Reading,
        misfits: &mut Vec<Misfit>,
    ) -> Result<ArrayRef> {
        let width = if let Type::Struct(fields) = ty { fields.len() } else { 1 };
        let has_room = |room: &usize| *room >= column.rows.saturating_mul(width);
        self.room = self.room.filter(has_room).map(|room| room.saturating_sub(column.rows));
        if self.is_out_of_room() {
            return Err(too_many_cells());
        }
        let spelling = match ty {
            Type::List(item) => {
                let nulls = self.holders(column, Kind::List, ty, reading, misfits)?;
                return self.list(column, item, nulls, &part_of(reading), misfits);
            }
            Type::Struct(fields) => {
                let nulls = self.holders(column, Kind::Object, ty, reading, misfits)?;
                return self.structure(column, fields, nulls, &part_of(reading), misfits);
            }
            Type::Json => Spelling::Json,
            ty if ty.is_number() && reading.conventions.mark == DecimalMark::Comma => Spelling::DecimalComma,
            _ => Spelling::Plain,
        };
        self.decoder(ty, reading)?.decode(self.cells(column, spelling), misfits)
    }

    fn decoder(&self, ty: &Type, reading: &Reading) -> Result<Decoder> {
        Decoder::new(&Reading { ty: ty.clone(), ..reading.clone() }, self.path)
    }

    fn values<'b>(&self, part: &'b Part) -> impl Iterator<Item = (usize, &'a Value)> + use<'a, 'b> {
        part.rows.iter().map(|row| *row as usize).zip(&self.tree.nodes[part.node].values)
    }

    fn cells(&mut self, column: &Gathered, spelling: Spelling) -> Cells<'_> {
        self.texts.start(column.rows);
        for part in &column.parts {
            self.texts.place(self.text, self.values(part), spelling);
        }
        let quoted: Vec<String>;
        let mut null_values = self.null_values;
        if spelling == Spelling::Json {
            quoted = null_values.iter().flat_map(|null| [null.clone(), format!("\"{null}\"")]).collect();
            null_values = &quoted;
        }
        self.texts.cells(self.text, null_values)
    }

    /// Which rows hold a container of this kind. The decoder judges the others: a null, a marker or a misfit.
    fn holders(
        &mut self,
        column: &Gathered,
        kind: Kind,
        ty: &Type,
        reading: &Reading,
        misfits: &mut Vec<Misfit>,
    ) -> Result<Option<NullBuffer>> {
        let mut holds = vec![false; column.rows];
        for (row, value) in column.parts.iter().flat_map(|part| self.values(part)) {
            holds[row] |= value.kind == kind;
        }
        let others: Vec<usize> = (0..column.rows).filter(|row| !holds[*row]).collect();
        if others.is_empty() {
            return Ok(None);
        }
        let decoder = self.decoder(ty, reading)?;
        let cells = self.cells(column, Spelling::Plain);
        let spans: Vec<Span> = others.iter().map(|row| cells.spans[*row]).collect();
        let mut found = Vec::new();
        decoder.decode(Cells { spans: &spans, ..cells }, &mut found)?;
        misfits.extend(found.into_iter().map(|misfit| Misfit { row: others[misfit.row], ..misfit }));
        Ok(Some(holds.into()))
    }

    /// The values of `node`, each in the row of its list or object in `parent`.
    fn child(&self, parent: &Part, node: usize) -> Part {
        let rows = self.tree.nodes[node].values.iter().map(|value| parent.rows[value.owner as usize]);
        Part { node, rows: rows.collect() }
    }

    fn list(
        &mut self,
        column: &Gathered,
        item: &Type,
        nulls: Option<NullBuffer>,
        reading: &Reading,
        misfits: &mut Vec<Misfit>,
    ) -> Result<ArrayRef> {
        let item_nodes = column.parts.iter().map(|part| (part, self.tree.nodes[part.node].item));
        let mut parts: Vec<Part> =
            item_nodes.filter(|(_, node)| *node != ROOT).map(|(part, node)| self.child(part, node)).collect();
        let mut lengths = vec![0; column.rows];
        parts.iter().flat_map(|part| &part.rows).for_each(|row| lengths[*row as usize] += 1);
        let offsets = OffsetBuffer::<i32>::from_lengths(lengths);
        let mut next_item = offsets.to_vec();
        for row in parts.iter_mut().flat_map(|part| &mut part.rows) {
            let next = &mut next_item[*row as usize];
            *row = next.cast_unsigned();
            *next += 1;
        }
        let keys = column.keys.and_then(|keys| keys.item.as_deref());
        let items = Gathered { rows: offsets[column.rows] as usize, parts, keys };
        let mut found = Vec::new();
        let items = self.build_as(&items, item, reading, &mut found)?;
        misfits.extend(found.into_iter().map(|misfit| misfit.of_list(&offsets)));
        Ok(Arc::new(ListArray::try_new(Arc::new(Field::new("element", item.to_arrow(), true)), offsets, items, nulls)?))
    }

    fn structure(
        &mut self,
        column: &Gathered,
        fields: &[(String, Type)],
        nulls: Option<NullBuffer>,
        reading: &Reading,
        misfits: &mut Vec<Misfit>,
    ) -> Result<ArrayRef> {
        let mut arrays = Vec::with_capacity(fields.len());
        for ((name, ty), field) in fields.iter().zip(self.gather_fields(column, fields, misfits)) {
            let mut found = if field.parts.len() > 1 { collisions(&field) } else { Vec::new() };
            arrays.push(self.build_as(&field, ty, reading, &mut found)?);
            misfits.extend(found.into_iter().map(|misfit| misfit.in_field(name)));
        }
        let fields: Fields = fields.iter().map(|(name, ty)| Field::new(name, ty.to_arrow(), true)).collect();
        Ok(Arc::new(StructArray::try_new_with_length(fields, arrays, nulls, column.rows)?))
    }

    /// A value under a key that is none of the `fields` is a misfit.
    fn gather_fields<'k>(
        &self,
        column: &Gathered<'k>,
        fields: &[(String, Type)],
        misfits: &mut Vec<Misfit>,
    ) -> Vec<Gathered<'k>> {
        let names = || fields.iter().map(|(name, _)| name).zip(0..);
        let normalized = names().map(|(name, position)| (field_name(name), position));
        let positions: HashMap<String, usize> =
            normalized.chain(names().map(|(name, position)| (name.clone(), position))).collect();
        let mut gathered: Vec<_> =
            fields.iter().map(|_| Gathered { rows: column.rows, parts: Vec::new(), keys: None }).collect();
        let first_unknown = misfits.len();
        for parent in &column.parts {
            for &node in &self.tree.nodes[parent.node].fields {
                let key = &self.tree.nodes[node].key;
                let part = self.child(parent, node);
                let member = column.keys.and_then(|keys| keys.members.get(*keys.positions.get(key)?));
                let position = match member {
                    Some(member) => positions.get(&member.name),
                    None => positions.get(key).or_else(|| positions.get(&field_name(key))),
                };
                if let Some(&position) = position {
                    gathered[position].keys = member.map(|member| &member.keys);
                    gathered[position].parts.push(part);
                } else {
                    let filled = self.values(&part).filter(|(_, value)| value.kind != Kind::Null);
                    misfits.extend(filled.map(|(row, _)| Misfit::unknown_field(row, key)));
                }
            }
        }
        // The order of nodes depends on where a split starts, and a row's first reason must not.
        misfits[first_unknown..].sort_by(|a, b| a.reason.cmp(&b.reason));
        gathered
    }
}

fn part_of(reading: &Reading) -> Reading {
    Reading { required: false, ..reading.clone() }
}

/// The rows in which two spellings of a key both have a value.
fn collisions(field: &Gathered) -> Vec<Misfit> {
    let mut is_filled = vec![false; field.rows];
    (field.parts.iter().flat_map(|part| &part.rows))
        .filter(|row| std::mem::replace(&mut is_filled[**row as usize], true))
        .map(|row| Misfit::new(*row as usize, "two keys of one object name this field"))
        .collect()
}
