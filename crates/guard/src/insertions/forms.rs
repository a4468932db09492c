//! What a statement of an [outline](shepherd_code::outline) is, told from its first words.

use shepherd_code::outline::Lexis;
use shepherd_code::risk::words;
use shepherd_code::syntax::Shape;
use shepherd_code::{calls, has_word, identifiers};

const CONTROLS: &str = "if unless for foreach while until do try with using switch when match case \
    default else loop begin synchronized lock";
const LOOPS: &str =
    "for foreach while until loop each each_pair each_with_index times forEach repeat";
const IMPORTS: &str = "import using use from require require_relative require_once include_once load \
    source alias open";
const GROUPS: &str = "describe context feature suite testset";
const TESTS: &str = "it its specify scenario example should section subcase subtest given when then \
    run fact property deftest";
const FUNCTION_WORDS: &str = "def defp fun func fn function sub proc macro_rules";
const TYPE_WORDS: &str = "class struct interface enum object module namespace record trait type typedef \
    mod impl union defmodule";
/// These may stand before a name without declaring it.
const NO_TYPES: &str =
    "return throw raise new delete del await yield defer go goto assert not echo print puts";
const ASSERTIONS: &str =
    "must wont refute flunk ok is isnt like unlike is_deeply Error Errorf Fatal Fatalf";

