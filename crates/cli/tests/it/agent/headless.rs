//! Streams, exit codes, stdin and signals.

use std::io::Write;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use shepherd_testkit::model::{Answer, ModelServer};
use shepherd_testkit::repo::TestRepo;
use shepherd_testkit::wait_until;

use super::{bash, done, events, files_under, project, result};
use crate::fixture::{Ran, Shepherd};

fn fix() -> Answer {
    let edit = json!({"path": "greeting.txt", "old_string": "helo", "new_string": "hello"});
    Answer::text("I will mend it.").and_call("edit_file", edit)
}

fn piping(repo: &TestRepo, prompt: &str, input: &[u8]) -> Ran {
    let (reader, mut writer) = std::io::pipe().unwrap();
    let input = input.to_vec();
    std::thread::spawn(move || writer.write_all(&input));
    Ran::of(repo.shepherd_command(&["-p", prompt]).stdin(reader))
}

#[test]
fn the_answer_goes_to_stdout_and_progress_to_stderr() {
    let server = ModelServer::queue([fix(), bash("grep hello greeting.txt"), done()]);
    let repo = project(&server);
    let ran = repo.shepherd(&["-p", "Fix the greeting.", "--yolo"]).exits(0);
    assert_eq!(repo.read("greeting.txt"), "hello\n");
    assert_eq!(ran.stdout, "Done.\n");
    insta::with_settings!({filters => [("[0-9a-f]{12}", "ID")]}, {
        insta::assert_snapshot!(ran.stderr, @r"
        I will mend it.
        ✓ edit_file greeting.txt · +1 -1
        ▸ bash grep hello greeting.txt
        ✓ bash · exit 0
        session ID · local/main · 300 tokens in (0 cached), 60 out · $0.0004
        ");
    });
}

#[test]
fn without_yolo_edits_and_commands_are_denied_and_the_user_is_told_how_to_allow_them() {
    let server =
        ModelServer::queue([fix().and_call("bash", json!({"command": "touch x"})), done()]);
    let repo = project(&server);
    repo.shepherd(&["-p", "Fix it."]).exits(0).says("nobody to ask").says("--yolo");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");
    assert!(!server.last_request().offers("ask"));
}

#[test]
fn json_is_one_event_a_line_and_ends_with_the_figures() {
    let server = ModelServer::queue([fix().usage(1000, 100).cached(400), done().usage(2000, 50)]);
    let ran = project(&server).shepherd(&["-p", "Fix it.", "--json"]).exits(0);
    let all = events(&ran);
    assert_eq!(all[0]["type"], "session");
    assert!(all.iter().any(|event| event["type"] == "tool_end" && event["status"] == "denied"));
    let mut last = result(&ran);
    assert!((last["usd"].take().as_f64().unwrap() - 0.00315).abs() < 1e-9);
    let expected = json!({
        "type": "result", "stop_reason": "answered", "answer": "Done.", "error": null,
        "session_id": all[0]["session_id"], "denied": 1,
        "input_tokens": 3000, "cached_tokens": 400, "output_tokens": 150, "usd": null,
    });
    assert_eq!(last, expected);
    assert_eq!(ran.stderr, "");
}

#[test]
fn the_step_cap_exits_3_and_the_last_event_says_why() {
    let server = ModelServer::always(Answer::call("glob", json!({"pattern": "*"})));
    let ran = project(&server).shepherd(&["-p", "Go.", "--agent", "quick", "--json"]).exits(3);
    assert_eq!(result(&ran)["stop_reason"], "step_cap");
    assert_eq!(server.requests().len(), 12);
}

#[test]
fn max_usd_stops_a_turn_between_two_calls() {
    let step = Answer::call("glob", json!({"pattern": "*"})).usage(1_000, 19_000);
    let server = ModelServer::always(step);
    let ran = project(&server).shepherd(&["-p", "Go.", "--max-usd", "0.05", "--json"]).exits(3);
    assert_eq!(result(&ran)["stop_reason"], "budget");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_bad_key_exits_2_and_an_outage_or_an_empty_answer_exits_3() {
    for (answer, code, text) in [
        (Answer::bad_key(), 2, "access denied"),
        (Answer::outage(), 3, "did not answer"),
        (Answer::text(" "), 3, "no answer"),
    ] {
        let server = ModelServer::always(answer);
        let ran = project(&server).shepherd(&["-p", "Go."]).exits(code).says(text).says("hint:");
        assert_eq!(ran.stdout, "");
    }
}

#[test]
fn the_prompt_and_piped_text_both_reach_the_model_without_a_secret_files_values() {
    let server = ModelServer::always(done());
    let repo = project(&server);
    repo.write(".env", "COLOUR=teal\n").commit("Add settings");
    repo.write(".env", "COLOUR=mauve\n").write("greeting.txt", "hello\n");
    piping(&repo, "review this", repo.git(&["diff"]).as_bytes()).exits(0);
    let sent = server.last_request().last_text();
    assert!(sent.starts_with("review this") && sent.contains("-helo\n+hello"), "{sent}");
    assert!(!sent.contains("teal") && !sent.contains("mauve"), "{sent}");

    piping(&repo, "-", b"\xEF\xBB\xBFall of it\r\n").exits(0);
    assert_eq!(server.last_request().last_text(), "all of it");
}

#[test]
fn piped_input_that_is_binary_or_past_the_limit_is_refused() {
    let server = ModelServer::queue([]);
    let repo = project(&server);
    piping(&repo, "Go.", b"\x7fELF\0").exits(2).says("UTF-8 text");
    piping(&repo, "Go.", &vec![b'a'; 9 << 20]).exits(2).says("at most 8 MiB");
}

#[test]
fn an_open_but_silent_stdin_does_not_hang_it() {
    let server = ModelServer::queue([done()]);
    let (reader, _writer) = std::io::pipe().unwrap();
    let repo = project(&server);
    Ran::of(repo.shepherd_command(&["-p", "Go."]).stdin(reader)).exits(0).says("stdin was silent");
    assert_eq!(server.last_request().last_text(), "Go.");
}

#[test]
fn an_interrupt_ends_the_command_and_exits_130_with_a_last_event() {
    let server = ModelServer::queue([bash("touch started; sleep 600")]);
    let repo = project(&server);
    let mut command = repo.shepherd_command(&["-p", "Go.", "--yolo", "--json"]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| repo.root().join("started").exists());
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(stdout.lines().last().unwrap().contains(r#""stop_reason":"interrupted""#), "{stdout}");
}

#[test]
fn what_the_model_says_cannot_drive_the_terminal() {
    let escape = "\x1b]0;title\x07";
    let server = ModelServer::queue([
        Answer::text(escape).and_call("grep", json!({"pattern": escape})),
        Answer::text(escape),
    ]);
    let repo = project(&server);
    let ran = Ran::of(repo.shepherd_command(&["-p", "Go."]).env("CLICOLOR_FORCE", "1")).exits(0);
    assert!(ran.stdout.contains("title"));
    assert!(!ran.stdout.contains("\x1b]") && !ran.stderr.contains("\x1b]"), "{ran:?}");
}

#[test]
fn a_credential_reaches_no_command_prompt_log_or_session() {
    let key = "plain-words-that-are-a-key";
    let server = ModelServer::queue([bash("env; cat leaked.txt"), done()]);
    let repo = project(&server);
    repo.write("leaked.txt", format!("it is {key}\n"));
    let mut command = repo.shepherd_command(&["-p", &format!("Use {key}."), "--yolo", "--json"]);
    let ran = Ran::of(command.env("OPENAI_API_KEY", key).env("GITHUB_TOKEN", key)).exits(0);
    let sent = server.last_request().text();
    assert!(sent.contains("PATH=") && sent.contains("it is "), "{sent}");
    assert!(!sent.contains("OPENAI_API_KEY") && !sent.contains("GITHUB_TOKEN"), "{sent}");
    let saved = files_under(&repo.home().join(".local/state"));
    assert_eq!(saved.len(), 1);
    for text in [sent, ran.stdout, std::fs::read_to_string(&saved[0]).unwrap()] {
        assert!(!text.contains(key), "{text}");
    }
}

#[test]
fn usage_mistakes_exit_2_before_any_request() {
    let server = ModelServer::queue([]);
    let repo = project(&server);
    repo.shepherd(&["-p", " "]).exits(2).says("the prompt is empty");
    repo.shepherd(&["-p", "--yolo"]).exits(2).says("straight after -p");
    repo.shepherd(&["--yolo", "review"]).exits(2).says("do not go before a command");
    TestRepo::new().shepherd(&["-p", "Go."]).exits(2).says("no model is set up");
}

#[test]
fn a_failed_command_shows_the_end_of_its_output() {
    let server = ModelServer::queue([bash("seq 41 45; exit 2"), done()]);
    let ran = project(&server).shepherd(&["-p", "Go.", "--yolo"]).exits(0);
    assert!(ran.stderr.contains("exit 2\n  │ 43\n  │ 44\n  │ 45\n"), "{}", ran.stderr);
}

#[test]
fn no_command_runs_while_the_secrets_in_gits_history_are_unknown() {
    let server = ModelServer::start(|request| match request.step() {
        0 => bash("touch ran"),
        _ => done(),
    });
    let repo = project(&server);
    let git = r#"case " $* " in *" rev-list "*) exit 128 ;; *) exec git "$@" ;; esac"#;
    let mut command = repo.shepherd_command(&["-p", "Go", "--yolo"]);
    Ran::of(command.env("PATH", repo.path_with("git", git))).exits(0);
    assert!(server.last_request().contains("could not be masked: `git rev-list` failed"));
    repo.write(repo.home().join(".gitconfig"), "[broken")
        .shepherd(&["-p", "Go", "--yolo"])
        .exits(0);
    assert!(server.last_request().contains("bad config line"));
    assert!(!repo.root().join("ran").exists());
}
