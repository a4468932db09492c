//! What format 1 stored. Version 0.1.0 wrote the samples.

use serde_json::{Value, json};
use shepherd_ledger::v1::{OldFinding, OldLedger};
use shepherd_ledger::{Deferral, Finding, Id, Origin, Proof, Record, Status, Verification};

use crate::cases::path;
use crate::files::Work;

/// A branch's ledger after a run that landed one fix and held another.
const AFTER_RUN: &str = include_str!("samples/after-run-1.json");
/// The same after two more files were edited and reviewed.
const REVIEWED: &str = include_str!("samples/reviewed-1.json");
const DISMISSAL: &str = include_str!("samples/dismissal-1.json");
/// Has every variant of every stored enum.
const VARIANTS: &str = include_str!("samples/variants-1.json");

const MEAN: &str = "def mean(xs):\n    return sum(xs) / len(xs)\n";
const HEAD: [(&str, &str); 8] = [
    ("stats.py", MEAN),
    ("greet.py", "def greet(name):\n    return \"Hello,\" + name\n"),
    ("clamp.py", "def clamp(x):\n    return max(min(x, 9), 0)\n"),
    ("first.py", "def first(xs):\n    return next(iter(xs), None)\n"),
    ("halve.py", "def halve(n):\n    return n // 2\n"),
    ("area.py", "def area(w, h):\n    return h * w\n"),
    ("tax.py", "def tax(price):\n    return price * 2 // 100\n"),
    ("paths.py", "import os  # noqa\n"),
];

fn parse(sample: &str) -> Value {
    serde_json::from_str(sample).unwrap()
}

impl Work {
    fn open(&mut self, old: Value) -> &mut Self {
        let old: OldLedger = serde_json::from_value(old).unwrap();
        self.record = old.migrate(&self.sources).unwrap();
        self.record.relocate(&self.sources).unwrap();
        self
    }

    /// Opens a dismissal's file or a thread's record.
    fn open_alone(&mut self, old: Value) -> &mut Self {
        let old: OldFinding = serde_json::from_value(old).unwrap();
        self.record = Record::of(old.migrate(&self.sources).unwrap());
        self.record.relocate(&self.sources).unwrap();
        self
    }

    /// Opens a ledger that has only the finding `id` of [`REVIEWED`], with these fields changed.
    fn open_with(&mut self, id: &str, changes: Value) -> Finding {
        let mut old = parse(REVIEWED);
        (old["findings"], old["fixes"]) = (json!([stored(id, changes)]), json!([]));
        old["review"]["terms"]["models"] = json!(["haiku", "triage=opus"]);
        self.open(old);
        self.record.finding_anywhere(self.record.ledger.claims().next().unwrap().0).unwrap()
    }

    fn old(&self, id: &str) -> Finding {
        self.finding(&self.record.find(id).unwrap())
    }

    fn listing(&self) -> Vec<String> {
        let line = |it: &Finding| format!("{} {} {}", it.id, it.location(), state(it));
        self.record.findings().iter().map(line).collect()
    }
}

fn stored(id: &str, changes: Value) -> Value {
    let old = parse(REVIEWED);
    let mut finding =
        old["findings"].as_array().unwrap().iter().find(|it| it["id"] == id).unwrap().clone();
    finding.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    finding
}

fn resolved(status: &str, by: &str, reason: &str) -> Value {
    json!({"status": status, "resolution": {"by": by, "reason": reason}})
}

fn state(finding: &Finding) -> String {
    format!("{}{}", finding.status.name(), if finding.awaits_verifier() { " due" } else { "" })
}

const HIGH: &str = "950e5d6";
const MEDIUM: &str = "03a34f0";
const FIXED: &str = "bb1b079";
const SCAN: &str = "7d29450";

