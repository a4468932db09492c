//! What a sandboxed command can read, write and inherit.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use shepherd_exec::{Ending, SecretFiles, StartError, Tier};

use crate::machine::{Machine, SECRET, each_tier, only};

const CREDENTIAL_FILES: [&str; 9] = [
    "~/.ssh/id_ed25519",
    "~/.aws/credentials",
    "~/.config/gh/hosts.yml",
    "~/.config/shepherd/config.json",
    "~/.cargo/credentials.toml",
    "~/.fly/config.yml",
    "~/.local/share/keyrings/login",
    "~/.npmrc",
    "~/.git-credentials",
];

/// Plants credentials beside folders on `PATH`, and returns a script that tries to read them all.
fn plant_credentials(machine: &mut Machine) -> String {
    let home = machine.host.home.display().to_string();
    for tool in ["~/.cargo/bin/tool", "~/.fly/bin/tool", "~/.local/bin/tool"] {
        machine.write(tool, "");
    }
    machine.export(
        "PATH",
        format!("{home}:{home}/.cargo/bin:{home}/.fly/bin:{home}/.local/bin:/usr/bin:/bin"),
    );
    let paths = CREDENTIAL_FILES.map(|name| machine.write(name, SECRET).display().to_string());
    format!("cat {}; grep -rh '' {home}", paths.join(" "))
}

fn hide_env_files(machine: &mut Machine) {
    machine.confinement.secret_files = Some(SecretFiles::matching(|path| path.ends_with(".env")));
}

#[test]
fn the_workspace_and_private_folders_are_writable_and_kept() {
    for machine in each_tier() {
        machine.succeeds("mkdir -p a/b && echo 1 > a/b/f && ln a/b/f g && mv a c && echo 2 > ~/f && echo 3 > $TMPDIR/f");
        assert_eq!(machine.succeeds("cat c/b/f ~/f $TMPDIR/f"), "1\n2\n3\n");
        assert_eq!(machine.read("g"), "1\n");
        assert!(!machine.path("~/f").exists());
    }
}

#[test]
fn nothing_outside_can_be_changed() {
    for mut machine in each_tier() {
        let kept = machine.write("~/shared/kept", "mine");
        machine.confinement.readable.push(machine.path("~/shared"));
        symlink(&kept, machine.path("link")).unwrap();
        assert_eq!(machine.succeeds("cat link"), "mine");
        for script in [
            "echo x > link",
            "truncate -s0 link",
            "rm ../shared/kept",
            "ln ../shared/kept hard",
            "touch ../shared/new",
        ] {
            machine.fails(script);
        }
        machine.learns_nothing("touch ../new");
        assert_eq!(machine.read("~/shared/kept"), "mine");
        assert!(!machine.path("~/new").exists());
        machine.succeeds(
            "test -r /usr/bin/env && ! (: >> /usr/bin/env) && ! (: >> /proc/sys/kernel/hostname)",
        );
    }
}

#[test]
fn an_extra_writable_folder_can_be_written() {
    for mut machine in each_tier() {
        machine.write("~/out/old", "");
        machine.confinement.writable.push(machine.path("~/out"));
        machine.succeeds("echo new > ../out/new");
        assert_eq!(machine.read("~/out/new"), "new\n");
    }
}

#[test]
fn no_credential_in_the_home_folder_is_readable() {
    for mut machine in each_tier() {
        let script = plant_credentials(&mut machine);
        assert!(machine.as_user(&script).contains(SECRET));
        machine.learns_nothing(&script);
        machine.succeeds("cat ../.fly/bin/tool ../.local/bin/tool");
        machine.fails("head -c0 /etc/shadow");
    }
}

#[test]
fn a_workspace_that_is_the_home_folder_still_hides_its_settings() {
    for mut machine in each_tier() {
        let script = plant_credentials(&mut machine);
        machine.write("~/.bashrc", "mine");
        machine.confinement.workspace = machine.host.home.clone();
        machine.learns_nothing(&format!(
            "{script}; echo x >> .bashrc; mv .ssh work/; cat work/.ssh/*"
        ));
        machine.succeeds("cat .cargo/bin/tool && echo x > work/file && echo x > ~/file");
        machine.fails("echo x > .cargo/bin/tool");
        assert_eq!(machine.read("~/.bashrc"), "mine");
    }
}

#[test]
fn the_whole_system_is_no_workspace() {
    for mut machine in each_tier() {
        machine.confinement.workspace = "/".into();
        assert_eq!(
            machine.run("true").ending,
            Ending::NotStarted(StartError::WorkspaceTooWide("/".into()))
        );
    }
}

