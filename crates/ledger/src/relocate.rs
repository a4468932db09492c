//! Finds where the code of each claim is now.
//!
//! Only identical bytes keep a scope. Everything else here is a guess, which picks the bytes that
//! a verifier must judge and the line to show, and closes nothing.

use std::collections::BTreeSet;
use std::sync::Arc;

use shepherd_code::quote::{Haystack, is_telling};
use shepherd_code::scope::Scope;
use shepherd_code::sources::{Source, Sources};
use shepherd_repo::{Change, RepoPath, Result, Snapshot};
use shepherd_text::Digest;

use crate::{Anchor, Claim, Id, Ledger, Origin, Place, Present, Support, What};

/// Where one claim's code is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Location {
    pub(crate) scope: Digest,
    pub(crate) place: Option<Place>,
    pub(crate) is_as_quoted: bool,
    /// The code that `scope` stands for, for a reviewer's claim. There are two parts where it may
    /// have moved: the place that it left, and the one that it is guessed to be in.
    pub(crate) parts: Vec<Support>,
}

/// The digest by which events name a base and a head.
pub fn change_digest(change: &Change) -> Digest {
    Digest::of([change.base.tree().as_str(), change.head.tree().as_str()])
}

/// The scope of a claim that has no place: all of the files that its reviewer was reading.
pub(crate) fn scope_of_files(paths: &[RepoPath], head: &Snapshot) -> Result<Digest> {
    let blob = |path| Ok(head.entry(path)?.map(|entry| entry.id.to_string()).unwrap_or_default());
    Ok(Digest::of(paths.iter().map(blob).collect::<Result<Vec<_>>>()?))
}

impl Support {
    /// The whole of a file, as the head has it.
    pub fn file(path: &RepoPath, sources: &Sources) -> Result<Self> {
        let scope = sources.head_or_empty(path)?.scopes().file().digest.clone();
        Ok(Self { path: path.clone(), scope })
    }
}

pub(crate) fn is_intact(support: &Support, sources: &Sources) -> Result<bool> {
    Ok(support.scope == change_digest(&sources.change)
        || sources.head_or_empty(&support.path)?.scopes().find(&support.scope).is_some())
}

pub(crate) struct Locator<'a> {
    pub(crate) ledger: &'a Ledger,
    pub(crate) sources: &'a Sources,
    pub(crate) id: &'a Id,
    pub(crate) claim: &'a Claim,
}

