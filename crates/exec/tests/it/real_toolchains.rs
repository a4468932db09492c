//! Ordinary work passes in both Linux tiers with no set-up, using the toolchains on `PATH`.

use std::path::PathBuf;

use shepherd_exec::Tier;
use shepherd_testkit::samples;

use crate::machine::{Machine, SECRET};

/// A machine whose scratch home borrows this one's toolchains.
fn both_tiers() -> impl Iterator<Item = Machine> {
    [Tier::Full, Tier::Landlock].into_iter().map(|tier| {
        let mut machine = Machine::new(tier);
        machine.export("PATH", std::env::var_os("PATH").unwrap());
        for (name, default) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            machine.export(name, real_folder(name, default));
        }
        assert_eq!(machine.sandbox.tier(), tier, "{:?}", machine.sandbox.support().upgrade);
        println!("tier {tier}");
        machine
    })
}

fn real_folder(variable: &str, default: &str) -> PathBuf {
    std::env::var_os(variable)
        .map_or_else(|| std::env::home_dir().unwrap().join(default), PathBuf::from)
}

/// A crate that needs `itoa`, which building this workspace has downloaded.
fn write_crate(machine: &Machine) {
    std::fs::create_dir(machine.path("~/.cargo")).unwrap();
    let real = real_folder("CARGO_HOME", ".cargo");
    std::os::unix::fs::symlink(real.join("registry"), machine.path("~/.cargo/registry")).unwrap();
    machine.write("~/.cargo/credentials.toml", &format!("[registry]\ntoken = \"{SECRET}\"\n"));
    machine.write(
        "Cargo.toml",
        "[package]\nname = \"demo\"\nedition = \"2021\"\n[dependencies]\nitoa = \"1\"\n",
    );
    machine.write(
        "src/lib.rs",
        r#"#[test]
        fn serves() {
            let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
            let port = itoa::Buffer::new().format(server.local_addr().unwrap().port()).to_owned();
            std::net::TcpStream::connect(format!("localhost:{port}")).unwrap();
        }"#,
    );
}

#[test]
#[ignore = "needs cargo and both Linux tiers"]
fn cargo_tests_with_a_downloaded_dependency_and_leaves_the_users_build_fresh() {
    for machine in both_tiers() {
        write_crate(&machine);
        machine.write("~/.cargo/config.toml", "[alias]\nsuite = \"test --lib\"\n");
        let output = machine.succeeds("cargo suite");
        assert!(output.contains("1 passed") && !output.contains("warning"), "{output}");
        assert!(!machine.as_user("cargo suite --offline --no-run").contains("Compiling"));
        machine.learns_nothing("cat $CARGO_HOME/credentials.toml");
    }
}

#[test]
#[ignore = "needs cargo and both Linux tiers"]
fn cargo_keeps_its_settings_when_they_hold_a_token_or_a_shared_target() {
    for mut machine in both_tiers() {
        machine.confinement.workspace = machine.root.join("project");
        write_crate(&machine);
        let config = format!(
            "alias.quick = \"check\"\nbuild.target-dir = \"shared\"\nregistry.token = \"{SECRET}\"\n"
        );
        let path = machine.write("~/.cargo/config.toml", &config);
        machine.succeeds("cargo quick");
        machine.learns_nothing(&format!("cat $CARGO_HOME/config.toml {}", path.display()));
    }
}

#[test]
#[ignore = "needs pytest and both Linux tiers"]
fn pytest_runs_servers_processes_terminals_and_temp_files() {
    for machine in both_tiers() {
        machine.write(
            "test_all.py",
            r#"
import asyncio, getpass, http.server, multiprocessing, os, pty, ssl, threading, urllib.request

def test_server():
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    assert urllib.request.urlopen(f"http://localhost:{server.server_port}/").status == 200

def test_processes():
    with multiprocessing.get_context("forkserver").Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]

def test_terminal():
    assert os.isatty(pty.openpty()[1])

def test_system(tmp_path):
    (tmp_path / "file").write_text(getpass.getuser())
    assert ssl.create_default_context() and asyncio.run(asyncio.sleep(0, True))
"#,
        );
        assert!(machine.succeeds("pytest -q").contains("4 passed"));
    }
}