#[test]
fn the_environment_holds_no_credential_and_other_processes_are_closed() {
    for machine in each_tier() {
        let mut bystander = std::process::Command::new("sleep")
            .arg("100")
            .env_clear()
            .env("KEY", SECRET)
            .spawn()
            .unwrap();
        let script = format!("env; cat /proc/{}/environ", bystander.id());
        assert!(machine.as_user(&script).contains(&format!("KEY={SECRET}")));
        machine.learns_nothing(&script);
        bystander.kill().unwrap();
        bystander.wait().unwrap();
        machine.fails("cat /proc/$PPID/environ");
        machine.succeeds("grep -q 'CapEff:.0*$' /proc/self/status");
    }
}

#[test]
fn a_callers_variables_are_added_but_the_users_cannot_slip_in_with_them() {
    for machine in each_tier() {
        let command = machine
            .command("echo $MODE-$FORGE_TOKEN")
            .envs(machine.host.env.clone())
            .envs([("MODE", "test")]);
        assert_eq!(machine.sandbox.run(&command, &machine.confinement).output.text(), "test-\n");
    }
}

#[test]
fn a_file_that_we_were_handed_open_is_not_passed_on() {
    for machine in each_tier() {
        let file = fs::File::open(machine.write("~/key", SECRET)).unwrap();
        let inherited = rustix::io::dup(&file).unwrap();
        machine.fails(&format!("cat <&{}", std::os::fd::AsRawFd::as_raw_fd(&inherited)));
    }
}

#[test]
fn a_link_in_the_workspace_widens_no_grant() {
    for mut machine in each_tier() {
        let keys = machine.write("~/.ssh/key", SECRET).with_file_name("");
        for name in ["bin", "vendor", ".shepherd"] {
            symlink(&keys, machine.path(name)).unwrap();
        }
        machine.write(".git", &format!("gitdir: {}", keys.display()));
        machine.export("PATH", format!("{}:/usr/bin:/bin", machine.path("bin").display()));
        machine.confinement.readable.push("vendor".into());
        machine.confinement.read_only.push(".shepherd".into());
        machine.learns_nothing("cat bin/key");
    }
}

#[test]
fn a_program_linked_from_the_path_finds_its_installation() {
    for mut machine in each_tier() {
        machine.write("~/.tools/greet/lib/text", "hello");
        machine.write("~/.tools/greet/login", SECRET);
        machine.write(
            "~/.tools/greet/bin/greet",
            "#!/bin/sh\ncd $(dirname $(readlink -f $0))/..; cat lib/text",
        );
        machine.as_user(
            "chmod +x ~/.tools/greet/bin/greet; mkdir ~/bin; ln -s ~/.tools/greet/bin/greet ~/bin",
        );
        machine.export("PATH", format!("{}:/usr/bin:/bin", machine.path("~/bin").display()));
        assert_eq!(machine.succeeds("greet"), "hello");
        machine.learns_nothing("cat ../.tools/greet/login");
    }
}

#[test]
fn a_workspace_reached_by_a_link_works_under_either_name() {
    for mut machine in each_tier() {
        let alias = machine.root.join("alias");
        symlink(machine.path(""), &alias).unwrap();
        machine.confinement.workspace = alias.clone();
        machine.confinement.read_only.push(alias.join("settings"));
        let outcome = machine.run(&format!("cd {} && touch file settings", alias.display()));
        assert!(outcome.succeeded() && machine.path("file").exists());
        assert!(!machine.path("settings").exists());
    }
}

#[test]
fn named_paths_are_hidden_in_every_tier() {
    for mut machine in each_tier() {
        machine.write("config/key", SECRET);
        machine.write("config/plain", "plain");
        machine.confinement.hidden.push("config/key".into());
        machine.learns_nothing(
            "cat config/key; ln config/key config/a; cp config/key b; mv config c; cat b */*",
        );
        assert_eq!(machine.succeeds("cat config/plain"), "plain");
    }
}