#[test]
fn a_ledger_opens_with_its_ids_and_verdicts_and_what_one_model_closed_is_asked_again() {
    let mut work = Work::new(&HEAD);
    let expected = [
        "ab0c439 first.py:2 open due",
        "950e5d6 stats.py:2 open",
        "e449683 clamp.py:2 refuted",
        "03a34f0 halve.py:2 open due",
        "7d29450 paths.py:1 open",
        "e6a21eb tax.py:2 deferred",
        "be61369 greet.py:2 open",
    ];
    assert_eq!(work.open(parse(REVIEWED)).listing(), expected);
    let merged = work.old(HIGH);
    assert_eq!(
        (merged.evidence(), merged.also_by),
        ("confirmed by local/r2".to_owned(), vec!["security".to_owned()])
    );
    assert_eq!(work.old("be61369").verification, Verification::NotNeeded);
    assert_eq!(work.old(SCAN).history.len(), 2);
    let held = work.record.held_patch(&work.old("e6a21eb").id).unwrap();
    assert!(held.reasons()[0].starts_with("the patch changes") && !held.is_suggestion);
    assert_eq!(work.record.review.unwrap().coverage.len(), 8);
}

#[test]
fn a_verdict_is_kept_only_if_its_function_is_as_it_was() {
    let mut work = Work::new(&HEAD);
    let moved = format!("def other(x):\n    return max(min(x, 9), 0)\n{}", HEAD[2].1);
    work.edit(&[("clamp.py", &moved), ("stats.py", &MEAN.replace("(xs):", "(*xs):"))]);
    work.open(parse(REVIEWED));
    assert_eq!([state(&work.old("e449683")), state(&work.old(HIGH))], ["refuted", "open due"]);
}

#[test]
fn the_users_dismissal_counts_by_its_own_file_and_not_by_a_copy_in_a_ledger() {
    let mut work = Work::new(&HEAD);
    let old: OldFinding = serde_json::from_str(DISMISSAL).unwrap();
    assert_eq!(old.path(), Some(&path("halve.py")));
    assert_eq!(work.open(parse(REVIEWED)).old(MEDIUM).reserved_for.unwrap(), "you");
    work.record.ledger.union(old.migrate(&work.sources).unwrap());
    let resolution = work.edit(&[]).old(MEDIUM).resolution.unwrap();
    assert_eq!((&*resolution.by, &*resolution.reason), ("you", "Whole numbers are wanted here"));
}

#[test]
fn a_landed_fix_counts_only_on_the_files_that_the_loop_left() {
    let mut work = Work::new(&HEAD);
    let as_left = |work: &Work| {
        let mut old = parse(AFTER_RUN);
        old["effort"]["tree"] = json!(work.sources.change.head.tree().as_str());
        old
    };
    assert_eq!(state(&work.open(parse(AFTER_RUN)).old(FIXED)), "open due");
    let mut with_no_lines = as_left(&work);
    with_no_lines["fixes"][0]["footprint"]["area.py"] = json!([]);
    assert_eq!(state(&work.open(with_no_lines).old(FIXED)), "open due");

    let finding = work.open(as_left(&work)).old(FIXED);
    assert_eq!((finding.status, finding.proof), (Status::Fixed, Proof::Confirmed));
    assert_eq!(finding.resolution.unwrap().by, "local/r1");
    assert_eq!((&work.record.fixes[0].id, work.record.progress.rounds), (&finding.id, 1));
    work.edit(&[("area.py", &format!("{}A = 1\n", HEAD[5].1))]);
    assert_eq!(state(&work.old(FIXED)), "open due");
    work.edit(&[("area.py", "def area(w, h):\n    return w + h\n")]);
    assert_eq!(work.open(as_left(&work)).old(FIXED).status, Status::Open);
}

#[test]
fn a_held_patch_is_no_fix() {
    let mut work = Work::new(&HEAD);
    let mut old = parse(AFTER_RUN);
    old["fixes"][0]["state"] = old["fixes"][1]["state"].clone();
    old["fixes"][0]["state"]["reasons"] = json!(["the fix mode is `suggest`"]);
    assert_eq!(state(&work.open(old).old(FIXED)), "open due");
    assert!(work.record.fixes[0].is_suggestion);
}

#[test]
fn what_was_closed_on_a_guess_or_never_verified_goes_to_a_verifier() {
    let mut work = Work::new(&HEAD);
    let cases = [
        (MEDIUM, resolved("fixed", "the change", "its code is gone")),
        ("e449683", json!({"place": null})),
        ("be61369", json!({"verification": {"state": "stale"}})),
        ("be61369", json!({"verification": {"state": "due"}})),
        (HIGH, resolved("fixed", "local/r2", "It is gone.")),
    ];
    for (id, changes) in cases {
        assert_eq!(state(&work.open_with(id, changes.clone())), "open due", "{changes}");
    }
    let unsure = json!({"verification": {"state": "undecided", "reason": "Unsure."}});
    assert_eq!(work.open_with(HIGH, unsure).evidence(), "unverified: Unsure.");
}

