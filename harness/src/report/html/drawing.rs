//! Draws a timeline as SVG.

use std::collections::HashSet;

use maud::{Markup, html};
use strum::{EnumMessage, VariantArray};

use super::timeline::{Kind, Lane, Mark, Timeline};
use crate::{
    model::{Time, Violation},
    report::words::escape,
};

const WIDTH: f64 = 1080.0;
const LEFT: f64 = 130.0;
const RIGHT: f64 = WIDTH - 30.0;
const TOP: f64 = 22.0;
const LANE_HEIGHT: f64 = 30.0;
const TICK_SPACING: f64 = 70.0;
const LETTER_WIDTH: f64 = 6.5;
/// Of marks of one kind this close together only the first is drawn, which bounds the size of the page.
const GRAIN: f64 = 4.0;

/// Milliseconds and half-minutes both matter, so each gap between events is drawn by its fourth root.
struct Axis(Vec<(f64, f64)>);

impl Axis {
    fn through(mut seconds: Vec<f64>) -> Self {
        seconds.sort_by(f64::total_cmp);
        seconds.dedup();
        let mut points: Vec<(f64, f64)> = Vec::new();
        for at in seconds {
            points.push((at, points.last().map_or(0.0, |(before, x)| x + (at - before).powf(0.25))));
        }
        let length = points.last().map_or(0.0, |(_, x)| *x).max(f64::MIN_POSITIVE);
        Self(points.into_iter().map(|(at, x)| (at, (LEFT + x / length * (RIGHT - LEFT)).round())).collect())
    }

    fn x(&self, seconds: f64) -> f64 {
        self.0.get(self.0.partition_point(|(at, _)| *at < seconds)).map_or(RIGHT, |(_, x)| *x)
    }

    fn ticks(&self) -> Vec<(f64, f64)> {
        let mut ticks = self.0.clone();
        ticks.dedup_by(|later, earlier| later.1 < earlier.1 + TICK_SPACING);
        ticks
    }
}

pub(super) fn draw(timeline: &Timeline, violations: &[Violation]) -> Markup {
    let mut breaches: Vec<_> = violations.iter().map(|violation| (violation.seconds(), violation.clause)).collect();
    breaches.sort_by(|a, b| a.0.total_cmp(&b.0));
    let times = timeline.lanes.values().flatten().flat_map(|mark| [mark.from, mark.to]).chain([timeline.end]);
    let axis = Axis::through(times.map(|at| at.as_secs_f64()).chain(breaches.iter().map(|(at, _)| *at)).collect());
    let bottom = TOP + LANE_HEIGHT * timeline.lanes.len() as f64;
    html! {
        svg.timeline role="img" aria-label="Timeline" viewBox={ "0 0 " (WIDTH) " " (bottom + 22.0) } {
            @for (at, x) in axis.ticks() {
                line.tick x1=(x) x2=(x) y1=(TOP) y2=(bottom) {}
                text.time x=(x) y=(bottom + 15.0) { (format!("{at:.3} s")) }
            }
            @for (index, (lane, marks)) in timeline.lanes.iter().enumerate() {
                g.lane transform={ "translate(0 " (TOP + LANE_HEIGHT * index as f64) ")" } {
                    line.tick x2=(WIDTH) {}
                    (name(lane, timeline.has_partitions))
                    @for mark in visible(marks, &axis) { (placed(mark, &axis)) }
                }
            }
            @for (index, (at, clause)) in breaches.iter().enumerate() {
                @let x = axis.x(*at);
                line.violation x1=(x) x2=(x) y1=(TOP - 6.0) y2=(bottom) { title { (clause) } }
                @if index == 0 { text.violation x=(x.min(RIGHT - 60.0)) y=(TOP - 9.0) { (clause) } }
            }
        }
    }
}

fn name(lane: &Lane, has_partitions: bool) -> Markup {
    let (indent, text) = match lane {
        Lane::Ackid => (0, "Ackid".to_owned()),
        Lane::Instance { name, partition: None } => (0, format!("instance {}", escape(name))),
        Lane::Instance { partition: Some(partition), .. } if has_partitions => (14, format!("partition {partition}")),
        Lane::Instance { .. } => (14, "stream".to_owned()),
    };
    html! { text.name x=(indent) y="19" { (text) } }
}

/// In the order of drawing: spans first, so that they hide nothing.
fn visible<'a>(marks: &'a [Mark], axis: &Axis) -> Vec<&'a Mark> {
    let cell = |at: Time| (axis.x(at.as_secs_f64()) / GRAIN) as u32;
    let mut taken = HashSet::new();
    let mut marks: Vec<_> = marks.iter().filter(|mark| taken.insert((mark.kind, cell(mark.from)))).collect();
    marks.sort_by_key(|mark| mark.kind);
    marks
}

fn placed(mark: &Mark, axis: &Axis) -> Markup {
    let [from, to] = [mark.from, mark.to].map(|at| at.as_secs_f64());
    let (x, width) = (axis.x(from), axis.x(to) - axis.x(from));
    let length = if to > from { format!(" for {:.3} s", to - from) } else { String::new() };
    let caption = match mark.kind {
        Kind::Fault => Some(mark.text.clone()),
        Kind::Backoff => Some(format!("{:.2} s", to - from)),
        _ => None,
    };
    html! {
        (shape(mark.kind, x, width, html! { title { (format!("{from:.3} s{length}: ")) (escape(&mark.text)) } }))
        @if let Some(caption) = caption.filter(|caption| caption.len() as f64 * LETTER_WIDTH < width) {
            text.caption x=(x + width / 2.0) y="12" { (caption) }
        }
        @if mark.kind == Kind::Signal { text.caption x=(x) y="9" { (mark.text) } }
    }
}

fn shape(kind: Kind, x: f64, width: f64, title: Markup) -> Markup {
    let bar = |y: u8, height: u8| html! { rect class=(<&str>::from(kind)) x=(x) y=(y) width=(width.max(5.0)) height=(height) { (title) } };
    let outline = |path: &str| html! { path class=(<&str>::from(kind)) d={ "M" (x) " " (path) } { (title) } };
    match kind {
        Kind::Fault => bar(2, 26),
        Kind::Running | Kind::Backoff => bar(14, 3),
        Kind::Ok | Kind::Retryable | Kind::Permanent | Kind::Unanswered => bar(7, 16),
        Kind::Published => outline("26l-4-8h8z"),
        Kind::Signal | Kind::Refused => outline("15m-5-5l10 10m0-10l-10 10"),
        Kind::DeadLetter => outline("15m-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0"),
        Kind::Settlement => outline("9l6 6l-6 6l-6-6z"),
    }
}

pub(super) fn legend() -> Markup {
    html! {
        p.legend {
            @for &kind in Kind::VARIANTS {
                @let name = kind.get_message().unwrap_or(kind.into());
                span { svg viewBox="0 0 20 30" { (shape(kind, 7.0, 10.0, html! {})) } (name) }
            }
        }
    }
}
