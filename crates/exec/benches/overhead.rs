//! What each tier adds to a command: `cargo bench -p shepherd-exec`.

#![allow(clippy::print_stdout)]

use std::io;
use std::time::{Duration, Instant};

use shepherd_exec::{Command, Confinement, Host, Outcome, Sandbox, SecretFiles, Tier};

const RUNS: usize = 200;

fn main() -> io::Result<()> {
    shepherd_exec::run_launcher_if_asked();
    let folder = tempfile::tempdir()?;
    let home = folder.path().to_owned();
    let workspace = home.join("work");
    let env: Vec<_> =
        std::env::var_os("PATH").map(|path| ("PATH".into(), path)).into_iter().collect();
    let set_up = Command::shell("git init -q work && touch work/.env", &home).envs(env.clone());
    check(&set_up.run_unsandboxed())?;

    let host = Host {
        launcher: shepherd_exec::own_launcher(),
        cache: home.join(".cache"),
        home,
        env,
        tools: shepherd_toolchain::tools(),
    };
    let mut confinement = Confinement::new(&workspace);
    confinement.secret_files = Some(SecretFiles::matching(|path| path.ends_with(".env")));
    let command = Command::shell("true", &workspace);

    println!("unsandboxed: {:.1?}", median(|| command.run_unsandboxed())?);
    for tier in [Tier::Landlock, Tier::Full] {
        let sandbox = Sandbox::new(host.clone()).capped_at(tier);
        if sandbox.tier() == tier {
            println!("{tier}: {:.1?}", median(|| sandbox.run(&command, &confinement))?);
        } else {
            println!("{tier}: not available");
        }
    }
    Ok(())
}

fn median(run: impl Fn() -> Outcome) -> io::Result<Duration> {
    let timed = |_| {
        let started = Instant::now();
        check(&run()).map(|()| started.elapsed())
    };
    let mut times = (0..RUNS).map(timed).collect::<io::Result<Vec<_>>>()?;
    times.sort();
    Ok(times[RUNS / 2])
}

fn check(outcome: &Outcome) -> io::Result<()> {
    let failed = || io::Error::other(format!("the command {}", outcome.ending));
    outcome.succeeded().then_some(()).ok_or_else(failed)
}
