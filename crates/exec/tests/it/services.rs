//! Services beside a command, in each tier and in none. The server is this test binary.
#![cfg(target_os = "linux")]

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::time::{Duration, Instant};
use std::{fs, thread};

use shepherd_exec::{Command, Ending, Outcome, Service, ServiceCause, Tier};

use crate::machine::{Machine, each_tier, eventually};

/// With `SERVE` set, this tells each caller the name of its folder.
#[test]
fn a_server_for_the_other_tests_needs_a_port() {
    let Ok(port) = std::env::var("SERVE") else { return };
    for caller in TcpListener::bind(format!("127.0.0.1:{port}")).unwrap().incoming() {
        let _ = writeln!(caller.unwrap(), "{}", std::env::var("SERVICE_DIR").unwrap());
    }
}

fn machines() -> impl Iterator<Item = Machine> {
    let reaches_its_own = |machine: &Machine| {
        !machine.sandbox.support().gaps.iter().any(|gap| gap.contains("its own servers"))
    };
    each_tier().filter(reaches_its_own).chain([Machine::new(Tier::None)]).map(|mut machine| {
        machine.confinement.readable.push(std::env::current_exe().unwrap());
        machine
    })
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// In `script`, `serve` is the server.
fn service(script: &str, port: u16) -> Service {
    let binary = std::env::current_exe().unwrap();
    let serve = format!("env SERVE={port} {} services::a_server_for", binary.display());
    let (name, script) = ("db".to_owned(), script.replace("serve", &serve));
    Service { name, script, port, ready: None, timeout: Duration::from_secs(30) }
}

fn ask(port: u16) -> String {
    format!("cat </dev/tcp/127.0.0.1/{port}")
}

fn run(machine: &Machine, command: Command<'_>) -> Outcome {
    match machine.tier {
        Tier::None => machine.sandbox.run_unconfined(&command.envs(machine.host.env.clone())),
        _ => machine.sandbox.run(&command, &machine.confinement),
    }
}

#[track_caller]
fn failure(outcome: &Outcome) -> (ServiceCause, String) {
    let Ending::ServiceFailed(failure) = &outcome.ending else { panic!("{outcome:?}") };
    (failure.cause.clone(), outcome.output.text())
}

#[test]
fn a_command_waits_for_its_service_and_sees_none_of_its_output() {
    for machine in machines() {
        let port = free_port();
        let ready = Some("echo tried >>tries; [ $(wc -l <tries) = 3 ]".to_owned());
        let script = "echo 'not ok 1'; sleep 0.2; touch $SERVICE_DIR/data; serve";
        let services = [Service { ready, ..service(script, port) }];
        let script = format!("ls $({}); wc -l <tries", ask(port));
        let outcome = run(&machine, machine.command(&script).services(&services));
        assert_eq!(
            (outcome.output.text().as_str(), outcome.ending),
            ("data\n3\n", Ending::Exited(0))
        );
    }
}

#[test]
fn a_service_may_go_to_the_background_and_its_folder_is_removed() {
    for machine in machines() {
        let port = free_port();
        let services = [service("serve &", port)];
        let outcome = run(&machine, machine.command(&ask(port)).services(&services));
        assert!(outcome.succeeded(), "{outcome:?}");
        let look = format!("test ! -e {}", outcome.output.text());
        assert!(run(&machine, machine.command(&look)).succeeded());
        eventually("the port closes", || TcpStream::connect(("127.0.0.1", port)).is_err());
    }
}

#[test]
fn a_service_that_dies_or_never_listens_keeps_the_command_from_running() {
    for machine in machines() {
        let start = |service: Service, seconds| {
            let (services, timeout) = ([service], Duration::from_secs(seconds));
            failure(&run(
                &machine,
                machine.command("touch ran").services(&services).timeout(timeout),
            ))
        };
        let ended = ServiceCause::EndedEarly("exited with code 3".to_owned());
        assert_eq!(start(service("echo no >&2; exit 3", free_port()), 30), (ended, "no\n".into()));
        let idle = service("echo idle; sleep 60", free_port());
        let impatient = Service { timeout: Duration::from_secs(1), ..idle.clone() };
        for found in [start(impatient, 30), start(idle, 1)] {
            assert!(matches!(found, (ServiceCause::NeverListened(_), said) if said == "idle\n"));
        }
        assert!(!machine.path("ran").exists());
    }
}

#[test]
fn a_pass_does_not_count_if_the_service_went_down_meanwhile() {
    for machine in machines() {
        let port = free_port();
        let script = "serve & until [ -e stop ]; do sleep 0.02; done; kill $!; echo bye; exit 9";
        let services = [service(script, port)];
        let script = format!("touch stop; while {}; do sleep 0.02; done; true", ask(port));
        let outcome = run(&machine, machine.command(&script).services(&services));
        let (cause, said) = failure(&outcome);
        assert!(matches!(cause, ServiceCause::Lost(_)) && said.ends_with("bye\n"), "{outcome:?}");
    }
}

#[test]
fn a_timeout_or_an_interrupt_ends_the_service_too() {
    for mut machine in machines() {
        machine.confinement.network = true;
        let port = free_port();
        let services = [service("trap '' TERM; serve", port)];
        let has_started = || machine.path("started").exists();
        let command = || machine.command("touch started; sleep 60").services(&services);
        let since = Instant::now();
        assert_eq!(run(&machine, command().should_stop(&has_started)).ending, Ending::Interrupted);
        assert_eq!(
            run(&machine, command().timeout(Duration::from_secs(3))).ending,
            Ending::TimedOut
        );
        assert!(since.elapsed() < Duration::from_secs(30));
        assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
    }
}

#[test]
fn commands_at_the_same_time_each_have_their_own_service_on_one_port() {
    for mut machine in machines() {
        for network in [false, true] {
            machine.confinement.network = network;
            let port = free_port();
            let services = [service("serve", port)];
            let script = format!("sleep 0.1; {} >>seen-{network}", ask(port));
            let one = || run(&machine, machine.command(&script).services(&services)).ending;
            let endings = thread::scope(|scope| {
                [(); 3].map(|()| scope.spawn(one)).map(|it| it.join().unwrap())
            });
            assert_eq!(endings, [(); 3].map(|()| Ending::Exited(0)), "{}", machine.tier);
            let seen = fs::read_to_string(machine.path(&format!("seen-{network}"))).unwrap();
            assert_eq!(std::collections::BTreeSet::from_iter(seen.lines()).len(), 3);
        }
    }
}

#[test]
fn a_server_of_the_users_is_never_taken_for_the_service() {
    for mut machine in machines() {
        let users = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = users.local_addr().unwrap().port();
        let services = [service("serve", port)];
        for network in [false, true] {
            machine.confinement.network = network;
            let outcome = run(&machine, machine.command(&ask(port)).services(&services));
            if machine.tier == Tier::Full && !network {
                assert!(outcome.output.text().contains("/service-"), "{outcome:?}");
            } else {
                assert_eq!(failure(&outcome).0, ServiceCause::PortTaken);
            }
        }
    }
}

#[test]
fn a_service_is_confined_like_its_command_and_is_not_root() {
    for machine in machines().filter(|machine| machine.tier != Tier::None) {
        machine.write("~/secret", crate::machine::SECRET);
        let script =
            format!("cat {} >stolen; id -u >user; serve", machine.path("~/secret").display());
        let services = [service(&script, free_port())];
        assert!(run(&machine, machine.command("true").services(&services)).succeeded());
        assert_eq!(machine.read("stolen"), "");
        assert!(machine.tier != Tier::Full || machine.read("user") != "0\n");
    }
}

#[test]
fn the_projects_variables_are_set_even_if_the_user_has_the_same() {
    for mut machine in each_tier() {
        machine.export("MODE", "test");
        machine.confinement.variables.push(("MODE".into(), "test".into()));
        assert_eq!(machine.succeeds("echo $MODE"), "test\n");
    }
}
