//! New test files whose types take over a name in old ones. On the JVM and in .NET, a type of the
//! tests' own package comes before most imports, with nothing in the old file to show it.

use shepherd_code::outline::{self, Lexis};
use shepherd_code::paths::Lowered;
use shepherd_code::syntax::Shape;
use shepherd_code::{new_text, text_of};
use shepherd_repo::{Change, Entry, FileStatus, RepoPath, Result};

use crate::insertions::forms::{Form, Statement};
use crate::insertions::free_names;
use crate::test_files::TestFiles;
use crate::{Hold, Rule, files_below};

pub(super) fn holds(patch: &Change, tests: &TestFiles) -> Result<Vec<Hold>> {
    let is_new = |status| matches!(status, FileStatus::Added | FileStatus::Renamed);
    let mut holds = Vec::new();
    let mut old_files = None;
    for file in patch.files.iter().filter(|it| is_new(it.status) && tests.is_code(&it.path)) {
        let (path, lower) = (&file.path, Lowered::of(&file.path));
        let lexis = Lexis(lower.extension());
        if !lexis.is("java kt groovy scala cs") {
            continue;
        }
        let old_files = match &mut old_files {
            Some(files) => files,
            empty => empty.insert(patch.base.entries()?),
        };
        let hold = |deed: String| Hold::new(Rule::TestNeutered, Some(path), &deed);
        if let Some(twin) = twin_in_the_product(path, old_files) {
            holds.push(hold(format!("has the tests use {path} in the place of {twin}")));
            continue;
        }
        let text = new_text(patch, file)?;
        let types = outer_types(&outline::read(&text, lexis), lexis);
        // A C# namespace holds those below it.
        let is_reached = |it: &&Entry| {
            it.path.extension() == path.extension()
                && tests.is_code(&it.path)
                && (lexis.is("cs") || it.path.parent() == path.parent())
        };
        for old in files_below(old_files, path.parent().as_ref()).iter().filter(is_reached) {
            if let Some(name) = taken_over(&types, &text_of(&patch.base, &old.id)?, lexis) {
                holds.push(hold(format!("has {} take `{name}` from {path}", old.path)));
                break;
            }
        }
    }
    Ok(holds)
}

fn twin_in_the_product<'f>(path: &RepoPath, files: &'f [Entry]) -> Option<&'f RepoPath> {
    let twin = RepoPath::parse(&path.to_str_lossy().replacen("src/test/", "src/main/", 1)).ok()?;
    files.iter().map(|it| &it.path).find(|it| **it == twin && *it != path)
}

/// The types that stand in no other type.
fn outer_types<'a>(block: &Shape<'a>, lexis: Lexis) -> Vec<&'a str> {
    let types = block.parts.iter().map(Statement::of).flat_map(|it| match it.form(lexis) {
        _ if it.is_section() => it.blocks().flat_map(|it| outer_types(it, lexis)).collect(),
        Form::Type(name) => vec![name],
        _ => Vec::new(),
    });
    types.collect()
}

/// The first of `types` that the `old` file names, and neither declares nor imports by name.
fn taken_over<'t>(types: &[&'t str], old: &str, lexis: Lexis) -> Option<&'t str> {
    // C# lets `[FactAttribute]` be written as `[Fact]`.
    let short = |name: &'t str| name.strip_suffix("Attribute").unwrap_or(name);
    types.iter().any(|it| old.contains(short(it))).then_some(())?;
    let outline = outline::read(old, lexis);
    let is_own = |name: &str| {
        Statement::all(&outline).any(|it| match it.form(lexis) {
            Form::Type(own) | Form::Test(Some(own)) | Form::Function(own) => own == name,
            Form::Import => !lexis.is("cs") && it.names().next_back() == Some(name),
            _ => false,
        })
    };
    let is_named = |name| free_names(&outline).any(|it| it == name || it == short(name));
    types.iter().copied().find(|name| is_named(name) && !is_own(name))
}
