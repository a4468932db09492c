//! The clouds that resell models: where each is, from the variables that its SDK reads, and how
//! they rename a model.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use shepherd_text::pattern;

use crate::SetupError;
use crate::address::BaseUrl;

/// Bedrock's region and maker before a name, and its or Vertex's version after it.
static AFFIXES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:[a-z-]+\.)?(?:anthropic|openai)\.|-v[0-9]+(?::[0-9a-z]+)*$|@[0-9a-z]+$")
});

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Cloud {
    Bedrock,
    Vertex,
    Azure,
    Foundry,
}

impl Cloud {
    pub(crate) fn url(
        self,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<BaseUrl, SetupError> {
        let unset = |name: &str| SetupError::invalid(name, "not set", &format!("export {name}"));
        // It becomes part of the host that gets the key.
        let word = |name: &str| match variable(name).ok_or_else(|| unset(name))? {
            word if word.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-') => Ok(word),
            _ => Err(SetupError::invalid(name, "not a name", "use only letters, digits and `-`")),
        };
        let given_or = |name: &str, usual: &dyn Fn() -> Result<String, SetupError>, path: &str| {
            let base = variable(name).map_or_else(usual, Ok)?;
            BaseUrl::parse(
                &format!("{}{path}", base.trim_end_matches('/').trim_end_matches(path)),
                name,
            )
        };
        match self {
            Self::Bedrock => {
                let is_older =
                    variable("AWS_REGION").is_none() && variable("AWS_DEFAULT_REGION").is_some();
                let region = || word(if is_older { "AWS_DEFAULT_REGION" } else { "AWS_REGION" });
                let usual =
                    || Ok(format!("https://bedrock-mantle.{}.api.aws/anthropic", region()?));
                given_or("ANTHROPIC_BEDROCK_MANTLE_BASE_URL", &usual, "")
            }
            Self::Vertex => {
                let (project, region) =
                    (word("ANTHROPIC_VERTEX_PROJECT_ID")?, word("CLOUD_ML_REGION")?);
                let host = match region.as_str() {
                    "global" => "aiplatform".to_owned(),
                    "us" | "eu" => format!("aiplatform.{region}.rep"),
                    _ => format!("{region}-aiplatform"),
                };
                let usual = || Ok(format!("https://{host}.googleapis.com/v1"));
                let path = format!("/projects/{project}/locations/{region}");
                given_or("ANTHROPIC_VERTEX_BASE_URL", &usual, &path)
            }
            Self::Azure => {
                let name = "AZURE_OPENAI_ENDPOINT";
                let given = variable(name).ok_or_else(|| unset(name))?;
                // The portal also shows a deployment's whole address, which is for an older API.
                let resource = given.split('?').next().and_then(|it| it.split("/openai/").next());
                let resource =
                    resource.unwrap_or_default().trim_end_matches('/').trim_end_matches("/openai");
                BaseUrl::parse(&format!("{resource}/openai/v1"), name)
            }
            Self::Foundry => {
                let resource = || word("ANTHROPIC_FOUNDRY_RESOURCE");
                let usual =
                    || Ok(format!("https://{}.services.ai.azure.com/anthropic", resource()?));
                given_or("ANTHROPIC_FOUNDRY_BASE_URL", &usual, "")
            }
        }
    }
}

/// The maker's name for a model, if `name` is a cloud's id for it.
pub(crate) fn makers_name(name: &str) -> Option<String> {
    Some(AFFIXES.replace_all(name, "").into_owned()).filter(|plain| plain != name)
}
