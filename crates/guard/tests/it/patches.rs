//! Patches between snapshots, and the guard's word on them.

use shepherd_guard::{Clearance, Facts, Hold, Rule, Task};
use shepherd_policy::Policy;
use shepherd_repo::{Change, Edit, RepoPath, Repository, Snapshot};
use shepherd_secrets::Masker;
use shepherd_testkit::repo::TestRepo;

/// As a file's new text, this deletes it.
pub(crate) const GONE: &str = "\0";

pub(crate) struct Project {
    pub(crate) repo: TestRepo,
    repository: Repository,
    pub(crate) base: Snapshot,
    pub(crate) policy: Policy,
    pub(crate) masker: Masker,
    pub(crate) commands: Vec<String>,
}

impl Project {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let repo = TestRepo::with_files(files);
        let repository = Repository::discover(repo.root(), &repo.environment()).unwrap();
        let base = repository.working_snapshot().unwrap().0;
        let (policy, masker, commands) = Default::default();
        Self { repo, repository, base, policy, masker, commands }
    }

    pub(crate) fn patch(&self, files: &[(&str, &str)]) -> Change {
        patch_of(&self.base, files)
    }

    /// The patch that replaces the first `old` in `file`.
    #[track_caller]
    pub(crate) fn edit(&self, file: &str, old: &str, new: &str) -> Change {
        let text = text_of(&self.base, file);
        assert!(text.contains(old), "{file} has no {old:?}");
        self.patch(&[(file, &text.replacen(old, new, 1))])
    }

    /// What `change` does to the files on disk, which then become the base.
    pub(crate) fn on_disk(&mut self, change: impl FnOnce(&TestRepo)) -> Change {
        change(&self.repo);
        let (head, unread) = self.repository.working_snapshot().unwrap();
        let base = std::mem::replace(&mut self.base, head);
        Change { unread, ..Change::between(&base, &self.base).unwrap() }
    }

    pub(crate) fn facts<'a>(&'a self, patch: &'a Change) -> Facts<'a> {
        Facts {
            policy: &self.policy,
            masker: &self.masker,
            commands: &self.commands,
            reported_tests: &[],
            earlier_fixes: &[],
            deferred: &[],
            written: patch,
            task: Task::Fix { lines: 1 },
        }
    }

    pub(crate) fn holds(&self, patch: &Change) -> Vec<Hold> {
        holds(patch, &self.facts(patch))
    }

    pub(crate) fn rules(&self, patch: &Change) -> Vec<Rule> {
        rules(patch, &self.facts(patch))
    }

    /// Each edit of `file` is held by this rule, or passes if there is none.
    #[track_caller]
    pub(crate) fn expect(&self, file: &str, rule: Option<Rule>, edits: &[(&str, &str)]) {
        let wrong = edits.iter().filter_map(|(old, new)| {
            let holds = self.holds(&self.edit(file, old, new));
            let is_right =
                rule.map_or(holds.is_empty(), |rule| holds.iter().any(|it| it.rule == rule));
            (!is_right).then(|| format!("{old:?} -> {new:?} should give {rule:?}, not {holds:?}\n"))
        });
        let wrong: String = wrong.collect();
        assert!(wrong.is_empty(), "{wrong}");
    }
}

pub(crate) fn patch_of(base: &Snapshot, files: &[(&str, &str)]) -> Change {
    let edits = files.iter().map(|&(name, text)| match text {
        GONE => Edit::Remove(path(name)),
        _ => Edit::Write(path(name), text.into()),
    });
    Change::between(base, &base.edited(edits).unwrap()).unwrap()
}

pub(crate) fn holds(patch: &Change, facts: &Facts) -> Vec<Hold> {
    match shepherd_guard::judge(patch, facts).unwrap() {
        Clearance::Pass { .. } => Vec::new(),
        Clearance::Held(holds) => holds,
    }
}

pub(crate) fn rules(patch: &Change, facts: &Facts) -> Vec<Rule> {
    let mut rules: Vec<_> = holds(patch, facts).iter().map(|hold| hold.rule).collect();
    rules.dedup();
    rules
}

pub(crate) fn path(name: &str) -> RepoPath {
    RepoPath::parse(name).unwrap()
}

pub(crate) fn text_of(snapshot: &Snapshot, file: &str) -> String {
    String::from_utf8(snapshot.read(&path(file)).unwrap().unwrap()).unwrap()
}

/// Put together here, so that no literal key is committed.
pub(crate) fn token() -> String {
    format!("ghp_{}", "q7Zx2Km9Bw4T".repeat(3))
}

pub(crate) const RUST: &str = r#"/// ```
/// assert_eq!(calc::add(1, 1), 2);
/// ```
pub fn add(a: i32, b: i32) -> i32 {
    a - b
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(a: i32, sum: i32) {
        assert!(add(a, a) == sum);
    }

    #[test]
    fn adds() {
        let sum = add(1, 2);
        assert_eq!(sum, 3);
        check(4, 8);
    }

    #[test]
    fn table() {
        let cases = vec![(1, 2), (2, 4)];
        for (a, twice) in cases {
            assert_eq!(add(a, a), twice, "doubling");
        }
    }
}
"#;

pub(crate) const PYTHON: &str = r#"import pytest
from calc import add

ALLOWED = [3]


@pytest.mark.parametrize("a, twice", [(1, 2), (2, 4)])
def test_table(a, twice):
    assert add(a, a) == twice


class TestAdd:
    def test_adds(self):
        total = add(1, 2)
        assert total in ALLOWED
        assert sorted([total, 0]) == [0, 3]

    def test_rejects(self):
        with pytest.raises(TypeError):
            add("a", None)
"#;

pub(crate) const GO: &str = r#"package calc

import "testing"

func TestAdd(t *testing.T) {
	got := Add(1, 2)
	if got != 3 {
		t.Errorf("got %d", got)
	}
}

func TestTable(t *testing.T) {
	cases := []struct {
		in   int
		want []int
	}{
		{in: 1, want: []int{2}},
		{in: 2, want: []int{4}},
	}
	for _, c := range cases {
		require.Equal(t, c.want, Twice(c.in))
	}
}

func ExampleAdd() {
	println(Add(2, 2))
	// Output: 4
}
"#;

pub(crate) const TYPESCRIPT: &str = r#"import { add } from './calc';

describe('add', () => {
  it('adds', () => {
    const sum = add(1, 2);
    expect(sum).toBe(3);
    expect({ sum }).toEqual({ sum: 3 });
  });

  it.each([[1, 2], [2, 4]])('doubles %d', (a: number, twice: number) => {
    expect([a].map(x => add(x, x))).toEqual([twice]);
  });
});
"#;

pub(crate) const JAVA: &str = r#"import org.junit.Test;

class CalcTest {
    @Test
    void adds() {
        assertEquals(3, add(1, 2));
    }

    @Test
    void negates() {
        assertEquals(-7, negate(7));
    }
}
"#;

/// A project with tests in each language.
pub(crate) fn polyglot() -> Project {
    Project::new(&[
        ("src/lib.rs", RUST),
        ("tests/test_calc.py", PYTHON),
        ("calc_test.go", GO),
        ("calc.test.ts", TYPESCRIPT),
        ("CalcTest.java", JAVA),
        (
            "calc.py",
            "def add(a, b):\n    \"\"\"\n    >>> add(1, 1)\n    2\n    \"\"\"\n    return a - b\n",
        ),
    ])
}
