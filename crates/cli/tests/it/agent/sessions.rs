//! `-c` and `-r`.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;
use shepherd_testkit::model::{Answer, ModelServer, Wire};
use shepherd_testkit::wait_until;

use super::{bash, configure, done, files_under, project, result};
use crate::fixture::Shepherd;

#[test]
fn after_a_kill_the_session_goes_on_with_a_byte_identical_prefix() {
    for wire in Wire::ALL {
        let read = Answer::call("read_file", json!({"path": "greeting.txt"})).reasoning("Look.");
        let server = ModelServer::queue([read, bash("touch started; sleep 20"), done()]);
        let repo = project(&server);
        configure(&repo, &server, wire, json!({}));
        let mut command = repo.shepherd_command(&["-p", "Go.", "--yolo", "--agent", "deep"]);
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| repo.root().join("started").exists());
        child.kill().unwrap();
        child.wait().unwrap();

        repo.write("AGENTS.md", "Use tabs.");
        repo.shepherd(&["-c", "-p", "Go on."]).exits(0).says("with --agent deep");
        let [_, before, after] = server.requests().try_into().unwrap();
        assert!(after.extends(&before) && after.has_reasoning(), "{wire:?}");
        assert!(after.contains("may or may not have taken effect") && after.contains("Use tabs."));
    }
}

#[test]
fn a_session_is_chosen_by_the_start_of_its_id_and_is_private() {
    let server = ModelServer::always(done());
    let repo = project(&server);
    repo.shepherd(&["-c", "-p", "Go."]).exits(2).says("no session to continue");
    let first = result(&repo.shepherd(&["-p", "first", "--json"]))["session_id"].clone();
    repo.shepherd(&["-p", "second"]).exits(0);
    let id = first.as_str().unwrap();
    let again = repo.shepherd(&["-r", &id[..8], "-p", "third", "--json"]).exits(0);
    assert_eq!(result(&again)["session_id"], first);
    assert_eq!(result(&again)["input_tokens"], 100);
    assert!(server.last_request().contains("first") && !server.last_request().contains("second"));
    repo.shepherd(&["-r", "../x", "-p", "Go."]).exits(2).says(id);

    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let files = files_under(&repo.home().join(".local/state"));
    let modes: Vec<_> = files.iter().map(|f| (mode(f), mode(f.parent().unwrap()))).collect();
    assert_eq!(modes, [(0o600, 0o700); 2]);
    assert_eq!(repo.git(&["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn a_flag_changes_a_resumed_sessions_model_or_variant_and_the_request_stays_valid() {
    for wire in Wire::ALL {
        let server = ModelServer::always(done().reasoning("Think."));
        let repo = project(&server);
        configure(&repo, &server, wire, json!({}));
        repo.shepherd(&["-p", "Go.", "--model", "local/other"]).exits(0);
        for (flags, model, keeps_reasoning) in [
            (&[][..], "other", true),
            (&["--agent", "plan"], "other", false),
            (&["--model", "local/main"], "main", false),
        ] {
            repo.shepherd(&[&["-c", "-p", "Go on."], flags].concat()).exits(0);
            let request = server.last_request();
            assert_eq!((&*request.model, request.has_reasoning()), (model, keeps_reasoning));
        }
    }
}
