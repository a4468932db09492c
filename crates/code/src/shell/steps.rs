//! Rewrites a script that stops at its first failure into one that takes every step.

use std::ops::Range;

use tree_sitter::{Node, Parser};

use super::MAX_DEPTH;

/// Starts the line that [`Steps::script`] prints for each step that fails.
pub const FAILED_STEP: &str = "this step failed: ";

/// These check nothing themselves, and what follows them may rely on them.
const PREPARING: [&str; 9] = ["cd", "pushd", "popd", "set", "source", ".", "echo", "exit", "mkdir"];

/// A script in which no `&&` keeps a step from running.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Steps {
    text: String,
    /// How many commands may check something. A loop counts as several.
    pub count: usize,
}

/// Gives the text that a command stands for, as with `npm run lint`, from the command's words.
type Expand<'a> = &'a dyn Fn(&[&str]) -> Option<Steps>;

impl Steps {
    /// `None` if `source` does not parse.
    pub fn of(source: &str, expand: Expand) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let tree = parser.parse(source, None).filter(|tree| !tree.root_node().has_error())?;
        let mut rewriter = Rewriter { source, expand, edits: Vec::new(), count: 0 };
        let root = tree.root_node();
        let mut statements: Vec<_> = root.named_children(&mut root.walk()).collect();
        statements.retain(|node| node.kind() != "comment");
        // Under `-e`, an earlier chain that stops fails nothing, so it is only a condition.
        if let Some(last) = statements.last() {
            rewriter.unchain(*last);
        }
        rewriter.visit(root, 0);
        let mut text = source.to_owned();
        rewriter.edits.sort_by_key(|(range, _)| (range.start, range.end));
        rewriter.edits.iter().rev().for_each(|(range, new)| text.replace_range(range.clone(), new));
        Some(Self { text, count: rewriter.count })
    }

    /// The `parts` one after another in a subshell, after `set_up`. As under `sh -c`, only the
    /// last command of each can fail it.
    pub fn in_turn(set_up: &str, parts: Vec<(String, Self)>) -> Self {
        let count = parts.iter().map(|(_, part)| part.count).sum();
        let parts =
            parts.iter().map(|(name, part)| format!("(\n{}\n) || {}\n", part.text, said(name)));
        Self { text: format!("(trap - ERR; {set_up}\n{})", String::from_iter(parts)), count }
    }

    /// For bash. It always fails, so only what it prints tells one run from another.
    pub fn script(&self) -> String {
        let on_error = format!(r#"printf '\n%s\n' "{FAILED_STEP}$BASH_COMMAND""#);
        format!("set +e -E; trap {} ERR; trap 'exit 1' EXIT\n{}", quoted(&on_error), self.text)
    }
}

struct Rewriter<'a> {
    source: &'a str,
    expand: Expand<'a>,
    edits: Vec<(Range<usize>, String)>,
    count: usize,
}

impl<'a> Rewriter<'a> {
    fn text(&self, node: Node) -> &'a str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn is_preparing(&self, node: Node) -> bool {
        let redirected = node.child_by_field_name("body").filter(|body| body.kind() == "command");
        let node = redirected.unwrap_or(node);
        let name = node.child_by_field_name("name").map(|name| self.text(name));
        matches!(node.kind(), "declaration_command" | "variable_assignment" | "unset_command")
            || name.is_some_and(|name| PREPARING.contains(&name))
    }

    /// A chain with an `||` chooses between its links, and stays as it is.
    fn unchain(&mut self, statement: Node) {
        let (mut operators, mut pending) = (Vec::new(), vec![statement]);
        while let Some(node) = pending.pop() {
            match node.kind() {
                "&&" => operators.push(node),
                "||" => return,
                // The grammar files a chain under the redirect or the pipe of its last link.
                "list" | "pipeline" | "redirected_statement" => {
                    pending.extend(node.children(&mut node.walk()));
                }
                _ => {}
            }
        }
        for operator in operators {
            let Some(link) = operator.prev_named_sibling().map(last_link) else { continue };
            let otherwise =
                if self.is_preparing(link) { "exit".to_owned() } else { said(self.text(link)) };
            self.edits.push((operator.byte_range(), format!("|| {otherwise};")));
        }
        // Bash does not take a negated command's failure for an error.
        let last = last_link(statement);
        if last.kind() == "negated_command" {
            let end = last.end_byte();
            self.edits.push((end..end, format!(" || {}", said(self.text(last)))));
        }
    }

    fn visit(&mut self, node: Node, depth: usize) {
        if depth > MAX_DEPTH || self.is_preparing(node) {
            return;
        }
        if node.kind() == "command" {
            let words: Vec<_> = self.text(node).split_whitespace().collect();
            let steps = (self.expand)(&words);
            self.count += steps.as_ref().map_or(1, |steps| steps.count);
            self.edits.extend(steps.map(|steps| (node.byte_range(), steps.text)));
            return;
        }
        self.count += usize::from(matches!(node.kind(), "do_group" | "test_command"));
        // The later parts of a pipe run whatever becomes of the first.
        let most = if node.kind() == "pipeline" { 1 } else { usize::MAX };
        for child in node.named_children(&mut node.walk()).take(most) {
            self.visit(child, depth + 1);
        }
    }
}

fn last_link(mut node: Node) -> Node {
    while let Some(last) =
        node.named_children(&mut node.walk()).last().filter(|_| node.kind() == "list")
    {
        node = last;
    }
    node
}

fn said(step: &str) -> String {
    let step = step.lines().next().unwrap_or_default();
    format!(r"printf '\n%s\n' {}", quoted(&format!("{FAILED_STEP}{step}")))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many steps there are, and what they print.
    fn run(source: &str) -> (usize, String) {
        let expand = |words: &[&str]| {
            let inner = Steps::of("false && echo $X; false", &|_| None)?;
            (words == ["both"]).then(|| Steps::in_turn("X=in", vec![("both".into(), inner)]))
        };
        let steps = Steps::of(source, &expand).unwrap();
        let mut bash = std::process::Command::new("bash");
        let script = format!("set -eo pipefail; {}", steps.script());
        let ran = bash.env_clear().args(["-c", &script]).output().unwrap();
        assert_eq!(ran.status.code(), Some(1), "{script}");
        let printed = String::from_utf8(ran.stdout).unwrap().replace(FAILED_STEP, "!");
        (steps.count, Vec::from_iter(printed.lines().filter(|it| !it.is_empty())).join(", "))
    }

    #[test]
    fn every_step_runs_and_each_that_fails_is_named() {
        for (source, count, printed) in [
            ("false\ntest a = b; echo end", 2, "!false, !test a = b, end"),
            ("false &&\n  true && test '' # why", 3, "!false, !test ''"),
            ("false && true 2>&1 | cat", 2, "!false"),
            ("! true && ! true", 2, "!! true, !! true"),
            ("for x in 1 2; do false; done", 2, "!false, !false"),
            ("both && echo end", 2, "!both, end"),
            ("cd / && true | cat", 1, ""),
        ] {
            assert_eq!(run(source), (count, printed.to_owned()), "{source}");
        }
    }

    #[test]
    fn a_condition_a_choice_and_a_failed_cd_still_hold_back_what_follows() {
        for source in
            ["false && echo no; true", "false && echo no || true", "cd /no/such 2>&- && echo no"]
        {
            assert_eq!(run(source).1, "", "{source}");
        }
    }
}
