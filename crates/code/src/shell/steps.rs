//! Rewrites a script that stops at its first failure into one that takes every step, and tells
//! from its output how each of them did.

use tree_sitter::{Node, Parser};

const STARTED: &str = "[shepherd] step: ";
const FAILED: &str = "[shepherd] failed with ";
/// Ends the name of a step that has a chain inside it.
const UNSPLIT: &str = " [a chain]";
/// Groups nested deeper are one step.
const DEEPEST: usize = 8;

/// These check nothing themselves.
const PREPARING: [&str; 9] = ["cd", "pushd", "popd", "set", "source", ".", "echo", "exit", "mkdir"];

/// A script in which no failure keeps a later step from running.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Steps {
    text: String,
    /// How many commands may check something. A loop or `make` counts as several.
    pub count: usize,
}

/// Gives the steps that a command stands for, as with `npm run lint`, from the command's words.
type Expand<'a> = &'a dyn Fn(&[&str]) -> Option<Steps>;

impl Steps {
    /// `None` if `source` does not parse.
    pub fn of(source: &str, expand: Expand) -> Option<Self> {
        Self::nested(source, expand, 0)
    }

    fn nested(source: &str, expand: Expand, depth: usize) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let tree = parser.parse(source, None).filter(|tree| !tree.root_node().has_error())?;
        let root = tree.root_node();
        let mut statements: Vec<_> = root.named_children(&mut root.walk()).collect();
        statements.retain(|node| node.kind() != "comment");
        let mut steps = Self::default();
        for (index, statement) in statements.iter().enumerate() {
            // Under `-e`, an earlier chain that stops fails nothing, so it is only a condition.
            let is_last = index + 1 == statements.len();
            let links =
                if is_last && depth < DEEPEST { links(*statement, source) } else { Vec::new() };
            if links.len() < 2 {
                steps.push(Self::one(*statement, source, expand, depth, is_last)?);
                continue;
            }
            for link in links {
                steps.push(Self::nested(link, expand, depth + 1)?);
            }
        }
        Some(steps)
    }

    fn one(node: Node, source: &str, expand: Expand, depth: usize, is_last: bool) -> Option<Self> {
        let text = source.get(node.byte_range())?;
        if node.next_sibling().is_some_and(|next| next.kind() == "&") {
            return Some(Self { text: format!("{text} &\n"), count: 0 });
        }
        if node.kind() == "subshell" && depth < DEEPEST {
            let inner = Self::nested(text.get(1..text.len() - 1)?, expand, depth + 1)?;
            return Some(Self { text: format!("(:\n{})\n", inner.text), ..inner });
        }
        let name = node.child_by_field_name("name").filter(|_| node.kind() == "command");
        if let Some((variables, command)) =
            name.and_then(|name| text.split_at_checked(name.start_byte() - node.start_byte()))
            && let Some(inner) = expand(&Vec::from_iter(command.split_whitespace()))
        {
            let text = format!("(export SHEPHERD_STEPS=1 {variables}\n{})\n", inner.text);
            return Some(Self { text, ..inner });
        }
        let count = count(node, source);
        let may_stop =
            count > 1 && text.contains("&&") && (text.contains("||") || node.kind() != "list");
        let (name, mark) =
            (text.lines().next().unwrap_or_default(), if may_stop { UNSPLIT } else { "" });
        let label = quoted(&format!("{STARTED}{name}{mark}"));
        let then = match (text.starts_with("cd ") && node.kind() != "list", is_last) {
            (true, _) => "[ $? = 0 ] || { ended 1; builtin exit; }",
            (false, true) => "ended $?",
            (false, false) => ":",
        };
        let text = format!("set +e; printf '\\n%s\\n' {label} >&9\n{text}\n{then}\n");
        Some(Self { text, count })
    }

    fn push(&mut self, next: Self) {
        self.text.push_str(&next.text);
        self.count += next.count;
    }

    /// The `parts` one after another, after `set_up`. As under `sh -c`, only the last command of
    /// each can fail it.
    pub fn in_turn(set_up: &str, parts: Vec<Self>) -> Self {
        let mut all = Self { text: format!("trap - ERR; {set_up}\n"), count: 0 };
        for part in parts {
            all.push(Self { text: format!("(:\n{})\n", part.text), ..part });
        }
        all
    }

    /// For bash. It always fails, so only [`Step::all_in`] its output tells one run from another.
    pub fn script(&self) -> String {
        format!(
            "exec 9>&1; export MAKEFLAGS=\"${{MAKEFLAGS-}} -i -k\"\n\
             ended() {{ [ \"$1\" = 0 ] || printf '\\n%s\\n' \"{FAILED}$1\" >&9; }}\n\
             exit() {{ set -- \"${{1:-$?}}\"; [ \"$1\" != 0 ] || builtin exit; ended \"$1\"; }}\n\
             set +e -E; trap 'ended $?' ERR; trap 'builtin exit 1' EXIT\n{}",
            self.text
        )
    }
}

/// How one step of a [`Steps::script`] did.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// Its command, or one of Make's targets.
    pub name: String,
    pub code: i32,
    pub output: String,
}

impl Step {
    /// Whether a part of it may not have run, because an earlier part failed.
    pub fn may_have_stopped(&self) -> bool {
        self.name.ends_with(UNSPLIT)
    }

