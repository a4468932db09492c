//! Examples in documentation that are run as tests: rustdoc's and Python's `doctest`.

use super::{Certainty, Role, Setting, Skip, Suite, lines};
use crate::syntax::Shape;
use crate::{calls, identifiers, is_code};

pub(crate) fn read_rust<'a>(suite: &mut Suite<'a>, source: &'a str) {
    let mut open: Option<(Shape, Vec<Shape>)> = None;
    for line in lines(source) {
        let text = line.text.trim_start();
        let Some(content) = text.strip_prefix("///").or_else(|| text.strip_prefix("//!")) else {
            open = None;
            continue;
        };
        if !content.trim_start().starts_with("```") {
            if let Some((_, code)) =
                open.as_mut().filter(|_| is_code(content.trim().trim_start_matches("# ")))
            {
                let start = line.range().end - content.len();
                code.push(Shape::leaf("line", content, start, line.line));
            }
        } else if let Some((fence, code)) = open.take() {
            let is_run =
                identifiers(fence.text).all(|tag| tag == "rust" || tag.starts_with("edition"));
            let skip = (!is_run).then(|| Skip::at(&fence, Certainty::Always));
            if code.iter().any(calls::is_assertion) {
                push(suite, code, source, skip);
            }
        } else {
            open = Some((line, Vec::new()));
        }
    }
}

pub(crate) fn read_python<'a>(suite: &mut Suite<'a>, source: &'a str) {
    let mut code = Vec::new();
    for line in lines(source) {
        let text = line.text.trim_start();
        if matches!(text, "" | "\"\"\"" | "'''") {
            push(suite, std::mem::take(&mut code), source, None);
        } else if text.starts_with(">>> ") || !code.is_empty() {
            let ends_docstring = text.ends_with("\"\"\"");
            code.push(line);
            if ends_docstring {
                push(suite, std::mem::take(&mut code), source, None);
            }
        }
    }
}

fn push<'a>(suite: &mut Suite<'a>, code: Vec<Shape<'a>>, source: &'a str, skip: Option<Skip>) {
    if let Some(code) = Shape::spanning("lines", code, source) {
        suite.push(Role::Example, "", code, &Setting::default().with(skip));
    }
}