pub(crate) fn lists(list: &str, word: &str) -> bool {
    list.split(' ').any(|it| it == word)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Form<'a> {
    /// With its name, if that is a function's.
    Test(Option<&'a str>),
    Group,
    Function(&'a str),
    Type(&'a str),
    Import,
    /// `if`, a loop or a bare block.
    Control,
    /// Gives values to these variables, or to members of them.
    Binding {
        names: Vec<&'a str>,
        target: Target,
    },
    Assertion,
    Directive,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Declared,
    Assigned,
    Member,
}

/// A statement, apart from its marks.
#[derive(Clone, Copy)]
pub(crate) struct Statement<'s, 'a> {
    pub(crate) whole: &'s Shape<'a>,
    pub(crate) marks: &'s [Shape<'a>],
    pub(crate) parts: &'s [Shape<'a>],
}

impl<'s, 'a> Statement<'s, 'a> {
    pub(crate) fn of(whole: &'s Shape<'a>) -> Self {
        let (marks, parts) = match (whole.kind, whole.parts.split_last()) {
            ("unit", Some((last, marks))) if last.kind == "statement" => (marks, &*last.parts),
            ("unit", _) => (&*whole.parts, &[][..]),
            _ => (&[][..], &*whole.parts),
        };
        Self { whole, marks, parts }
    }

    /// Those that stand in a block of `shape`, at any depth.
    pub(crate) fn all(shape: &'s Shape<'a>) -> impl Iterator<Item = Self> {
        shape.all().filter(|it| it.kind == "lines").flat_map(|it| it.parts.iter()).map(Self::of)
    }

    /// Its own blocks, and those among its arguments.
    pub(crate) fn blocks(self) -> impl Iterator<Item = &'s Shape<'a>> {
        self.parts
            .iter()
            .flat_map(|it| it.descend(|it| it.kind != "lines"))
            .filter(|it| it.kind == "lines")
    }

    /// The parts before its own block.
    pub(crate) fn head(self) -> &'s [Shape<'a>] {
        self.parts.split(|it| it.kind == "lines").next().unwrap_or_default()
    }

    /// The names in its head, outside brackets.
    pub(crate) fn names(self) -> impl DoubleEndedIterator<Item = &'a str> {
        names_in(self.head())
    }

    /// The names that it starts with, up to its first argument: `a` and `b` for `a.b(c)` or `a.b c`.
    pub(crate) fn path(self) -> Vec<&'a str> {
        let parts = self.parts.iter().skip_while(|it| lists("await defer go $ @ ( \\", it.text));
        let mut is_due = true;
        let path = parts.take_while(|part| match part.kind {
            "identifier" => std::mem::replace(&mut is_due, false),
            _ => {
                is_due = true;
                lists(". -> :: ? ! \\", part.text)
                    && (part.text != "?" || self.whole.text.contains("?."))
            }
        });
        path.filter(|it| it.kind == "identifier").map(|it| it.text).collect()
    }

    /// Whether it only holds definitions, as `namespace a {` and `private:` do.
    pub(crate) fn is_section(self) -> bool {
        matches!(self.names().next(), Some("namespace" | "companion"))
            || matches!(self.head(), [access, colon] if colon.text == ":" && lists("public protected private", access.text))
    }

    pub(crate) fn is_loop(self) -> bool {
        self.names().any(|it| lists(LOOPS, it))
    }

    /// The variables that it declares, those of a loop or of a block included.
    pub(crate) fn declared_names(self, lexis: Lexis) -> Vec<&'a str> {
        match self.form(lexis) {
            Form::Binding { names, target: Target::Declared } => names,
            Form::Control => {
                let rows = self.head().iter().flat_map(|it| it.descend(|it| it.kind != "lines"));
                let tokens: Vec<_> =
                    rows.filter(|it| it.parts.is_empty()).map(|it| it.text).collect();
                let declared = tokens.windows(2).filter_map(|pair| match *pair {
                    [name, "in" | "of" | ":=" | "|"] | ["as", name] => Some(name),
                    [name, ":" | "="] if lexis.needs_semicolons() => Some(name),
                    _ => None,
                });
                declared.collect()
            }
            _ => Vec::new(),
        }
    }

    pub(crate) fn form(self, lexis: Lexis) -> Form<'a> {
        let Some(first) = self.parts.first() else { return Form::Other };
        let has_body = self.blocks().next().is_some();
        let path = self.path();
        let is_titled = has_body && self.is_titled();
        let is_called = |list| path.iter().take(2).any(|it| lists(list, &it.to_lowercase()));
        let is_named_as_test = |name: &&str| {
            has_word(name, &["test", "tests", "testcase"]) || name.starts_with("test")
        };
        if first.kind == "directive" {
            Form::Directive
        } else if is_titled && is_called(GROUPS)
            || has_body && path.last().is_some_and(|it| matches!(*it, "describe" | "context"))
        {
            Form::Group
        } else if is_titled
            && (first.kind == "string" || is_called(TESTS) || path.iter().any(is_named_as_test))
            || has_body && matches!(*path, ["it" | "its" | "specify"])
            || matches!(path.first(), Some(&("it_behaves_like" | "deftest")))
            || lexis.is("clj cljs cljc") && first.text.starts_with("(deftest ")
        {
            Form::Test(None)
        } else if lists(IMPORTS, first.text)
            && !has_body
            && !self.whole.text.starts_with("using var ")
        {
            Form::Import
        } else if lists(CONTROLS, first.text) && self.assignment().is_none()
            || first.kind == "lines"
            || has_body && self.is_section()
        {
            Form::Control
        } else if let Some(name) =
            self.name_after(TYPE_WORDS).filter(|_| has_body || !lexis.has_preprocessor())
        {
            Form::Type(name)
        } else if let Some(name) = self.function_name(lexis) {
            let is_marked = self.marks.iter().any(|it| is_test_mark(it));
            match is_marked || has_body && (name.starts_with("test") || name.starts_with("Test")) {
                true => Form::Test(Some(name)),
                false => Form::Function(name),
            }
        } else if has_body
            && path.len() == 1
            && path.iter().all(|it| !it.contains(char::is_lowercase) || *it == "Test")
            && is_named_as_test(&path[0])
        {
            Form::Test(None)
        } else if let Some(binding) = self.binding(lexis) {
            binding
        } else if self.asserts() {
            Form::Assertion
        } else if has_body && self.is_loop() {
            Form::Control
        } else {
            Form::Other
        }
    }

    /// Whether it starts as `it "a"`, `it("a", …)` or `"a" {` do.
    fn is_titled(self) -> bool {
        let first = self.parts.iter().find(|it| !matches!(it.kind, "identifier" | "token"));
        let first = first.and_then(|it| it.all().find(|it| it.parts.is_empty()));
        first.is_some_and(|it| it.kind == "string") && self.assignment().is_none()
    }

    pub(crate) fn asserts(self) -> bool {
        let path = self.path();
        let starts_a_word =
            |name: &str| words(name).first().is_some_and(|it| lists("must wont refute", it));
        names_in(self.parts).any(|it| calls::asserts(it) || starts_a_word(it))
            || matches!(*path, [name] | ["t" | "tt" | "b", name] if lists(ASSERTIONS, name))
    }

    fn name_after(self, keywords: &str) -> Option<&'a str> {
        let head = self.head().split(|it| it.text == "=" || it.kind == "arguments").next()?;
        let at = head.iter().position(|it| lists(keywords, it.text))?;
        let is_member = head[..at].last().is_some_and(|it| lists(". :: -> $ @", it.text));
        // `enum class A`.
        let name = head[at..].iter().find(|it| !lists(keywords, it.text));
        name.filter(|it| it.kind == "identifier" && !is_member).map(|it| it.text)
    }

    fn function_name(self, lexis: Lexis) -> Option<&'a str> {
        let head = self.head();
        let head = &head[..self.assignment().unwrap_or(head.len())];
        let is_name = |it: &&Shape| it.kind == "identifier" || it.text.starts_with(['`', '"']);
        if let Some(at) = head.iter().position(|it| lists(FUNCTION_WORDS, it.text)) {
            // Go's receiver comes first, and so do the owner in `def self.a` and Kotlin's `<T>`.
            let rest =
                head[at + 1..].iter().skip_while(|it| it.kind == "arguments" && lexis.is("go"));
            let mut rest = rest.take_while(|it| it.kind != "arguments").filter(is_name);
            let name = if lexis.is("kt") || self.whole.text.contains("def self.") {
                rest.last()
            } else {
                rest.next()
            };
            return name.filter(|_| names_in(&head[..at]).count() == at).map(|it| it.text);
        }
        let at = head.iter().position(|it| it.kind == "arguments")?;
        let (name, before) = head[..at].split_last()?;
        let is_typed = is_type(before) && lexis.needs_semicolons();
        let has_body =
            self.head().len() < self.parts.len() || head.iter().any(|it| it.text == "=>");
        (name.kind == "identifier"
            && has_body
            && (is_typed || before.is_empty() && lexis.is_shell()))
        .then_some(name.text)
    }

    /// Where its `=` stands.
    fn assignment(self) -> Option<usize> {
        let is_control =
            self.parts.first().is_some_and(|it| it.text != "using" && lists(CONTROLS, it.text));
        self.head().iter().position(|it| lists("= := += -= <-", it.text)).filter(|_| !is_control)
    }

    fn binding(self, lexis: Lexis) -> Option<Form<'a>> {
        let binding = |names: Vec<&'a str>, target| {
            (!names.is_empty()).then_some(Form::Binding { names, target })
        };
        if let ["let" | "subject"] = *self.path()
            && lexis.is("rb cr")
        {
            let name = self
                .parts
                .get(1)
                .filter(|it| it.kind == "arguments")
                .and_then(|it| identifiers(it.text).next());
            let name = name
                .filter(|_| self.parts[0].text == "let" || self.whole.text.starts_with("subject("));
            return binding(
                Vec::from_iter(
                    name.or(Some("subject")).filter(|_| !self.whole.text.starts_with("let!")),
                ),
                Target::Declared,
            );
        }
        let head = self.head();
        let Some(at) = self.assignment() else {
            // `int a;`, `char a[9];`, `A a(b);`, `int a, b;`
            let head = head.split(|it| matches!(it.kind, "arguments" | "array")).next()?;
            let declares = lexis.needs_semicolons()
                || head.iter().any(|it| lists("var val let local", it.text));
            return binding(
                declared(head).filter(|_| declares && !self.asserts())?,
                Target::Declared,
            );
        };
        let left = &head[..at];
        if lexis.is("pl pm t") && head[0].text == "local" {
            return binding(names_in(left).skip(1).collect(), Target::Member);
        }
        if let Some(names) = declared(left).filter(|_| {
            !lexis.assignment_declares()
                || left.iter().any(|it| lists("private protected public const static", it.text))
        }) {
            return binding(names, Target::Declared);
        }
        // Python's `a: int = 1`.
        let left = left.split(|it| it.text == ":").next()?;
        let targets: Vec<_> = left.split(|it| it.text == ",").collect();
        let is_plain = |target: &&[Shape]| {
            matches!(target, [_])
                || matches!(target, [sigil, _] if sigil.text == "$" && !lexis.is("rb cr"))
        };
        let names = targets.iter().filter_map(|it| it.first().map(|first| (first, it)));
        let names = names.flat_map(|(first, target)| match first.kind {
            "arguments" | "array" => identifiers(first.text).collect(),
            _ => Vec::from_iter(names_in(target).next()),
        });
        let target = match head[at].text {
            _ if !targets.iter().all(is_plain) => Target::Member,
            ":=" => Target::Declared,
            "=" | "<-" if lexis.assignment_declares() => Target::Declared,
            "=" | "<-" => Target::Assigned,
            _ => Target::Member,
        };
        binding(names.collect(), target)
    }
}

