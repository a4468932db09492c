//! What holds for every command, in a sandbox or not.

use std::fs::File;
use std::sync::Mutex;
use std::time::Duration;

use shepherd_exec::{Command, Ending, Outcome, StartError, Tier};

use crate::machine::{Machine, each_tier, eventually};

/// Opens a FIFO that all of the script's processes then hold, so its readers see them all go.
const HOLD: &str = "mkfifo alive; exec 9<> alive";

/// Each tier, and `Tier::None` to stand for running unsandboxed.
fn each_way() -> impl Iterator<Item = Machine> {
    each_tier().chain([Machine::new(Tier::None)])
}

fn run(machine: &Machine, command: &Command<'_>) -> Outcome {
    match machine.tier {
        Tier::None => command.run_unsandboxed(),
        _ => machine.sandbox.run(command, &machine.confinement),
    }
}

#[track_caller]
fn assert_no_process_is_left(machine: &Machine) {
    use rustix::fs::{Mode, OFlags};
    let fifo =
        rustix::fs::open(machine.path("alive"), OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())
            .unwrap();
    eventually("every process ends", || rustix::io::read(&fifo, &mut [0; 1]) == Ok(0));
}

#[test]
fn output_comes_in_order_with_the_exit_code() {
    for machine in each_way() {
        let outcome =
            run(&machine, &machine.command("echo a; echo b >&2; echo c > /dev/stdout; exit 3"));
        assert_eq!(
            (outcome.ending, outcome.output.text()),
            (Ending::Exited(3), "a\nb\nc\n".into())
        );
    }
}

#[test]
fn a_signal_is_told_apart_from_an_exit() {
    for machine in each_way() {
        assert_eq!(run(&machine, &machine.command("kill -9 $$")).ending, Ending::Signalled(9));
        // The group that the shell leads. `kill 0` could reach the test runner, were it to lead none.
        assert_eq!(run(&machine, &machine.command("kill -- -$$")).ending, Ending::Signalled(15));
    }
}

#[test]
fn input_is_empty_unless_given_and_may_be_large_or_unread() {
    let input = vec![b'x'; 200_000];
    for machine in each_way() {
        assert_eq!(run(&machine, &machine.command("cat")).output.total_bytes(), 0);
        assert_eq!(
            run(&machine, &machine.command("cat").stdin(&input)).output.total_bytes(),
            200_000
        );
        assert!(run(&machine, &machine.command("true").stdin(&input)).succeeded());
    }
}

#[test]
fn arguments_arrive_untouched() {
    for machine in each_way() {
        let command = Command::argv(["printf", "%s|", "$HOME", "a b", "é"], machine.path(""));
        assert_eq!(run(&machine, &command).output.text(), "$HOME|a b|é|");
    }
}

#[test]
fn an_unsandboxed_command_gets_exactly_the_given_environment() {
    let outcome = Command::argv(["env"], "/").envs([("A", "1"), ("A", "2")]).run_unsandboxed();
    assert_eq!(outcome.output.text(), "A=2\n");
}

#[test]
fn what_cannot_start_says_why() {
    for machine in each_way() {
        let ending = |command| run(&machine, &command).ending;
        assert_eq!(
            ending(Command::argv(["no-such-program"], machine.path(""))),
            Ending::NotStarted(StartError::NoProgram("no-such-program".into()))
        );
        assert_eq!(
            ending(Command::shell("true", machine.path("gone"))),
            Ending::NotStarted(StartError::NoFolder(machine.path("gone")))
        );
        assert!(matches!(ending(machine.command("echo \0")), Ending::NotStarted(_)));
    }
}

#[test]
fn a_flood_keeps_its_start_and_its_last_line() {
    for machine in each_way() {
        let script = "echo first; head -c 200000000 /dev/zero; printf '\\nerror: last\\n'";
        let output = run(&machine, &machine.command(script).output_limit(100)).output;
        assert_eq!(output.total_bytes(), 200_000_019);
        assert_eq!(output.text(), "first\n[... 200000002 bytes omitted ...]\nerror: last\n");
    }
}

