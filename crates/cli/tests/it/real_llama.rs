//! A whole review by the 135M model of `tools/real-model`. It calls no tool, so each runner ends by
//! the schema-constrained second ask. The `model` crate tries each wire format on the same server.

use serde_json::{Value, json};
use shepherd_testkit::model::Wire;
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{Shepherd, column};
use crate::script::{AFTER, BEFORE};

#[test]
#[ignore = "needs the 135M model of tools/real-model"]
fn a_review_completes() {
    let url = std::env::var("SHEPHERD_TEST_SMALL_MODEL_URL")
        .expect("set SHEPHERD_TEST_SMALL_MODEL_URL to the URL of a tools/real-model server");
    let repo = TestRepo::with_files(&[("stats.py", BEFORE)]);
    repo.branch("work").write("stats.py", AFTER);
    let model = json!({"context": 8192, "maxOutput": 64, "price": {"input": 1, "output": 5}});
    let provider = json!({"api": Wire::Chat.api(), "baseUrl": format!("{url}/v1"), "dialect": "llama.cpp", "defaults": model});
    let config = json!({"model": "local/smollm2", "providers": {"local": provider}});
    repo.write_user_file("config.json", config.to_string());

    let ran = repo.shepherd(&["review", "--json"]);
    let report = ran.json();
    assert!(matches!(ran.code, 0 | 1), "{ran:#?}");
    assert_eq!((&report["outcome"], &report["missing"]), (&json!("reviewed"), &json!([])));
    assert_eq!(column(&report, "coverage", "path"), json!(["stats.py"]));
    assert_eq!(column(&report, "coverage", "status"), json!(["reviewed"]));
    let calls = report["calls"].as_array().unwrap();
    for role in ["router", "correctness"] {
        assert!(calls.iter().any(|call| call["role"] == role), "no call by {role}: {calls:#?}");
    }
    let is_counted = |call: &Value| {
        ["input_tokens", "output_tokens", "usd"]
            .iter()
            .all(|field| call[field].as_f64() > Some(0.0))
    };
    assert!(calls.iter().all(is_counted), "{calls:#?}");

    let again = repo.shepherd(&["review", "--json"]).exits(ran.code).json();
    assert_eq!((&again["calls"], &again["findings"]), (&json!([]), &report["findings"]));
}
