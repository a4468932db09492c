//! Go: what `go test` runs.

use shepherd_repo::RepoPath;

use super::{Certainty, Role, Setting, Skip, Suite, headed, lines, name_of};
use crate::syntax::Shape;
use crate::{identifiers, paths};

pub(super) fn read<'a>(suite: &mut Suite<'a>, root: &Shape<'a>, path: &RepoPath, source: &'a str) {
    let header = lines(source).take_while(|line| !line.text.starts_with("package "));
    let constraints = header
        .filter(|line| line.text.starts_with("//go:build") || line.text.starts_with("// +build"));
    let constraints = constraints.map(|line| {
        let is_never = identifiers(line.text).any(|tag| tag == "ignore");
        Skip::at(&line, if is_never { Certainty::Always } else { Certainty::Sometimes })
    });
    let is_built = paths::is_named_as_test(path) && !path.file_name().starts_with(['_', '.']);
    let setting = Setting::default().with(constraints.chain((!is_built).then(Skip::by_file_name)));
    for item in root.parts.iter() {
        let name = name_of(item);
        match item.kind {
            "package_clause" => {}
            "import_declaration" => suite.push(Role::Import, "", item.clone(), &setting),
            "function_declaration" | "method_declaration" => {
                let receiver = item.get("receiver").and_then(|it| identifiers(it.text).last());
                let setting = receiver.map_or_else(|| setting.clone(), |it| setting.inside(it));
                let setting = setting.with(item.get("body").map(Skip::within).unwrap_or_default());
                let role = if is_test(name) { Role::Test } else { Role::Support };
                let output = expected_output(item).into_iter().collect();
                suite.push(role, name, headed(item, output, &["name"]), &setting);
            }
            "type_declaration" => {
                let name = item.parts.last().map_or("", name_of);
                suite.push(Role::Support, name, item.clone(), &setting);
            }
            _ => suite.push_support(item, &setting),
        }
    }
}

fn is_test(name: &str) -> bool {
    let rest = ["Test", "Fuzz", "Example"].iter().find_map(|start| name.strip_prefix(start));
    name != "TestMain" && rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

/// An example's expectation is the comment that ends it.
fn expected_output<'a>(function: &Shape<'a>) -> Option<Shape<'a>> {
    let text = Some(function.text).filter(|_| name_of(function).starts_with("Example"))?;
    let at = text.rfind("// Output:").or_else(|| text.rfind("// Unordered output:"))?;
    let comment = text[at..].trim_end_matches('}').trim_end();
    Some(Shape::leaf("output", comment, function.start + at, function.line))
}