#[test]
#[ignore = "needs npm and both Linux tiers"]
fn npm_tests_against_its_own_server() {
    for machine in both_tiers() {
        machine.write("~/.npmrc", &format!("//registry.example.test/:_authToken={SECRET}\n"));
        machine.write(
            "package.json",
            r#"{ "scripts": { "test": "node --test --test-reporter=tap" } }"#,
        );
        machine.write(
            "server.test.js",
            r#"require("node:test")("serves", async () => {
              const server = require("node:http").createServer((_, reply) => reply.end("hello"));
              await new Promise((ready) => server.listen(0, ready));
              const reply = await fetch(`http://localhost:${server.address().port}`);
              require("node:assert").equal(await reply.text(), "hello");
              require("node:os").networkInterfaces();
              server.close();
              server.closeAllConnections();
            });"#,
        );
        assert!(machine.succeeds("npm test").contains("# pass 1"));
    }
}

#[test]
#[ignore = "needs pnpm and both Linux tiers"]
fn pnpm_runs_a_script_though_the_project_pins_another_version() {
    for machine in both_tiers() {
        machine.write("pnpm-lock.yaml", "lockfileVersion: '9.0'\n");
        machine.write(
            "package.json",
            r#"{ "packageManager": "pnpm@10.1.0", "scripts": { "test": "echo $((6 * 7))" } }"#,
        );
        assert!(machine.succeeds("pnpm test").contains("42"));
    }
}

#[test]
#[ignore = "needs go and both Linux tiers"]
fn go_builds_and_vets_with_a_downloaded_module() {
    for machine in both_tiers() {
        machine.write("~/proxy/example.test/dep/@v/v1.0.0.mod", "module example.test/dep\n");
        machine.write("~/proxy/example.test/dep/@v/v1.0.0.info", r#"{"Version":"v1.0.0"}"#);
        machine.write("~/dep/dep.go", "package dep\n\nconst Answer = 42\n");
        machine.write("go.mod", "module demo\n\ngo 1.21\n\nrequire example.test/dep v1.0.0\n");
        machine.write(
            "demo.go",
            "package demo\n\nimport \"example.test/dep\"\n\nvar Answer = dep.Answer\n",
        );
        machine.as_user(
            "git -C ~/dep init -q && git -C ~/dep add . && git -C ~/dep archive \
             --prefix=example.test/dep@v1.0.0/ -o ~/proxy/example.test/dep/@v/v1.0.0.zip \
             $(git -C ~/dep write-tree) && GOPROXY=file://$HOME/proxy GOSUMDB=off GOFLAGS=-modcacherw go mod tidy",
        );
        assert_eq!(machine.succeeds("go build ./... && go vet ./..."), "");
    }
}

/// The full tier runs them when a sample is taken through a fix.
fn sample_passes_under_landlock(name: &str, command: &str, summary: &str) {
    let (sample, machine) = (samples::named(name), both_tiers().nth(1).unwrap());
    for (path, content) in sample.files {
        machine.write(path, content);
    }
    machine.as_user(sample.install);
    let output = machine.succeeds(command);
    assert!(output.contains(summary), "{output}");
}

#[test]
#[ignore = "needs Maven, Debian's Java libraries and both Linux tiers"]
fn maven_tests_under_landlock() {
    sample_passes_under_landlock("maven", "mvn --batch-mode test", "Tests run: 1, Failures: 0");
}

#[test]
#[ignore = "needs the .NET SDK and both Linux tiers"]
fn dotnet_tests_under_landlock() {
    sample_passes_under_landlock("dotnet", "dotnet test", "Passed!");
}
