//! The results as one page, with no script and nothing to fetch.

use shepherd_text::{count, inert, shorten};

use super::results::{Attempt, CaseResult, Reported, Results, Side};
use super::score::{COLUMNS, Score, dollars, percent};

const STYLE: &str = include_str!("page.css");
/// The edges of the plot, in a picture of 720 by 380.
const LEFT: f64 = 70.0;
const RIGHT: f64 = 680.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 325.0;

/// Outside text, for the inside of an element.
fn text(outside: impl ToString) -> String {
    quick_xml::escape::escape(inert(&outside.to_string())).into_owned()
}

/// `name` is the repository's.
pub fn to_html(results: &Results, name: &str) -> String {
    let Results { configurations, choice, judge, cases, .. } = results;
    let row = |tag: &str, first: String, cells: Vec<String>| {
        let cells =
            [first].into_iter().chain(cells).map(|it| format!("<{tag}>{}</{tag}>", text(it)));
        format!("<tr>{}</tr>\n", String::from_iter(cells))
    };
    let mut table = row("th", "#".to_owned(), COLUMNS.map(str::to_owned).into());
    table.extend(
        (1..).zip(configurations).map(|(at, it)| row("td", format!("{at}"), it.cells().into())),
    );
    let pending = results.pending().into_iter();
    let pending =
        pending.map(|(why, number)| format!("{} pending: {why}", count(number, "review")));
    let notes =
        pending.chain(results.notes.iter().cloned()).map(|it| format!("<li>{}</li>\n", text(it)));
    let judged = judge.as_ref().map_or(String::new(), |it| format!(", unless {it} struck it out"));
    let proved = cases.iter().filter(|it| it.case.proved).count();
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>shepherd eval: {name}</title>
<style>
{STYLE}</style>
<h1>Reviews of {bugs} in {name}</h1>
<p class="choice">{reason}</p>
{plot}<div class="wide"><table>
{table}</table></div>
<p class="dim">A bug is found if a finding is on the lines that its fix changed{judged}.
Ranges and bars are 95% intervals. Culprits proved by a test: {proved} of {total}.</p>
<ul class="dim">
{notes}</ul>
<h2>Cases</h2>
{cases}</html>
"#,
        name = text(name),
        bugs = count(cases.len(), "known bug"),
        total = cases.len(),
        reason = text(&choice.reason),
        plot = plot(results),
        judged = text(judged),
        notes = String::from_iter(notes),
        cases = String::from_iter(cases.iter().map(|it| case(it, configurations))),
    )
}

