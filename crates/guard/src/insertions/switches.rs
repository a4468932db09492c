//! The words with which code skips tests, leaves them, or reaches into them.
//!
//! These lists only ever add holds. What is on none of them must still be shown to be harmless.

use shepherd_code::outline::Lexis;
use shepherd_code::risk::words;
use shepherd_code::syntax::Shape;
use shepherd_code::{calls, has_word, identifiers};

use super::Harm;
use super::forms::{Form, Statement, lists};
use super::names::owner;

const JUMPS: &str = "return co_return goto longjmp siglongjmp throw raise";
const LOOP_JUMPS: &str = "break continue";
const EXITS: &str = "exit _exit _Exit Exit quick_exit exitProcess halt die quit Goexit";
/// What a call that ends the process may be made on.
const PROCESSES: &str =
    "System Environment Kernel Process process os sys std runtime Runtime getRuntime Deno pytest";
/// What a call that skips or passes a test may be made on.
const FRAMEWORKS: &str = "t b tt T self this Assert Skip pytest unittest test ctx context";
const OPENERS: &str = "class_eval module_eval prepend define_method define_singleton_method \
    singleton_class const_set";
const SKIPS: [&str; 10] = [
    "skip",
    "skipped",
    "skipf",
    "skipping",
    "pending",
    "omit",
    "xfail",
    "inconclusive",
    "incomplete",
    "importorskip",
];
/// What follows one of these in a test may fail, or need not run.
const EXCUSES: &str = "Pass Ignore Abort TEST_PASS TEST_IGNORE TEST_IGNORE_MESSAGE TEST_ABORT recover \
    expectNotToPerformAssertions XCTExpectFailure withKnownIssue assert_options thrown done_testing";
const STUBS: [&str; 13] = [
    "mock",
    "mockk",
    "stub",
    "stubs",
    "spy",
    "patch",
    "monkeypatch",
    "setattr",
    "receive",
    "expects",
    "fake",
    "redefine",
    "singleton",
];
const FOCUSES: &str =
    "fit fdescribe fcontext fspecify fexample focus FIt FDescribe FContext FEntry Focus";
/// These change how every test is run, wherever they stand.
const GLOBAL_HOOKS: &str = "at_exit atexit addShutdownHook register_shutdown_function SetUpFixture \
    ModuleInitializer AssemblyInitialize BeforeSuite AddGlobalTestEnvironment GTEST_FLAG GTEST_FLAG_SET \
    TestMain load_tests pytest_plugins setDefaultAssertionStatus AutoScan __END__ \
    ScopedFakeTestPartResultReporter";
const HOOK_STARTS: &str = "before after around setup teardown";
const HOOKS: &str = "run runTest runBare runTestRunnable invokeTest initialize Initialize InitializeAsync Dispose \
    DisposeAsync init cleanup suite failureException method_missing onNotSuccessfulTest assertPreConditions \
    assertPostConditions include extend prepend private protected pytestmark";
/// Marks that neither skip a test nor change what it accepts.
const QUIET_MARKS: &str = "parametrize timeout Timeout staticmethod classmethod example case test_case values \
    derive serial must_use macro_use fixture InlineData DataRow TestCase TestWith DisplayName Description \
    SafeVarargs JvmStatic JvmField OptIn Nullable NonNull Deprecated dataclass property";

/// Whether a test framework may call what is named so, with no call in sight.
pub(super) fn is_hook(name: &str) -> bool {
    let words: Vec<_> = words(name).into_iter().filter(|it| !it.is_empty()).collect();
    let start = |count: usize| words.iter().take(count).map(String::as_str).collect::<String>();
    lists(HOOK_STARTS, &start(1))
        || lists(HOOK_STARTS, &start(2))
        || lists(HOOKS, name)
        || name.starts_with("__")
        || name.starts_with("pytest_")
}

/// Whether `mark` may be put on a test, or on something beside one.
pub(super) fn is_quiet_mark(mark: &Shape) -> bool {
    let is_quiet = lists(QUIET_MARKS, calls::mark_name(mark)) || mark.text.starts_with("#[case::");
    let options = ["skip", "ignore", "explicit", "autouse", "xfail", "enabled", "indirect"];
    let mut names = mark.all().filter(|it| it.kind == "identifier").skip(1);
    // One with no cases takes the test's place, and so does a second mark in the same brackets.
    let is_empty = mark.compact().ends_with(",[])") || mark.compact().ends_with(",())");
    let is_several = mark.parts.iter().any(|it| it.kind == "array" && it.parts.len() > 1);
    is_quiet
        && !is_empty
        && !is_several
        && !names.any(|it| has_word(it.text, &options) || it.text == "name")
}

