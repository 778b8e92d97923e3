//! Reads every value of a file, a split to a task.

use std::ops::Range;
use std::sync::Arc;

use driftline_core::source::{MAX_COLUMNS, Naming, Offer, Profile, Setting, SourceColumn, Split};
use driftline_core::{Error, Opt, Result, Warning, WarningCode};
use futures::TryStreamExt;

use super::keys::{Keys, settle};
use super::layout::Framing;
use super::records::{Records, count_lines};
use super::survey::{Summary, Survey};
use super::{File, document, envelope, too_many_keys};
use crate::encoding::not_utf8;
use crate::hash::{LEAF_BYTES, Leaves};
use crate::limits::MAX_RECORD_BYTES;
use crate::text::OVERLAP_BYTES;

/// Some consecutive records. Lines are counted from 0, also those of a fault.
#[derive(Debug, Default)]
pub(super) struct Chunk {
    pub split: Split,
    pub lines: u64,
    pub summary: Summary,
}

#[derive(Debug, Default)]
pub(super) struct Whole {
    /// Has no columns yet.
    pub profile: Profile,
    pub summary: Summary,
}

pub(super) async fn profile(file: &Arc<File>) -> Result<(Profile, Arc<Keys>)> {
    let whole = match file.layout.framing {
        Framing::Lines => fold_lines(file, usize::MAX).await?,
        Framing::Document => fold_document(file).await?,
    };
    Ok(whole.finish(file))
}

impl Whole {
    pub(super) fn finish(self, file: &File) -> (Profile, Arc<Keys>) {
        let mut profile = self.profile;
        let (records, keys) = settle(self.summary);
        let evidence = records.nested.into_iter().flat_map(|nested| nested.fields).map(|(_, evidence)| evidence);
        profile.columns = (keys.members.iter().zip(evidence))
            .map(|(member, evidence)| SourceColumn {
                header: member.key.clone(),
                offer: Offer::Text(Box::new(evidence)),
            })
            .collect();
        profile.naming = Naming::Keys;
        profile.memo = serde_json::to_string(&keys).ok();
        let format = if file.layout.framing == Framing::Lines { "jsonl" } else { "json" };
        profile.settings.push(Setting::new("read_as", format, file.layout.declared));
        (profile, Arc::new(keys))
    }

    /// Gives the chunk's count of lines.
    pub(super) fn push(&mut self, chunk: Result<Chunk>, first_line: u64) -> Result<u64> {
        let chunk = chunk.map_err(|error| match error.line() {
            Some(line) => error.at_line(first_line + line),
            None => error,
        })?;
        if chunk.split.rows > 0 {
            self.profile.splits.push(Split { first_line, ..chunk.split });
        }
        self.summary.merge(chunk.summary, first_line);
        if self.summary.count_keys() > MAX_COLUMNS { Err(too_many_keys()) } else { Ok(chunk.lines) }
    }
}

/// Past the first `sample_bytes` of a split, each line is taken for a row, and is not parsed.
pub(super) async fn fold_lines(file: &Arc<File>, sample_bytes: usize) -> Result<Whole> {
    let size = file.blob.size();
    let chunk_bytes = file.context.tuning.chunk_bytes;
    let jobs = (0..size.div_ceil(chunk_bytes) as usize).map(|index| {
        let file = Arc::clone(file);
        let start = index as u64 * chunk_bytes;
        async move { survey_lines(&file, start..size.min(start + chunk_bytes), sample_bytes).await }
    });
    let mut chunks = file.context.in_parallel(jobs);
    let mut whole = Whole::default();
    let mut leaves = Leaves::default();
    let mut line = 1;
    while let Some(read) = chunks.try_next().await? {
        let (chunk, hashed) = read?;
        leaves.append(hashed);
        line += whole.push(chunk, line)?;
    }
    whole.profile.hash = chunk_bytes.is_multiple_of(LEAF_BYTES).then(|| leaves.finish());
    if !whole.profile.splits.is_empty() {
        whole.profile.final_line_end = Some(file.blob.read(size - 1..size).await?.ends_with(b"\n"));
    }
    Ok(whole)
}

