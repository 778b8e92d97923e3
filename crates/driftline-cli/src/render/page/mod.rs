//! One self-contained HTML page, with no script: columns against files or loads.

mod history;
mod picture;
mod schema;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use self::picture::Axis;
use super::document;

const STYLE: &str = include_str!("page.css");

#[derive(Debug)]
pub(crate) struct Page {
    title: String,
    summary: String,
    /// `file` or `load`.
    step_noun: &'static str,
    /// One for each section, or only one.
    parts: Vec<Part>,
}

#[derive(Debug, Default)]
struct Part {
    name: Option<String>,
    steps: Vec<Step>,
    columns: Vec<Track>,
}

/// A file or a load.
#[derive(Debug)]
struct Step {
    /// Short enough for an axis.
    label: String,
    name: String,
    rows: u64,
    rejected: u64,
    changes: Vec<String>,
}

#[derive(Debug, Default)]
struct Track {
    name: String,
    ty: String,
    null_share: Option<(f64, String)>,
    reason: String,
    /// By step, ascending. A step that is not here lacks the column.
    cells: Vec<(usize, Cell)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cell {
    Present,
    OtherType,
    OnlyNulls,
    Refused,
}

/// It runs no script, and fetches nothing.
pub(crate) fn whole_page(title: &str, style: &str, body: Markup) -> String {
    document(html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
            title { (title) " · Driftline" }
            style { (PreEscaped(style)) }
            (body)
        }
    })
}

impl Page {
    pub(crate) fn html(&self) -> String {
        whole_page(&self.title, STYLE, self.body())
    }

    /// For a notebook. Its style reaches nothing around it, and its classes keep `$` from being taken for mathematics.
    pub(crate) fn fragment(&self) -> String {
        let style = STYLE.replace(":root {", "& {").replace("body {", "& {");
        document(html! {
            div.driftline-page.tex2jax_ignore.mathjax_ignore {
                style { ".driftline-page {" (PreEscaped(style)) (PreEscaped(include_str!("notebook.css"))) "}" }
                (self.body())
            }
        })
    }

    fn body(&self) -> Markup {
        html! {
            h1 { (self.title) }
            p.quiet { (self.summary) }
            @for part in &self.parts {
                @if let Some(name) = &part.name { h2.section { "Section " (name) } }
                @if !part.steps.is_empty() { (part.grid(self.step_noun)) (part.changes(self.step_noun)) }
                (part.profiles())
            }
        }
    }
}

fn line(name: &str, ty: &str, picture: Markup) -> Markup {
    html! { .line { b title=(name) { (name) } i title=(ty) { (ty) } div { (picture) } } }
}

impl Part {
    fn grid(&self, noun: &str) -> Markup {
        let axis = Axis::new(&self.steps);
        let chart = |name: &str, count: fn(&Step) -> u64| {
            let counts: Vec<u64> = self.steps.iter().map(count).collect();
            match counts.iter().max().copied().unwrap_or(0) {
                0 => line(name, "none", html! {}),
                most => line(name, &format!("up to {}", indicatif::HumanCount(most)), axis.bars(&counts, most, name)),
            }
        };
        html! {
            h2 { "Columns by " (noun) }
            p.legend { (picture::legend(&self.columns)) }
            .grid {
                (line("", "", axis.labels(&self.steps)))
                @for track in &self.columns { (line(&track.name, &track.ty, axis.track(&track.cells))) }
                hr;
                (chart("rows", |step| step.rows))
                (chart("rejects", |step| step.rejected))
                (axis.rules())
            }
            p.quiet { "Each upright line is a change. A long stretch with no change is drawn shorter." }
        }
    }

    fn changes(&self, noun: &str) -> Markup {
        let changed: Vec<&Step> = self.steps.iter().filter(|step| !step.changes.is_empty()).collect();
        html! {
            h2 { "Changes" }
            @if changed.is_empty() {
                p { "No " (noun) " differs from the one before it." }
            } @else {
                table {
                    tr { th { "when" } th { (noun) } th { "what changed" } }
                    @for step in changed {
                        tr {
                            td.whole { (step.label) }
                            td { (step.name) }
                            td { @for change in &step.changes { div { (change) } } }
                        }
                    }
                }
            }
        }
    }

    fn profiles(&self) -> Markup {
        html! {
            h2 { "Columns" }
            table {
                tr { th { "name" } th { "type" } th.number { "nulls" } th { "why" } }
                @for track in &self.columns {
                    tr {
                        td { b { (track.name) } }
                        td { (track.ty) }
                        td.whole.number {
                            @if let Some((share, text)) = &track.null_share { (text) " " (picture::gauge(*share)) }
                        }
                        td { (track.reason) }
                    }
                }
            }
        }
    }
}
