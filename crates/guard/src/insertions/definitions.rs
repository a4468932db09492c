//! New tests, helpers and types. They are harmless if neither old code nor the framework finds them.

use shepherd_code::syntax::Shape;
use shepherd_code::{calls, identifiers};

use super::forms::{Form, Statement, is_test_mark, lists};
use super::{Harm, Place, Site, TestFile, switches};

/// Hooks in a class, and common names for helpers elsewhere.
const ORDINARY_NAMES: &str = "run init cleanup initialize";

impl Site<'_> {
    /// For what a grammar has shown to be a new test or group, named `name`.
    pub(crate) fn harm_of_test(&self, code: &Shape, name: &str) -> Option<Harm> {
        let first = Statement::of(code.parts.first()?);
        let is_group = matches!(first.form(self.file.lexis), Form::Type(_) | Form::Group);
        if first.is_section() && first.blocks().next().is_some() {
            self.harm(code)
        } else if self.place != Place::Apart
            && !is_group
            && !first.is_section()
            && self.is_entry(name)
        {
            Some(Harm::Hooks(name.to_owned()))
        } else {
            let replaces = || Some(Harm::Replaces(self.name_taken_over(first)?.to_owned()));
            self.harm_from_afar(code).or_else(replaces)
        }
    }

    /// A method that nothing calls may be one that the framework does.
    pub(super) fn harm_of_function(&self, function: Statement, name: &str) -> Option<Harm> {
        let has = |keyword| function.names().any(|it| it == keyword);
        let is_helper =
            !has("override") && (self.is_used(name) || has("private") || name.starts_with('_'));
        let is_hook = self.place == Place::InTestClass && !is_helper || self.is_entry(name);
        is_hook.then(|| Harm::Hooks(name.to_owned()))
    }

    pub(super) fn may_mark_a_helper(&self, mark: &Shape) -> bool {
        let name = calls::mark_name(mark);
        switches::is_quiet_mark(mark)
            || lists("DataProvider contextmanager", name)
            || lists("Override cfg", name) && self.place != Place::InTestClass
    }

    /// The hook that `statement` defines or registers.
    pub(super) fn hook_in<'a>(
        &self,
        statement: Statement<'_, 'a>,
        form: &Form<'a>,
    ) -> Option<&'a str> {
        let name = match *form {
            Form::Type(_) | Form::Test(None) => return None,
            Form::Test(Some(name)) | Form::Function(name) => name,
            _ => *statement.path().first()?,
        };
        let is_ordinary = lists(ORDINARY_NAMES, name);
        let may_be_one = match form {
            Form::Function(_) => {
                !is_ordinary || self.place == Place::InTestClass || self.file.lexis.is("go")
            }
            Form::Binding { .. } => name.starts_with("__") || name == "pytestmark",
            Form::Test(_) => !statement.marks.iter().any(is_test_mark),
            _ => !(is_ordinary && self.is_in_function()),
        };
        (may_be_one && switches::is_hook(name)).then_some(name)
    }

    /// The name that `definition` defines, if old code would find it there.
    pub(super) fn name_taken_over<'a>(&self, definition: Statement<'_, 'a>) -> Option<&'a str> {
        let TestFile { lexis, known, called, .. } = self.file;
        let head = definition.head();
        match definition.form(lexis) {
            Form::Type(name) => {
                // `struct hash<New>` leaves the old uses of `hash` alone.
                let mut rest = head.iter().skip_while(|it| it.text != name).skip(1);
                let is_special = lexis.is("cc cpp cxx h hh hpp")
                    && rest.next().is_some_and(|it| it.text == "<")
                    && rest.any(|it| it.kind == "identifier" && !known.contains(it.text));
                (self.mentioned.contains(name) && !is_special).then_some(name)
            }
            Form::Test(Some(name)) | Form::Function(name) => {
                let is_only_a_variable = lexis.is("java kt php cs") && !called.contains(name);
                // An extension function is called as a member is.
                let extends = head.iter().any(|it| it.text == "." || it.text.starts_with("(this "));
                let is_found = self.mentioned.contains(name) && !is_only_a_variable;
                (is_found || extends && known.contains(name)).then_some(name)
            }
            _ => None,
        }
    }

    /// Whether a function of this name is an old class's constructor, or the program itself.
    fn is_entry(&self, name: &str) -> bool {
        let TestFile { new_text, known, lexis, .. } = self.file;
        let mut pairs = identifiers(new_text).zip(identifiers(new_text).skip(1));
        let is_class = known.contains(name)
            && pairs.any(|(word, next)| next == name && lists("class struct", word));
        is_class || name == "main" && lexis.has_preprocessor()
    }
}
