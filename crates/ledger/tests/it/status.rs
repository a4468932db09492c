//! The state machine, rule by rule.

use shepherd_ledger::Severity::{Critical, High, Low, Medium, Nit};
use shepherd_ledger::{Actor, Anchor, Claim, Id, Origin, Place, ROUTER, Severity, What};

use crate::cases::*;

#[test]
fn a_new_claim_is_open_and_waits_for_a_verifier() {
    case(Medium, []).is("open medium due").then([confirmed("a", Medium)]).is("open medium");
    case(High, []).is("open high due").then([ours(What::Undecided)]).is("open high");
}

#[test]
fn an_unknown_claim_has_no_status() {
    let case = case(High, []);
    assert_eq!(case.ledger.status(&Id::default(), &case.present), None);
}

#[test]
fn a_claim_whose_code_has_not_been_looked_for_is_open() {
    let mut case = case(Medium, [refuted("a"), dismissed()]);
    case.present.scopes.clear();
    case.is("open medium due");
}

#[test]
fn a_slight_claim_needs_no_verifier_until_its_code_changes() {
    case(Nit, []).is("open nit");
    case(Low, []).is("open low").at("v2").is("open low due");
    case(Low, [reported("style").on("v2")]).at("v2").is("open low");
    case(Low, [reported("style")]).is("open low");
    case(Medium, [reported("style")]).is("open medium due");
}

#[test]
fn a_slight_claim_is_verified_if_the_router_made_it_or_its_quote_is_nowhere() {
    let slight = claim(Low, "Bug");
    let guessed = Place { anchor: Anchor::Claimed, ..place("a.py", 2, 2) };
    Case::new(Claim { lens: ROUTER.to_owned(), ..slight.clone() }).is("open low due");
    Case::new(Claim { place: Some(guessed), ..slight.clone() }).is("open low due");
    Case::new(Claim { place: None, ..slight }).is("open low due");
}

#[test]
fn a_slight_claim_that_was_refuted_is_not_trusted_again() {
    case(Low, [refuted("a"), reported("style").on("v2")]).at("v2").is("open low due");
    case(Low, [refuted("a").resting_on("gone")]).is("open low due");
}

#[test]
fn a_verdict_counts_on_the_bytes_that_it_judged_and_on_no_others() {
    let refuted = case(Medium, [refuted("a")]).is("refuted medium");
    refuted.at("v2").is("open medium due").at("v1").during("c2").is("refuted medium");
    let confirmed = case(High, [confirmed("a", High)]).during("c2").is("open high");
    confirmed.at("v2").is("open high due");
}

#[test]
fn a_verdict_lapses_with_any_code_that_it_rests_on() {
    let refutal = refuted("a").resting_on("caller");
    case(Medium, [refutal.clone()]).is("refuted medium");
    case(Medium, [refutal.resting_on("gone")]).is("open medium due");
    case(High, [confirmed("a", High).resting_on("gone")]).is("open high due");
    case(High, [refuted("a").resting_on("gone"), refuted("b")]).is("open high due");
    case(High, [confirmed("a", High), refuted("b").resting_on("gone")]).is("open high");
}

#[test]
fn a_lapsed_confirmation_brings_back_no_verdict_from_before_it() {
    let lapsed = || confirmed("b", High).resting_on("gone");
    case(High, [refuted("a"), refuted("b"), lapsed()]).is("open high due");
    case(High, [confirmed("a", Low), lapsed(), confirmed("b", Low)]).is("open high due");
}

#[test]
fn it_takes_two_models_to_refute_a_blocking_claim() {
    let once = case(High, [refuted("a")]).is("open high due");
    once.clone().then([refuted("a")]).is("open high");
    let twice = once.then([refuted("b")]).is("refuted high");
    assert_eq!(twice.judgement().decided_by, twice.events().last());
    case(Critical, [refuted("a"), refuted("a"), refuted("b")]).is("refuted critical");
}

