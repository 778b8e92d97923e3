//! The drawings. Each is a few paths however many steps it has, and tells its states apart by shape as well as colour.

use maud::{Markup, html};

use super::{Cell, Step, Track};

const WIDTH: f64 = 10_000.0;
/// Labels and lines that would be closer than these are left out.
const LABEL_ROOM: f64 = 260.0;
const RULE_ROOM: f64 = 40.0;

/// How a state is drawn. Its top and height are in tenths of a track.
struct Shape {
    cell: Cell,
    class: &'static str,
    words: &'static str,
    top: u8,
    height: u8,
}

const SHAPES: [Shape; 4] = [
    Shape { cell: Cell::Present, class: "present", words: "present", top: 1, height: 8 },
    Shape { cell: Cell::OtherType, class: "other", words: "with another type", top: 5, height: 4 },
    Shape { cell: Cell::OnlyNulls, class: "nulls", words: "with only nulls", top: 8, height: 1 },
    Shape { cell: Cell::Refused, class: "refused", words: "refused", top: 1, height: 3 },
];

pub(super) struct Axis {
    /// Where each step begins, and where the last ends.
    edges: Vec<f64>,
    /// The first step, and those that bring a change.
    changes: Vec<usize>,
}

fn svg(class: &str, height: u8, label: &str, paths: Markup) -> Markup {
    let view = format!("0 0 {WIDTH} {height}");
    html! { svg class=(class) viewBox=(view) preserveAspectRatio="none" role="img" aria-label=(label) { (paths) } }
}

impl Axis {
    /// A stretch between two changes grows with the logarithm of its length, so that a week of drift shows beside years of none.
    pub(super) fn new(steps: &[Step]) -> Self {
        let mut edges = vec![0.0];
        let mut changes = vec![0];
        let mut x = 0.0;
        for stretch in steps.chunk_by(|_, next| next.changes.is_empty()) {
            for _ in stretch {
                x += (1.0 + (stretch.len() as f64).log2()) / stretch.len() as f64;
                edges.push(x);
            }
            changes.push(edges.len() - 1);
        }
        changes.pop();
        Self { edges: edges.iter().map(|edge| (edge * WIDTH / x).round()).collect(), changes }
    }

    fn spaced(&self, steps: impl Iterator<Item = usize>, room: f64) -> impl Iterator<Item = usize> {
        let mut free = 0.0;
        steps.filter(move |step| {
            let fits = self.edges[*step] >= free;
            free = if fits { self.edges[*step] + room } else { free };
            fits
        })
    }

    pub(super) fn labels(&self, steps: &[Step]) -> Markup {
        let labelled = self.spaced(self.changes.iter().copied().chain([steps.len() - 1]), LABEL_ROOM);
        html! {
            .labels {
                @for at in labelled {
                    @let left = self.edges[at] * 100.0 / WIDTH;
                    span style={ "left:" (left) "%" } title=(steps[at].name) { (steps[at].label) }
                }
            }
        }
    }

    pub(super) fn rules(&self) -> Markup {
        let ruled = self.spaced(self.changes.iter().copied(), RULE_ROOM).skip(1);
        let lines: String = ruled.map(|at| format!("M{} 0v1", self.edges[at])).collect();
        svg("rules", 1, "changes", html! { path d=(lines) {} })
    }

    pub(super) fn track(&self, cells: &[(usize, Cell)]) -> Markup {
        let bars = |shape: &Shape| -> String {
            let middle = f64::from(shape.top) + f64::from(shape.height) / 2.0;
            let bar = |run: &[(usize, Cell)]| {
                let left = self.edges[run[0].0];
                let right = self.edges[run[run.len() - 1].0 + 1];
                format!("M{left} {middle}H{}", right.max(left + 1.0))
            };
            let runs = cells.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1);
            runs.filter(|run| run[0].1 == shape.cell).map(bar).collect()
        };
        let paths = html! {
            @for shape in &SHAPES {
                @let bars = bars(shape);
                @if !bars.is_empty() { path class=(shape.class) stroke-width=(shape.height) d=(bars) {} }
            }
        };
        svg("track", 10, &format!("in {} of {}", cells.len(), self.edges.len() - 1), paths)
    }

    pub(super) fn bars(&self, counts: &[u64], most: u64, class: &str) -> Markup {
        let mut outline = "M0 100".to_owned();
        for (count, right) in counts.iter().zip(&self.edges[1..]) {
            // Any count above none is to be seen.
            let height = if *count == 0 { 0.0 } else { (*count as f64 * 100.0 / most as f64).max(4.0).round() };
            outline += &format!("V{}H{right}", 100.0 - height);
        }
        svg("chart", 100, class, html! { path class=(class) d={ (outline) "V100z" } {} })
    }
}

pub(super) fn gauge(share: f64) -> Markup {
    svg("gauge", 1, "share of nulls", html! { path.rows d=(format!("M0 0H{:.0}V1H0z", share * WIDTH)) {} })
}

pub(super) fn legend(tracks: &[Track]) -> Markup {
    let sample = Axis { edges: vec![0.0, WIDTH], changes: Vec::new() };
    let is_used = |cell: Cell| tracks.iter().flat_map(|track| &track.cells).any(|(_, own)| *own == cell);
    html! {
        @for shape in SHAPES.iter().filter(|shape| is_used(shape.cell)) {
            span { (sample.track(&[(0, shape.cell)])) " " (shape.words) }
        }
        span { (sample.track(&[])) " absent" }
    }
}
