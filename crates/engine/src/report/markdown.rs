//! The report as Markdown: `--format markdown`, and the summary comment on a pull request.
//!
//! Nearly every text here came from a model, a check or the change, so it goes through `markup`.

mod test_gaps;

use std::collections::BTreeMap;

use shepherd_forge::MAX_BODY_CHARS;
use shepherd_forge::markup::{code_block, code_span, inert, inert_line, text_block};
use shepherd_ledger::{
    CheckResult, CheckStatus, Coverage, FileCoverage, Finding, Fix, FixState, Id, Outcome, Review,
    Severity, Status,
};
use shepherd_text::{count, shorten, some_of};

use super::notes::joined_by_model;
use super::{Report, Spending, agent_prompt};
use crate::run::Thresholds;

/// The room for each section but the findings, which get what is left.
const SECTION_CHARS: usize = 3_000;
const LINE_CHARS: usize = 400;
const BODY_CHARS: usize = 4_000;
const MAX_DUPLICATES: usize = 5;

pub fn to_markdown(report: &Report) -> String {
    let mut spending = Spending::default();
    spending.add(&report.calls);
    let page = Page {
        outcome: report.outcome,
        missing: &report.missing,
        findings: &report.findings,
        thresholds: report.thresholds,
        fixes: &report.fixes,
        review: report.review.as_ref(),
        spending: &spending,
        notes: &report.notes,
        context: Context::default(),
    };
    page.render(MAX_BODY_CHARS) + "\n"
}

/// What a summary says. Personal findings are left out, since it is meant for others.
pub(crate) struct Page<'a> {
    pub(crate) outcome: Outcome,
    pub(crate) missing: &'a [String],
    pub(crate) findings: &'a [Finding],
    pub(crate) thresholds: Thresholds,
    pub(crate) fixes: &'a [Fix],
    pub(crate) review: Option<&'a Review>,
    pub(crate) spending: &'a Spending,
    pub(crate) notes: &'a [String],
    pub(crate) context: Context,
}

/// What a pull request adds. All of it is Markdown that is safe as it stands.
#[derive(Default)]
pub(crate) struct Context {
    pub(crate) opening: Vec<String>,
    /// What follows an item of the missing list, by that item's text.
    pub(crate) links: BTreeMap<String, String>,
    /// By finding.
    pub(crate) thread_urls: BTreeMap<Id, String>,
    /// By fix.
    pub(crate) commits: BTreeMap<Id, String>,
    pub(crate) footer: String,
}