#[test]
fn the_only_model_may_give_the_second_opinion_too() {
    let again = || event(What::Refuted, Actor::OnlyModel("a".to_owned()));
    case(High, [again()]).is("open high due");
    case(High, [refuted("a"), again()]).is("refuted high");
}

#[test]
fn verifiers_who_disagree_leave_it_open_and_no_third_is_asked() {
    case(High, [refuted("a"), confirmed("b", High)]).is("open high");
    case(High, [refuted("a"), ours(What::Undecided)]).is("open high");
    case(High, [refuted("a"), confirmed("b", High), refuted("c")]).is("open high");
    case(High, [refuted("a"), refuted("b"), confirmed("c", High)]).is("open high");
}

#[test]
fn votes_on_different_bytes_do_not_add_up() {
    case(High, [refuted("a"), refuted("b").on("v2")])
        .is("open high due")
        .at("v2")
        .is("open high due");
}

#[test]
fn one_model_raises_a_claim_and_that_outlasts_an_edit() {
    case(Low, [confirmed("a", Critical)]).is("open critical").at("v2").is("open critical due");
}

#[test]
fn one_refutal_stops_being_enough_once_the_claim_is_found_to_block() {
    let raised = || confirmed("b", High).on("v2");
    case(Medium, [refuted("a"), raised()]).is("open high due");
    case(Medium, [raised(), refuted("a")]).is("open high due");
    case(Medium, [event(What::Dismissed, model("a")), raised()]).is("open high due");
}

#[test]
fn it_takes_two_models_to_lower_a_blocking_claim_and_the_higher_word_counts() {
    case(Medium, [confirmed("a", Low)]).is("open low");
    let once = case(Critical, [confirmed("a", Low)]).is("open critical due");
    once.clone().then([confirmed("a", Low)]).is("open critical");
    once.clone().then([confirmed("b", Medium)]).is("open medium");
    once.clone().then([refuted("b")]).is("open low");
    once.then([confirmed("b", Critical), confirmed("c", Low)]).is("open critical");
}

#[test]
fn a_claim_that_was_lowered_still_takes_two_to_refute_or_to_lower_again() {
    let lowered = case(High, [confirmed("a", Medium), confirmed("b", Medium)]).is("open medium");
    lowered.clone().then([refuted("a")]).is("open medium");
    lowered.then([confirmed("a", Nit)]).is("open medium");
}

#[test]
fn a_lowering_lapses_like_any_other_verdict() {
    let lowered = case(High, [confirmed("a", Low), confirmed("b", Low)]);
    lowered.clone().at("v2").is("open high due");
    lowered.then([questioned()]).is("open high due");
    case(Medium, [confirmed("a", High), confirmed("a", Low), confirmed("b", Low), questioned()])
        .is("open high due");
}

#[test]
fn a_refutal_reads_as_fixed_if_the_claim_held_on_an_earlier_change() {
    let later = || refuted("b").on("v2").during("c2");
    case(Medium, [confirmed("a", Medium), later()]).at("v2").is("fixed medium");
    case(Medium, [test_failed(), later()]).at("v2").is("fixed medium");
    case(Medium, [confirmed("a", Medium), refuted("b").during("c2")]).is("fixed medium");
    case(Medium, [confirmed("a", Medium), refuted("b")]).is("refuted medium");
    case(Medium, [later()]).at("v2").is("fixed medium");
    case(Medium, [refuted("a"), later()]).at("v2").is("refuted medium");
}

#[test]
fn a_question_sets_every_verdict_on_the_present_bytes_aside() {
    case(High, [refuted("a"), refuted("b"), questioned()]).is("open high due");
    case(High, [refuted("a"), questioned(), refuted("b")]).is("open high due");
    case(High, [fixed(), questioned()]).is("open high due");
    case(Low, [questioned()]).is("open low due");
    case(Medium, [refuted("a"), questioned().on("v2")]).is("refuted medium");
    case(High, [dismissed(), questioned()]).is("dismissed high");
}