/// Surveys the lines that start in `range`, and hashes the range.
async fn survey_lines(file: &File, range: Range<u64>, sample_bytes: usize) -> Result<(Result<Chunk>, Leaves)> {
    // The byte before the range says whether a line starts right at it.
    let base = range.start.saturating_sub(1);
    let within = |offset: u64| (offset - base) as usize;
    let until = within(range.end);
    let mut overlap = OVERLAP_BYTES;
    let mut text = file.blob.read(base..range.end + overlap).await?;
    let leaves = Leaves::of(&text[within(range.start)..until]);
    file.context.count_profiled(range.end - range.start);
    let first = match file.layout.start {
        start if start >= range.start => within(start),
        _ => memchr::memchr(b'\n', &text[..until]).map_or(until, |end| end + 1),
    };
    if first >= until {
        return Ok((Ok(Chunk::default()), leaves));
    }
    let end = loop {
        match memchr::memchr(b'\n', &text[until - 1..]) {
            Some(length) => break until + length,
            None if range.end + overlap >= file.blob.size() || overlap > MAX_RECORD_BYTES as u64 => break text.len(),
            None => overlap = (overlap * 8).min(MAX_RECORD_BYTES as u64 + 1),
        }
        text = file.blob.read(base..range.end + overlap).await?;
    };
    Ok((survey(file, &text[first..end], base + first as u64, sample_bytes), leaves))
}

async fn fold_document(file: &Arc<File>) -> Result<Whole> {
    let contents = envelope::find(file).await?;
    let cut = document::cut(file, &contents.ranges).await?;
    let jobs = cut.runs.clone().into_iter().map(|(range, first_line)| {
        let file = Arc::clone(file);
        async move {
            let text = file.blob.read(range.clone()).await?;
            file.context.count_profiled(text.len() as u64);
            Ok::<_, Error>((survey(&file, &text, range.start, usize::MAX), first_line))
        }
    });
    let mut chunks = file.context.in_parallel(jobs);
    let mut whole = Whole::default();
    while let Some(read) = chunks.try_next().await? {
        let (chunk, first_line) = read?;
        whole.push(chunk, first_line)?;
    }
    if let Some(fault) = cut.fault.or(contents.fault) {
        return Err(fault);
    }
    whole.profile.hash = cut.hash;
    if let Some(path) = contents.found_at {
        let text = format!("the rows are those of the array at `{path}`; {} names another place", Opt::Records);
        whole.profile.warnings.push(Warning::new(WarningCode::LayoutAssumed, text));
    }
    Ok(whole)
}

/// `text` is whole records, and starts at the offset `start`.
pub(super) fn survey(file: &File, text: &[u8], start: u64, sample_bytes: usize) -> Result<Chunk> {
    let bytes = text.len() as u64;
    let mut split = Split { start, end: start + bytes, bytes, ..Split::default() };
    let mut records = Records::new(file.layout.framing, 0);
    let mut survey = Survey::default();
    while records.position < text.len().min(sample_bytes) {
        let block_start = records.position;
        let first_line = records.line;
        let filled = records.fill(text, file.context.tuning.block_bytes_for(records.tree.keys).min(sample_bytes));
        // Text in another encoding is seldom JSON either, and the encoding is then the cause.
        let end = if filled.is_ok() { records.position.min(text.len()) } else { text.len() };
        let undecodable = check_encoding(&text[block_start..end], first_line).err();
        let faults = undecodable.into_iter().chain(filled.err());
        if let Some(fault) = faults.min_by_key(Error::line) {
            return Err(fault);
        }
        survey.observe(file, text, &records.tree, &records.lines);
        split.rows += (records.lines.len() + records.bad.len()) as u64;
        split.irregular |= !records.bad.is_empty();
    }
    let rest = text.get(records.position..).unwrap_or_default();
    check_encoding(rest, records.line)?;
    let unread = count_lines(rest) + u64::from(rest.last().is_some_and(|last| *last != b'\n'));
    split.rows += unread;
    Ok(Chunk { split, lines: records.line + unread, summary: survey.finish(&records.tree) })
}

fn check_encoding(text: &[u8], first_line: u64) -> Result<()> {
    match simdutf8::compat::from_utf8(text) {
        // A record past the limit may have been cut inside a character.
        Err(error) if error.error_len().is_some() || text.len() <= MAX_RECORD_BYTES => {
            let (valid, rest) = text.split_at(error.valid_up_to());
            Err(not_utf8(rest[0]).at_line(first_line + count_lines(valid)))
        }
        _ => Ok(()),
    }
}
