//! JUnit XML, which most runners can write.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::{Case, TestOutcome, jvm};
use crate::xml::unescaped;

/// A report that cannot be read to its end is a broken test by the name of `path`.
pub(super) fn read(path: &str, xml: &str) -> Vec<Case> {
    let mut cases = Vec::new();
    if let Err(reason) = read_into(&mut cases, xml) {
        cases.push(Case::new(path, TestOutcome::Broken, format!("not a JUnit report: {reason}")));
    }
    cases.iter_mut().for_each(jvm::read_trace);
    cases
}

fn read_into(cases: &mut Vec<Case>, xml: &str) -> Result<(), Box<dyn std::error::Error>> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut suites, mut has_suite) = (Vec::new(), false);
    let (mut case, mut is_in_failure) = (None::<Case>, false);
    loop {
        match (reader.read_event()?, &mut case) {
            (Event::Start(tag), None) => match tag.local_name().as_ref() {
                b"testsuites" | b"testsuite" => {
                    has_suite = true;
                    suites.push(attribute(&tag, "name"));
                }
                b"testcase" => case = Some(started(&tag, suites.last())),
                _ => {}
            },
            (Event::Start(tag), Some(case)) => match tag.local_name().as_ref() {
                b"flakyFailure" | b"flakyError" if !case.outcome.is_red() => {
                    case.outcome = TestOutcome::Flaky;
                }
                b"skipped" if !case.outcome.is_red() => case.outcome = TestOutcome::Skipped,
                kind @ (b"failure" | b"error") => {
                    let message = attribute(&tag, "message");
                    if !case.outcome.is_red() {
                        case.outcome = red(kind, &attribute(&tag, "type"), &message);
                    }
                    case.detail.extend([&message, "\n"]);
                    is_in_failure = true;
                }
                _ => {}
            },
            (Event::Text(text), Some(case)) if is_in_failure => case.detail += &text.decode()?,
            (Event::CData(text), Some(case)) if is_in_failure => case.detail += &text.decode()?,
            (Event::GeneralRef(name), Some(case)) if is_in_failure => {
                case.detail += &unescaped(&format!("&{};", name.decode()?));
            }
            (Event::End(tag), _) => match tag.local_name().as_ref() {
                b"testcase" => cases.extend(case.take()),
                b"testsuites" | b"testsuite" => drop(suites.pop()),
                b"failure" | b"error" => is_in_failure = false,
                _ => {}
            },
            (Event::Eof, _) if !has_suite => return Err("it has no <testsuite>".into()),
            (Event::Eof, None) if suites.is_empty() => return Ok(()),
            (Event::Eof, _) => return Err("it is cut short".into()),
            _ => {}
        }
    }
}

fn started(tag: &BytesStart, suite: Option<&String>) -> Case {
    let (class, name) = (attribute(tag, "classname"), attribute(tag, "name"));
    let group = Some(&class).filter(|class| !class.is_empty()).or(suite);
    let name = match group.filter(|group| !group.is_empty() && **group != name) {
        Some(group) => format!("{group}::{name}"),
        None => name,
    };
    // CTest and GoogleTest say it in an attribute.
    let has_run = !["notrun", "disabled", "skipped"].contains(&attribute(tag, "status").as_str());
    Case::new(name, if has_run { TestOutcome::Passed } else { TestOutcome::Skipped }, "")
}

fn red(element: &[u8], kind: &str, message: &str) -> TestOutcome {
    let outside_the_body = ["failed on setup", "failed on teardown", "collection failure"];
    // Some runners write <failure> for whatever was raised, and give its class.
    if outside_the_body.iter().any(|start| message.starts_with(start)) {
        TestOutcome::Broken
    } else if element == b"error" || is_error_class(kind) {
        TestOutcome::Errored
    } else {
        TestOutcome::Failed
    }
}

fn attribute(tag: &BytesStart, name: &str) -> String {
    let value = tag.try_get_attribute(name).ok().flatten();
    value.map(|it| unescaped(&String::from_utf8_lossy(&it.value))).unwrap_or_default()
}

/// Whether it names an exception other than a failed assertion's.
pub(super) fn is_error_class(class: &str) -> bool {
    let of_assertions = ["Assert", "Expectation", "Comparison", "Failure", "Failed"];
    (class.ends_with("Error") || class.ends_with("Exception"))
        && !of_assertions.iter().any(|it| class.contains(it))
}
