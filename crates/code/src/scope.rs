//! The bytes that a verdict is about: one function, or else a whole file.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use shepherd_repo::{ObjectId, RepoPath};
use shepherd_text::Digest;

use crate::syntax::{Function, Language};

/// A longer function is too much to send for one changed line.
const MAX_FUNCTION_LINES: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scope {
    /// Of its exact bytes, indentation included. It survives a move within the file or to another.
    pub digest: Digest,
    /// `None` for the whole file. The name is there only if no other function in the file has it.
    pub function: Option<Function>,
}

/// The scopes of one file.
pub struct Scopes {
    file: Scope,
    /// In order of their first line, outer before inner.
    functions: Vec<Scope>,
}

impl Scope {
    pub fn first_line(&self) -> u32 {
        self.function.as_ref().map_or(1, |function| *function.lines.start())
    }

    pub fn lines(&self) -> RangeInclusive<u32> {
        self.function.as_ref().map_or(1..=u32::MAX, |function| function.lines.clone())
    }

    pub fn name(&self) -> Option<&str> {
        self.function.as_ref()?.name.as_deref()
    }
}

impl Scopes {
    /// With no `blob` the file is missing, which is a scope of its own.
    pub(crate) fn of(path: &RepoPath, blob: Option<&ObjectId>, bytes: &[u8]) -> Self {
        let digest = match blob {
            Some(blob) => Digest::of(["file", blob.as_str()]),
            None => Digest::of([b"missing", path.as_bytes()]),
        };
        let text = shepherd_text::decode(bytes);
        let parsed = Language::of(path).and_then(|language| language.parse(&text));
        let mut functions = parsed.map(|parsed| parsed.functions()).unwrap_or_default();
        let mut names: HashMap<Option<String>, usize> = HashMap::new();
        functions.iter().for_each(|it| *names.entry(it.name.clone()).or_default() += 1);
        functions.retain(|function| function.lines.clone().count() <= MAX_FUNCTION_LINES);
        functions.sort_by_key(|function| *function.lines.start());
        // A minified file has thousands of functions on one line, which is hashed once.
        functions.dedup_by(|inner, outer| inner.lines == outer.lines);

        let lines: Vec<_> = bytes.split(|byte| *byte == b'\n').collect();
        let hash = |function: &Function| {
            let before = (*function.lines.start() as usize).saturating_sub(1);
            Digest::of(lines.iter().skip(before).take(function.lines.clone().count()))
        };
        let texts: Vec<_> = functions.iter().map(hash).collect();
        let mut twins: HashMap<&Digest, Vec<usize>> = HashMap::new();
        texts.iter().enumerate().for_each(|(at, text)| twins.entry(text).or_default().push(at));
        let scope = |(at, (mut function, text)): (usize, (Function, &Digest))| {
            // Identical functions are told apart by their order. If one goes, so does that order.
            let place =
                format!("{} of {}", twins[text].partition_point(|it| *it < at), twins[text].len());
            function.name.take_if(|name| names[&Some(name.clone())] > 1);
            Scope { digest: Digest::of([text.as_str(), &place]), function: Some(function) }
        };
        let functions = functions.into_iter().zip(&texts).enumerate().map(scope).collect();
        Self { file: Scope { digest, function: None }, functions }
    }

    pub fn file(&self) -> &Scope {
        &self.file
    }

    /// The widest function that holds all of `lines`, or else the file.
    pub fn around(&self, lines: RangeInclusive<u32>) -> &Scope {
        let (first, last) = lines.into_inner();
        let near = (self.functions)
            .partition_point(|it| it.first_line() as usize + MAX_FUNCTION_LINES <= first as usize);
        let mut started = self.functions[near..].iter().take_while(|it| it.first_line() <= first);
        started.find(|it| it.lines().contains(&last)).unwrap_or(&self.file)
    }

    /// The scope of whatever was removed just above `line`.
    pub fn above(&self, line: u32) -> &Scope {
        self.around(line.saturating_sub(1)..=line)
    }

    pub fn find(&self, digest: &Digest) -> Option<&Scope> {
        self.functions.iter().chain([&self.file]).find(|scope| scope.digest == *digest)
    }

    pub fn named(&self, name: &str) -> Option<&Scope> {
        self.functions.iter().find(|scope| scope.name() == Some(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest_at(text: &str, line: u32) -> Digest {
        let blob = format!("{:0<40}", Digest::of([text]).as_str()).parse().unwrap();
        let scopes = Scopes::of(&RepoPath::parse("a.py").unwrap(), Some(&blob), text.as_bytes());
        scopes.around(line..=line).digest.clone()
    }

    const F: &str = "def f(x):\n    if x:\n        a()\n    b()\n";

    #[test]
    fn a_function_keeps_its_scope_while_it_moves_and_loses_it_to_any_edit() {
        assert_eq!(digest_at(F, 2), digest_at(&format!("A = 1\n\n{F}B = 2"), 5));
        assert_eq!(digest_at(F, 2), digest_at(F.trim_end(), 4));
        assert_ne!(digest_at(F, 2), digest_at(&F.replace("    b()", "        b()"), 2));
        assert_ne!(digest_at(F, 2), digest_at(&format!("@cached\n{F}"), 2));
    }

    #[test]
    fn identical_functions_have_scopes_of_their_own() {
        let twice = F.repeat(2);
        let digests = [digest_at(F, 2), digest_at(&twice, 2), digest_at(&twice, 6)];
        assert_eq!(std::collections::HashSet::from(digests).len(), 3);
    }

    #[test]
    fn a_line_outside_every_function_has_the_whole_file_as_its_scope() {
        assert_ne!(digest_at(&format!("A = 1\n{F}"), 1), digest_at(&format!("A = 1\n{F}#"), 1));
    }
}
