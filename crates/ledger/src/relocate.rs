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
}

/// The digest by which events name a base and a head.
pub fn change_digest(change: &Change) -> Digest {
    Digest::of([change.base.tree().as_str(), change.head.tree().as_str()])
}

/// The scope of a claim that has no place: all of the files that its reviewer was reading.
pub fn scope_of_files(paths: &[RepoPath], head: &Snapshot) -> Result<Digest> {
    let blob = |path| Ok(head.entry(path)?.map(|entry| entry.id.to_string()).unwrap_or_default());
    Ok(Digest::of(paths.iter().map(blob).collect::<Result<Vec<_>>>()?))
}

pub(crate) fn is_intact(support: &Support, sources: &Sources) -> Result<bool> {
    Ok(sources.head_or_empty(&support.path)?.scopes().find(&support.scope).is_some())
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
                return self.follow(place, present);
            }
            (Origin::Reviewer { .. } | Origin::Personal { .. }, None) => {
                scope_of_files(&claim.causes, &sources.change.head)?
            }
            (Origin::Ci { .. } | Origin::Incident { .. }, _) => {
                Digest::of([sources.change.head.tree().as_str()])
            }
            // Whoever opened a thread says when it is settled, whatever happens to its lines.
            (Origin::Thread { .. }, _) => claim.scope.clone(),
            (Origin::Scan | Origin::Check { .. }, _) => Digest::default(),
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
            return Ok(Location { scope, place: None, is_as_quoted: true });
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

    fn follow(&self, place: &Place, present: &Present) -> Result<Location> {
        let source = self.own_file(place)?;
        let namesake = |source: &'_ Source| -> Option<Scope> {
            source.scopes().named(self.claim.function.as_deref()?).cloned()
        };
        let found = self.known_scope_in(&source, present).or_else(|| namesake(&source));
        let own = match &found {
            Some(scope) => self.point_in(place, &source, scope),
            None => self.point_at(place, &source, source.scopes().file(), place.line),
        };
        if found.is_some_and(|scope| scope.function.is_some() || own.is_as_quoted) {
            return Ok(own);
        }
        let mut guess = None;
        for other in self.files_it_may_have_moved_to(place, &source.path)? {
            if let Some(scope) = self.known_scope_in(&other, present) {
                return Ok(self.point_in(place, &other, &scope));
            }
            let scope = namesake(&other);
            let there =
                self.point_in(place, &other, scope.as_ref().unwrap_or(other.scopes().file()));
            guess = guess.or((there.is_as_quoted || scope.is_some()).then_some(there));
        }
        // A guess about another file says where to look. The scope stays the file that it left.
        Ok(match guess.filter(|_| !own.is_as_quoted) {
            Some(guess) => Location { scope: own.scope, ..guess },
            None => own,
        })
    }

    /// A scope that the claim has had. Of several, one on which it is unresolved, or else the latest.
    fn known_scope_in(&self, source: &Source, present: &Present) -> Option<Scope> {
        let found: Vec<_> =
            self.ledger.scopes(self.id).filter_map(|it| source.scopes().find(it)).collect();
        if found.iter().map(|scope| &scope.digest).collect::<BTreeSet<_>>().len() < 2 {
            return found.last().copied().cloned();
        }
        let is_unresolved = |scope: &&Scope| {
            let scopes = [(self.id.clone(), scope.digest.clone())].into();
            let judgement = self.ledger.status(self.id, &Present { scopes, ..present.clone() });
            judgement.is_some_and(|it| it.status.is_unresolved())
        };
        found.into_iter().max_by_key(is_unresolved).cloned()
    }

    /// The changed files that add its quote or the name of its function.
    fn files_it_may_have_moved_to(
        &self,
        place: &Place,
        own: &RepoPath,
    ) -> Result<Vec<Arc<Source>>> {
        let line = place.quote.lines().map(str::trim).max_by_key(|line| line.len());
        let signs =
            line.filter(|line| is_telling(line)).into_iter().chain(self.claim.function.as_deref());
        let signs: Vec<_> = signs.collect();
        let files = self.sources.change.files.iter().filter(|file| {
            file.path != *own
                && file.added_lines().any(|(_, text)| signs.iter().any(|it| text.contains(it)))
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
        Location { scope: scope.digest.clone(), place: Some(place), is_as_quoted }
    }

    /// Whether `files` hold the code as it was last judged, with all that the verdict rested on.
    /// If they are the change's base, the problem is no longer this change's.
    pub(crate) fn is_in(&self, files: &Snapshot, location: &Location) -> Result<bool> {
        let (Some(place), Some(last)) =
            (&self.claim.place, self.ledger.scopes(self.id).next_back())
        else {
            return Ok(false);
        };
        if location.scope != *last && self.ledger.scopes(self.id).any(|it| *it == location.scope) {
            return Ok(false);
        }
        let own = Support { path: place.path.clone(), scope: last.clone() };
        let events = self.ledger.events(self.id).iter().filter(|event| event.scope == *last);
        for Support { path, scope } in events.flat_map(|event| &event.rests_on).chain([&own]) {
            if self.sources.in_snapshot(files, path)?.scopes().find(scope).is_none() {
                return Ok(false);
            }
        }
        // Code that left a file which is now as in `files` may live on where it was guessed to be.
        Ok(location.place.as_ref().is_none_or(|now| now.path == place.path))
    }
}
