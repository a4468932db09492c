//! Maven's and MSBuild's XML.

use std::ops::Range;

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{Entry, Kind, News};

/// Deeper than any build file, and shallow enough to recurse over.
const DEEPEST: usize = 64;
/// Text about the package, directly in `<project>` or in a `<PropertyGroup>`.
const METADATA: [&str; 7] = [
    "version",
    "description",
    "url",
    "Version",
    "VersionPrefix",
    "Description",
    "PackageReleaseNotes",
];
const REFERENCES: [&str; 4] =
    ["PackageReference", "PackageVersion", "ProjectReference", "Reference"];
const ITEMS: [&str; 6] =
    ["Compile", "ClCompile", "ClInclude", "None", "Content", "EmbeddedResource"];

#[derive(Default)]
struct Element {
    name: String,
    attributes: Vec<(String, String)>,
    text: String,
    children: Vec<Element>,
    bytes: Range<usize>,
}

impl Element {
    /// Its attributes and its children, which MSBuild treats alike.
    fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        let attributes =
            self.attributes.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        attributes.chain(self.children.iter().map(|it| (it.name.as_str(), it.text.as_str())))
    }

    fn has_only(&self, names: &[&str]) -> bool {
        self.fields().all(|(name, _)| names.contains(&name))
    }

    /// All that it says, but for its version.
    fn identity(&self) -> String {
        let attributes = self.attributes.iter().filter(|(name, _)| name != "Version");
        let children = self.children.iter().filter(|it| !it.name.eq_ignore_ascii_case("version"));
        let parts = attributes.map(|(name, value)| format!("{name}={value}"));
        parts
            .chain(children.map(Self::identity))
            .chain([self.text.clone()])
            .collect::<Vec<_>>()
            .join(" ")
    }
}

pub(super) fn read(text: &str, news: &News) -> Option<Vec<Entry>> {
    let mut entries = Vec::new();
    Flattener { source: text, news, entries: &mut entries }.element(&parse(text)?, &[]);
    Some(entries)
}

struct Flattener<'a> {
    source: &'a str,
    news: &'a News<'a>,
    entries: &'a mut Vec<Entry>,
}

impl Flattener<'_> {
    fn element(&mut self, element: &Element, above: &[&str]) {
        let name = element.name.as_str();
        let mut push = |kind, text: String| {
            self.entries.push(Entry::new(kind, text, element.bytes.clone()));
        };
        let path = element.fields().find(|(name, _)| matches!(*name, "Include" | "Update"));
        let path = path.map(|(_, path)| path.replace('\\', "/")).unwrap_or_default();
        match above {
            ["", "project"] | [.., "PropertyGroup"] if METADATA.contains(&name) => {}
            ["", "project", "dependencies"]
            | ["", "project", "dependencyManagement", "dependencies"]
                if element.has_only(&[
                    "groupId",
                    "artifactId",
                    "version",
                    "scope",
                    "type",
                    "optional",
                    "classifier",
                ]) =>
            {
                push(Kind::Dependency, element.identity());
            }
            ["", "project", "properties"] if is_dependency_version(self.source, name) => {
                push(Kind::Dependency, name.to_owned());
            }
            [.., "ItemGroup"]
                if REFERENCES.contains(&name)
                    && element.has_only(&[
                        "Include",
                        "Version",
                        "PrivateAssets",
                        "IncludeAssets",
                    ]) =>
            {
                push(Kind::Dependency, element.identity());
            }
            [.., "ItemGroup"]
                if ITEMS.contains(&name)
                    && element.has_only(&[
                        "Include",
                        "Update",
                        "Link",
                        "CopyToOutputDirectory",
                    ])
                    && super::is_plain_path(&path) =>
            {
                let side = self.news.side_of(&path).unwrap_or_else(|| self.news.side_of_owner(""));
                push(Kind::Listed(side), format!("{name} {path}"));
            }
            _ => {
                // A group with no condition means nothing in itself.
                let is_group =
                    matches!(name, "ItemGroup" | "PropertyGroup" | "dependencies" | "properties")
                        && above.len() == 2
                        && element.attributes.is_empty();
                let start = element.bytes.start..element.bytes.start;
                let head =
                    format!("{}/{name} {:?} {}", above.join("/"), element.attributes, element.text);
                self.entries.extend((!is_group).then(|| Entry::new(Kind::Setting, head, start)));
                let within = [above, &[name]].concat();
                element.children.iter().for_each(|child| self.element(child, &within));
                let end = element.bytes.end..element.bytes.end;
                self.entries.extend((!is_group).then(|| Entry::new(Kind::Setting, "/", end)));
            }
        }
    }
}

/// Whether the Maven property `name` is used, and only as the version of dependencies.
fn is_dependency_version(pom: &str, name: &str) -> bool {
    let usage = format!("${{{name}}}");
    let mut places = pom.match_indices(&usage).map(|(at, _)| &pom[..at]).peekable();
    places.peek().is_some()
        && places.all(|before| {
            before.ends_with("<version>")
                && before.rfind("<dependency>") > before.rfind("</dependency>")
        })
}

/// The document, as an element with no name.
fn parse(text: &str) -> Option<Element> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut open = vec![Element::default()];
    loop {
        let start = usize::try_from(reader.buffer_position()).ok()?;
        let event = reader.read_event().ok()?;
        let end = usize::try_from(reader.buffer_position()).ok()?;
        match event {
            Event::Start(_) if open.len() > DEEPEST => return None,
            Event::Start(tag) => open.push(started(&tag, start)?),
            Event::End(_) => {
                let mut element = open.pop()?;
                element.bytes.end = end;
                open.last_mut()?.children.push(element);
            }
            Event::Eof => return open.pop().filter(|_| open.is_empty()),
            Event::Comment(_) | Event::Decl(_) => {}
            _ => open.last_mut()?.text += text.get(start..end)?.trim(),
        }
    }
}

fn started(tag: &BytesStart, start: usize) -> Option<Element> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let attributes =
        tag.attributes().map(|it| it.ok().map(|it| (text(it.key.as_ref()), text(&it.value))));
    Some(Element {
        name: text(tag.name().as_ref()),
        attributes: attributes.collect::<Option<_>>()?,
        bytes: start..start,
        ..Element::default()
    })
}