/// The tokens of `shape`, each with the ones before and after it in its row.
fn tokens<'s, 'a>(
    shape: &'s Shape<'a>,
    enters: impl Fn(&Shape) -> bool + Copy,
) -> impl Iterator<Item = (&'s [Shape<'a>], &'s Shape<'a>, &'s [Shape<'a>])> {
    shape.descend(enters).filter(move |it| enters(it)).flat_map(|row| {
        let names = row.parts.iter().enumerate().filter(|(_, it)| it.kind == "identifier");
        names.map(|(at, name)| (&row.parts[..at], name, &row.parts[at + 1..]))
    })
}

/// Whether the name is used as a call or a statement, and not as a value or a variable.
fn acts(before: &[Shape], after: &[Shape]) -> bool {
    let is_variable = before.last().is_some_and(|it| lists("$ @ : def", it.text));
    let starts = before.last().is_none_or(|it| lists("or and then else || && ?", it.text));
    !is_variable
        && match after.first() {
            Some(next) if next.kind == "arguments" || next.text == "!" => true,
            Some(next) => {
                starts && matches!(next.kind, "string" | "number" | "identifier" | "lines")
            }
            None => starts || owner(before).is_some_and(|it| lists(PROCESSES, it)),
        }
}

fn is_exit(before: &[Shape], name: &str, after: &[Shape], lexis: Lexis) -> bool {
    let status =
        after.iter().find(|it| it.text != "!").map_or("", |it| it.text).trim_matches(['(', ')']);
    let fails =
        matches!(status, "1" | "-1" | "2" | "EXIT_FAILURE") || name == "die" && !lexis.is("php");
    lists(EXITS, name)
        && acts(before, after)
        && !fails
        && owner(before).is_none_or(|it| it.is_empty() || lists(PROCESSES, it))
}

/// The blocks of `shape` that a `return` leaves, and nothing else.
fn function_bodies(shape: &Shape) -> Vec<usize> {
    let mut bodies = Vec::new();
    for row in shape.all().filter(|it| matches!(it.kind, "statement" | "item")) {
        let has = |parts: &[Shape], words| parts.iter().any(|it| lists(words, it.text));
        for (at, block) in row.parts.iter().enumerate().filter(|(_, it)| it.kind == "lines") {
            let before = &row.parts[..at];
            let is_value = row.kind == "item" || has(before, "= :=");
            let is_lambda =
                has(before, "=> -> | || new") || before.iter().any(|it| it.kind == "array");
            let is_function =
                has(before, "func function fn def sub fun") || (is_value && is_lambda);
            bodies.extend(
                (is_function && !has(before, "do match when switch if else"))
                    .then_some(block.start),
            );
        }
    }
    bodies
}

/// What `statement` does to the rest of a test when it runs. A jump counts only with `jumps`.
pub(super) fn in_a_test(statement: &Shape, lexis: Lexis, jumps: bool) -> Option<Harm> {
    let bodies = function_bodies(statement);
    let is_run = |it: &Shape| it.kind != "lines" || !bodies.contains(&it.start);
    let is_loop = |it: &Shape| it.kind == "statement" && Statement::of(it).is_loop();
    let is_jump = |(before, name, _): &(&[Shape], &Shape, &[Shape]), list| {
        lists(list, name.text) && owner(before).is_none()
    };
    let is_failure = |after: &[Shape]| after.iter().any(|it| it.text.contains("Assertion"));
    let leaves = tokens(statement, is_run).any(|it| is_jump(&it, JUMPS) && !is_failure(it.2))
        || tokens(statement, |it| is_run(it) && !is_loop(it)).any(|it| {
            is_jump(&it, LOOP_JUMPS)
                || is_jump(&it, "next") && lexis.is("rb cr pl t") && acts(it.0, it.2)
        });
    if leaves && jumps {
        return Some(Harm::Leaves);
    }
    if tokens(statement, is_run)
        .any(|(before, name, after)| is_exit(before, name.text, after, lexis))
    {
        return Some(Harm::Exits);
    }
    tokens(statement, |_| true).find_map(|(before, name, after)| {
        let (name, owner) = (name.text, owner(before));
        let is_frameworks = owner.is_none_or(|it| lists(FRAMEWORKS, it));
        let skips = has_word(name, &SKIPS) && (acts(before, after) || name.starts_with("Skip"));
        let assumes = name.to_lowercase().starts_with("assum") && !after.is_empty();
        let expects_a_throw = name.to_lowercase().contains("expectexception")
            || name == "setExpectedException"
            || name == "expect"
                && owner.is_some_and(|it| has_word(it, &["exception", "thrown", "rule"]));
        if skips && is_frameworks || assumes {
            Some(Harm::Skips)
        } else {
            (lists(EXCUSES, name) && is_frameworks || expects_a_throw && jumps)
                .then_some(Harm::Leaves)
        }
    })
}

