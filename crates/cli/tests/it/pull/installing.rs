//! `install.sh`, and the action's step that calls it.

use std::fs;

use shepherd_testkit::http::{Response, Server};
use shepherd_testkit::repo::TestRepo;

use super::action::project;
use crate::fixture::Ran;

const BINARY: &str = env!("CARGO_BIN_EXE_shepherd");

/// A folder with `a.tar.gz` and its checksum. Its shepherd is a link to `binary`, to keep it small.
pub(super) fn release(binary: &str) -> TestRepo {
    let release = TestRepo::new();
    release.symlink("shepherd-0/bin/shepherd", binary);
    let pack = "tar -czf a.tar.gz shepherd-0 && \
                { sha256sum a.tar.gz || shasum -a 256 a.tar.gz; } >a.tar.gz.sha256";
    Ran::of(release.command("sh").args(["-c", pack])).exits(0);
    release
}

fn install(user: &TestRepo, source: &str) -> Ran {
    Ran::of(user.command("sh").arg(project().join("install.sh")).arg(source))
}

#[test]
fn only_an_archive_that_matches_its_checksum_and_runs_replaces_what_is_installed() {
    let user = TestRepo::new();
    let installed = user.home().join(".local/bin/shepherd");
    user.write(&installed, "the old one");
    let from =
        |release: &TestRepo| install(&user, &format!("{}/a.tar.gz", release.root().display()));

    from(&TestRepo::new()).exits(1).says("cannot be fetched");
    from(release(BINARY).remove("a.tar.gz.sha256")).exits(2).says("no .sha256 file");
    from(release(BINARY).write("a.tar.gz.sha256", "")).exits(2).says("does not match");
    from(release(BINARY).write("a.tar.gz", "other bytes")).exits(2).says("does not match");
    from(&release("absent")).exits(2).says("no shepherd that runs");
    assert_eq!(user.read(&installed), "the old one");

    from(&release(BINARY)).exits(0).says("Installed shepherd ");
    Ran::of(user.command(&installed).arg("--version")).exits(0);
}

#[test]
#[ignore = "needs curl"]
fn real_curl_fetches_this_systems_archive_from_a_releases_folder() {
    let (user, release) = (TestRepo::new(), release(BINARY));
    let folder = release.root().to_owned();
    let name = format!("/v1.2.3/shepherd-1.2.3-{}-unknown-linux-gnu", std::env::consts::ARCH);
    let server = Server::start(move |request| match request.path.strip_prefix(&name) {
        Some(end) => Response::new(200, fs::read(folder.join(format!("a{end}"))).unwrap()),
        None => Response::new(404, ""),
    });
    install(&user, &format!("{}/v1.2.4", server.url())).exits(1);
    install(&user, &format!("{}/v1.2.3/", server.url())).exits(0);
    assert!(user.home().join(".local/bin/shepherd").exists());
}

#[test]
fn with_no_release_the_action_compiles_only_for_a_workflow_from_the_first_release() {
    let runner = TestRepo::new();
    runner.path_with("cargo", "echo \"cargo $1\"");
    // Without the folders in which this machine may have a shepherd.
    let path = format!("{}:/usr/bin:/bin", runner.outside("stand-ins").display());
    let step = |job| {
        let mut command = runner.command("bash");
        command.arg(project().join("action/install")).env("PATH", &path);
        command.envs([("GITHUB_JOB", job), ("GITHUB_SERVER_URL", "http://127.0.0.1")]);
        Ran::of(
            command.env("RUNNER_TEMP", runner.root()).env("GITHUB_PATH", runner.outside("path")),
        )
    };
    assert!(!step("loop").exits(2).says("set the input 'archive'").stdout.contains("cargo"));
    step("shepherd").exits(0).says("::warning").says("cargo install");
}

#[test]
fn the_action_asks_gh_for_a_release_that_is_not_public() {
    let (runner, release) = (TestRepo::new(), release(BINARY));
    runner.path_with("curl", "exit 22");
    let download = r#"echo "gh $*" && mkdir -p "$7" && for end in tar.gz tar.gz.sha256; do
        for system in x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu aarch64-apple-darwin; do
            cp "$RELEASE/a.$end" "$7/shepherd-1.2.3-$system.$end"
        done
    done"#;
    runner.path_with("gh", download);
    let mut step = runner.command("bash");
    step.arg(project().join("action/install")).env("RELEASE", release.root());
    step.env("PATH", format!("{}:/usr/bin:/bin", runner.outside("stand-ins").display()));
    step.envs([("SHEPHERD_REPOSITORY", "acme/shepherd"), ("SHEPHERD_REF", "v1.2.3")]);
    step.env("GITHUB_SERVER_URL", "https://github.com").env("RUNNER_TEMP", runner.root());
    Ran::of(step.env("GITHUB_PATH", runner.root().join("path")))
        .exits(0)
        .says("gh release download v1.2.3 --repo acme/shepherd");
    Ran::of(runner.command(format!("{}/shepherd", runner.read("path").trim())).arg("--version"))
        .exits(0);
}
