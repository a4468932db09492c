//! Walks a file of classes, annotated methods and titled blocks. A language says only what one
//! statement declares.

use std::collections::HashSet;

use super::{Certainty, Region, Role, Setting, Skip, Suite, TestFile, name_of, tables};
use crate::syntax::Shape;
use crate::{calls, identifiers};

/// Each unit has its own copy of the skips that it inherits, so only so many are passed on.
const MOST_INHERITED: usize = 16;

/// What a statement declares, given the class or block around it. `None` for support code.
pub(crate) type Recognise = for<'a> fn(&Shape<'a>, Option<&Shape<'a>>) -> Option<Declared<'a>>;

pub(crate) struct Declared<'a> {
    pub(crate) role: Role,
    pub(crate) name: String,
    /// See [`super::Unit::code`].
    pub(crate) code: Shape<'a>,
    /// A group's members, or a test's or a helper's statements.
    pub(crate) body: Option<Shape<'a>>,
    pub(crate) skips: Vec<Skip>,
    /// The runner leaves out all tests but this one and others like it.
    pub(crate) is_focused: bool,
}

impl<'a> Declared<'a> {
    pub(crate) fn import(statement: &Shape<'a>) -> Self {
        Self::new(Role::Import, "", statement.clone(), None)
    }

    pub(crate) fn new(role: Role, name: &str, code: Shape<'a>, body: Option<&Shape<'a>>) -> Self {
        let (name, body) = (name.to_owned(), body.cloned());
        Self { role, name, code, body, skips: Vec::new(), is_focused: false }
    }

    /// A namespace, or the statement that names a file's package.
    pub(crate) fn namespace(statement: &Shape<'a>) -> Self {
        Self::new(Role::Group, name_of(statement), head_of(statement), statement.get("body"))
    }

    /// A call such as `it("title", options) {…}`. Any new option counts as a change, since the
    /// runner may choose tests by it.
    pub(crate) fn titled(
        role: Role,
        call: &Shape<'a>,
        title: &str,
        options: Vec<Shape<'a>>,
        function: Option<&Shape<'a>>,
    ) -> Self {
        let body = function.and_then(|it| it.get("body"));
        let kept = function.map(|function| match role {
            Role::Group => head_of(function),
            _ => function.clone(),
        });
        let parts = [call.with_parts("head", options)].into_iter().chain(kept).collect();
        Self::new(role, title.trim_matches(['"', '\'']), call.with_parts("unit", parts), body)
    }

    pub(crate) fn skipped(mut self, skips: impl IntoIterator<Item = Skip>) -> Self {
        self.skips.extend(skips);
        self
    }
}

fn head_of<'a>(shape: &Shape<'a>) -> Shape<'a> {
    shape.with_parts("head", shape.parts.iter().filter(|it| it.field != "body").cloned().collect())
}

pub(crate) fn read<'a>(suite: &mut Suite<'a>, file: &TestFile<'_, 'a>, recognise: Recognise) {
    if file.is_all_tests {
        return read_block(suite, file.root, &Setting::default(), recognise);
    }
    let mut reader = Reader::of(suite, file.root, recognise);
    reader.beside_the_product(file.root, &Setting::default().with(reader.focus.clone()));
}

/// Reads statements that are all test code.
pub(crate) fn read_block<'a>(
    suite: &mut Suite<'a>,
    block: &Shape<'a>,
    setting: &Setting,
    recognise: Recognise,
) {
    let mut reader = Reader::of(suite, block, recognise);
    reader.statements(block, None, &setting.with(reader.focus.clone()));
}

struct Reader<'s, 'a> {
    suite: &'s mut Suite<'a>,
    recognise: Recognise,
    focus: Option<Skip>,
    /// The helpers that give a runner its cases.
    providers: HashSet<&'a str>,
}

impl<'s, 'a> Reader<'s, 'a> {
    fn of(suite: &'s mut Suite<'a>, root: &Shape<'a>, recognise: Recognise) -> Self {
        let focus = root.all().find(|it| recognise(it, None).is_some_and(|it| it.is_focused));
        suite.focus = focus.map(|it| it.line);
        let focus =
            focus.map(|it| Skip::described("a focus on another test", it.line, Certainty::Always));
        Self { suite, recognise, focus, providers: tables::providers(root) }
    }

    /// Keeps only the statements that hold a test.
    fn beside_the_product(&mut self, block: &Shape<'a>, outer: &Setting) {
        let mut conditions = Conditions::default();
        for statement in block.parts.iter() {
            conditions.follow(statement);
            let setting = outer.with(conditions.skips());
            if let ("namespace", Some(body)) = (statement.kind, statement.get("body")) {
                self.beside_the_product(body, &setting.inside(name_of(statement)));
                continue;
            }
            let known = self.suite.units.len();
            self.statements(&block.with_parts(block.kind, vec![statement.clone()]), None, &setting);
            if self.suite.units.iter().skip(known).any(|unit| unit.role == Role::Test) {
                self.suite.regions.push(Region { scope: setting.scope, bytes: statement.range() });
            } else {
                self.suite.units.truncate(known);
            }
        }
    }

