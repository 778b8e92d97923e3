//! Every feed's health as one HTML page, with no script and nothing to fetch.

use chrono::{DateTime, Days, NaiveDate, Utc};
use indicatif::HumanCount;
use maud::{Markup, html};

use super::Health;
use crate::render::{counted, drift_words, whole_page};

const DAYS: usize = 60;
const MOST_DRIFT: usize = 8;

#[derive(Clone, Copy, Default)]
struct Day {
    rows: u64,
    rejected: u64,
    refusals: u64,
}

/// Those that need a look come first.
pub(crate) fn page(env: Option<&str>, feeds: &[Health]) -> String {
    let now = Utc::now();
    let mut feeds: Vec<&Health> = feeds.iter().collect();
    feeds.sort_by_key(|feed| feed.status);
    let title = env.map_or("Feeds".into(), |env| format!("Feeds in {env}"));
    let body = html! {
        h1 { (title) }
        p {
            @for alike in feeds.chunk_by(|a, b| a.status == b.status) {
                span class={ "state " (alike[0].status.word()) } { (alike.len()) " " (alike[0].status.word()) } " "
            }
            span.quiet { "as of " (time(now)) }
        }
        @for feed in &feeds { (card(feed, now.date_naive())) }
    };
    whole_page(&title, include_str!("page.css"), body)
}

fn time(at: DateTime<Utc>) -> String {
    at.format("%F %R UTC").to_string()
}

fn card(feed: &Health, today: NaiveDate) -> Markup {
    html! {
        section {
            div {
                h2 { (feed.name) " " span class={ "state " (feed.status.word()) } { (feed.status.word()) } }
                p.quiet { (feed.target) }
                @if let Some(at) = feed.last_rows_at {
                    p { (counted(feed.rows, "row")) " and " (counted(feed.rejected, "reject")) " at " (time(at)) }
                }
                @if let Some(lateness) = &feed.lateness {
                    p.trouble { (lateness) }
                } @else if let Some(due) = feed.due_at {
                    p { "More are due by " (time(due)) }
                }
                @if let Some(error) = &feed.error { p.trouble { (error) } }
                @if !feed.drift.is_empty() {
                    h3 { "Last drift" }
                    ul {
                        @for drift in feed.drift.iter().take(MOST_DRIFT) { li { (drift_words(drift)) } }
                        @if feed.drift.len() > MOST_DRIFT { li { "and " (feed.drift.len() - MOST_DRIFT) " more" } }
                    }
                }
            }
            @if !feed.loads.is_empty() { (charts(feed, today)) }
        }
    }
}

/// All feeds have the same days, so that one that has stopped stands out.
fn charts(feed: &Health, today: NaiveDate) -> Markup {
    let first = today - Days::new(DAYS as u64 - 1);
    let mut days = [Day::default(); DAYS];
    for load in &feed.loads {
        let at = usize::try_from((load.loaded_at.date_naive() - first).num_days());
        if let Some(day) = at.ok().and_then(|at| days.get_mut(at)) {
            day.rows += load.report.rows.loaded;
            day.rejected += load.report.rows.rejected;
            day.refusals += u64::from(load.report.error.is_some());
        }
    }
    let chart = |noun: &str, count: fn(&Day) -> u64| {
        let most = days.iter().map(count).max().unwrap_or(0);
        html! {
            @if most > 0 || noun == "row" {
                figcaption { (noun) "s a day" span { "up to " (HumanCount(most)) } }
                svg class=(noun) viewBox={ "0 0 " (DAYS) " 100" } preserveAspectRatio="none" role="img" aria-label={ (noun) "s a day" } {
                    @for (at, (day, date)) in days.iter().zip(first.iter_days()).enumerate().filter(|(_, (day, _))| count(day) > 0) {
                        // Any count above none is to be seen.
                        @let height = (count(day).saturating_mul(100) / most).max(6);
                        rect x=(at) y=(100 - height) width="0.8" height=(height) { title { (date) ": " (counted(count(day), noun)) } }
                    }
                }
            }
        }
    };
    html! {
        figure {
            (chart("row", |day| day.rows))
            (chart("reject", |day| day.rejected))
            (chart("refusal", |day| day.refusals))
            figcaption { (first) span { "today" } }
        }
    }
}
