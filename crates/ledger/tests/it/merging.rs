//! Adding to a ledger, and taking in other stores.

use serde_json::{Value, json};
use shepherd_ledger::Severity::{Critical, High, Low, Medium};
use shepherd_ledger::{Claim, Event, Id, Ledger, Origin, Suggestion, What};

use crate::cases::*;

/// The two cases' ledgers as one, which is the same whichever takes in which.
fn merged(mut one: Case, mut other: Case) -> Case {
    let before = one.ledger.clone();
    one.ledger.union(other.ledger.clone());
    other.ledger.union(before);
    assert_eq!(one.ledger, other.ledger);
    one
}

/// The case's ledger after somebody has edited the stored entry of its claim.
fn forged(case: &Case, edit: impl FnOnce(&mut Value)) -> Ledger {
    let mut stored = serde_json::to_value(&case.ledger).unwrap();
    edit(&mut stored[case.id.as_str()]);
    serde_json::from_value(stored).unwrap()
}

fn objecting(mut case: Case, unverified: &Ledger) -> Case {
    case.ledger.take_objections(unverified);
    let once = case.ledger.clone();
    case.ledger.take_objections(unverified);
    assert_eq!(case.ledger, once);
    case
}

fn whats(events: &[Event]) -> Vec<What> {
    events.iter().map(|event| event.what.clone()).collect()
}

#[test]
fn a_claim_that_is_made_again_keeps_its_first_form_and_its_events() {
    let first = case(High, [confirmed("a", High)]);
    let again = first.clone().and(Claim { lens: "security".to_owned(), ..claim(High, "Bug") });
    assert_eq!((again.id, again.ledger), (first.id, first.ledger));
}

#[test]
fn a_forged_claim_does_not_stand_in_for_the_one_whose_id_it_took() {
    let mut case = case(High, [dismissed()]);
    case.ledger = forged(&case, |entry| entry["claim"]["title"] = json!("Harmless"));
    let real = case.and(claim(High, "Bug")).is("open high due");
    assert_eq!(real.clone().and(claim(High, "Bug")).id, real.id);
    assert_eq!(real.ledger.claims().count(), 2);
}

#[test]
fn an_event_about_no_known_claim_is_dropped() {
    let mut ledger = Ledger::default();
    ledger.append(&Id::default(), dismissed());
    assert_eq!(ledger, Ledger::default());
    assert_eq!(ledger.events(&Id::default()), []);
}

#[test]
fn a_claims_scopes_are_its_own_and_then_those_of_its_events() {
    let about_no_bytes = Event::new(What::Questioned, ann(), "");
    let case = case(High, [refuted("a").on("v2"), refuted("a"), about_no_bytes]);
    let scopes: Vec<_> = case.ledger.scopes(&case.id).cloned().collect();
    assert_eq!(scopes, ["v1", "v2", "v1"].map(digest));
}

#[test]
fn a_selection_has_the_chosen_claims_whole() {
    let one = case(High, [dismissed()]);
    let both = one.clone().and(claim(Low, "Other")).ledger;
    assert_eq!(both.only(&one.id), one.ledger);
    assert_eq!(both.select(|_, claim| claim.severity == High), one.ledger);
    assert_eq!(both.only(&Id::default()), Ledger::default());
}

#[test]
fn an_older_store_takes_nothing_away() {
    let older = case(Medium, [refuted("a")]);
    let newer = older.clone().then([questioned()]).and(claim(Low, "Other"));
    assert_eq!(merged(older, newer.clone()).ledger, newer.ledger);
}

#[test]
fn the_same_verdict_in_two_stores_is_one_vote_and_given_twice_is_two() {
    assert_eq!(
        merged(case(High, [refuted("a")]), case(High, [refuted("a").because("No.")]))
            .events()
            .len(),
        1
    );
    assert_eq!(merged(case(High, [refuted("a"), refuted("a")]), case(High, [])).events().len(), 2);
    merged(case(High, [refuted("a")]), case(High, [refuted("b")])).is("refuted high");
}

#[test]
fn of_two_events_that_did_not_know_of_each_other_the_objection_has_the_last_word() {
    let passed = ours(What::TestPassed);
    for closing in [refuted("a"), fixed(), passed, event(What::Dismissed, model("a"))] {
        merged(case(Medium, [closing]), case(Medium, [confirmed("b", Medium)])).is("open medium");
    }
    merged(case(High, [dismissed()]), case(High, [reopened()])).is("open high due");
    let scan = |event| Case::new(claim_by(Origin::Scan, High)).then([event]);
    merged(scan(ours(What::CheckClean)), scan(detected(2))).is("open high");
}

#[test]
fn of_two_forms_of_one_claim_the_worse_or_else_the_fuller_is_kept() {
    let by_a_bot = |severity| Case::new(claim_by(thread(), severity));
    merged(by_a_bot(Medium), by_a_bot(High)).is("open high");
    let suggestion = Some(Suggestion::Advice("Guard it.".to_owned()));
    let fuller = Case::new(Claim { suggestion, ..claim(High, "Bug") });
    assert_eq!(merged(case(High, []), fuller.clone()).ledger, fuller.ledger);
}

