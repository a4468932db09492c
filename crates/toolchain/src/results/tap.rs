//! The Test Anything Protocol, in any command's output.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use super::{Case, TestOutcome};

static POINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^((?:    )*)(not )?ok(?: ([0-9]+))?(?: -)?(?: (.*?))??(?: *# *((?i:skip|todo)|time=).*)?$",
    )
});
static PLAN: LazyLock<Regex> = LazyLock::new(|| pattern(r"^1\.\.([0-9]+)(?: *#.*)?$"));
/// Go's line for a package.
static NOT_A_POINT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ok +\t"));

/// What one program printed.
#[derive(Default)]
pub(super) struct Stream {
    pub(super) cases: Vec<Case>,
    /// It has the comments with which `node --test` ends.
    pub(super) is_from_node: bool,
    /// The depth of each case that is yet to get its parent's name.
    depths: Vec<usize>,
    has_version: bool,
    plan: Option<usize>,
    points: usize,
    is_closed: bool,
}

/// A line that starts with "ok" is a test only in a stream with a plan or a version line.
pub(super) fn read(output: &str) -> Vec<Stream> {
    let (mut streams, mut stream) = (Vec::new(), Stream::default());
    // Comments and a YAML block after a point are about that point.
    let (mut is_after_point, mut is_in_yaml) = (false, false);
    for line in output.lines() {
        let text = line.trim();
        if is_in_yaml && line.starts_with("  ") || is_after_point && text == "---" {
            is_in_yaml = text != "...";
            stream.explain(line);
        } else if line.starts_with("TAP version ") {
            streams.push(std::mem::take(&mut stream));
            stream.has_version = true;
        } else if let Some(plan) = PLAN.captures(line) {
            if stream.plan.is_some() {
                streams.push(std::mem::take(&mut stream));
            }
            let planned = plan[1].parse().unwrap_or(usize::MAX);
            (stream.plan, stream.is_closed) = (Some(planned), stream.points > 0 || planned == 0);
            is_after_point = false;
        } else if let Some(point) = POINT.captures(line).filter(|_| !NOT_A_POINT.is_match(line)) {
            let number = point.get(3).map(|it| it.as_str());
            let is_first = number == Some("1") && point[1].is_empty() && stream.points > 0;
            if stream.is_closed || is_first {
                streams.push(std::mem::take(&mut stream));
            }
            stream.add(&point);
            (is_after_point, is_in_yaml) = (true, false);
        } else if line.starts_with("Bail out!") {
            stream.push(Case::new("Bail out!", TestOutcome::Broken, line), 0);
        } else if line.starts_with("# duration_ms ") {
            stream.is_from_node = true;
        } else if is_after_point && !text.starts_with("# Subtest") && line.starts_with(['#', ' ']) {
            stream.explain(line);
        } else if !text.is_empty() {
            is_after_point = false;
        }
    }
    streams.push(stream);
    streams.retain(|stream| stream.has_version || stream.plan.is_some());
    for stream in &mut streams {
        // Fewer points than planned are also what `| tail` leaves, but then the first one is gone too.
        if let Some(planned) =
            stream.plan.filter(|it| !stream.is_closed && stream.points < *it && stream.points > 0)
        {
            let detail = format!("{planned} tests were planned, and {} ran", stream.points);
            stream.cases.push(Case::new("the TAP plan", TestOutcome::Broken, detail));
        }
    }
    streams
}

impl Stream {
    fn push(&mut self, case: Case, depth: usize) {
        self.cases.push(case);
        self.depths.push(depth);
    }

    fn add(&mut self, point: &regex::Captures) {
        let depth = point[1].len() / 4;
        self.points += usize::from(depth == 0);
        // The number moves when a test is added, so it is the name only if there is no other.
        let title = point.get(4).map(|it| it.as_str().trim()).filter(|it| !it.is_empty());
        let number =
            point.get(3).map_or_else(|| self.points.to_string(), |it| it.as_str().to_owned());
        let name = title.map_or_else(|| format!("test {number}"), |it| it.replace("\\#", "#"));
        let outcome = match (point.get(5).filter(|it| it.as_str() != "time="), point.get(2)) {
            (Some(_), _) => TestOutcome::Skipped,
            (None, Some(_)) => TestOutcome::Failed,
            (None, None) => TestOutcome::Passed,
        };
        // Subtests come before their parent, which is a result only if it says more than they do.
        let inner =
            self.cases.iter_mut().zip(&mut self.depths).rev().take_while(|(_, it)| **it > depth);
        let (mut has_inner, mut has_red) = (false, false);
        for (case, inner_depth) in inner {
            case.name = format!("{name} > {}", case.name);
            *inner_depth = depth;
            (has_inner, has_red) = (true, has_red || case.outcome.is_red());
        }
        if !has_inner || outcome.is_red() && !has_red {
            self.push(Case::new(name, outcome, ""), depth);
        }
    }

    fn explain(&mut self, line: &str) {
        if let Some(case) = self.cases.last_mut().filter(|case| case.outcome.is_red()) {
            case.detail.extend([line, "\n"]);
        }
    }
}
