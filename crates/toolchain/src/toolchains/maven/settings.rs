//! Copies of the user's Maven settings that hold only what is known to be no secret.

use std::path::PathBuf;
use std::sync::LazyLock;

use quick_xml::escape::escape;
use regex::Regex;
use shepherd_exec::credentials;
use shepherd_text::pattern;

use crate::xml::Element;

/// Offline, Maven uses a package only if it still knows the repository or mirror that it came from.
const SETTINGS: &[&str] = &[
    "activeProfiles/activeProfile",
    "mirrors/mirror/id",
    "mirrors/mirror/mirrorOf",
    "mirrors/mirror/url",
    "mirrors/mirror/blocked",
    "pluginGroups/pluginGroup",
    "profiles/profile/id",
    "profiles/profile/activation/activeByDefault",
    "profiles/profile/repositories/repository/id",
    "profiles/profile/repositories/repository/url",
    "profiles/profile/pluginRepositories/pluginRepository/id",
    "profiles/profile/pluginRepositories/pluginRepository/url",
];
const JDK_HOME: &str = "toolchain/configuration/jdkHome";
const TOOLCHAINS: &[&str] = &[
    "toolchain/type",
    "toolchain/provides/id",
    "toolchain/provides/vendor",
    "toolchain/provides/version",
    JDK_HOME,
];

pub(super) struct Settings {
    pub text: String,
    /// The local repository, as it is written.
    pub repository: Option<String>,
}

impl Settings {
    /// Offline, Maven knows a repository by its id. The path of its address may hold a token.
    pub(super) fn for_network(self, has_network: bool) -> Self {
        static URL: LazyLock<Regex> =
            LazyLock::new(|| pattern("<url>(https?://[^/<]*)[^<]*</url>"));
        match has_network {
            true => self,
            false => {
                Self { text: URL.replace_all(&self.text, "<url>$1</url>").into_owned(), ..self }
            }
        }
    }

    pub(super) fn parse(original: &str) -> Self {
        let root = Element::parse(original).unwrap_or_default();
        Self {
            text: format!("<settings>{}</settings>\n", only(&root, SETTINGS)),
            repository: root.texts("localRepository").next().map(str::to_owned),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self::parse("")
    }
}

/// A copy of `toolchains.xml`, and the JDKs that it names.
pub(super) fn toolchains(original: &str) -> (String, Vec<PathBuf>) {
    let root = Element::parse(original).unwrap_or_default();
    let text = format!("<toolchains>{}</toolchains>\n", only(&root, TOOLCHAINS));
    (text, root.texts(JDK_HOME).map(PathBuf::from).collect())
}

/// The XML of what `paths` lead to from `parent`.
fn only(parent: &Element, paths: &[&str]) -> String {
    let copy = |child: &Element| {
        let name = child.name.as_str();
        let below = paths.iter().filter_map(|path| path.strip_prefix(name)?.strip_prefix('/'));
        let inner = if paths.contains(&name) {
            let without_query = child.text.trim().split('?').next().unwrap_or_default();
            escape(credentials::remove_from_urls(without_query)).into_owned()
        } else {
            only(child, &Vec::from_iter(below))
        };
        (!inner.is_empty()).then(|| format!("<{name}>{inner}</{name}>"))
    };
    parent.children.iter().filter_map(copy).collect()
}

#[cfg(test)]
mod tests {
    use shepherd_fuzz::{Inputs, parts, target};

    use super::*;

    const USERS: &str = "<?xml version='1.0'?><settings xmlns='urn:maven'>
        <!-- <password>hunter2</password> -->
        <localRepository>${user.home}/repo</localRepository>
        <servers><server><id>corp</id><password>hunter2</password></server></servers>
        <proxies><proxy><password>hunter2</password></proxy></proxies>
        <mirrors><mirror><id>a&amp;b</id><url>https://me:hunter2@corp/m2?key=hunter2</url></mirror></mirrors>
        <profiles><profile><id>p</id><properties><sonar.login>hunter2</sonar.login></properties></profile></profiles>
        </settings>";

    #[test]
    fn settings_keep_their_repositories_and_lose_everything_else() {
        let settings = Settings::parse(USERS);
        assert_eq!(settings.repository.as_deref(), Some("${user.home}/repo"));
        assert_eq!(
            settings.text,
            "<settings><mirrors><mirror><id>a&amp;b</id><url>https://corp/m2</url></mirror></mirrors>\
             <profiles><profile><id>p</id></profile></profiles></settings>\n"
        );
        assert!(settings.for_network(false).text.contains("<url>https://corp</url>"));
        assert_eq!(Settings::parse(&USERS[..300]).text, "<settings></settings>\n");
    }

    target!(
        fuzz_maven_settings,
        |input| {
            let [text] = parts(input);
            let copy = Element::parse(&Settings::parse(&text.to_string()).text).unwrap();
            assert!(copy.all("servers").is_empty() && copy.all("proxies").is_empty());
            assert!(copy.all("profiles/profile/properties").is_empty());
        },
        Inputs {
            seeds: &[USERS],
            words: &["<a>", "</a>", "<id>", "<![CDATA[<servers>]]>", "&lt;", "&x;", "é", "\""],
        }
    );
}
