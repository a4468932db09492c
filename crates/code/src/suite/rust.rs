//! Rust: `#[test]` and its relatives, `#[cfg(test)]` items, and macros that declare tests.

use super::{Certainty, Region, Role, Setting, Skip, Suite, headed, name_of};
use crate::syntax::Shape;
use crate::{calls, identifiers};

pub(super) fn read<'a>(suite: &mut Suite<'a>, root: &Shape<'a>, source: &'a str, is_test: bool) {
    Reader { suite, source }.items(root, &Setting::default(), is_test);
}

struct Reader<'s, 'a> {
    suite: &'s mut Suite<'a>,
    source: &'a str,
}

impl<'a> Reader<'_, 'a> {
    fn items(&mut self, list: &Shape<'a>, setting: &Setting, in_tests: bool) {
        let inner = || list.parts.iter().filter(|part| part.kind == "inner_attribute_item");
        let setting = setting.with(inner().filter_map(skip_of));
        let in_tests = in_tests || inner().any(is_test_only);
        for run in list.parts.split_inclusive(|part| part.kind != "attribute_item") {
            if let [attributes @ .., item] = run
                && !item.kind.ends_with("attribute_item")
            {
                self.item(attributes, item, &setting, in_tests);
            }
        }
    }

    fn item(
        &mut self,
        attributes: &[Shape<'a>],
        item: &Shape<'a>,
        outer: &Setting,
        in_tests: bool,
    ) {
        let macro_test = macro_test_name(item, in_tests);
        let is_test = macro_test.is_some() || attributes.iter().any(is_test_attribute);
        let is_test_code = in_tests || is_test || attributes.iter().any(is_test_only);
        if is_test_code && !in_tests {
            let start = attributes.first().unwrap_or(item).start;
            let region = Region { scope: outer.scope.clone(), bytes: start..item.range().end };
            self.suite.regions.push(region);
        }
        let setting = outer.with(attributes.iter().filter_map(skip_of));
        let marks = attributes.iter().filter(|it| skip_of(it).is_none() && !is_inert(it));
        let marks: Vec<_> = marks.cloned().collect();
        let name = name_of(item);
        match (item.kind, item.get("body")) {
            ("mod_item" | "impl_item", Some(body)) => {
                let header = self.source.get(item.start..body.start).unwrap_or_default();
                let name = if name.is_empty() { header.trim() } else { name };
                self.items(body, &setting.inside(name), is_test_code);
            }
            _ if !is_test_code => {}
            ("mod_item", None) => {
                self.suite.push(Role::Module, name, headed(item, marks, &[]), &setting);
            }
            ("use_declaration" | "extern_crate_declaration", _) => {
                self.suite.push(Role::Import, "", item.clone(), &setting);
            }
            (_, body) if is_test => {
                let setting = setting.with(body.map(Skip::within).unwrap_or_default());
                let code = headed(item, marks, &["name"]);
                self.suite.push(Role::Test, macro_test.unwrap_or(name), code, &setting);
            }
            _ => self.suite.push(Role::Support, name, headed(item, marks, &[]), &setting),
        }
    }
}

/// The first test's name, if `item` is a macro call such as `proptest! {…}` or `rgtest!(name, …)`.
fn macro_test_name<'a>(item: &Shape<'a>, in_tests: bool) -> Option<&'a str> {
    let call = if item.kind == "expression_statement" { item.parts.first()? } else { item };
    let name = *calls::callee(call).last()?;
    let input = call.parts.last()?.text;
    let mut words = identifiers(input);
    if input.contains("#[test]") {
        words.skip_while(|word| *word != "fn").nth(1)
    } else {
        words.next().filter(|_| in_tests && name.contains("test"))
    }
}

fn is_test_attribute(attribute: &Shape) -> bool {
    let name = calls::mark_name(attribute);
    matches!(name, "test" | "rstest" | "proptest" | "quickcheck" | "test_case" | "test_matrix")
        || name.ends_with("_test")
}

fn is_test_only(attribute: &Shape) -> bool {
    let text = attribute.compact();
    let condition = text.trim_start_matches(['#', '!', '[']);
    condition == "cfg(test)]"
        || (condition.starts_with("cfg(all(")
            && ["all(test,", ",test,", ",test))"].iter().any(|test| condition.contains(test)))
}

fn skip_of(attribute: &Shape) -> Option<Skip> {
    let text = attribute.compact();
    let has = |word| identifiers(&text).any(|it| it == word);
    let certainty = match calls::mark_name(attribute) {
        "ignore" => Certainty::Always,
        "cfg" if text.ends_with("cfg(test)]") || text.contains("cfg(any(test") => return None,
        "cfg"
            if ["any()", "(false)", "(FALSE)", "not(test)"].iter().any(|it| text.contains(it)) =>
        {
            Certainty::Always
        }
        "cfg" => Certainty::Sometimes,
        "cfg_attr" if has("ignore") => Certainty::Sometimes,
        _ => return None,
    };
    Some(Skip::at(attribute, certainty))
}

/// Whether an attribute has no bearing on what a test checks.
fn is_inert(attribute: &Shape) -> bool {
    matches!(
        calls::mark_name(attribute),
        "cfg" | "allow" | "expect" | "warn" | "deny" | "doc" | "skip" | "inline" | "track_caller"
    )
}