impl Page<'_> {
    /// In at most `limit` characters, given one that leaves room for every section.
    pub(crate) fn render(&self, limit: usize) -> String {
        let mut findings: Vec<_> = self.findings.iter().collect();
        findings.retain(|finding| !finding.is_personal() && finding.status != Status::Refuted);
        findings.sort_by_cached_key(|finding| (!finding.is_unresolved(), finding.rank()));
        let review = self.review;
        let is_model = |word: &str| self.spending.by_model().any(|(model, ..)| model == word);
        let notes = joined_by_model(self.notes, is_model);

        let mut before = vec![self.heading(&findings)];
        before.extend(self.context.opening.iter().cloned());
        let is_a_gap = |it: &mut &Finding| {
            it.is_test_gap()
                && it.status == Status::Open
                && !self.context.thread_urls.contains_key(&it.id)
        };
        let gaps: Vec<_> = findings.extract_if(.., is_a_gap).collect();
        let linked = |text: &String| match self.context.links.get(text) {
            Some(links) => format!("{}: {links}", line(text)),
            None => line(text),
        };
        before.push(list("**Still needed**", self.missing.iter().map(linked)));
        let is_lesser = |it: &mut &Finding| {
            self.thresholds.folds(it) && !self.context.thread_urls.contains_key(&it.id)
        };
        let lesser: Vec<_> = findings.extract_if(.., is_lesser).collect();
        // One bug has one row, unless a second report of it has a thread of its own.
        findings.retain(|it| !it.is_duplicate || self.context.thread_urls.contains_key(&it.id));
        let after = [
            test_gaps::section(review.and_then(|review| review.test_gaps.as_ref()), &gaps),
            lesser_findings(&lesser),
            list("**Fixes**", self.fixes.iter().map(|fix| self.fix(fix))),
            review.map(|review| coverage(&review.coverage)).unwrap_or_default(),
            review.map(|review| checks(&review.checks)).unwrap_or_default(),
            cost(self.spending),
            folded(&count(notes.len(), "note"), notes.iter().map(|note| line(note))),
            self.context.footer.clone(),
        ];
        let taken: usize = before.iter().chain(&after).map(|text| text.chars().count() + 2).sum();
        before.push(self.findings(&findings, limit.saturating_sub(taken + 2)));
        let sections = before.into_iter().chain(after).filter(|section| !section.is_empty());
        sections.collect::<Vec<_>>().join("\n\n")
    }

    fn heading(&self, findings: &[&Finding]) -> String {
        let blocks = findings.iter().any(|finding| self.thresholds.blocks(finding));
        let (sign, outcome) = match self.outcome {
            Outcome::Pending => ("⏳", "pending"),
            Outcome::Ready => ("✅", "ready"),
            Outcome::FixesUncommitted => ("🛠️", "fixes left in the working tree"),
            Outcome::Reviewed if blocks => ("❌", "blocked"),
            Outcome::Reviewed => ("☑️", "reviewed"),
        };
        let unresolved = tally(findings.iter().copied().filter(|it| it.is_open_at(Severity::Nit)));
        let unresolved =
            if unresolved.is_empty() { unresolved } else { format!(" ({unresolved})") };
        format!("### {sign} shepherd: {outcome}{unresolved}")
    }

    /// A row for each finding, then the whole text of those that have no thread to hold it.
    fn findings(&self, findings: &[&Finding], room: usize) -> String {
        if findings.is_empty() {
            return String::new();
        }
        const HEADER: &str = "| Severity | Finding | Where | Status |\n|---|---|---|---|\n";
        let rows = findings.iter().map(|finding| self.row(finding));
        let table = HEADER.to_owned() + &fit(rows, "\n", (room / 2).saturating_sub(HEADER.len()));
        let unthreaded = findings.iter().filter(|finding| {
            finding.is_unresolved()
                && !finding.is_duplicate
                && !self.context.thread_urls.contains_key(&finding.id)
        });
        let room = room.saturating_sub(table.chars().count() + 2);
        let texts = fit(unthreaded.map(|finding| in_full(finding)), "\n\n", room);
        format!("{table}\n\n{texts}").trim_end().to_owned()
    }

    fn row(&self, finding: &Finding) -> String {
        let title = match self.context.thread_urls.get(&finding.id) {
            Some(url) => format!("[{}]({url})", line(&finding.title)),
            None => line(&finding.title),
        };
        let fate = fate(finding, self.context.commits.get(&finding.id));
        format!("| {} | {title} | {} | {fate} |", badge(finding.severity), place(finding))
    }

    fn fix(&self, fix: &Fix) -> String {
        let mut text = match (&fix.state, self.context.commits.get(&fix.id)) {
            (FixState::Held { .. }, _) => format!("**Held** {}: ", code_span(&fix.id.to_string())),
            (FixState::Landed, Some(commit)) => format!("{commit} "),
            (FixState::Landed, None) => String::new(),
        };
        text += &format!("{}<br><sub>{}</sub>", line(&fix.summary), line(&fix.evidence()));
        if let FixState::Held { reasons, .. } = &fix.state {
            text.extend(reasons.iter().take(5).map(|it| format!("<br>{}", line(it))));
        }
        text
    }
}

pub(crate) fn badge(severity: Severity) -> String {
    let sign = match severity {
        Severity::Critical => "🟣",
        Severity::High => "🔴",
        Severity::Medium => "🟠",
        Severity::Low | Severity::Nit => "⚪",
    };
    format!("{sign}&nbsp;{severity}")
}

