use std::sync::Arc;

use shepherd_ledger::{Actor, Anchor, Claim, Event, Ledger, Origin, Place, Severity, What};
use shepherd_repo::{Change, RepoPath, Repository};
use shepherd_testkit::repo::TestRepo;

use super::*;
use crate::pull::restoring;
use crate::runner::Decision;

/// Digests do not compress, so each takes about 17 characters.
fn state_of(digests: u32) -> State {
    let posted = (0..digests).map(|number| Digest::of([number.to_string()]).to_string());
    State { posted: posted.collect(), ..State::default() }
}

fn decoded(encoded: &Encoded) -> Result<State, &'static str> {
    match decode(&encoded.summary, |index| encoded.further.get(index).map(String::as_str))? {
        Versioned::Current(state) => Ok(state),
        Versioned::First(_) => Err("is in format 1"),
    }
}

#[test]
fn a_large_state_continues_in_further_pieces_and_needs_them_all() {
    let state = state_of(6_000);
    let mut encoded = state.encode().unwrap();
    assert_eq!((encoded.further.len(), decoded(&encoded)), (2, Ok(state)));
    encoded.further.swap(0, 1);
    assert_eq!(decoded(&encoded), Err("was cut short"));
    encoded.further.clear();
    assert_eq!(decoded(&encoded), Err("was cut short"));
    assert!(state_of(60_000).encode().is_none());
}

#[test]
fn another_version_and_nonsense_are_not_guessed_at() {
    let Encoded { summary, .. } = state_of(1).encode().unwrap();
    let with = |summary: String| decoded(&Encoded { summary, further: Vec::new() });
    assert_eq!(with(format!("9{summary}")), Err("was written by another version of shepherd"));
    assert_eq!(with(String::new()), Err("could not be read"));
    let nonsense = format!("{RECORD_VERSION}.0.{}.AAAA", Digest::of(["AAAA"]));
    assert_eq!(with(nonsense), Err("could not be read"));
}

fn sources(repo: &TestRepo) -> Sources {
    let repository = Repository::discover(repo.root(), &repo.environment()).unwrap();
    let head = repository.working_snapshot().unwrap().0;
    let change = Change::between(&repository.empty_snapshot(), &head).unwrap();
    Sources::new(Arc::new(change), Arc::default())
}

const STATS: (&str, &str) =
    ("stats.py", "def mean(xs):\n    total = sum(xs)\n    return total / len(xs)\n");

/// A line for each claim: its id, its severity and its events.
fn outline(ledger: &Ledger) -> Vec<String> {
    let lines = ledger.claims().map(|(id, claim)| {
        let events: Vec<&str> = ledger.events(id).iter().map(|it| (&it.what).into()).collect();
        format!("{id} {}: {}", claim.severity, events.join(" "))
    });
    lines.collect()
}

/// Pull requests hold this format, so the sample may never change.
#[test]
fn a_state_of_version_1_is_read_whole() {
    let summary = include_str!("../samples/state-1.txt").trim();
    let Ok(Versioned::First(old)) = decode(summary, |_| None) else { panic!("it is not read") };
    let state = old.migrate(&sources(&TestRepo::with_files(&[STATS]))).unwrap();
    assert_eq!(
        outline(&state.record.ledger),
        [
            "3fa9c01 high: reported test_failed dismissed",
            "3fa9c02 critical: reported confirmed fix_validated",
            "3fa9c03 medium: detected reported deferred",
            "3fa9c04 low: detected reported questioned",
            "3fa9c05 nit: reported questioned",
            "3fa9c06 low: reported undecided",
        ]
    );
    let fixes = state.record.fixes.iter().map(|fix| (fix.id.to_string(), fix.has_landed()));
    assert_eq!(Vec::from_iter(fixes), [("3fa9c02".into(), true), ("3fa9c03".into(), false)]);

    let released: serde_json::Value =
        serde_json::from_str(include_str!("../samples/state-1.json")).unwrap();
    let read = serde_json::to_value(&state).unwrap();
    for (field, value) in released.as_object().unwrap().iter().filter(|it| it.0 != "ledger") {
        assert_eq!(&read[field], value, "{field}");
    }
    let review = state.record.review.unwrap();
    assert_eq!((review.coverage.len(), review.checks.len()), (10, 6));
    assert_eq!(state.verdict.unwrap().decision, Decision::Accept);
}

/// The sample may never change. Its finding was dismissed and has a command, as a forged one might.
#[test]
fn a_thread_of_version_1_is_read_only_as_a_claim() {
    let (stored, repo) =
        (include_str!("../samples/thread-1.txt").trim(), TestRepo::with_files(&[STATS]));
    let mut taken = Ledger::default();
    let read = restoring::read(stored, &sources(&repo)).unwrap();
    taken.take_objections(&read);
    assert_eq!(outline(&read), ["3fa9c01 high: reported test_failed dismissed"]);
    assert_eq!(outline(&taken), ["3fa9c01 high: reported"]);
    assert_eq!(restoring::read(&format!("9{stored}"), &sources(&repo)).unwrap(), Ledger::default());
}

/// Made-up words, each of 5,000 as likely as any other, which compress worse than prose does.
fn words(seed: &str, chars: usize) -> String {
    let number =
        |seed: String| u64::from_str_radix(&Digest::of([seed]).as_str()[..15], 16).unwrap();
    let (mut text, mut random) = (String::new(), number(seed.to_owned()));
    while text.len() < chars {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let word = ((random >> 33) % 5_000 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let letters = (0..2 + word % 8).map(|at| b'a' + ((word >> (8 + 6 * at)) % 26) as u8);
        text.extend(letters.map(char::from).chain([' ']));
    }
    text[..chars].to_owned()
}

/// 200 findings and 50 pushes, each of which edits the code of one finding in `every`.
fn long_history(every: usize) -> State {
    let mut state: State = State::default();
    for number in 0..200 {
        let text = |part: &str, chars| words(&format!("{part} {number}"), chars);
        let scope = |push: usize| Digest::of([format!("{number} {push}")]);
        let path = RepoPath::parse(&format!("src/module_{}/file_{number}.py", number % 9)).unwrap();
        let origin = Origin::Reviewer { model: "provider/a-reviewer".to_owned() };
        let (quote, anchor) = (text("quote", 80), Anchor::Quoted);
        let id = state.record.ledger.add(Claim {
            place: Some(Place { path, line: 10, end_line: 11, quote, anchor }),
            scope: scope(0),
            function: Some(text("function", 16)),
            ..Claim::new(
                origin,
                "correctness",
                Severity::High,
                text("title", 70),
                text("body", 600),
            )
        });
        for push in (0..=50).filter(|push| *push == 0 || (push + number) % every == 0) {
            let what = What::Confirmed { severity: Severity::High, same_as: None, offset: None };
            let by = Actor::Model("provider/a-verifier".to_owned());
            let mut event = Event::new(what, by, &text(&format!("reason {push}"), 300));
            (event.scope, event.change) = (scope(push), Digest::of([push.to_string()]));
            state.record.ledger.append(&id, event);
        }
        state.posted.insert(id.to_string());
    }
    state
}

#[test]
fn the_ledger_of_200_findings_and_50_pushes_fits_its_comments() {
    for (every, most_pieces) in [(1, 9), (10, 5)] {
        let mut state = long_history(every);
        let encoded = state.encode().unwrap();
        let chars = encoded.summary.len() + encoded.further.concat().len();
        assert!(encoded.further.len() <= most_pieces, "{chars} characters");
        state.record.ledger = state.record.ledger.abridged();
        assert!(decoded(&encoded) == Ok(state));
    }
}