#[test]
fn an_unverified_store_gives_its_claims_with_only_the_events_that_speak_for_them() {
    let suggestion = Some(Suggestion::Exact("steal()".to_owned()));
    let taken = [reported("style"), detected(2), confirmed("a", High), confirmed("b", Critical)];
    let store = Case::new(Claim { suggestion, ..claim(High, "Bug") })
        .then([confirmed("a", Low), same_as("a", High, &Id::default()), test_failed()])
        .then(taken.clone())
        .then([confirmed("a", High), refuted("a"), upheld("a"), fixed(), deferred(), dismissed()]);
    let unverified = store.clone().and(claim_by(personal(), High)).ledger;
    let restored = objecting(Case { ledger: Ledger::default(), ..store }, &unverified);
    assert_eq!(Vec::from_iter(restored.ledger.claims()), [(&restored.id, &claim(High, "Bug"))]);
    assert_eq!(whats(restored.events()), [whats(&taken), vec![What::Questioned]].concat());
}

#[test]
fn an_unverified_store_cannot_lower_a_claim_by_listing_its_events_out_of_order() {
    let store = case(Low, [confirmed("a", High), confirmed("a", Low), confirmed("b", Low)]);
    let reversed = forged(&store, |entry| entry["events"].as_array_mut().unwrap().reverse());
    objecting(Case { ledger: Ledger::default(), ..store }, &reversed).is("open high due");
}

#[test]
fn a_confirmation_that_an_unverified_store_goes_back_on_is_left_for_a_verifier() {
    for later in [refuted("b"), questioned(), fixed(), confirmed("b", Low)] {
        let store = case(High, [confirmed("a", High), later.clone()]);
        objecting(case(High, []), &store.ledger).is("open high due");
        let afresh = |store: Case| {
            objecting(Case { ledger: Ledger::default(), ..store.clone() }, &store.ledger)
        };
        afresh(store.clone()).is("open high due");
        afresh(store.then([confirmed("c", High)])).is("open high");
        afresh(case(High, [confirmed("a", High), later.on("v2")])).is("open high");
    }
}

#[test]
fn an_unverified_store_neither_rewrites_nor_lowers_a_known_claim() {
    let known = case(Medium, [confirmed("a", High)]);
    let store = known.clone().then([confirmed("a", Medium), confirmed("b", Medium)]);
    let store = forged(&store, |entry| entry["claim"]["body"] = json!("Nothing is wrong here."));
    assert_eq!(objecting(known.clone(), &store).ledger, known.ledger);
}

#[test]
fn an_unverified_confirmation_reopens_a_known_claim_if_it_is_newer_or_worse() {
    let known = case(Medium, [reported("style"), refuted("a")]);
    let older = case(Medium, [confirmed("b", Medium)]);
    objecting(known.clone(), &older.ledger).is("refuted medium");
    let newer = known.clone().then([questioned(), confirmed("b", Medium)]);
    objecting(known.clone(), &newer.ledger).is("open medium");
    objecting(known, &case(Medium, [confirmed("b", High)]).ledger).is("open high");
}

#[test]
fn an_unverified_store_cannot_lead_a_known_claim_to_other_code() {
    let elsewhere =
        [reported("style"), detected(9), confirmed("a", Critical)].map(|it| it.on("v9"));
    let known = objecting(case(High, []), &case(High, elsewhere).ledger).is("open critical due");
    assert_eq!(Vec::from_iter(known.ledger.scopes(&known.id)), [&digest("v1")]);
}

#[test]
fn an_unverified_store_cannot_make_a_dismissal_cover_more() {
    let slight = case(Medium, [reported("style"), dismissed()]);
    let votes = ["a", "b"].map(|by| same_as(by, High, &slight.id));
    let blocking = slight.and(claim(High, "Other words")).then(votes);
    objecting(blocking, &case(Medium, [confirmed("a", High)]).ledger).is("open high");
}

#[test]
fn an_unverified_store_cannot_use_up_the_numbers_of_events() {
    let store = case(High, [confirmed("a", High)]);
    for order in [1_000_000, u32::MAX] {
        let store = forged(&store, |entry| entry["events"][0]["order"] = json!(order));
        assert_eq!(objecting(case(High, []), &store).events(), []);
    }
}

#[test]
fn an_abridged_ledger_keeps_peoples_reasons_and_the_last_two() {
    let events = [refuted("a"), dismissed(), questioned(), refuted("a"), refuted("b")];
    let whole = case(High, events.map(|event| event.because("Why.")));
    let abridged = Case { ledger: whole.ledger.abridged(), ..whole.clone() };
    let reasons: Vec<_> = abridged.events().iter().map(|event| &event.reason).collect();
    assert_eq!(reasons, ["", "Why.", "", "Why.", "Why."]);
    assert_eq!(merged(abridged, whole.clone()).ledger, whole.ledger);
}

#[test]
fn a_verdict_that_settles_a_doubt_outranks_the_word_that_raised_it() {
    let store = case(Medium, [confirmed("a", Medium), questioned(), questioned(), refuted("b")]);
    let settled = objecting(case(Medium, []), &store.ledger).then([confirmed("c", Medium)]);
    merged(settled, store).is("open medium");
}

#[test]
fn an_event_that_is_copied_from_another_history_is_numbered_afresh() {
    let longer = case(High, [questioned(), questioned(), refuted("a")]);
    let copied = case(High, longer.events().last().cloned());
    assert_eq!(copied.ledger, case(High, [refuted("a")]).ledger);
}
