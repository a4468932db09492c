//! Finds and reads the SKILL.md of each custom lens.

use std::path::PathBuf;

use shepherd_policy::{Globs, Lens, Location, Scope, Skill, SkillFile, read_text};

use super::files::Reader;

/// Where skills are installed, in the repository and at home.
const SKILL_FOLDERS: [&str; 4] =
    [".shepherd/lenses", ".agents/skills", ".claude/skills", ".codex/skills"];

#[derive(Clone, Debug, PartialEq)]
pub struct CustomLens {
    pub name: String,
    pub scope: Scope,
    /// It always runs on these files. Without any, the router may delegate to it.
    pub applies_to: Option<Globs>,
    /// The policy's, else the skill's own, else empty.
    pub description: String,
    pub skill: Result<SkillText, MissingSkill>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkillText {
    /// From the repository's root if it is there; otherwise absolute.
    pub path: PathBuf,
    /// The instructions, without front matter.
    pub body: String,
}

/// Why a lens has no instructions.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MissingSkill {
    #[error("the skill `{skill}` is missing; looked for {looked_for}")]
    NotFound { skill: String, looked_for: String },
    #[error("the skill {file} cannot be used: {reason}")]
    Unusable { file: String, reason: String, hint: &'static str },
}

impl MissingSkill {
    pub fn hint(&self) -> String {
        match self {
            Self::NotFound { .. } => "add its SKILL.md there, in a folder that git does not ignore",
            Self::Unusable { hint, .. } => hint,
        }
        .to_owned()
    }
}

impl CustomLens {
    pub(super) fn read(name: &str, lens: &Lens, reader: &Reader) -> Self {
        let found = find(lens, reader);
        let own = found.as_ref().ok().and_then(|(_, file)| file.description.clone());
        Self {
            name: name.to_owned(),
            scope: lens.scope,
            applies_to: lens.applies_to.clone(),
            description: lens.description.clone().or(own).unwrap_or_default(),
            skill: found.map(|(path, file)| SkillText { path, body: file.body }),
        }
    }
}

fn find(lens: &Lens, reader: &Reader) -> Result<(PathBuf, SkillFile), MissingSkill> {
    let skill = &lens.skill.value;
    let mut candidates = candidates(skill);
    if lens.scope == Scope::Team {
        candidates = candidates.into_iter().map(|it| reader.beyond_the_change(it)).collect();
    }
    // `.claude/skills` is often a link out of the repository, which must not hide a later folder.
    let mut unreadable = None;
    for location in &candidates {
        let unusable = |reason: String, hint| MissingSkill::Unusable {
            file: location.to_string(),
            reason,
            hint,
        };
        match read_text(reader, location) {
            Ok(Some(text)) => {
                let hint = "a SKILL.md is front matter between two `---` lines, then instructions";
                let file = SkillFile::parse(&text).map_err(|it| unusable(it.to_string(), hint))?;
                return Ok((reader.path_of(location), file));
            }
            Ok(None) => {}
            Err(error @ shepherd_policy::ReadError::Other(_)) => {
                unreadable.get_or_insert(unusable(error.to_string(), error.hint()));
            }
            Err(error) => return Err(unusable(error.to_string(), error.hint())),
        }
    }
    Err(unreadable.unwrap_or_else(|| MissingSkill::NotFound {
        skill: skill.to_string(),
        looked_for: match skill {
            Skill::At(_) => candidates.iter().map(ToString::to_string).collect(),
            Skill::Installed(name) => format!(
                "{name}/SKILL.md under {}, in the repository and at home",
                SKILL_FOLDERS.join(", ")
            ),
        },
    }))
}

fn candidates(skill: &Skill) -> Vec<Location> {
    match skill {
        Skill::At(file) if file.path().ends_with(".md") => vec![file.clone()],
        Skill::At(folder) => {
            vec![folder.with_path(format!("{}/SKILL.md", folder.path().trim_end_matches('/')))]
        }
        Skill::Installed(name) => {
            let paths = SKILL_FOLDERS.map(|folder| format!("{folder}/{name}/SKILL.md"));
            let at_home = paths.clone().map(|path| Location::Personal(format!("~/{path}")));
            paths.map(Location::Repository).into_iter().chain(at_home).collect()
        }
    }
}
