//! A target's loads as a page.

use std::collections::{HashMap, HashSet};

use driftline::{DriftKind, MigrationKind, PastLoad, Timeline, Verdict, without_password};

use super::{Cell, Page, Part, Step, Track};
use crate::render::{counted, drift_words, reasons, step_words, timeline};

const MOST_LINES: usize = 12;

impl Page {
    pub(crate) fn of_history(target: &str, loads: &[PastLoad], timeline: &Timeline) -> Self {
        let total = |count: fn(&PastLoad) -> u64| loads.iter().map(count).sum();
        let summary = format!(
            "{}, {} refused · {} loaded · {} rejected",
            counted(loads.len() as u64, "load"),
            total(|load| load.report.error.is_some().into()),
            counted(total(|load| load.report.rows.loaded), "row"),
            counted(total(|load| load.report.rows.rejected), "row"),
        );
        let part = Part { name: None, steps: loads.iter().map(step).collect(), columns: tracks(loads, timeline) };
        Self { title: without_password(target), summary, step_noun: "load", parts: vec![part] }
    }
}

fn step(load: &PastLoad) -> Step {
    let report = &load.report;
    let drift = report.drift.iter().filter(|drift| drift.verdict != Verdict::Fail && report.files.loaded > 0);
    let mut changes: Vec<String> = drift.map(drift_words).collect();
    changes.extend(reasons(report).map(String::from));
    changes.extend(report.unloaded_files.iter().map(|file| format!("took out {file}")));
    changes.extend(report.migration.iter().map(step_words));
    if load.replay {
        changes.push("replayed rejects".into());
    }
    if changes.len() > MOST_LINES {
        changes.splice(MOST_LINES.., [format!("and {} more", changes.len() - MOST_LINES)]);
    }
    Step {
        label: load.loaded_at.format("%F").to_string(),
        name: format!("load {} at {} UTC", report.load_id.unwrap_or(0), load.loaded_at.format("%T")),
        rows: report.rows.loaded,
        rejected: report.rows.rejected,
        changes,
    }
}

fn tracks(loads: &[PastLoad], timeline: &Timeline) -> Vec<Track> {
    let mut tracks: Vec<Track> = Vec::new();
    let mut places = HashMap::new();
    let mut gone = HashSet::new();
    for (at, load) in loads.iter().enumerate() {
        gone.extend(load.report.migration.iter().filter_map(|step| match step.kind {
            MigrationKind::Dropped => Some(&step.column),
            MigrationKind::Renamed | MigrationKind::Joined => step.from.as_ref(),
            _ => None,
        }));
        for column in &load.columns {
            gone.remove(&column.name);
            let place = *places.entry(&column.name).or_insert(tracks.len());
            if place == tracks.len() {
                let file = column.file.as_ref().map(|file| format!(", in {file}")).unwrap_or_default();
                let reason = format!("it came with load {}{file}", load.report.load_id.unwrap_or(0));
                tracks.push(Track { name: column.name.clone(), reason, ..Track::default() });
            } else {
                let before = tracks[place].cells.iter_mut().filter(|(_, cell)| *cell == Cell::Present);
                before.for_each(|(_, cell)| *cell = Cell::OtherType);
            }
            tracks[place].ty = column.ty.to_string();
        }
        let is_refused = load.report.error.is_some() && load.report.files.loaded == 0;
        let drift: HashMap<_, _> = load.report.drift.iter().map(|drift| (&drift.column, drift)).collect();
        for track in &mut tracks {
            let cell = match drift.get(&track.name) {
                Some(drift) if drift.verdict == Verdict::Fail => Some(Cell::Refused),
                _ if is_refused || gone.contains(&track.name) => None,
                Some(drift) if [DriftKind::Removed, DriftKind::Renamed].contains(&drift.kind) => None,
                _ => Some(Cell::Present),
            };
            if let Some(cell) = cell {
                track.cells.push((at, cell));
            }
        }
    }
    for facts in &timeline.columns {
        if let Some(place) = places.get(&facts.name) {
            tracks[*place].null_share = facts.null_share.map(|share| (share, timeline::null_share(facts)));
        }
    }
    tracks
}
