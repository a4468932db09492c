use super::*;
use crate::runner::{Draft, Form};

fn finding(title: &str, severity: &str) -> Value {
    json!({"path": "a.py", "line": 1, "quote": "x", "severity": severity, "title": title, "body": "b"})
}

fn read(findings: Value) -> Result<Reviewed, String> {
    Reviewed::read(&json!({"findings": findings}))
}

fn submission(findings: &[Value]) -> String {
    json!({"findings": findings}).to_string()
}

/// `model title severity` of what is kept from `drafts`, each a model and its text.
fn kept(drafts: &[(&str, String)]) -> Vec<String> {
    let draft =
        |(model, text): &(&str, String)| Draft { model: (*model).into(), text: text.clone() };
    let gathered = Gathered::new(&drafts.iter().map(draft).collect::<Vec<_>>(), None);
    gathered.claims.iter().map(|(by, it)| format!("{by} {} {}", it.title, it.severity)).collect()
}

#[test]
fn a_plain_synonym_of_a_severity_is_no_fault() {
    for (word, name) in
        [("Blocker", "critical"), ("p1", "high"), ("WARNING", "medium"), ("minor", "low")]
    {
        let reviewed = read(json!([finding("t", word)])).unwrap();
        assert_eq!((reviewed.claims[0].severity.name(), reviewed.faults()), (name, None));
    }
}

#[test]
fn a_malformed_finding_keeps_what_can_be_read_and_its_faults_are_named() {
    let items = json!([finding("a", "low"), finding("b", "not high"), {"title": "c"}, "d", null, {"what": "e"}]);
    let reviewed = read(items).unwrap();
    let claims: Vec<_> =
        reviewed.claims.iter().map(|it| (&*it.title, &*it.path, it.severity.name())).collect();
    let unknown = (r#"{"what":"e"}"#, "", "high");
    assert_eq!(
        claims,
        [
            ("a", "a.py", "low"),
            ("b", "a.py", "high"),
            ("c", "", "high"),
            ("d", "", "high"),
            unknown
        ]
    );
    assert_eq!(reviewed.claims[3].body, "d");
    let faults = reviewed.faults().unwrap();
    assert!(faults.contains("finding 2: `severity`") && !faults.contains("finding 1"), "{faults}");
}

#[test]
fn findings_are_read_from_json_text_and_from_under_an_object() {
    let one = finding("a", "low");
    let text = one.to_string();
    for findings in [
        one.clone(),
        json!(text),
        json!([text]),
        json!(format!("[{text}]")),
        json!([[one]]),
        json!({"items": [one]}),
        json!({"1": one}),
        json!({"findings": [one], "count": 1}),
    ] {
        assert_eq!(read(findings.clone()), read(json!([one])), "{findings}");
    }
}

#[test]
fn a_list_with_nothing_readable_in_it_is_never_no_findings() {
    for findings in
        [json!(null), json!(""), json!({}), json!([{}]), json!([null, 3]), json!("[{\"ti")]
    {
        assert!(read(findings.clone()).is_err(), "{findings}");
    }
    assert_eq!(read(json!("[]")), Ok(Reviewed::default()));
}

#[test]
fn a_malformed_delegation_or_recheck_costs_nothing_else() {
    let value = json!({
        "findings": [finding("a", "low")], "delegate": [7, {"lens": "security"}], "recheck": [" f1 ", 23, {}, ""],
    });
    let reviewed = Reviewed::read(&value).unwrap();
    assert_eq!((reviewed.claims.len(), reviewed.delegations.len()), (1, 1));
    assert_eq!(reviewed.rechecks, ["f1", "23"]);
    assert!(reviewed.faults().unwrap().contains("`delegate` 1"));
}

#[test]
fn only_the_same_models_later_finding_of_the_same_title_corrects_a_malformed_one() {
    let first = || ("m", submission(&[finding("a", "medium"), finding("b", "odd")]));
    let then = |model, findings: &[Value]| kept(&[first(), (model, submission(findings))]);
    assert_eq!(kept(&[first(), first()]), ["m a medium", "m b high"]);
    assert_eq!(then("m", &[]), ["m a medium", "m b high"]);
    assert_eq!(then("m", &[finding("b", "low")]), ["m a medium", "m b low"]);
    assert_eq!(then("m", &[finding("B", "low")]), ["m a medium", "m b high", "m B low"]);
    assert_eq!(then("n", &[finding("b", "low")]), ["m a medium", "m b high", "n b low"]);
    assert_eq!(then("m", &[finding("a", "nit")]), ["m a medium", "m b high", "m a nit"]);
}

#[test]
fn one_correction_does_not_stand_for_two_findings_that_share_a_title() {
    let elsewhere = json!({"path": "b.py", "title": "a"});
    let first = submission(&[elsewhere, finding("a", "odd")]);
    assert_eq!(
        kept(&[("m", first), ("m", submission(&[finding("a", "low")]))]),
        ["m a high", "m a low"]
    );
}

#[test]
fn findings_are_kept_from_json_that_is_broken_cut_off_or_misplaced() {
    let (a, b) = (finding("a", "low"), finding("b", "medium"));
    let broken = r#"{"severity": "medium", "title": "b", "quote": "print("x")"}"#;
    for text in [
        format!(r#"{{"findings": [{a}, {b},]}}"#),
        format!(r#"{{"findings": [{a}, {broken}]}}"#),
        format!(r#"{{"findings": [{a}, {{"severity": "medium", "title": "b", "bo"#),
        format!(
            "I have {} and {}.",
            submission(std::slice::from_ref(&a)),
            submission(std::slice::from_ref(&b))
        ),
        json!({"findings": format!("[{a}, {b}")}).to_string(),
        json!({"review": {"findings": [a, b]}}).to_string(),
        json!([a, b]).to_string(),
    ] {
        assert_eq!(kept(&[("m", text.clone())]), ["m a low", "m b medium"], "{text}");
    }
    assert_eq!(kept(&[("m", r#"It returns {"title": "Home", "path": "/"}."#.into())]), [""; 0]);
}

#[test]
fn no_findings_counts_only_as_the_whole_reply() {
    let find = |findings: &[Value]| {
        Form::of::<Reviewed>().find_in(&format!("So:\n{}", submission(findings)))
    };
    assert!(find(&[]).is_none() && find(&[finding("a", "low")]).is_some());
}