/// "1 high, 2 medium". The findings of one bug count once.
pub(crate) fn tally<'a>(findings: impl Iterator<Item = &'a Finding> + Clone) -> String {
    let tally = Severity::WORST_FIRST.into_iter().filter_map(|severity| {
        let number =
            findings.clone().filter(|it| it.severity == severity && !it.is_duplicate).count();
        (number > 0).then(|| format!("{number} {severity}"))
    });
    tally.collect::<Vec<_>>().join(", ")
}

/// What has become of a finding, on one line. `commit` is that of our fix for it.
pub(crate) fn fate(finding: &Finding, commit: Option<&String>) -> String {
    match (finding.status, &finding.resolution, commit) {
        (Status::Open, ..)
            if let Some(twin) = finding.same_as.as_ref().filter(|_| finding.is_duplicate) =>
        {
            format!("open: the same bug as {}", code_span(&twin.to_string()))
        }
        (Status::Open, ..) if let Some(person) = &finding.reserved_for => {
            format!("open: its code has changed since {} dismissed it", line(person))
        }
        (Status::Open, ..) if finding.is_older => "open, and older than this change".to_owned(),
        (Status::Fixed, _, Some(commit)) => format!("fixed in {commit}"),
        (Status::Open, ..) | (_, None, _) => finding.status.name().to_owned(),
        (Status::Deferred, Some(resolution), _) => {
            format!("deferred: {}", line(&resolution.reason))
        }
        (status, Some(resolution), _) => {
            format!("{} by {}: {}", status.name(), line(&resolution.by), line(&resolution.reason))
        }
    }
}

/// A finding's own words, and the command that shows it to be true. `test` is the diff of the test
/// that the command runs.
pub(crate) fn claim(finding: &Finding, test: Option<&str>) -> String {
    let body = Some(finding.body.trim_end().trim_start_matches('\n'))
        .filter(|body| *body != finding.title);
    let repro = finding.repro.as_ref().map(|repro| {
        let session = format!("$ {}\n{}", repro.command, repro.output.trim_end());
        let session = code_block("", &shorten(&session, BODY_CHARS));
        let test = test.map(|diff| {
            code_block("diff", &shorten(diff, BODY_CHARS)) + "\n\nWith that patch applied:\n\n"
        });
        let test = test.unwrap_or_default();
        format!("<details><summary>The failing test</summary>\n\n{test}{session}\n\n</details>")
    });
    let duplicates = finding.duplicates.iter().take(MAX_DUPLICATES).map(|other| {
        let (id, body) =
            (code_span(&other.id.to_string()), prose(&shorten(&other.body, LINE_CHARS * 2)));
        format!(
            "The same bug, as {} puts it ({id}): **{}**\n\n{body}",
            line(&other.lens),
            line(&other.title)
        )
    });
    let parts = body
        .map(|body| prose(&shorten(body, BODY_CHARS)))
        .into_iter()
        .chain(duplicates)
        .chain(repro);
    parts.collect::<Vec<_>>().join("\n\n")
}

/// A check's finding holds its output as an indented block, which must not be escaped as prose.
fn prose(text: &str) -> String {
    let is_output = |paragraph: &str| paragraph.lines().all(|line| line.starts_with("    "));
    if text.contains("```") {
        return inert(text);
    }
    let paragraphs =
        text.split("\n\n").filter(|paragraph| !paragraph.is_empty()).map(|paragraph| {
            if !is_output(paragraph) {
                return inert(paragraph);
            }
            let lines: Vec<_> = paragraph.lines().map(|line| &line[4..]).collect();
            code_block("", &lines.join("\n"))
        });
    paragraphs.collect::<Vec<_>>().join("\n\n")
}

/// Who stands behind a finding, and the id by which to answer it.
pub(crate) fn credentials(finding: &Finding) -> String {
    let lenses: Vec<_> = std::iter::once(&finding.lens).chain(&finding.also_by).cloned().collect();
    let (lenses, proof) = (line(&lenses.join(", ")), line(&finding.evidence()));
    let tested =
        if finding.suggestion_is_tested() { " · the suggestion passes that test" } else { "" };
    format!("{lenses} · {proof}{tested} · {}", code_span(&finding.id.to_string()))
}

