//! `/shepherd remember`: proposes a rule in a pull request of its own, since rules are read only
//! from the default branch.

use shepherd_forge::markup::{code_span, inert_line};
use shepherd_forge::{Access, Body, Error as ForgeError, Issue, NewPull};
use shepherd_repo::{Edit, ObjectId, Pushed, RepoPath};
use shepherd_text::{is_utf16, one_line};

use super::comment::AUTOMATED;
use super::target::PullRequest;
use super::user_command::UserCommand;
use super::{Proposal, network, replies};
use crate::base::Result;
use crate::runner::Failure;

const FILE: &str = "REVIEW.md";
const BRANCH_PREFIX: &str = "shepherd/rules-";
/// On the pull request that collects the rules.
const RULES_MARK: &str = "rules";
const TITLE: &str = "Add rules to REVIEW.md";
const MAX_RULE_CHARS: usize = 500;

enum Added {
    Commit(ObjectId),
    AlreadyThere,
    Refused(&'static str),
}

impl PullRequest<'_> {
    /// Gives the answer, or why a later run has to try again. Doing it twice adds the rule once.
    pub(super) fn remember(&self, command: &UserCommand) -> Result<Result<String, Failure>> {
        let refused = |reason: &str| Ok(Ok(replies::no_effect(reason)));
        let (setup, rule) = (self.session.setup, one_line(command.command.rest));
        match setup.forge.access(&command.comment.author.login)? {
            Access::NoWrite | Access::Unknown => return refused("it takes write access"),
            _ if rule.is_empty() => return refused("write the rule after `remember`"),
            _ if rule.chars().count() > MAX_RULE_CHARS => {
                return refused(&format!("a rule may have {MAX_RULE_CHARS} characters"));
            }
            _ if self.run.masker.mask(&rule) != rule => {
                return refused("the rule holds a credential");
            }
            Access::Write => {}
        }

        let (repository, stop) = (&self.run.repository, || self.run.cancel.is_cancelled());
        let (network, default) =
            (network(&stop), &self.session.snapshot.pull.repository.default_branch);
        let tip_of =
            |branch: &str| repository.fetch(&setup.base, &format!("refs/heads/{branch}"), &network);
        let open = self.open_rules()?;
        // Racing runs for one command choose the same name, and git lets only one of them create it.
        let branch =
            open.as_ref().map_or(format!("{BRANCH_PREFIX}{:.8}", command.key()), |it| it.1.clone());
        let pushed_before = tip_of(&branch)?;
        let Some(parent) =
            pushed_before.clone().map_or_else(|| tip_of(default), |it| Ok(Some(it)))?
        else {
            return refused("the default branch is gone");
        };
        match self.add(&rule, &parent)? {
            Added::Refused(reason) => return refused(reason),
            Added::AlreadyThere if pushed_before.is_none() => {
                return refused("`REVIEW.md` has that rule");
            }
            Added::AlreadyThere => {}
            Added::Commit(commit) => {
                let reason = "the repository has no policy file";
                let proposal = || {
                    Ok(Proposal {
                        reason,
                        branch: &branch,
                        commits: vec![repository.show(&commit)?],
                    })
                };
                if self.run.team.policy.file.is_none() && !setup.consent.is_given(proposal)? {
                    let reason = format!("{reason}, so a push needs a yes or --yes");
                    return Ok(Err(Failure::Unavailable(reason)));
                }
                match repository.push(
                    &setup.base,
                    &branch,
                    &commit,
                    pushed_before.as_ref(),
                    &network,
                )? {
                    Pushed::Done => {}
                    Pushed::Moved { .. } => {
                        return Ok(Err(Failure::Unavailable(
                            "another run is adding a rule".to_owned(),
                        )));
                    }
                    Pushed::Refused(_) => {
                        return refused(
                            "the push was refused; shepherd's token needs to write contents",
                        );
                    }
                }
            }
        }
        let pull = match open
            .map_or_else(|| self.open_rules_from(&branch, default), |(pull, _)| Ok(pull))
        {
            Err(ForgeError::Forbidden { .. } | ForgeError::Rejected { .. }) => {
                let branch = code_span(&branch);
                return Ok(Ok(format!(
                    "The rule is on {branch}, but I may not open a pull request from it."
                )));
            }
            pull => pull?,
        };
        Ok(Ok(format!("Proposed in {}. Reviews follow the rule once that is merged.", pull.url)))
    }