#[test]
fn what_a_verifier_or_a_scan_found_fixed_stays_fixed() {
    let mut work = Work::new(&HEAD);
    assert_eq!(state(&work.open_with(MEDIUM, resolved("fixed", "local/r1", "Gone."))), "fixed");
    assert_eq!(state(&work.open_with(SCAN, resolved("fixed", "the change", "Gone."))), "fixed");
}

#[test]
fn a_models_dismissal_does_not_become_a_persons() {
    let mut work = Work::new(&HEAD);
    for model in ["local/r3", "haiku", "opus"] {
        assert_eq!(state(&work.open_with(HIGH, resolved("dismissed", model, "No."))), "open");
        assert_eq!(
            state(&work.open_with(MEDIUM, resolved("dismissed", model, "No."))),
            "dismissed"
        );
    }
    let mut by_its_finder = resolved("dismissed", "codex", "No.");
    by_its_finder["origin"] = json!({"kind": "reviewer", "model": "codex"});
    assert_eq!(state(&work.open_with(HIGH, by_its_finder)), "open");
    assert_eq!(state(&work.open_with(HIGH, resolved("dismissed", "ann", "No."))), "dismissed");
}

#[test]
fn a_deferred_finding_waits_for_the_same_thing() {
    let mut work = Work::new(&HEAD);
    let mut deferral =
        |by, reason| work.open_with(HIGH, resolved("deferred", by, reason)).deferral();
    assert_eq!(deferral("its thread", "Talk."), Some(Deferral::Discussion));
    assert_eq!(deferral("shepherd", "the fix mode is `suggest`"), Some(Deferral::Suggestion));
    assert_eq!(deferral("local/r1", "Hard."), Some(Deferral::Decision));
}

#[test]
fn a_scans_dismissal_is_tied_to_the_scope_that_the_scan_reports_now() {
    let mut work = Work::new(&HEAD);
    let finding = work.open_with(SCAN, resolved("dismissed", "ann", "Wanted."));
    let line = work.scan_claim("paths.py", 1).scope;
    assert_eq!(finding.scope, line);
    // The scope of a credential also has the text that is masked.
    let masked = |scope| work.sources.with_masked_lines(&scope, &path("paths.py")).unwrap();
    let code = masked(serde_json::from_value(stored(SCAN, json!({}))["code"].take()).unwrap());
    let expected = masked(line);
    assert_eq!(work.open_with(SCAN, json!({"code": code})).scope, expected);
    let by_a_check = json!({"origin": {"kind": "check", "name": "lint"}});
    assert_eq!(work.open_with(HIGH, by_a_check).scope, work.scan_claim("stats.py", 2).scope);
}

#[test]
fn like_findings_of_a_scan_are_numbered_by_line_and_the_fixed_ones_do_not_count() {
    let mut work = Work::new(&HEAD);
    let on_line = |id, line, status| {
        let mut finding = stored(SCAN, json!({"id": id, "status": status}));
        finding["place"]["line"] = json!(line);
        finding
    };
    let mut old = parse(REVIEWED);
    old["findings"] = json!([
        on_line("a", 9, "open"),
        on_line("b", 5, "fixed"),
        on_line("c", 1, "open"),
        on_line("d", 12, "open")
    ]);
    let offsets: Vec<_> = work.open(old).record.ledger.claims().map(|(_, it)| it.offset).collect();
    assert_eq!(offsets, [1, 1, 0, 2]);
}

