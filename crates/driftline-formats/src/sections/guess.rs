//! The sections that a delimited file seems to have, for the draft of a contract.

use std::sync::Arc;

use driftline_core::names::{first_free, normalize};
use driftline_core::sections::{Extent, Fields, SectionRule};
use driftline_core::{ReadOptions, Result};
use driftline_values::{Shape, shape};

use crate::blocking::read_blocking;
use crate::delimited::Lines;
use crate::format::Format;
use crate::text::{Content, Origin};
use crate::{Blob, Context, container, encoding};

/// With more than this, the blank rows or the first values mean something else.
const MOST_SECTIONS: usize = 12;
const LONGEST_RECORD_TYPE: usize = 8;

/// Rows that follow one another, or that start with the same value.
#[derive(Default)]
struct Group {
    first: Vec<Vec<u8>>,
    rows: u64,
    /// Without the empty values at a row's end.
    width: usize,
    has_values_below: bool,
}

impl Group {
    fn take(&mut self, values: &[Vec<u8>]) {
        if self.rows == 0 {
            self.first = values.to_vec();
        }
        self.has_values_below |= self.rows > 0 && !values.iter().all(|value| is_word(value));
        self.rows += 1;
        self.width = self.width.max(values.len());
    }

    fn has_header(&self) -> bool {
        self.first.len() == self.width
            && self.first.iter().all(|value| is_word(value))
            && (self.has_values_below || self.width > 2)
            && self.rows > 1
    }
}

fn is_word(value: &[u8]) -> bool {
    shape(value) == Shape::Text
}

/// None, unless it is plain text with blocks of several widths between blank rows, or with record types of several widths.
pub async fn guess_sections(
    name: &str,
    blob: Arc<dyn Blob>,
    options: &ReadOptions,
    context: &Context,
) -> Result<Vec<SectionRule>> {
    let mut content = Content::new(blob).await?;
    if let Some(unpacked) = container::unpack(name, &content.blob, &content.head, context).await? {
        let Some(member) = unpacked.members.into_iter().next() else { return Ok(Vec::new()) };
        content = Content::new(member.content.blob).await?;
    }
    if Format::of_binary(name, &content.head).is_some() {
        return Ok(Vec::new());
    }
    if let Some(encoding) =
        encoding::marked(&content.head)?.or(encoding::declared(options)?).filter(|it| *it != encoding_rs::UTF_8)
    {
        content = Content::new(encoding::transcode(&content.blob, encoding, context).await?).await?;
    }
    if !matches!(Format::of_text(name, &content.head)?, Format::Csv | Format::Tsv) {
        return Ok(Vec::new());
    }
    let options = options.clone();
    read_blocking(&content.blob, move |reader| {
        guess(Lines::open(reader, &Origin::File { named_for_tabs: false }, &options, &[2])?)
    })
    .await
}

fn guess(mut lines: Lines) -> Result<Vec<SectionRule>> {
    let mut blocks = Vec::<Group>::new();
    let mut types = Some(Vec::<Group>::new());
    let mut is_after_blank = true;
    while lines.advance()? && (blocks.len() <= MOST_SECTIONS || types.is_some()) {
        if lines.is_blank() {
            is_after_blank = true;
            continue;
        }
        lines.cut(1..=usize::MAX)?;
        let mut values: Vec<Vec<u8>> = lines.values().map(Vec::from).collect();
        values.truncate(values.iter().rposition(|value| !value.is_empty()).map_or(0, |last| last + 1));
        if std::mem::take(&mut is_after_blank) {
            blocks.push(Group::default());
        }
        if let Some(block) = blocks.last_mut() {
            block.take(&values);
        }
        let is_code = |code: &&Vec<u8>| {
            (1..=LONGEST_RECORD_TYPE).contains(&code.len())
                && code.iter().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
        };
        types = types.zip(values.first().filter(is_code)).and_then(|(mut types, code)| {
            let at = types.iter().position(|known| known.first[0] == *code).unwrap_or(types.len());
            if at == types.len() {
                types.push(Group::default());
            }
            types[at].take(&values);
            (types.len() <= MOST_SECTIONS).then_some(types)
        });
    }
    let differ =
        |groups: &[Group]| groups.len() <= MOST_SECTIONS && groups.iter().any(|group| group.width != groups[0].width);
    // One-cell rows above a table are a title, which needs no section.
    let is_titled_table = blocks.iter().rev().skip(1).all(|block| block.width == 1);
    // Codes that never repeat are rows' keys.
    Ok(match types.filter(|types| differ(types) && types.iter().any(|group| group.rows > 1)) {
        Some(types) => types.iter().map(of_record_type).collect(),
        None if differ(&blocks) && !is_titled_table => of_blocks(&blocks),
        None => Vec::new(),
    })
}

fn rule(name: String, extent: Extent, header: bool, width: usize) -> SectionRule {
    SectionRule { name, extent, header, optional: false, sheet: None, parent: None, fields: Fields::Delimited(width) }
}

fn of_record_type(group: &Group) -> SectionRule {
    let code = String::from_utf8_lossy(&group.first[0]);
    let name = format!("record_{}", normalize(&code).trim_start_matches('_'));
    rule(name, Extent::Matching(format!("^\"?{code}\\b")), false, group.width)
}

fn of_blocks(blocks: &[Group]) -> Vec<SectionRule> {
    let body = (0..blocks.len()).max_by_key(|at| blocks[*at].rows * blocks[*at].width as u64).unwrap_or(0);
    let mut rules: Vec<SectionRule> = Vec::new();
    for (at, block) in blocks.iter().enumerate() {
        let role = ["header", "body", "footer"][usize::from(at >= body) + usize::from(at > body)];
        let name = first_free(role, |name| rules.iter().any(|rule| rule.name == name));
        let extent = if at + 1 == blocks.len() { Extent::ToEnd } else { Extent::UntilBlankRow };
        rules.push(rule(name, extent, block.has_header() && (at == body || block.width > 2), block.width));
    }
    rules
}