    /// Our open pull request for rules, and its branch.
    fn open_rules(&self) -> Result<Option<(Issue, String)>> {
        let forge = self.session.setup.forge;
        for issue in forge.find_open(RULES_MARK, FILE)?.into_iter().filter(|it| it.is_pull) {
            let pull = forge.pull(issue.number)?;
            if !pull.from_fork && pull.head_branch.starts_with(BRANCH_PREFIX) {
                return Ok(Some((issue, pull.head_branch)));
            }
        }
        Ok(None)
    }

    fn add(&self, rule: &str, parent: &ObjectId) -> Result<Added> {
        let (repository, path) =
            (&self.run.repository, RepoPath::parse(FILE).map_err(shepherd_repo::Error::from)?);
        let files = repository.snapshot(parent)?;
        let old = files.read(&path)?.unwrap_or_default();
        if files.entry(&path)?.is_some_and(|it| !it.mode.is_file()) || is_utf16(&old) {
            return Ok(Added::Refused(
                "`REVIEW.md` is a link or is not UTF-8, so add the rule by hand",
            ));
        }
        let Some(new) = with_rule(old, rule) else { return Ok(Added::AlreadyThere) };
        let files = files.edited(vec![Edit::Write(path, new)])?;
        let parents = std::slice::from_ref(parent);
        Ok(Added::Commit(repository.commit_snapshot(
            &files,
            parents,
            "Add a review rule",
            "remember",
        )?))
    }

    fn open_rules_from(&self, branch: &str, base_branch: &str) -> shepherd_forge::Result<Issue> {
        let (forge, pull) = (self.session.setup.forge, &self.session.snapshot.pull);
        let text = format!(
            "Rules that people asked for with `/shepherd remember`, first on [{}]({}). Reviews \
             follow them once this is merged. Edit them as you like; later ones are added here while \
             it is open.\n\n<sub>{AUTOMATED}</sub>",
            inert_line(&pull.title),
            pull.url
        );
        let body = &Body::new(text).mark(RULES_MARK, FILE);
        forge.open_pull(NewPull { head_branch: branch, base_branch, title: TITLE, body }).or_else(
            |error| {
                // A forge refuses a second pull request from one branch, and a racing run may have opened it.
                forge.find_open(RULES_MARK, FILE)?.into_iter().find(|it| it.is_pull).ok_or(error)
            },
        )
    }
}

/// The file with `rule` as a last list item, and every other byte as it was. `None` if it has the rule.
fn with_rule(mut file: Vec<u8>, rule: &str) -> Option<Vec<u8>> {
    let (text, item) = (shepherd_text::decode(&file).into_owned(), format!("- {rule}"));
    if text.lines().any(|line| line.trim() == item) {
        return None;
    }
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let last = text.lines().next_back().unwrap_or_default();
    let breaks = usize::from(!text.is_empty() && !text.ends_with('\n'))
        + usize::from(!last.trim().is_empty() && !last.starts_with("- "));
    file.extend(format!("{}{item}{newline}", newline.repeat(breaks)).bytes());
    Some(file)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_rule_is_added_once_in_the_files_own_line_endings() {
        let added = |file: &[u8]| super::with_rule(file.to_vec(), "Be brief");
        assert_eq!(added(b"").unwrap(), b"- Be brief\n");
        assert_eq!(added(b"# R\xe8gles").unwrap(), b"# R\xe8gles\n\n- Be brief\n");
        assert_eq!(added(b"- One\r\n").unwrap(), b"- One\r\n- Be brief\r\n");
        assert_eq!(added(b"- Be brief\r\n- One\r\n"), None);
    }
}