impl Locator<'_> {
    /// `present` lacks only the scopes.
    pub(crate) fn locate(&self, present: &Present) -> Result<Location> {
        let Self { ledger, sources, id, claim } = *self;
        let scope = match (&claim.origin, &claim.place) {
            (Origin::Reviewer { .. } | Origin::Personal { .. }, Some(place)) => {
                let mut location = self.follow(place, present)?;
                // Its own code has not changed, so only a verifier can say if the cause has gone or moved.
                if self.have_causes_left() {
                    location.scope = Digest::of([location.scope.as_str(), "without its causes"]);
                }
                return Ok(location);
            }
            (Origin::Reviewer { .. } | Origin::Personal { .. }, None) => {
                scope_of_files(&claim.causes, &sources.change.head)?
            }
            (Origin::Ci { .. } | Origin::Incident { .. }, _) => {
                Digest::of([sources.change.head.tree().as_str()])
            }
            // Whoever opened a thread says when it is settled, whatever happens to its lines.
            (Origin::Thread { .. }, _) => claim.scope.clone(),
            (Origin::Scan | Origin::Check { .. } | Origin::TestGap, _) => Digest::default(),
        };
        let detections = ledger.events(id).iter().filter_map(|event| match event.what {
            What::Detected { line } => Some((event, line)),
            _ => None,
        });
        let detection = detections.max_by_key(|(event, _)| event.change == present.change);
        let scope = match detection {
            _ if !claim.origin.is_detector() => scope,
            Some((event, _)) => event.scope.clone(),
            None => claim.scope.clone(),
        };
        let Some(place) = &claim.place else {
            return Ok(Location { scope, place: None, is_as_quoted: true, parts: Vec::new() });
        };
        let source = self.own_file(place)?;
        let line = detection.map_or(place.line, |(_, line)| line);
        Ok(Location { scope, ..self.point_at(place, &source, source.scopes().file(), line) })
    }

    fn own_file(&self, place: &Place) -> Result<Arc<Source>> {
        let mut files = self.sources.change.files.iter();
        let renamed = files.find(|file| file.old_path.as_ref() == Some(&place.path));
        self.sources.head_or_empty(renamed.map_or(&place.path, |file| &file.path))
    }

    fn have_causes_left(&self) -> bool {
        let causes = &self.claim.causes;
        !causes.is_empty() && causes.iter().all(|path| self.sources.change.file(path).is_none())
    }

    fn follow(&self, place: &Place, present: &Present) -> Result<Location> {
        let source = self.own_file(place)?;
        let known = self.known_scope_in(&source, present);
        let found = known.as_ref().map(|(scope, _)| scope).or_else(|| self.namesake_in(&source));
        let own = match found {
            Some(scope) => self.point_in(place, &source, scope),
            None => self.point_at(place, &source, source.scopes().file(), place.line),
        };
        let has_function = found.is_some_and(|scope| scope.function.is_some());
        if known
            .as_ref()
            .is_some_and(|(_, is_unresolved)| own.is_as_quoted || has_function && *is_unresolved)
        {
            return Ok(own);
        }
        let others = self.files_it_may_have_moved_to(place)?;
        for other in others.iter().filter(|other| other.path != source.path) {
            // A namesake or a wrapper that was left behind must not hide the very bytes that were flagged.
            if let Some((scope, is_unresolved)) = self.known_scope_in(other, present)
                && (is_unresolved || !has_function)
            {
                return Ok(self.point_in(place, other, &scope));
            }
        }
        if own.is_as_quoted {
            return Ok(own);
        }
        let guess = match self.guess_among(&others, place, &source, has_function) {
            None if !has_function => self.where_it_was_confirmed(place, &source)?,
            guess => guess,
        };
        let Some(guess) = guess else { return Ok(own) };
        // Either place may be the real one, so a verdict is about both.
        let scope = Digest::of([own.scope.as_str(), guess.scope.as_str()]);
        Ok(Location { scope, parts: [own.parts, guess.parts.clone()].concat(), ..guess })
    }

    fn namesake_in<'s>(&self, source: &'s Source) -> Option<&'s Scope> {
        source.scopes().named(self.claim.function.as_deref()?)
    }

    /// A line that the change adds and that reads as the quote did, or else a function of the same name.
    fn guess_among(
        &self,
        files: &[Arc<Source>],
        place: &Place,
        own: &Source,
        has_function: bool,
    ) -> Option<Location> {
        let quoted = files.iter().find_map(|source| {
            let added = self.sources.change.file(&source.path)?.added_lines();
            let added = added.filter_map(|(line, _)| Some((line, source.line(line)?)));
            let hit =
                Haystack::new(added).find(&place.quote).into_iter().find(|hit| hit.whole_lines)?;
            let (line, scope) = (*hit.lines.start(), source.scopes().around(hit.lines));
            Some(self.point_at(place, source, scope, line))
        });
        let mut others = files.iter().filter(|source| !has_function && source.path != own.path);
        let quoted = quoted.filter(|_| is_telling(&place.quote) && place.anchor != Anchor::Removed);
        quoted.or_else(|| {
            others.find_map(|source| Some(self.point_in(place, source, self.namesake_in(source)?)))
        })
    }

    /// The other file in which a verifier last found the problem.
    fn where_it_was_confirmed(&self, place: &Place, own: &Source) -> Result<Option<Location>> {
        let events = self.ledger.events(self.id).iter().rev();
        let mut found = events
            .filter(|it| matches!(it.what, What::Confirmed { .. }))
            .flat_map(|it| &it.rests_on);
        let Some(support) =
            found.find(|it| it.path != own.path && !self.claim.causes.contains(&it.path))
        else {
            return Ok(None);
        };
        let source = self.sources.head_or_empty(&support.path)?;
        let line = source.scopes().find(&support.scope).map_or(1, Scope::first_line);
        Ok(Some(self.point_at(place, &source, source.scopes().file(), line)))
    }

    /// A scope that the claim has had, and whether it is unresolved there. Of several, one on which
    /// it is, or else the latest.
    fn known_scope_in(&self, source: &Source, present: &Present) -> Option<(Scope, bool)> {
        let mut seen = BTreeSet::new();
        let found = self.ledger.scopes(self.id).rev().filter(|scope| seen.insert(*scope));
        let judged = found.filter_map(|it| source.scopes().find(it)).map(|scope| {
            let scopes = [(self.id.clone(), scope.digest.clone())].into();
            let supports = self.ledger.events(self.id).iter().flat_map(|event| &event.rests_on);
            let intact = supports.filter(|it| present.intact.contains(it)).cloned().collect();
            let judgement = self
                .ledger
                .status(self.id, &Present { change: present.change.clone(), scopes, intact });
            (scope.clone(), judgement.is_some_and(|it| it.status.is_unresolved()))
        });
        judged.min_by_key(|(_, is_unresolved)| !is_unresolved)
    }

    /// The changed files that add its quote or the name of its function.
    fn files_it_may_have_moved_to(&self, place: &Place) -> Result<Vec<Arc<Source>>> {
        let line = place.quote.lines().map(str::trim).max_by_key(|line| line.len());
        let signs =
            line.filter(|line| is_telling(line)).into_iter().chain(self.claim.function.as_deref());
        let signs: Vec<_> = signs.collect();
        let files = self.sources.change.files.iter().filter(|file| {
            file.added_lines().any(|(_, text)| signs.iter().any(|it| text.contains(it)))
        });
        files.map(|file| self.sources.head_or_empty(&file.path)).collect()
    }

    fn point_in(&self, place: &Place, source: &Source, scope: &Scope) -> Location {
        let mut events =
            self.ledger.events(self.id).iter().rev().filter(|it| it.scope == scope.digest);
        let confirmed = events.find_map(|event| match event.what {
            What::Confirmed { offset, .. } => offset,
            _ => None,
        });
        let offset = confirmed.or(scope.function.as_ref().map(|_| self.claim.offset));
        let near = offset.map_or(place.line, |offset| scope.first_line().saturating_add(offset));
        self.point_at(place, source, scope, near)
    }

    /// The quote within `scope` that is nearest to the line `near`, or else that line.
    fn point_at(&self, place: &Place, source: &Source, scope: &Scope, near: u32) -> Location {
        let near = source.clamp(near.clamp(*scope.lines().start(), *scope.lines().end()));
        let hits = Haystack::new(source.numbered(scope.lines())).find(&place.quote);
        let hit = (hits.into_iter().filter(|hit| hit.whole_lines))
            .min_by_key(|hit| hit.lines.start().abs_diff(near))
            .filter(|_| place.anchor != Anchor::Removed);
        let is_as_quoted = hit.is_some() || scope.digest == self.claim.scope;
        let place = match hit {
            Some(hit) => Place::of(source, hit.lines, place.anchor),
            None if place.anchor == Anchor::Removed || !source.exists() => {
                Place { path: source.path.clone(), line: near, end_line: near, ..place.clone() }
            }
            None => Place::of(source, near..=near, Anchor::Claimed),
        };
        let parts = vec![Support { path: source.path.clone(), scope: scope.digest.clone() }];
        Location { scope: scope.digest.clone(), place: Some(place), is_as_quoted, parts }
    }

    /// Whether `files` have taken in the change's own code that the claim was last judged on. If
    /// they are the change's base, the problem is no longer this change's.
    pub(crate) fn is_in(&self, files: &Snapshot, location: &Location) -> Result<bool> {
        let Self { ledger, id, claim, .. } = *self;
        if !claim.causes.is_empty() {
            return claim.has_causes_in(files);
        }
        let own_events = ledger.events(id).iter().filter(|event| !event.is_base_code);
        let own: Vec<_> =
            [&claim.scope].into_iter().chain(own_events.map(|it| &it.scope)).collect();
        let (scope, mut parts) = match (claim.path(), own.last()) {
            _ if own.contains(&&location.scope) => (&location.scope, location.parts.clone()),
            (Some(path), Some(&last)) => {
                (last, vec![Support { path: path.clone(), scope: last.clone() }])
            }
            _ => return Ok(false),
        };
        let events = ledger.events(id).iter().filter(|event| event.scope == *scope);
        parts.extend(events.flat_map(|event| event.rests_on.clone()));
        self.are_in(files, &parts)
    }

    pub(crate) fn are_in(&self, files: &Snapshot, parts: &[Support]) -> Result<bool> {
        for Support { path, scope } in parts {
            if self.sources.in_snapshot(files, path)?.scopes().find(scope).is_none() {
                return Ok(false);
            }
        }
        Ok(!parts.is_empty())
    }

    /// All the files that cause the claim, as one thing for a verdict to rest on.
    pub(crate) fn causes(&self) -> Result<Option<Support>> {
        let Some(path) = self.claim.causes.first().cloned() else { return Ok(None) };
        Ok(Some(Support {
            path,
            scope: scope_of_files(&self.claim.causes, &self.sources.change.head)?,
        }))
    }
}