/// The call in `statement` that puts a stand-in in the place of something that `is_own` rejects.
pub(super) fn stub<'a>(statement: &Shape<'a>, is_own: impl Fn(&str) -> bool) -> Option<&'a str> {
    let mut calls = tokens(statement, |_| true).filter(|(before, name, after)| {
        let is_stub = has_word(name.text, &STUBS) || lists("EXPECT_CALL ON_CALL", name.text);
        let is_called = after.first().is_some_and(|it| {
            matches!(it.kind, "arguments" | "string" | "lines") || it.text == ":"
        });
        // `mock(A.class)` and `new FakeClock()` make something new.
        let is_made = before.last().is_some_and(|it| it.text == "new")
            || lists("mock mockk createMock createStub getMockBuilder Mock MagicMock", name.text)
                && before.iter().any(|it| it.text == "=");
        let subjects =
            before.iter().chain(after.first()).filter_map(|it| identifiers(it.text).next());
        is_stub
            && is_called
            && !is_made
            && !subjects
                .rev()
                .take(4)
                .filter(|_| !before.iter().any(|it| it.text == "="))
                .any(&is_own)
    });
    calls.next().map(|(_, name, _)| name.text)
}

/// What new code does to other tests wherever it stands, even in a test or a file of its own.
pub(super) fn from_afar(
    code: &Shape,
    lexis: Lexis,
    is_known: impl Fn(&str) -> bool,
) -> Option<Harm> {
    if !lexis.is_shell() && ends_the_process(code, lexis) {
        return Some(Harm::Exits);
    }
    let hook = tokens(code, |_| true).find(|(before, name, after)| {
        lists(GLOBAL_HOOKS, name.text)
            || name.text == "configure" && owner(before) == Some("RSpec")
            || name.text == "assembly"
                && before.is_empty()
                && after.first().is_some_and(|it| it.text == ":")
            || name.text.starts_with("FLAGS_gtest")
    });
    if let Some((_, name, _)) = hook {
        return Some(Harm::Hooks(name.text.to_owned()));
    }
    Statement::all(code).find_map(|statement| {
        if focuses(statement, lexis) {
            return Some(Harm::Focuses);
        }
        replaced(statement, lexis)
            .filter(|it| is_known(it) || lists("NDEBUG assert", it))
            .map(|it| Harm::Replaces(it.to_owned()))
    })
}

/// Whether a test, a hook or a statement that runs at load does. A helper must first be called.
fn ends_the_process(code: &Shape, lexis: Lexis) -> bool {
    let mut idle = function_bodies(code);
    for statement in Statement::all(code) {
        let is_program =
            statement.head().iter().any(|it| it.text == "main" || it.text.contains("__main__"));
        let is_run = match statement.form(lexis) {
            _ if is_program => false,
            Form::Test(_) | Form::Group => true,
            Form::Function(name) => {
                is_hook(name)
                    || !statement.marks.iter().all(is_quiet_mark)
                    || statement.names().any(|it| it == "__attribute__")
            }
            _ if statement.path().into_iter().any(is_hook) => true,
            _ => continue,
        };
        let Some(body) = statement.blocks().next() else { continue };
        idle.retain(|it| *it != body.start);
        idle.extend((!is_run).then_some(body.start));
    }
    let mut run = tokens(code, |it| {
        it.kind != "lines" || it.start == code.start || !idle.contains(&it.start)
    });
    run.any(|(before, name, after)| is_exit(before, name.text, after, lexis))
}

fn focuses(statement: Statement, lexis: Lexis) -> bool {
    let path = statement.path();
    let declares = || matches!(statement.form(lexis), Form::Test(_) | Form::Group);
    let mut head = statement
        .parts
        .iter()
        .chain(statement.marks)
        .flat_map(|it| it.descend(|it| it.kind != "lines"));
    let is_focus = |it: &Shape| match it.kind {
        "identifier" => lists("only focus Focus", it.text),
        kind => kind == "string" && it.text.starts_with("\"f:"),
    };
    let is_declaring = statement.parts.len() == 1 || statement.blocks().next().is_some();
    is_declaring && matches!(*path, [name] | ["RSpec", name] if lists(FOCUSES, name))
        || matches!(*path, ["it" | "test" | "describe" | "context" | "suite", .., "only"])
        || statement.whole.text.starts_with("@tag :focus")
        || head.any(is_focus) && declares()
}

/// The name that `statement` gives another meaning for the rest of the file or the process.
fn replaced<'a>(statement: Statement<'_, 'a>, lexis: Lexis) -> Option<&'a str> {
    let first = statement.parts.first()?;
    let mut names = identifiers(first.text).chain(statement.names().skip(1));
    let (keyword, name) = (names.next()?, names.next()?);
    let has = |text: &str| statement.head().iter().any(|it| it.text == text);
    let has_methods =
        || statement.blocks().flat_map(|it| it.parts.iter()).any(|it| it.text.starts_with("def "));
    match keyword {
        "define" | "undef" if first.kind == "directive" => Some(name),
        _ if !lexis.is("rb cr") => None,
        // Ruby opens a class again.
        "class" | "module" if !has("<") && has_methods() => statement.names().next_back(),
        "def" if has(".") && name.starts_with(char::is_uppercase) => Some(name),
        _ => (lists(OPENERS, name) && keyword.starts_with(char::is_uppercase)).then_some(keyword),
    }
}