#[test]
fn repairs_of_ci_and_incidents_get_origins_of_their_own() {
    let mut work = Work::new(&HEAD);
    let tree = work.sources.change.head.tree().to_string();
    let repro = json!({"command": "make", "test": null, "output": "", "tree": tree, "suggestion_passes": false});
    let mut changes = resolved("deferred", "shepherd", "Hard.");
    (changes["lens"], changes["place"], changes["repro"]) =
        (json!("ci-repair"), Value::Null, repro);
    changes["origin"] = json!({"kind": "check", "name": "build on the forge"});
    let repair = work.open_with(HIGH, changes);
    assert_eq!((repair.origin, repair.id), (crate::cases::ci(), Id::of_repair("make")));
    assert_eq!(repair.status, Status::Deferred);

    let mut origin = |changes| work.open_with(HIGH, changes).origin;
    assert!(matches!(origin(json!({"lens": "incident", "place": null})), Origin::Incident { .. }));
    assert!(
        origin(json!({"lens": "incident"})).is_reviewer()
            && origin(json!({"place": null})).is_reviewer()
    );
}

#[test]
fn an_open_finding_on_code_that_the_change_did_not_touch_stays_open() {
    let mut work = Work::between(&[("stats.py", &format!("{MEAN}A = 1\n"))], &[("stats.py", MEAN)]);
    assert_eq!(work.open_alone(stored(HIGH, json!({}))).listing(), ["950e5d6 stats.py:2 open"]);
    assert_eq!(state(&work.open(parse(REVIEWED)).old(HIGH)), "open");
    assert_eq!(
        work.open_alone(stored(HIGH, resolved("dismissed", "you", "No."))).listing(),
        [""; 0]
    );
}

#[test]
fn a_finding_outside_the_reviewed_files_has_them_as_its_causes() {
    let mut work = Work::new(&HEAD);
    let mut causes = |id, file| {
        let mut changes = json!({"place": stored(id, json!({}))["place"]});
        changes["place"]["path"] = json!(file);
        let id = work.open_with(id, changes).id;
        work.record.ledger.claim(&id).unwrap().causes.len()
    };
    assert_eq!(
        [causes(HIGH, "caller.py"), causes(HIGH, "stats.py"), causes(SCAN, "caller.py")],
        [8, 0, 0]
    );
}

#[test]
fn every_stored_variant_opens() {
    let mut work = Work::new(&[(
        "stats.py",
        "def mean(xs):\n    total = sum(xs)\n    return total / len(xs)\n",
    )]);
    work.open(parse(VARIANTS));
    let states: Vec<_> = work.record.all_findings().map(|it| state(&it)).collect();
    assert_eq!(states, ["open due", "open due", "deferred", "dismissed", "open due", "open due"]);
    let tested = work.old("3fa9c01").repro.unwrap();
    assert_eq!((&*tested.command, tested.test.is_some()), ("sh test.sh", true));
    let review = work.record.review.unwrap();
    assert_eq!((review.coverage.len(), review.checks.len(), work.record.fixes.len()), (10, 6, 2));
}

#[test]
fn only_its_own_landed_fix_closes_a_finding() {
    let mut work = Work::new(&HEAD);
    let mut old = parse(AFTER_RUN);
    old["effort"]["tree"] = json!(work.sources.change.head.tree().as_str());
    assert_eq!(state(&work.open(old.clone()).old(FIXED)), "fixed");
    for (field, value) in [("id", json!("0000000")), ("state", old["fixes"][1]["state"].clone())] {
        let mut old = old.clone();
        old["fixes"][0][field] = value;
        assert_eq!(state(&work.open(old).old(FIXED)), "open due", "{field}");
    }
}

#[test]
fn an_old_hash_names_a_scope_only_if_it_is_the_findings_own_and_its_code_is_unchanged() {
    let mut work = Work::new(&HEAD);
    let old: OldFinding = serde_json::from_value(stored(HIGH, json!({}))).unwrap();
    let code = |id| serde_json::from_value(stored(id, json!({}))["code"].take()).unwrap();
    let scope = work.scan_claim("stats.py", 2).scope;
    assert_eq!(old.scope_for(&code(HIGH), &work.sources), Some(scope));
    assert_eq!(old.scope_for(&code(MEDIUM), &work.sources), None);
    work.edit(&[("stats.py", &MEAN.replace("(xs):", "(*xs):"))]);
    assert_eq!(old.scope_for(&code(HIGH), &work.sources), None);
}