    pub fn all_in(output: &str) -> Vec<Self> {
        let (mut steps, mut step) = (Vec::new(), Self::default());
        for line in output.lines() {
            if let Some(name) = line.strip_prefix(STARTED) {
                let next = Self { name: name.to_owned(), ..Self::default() };
                steps.push(std::mem::replace(&mut step, next));
            } else if let Some(code) = line.strip_prefix(FAILED) {
                step.code = code.parse().unwrap_or(1);
            } else if let Some((target, code)) = failed_target(line) {
                let name = format!("make {target}");
                steps.push(Self { name, code, output: std::mem::take(&mut step.output) });
            } else {
                step.output.extend([line, "\n"]);
            }
        }
        steps.push(step);
        steps
    }
}

/// Reads `make: [Makefile:3: lint] Error 1 (ignored)`.
fn failed_target(line: &str) -> Option<(&str, i32)> {
    let (place, code) = line.strip_suffix(" (ignored)")?.split_once(": [")?.1.rsplit_once("] ")?;
    Some((
        place.rsplit(": ").next()?,
        code.strip_prefix("Error ").and_then(|it| it.parse().ok()).unwrap_or(1),
    ))
}

/// The text between the `&&`s of a chain. One with an `||` chooses between its links, and has none.
fn links<'a>(statement: Node, source: &'a str) -> Vec<&'a str> {
    let (mut cuts, mut pending) = (Vec::new(), vec![statement]);
    while let Some(node) = pending.pop() {
        match node.kind() {
            "&&" => cuts.extend([node.start_byte(), node.end_byte()]),
            "||" => return Vec::new(),
            // The grammar files a chain under the redirect or the pipe of its last link.
            "list" | "pipeline" | "redirected_statement" => {
                pending.extend(node.children(&mut node.walk()));
            }
            _ => {}
        }
    }
    cuts.extend([statement.start_byte(), statement.end_byte()]);
    cuts.sort_unstable();
    cuts.chunks_exact(2).filter_map(|pair| source.get(pair[0]..pair[1])).collect()
}

fn count(statement: Node, source: &str) -> usize {
    let (mut count, mut pending) = (0, vec![statement]);
    while let Some(node) = pending.pop() {
        let name = node.child_by_field_name("name").and_then(|it| source.get(it.byte_range()));
        match (node.kind(), name) {
            ("command", Some("make")) => count += 2,
            ("command", name) => {
                count += usize::from(!name.is_some_and(|it| PREPARING.contains(&it)))
            }
            ("declaration_command" | "variable_assignment", _) => {}
            // The later parts of a pipe run whatever becomes of the first.
            ("pipeline", _) => pending.extend(node.named_child(0)),
            (kind, _) => {
                count += usize::from(matches!(kind, "do_group" | "test_command"));
                pending.extend(node.named_children(&mut node.walk()));
            }
        }
    }
    count
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many steps there are; and the ones that fail, marked `!`, among what they print.
    fn run(source: &str) -> (usize, String) {
        let expand = |words: &[&str]| {
            let inner = Steps::of("false; test $X = $Y && echo $X", &|_| None)?;
            (words == ["both"]).then(|| Steps::in_turn("X=in", vec![inner]))
        };
        let steps = Steps::of(source, &expand).unwrap();
        let mut bash = std::process::Command::new("bash");
        let script = format!("set -eo pipefail; {}", steps.script());
        let ran = bash.env_clear().args(["-c", &script]).output().unwrap();
        assert_eq!(ran.status.code(), Some(1), "{script}");
        let told =
            Step::all_in(&String::from_utf8(ran.stdout).unwrap()).into_iter().flat_map(|step| {
                let failure = (step.code != 0).then(|| format!("!{}", step.name));
                failure
                    .into_iter()
                    .chain(Some(step.output.trim().to_owned()).filter(|it| !it.is_empty()))
            });
        (steps.count, Vec::from_iter(told).join(", "))
    }

    #[test]
    fn every_step_runs_and_each_that_fails_is_named() {
        for (source, count, printed) in [
            ("set -e\nfalse\ntest a = b; echo end", 2, "!false, !test a = b, end"),
            ("false &&\n  true && test '' # why", 3, "!false, !test ''"),
            ("false && true 2>&1 | cat", 2, "!false"),
            ("(! true && ! true) && echo end", 2, "!! true, !! true, end"),
            ("false || exit 1\necho end", 1, "!false || exit 1, end"),
            ("for x in 1 2; do test $x = 2; done", 2, "!for x in 1 2; do test $x = 2; done"),
            ("Y=out both && echo end", 2, "!test $X = $Y, in, end"),
            ("cd / && true | cat", 1, ""),
        ] {
            assert_eq!(run(source), (count, printed.to_owned()), "{source}");
        }
    }

    #[test]
    fn a_condition_a_choice_a_clean_exit_and_a_failed_cd_still_hold_back_what_follows() {
        for source in ["false && echo no; true", "false && echo no || true", "exit 0; echo no"] {
            assert_eq!(run(source).1, "", "{source}");
        }
        assert_eq!(run("cd /no/such && echo no").1, "!cd /no/such");
    }

    #[test]
    fn each_target_that_make_could_not_build_is_a_step() {
        let steps = Step::all_in(
            "a\nmake: [Makefile:3: lint] Aborted (ignored)\nb\nmake[1]: [x] Error 127 (ignored)",
        );
        let told = steps.iter().map(|it| (it.name.as_str(), it.code, it.output.as_str()));
        assert_eq!(
            Vec::from_iter(told),
            [("make lint", 1, "a\n"), ("make x", 127, "b\n"), ("", 0, "")]
        );
    }
}