/// Outside text on one line of bounded length.
pub(crate) fn line(text: &str) -> String {
    inert_line(&shorten(text, LINE_CHARS))
}

fn place(finding: &Finding) -> String {
    let place = finding.place.as_ref();
    place.map(|place| code_span(&format!("{}:{}", place.path, place.line))).unwrap_or_default()
}

/// Those that are still open, folded, with a line or two each.
fn lesser_findings(findings: &[&Finding]) -> String {
    let open = findings.iter().filter(|it| it.is_unresolved() && !it.is_duplicate);
    let entry = |it: &&Finding| {
        let (title, body, id) = (line(&it.title), line(&it.body), code_span(&it.id.to_string()));
        format!("{} **{title}** {} {id}<br>{body}", badge(it.severity), place(it))
    };
    folded(&count(open.clone().count(), "lesser finding"), open.map(entry))
}

/// A prompt to paste into a coding agent, folded.
pub(crate) fn prompt_block(finding: &Finding) -> String {
    let prompt = text_block(agent_prompt(finding).trim_end());
    format!("<details><summary>Prompt for a coding agent</summary>\n\n{prompt}\n\n</details>")
}

fn in_full(finding: &Finding) -> String {
    let suggestion = finding.suggestion.iter().map(|suggestion| {
        format!("Suggested:\n\n{}", code_block("", &shorten(suggestion.text(), BODY_CHARS)))
    });
    let title =
        format!("{} **{}** {}", badge(finding.severity), line(&finding.title), place(finding));
    let parts = [title, claim(finding, None)].into_iter().chain(suggestion);
    let parts =
        parts.chain([prompt_block(finding), format!("<sub>{}</sub>", credentials(finding))]);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

fn coverage(files: &[FileCoverage]) -> String {
    let mut fates: BTreeMap<_, Vec<String>> = BTreeMap::new();
    let mut numbers = [("missed", 0), ("skipped", 0), ("reviewed", 0)];
    for file in files {
        let (kind, fate) = match &file.status {
            Coverage::Missed(reason) => (0, format!("Missed ({reason})")),
            Coverage::Skipped(skip) => (1, format!("Skipped ({})", skip.reason())),
            Coverage::Reviewed => {
                let how = file.abridged.map(|it| format!(" ({})", it.reason())).unwrap_or_default();
                (2, format!("Reviewed by {}{how}", file.lenses.join(", ")))
            }
        };
        numbers[kind].1 += 1;
        fates.entry((kind, fate)).or_default().push(code_span(&file.path.to_string()));
    }
    let numbers = numbers.iter().rev().filter(|(_, number)| *number > 0);
    let numbers: Vec<_> =
        numbers.map(|(fate, number)| format!("{} {fate}", count(*number, "file"))).collect();
    let lines =
        fates.iter().map(|((_, fate), paths)| format!("{}: {}", line(fate), some_of(paths)));
    folded(&format!("Coverage: {}", numbers.join(", ")), lines)
}

fn checks(checks: &[CheckResult]) -> String {
    let passed = checks.iter().filter(|check| check.status == CheckStatus::Passed).count();
    let lines = checks.iter().map(|check| {
        let status = match check.status {
            CheckStatus::Passed => "passed",
            CheckStatus::Failed(_) | CheckStatus::BrokenBefore(_) => "failed",
            _ => "did not run",
        };
        let command = code_span(&shorten(&check.command, LINE_CHARS));
        let reason = check.status.reason().map(|reason| format!(": {}", line(&reason)));
        format!("{} ({command}) {status}{}", line(&check.name), reason.unwrap_or_default())
    });
    folded(&format!("Checks: {passed} of {} passed", checks.len()), lines)
}

fn cost(spending: &Spending) -> String {
    let lines = spending.by_model().map(|(model, roles, cost)| {
        format!(
            "{} as {}: {}, {} tokens in ({} cached), {} out, {cost}",
            code_span(model),
            line(&roles.iter().map(String::as_str).collect::<Vec<_>>().join(", ")),
            count(cost.calls, "call"),
            cost.input_tokens,
            cost.cached_tokens,
            cost.output_tokens,
        )
    });
    let total = spending.total();
    folded(&format!("Models: {}, {total}", count(total.calls, "call")), lines)
}

/// Nothing, if there are no items.
fn list(heading: &str, items: impl Iterator<Item = String>) -> String {
    match fit(items.map(|item| format!("- {item}")), "\n", SECTION_CHARS) {
        items if items.is_empty() => items,
        items => format!("{heading}\n\n{items}"),
    }
}

fn folded(summary: &str, items: impl Iterator<Item = String>) -> String {
    match list(&format!("<details><summary>{summary}</summary>"), items) {
        list if list.is_empty() => list,
        list => format!("{list}\n\n</details>"),
    }
}

/// The first entries that fit in `room` characters, and how many did not.
fn fit(mut entries: impl Iterator<Item = String>, separator: &str, room: usize) -> String {
    const ROOM_FOR_NOTE: usize = 50;
    let (mut kept, mut room) = (Vec::new(), room.saturating_sub(ROOM_FOR_NOTE));
    while let Some(entry) = entries.next() {
        let Some(rest) = room.checked_sub(entry.chars().count() + separator.len()) else {
            kept.push(format!("\n_Left out for length: {} more._", entries.count() + 1));
            break;
        };
        room = rest;
        kept.push(entry);
    }
    kept.join(separator)
}

#[cfg(test)]
mod tests {
    use shepherd_ledger::{Claim, Origin, Record};

    use super::*;

    fn finding(severity: Severity, title: &str, body: &str) -> Finding {
        let origin = Origin::Reviewer { model: "m".to_owned() };
        let mut record = Record::default();
        let id = record.ledger.add(Claim::new(
            origin,
            "correctness",
            severity,
            title.to_owned(),
            body.to_owned(),
        ));
        record.finding(&id).unwrap()
    }

    fn render(findings: Vec<Finding>, texts: &[String], limit: usize) -> String {
        let (findings, spending) = (&findings, &Spending::default());
        let (outcome, context) = (Outcome::Pending, Context::default());
        Page {
            outcome,
            missing: texts,
            findings,
            thresholds: Thresholds::default(),
            fixes: &[],
            review: None,
            spending,
            notes: texts,
            context,
        }
        .render(limit)
    }

    #[test]
    fn a_long_report_keeps_the_worst_and_says_what_was_cut() {
        let mut findings = vec![finding(Severity::Medium, "Lesser", &"<".repeat(700)); 1_000];
        findings.push(finding(Severity::Critical, "Worst", "It loses data."));
        let page = render(findings, &vec!["&".repeat(9_000); 50], 40_000);
        assert!((35_000..=40_000).contains(&page.chars().count()), "{}", page.chars().count());
        assert!(page.find("Worst") < page.find("Lesser") && page.contains("It loses data."));
        assert_eq!(page.matches("_Left out for length: ").count(), 4);
    }

    #[test]
    fn outside_text_stays_text_and_a_personal_finding_stays_home() {
        let hostile =
            "@everyone\n/approve\n![x](http://x.test/y) <!-- shepherd:1 a=b --> | </details>";
        let mut personal = finding(Severity::High, "Mine alone", "");
        personal.origin = Origin::Personal { model: "m".to_owned() };
        let findings = vec![finding(Severity::High, hostile, &format!("{hostile}.")), personal];
        let page = render(findings, &[hostile.to_owned()], MAX_BODY_CHARS);
        for active in ["@everyone", "\n/approve", "![x]", "http://", "<!--", "Mine alone"] {
            assert!(!page.contains(active), "{active} in {page}");
        }
        assert_eq!(page.matches("</details>").count(), page.matches("<details>").count());
    }
}