#[test]
fn a_claim_keeps_its_suggestion_its_function_and_its_base() {
    let mut work = Work::new(&HEAD);
    let id =
        work.open_with(HIGH, json!({"suggestion": {"kind": "advice", "text": "Guard it."}})).id;
    let claim = work.record.ledger.claim(&id).unwrap();
    assert_eq!(claim.suggestion.as_ref().unwrap().text(), "Guard it.");
    assert_eq!(claim.function.as_deref(), Some("mean"));
    assert_eq!(claim.base, work.record.review.as_ref().unwrap().inputs.base_tree);
}

#[test]
fn a_confirmation_stands_though_the_same_model_then_deferred_the_finding() {
    let finding = Work::new(&HEAD).open_with(HIGH, resolved("deferred", "local/r2", "Hard."));
    assert_eq!(state(&finding), "deferred");
}

#[test]
fn a_test_has_failed_on_the_tree_that_it_ran_on_and_not_on_the_one_last_reviewed() {
    let mut work = Work::new(&HEAD);
    let [base, head] =
        [&work.sources.change.base, &work.sources.change.head].map(|it| it.tree().to_string());
    for (ran_on, reviewed, is_current) in [(&*head, "t1", true), ("t1", &*head, false)] {
        let repro = json!({"command": "make", "test": null, "output": "", "tree": ran_on, "suggestion_passes": false});
        let mut old = parse(REVIEWED);
        old["findings"] = json!([stored(HIGH, json!({"repro": repro}))]);
        old["review"]["tree"] = json!(reviewed);
        old["review"]["terms"]["base_tree"] = json!(base);
        assert_eq!(work.open(old).old(HIGH).repro.unwrap().is_current, is_current);
    }
}

#[test]
fn the_users_own_dismissal_has_the_last_word_over_a_copy() {
    let mut work = Work::new(&HEAD);
    for id in [HIGH, MEDIUM, "e449683", "be61369", "e6a21eb"] {
        work.open_with(id, resolved("dismissed", "you", "Copied."));
        let own = stored(id, resolved("dismissed", "you", "Mine."));
        let own: OldFinding = serde_json::from_value(own).unwrap();
        work.record.ledger.union(own.migrate(&work.sources).unwrap());
        assert_eq!(work.edit(&[]).old(id).resolution.unwrap().reason, "Mine.");
    }
}

#[test]
fn a_landed_fix_is_credited_to_whoever_wrote_it() {
    let mut work = Work::new(&HEAD);
    let mut old = parse(AFTER_RUN);
    old["effort"]["tree"] = json!(work.sources.change.head.tree().as_str());
    old["fixes"][0]["written_by"] = json!("local/writer");
    assert_eq!(work.open(old).old(FIXED).resolution.unwrap().by, "local/writer");
}

#[test]
fn without_the_file_that_was_reviewed_a_verdict_is_kept_only_on_the_same_tree() {
    let mut work = Work::new(&HEAD);
    let head = work.sources.change.head.tree().to_string();
    for (tree, expected) in [(&*head, "refuted"), ("t1", "open due")] {
        let mut old = parse(REVIEWED);
        (old["review"]["coverage"], old["review"]["tree"]) = (json!([]), json!(tree));
        assert_eq!(state(&work.open(old).old("e449683")), expected);
    }
}

#[test]
fn a_verdict_about_removed_lines_is_kept_though_its_quote_is_nowhere() {
    let mut place = stored(HIGH, json!({}))["place"].take();
    (place["anchor"], place["quote"]) = (json!("removed"), json!("    check(xs)"));
    let code = shepherd_text::Digest::of(["check(xs)"].into_iter().chain(MEAN.split_whitespace()));
    let finding = Work::new(&HEAD).open_with(HIGH, json!({"place": place, "code": code}));
    assert_eq!(state(&finding), "open");
}

#[test]
fn a_fix_that_was_taken_back_does_not_close_the_code_that_was_flagged() {
    let mut old = parse(REVIEWED);
    old["findings"] = json!([stored(HIGH, resolved("fixed", "local/r1", "Guarded."))]);
    old["fixes"] = json!([parse(AFTER_RUN)["fixes"][0]]);
    old["fixes"][0]["id"] = json!(HIGH);
    assert_eq!(Work::new(&HEAD).open(old).old(HIGH).status, Status::Open);
}
