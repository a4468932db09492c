//! What the functions and macros in a patch's test files do when they are called.

use std::collections::HashSet;

use shepherd_code::outline::Lexis;
use shepherd_code::syntax::Shape;
use shepherd_code::{calls, has_word, identifiers};

use super::forms::{Form, Statement, lists};
use super::switches;

#[derive(Default)]
pub(crate) struct Helpers {
    /// Those that assert.
    pub(super) checking: HashSet<String>,
    /// Those that may skip or end the test that calls them.
    pub(super) switching: HashSet<String>,
}

impl Helpers {
    pub(crate) fn learn(&mut self, file: &Shape, lexis: Lexis) {
        let helpers: Vec<_> =
            Statement::all(file).filter_map(|it| Some((it, helper(it, lexis)?))).collect();
        // A helper may call one that stands below it, or above.
        for (statement, (name, switches)) in helpers.iter().chain(helpers.iter().rev()) {
            let words = || identifiers(statement.whole.text).filter(|it| it != name);
            if *switches || words().any(|it| self.switching.contains(it)) {
                self.switching.insert((*name).to_owned());
            } else if words().any(|it| calls::asserts(it) || self.checking.contains(it)) {
                self.checking.insert((*name).to_owned());
            }
        }
    }
}

/// The function or macro that `statement` defines, and whether that itself skips or ends a test.
fn helper<'a>(statement: Statement<'_, 'a>, lexis: Lexis) -> Option<(&'a str, bool)> {
    match statement.form(lexis) {
        Form::Function(name) => Some((
            name,
            statement.blocks().any(|it| switches::in_a_test(it, lexis, false).is_some()),
        )),
        Form::Directive => {
            let words: Vec<_> = identifiers(statement.whole.text).collect();
            let ["define", name, body @ ..] = words.as_slice() else { return None };
            // A home-made assertion reports the failure, and then returns.
            let fails =
                body.iter().any(|it| has_word(it, &["fail", "failed", "failure", "stderr"]));
            Some((name, !fails && body.iter().any(|it| lists("return goto exit GTEST_SKIP", it))))
        }
        _ => None,
    }
}