pub(crate) fn starts_a_loop(line: &str) -> bool {
    identifiers(line).any(|it| lists(LOOPS, it))
}

fn names_in<'a>(parts: &[Shape<'a>]) -> impl DoubleEndedIterator<Item = &'a str> {
    parts.iter().filter(|it| it.kind == "identifier").map(|it| it.text)
}

/// Whether `parts` can be the keywords and the type before a name that is being declared.
fn is_type(parts: &[Shape]) -> bool {
    let (Some(first), Some(last)) = (parts.first(), parts.last()) else { return false };
    first.kind == "identifier"
        && !lists(NO_TYPES, first.text)
        && (last.kind == "identifier" || last.text == "[]" || lists("> * & && ?", last.text))
        && !parts.windows(2).any(|pair| pair[0].text == "<" && pair[1].text == "<")
}

/// The names that the left side of `T a =`, `var a: T =` or `let (a, b) =` declares.
fn declared<'a>(left: &[Shape<'a>]) -> Option<Vec<&'a str>> {
    let left = left.split(|it| it.text == ":").next()?;
    if let [keyword, pattern] = left
        && lists("let const var val auto", keyword.text)
    {
        return Some(identifiers(pattern.text).filter(|it| *it != "mut").collect());
    }
    if left.first().is_some_and(|it| it.text == "var") && left.len() > 2 && left[2].text != "," {
        return Some(vec![left[1].text]);
    }
    let end = left.iter().rposition(|it| it.kind != "array")?;
    let (name, before) = left[..=end].split_last()?;
    let before =
        before.split_last().filter(|(sigil, _)| sigil.text == "$").map_or(before, |it| it.1);
    // In `int a, b`, the commas are outside any `<…>`.
    let listed = before.iter().rposition(|it| it.text == ">").map_or(before, |at| &before[at..]);
    let others = listed.windows(2).filter(|pair| pair[1].text == ",").map(|pair| pair[0].text);
    let typed = &before[..before.len() - listed.len()
        + listed
            .iter()
            .position(|it| it.text == ",")
            .map_or(listed.len(), |at| at.saturating_sub(1))];
    (name.kind == "identifier" && is_type(typed)).then(|| others.chain([name.text]).collect())
}

pub(crate) fn is_test_mark(mark: &Shape) -> bool {
    let name = calls::mark_name(mark);
    let name = name.strip_suffix("Attribute").unwrap_or(name);
    [
        "Test",
        "test",
        "Fact",
        "Theory",
        "TestMethod",
        "TestCase",
        "TestCaseSource",
        "TestFactory",
        "Property",
    ]
    .iter()
    .any(|it| name.ends_with(it))
        && !has_word(name, &["before", "after"])
}