#[test]
fn a_failing_test_needs_no_verifier_and_outweighs_any() {
    case(High, [test_failed()]).is("open high");
    case(High, [test_failed(), refuted("a"), refuted("b")]).is("open high");
    case(High, [refuted("a"), refuted("b"), test_failed()]).is("open high");
    case(High, [refuted("a"), test_failed()]).is("open high");
    case(High, [fixed(), test_failed()]).is("open high");
}

#[test]
fn a_failing_test_sets_refutals_aside_and_no_other_verdict() {
    let tested = case(High, [refuted("a"), test_failed().during("c0")]);
    assert_eq!(tested.judgement().verdicts, [&tested.events()[1]]);
    tested.clone().then([refuted("b")]).is("open high due");
    tested.then([confirmed("b", Low)]).is("open high due");
    case(High, [confirmed("a", Low), test_failed()]).is("open high due");
}

#[test]
fn a_test_outweighs_verifiers_on_the_files_where_it_failed_and_until_it_is_questioned() {
    let refutals = || [refuted("a"), refuted("b")];
    case(High, [test_failed().during("c0")]).then(refutals()).is("fixed high");
    case(High, [test_failed(), test_failed().during("c2")]).then(refutals()).is("open high");
    let passed_elsewhere = ours(What::TestPassed).during("c2");
    case(High, [test_failed(), passed_elsewhere]).then(refutals()).is("open high");
    case(High, [test_failed(), questioned()]).then(refutals()).is("refuted high");
}

#[test]
fn a_passing_test_closes_the_claim_on_those_files_alone() {
    let passed = case(High, [test_failed().during("c0"), ours(What::TestPassed)]).is("fixed high");
    passed.during("c2").is("open high due");
}

#[test]
fn a_flaky_test_closes_nothing() {
    case(High, [test_failed(), ours(What::TestPassed)]).is("open high due");
}

#[test]
fn a_validated_fix_holds_while_its_code_does() {
    let fix = |rest| [confirmed("a", High), fixed().resting_on(rest)];
    case(High, fix("caller")).during("c2").is("fixed high").at("v2").is("open high due");
    case(High, fix("gone")).is("open high due");
    case(High, [fixed(), confirmed("a", High)]).is("open high");
}

#[test]
fn a_clean_check_says_nothing_of_a_reviewers_claim() {
    case(High, [ours(What::CheckClean)]).is("open high due");
    Case::new(claim_by(ci(), High)).then([ours(What::CheckClean)]).is("fixed high");
}

#[test]
fn no_verifier_is_asked_about_ci_or_an_incident() {
    Case::new(claim_by(ci(), High)).then([questioned()]).is("open high");
    Case::new(claim_by(incident(), High)).then([questioned()]).is("open high");
    Case::new(claim_by(thread(), High)).is("open high").then([questioned()]).is("open high due");
}

#[test]
fn a_person_dismisses_any_claim_and_a_model_only_one_that_never_blocked() {
    case(Critical, [dismissed()]).is("dismissed critical");
    case(High, [dismissed(), confirmed("a", High), test_failed()]).is("dismissed high");
    let by_a_model = || event(What::Dismissed, model("a"));
    case(High, [by_a_model()]).is("open high due");
    let slight = case(Medium, [by_a_model()]).is("dismissed medium");
    assert_eq!(slight.judgement().dismissal, None);
    slight.then([reopened()]).is("open medium due");
}

#[test]
fn a_dismissal_of_other_bytes_goes_to_a_verifier_and_stays_the_persons() {
    let edited = case(Low, [dismissed().on("v0")]).is("open low due");
    let confirmed = edited.then([confirmed("a", Low)]).is("open low");
    assert_eq!(confirmed.judgement().dismissal, confirmed.events().first());
    confirmed.then([dismissed().on("v0")]).is("open low due").at("v0").is("dismissed low");
}

