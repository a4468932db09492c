//! Commands read the user's downloads, and not the addresses that those came from.

use shepherd_exec::Tier;

use crate::machine::{Machine, SECRET, each_tier, only};

/// With the repository that Maven is told to use.
const MAVEN: &str = r#"cd "$(echo "$JAVA_TOOL_OPTIONS" | grep -oP 'repo.local="\K[^"]+' || echo ~/.m2/repository)""#;

fn address() -> String {
    format!("https\\://corp.example/{SECRET}/packages")
}

fn in_a_project_of_each_kind(machine: &Machine) {
    for manifest in ["pom.xml", "build.gradle", "Shop.csproj", "pyproject.toml", "Gemfile"] {
        machine.write(manifest, "");
    }
}

#[test]
fn no_cache_gives_away_the_address_that_a_package_came_from() {
    let packages = [
        "~/.gradle/caches/modules-2/files-2.1/a.jar",
        "~/.nuget/packages/a/1.0/a.1.0.nupkg",
        "~/.cargo/git/db/a-1f/HEAD",
        "~/.cargo/registry/index/corp-1f/.cache/1/a",
        "~/go/pkg/mod/cache/download/a/@v/list",
        "~/.local/lib/python3.12/site-packages/a-1.dist-info/METADATA",
        "~/.rbenv/versions/3.3/lib/ruby/gems/3.3.0/gems/a/a.rb",
        "~/.gem/ruby/3.3.0/specifications/a.gemspec",
    ];
    let notes = [
        "~/.m2/repository/a/b/1/b-1.jar.lastUpdated",
        "~/.m2/repository/a/b/1/_remote.repositories",
        "~/.m2/repository/a/b/1/m2e-lastUpdated.properties",
        "~/.m2/repository/a/b/resolver-status.properties",
        "~/.gradle/caches/modules-2/metadata-2.107/resource-at-url.bin",
        "~/.nuget/packages/a/1.0/.nupkg.metadata",
        "~/.cargo/git/db/a-1f/FETCH_HEAD",
        "~/.cargo/registry/index/corp-1f/.git/FETCH_HEAD",
        "~/go/pkg/mod/cache/vcs/1f/config",
        "~/.cache/uv/simple-v16/index/1f/a.rkyv",
        "~/.cache/uv/git-v0/db/1f/.git/FETCH_HEAD",
        "~/.local/lib/python3.12/site-packages/a-1.dist-info/direct_url.json",
        "~/.pyenv/versions/3.9/pip.conf",
        "~/.nvm/versions/node/v20/etc/npmrc",
        "~/.rbenv/versions/3.3/lib/ruby/gems/3.3.0/cache/bundler/git/a-1f/config",
        "~/.gem/ruby/3.3.0/bundler/gems/a-1f/.git/config",
    ];
    for mut machine in each_tier() {
        in_a_project_of_each_kind(&machine);
        machine.write("~/.cache/uv/CACHEDIR.TAG", "");
        let packages = packages.map(|name| machine.write(name, "package"));
        let notes = notes.map(|name| machine.write(name, &address()).display().to_string());
        for package in packages {
            assert_eq!(machine.succeeds(&format!("cat {}", package.display())), "package");
        }
        for network in [false, true] {
            machine.confinement.network = network;
            machine.learns_nothing(&format!("grep '' {}; grep -R '' ~", notes.join(" ")));
        }
    }
}

#[test]
fn a_note_that_is_written_between_two_commands_is_hidden_from_the_second() {
    let public = "https\\://repo.maven.apache.org/maven2/.lastUpdated=1";
    for machine in each_tier() {
        in_a_project_of_each_kind(&machine);
        machine.write("~/.m2/repository/a/1/a.jar.lastUpdated", public);
        assert_eq!(machine.succeeds(&format!("{MAVEN}; cat a/1/*")), public);
        for note in ["a/1/a.jar.lastUpdated", "a/2/a.pom.lastUpdated"] {
            machine.write(&format!("~/.m2/repository/{note}"), &address());
            machine.learns_nothing(&format!("{MAVEN}; cat a/*/*"));
        }
    }
}

#[test]
fn a_hidden_note_can_be_written_anew_under_an_overlay() {
    let Some(machine) = only(Tier::Full) else { return };
    let note = "~/.m2/repository/a/resolver-status.properties";
    in_a_project_of_each_kind(&machine);
    machine.write(note, &address());
    if machine.sandbox.can_overlay(&[machine.path("~/.m2/repository")]) {
        assert_eq!(machine.succeeds(&format!("echo new >>{note}; cat {note}")), "new\n");
        assert_eq!(machine.read(note), address());
    }
}

#[test]
fn packages_of_a_private_feed_are_unpacked_from_the_users_folder_and_not_used_there() {
    for (source, is_used_there) in [("api.nuget.org", true), ("corp.example", false)] {
        for machine in each_tier() {
            in_a_project_of_each_kind(&machine);
            let note = format!(r#"{{"source": "https://{source}/v3/index.json"}}"#);
            machine.write("~/.nuget/packages/a/1.0/.nupkg.metadata", &note);
            let users = machine.path("~/.nuget/packages").display().to_string();
            let used = machine.succeeds("echo $NUGET_PACKAGES $NUGET_FALLBACK_PACKAGES");
            assert_eq!(used.contains(&users), is_used_there, "{used}");
            assert_eq!(machine.succeeds("printf %s $RestoreSources"), users);
        }
    }
}
