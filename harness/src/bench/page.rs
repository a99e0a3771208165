//! The page of a benchmark: its table, and each run over time with its faults.

use maud::{Markup, html};

use super::{
    results::{Results, Run, SLICE},
    table::{HEADINGS, rows},
};
use crate::report::html::page;

const WIDTH: f64 = 540.0;
const LEFT: f64 = 62.0;
const RIGHT: f64 = WIDTH - 14.0;
const TOP: f64 = 34.0;
const BOTTOM: f64 = 130.0;

pub(crate) fn bench_page(results: &Results) -> String {
    let body = html! {
        h1 { "Throughput under faults" }
        p.quiet { (results.stack) }
        @for remark in results.remarks() { pre { (remark) } }
        .wide {
            table #figures {
                tr { @for heading in HEADINGS { th { (heading) } } }
                @for row in rows(results) { tr { @for cell in row { td { (cell) } } } }
            }
        }
        p.quiet { "Figures are medians of the repetitions, and losses their sum. The spread is from the least goodput to the most. CPU is in cores." }
        .plots {
            @for run in &results.runs {
                figure {
                    figcaption { (run.case) }
                    (plot(run, "Goodput, messages a second", &run.goodput_over_time))
                    @if run.latency_ms.is_some() { (plot(run, "Longest latency, ms", &run.latency_ms_over_time)) }
                }
            }
        }
    };
    page("Ackid benchmark", body)
}

/// The next of 1, 2, 5, 10, 20 and so on.
fn round_up(value: f64) -> f64 {
    let decade = 10_f64.powf(value.max(1.0).log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|step| step * decade).find(|round| *round >= value).unwrap_or(decade * 10.0)
}

fn plot(run: &Run, title: &str, values: &[f64]) -> Markup {
    let slice = SLICE.as_secs_f64();
    let (seconds, top) =
        (run.seconds.max(values.len() as f64 * slice), round_up(values.iter().copied().fold(0.0, f64::max)));
    let x = |at: f64| (LEFT + (RIGHT - LEFT) * at / seconds).round();
    let y = |value: f64| (BOTTOM - (BOTTOM - TOP) * value / top).round();
    let points =
        values.iter().zip(0..).map(|(value, index)| format!("{},{} ", x((f64::from(index) + 0.5) * slice), y(*value)));
    let step = round_up(seconds / 10.0);
    html! {
        svg.plot viewBox=(format!("0 0 {WIDTH} 150")) role="img" aria-label=(title) {
            text x=(LEFT) y="12" { (title) }
            @for value in [0.0, top / 2.0, top] {
                line.tick x1=(LEFT) x2=(RIGHT) y1=(y(value)) y2=(y(value)) {}
                text.scale x=(LEFT - 6.0) y=(y(value) + 4.0) { (value) }
            }
            @for at in (0..).map(|index| f64::from(index) * step).take_while(|at| *at <= seconds) {
                text.time x=(x(at)) y=(BOTTOM + 15.0) { (at) " s" }
            }
            @for fault in &run.faults {
                rect.fault x=(x(fault.from) - 1.0) y=(TOP) width=(x(fault.to) - x(fault.from) + 3.0) height=(BOTTOM - TOP) {}
                // A kill may stand right beside a reset.
                text.caption x=(x(fault.from.midpoint(fault.to))) y=(if fault.name == "kill" { TOP + 12.0 } else { TOP - 5.0 }) { (fault.name) }
            }
            polyline points=(points.collect::<String>()) {}
        }
    }
}