/// Recall against cost. A point's number is that of its row in the table.
fn plot(results: &Results) -> String {
    let points = (1..).zip(&results.configurations);
    let points = Vec::from_iter(points.filter_map(|(at, it)| Some((at, it, it.usd?, it.recall?))));
    let mut html = String::new();
    if points.len() < results.configurations.len() {
        html += "<p class=\"dim\">A configuration with no known cost is not plotted.</p>\n";
    }
    let Some(dearest) = points.iter().map(|(_, _, usd, _)| usd.high).reduce(f64::max) else {
        return html;
    };
    let step = round_step(dearest / 4.0);
    let x = |usd: f64| LEFT + (RIGHT - LEFT) * usd / (4.0 * step);
    let y = |recall: f64| BOTTOM - (BOTTOM - TOP) * recall;
    let line = |class: &str, [x1, y1, x2, y2]: [f64; 4]| {
        format!(r#"<line class="{class}" x1="{x1:.1}" y1="{y1:.1}" x2="{x2:.1}" y2="{y2:.1}"/>"#)
    };
    let label = |class: &str, x: f64, y: f64, words: String| {
        format!(r#"<text class="{class}" x="{x:.1}" y="{:.1}">{words}</text>"#, y + 4.5)
    };
    html += r#"<svg viewBox="0 0 720 380" role="img" aria-label="Recall against the cost of a review">"#;
    for tick in (0..=4).map(f64::from) {
        let (usd, recall) = (tick * step, tick / 4.0);
        html += &line("grid", [LEFT, y(recall), RIGHT, y(recall)]);
        html += &line("grid", [x(usd), TOP, x(usd), BOTTOM]);
        html += &label("end", LEFT - 14.0, y(recall), percent(recall));
        html += &label("", x(usd), BOTTOM + 22.0, dollars(usd));
    }
    html += &label("", LEFT.midpoint(RIGHT), BOTTOM + 44.0, "Cost of one review".to_owned());
    html += r#"<text transform="translate(13 172) rotate(-90)">Recall</text>"#;
    for (number, score, usd, recall) in points {
        let is_chosen = results.choice.configuration.as_ref() == Some(&score.configuration);
        let (cx, cy) = (x(usd.value), y(recall.value));
        html += &format!(
            "\n<g class=\"point{}\"><title>{}</title>{}{}<circle cx=\"{cx:.1}\" cy=\"{cy:.1}\" r=\"10\"/>{}</g>",
            if is_chosen { " chosen" } else { "" },
            text(&score.configuration),
            line("", [x(usd.low), cy, x(usd.high), cy]),
            line("", [cx, y(recall.low), cx, y(recall.high)]),
            label("", cx, cy, format!("{number}")),
        );
    }
    html + "</svg>\n"
}

/// The first of $0.0001, $0.0002, $0.0005, $0.001 and so on that is at least `usd`.
fn round_step(usd: f64) -> f64 {
    let mut steps = (-4..9).flat_map(|power| [1.0, 2.0, 5.0].map(|it| it * 10f64.powi(power)));
    steps.find(|step| *step >= usd).unwrap_or(usd)
}

fn case(result: &CaseResult, scores: &[Score]) -> String {
    let CaseResult { case, reviews } = result;
    let (mut marks, mut body) = (String::new(), String::new());
    for (number, (score, reviews)) in (1..).zip(scores.iter().zip(reviews)) {
        let (class, word) = outcome(&reviews.culprit, Side::Culprit);
        marks += &format!(" <b class=\"{class}\">{number}: {word}</b>");
        body += &format!("<h3>{number}: {}</h3>\n", text(&score.configuration));
        body += &attempt(&reviews.culprit, Side::Culprit);
        body.extend(reviews.fix.iter().map(|fix| attempt(fix, Side::Fix)));
    }
    let places = case.locations().into_iter().map(|it| {
        let runs = it.lines.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => String::from_iter(run.iter().map(u32::to_string)),
        });
        format!("{}:{}", it.path, Vec::from_iter(runs).join(", "))
    });
    let places = Vec::from_iter(places).join("; ");
    format!(
        "<details><summary>{}{marks}</summary><div>\n\
         <p class=\"dim\"><code>{}</code> in {}. {}{}</p>\n{body}</div></details>\n",
        text(shorten(if case.description.is_empty() { &places } else { &case.description }, 160)),
        text(&places),
        case.culprit.short(),
        case.fix.as_ref().map_or(String::new(), |fix| format!("Fixed by {}. ", fix.short())),
        if case.proved { "A test proves the culprit." } else { "No test proves the culprit." },
    )
}

/// A class for its colour, and a few words.
fn outcome(attempt: &Attempt, side: Side) -> (&'static str, &'static str) {
    match (attempt.reviewed().map(|it| it.has_hit()), side) {
        (None, _) => ("dim", "pending"),
        (Some(true), Side::Culprit) => ("good", "found"),
        (Some(false), Side::Culprit) => ("bad", "missed"),
        (Some(true), Side::Fix) => ("bad", "still reported"),
        (Some(false), Side::Fix) => ("good", "not reported"),
    }
}

fn attempt(attempt: &Attempt, side: Side) -> String {
    let (class, word) = outcome(attempt, side);
    let rest = match attempt {
        Attempt::Pending { reason } => text(reason),
        Attempt::Reviewed(reviewed) => format!(
            "{}, {}<ul>{}</ul>",
            count(reviewed.shown(), "finding"),
            reviewed.cost,
            String::from_iter(reviewed.findings.iter().map(finding)),
        ),
    };
    format!("<div>On the {side}: <b class=\"{class}\">{word}</b>; {rest}</div>\n")
}

fn finding(finding: &Reported) -> String {
    let remark = match &finding.struck_out {
        Some(reason) => format!(" <span class=\"bad\">Struck out: {}</span>", text(reason)),
        None if finding.hit => " <b>This is the bug.</b>".to_owned(),
        None => String::new(),
    };
    format!(
        "<li><code>{}</code> {}: {}{remark}<p class=\"dim\">{}</p></li>\n",
        text(finding.location()),
        finding.severity,
        text(&finding.title),
        text(&finding.body),
    )
}
