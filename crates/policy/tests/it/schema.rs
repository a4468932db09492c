//! The schema and the parser list the same words. The parser's lists are read from its hints.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use shepherd_policy::{Policy, SCHEMA};

use crate::fixture::{CONFIG, resolution};

fn schema(pointer: &str) -> Value {
    serde_json::from_str::<Value>(SCHEMA).unwrap().pointer(pointer).unwrap().clone()
}

#[test]
fn the_schema_and_the_parser_accept_the_same_keys_and_words() {
    let entry = |key| format!("/properties/{key}/additionalProperties/anyOf/2/properties");
    let section = |key| format!("/properties/{key}/properties");
    let cases = [
        ("/properties".to_owned(), "zzz: 1"),
        (section("fixes"), "fixes: {zzz: 1}"),
        (section("escalate"), "escalate: {zzz: 1}"),
        (section("findings"), "findings: {zzz: 1}"),
        (section("findings") + "/post/enum", "findings: {post: zzz}"),
        (section("findings") + "/block/enum", "findings: {block: zzz}"),
        ("/properties/depth/enum".to_owned(), "depth: zzz"),
        (section("test_gaps"), "test_gaps: {zzz: 1}"),
        (section("budget"), "budget: {zzz: 1}"),
        (section("stamp"), "stamp: {zzz: 1}"),
        (entry("checks"), "checks: {a: {command: a, zzz: 1}}"),
        (
            "/$defs/service/properties".to_owned(),
            "checks: {a: {command: a, services: [{run: a, port: 1, zzz: 1}]}}",
        ),
        (entry("lenses"), "lenses: {a: {skill: a, zzz: 1}}"),
        (entry("recipes"), "recipes: {a: {steps: swarm, zzz: 1}}"),
        (section("fixes") + "/mode/enum", "fixes: {mode: zzz}"),
        ("/$defs/step/enum".to_owned(), "recipes: {a: [zzz]}"),
    ];
    for (pointer, config) in cases {
        let hint = resolution(&[(CONFIG, config)]).problems().remove(0).hint;
        let parser: BTreeSet<&str> = hint.split('`').skip(1).step_by(2).collect();
        let listed = schema(&pointer);
        let words: BTreeSet<&str> = match &listed {
            Value::Object(keys) => keys.keys().map(String::as_str).collect(),
            words => words.as_array().unwrap().iter().filter_map(Value::as_str).collect(),
        };
        assert_eq!(words, parser, "{pointer}");
    }
}

#[test]
fn the_schemas_defaults_are_the_built_in_policy() {
    let policy = Policy::default();
    for (section, values) in [("budget", json!(policy.budget)), ("stamp", json!(policy.stamp))] {
        for (key, built_in) in values.as_object().unwrap() {
            let default = schema(&format!("/properties/{section}/properties/{key}/default"));
            let value = &built_in["value"];
            assert_eq!((default.as_f64(), default.as_bool()), (value.as_f64(), value.as_bool()));
        }
    }
}