    fn statements(&mut self, block: &Shape<'a>, owner: Option<&Shape<'a>>, outer: &Setting) {
        let declared: Vec<_> = block.parts.iter().map(|it| (self.recognise)(it, owner)).collect();
        let helpers = block.parts.iter().zip(&declared);
        let helpers: Vec<_> = helpers
            .filter_map(|(it, declared)| Skipping::of(it, declared.as_ref(), block, self.recognise))
            .take(MOST_INHERITED)
            .collect();
        let mut conditions = Conditions::default();
        for (statement, declared) in block.parts.iter().zip(declared) {
            conditions.follow(statement);
            let inherited = helpers.iter().filter(|it| it.reaches(statement));
            let inherited = inherited.flat_map(|it| it.skips.clone());
            let setting = outer.with(conditions.skips().chain(inherited));
            match declared {
                Some(declared) => self.declare(statement, declared, &setting),
                None => {
                    self.suite.push_support(statement, &setting);
                    self.nested(statement, owner, &setting);
                }
            }
        }
    }

    /// Finds the tests that a loop, a condition or a function declares.
    fn nested(&mut self, statement: &Shape<'a>, owner: Option<&Shape<'a>>, outer: &Setting) {
        let recognise = self.recognise;
        let tests = |it: &Shape<'a>| tests_in(recognise(it, owner));
        let condition = statement.get("condition").filter(|_| statement.kind == "if_statement");
        let skip = condition.map(|condition| {
            let cause = format!("the condition `{}`", condition.text);
            Skip::described(&cause, statement.line, Certainty::Sometimes)
        });
        let setting = Setting { nested: true, ..outer.with(skip) };
        for shape in statement.descend(|it| tests(it).is_none()).skip(1) {
            if let Some(declared) = tests(shape) {
                self.declare(shape, declared, &setting);
            }
        }
    }

    fn declare(&mut self, statement: &Shape<'a>, declared: Declared<'a>, outer: &Setting) {
        let Declared { role, name, mut code, body, skips, is_focused } = declared;
        let mut setting = outer.with(skips);
        if is_focused {
            setting.skips.retain(|skip| Some(skip) != self.focus.as_ref());
        }
        match (role, body) {
            (Role::Group, Some(body)) => {
                self.suite.push(role, &name, code, &setting);
                return self.statements(&body, Some(statement), &setting.inside(&name));
            }
            (Role::Test, Some(body)) => setting.skips.extend(Skip::within(&body)),
            (Role::Support, _) if self.providers.contains(&*name) => code = tables::provided(&code),
            _ => {}
        }
        self.suite.push(role, &name, code, &setting);
    }
}

/// Support code that skips the tests which it runs for.
struct Skipping<'a> {
    /// `None` if nothing beside it names it. Then the runner calls it, for every test.
    name: Option<&'a str>,
    skips: Vec<Skip>,
}

impl<'a> Skipping<'a> {
    fn of(
        statement: &Shape<'a>,
        declared: Option<&Declared>,
        block: &Shape,
        recognise: Recognise,
    ) -> Option<Self> {
        let skips = match declared {
            Some(Declared { role: Role::Support, body: Some(body), .. }) => {
                marks_in(body, recognise)
            }
            Some(_) => return None,
            None if calls::is_condition(statement) => return None,
            None if statement.kind == "return_statement" => {
                vec![Skip::at(statement, Certainty::Always)]
            }
            None => marks_in(statement, recognise),
        };
        if skips.is_empty() {
            return None;
        }
        let others = || block.parts.iter().filter(|it| it.start != statement.start);
        let name = calls::bound_names(statement).first().copied();
        Some(Self { name: name.filter(|name| others().any(|it| mentions(it, name))), skips })
    }

    fn reaches(&self, statement: &Shape) -> bool {
        self.name.is_none_or(|name| mentions(statement, name))
    }
}

fn tests_in(declared: Option<Declared>) -> Option<Declared> {
    declared.filter(|it| matches!(it.role, Role::Test | Role::Group))
}

fn marks_in(code: &Shape, recognise: Recognise) -> Vec<Skip> {
    // The tests that a loop declares answer for their own skips.
    let is_support = |it: &Shape| tests_in(recognise(it, None)).is_none();
    let marks = code
        .descend(is_support)
        .filter(|it| calls::is_skip(it) && !calls::is_condition(it) && is_support(it));
    marks.map(|it| Skip::at(it, Certainty::Sometimes)).take(MOST_INHERITED).collect()
}

fn mentions(code: &Shape, name: &str) -> bool {
    code.text.contains(name) && code.all().any(|it| it.parts.is_empty() && it.text == name)
}

/// The `#if`s that are open.
#[derive(Default)]
struct Conditions(Vec<Skip>);

impl Conditions {
    fn skips(&self) -> impl Iterator<Item = Skip> {
        self.0.iter().rev().take(MOST_INHERITED).cloned()
    }

    fn follow(&mut self, statement: &Shape) {
        let word = identifiers(statement.text).next().filter(|_| statement.kind == "directive");
        let skip = || Skip::at(statement, Certainty::Sometimes);
        match word {
            Some("endif") => drop(self.0.pop()),
            Some(word) if word.starts_with("if") => self.0.push(skip()),
            Some(word) if word.starts_with("el") => {
                let earlier = self.0.pop().map_or(0, |it| it.digest);
                self.0.push(Skip { digest: statement.digest.wrapping_add(earlier), ..skip() });
            }
            _ => {}
        }
    }
}