#[test]
fn a_dismissal_of_the_present_bytes_keeps_the_verdicts_on_them() {
    case(High, [confirmed("a", High), dismissed(), reopened()]).is("open high");
}

#[test]
fn it_takes_two_models_to_uphold_the_dismissal_of_a_blocking_claim() {
    case(Medium, [dismissed().on("v0"), upheld("a")]).is("dismissed medium");
    let once = case(High, [dismissed().on("v0"), upheld("a")]).is("open high due");
    once.clone().then([upheld("a")]).is("open high");
    once.clone().then([upheld("b").resting_on("gone")]).is("open high due");
    once.clone().then([confirmed("b", High), upheld("c")]).is("open high");
    once.clone().then([dismissed().on("v2"), upheld("b")]).is("open high due");
    let twice = once.then([upheld("b")]).is("dismissed high");
    assert_eq!(twice.judgement().decided_by, twice.events().first());
    twice.then([questioned()]).is("open high due");
}

#[test]
fn an_upholding_with_no_dismissal_is_no_verdict() {
    case(Medium, [dismissed().on("v0"), reopened(), upheld("a")]).is("open medium due");
}

#[test]
fn only_a_person_lifts_a_dismissal_and_does_so_for_all_bytes() {
    case(High, [dismissed(), ours(What::Reopened)]).is("dismissed high");
    case(High, [dismissed(), reopened().on("v2")]).is("open high due");
    case(High, [dismissed(), reopened(), dismissed().on("v2")]).is("open high due");
    case(High, [dismissed(), reopened(), dismissed()]).is("dismissed high");
    case(Medium, [dismissed().on("v0"), upheld("a"), reopened()]).is("open medium due");
    case(Medium, [refuted("a"), reopened()]).is("refuted medium");
}

#[test]
fn a_request_for_a_fix_lifts_a_dismissal_and_makes_a_slight_claim_worth_fixing() {
    let requested = || event(What::FixRequested, ann());
    case(Nit, [dismissed(), deferred(), requested()]).is("open medium");
    case(Nit, [requested(), reopened()]).is("open medium");
    case(Nit, [reopened()]).is("open nit");
    case(High, [requested()]).is("open high due");
}

#[test]
fn a_deferral_lasts_until_the_code_changes_or_anyone_lifts_it() {
    case(High, [deferred()]).is("deferred high due");
    let waiting = case(High, [confirmed("a", High), deferred()]).is("deferred high");
    waiting.clone().at("v2").is("open high due");
    waiting.clone().then([ours(What::Reopened)]).is("open high");
    waiting.clone().then([dismissed()]).is("dismissed high");
    waiting.then([dismissed(), fixed()]).is("fixed high");
}

fn scan(events: impl IntoIterator<Item = shepherd_ledger::Event>) -> Case {
    Case::new(claim_by(Origin::Scan, High)).then([detected(2)]).then(events)
}

#[test]
fn no_model_closes_or_lowers_what_a_scan_found() {
    scan([]).is("open high");
    scan([refuted("a"), refuted("b"), ours(What::TestPassed)]).is("open high");
    scan([confirmed("a", Low), confirmed("b", Low)]).is("open high");
}

#[test]
fn the_latest_run_of_a_scan_decides_unless_one_ran_on_the_present_change() {
    let clean = || ours(What::CheckClean).on("v2").during("c2");
    scan([clean()]).is("open high").during("c2").is("fixed high").during("c3").is("fixed high");
    scan([clean(), detected(2).during("c3")])
        .during("c2")
        .is("fixed high")
        .during("c4")
        .is("open high");
    scan([ours(What::CheckClean), detected(2)]).is("open high");
    scan([fixed().during("c2")]).during("c2").is("fixed high");
    scan([ours(What::CheckClean), confirmed("a", High), questioned()]).is("fixed high");
}

