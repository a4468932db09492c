//! Reads the repository's file, the packs that it extends and the personal file.

use crate::merge::Merge;
use crate::near_miss::{self, NearMiss};
use crate::problem::Problems;
use crate::settings::Settings;
use crate::{
    Document, Layer, Location, Policy, Problem, Severity, Source, Sourced, UnresolvedPack, yaml,
};

/// Where a repository keeps its policy. The first that exists counts.
pub const POLICY_FILES: [&str; 2] = [".shepherd/config.yml", ".shepherd/lenses.yml"];
/// The largest policy file, pack or skill.
pub const MAX_FILE_BYTES: usize = 1 << 20;
const MAX_PACK_DEPTH: usize = 4;
const MAX_PACKS: usize = 64;

/// Hands file contents to [`resolve`].
pub trait Files {
    /// The file's bytes, or `None` if it does not exist.
    fn read(&self, location: &Location) -> Result<Option<Vec<u8>>, ReadError>;

    /// The path of each file and folder in `folder`, which is empty for a repository's root.
    fn list(&self, folder: &Location) -> Vec<String>;
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// Over [`MAX_FILE_BYTES`].
    #[error("it is larger than 1 MB")]
    TooLarge,
    /// A remote repository gave no answer, and nothing of it is cached.
    #[error("{0}")]
    Unreachable(String),
    #[error("the commit is not on that repository's default branch")]
    NotOnDefaultBranch,
    /// A remote repository's files could not be stored, or read back.
    #[error("the cache of packs failed: {0}")]
    Cache(String),
    #[error("it is not UTF-8 text")]
    NotText,
    #[error("{0}")]
    Other(String),
}

impl ReadError {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::TooLarge => "check that it is the right file",
            Self::Unreachable(_) => "check the network, and that `git` can fetch that repository",
            Self::NotOnDefaultBranch => {
                "pin a commit that is merged: anyone can put one on a fork or a side branch"
            }
            Self::Cache(_) => {
                "`shepherd/packs` in ~/.cache, or in XDG_CACHE_HOME, must be writable; \
                 it is safe to delete"
            }
            Self::NotText => "save it as UTF-8",
            Self::Other(_) => "make it a readable file",
        }
    }
}

/// A file's text, without a byte order mark.
pub fn read_text(files: &dyn Files, location: &Location) -> Result<Option<String>, ReadError> {
    let Some(bytes) = files.read(location)? else { return Ok(None) };
    if bytes.len() > MAX_FILE_BYTES {
        return Err(ReadError::TooLarge);
    }
    let text = shepherd_text::decode(&bytes);
    if text.contains(['\0', char::REPLACEMENT_CHARACTER]) {
        return Err(ReadError::NotText);
    }
    Ok(Some(text.into_owned()))
}

/// A policy and its problems. With any error the policy is partial, and must not be run.
#[derive(Clone, Debug)]
pub struct Resolution {
    pub policy: Policy,
    problems: Problems,
}

impl Resolution {
    /// File by file, in the order of the text.
    pub fn problems(&self) -> Vec<Problem> {
        self.problems.sorted()
    }

    /// Adds a problem that only the caller can see, at the value that it concerns.
    pub fn report(&mut self, severity: Severity, at: &Source, message: String, hint: String) {
        self.problems.add(severity, at, message, hint);
    }
}

/// Layers the built-in policy, packs, the repository's file and the `personal` file.
pub fn resolve(files: &dyn Files, personal: Option<&Location>) -> Resolution {
    let mut resolver = Resolver {
        files,
        merge: Merge::default(),
        problems: Problems::default(),
        chain: Vec::new(),
        visited: Vec::new(),
    };
    resolver.repository();
    let personal = personal.and_then(|location| resolver.top_file(location, Layer::Personal));
    let Resolver { merge, mut problems, .. } = resolver;
    let policy = merge.finish(personal.unwrap_or_default(), &mut problems);
    Resolution { policy, problems }
}

struct Resolver<'a> {
    files: &'a dyn Files,
    merge: Merge,
    problems: Problems,
    /// The files being read, from the repository's own down to the current pack.
    chain: Vec<Location>,
    visited: Vec<Location>,
}

