mod blaming;
mod building;
mod deciding;
mod fuzz;
mod judging;
mod planning;
mod reading;
mod reproducing;

use std::time::Duration;

use shepherd_exec::Ending;
use shepherd_repo::{Change, Repository};
use shepherd_testkit::repo::TestRepo;

use crate::Execution;

type Files<'a> = &'a [(&'a str, &'a str)];

/// Stands for a file's content, to delete it.
const GONE: &str = "\0";

/// The change that `edits` make to `files`. The repository must outlive it.
pub(crate) fn change(files: Files<'_>, edits: Files<'_>) -> (TestRepo, Change) {
    let repo = TestRepo::with_files(files);
    let base = repo.head();
    for &(path, content) in edits {
        let _ = if content == GONE { repo.remove(path) } else { repo.write(path, content) };
    }
    let head = repo.commit("Change");
    let repository = Repository::discover(repo.root(), &repo.environment()).unwrap();
    let [base, head] =
        [base, head].map(|id| repository.snapshot(&repository.resolve(&id).unwrap()).unwrap());
    let change = Change::between(&base, &head).unwrap();
    (repo, change)
}

fn exited(code: i32, output: &str) -> Execution {
    Execution::ended(&Ending::Exited(code), output.to_owned(), Duration::ZERO)
}
