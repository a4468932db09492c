//! The stored ledger under damage and under two commands at once.

use std::fs;
use std::path::Path;
use std::sync::Mutex;

use serde_json::json;

use super::{OVERSOLD, Scene, TAKE, claim, statuses};
use crate::fixture::{Ran, Shepherd};
use crate::script::findings;

#[test]
fn a_damaged_or_missing_file_of_claims_is_no_pass() {
    let damages: [fn(&Path); 2] = [
        |path| fs::write(path, &fs::read(path).unwrap()[..40]).unwrap(),
        |path| fs::remove_file(path).unwrap(),
    ];
    for (damage, branch) in damages.into_iter().flat_map(|it| [(it, "work"), (it, "next")]) {
        let (scene, _) = Scene::with_finding("high");
        let files = fs::read_dir(scene.state_folder().join("claims")).unwrap();
        assert_eq!(files.map(|file| damage(&file.unwrap().path())).count(), 1);
        scene.repo.git(&["switch", "--force-create", branch]);
        scene.run(&["local", "status"]).exits(1).says("pending").says("damaged or missing");

        let report = scene.reporting(claim("high", OVERSOLD)).review(&[], 1);
        assert_eq!(statuses(&report), json!({OVERSOLD: "open"}));
        assert!(scene.asked("correctness")[0].contains(TAKE));
        assert_eq!(scene.review(&[], 1)["calls"], json!([]));
    }
}

#[test]
fn after_damage_one_whole_review_is_enough_even_if_it_finds_nothing() {
    let (scene, _) = Scene::with_finding("high");
    fs::remove_dir_all(scene.state_folder().join("claims")).unwrap();
    scene.run(&["review"]).exits(0).says("damaged or missing");
    assert_eq!(scene.review(&[], 0)["calls"], json!([]));
}

#[test]
fn a_damaged_file_of_dismissals_is_not_overwritten() {
    let (scene, id) = Scene::with_finding("high");
    let path = scene.state_folder().join("dismissed.json");
    fs::write(&path, "{\"version\": 2, \"ledg").unwrap();
    scene.run(&["dismiss", &id, "wrong"]).exits(2).says("dismissed.json is damaged");
    assert_eq!(fs::read_to_string(&path).unwrap(), "{\"version\": 2, \"ledg");
    scene.review(&[], 1);
}

#[test]
fn a_dismissal_that_is_made_while_a_review_is_running_is_not_lost() {
    let (scene, id) = Scene::with_finding("high");
    let dismiss = Mutex::new(scene.repo.shepherd_command(&["dismiss", &id, "we restock daily"]));
    scene.playing("correctness", move |_| {
        Ran::of(&mut dismiss.lock().unwrap()).exits(0);
        findings([])
    });
    scene.run(&["review", "--fresh"]);
    assert_eq!(scene.verifiers(), ["r2"]);
    scene.run(&["local", "status", "--all"]).exits(0).says("we restock daily");
    let report = scene.review(&[], 0);
    assert_eq!((statuses(&report), &report["calls"]), (json!({OVERSOLD: "dismissed"}), &json!([])));
}
