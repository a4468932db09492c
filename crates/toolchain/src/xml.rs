//! A small XML document as a tree.

use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

/// Dropping a tree, or walking it, takes stack for each level.
const DEEPEST: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct Element {
    /// Without its namespace.
    pub name: String,
    pub text: String,
    pub children: Vec<Element>,
    attributes: Vec<(String, String)>,
}

impl Element {
    /// The document's root. `None` if it is malformed or cut short.
    pub(crate) fn parse(xml: &str) -> Option<Self> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut open: Vec<Self> = Vec::new();
        loop {
            let text = match reader.read_event().ok()? {
                Event::Start(tag) if open.len() < DEEPEST => {
                    open.push(Self::opened_by(&tag));
                    continue;
                }
                Event::End(_) => {
                    let closed = open.pop()?;
                    let Some(parent) = open.last_mut() else { return Some(closed) };
                    parent.children.push(closed);
                    continue;
                }
                Event::Start(_) | Event::Eof => return None,
                Event::Text(text) => text.decode().ok()?.into_owned(),
                Event::CData(text) => text.decode().ok()?.into_owned(),
                Event::GeneralRef(name) => unescaped(&format!("&{};", name.decode().ok()?)),
                _ => continue,
            };
            if let Some(element) = open.last_mut() {
                element.text += &text;
            }
        }
    }

    fn opened_by(tag: &BytesStart) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut attributes = tag.attributes();
        // Looking for repeated names takes quadratic time.
        let attributes = attributes.with_checks(false).map_while(Result::ok);
        Self {
            name: text(tag.local_name().as_ref()),
            attributes: attributes
                .map(|it| (text(it.key.0), unescaped(&text(&it.value))))
                .collect(),
            ..Self::default()
        }
    }

    /// Empty if there is none.
    pub(crate) fn attribute(&self, name: &str) -> &str {
        self.attributes.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    /// The elements that a path such as `modules/module` leads to.
    pub(crate) fn all(&self, path: &str) -> Vec<&Self> {
        path.split('/').fold(vec![self], |found, name| {
            found.into_iter().flat_map(|it| &it.children).filter(|it| it.name == name).collect()
        })
    }

    /// The trimmed text of each of those.
    pub(crate) fn texts(&self, path: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.all(path).into_iter().map(|it| it.text.trim())
    }
}

/// An entity that XML does not define stays as it is.
pub(crate) fn unescaped(text: &str) -> String {
    unescape(text).map_or_else(|_| text.to_owned(), Into::into)
}