impl Resolver<'_> {
    fn repository(&mut self) {
        let mut paths = POLICY_FILES.into_iter();
        for path in paths.by_ref() {
            let location = Location::Repository(path.to_owned());
            if let Some(settings) = self.top_file(&location, Layer::Repository) {
                self.merge.policy.file = Some(path.to_owned());
                self.apply(location, settings);
                break;
            }
        }
        let is_there = |path: &&str| {
            matches!(self.files.read(&Location::Repository((*path).to_owned())), Ok(Some(_)))
        };
        let shadowed =
            paths.filter(is_there).map(|it| NearMiss { path: it.into(), is_certain: true });
        for file in Vec::from_iter(shadowed.chain(near_miss::find(self.files))) {
            if !self.visited.contains(&Location::Repository(file.path.clone())) {
                self.not_read(file);
            }
        }
    }

    fn not_read(&mut self, NearMiss { path, is_certain }: NearMiss) {
        let rename = format!("rename it to {}", POLICY_FILES[0]);
        let (severity, message, hint) = match (&self.merge.policy.file, is_certain) {
            // It may be a pack that only other repositories extend.
            (Some(_), false) => return,
            (Some(used), true) => (
                Severity::Warning,
                format!("this file is not read, because {used} exists"),
                format!("move its settings into {used}, and delete it"),
            ),
            (None, true) => {
                (Severity::Error, format!("the policy's name is {}", POLICY_FILES[0]), rename)
            }
            (None, false) => {
                self.merge.only_suggest.get_or_insert(Source::BuiltIn);
                let message = "this looks like a policy, but is not read, so runs change no code";
                (Severity::Warning, message.to_owned(), format!("{rename}, or write that file"))
            }
        };
        self.problems.about_file(severity, (path, Layer::Repository), message, hint);
    }

    /// The repository's or the personal file; `None` only if it does not exist.
    fn top_file(&mut self, location: &Location, layer: Layer) -> Option<Settings> {
        match read_text(self.files, location) {
            Ok(text) => text.map(|text| self.parse(location, layer, text)),
            Err(error) => {
                let (message, hint) = (format!("cannot be read: {error}"), error.hint().into());
                let file = (location.to_string(), layer);
                self.problems.about_file(Severity::Error, file, message, hint);
                self.merge.incomplete = true;
                Some(Settings::default())
            }
        }
    }

    fn parse(&mut self, location: &Location, layer: Layer, text: String) -> Settings {
        let document = self.problems.register(Document { name: location.to_string(), layer, text });
        let root = yaml::parse(&document, &mut self.problems);
        self.merge.incomplete |= root.is_none();
        root.map(|root| Settings::read(&root, location, layer, &mut self.problems))
            .unwrap_or_default()
    }

    /// Applies a file's packs in order, then the file.
    fn apply(&mut self, location: Location, mut settings: Settings) {
        self.chain.push(location.clone());
        for reference in std::mem::take(&mut settings.extends) {
            if let Err((fault, hint)) = self.extend(&location, &reference) {
                let chain: Vec<String> = self.chain.iter().map(ToString::to_string).collect();
                let name = &reference.value;
                let message = format!("the pack {fault} ({} -> {name})", chain.join(" -> "));
                self.problems.error(&reference.source, message, hint);
                self.merge.incomplete = true;
            }
        }
        self.chain.pop();
        self.merge.apply(settings, &mut self.problems);
    }

    /// Applies one pack, or says what is wrong with it and how to fix that.
    fn extend(
        &mut self,
        from: &Location,
        reference: &Sourced<String>,
    ) -> Result<(), (String, String)> {
        let refuse = |fault: &str, hint: &str| (fault.to_owned(), hint.to_owned());
        let pack =
            from.follow(&reference.value).map_err(|it| refuse(&it.to_string(), it.hint()))?;
        if self.chain.contains(&pack) {
            return Err(refuse("extends itself", "remove one link of the cycle"));
        }
        if self.chain.len() > MAX_PACK_DEPTH {
            let fault = format!("is nested more than {MAX_PACK_DEPTH} deep");
            return Err(refuse(&fault, "extend it from a file nearer the top"));
        }
        // Applied again, a shared base would undo the packs that were laid over it.
        if self.visited.contains(&pack) {
            return Ok(());
        }
        if self.visited.len() >= MAX_PACKS {
            return Err(refuse(
                &format!("is one more than {MAX_PACKS}"),
                "merge some of the packs",
            ));
        }
        self.visited.push(pack.clone());
        match read_text(self.files, &pack) {
            Ok(Some(text)) => {
                let settings = self.parse(&pack, Layer::Pack, text);
                self.apply(pack.clone(), settings);
                self.merge.policy.packs.push(pack.to_string());
            }
            Ok(None) => return Err(("does not exist".into(), self.missing_hint(from, &pack))),
            Err(ReadError::Unreachable(reason)) => {
                self.unresolved(&reference.source, &pack, reason)
            }
            Err(error) => return Err(refuse(&format!("cannot be used: {error}"), error.hint())),
        }
        Ok(())
    }

    fn unresolved(&mut self, at: &Source, pack: &Location, reason: String) {
        let hint = "until `git` can fetch it, runs change no code and end `pending`";
        self.problems.warn(at, format!("policy packs unresolved: {reason}"), hint);
        self.merge.policy.unresolved_packs.push(UnresolvedPack { pack: pack.to_string(), reason });
        self.merge.only_suggest.get_or_insert_with(|| at.clone());
        self.merge.incomplete = true;
    }

    /// A path written from the extending file's folder is the likely slip.
    fn missing_hint(&self, from: &Location, pack: &Location) -> String {
        let folder = from.path().rsplit_once('/').map(|(folder, _)| folder);
        let beside = folder.map(|folder| pack.with_path(format!("{folder}/{}", pack.path())));
        match beside.filter(|beside| matches!(self.files.read(beside), Ok(Some(_)))) {
            Some(beside) => {
                format!("paths start at the repository's root: write `{}`", beside.path())
            }
            None => "paths start at the repository's root, and the file must be committed".into(),
        }
    }
}
