//! The programs that a CMake project builds only for CTest to run.

use shepherd_repo::{RepoPath, Result, Snapshot};

use super::{Command, commands};

/// Whether a `CMakeLists.txt` above `source` builds it into a test program, and into nothing else.
pub(crate) fn is_in_test_program(files: &Snapshot, source: &RepoPath) -> Result<bool> {
    let (source, mut is_claimed) = (source.to_str_lossy(), false);
    let starts = source.match_indices('/').map(|(at, _)| at + 1);
    for (folder, relative) in starts.chain([0]).map(|at| source.split_at(at)) {
        let Ok(list) = RepoPath::parse(&format!("{folder}CMakeLists.txt")) else { continue };
        let Some(bytes) = files.read(&list)? else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let Some(all) = commands(&text) else { return Ok(false) };
        let names_it = |word: &str| {
            let below_variable = word.strip_prefix("${").and_then(|it| it.split_once("}/"));
            below_variable.map_or(word, |(_, rest)| rest).trim_start_matches("./") == relative
        };
        for (place, _) in all.iter().enumerate().filter(|(_, it)| it.words().any(names_it)) {
            if !builds_a_test(&all, place) {
                return Ok(false);
            }
            is_claimed = true;
        }
    }
    Ok(is_claimed)
}

/// Being run by CTest is not enough, since a test may start the product itself.
fn builds_a_test(all: &[Command], place: usize) -> bool {
    let target = all[place].word(0);
    let name = target.to_lowercase();
    let is_named_so = name.starts_with("test") || name.trim_end_matches('s').ends_with("test");
    all[place].name == "add_executable"
        && all.iter().any(|it| it.test().is_some_and(|(_, program)| program == target))
        && !all.iter().any(|it| it.name == "install" && it.words().any(|word| word == target))
        && (is_named_so || ends_inside_a_test_option(&all[..place]))
}

/// As after `if(BUILD_TESTING)`.
fn ends_inside_a_test_option(commands: &[Command]) -> bool {
    let mut open = Vec::new();
    for command in commands {
        if matches!(command.name.as_str(), "elseif" | "else" | "endif") {
            open.pop();
        }
        if matches!(command.name.as_str(), "if" | "elseif" | "else") {
            let mut words = command.words().flat_map(|word| word.split('_'));
            open.push(
                command.name != "else"
                    && command.words().all(|word| word != "NOT" && word != "OR")
                    && words.any(|word| word.starts_with("TEST")),
            );
        }
    }
    open.contains(&true)
}