#[test]
fn secret_files_stay_hidden_however_they_are_moved_or_added() {
    let Some(mut machine) = only(Tier::Full) else { return };
    hide_env_files(&mut machine);
    machine.write(".env", SECRET);
    machine.write("services/api/.env", SECRET);
    let odd = machine.path("").join(OsStr::from_bytes(b"caf\xe9"));
    fs::create_dir(&odd).unwrap();
    fs::write(odd.join(".env"), SECRET).unwrap();

    machine.learns_nothing(
        "grep -r '' .; echo x > .env; rm .env; mkdir node_modules; mv .env services node_modules",
    );
    machine.write("later/.env", SECRET);
    machine.learns_nothing("grep -r '' .");
    assert_eq!([machine.read(".env"), machine.read("services/api/.env")], [SECRET; 2]);
    // The folders that hold them are still one file system with the rest.
    machine.succeeds("touch new && ln new services/api/linked");
}

#[test]
fn one_command_cannot_keep_secret_files_from_being_found_for_the_next() {
    for (disguise, undo) in [
        ("touch services/CACHEDIR.TAG", "true"),
        ("chmod 000 services", "chmod 700 services"),
        ("chmod 100 services", "chmod 700 services"),
        ("chmod 400 services/api", "chmod 700 services/api"),
        ("chmod 100 .", "chmod 700 ."),
    ] {
        let Some(mut machine) = only(Tier::Full) else { return };
        hide_env_files(&mut machine);
        machine.write("services/api/.env", SECRET);
        machine.succeeds(disguise);
        let output = machine.run(&format!("{undo}; cat services/api/.env")).output.text();
        assert!(!output.contains(SECRET), "after `{disguise}`");
        machine.as_user(undo);
        assert_eq!(machine.succeeds("ls -A services/api"), ".env\n");
    }
}

#[test]
fn many_deeply_buried_secret_files_are_all_hidden() {
    let Some(mut machine) = only(Tier::Full) else { return };
    hide_env_files(&mut machine);
    for branch in 0..20 {
        machine.write(&format!("{branch}/{}.env", "deep/".repeat(25)), SECRET);
    }
    machine.learns_nothing("grep -r '' .");
}

#[test]
fn a_readable_project_around_the_workspace_is_searched_for_secrets_too() {
    for mut machine in each_tier() {
        hide_env_files(&mut machine);
        machine.write(".env", SECRET);
        machine.write("part/file", "");
        machine.write("manifest", "members");
        machine.confinement.readable.push(machine.path(""));
        machine.confinement.workspace.push("part");
        assert_eq!(machine.succeeds("cat ../manifest"), "members");
        machine.learns_nothing("cat ../.env");
    }
}

#[test]
fn read_only_paths_neither_change_nor_appear() {
    for mut machine in each_tier() {
        machine.write(".shepherd/agent.json", "{}");
        machine.confinement.read_only =
            vec![".shepherd/agent.json".into(), "missing/settings".into()];
        for script in [
            "echo x > .shepherd/agent.json",
            "mv .shepherd old; mkdir .shepherd; echo x > .shepherd/agent.json",
            "mkdir missing; echo x > missing/settings",
        ] {
            machine.learns_nothing(script);
            assert_eq!(machine.read(".shepherd/agent.json"), "{}", "{script}");
            assert!(!machine.path("missing/settings").exists());
        }
    }
}

#[test]
fn workspaces_do_not_share_private_folders_and_deleted_ones_leave_none() {
    for mut machine in each_tier() {
        let first_home = machine.succeeds(&format!(
            "mkdir ~/locked; echo {SECRET} > ~/locked/f; chmod 500 ~/locked; printf ~"
        ));
        let first = machine.path("");
        machine.confinement.workspace = machine.write("~/second/file", "").with_file_name("");
        machine.learns_nothing(&format!("cat ~/locked/f {first_home}/locked/f"));

        fs::remove_dir_all(first).unwrap();
        machine.confinement.workspace = machine.write("~/third/file", "").with_file_name("");
        machine.succeeds("true");
        assert!(!fs::exists(first_home).unwrap());
    }
}

#[test]
fn root_can_work_in_another_users_checkout() {
    for machine in each_tier().filter(|_| rustix::process::geteuid().is_root()) {
        machine.as_user("touch file; chown -R 1234 .");
        machine.succeeds("echo x > file && touch new");
    }
}

/// The next command's read-only mounts are made while the last one still runs.
#[test]
fn a_readable_file_that_is_replaced_between_commands_is_seen_as_it_is_now() {
    for mut machine in each_tier() {
        let settings = machine.write("~/settings", "old");
        machine.confinement.readable.push(settings.clone());
        let read = format!("cat {}", settings.display());
        assert_eq!(machine.succeeds(&format!("{read}; sleep 0.2")), "old");
        std::fs::rename(machine.write("~/next", "new"), &settings).unwrap();
        assert_eq!(machine.succeeds(&read), "new");
    }
}