#[test]
fn the_upheld_dismissal_of_a_scans_finding_can_be_questioned() {
    let lapsed = scan([dismissed().on("v0")]).is("open high due");
    let upheld = lapsed.then([upheld("a"), upheld("b")]).is("dismissed high");
    upheld.then([questioned()]).is("open high due");
    scan([questioned()]).is("open high");
}

/// A new claim beside a dismissed one, and the id of that one.
fn beside_dismissed(old: Severity, new: Severity) -> (Case, Id) {
    let old = case(old, [dismissed()]);
    let twin = old.id.clone();
    (old.and(claim(new, "Other words")), twin)
}

#[test]
fn it_takes_two_models_to_pass_a_dismissal_on_to_a_blocking_claim() {
    let (slight, twin) = beside_dismissed(Low, Medium);
    slight.then([same_as("a", Medium, &twin)]).is("dismissed medium");

    let (new, twin) = beside_dismissed(High, High);
    let once = new.then([same_as("a", High, &twin)]).is("open high due");
    once.clone().then([same_as("a", High, &twin)]).is("open high");
    once.clone().then([confirmed("b", High), same_as("c", High, &twin)]).is("open high");
    let lapsed = same_as("b", High, &twin).resting_on("gone");
    once.clone().then([lapsed, same_as("c", High, &twin)]).is("open high due");
    let twice = once.then([same_as("b", High, &twin)]).is("dismissed high");
    assert_eq!(twice.judgement().decided_by, twice.ledger.events(&twin).first());
    let reopened = twice.clone().then([reopened()]).is("open high");
    reopened.then(["a", "b"].map(|by| same_as(by, High, &twin))).is("open high");
    twice.at("v2").is("open high due");
}

#[test]
fn votes_for_different_twins_do_not_add_up() {
    let (second, first) = beside_dismissed(High, High);
    let votes = [same_as("a", High, &first), same_as("b", High, &second.id)];
    second.then([dismissed()]).and(claim(High, "Third")).then(votes).is("open high");
}

#[test]
fn the_dismissal_of_a_lesser_claim_never_covers_a_blocking_one() {
    let (new, twin) = beside_dismissed(High, Critical);
    new.then(["a", "b"].map(|by| same_as(by, Critical, &twin))).is("open critical");
    let (new, twin) = beside_dismissed(Medium, High);
    let mut both =
        new.then([same_as("a", High, &twin)]).is("open high").then([same_as("b", High, &twin)]);
    both.ledger.append(&twin, confirmed("a", High));
    both.is("open high");
}

#[test]
fn a_twin_is_open_again_as_soon_as_the_dismissal_lapses() {
    let (new, twin) = beside_dismissed(Medium, Medium);
    let mut covered = new.then([same_as("a", Medium, &twin)]);
    covered.present.scopes.insert(twin, digest("v2"));
    covered.is("open medium");
}

#[test]
fn nothing_but_a_persons_dismissal_passes_to_a_twin() {
    let by_a_model = event(What::Dismissed, model("a"));
    let by_a_person = [event(fixed().what, ann()), event(deferred().what, ann())];
    for closing in [refuted("a"), fixed(), by_a_model].into_iter().chain(by_a_person) {
        let old = case(Medium, [closing]);
        let vote = same_as("a", Medium, &old.id);
        old.and(claim(Medium, "Other words")).then([vote]).is("open medium");
    }
}

#[test]
fn claims_that_name_each_other_stay_open() {
    let (first, second) = (claim(Medium, "One"), claim(Medium, "Two"));
    let ring =
        Case::new(first.clone()).then([same_as("a", Medium, &second.id())]).is("open medium");
    ring.and(second).then([same_as("a", Medium, &first.id())]).is("open medium");
    Case::new(first.clone()).then([same_as("a", Medium, &first.id())]).is("open medium");
}
