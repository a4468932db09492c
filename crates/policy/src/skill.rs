//! A SKILL.md: front matter, then the lens's instructions.

use serde::Deserialize;
use shepherd_text::one_line;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SkillFile {
    /// On one line.
    pub description: Option<String>,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SkillError {
    #[error("its front matter is not closed by a `---` line")]
    Unclosed,
    #[error("it holds no instructions")]
    Empty,
}

#[derive(Deserialize)]
struct FrontMatter {
    description: Option<String>,
}

impl SkillFile {
    pub fn parse(text: &str) -> Result<Self, SkillError> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines: Vec<&str> = text.trim_start().lines().collect();
        let is_fence = |line: &&str| line.trim_end() == "---";
        let (front, body) = match lines.split_first() {
            Some((first, rest)) if is_fence(first) => {
                let end = rest.iter().position(is_fence).ok_or(SkillError::Unclosed)?;
                let (front, fence_and_body) = rest.split_at(end);
                (front, fence_and_body.get(1..).unwrap_or_default())
            }
            _ => (&[][..], &lines[..]),
        };
        let body = body.join("\n").trim().to_owned();
        if body.is_empty() {
            return Err(SkillError::Empty);
        }
        Ok(Self { description: description(front), body })
    }
}

fn description(front: &[&str]) -> Option<String> {
    let text = match serde_saphyr::from_str::<FrontMatter>(&front.join("\n")) {
        Ok(front) => front.description?,
        // Skills written for other agents often hold an unquoted `: `, which those accept.
        Err(_) => front.iter().find_map(|line| line.strip_prefix("description:"))?.to_owned(),
    };
    let line = one_line(&text);
    (!line.is_empty()).then_some(line)
}
