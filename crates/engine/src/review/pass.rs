//! One reviewer's work on a part: which lenses it holds, and the files of each. No I/O.

use shepherd_repo::RepoPath;
use shepherd_text::quoted;

use super::lens::Lens;
use crate::prompt::view::View;

/// One lens's share of a part.
pub(super) struct Assignment<'a> {
    pub(super) lens: &'a Lens,
    pub(super) views: Vec<usize>,
    /// Why the router asked for it.
    pub(super) reasons: Vec<String>,
}

/// Lenses that are read in one conversation. There is at least one.
pub(super) struct Pass<'a> {
    pub(super) assignments: Vec<Assignment<'a>>,
    /// What it is told after its lenses.
    pub(super) closing: String,
}

impl<'a> Pass<'a> {
    pub(super) fn alone(assignment: Assignment<'a>) -> Self {
        Self { assignments: vec![assignment], closing: String::new() }
    }

    /// Joins the lenses that have the same `models`.
    pub(super) fn by_model(
        assignments: Vec<Assignment<'a>>,
        models: impl Fn(&Lens) -> Vec<String>,
    ) -> Vec<Self> {
        let mut passes: Vec<Self> = Vec::new();
        for assignment in assignments.into_iter().filter(|it| !it.views.is_empty()) {
            let lens = assignment.lens;
            let may_join = |pass: &&mut Self| {
                lens.may_share() && pass.lead().may_share() && models(pass.lead()) == models(lens)
            };
            match passes.iter_mut().find(may_join) {
                Some(pass) => pass.assignments.push(assignment),
                None => passes.push(Self::alone(assignment)),
            }
        }
        passes
    }

    pub(super) fn lead(&self) -> &'a Lens {
        self.assignments[0].lens
    }

    pub(super) fn name(&self) -> String {
        Vec::from_iter(self.assignments.iter().map(|it| it.lens.name.as_str())).join("+")
    }

    pub(super) fn views(&self) -> Vec<usize> {
        self.assignments.iter().flat_map(|it| it.views.clone()).collect()
    }

    /// The lens that a finding is credited to: the one that it names, or else one that had its file.
    pub(super) fn lens_for(&self, named: Option<&str>, path: &str, views: &[View]) -> &'a Lens {
        let path = RepoPath::parse(path).ok();
        let is_named =
            |it: &&Assignment| named.is_some_and(|n| it.lens.name.eq_ignore_ascii_case(n));
        let had_it =
            |it: &&Assignment| it.views.iter().any(|at| Some(&views[*at].path) == path.as_ref());
        let all = || self.assignments.iter();
        all().find(is_named).or(all().find(had_it)).map_or(self.lead(), |it| it.lens)
    }

    pub(super) fn text(&self, views: &[View]) -> String {
        let is_shared = self.assignments.len() > 1;
        let mut text = String::new();
        if is_shared {
            text += "You have several lenses. Go through each in turn, give each finding's `lens`, \
                     and report a problem once even if two of them see it.\n\n";
        }
        for Assignment { lens, views: own, reasons } in &self.assignments {
            text += &format!("Your lens: {}\n\n{}\n", lens.name, lens.text);
            if self.views().iter().any(|view| !own.contains(view)) {
                let paths: Vec<_> = own.iter().map(|at| views[*at].path.to_string()).collect();
                text += &format!("Use it on these files: {}\n\n", paths.join(", "));
            }
            if reasons.iter().any(|reason| !reason.is_empty()) {
                let reasons = quoted(&reasons.join("\n"));
                text += &format!("Why a first pass asked for it, as data:\n{reasons}\n");
            }
        }
        if !self.lead().reads_everything() {
            text += "Another reviewer reports wrong results, so report only what your lens adds.\n";
        }
        text + &self.closing
    }
}