#[test]
fn lines_of_standard_output_arrive_whole_and_apart_from_errors() {
    for machine in each_way() {
        let lines = Mutex::new(Vec::new());
        let on_line = |line: &str| lines.lock().unwrap().push(line.len());
        let script = "head -c 300000 /dev/zero; echo; echo oops >&2; printf 'ab\\r\\nend'";
        let outcome =
            run(&machine, &machine.command(script).on_stdout_line(&on_line).output_limit(10));
        assert_eq!(*lines.lock().unwrap(), [300_000, 2, 3]);
        assert_eq!(outcome.output.text(), "oops\n");
    }
}

#[test]
fn a_timeout_ends_a_command_that_never_stops_printing() {
    for machine in each_way() {
        let command = machine.command("yes").timeout(Duration::from_millis(50));
        assert_eq!(run(&machine, &command).ending, Ending::TimedOut);
    }
}

#[test]
fn an_interrupt_ends_even_processes_that_ignore_it() {
    for machine in each_way() {
        let live = Mutex::new(Vec::new());
        let on_output = |bytes: &[u8]| live.lock().unwrap().extend_from_slice(bytes);
        let has_started = || live.lock().unwrap().ends_with(b"started\n");
        let script = format!("{HOLD}; trap '' TERM; sleep 100 & echo started; sleep 100");
        let outcome = run(
            &machine,
            &machine.command(&script).on_output(&on_output).should_stop(&has_started),
        );
        assert_eq!(
            (outcome.ending, outcome.output.text()),
            (Ending::Interrupted, "started\n".into())
        );
        assert_no_process_is_left(&machine);
    }
}

#[test]
fn nothing_starts_after_an_interrupt() {
    for machine in each_way() {
        let outcome = run(&machine, &machine.command("touch ran").should_stop(&|| true));
        assert_eq!(outcome.ending, Ending::Interrupted);
        assert!(!machine.path("ran").exists());
    }
}

#[test]
fn a_background_child_neither_holds_up_the_call_nor_survives_it() {
    for machine in each_way() {
        assert!(run(&machine, &machine.command(&format!("{HOLD}; sleep 1000 &"))).succeeded());
        assert_no_process_is_left(&machine);
    }
}

#[test]
fn a_daemon_does_not_survive_a_sandboxed_command() {
    for machine in each_tier() {
        let daemon = "setsid sh -c 'sleep 1000 & touch up; wait' &";
        machine.succeeds(&format!("{HOLD}; {daemon} until [ -e up ]; do sleep 0.01; done"));
        assert_no_process_is_left(&machine);
    }
}

/// Runs itself as the victim, which finds its tier and workspace in the environment.
#[test]
fn being_killed_still_ends_the_command_and_undoes_its_changes() {
    const NAME: &str = "running::being_killed_still_ends_the_command_and_undoes_its_changes";
    if let (Ok(tier), Some(workspace)) =
        (std::env::var("VICTIM_TIER"), std::env::var_os("VICTIM_WORKSPACE"))
    {
        let tier = [Tier::Full, Tier::Landlock, Tier::None]
            .into_iter()
            .find(|known| known.to_string() == tier);
        let mut machine = Machine::new(tier.unwrap());
        machine.confinement.workspace = workspace.into();
        machine.confinement.read_only.push("settings".into());
        let script = format!("{HOLD}; touch settings; sleep 1000 & touch up; wait");
        panic!("not killed: {:?}", run(&machine, &machine.command(&script)));
    }
    for machine in each_way() {
        let mut victim = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--exact", NAME])
            .env_clear()
            .env("TMPDIR", &machine.root)
            .env("VICTIM_TIER", machine.tier.to_string())
            .env("VICTIM_WORKSPACE", machine.path(""))
            .stdout(File::create(machine.root.join("log")).unwrap())
            .spawn()
            .unwrap();
        eventually("the command starts", || machine.path("up").exists());
        victim.kill().unwrap();
        victim.wait().unwrap();
        assert_no_process_is_left(&machine);
        if machine.tier != Tier::None {
            eventually("the change is undone", || !machine.path("settings").exists());
        }
    }
}
