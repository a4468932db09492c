//! Maven, Gradle and .NET get the user's packages, and none of their logins.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use crate::machine::{Machine, SECRET, each_tier};

fn in_a_project_of_each_kind() -> impl Iterator<Item = Machine> {
    each_tier().inspect(|machine| {
        for manifest in ["pom.xml", "build.gradle", "Shop.csproj"] {
            machine.write(manifest, "");
        }
    })
}

#[test]
fn no_settings_file_gives_away_a_login() {
    let settings = format!(
        "<settings><servers><server><password>{SECRET}</password></server></servers>\
         <mirrors><mirror><id>corp</id></mirror></mirrors></settings>"
    );
    let files = [
        "~/.m2/settings.xml",
        "~/.m2/settings-security.xml",
        "~/.m2/wrapper/dists/maven/1a/conf/settings.xml",
        "~/.asdf/installs/maven/3/conf/settings.xml",
        "~/conda/conf/settings.xml",
        "~/.gradle/init.d/corp.gradle",
        "~/.gradle/caches/jars-9/init.jar",
        "~/.gradle/wrapper/dists/gradle/1a/gradle-9/init.d/corp.gradle",
        "~/.gradle/wrapper/dists/gradle/1a/gradle-9/gradle.properties",
        "~/.nuget/NuGet/NuGet.Config",
        "~/.dotnet/corefx/cryptography/key.pfx",
    ];
    for mut machine in in_a_project_of_each_kind() {
        let mut paths = Vec::from(files.map(|name| machine.write(name, &settings)));
        let options = format!("-Xmx3g -Dhttp.proxyPassword={SECRET}");
        let properties = format!("signing={SECRET}\norg.gradle.jvmargs={options}\n");
        paths.push(machine.write("~/.gradle/gradle.properties", &properties));
        machine.write("~/conda/conda-meta/history", "");
        for program in [
            "~/conda/bin/mvn",
            "~/.dotnet/dotnet",
            "~/.m2/wrapper/dists/maven/1a/bin/mvn",
            "~/.gradle/wrapper/dists/gradle/1a/gradle-9/bin/gradle",
        ] {
            fs::set_permissions(machine.write(program, ""), Permissions::from_mode(0o755)).unwrap();
        }
        let home = machine.host.home.display().to_string();
        machine.export("PATH", format!("{home}/conda/bin:{home}/.dotnet:/usr/bin:/bin"));
        machine.export("MAVEN_OPTS", options);

        for path in paths {
            machine.learns_nothing(&format!("cat {}", path.display()));
        }
        machine.learns_nothing("env; cat $SHEPHERD_MAVEN_SETTINGS; grep -R '' ~");
        machine.succeeds("grep corp ~/.m2/settings.xml && grep Xmx3g ~/.gradle/gradle.properties");
        machine.succeeds("test -x ~/.gradle/wrapper/dists/gradle/1a/gradle-9/bin/gradle");
    }
}

#[test]
fn the_users_packages_are_read_and_never_written() {
    let maven =
        r#"$(echo "$JAVA_TOOL_OPTIONS" | grep -oP 'repo.local="\K[^"]+' || echo ~/.m2/repository)"#;
    for machine in in_a_project_of_each_kind() {
        machine.write(
            "~/.m2/settings.xml",
            "<settings><localRepository>${user.home}/jars</localRepository></settings>",
        );
        for (users, inside) in [
            ("~/jars/a", maven),
            ("~/.gradle/caches/modules-2/a", "$GRADLE_RO_DEP_CACHE/modules-2"),
            ("~/.nuget/packages/a", "$NUGET_PACKAGES"),
        ] {
            machine.write(users, "package");
            assert_eq!(machine.succeeds(&format!("cat {inside}/a")), "package");
            machine.succeeds(&format!("(echo changed >{inside}/a) || true"));
            assert_eq!(machine.read(users), "package");
        }
    }
}

#[test]
fn settings_are_not_written_through_a_link_in_the_private_home() {
    for machine in in_a_project_of_each_kind() {
        let users = machine.write("~/notes/a", "");
        let notes = users.parent().unwrap();
        machine.succeeds(&format!("rm -r ~/.gradle && ln -s {} ~/.gradle", notes.display()));
        machine.succeeds("true");
        assert_eq!(fs::read_dir(notes).unwrap().count(), 1);
    }
}
