//! The .NET SDK.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use shepherd_exec::{Origins, Provision, Tool};
use shepherd_repo::{RepoPath, Result};

use super::{Toolchain, is_named};
use crate::infer::{Folder, Implied, Project, Purpose, quote};

const PROJECTS: [&str; 3] = ["csproj", "fsproj", "vbproj"];
const SOLUTIONS: [&str; 2] = ["sln", "slnx"];
const SHARED_SETTINGS: [&str; 4] =
    ["Directory.Build.props", "Directory.Packages.props", "global.json", "packages.lock.json"];

const ORIGINS: Origins = Origins { notes: &["*/*/.nupkg.metadata"], public: &["api.nuget.org"] };

/// What the `dotnet` program needs from beside it.
const INSTALLATION: [&str; 7] =
    ["host", "library-packs", "metadata", "packs", "sdk", "sdk-manifests", "shared"];
/// No build server, and nothing that a first run would do. Each process is then short, so only its
/// hottest methods are worth optimising.
const VARIABLES: [(&str, &str); 12] = [
    ("DOTNET_ADD_GLOBAL_TOOLS_TO_PATH", "false"),
    ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
    ("DOTNET_CLI_USE_MSBUILD_SERVER", "0"),
    ("DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "1"),
    ("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false"),
    ("DOTNET_NOLOGO", "1"),
    ("DOTNET_SKIP_WORKLOAD_INTEGRITY_CHECK", "1"),
    ("DOTNET_TC_CallCountThreshold", "0x4000"),
    ("DOTNET_TieredPGO", "0"),
    ("MSBUILDDISABLENODEREUSE", "1"),
    ("UseRazorBuildServer", "false"),
    ("UseSharedCompilation", "false"),
];

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    tools: &["dotnet"],
    extensions: &["cs", "fs", "vb"],
    is_manifest: |path| is_build_file(&path.file_name()) || is_named(path, &SHARED_SETTINGS),
    checks: commands,
    runtime: r"<(TargetFrameworks?|LangVersion)>[^<]+",
    one_test: "`dotnet test FOLDER --filter 'FullyQualifiedName~Class.Method'` runs one test of the test project in that folder.",
    select: |selection| {
        let classes = selection.classes(|it| format!("FullyQualifiedName~{it}"), "|");
        Ok(classes.map(|it| selection.adding(&format!("--filter '{it}'"))))
    },
    access: Tool {
        variables: &["DOTNET_ROLL_FORWARD", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"],
        pointers: &["DOTNET_ROOT"],
        in_etc: &["dotnet"],
        provide,
        ..Tool::NEEDS_NOTHING
    },
    builds: &[("*proj", "bin"), ("*proj", "obj")],
    hooks: &[
        ("start/dotnet.sh", include_str!("../results/hooks/dotnet.sh")),
        ("trx.targets", include_str!("../results/hooks/trx.targets")),
    ],
    ..Toolchain::NOTHING
};

fn is_build_file(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, end)| PROJECTS.contains(&end) || SOLUTIONS.contains(&end))
}

fn provide(sandbox: &mut Provision<'_, '_>) -> io::Result<()> {
    // The SDK is often installed in this folder, where the user's certificates and keys are too.
    sandbox.hide(&sandbox.users_home().join(".dotnet/corefx"));
    if !sandbox.has_project(is_build_file) {
        return Ok(());
    }
    if let Some(root) = sandbox.program("dotnet").as_deref().and_then(Path::parent) {
        for part in INSTALLATION {
            sandbox.read(&root.join(part));
        }
        // A built program looks for the runtime only in the system's folders.
        if sandbox.variable("DOTNET_ROOT").is_none() && root.join("host").is_dir() {
            sandbox.set("DOTNET_ROOT", root);
        }
    }
    for (name, value) in VARIABLES {
        sandbox.set(name, value);
    }
    // Without this mark, NuGet takes a lock in /tmp, whatever `TMPDIR` says.
    sandbox.place(".local/share/NuGet/Migrations/1", "")?;
    // MSBuild's other processes would put their sockets there too.
    if sandbox.temp_folder() != Path::new("/tmp") {
        sandbox.set("DOTNET_PROCESSOR_COUNT", "1");
    }

    let users = sandbox.users_folder("NUGET_PACKAGES", ".nuget/packages");
    let (private, has_users) = (sandbox.private_downloads().join("nuget"), sandbox.read(&users));
    // NuGet cannot use a package where it lies without that note, but can unpack it from there.
    let is_whole = has_users && !sandbox.hide_origins(&users, ORIGINS);
    // A restore writes this path into `obj`, where the user's next build finds it.
    let use_users = is_whole && !sandbox.has_network() && !private.is_dir();
    sandbox.set("NUGET_PACKAGES", if use_users { &users } else { &private });
    if is_whole && !use_users {
        sandbox.set("NUGET_FALLBACK_PACKAGES", &users);
    }
    if !sandbox.has_network() {
        // A floating version and the audit would each ask a feed.
        sandbox.set("RestoreSources", if has_users { users } else { sandbox.generated() });
        sandbox.set("NuGetAudit", "false");
    }
    Ok(())
}

fn commands(project: &Project<'_>) -> Result<Vec<Implied>> {
    let kinds =
        [TOOLCHAIN.extensions, &PROJECTS, &SOLUTIONS, &["props", "targets", "razor"]].concat();
    if project.touched(&kinds).next().is_none() {
        return Ok(Vec::new());
    }
    let mut files: BTreeMap<Folder, Vec<RepoPath>> = BTreeMap::new();
    for entry in project.trusted.entries()? {
        if is_build_file(&entry.path.file_name()) {
            files.entry(Folder::holding(&entry.path)).or_default().push(entry.path);
        }
    }
    let is_solution = |path: &&RepoPath| path.extension().is_some_and(|it| SOLUTIONS.contains(&it));
    let solutions = |folder: &Folder| files.get(folder).into_iter().flatten().filter(is_solution);
    let is_home = |folder: &Folder| {
        let solution = folder.upwards().find(|outer| solutions(outer).next().is_some());
        Ok(solution.map_or_else(|| files.contains_key(folder), |outer| outer == *folder))
    };

    let mut implied = Vec::new();
    for home in project.homes(&kinds, is_home)? {
        let here = files.get(&home).map_or(&[][..], Vec::as_slice);
        // Of `Shop.sln` and `Shop.Samples.sln`, the first is the main one.
        let main = here.iter().min_by_key(|it| (!is_solution(it), it.file_name().len()));
        let Some(main) = main.map(RepoPath::file_name) else { continue };
        if !home.has(project.head, &main)? {
            continue;
        }
        let named = quote(&format!("./{main}"));
        let target = if here.len() == 1 { String::new() } else { format!(" {named}") };
        implied.push(home.implies(
            "dotnet-build",
            Purpose::Static,
            format!("dotnet build{target}"),
        ));
        let below = files.iter().filter(|(folder, _)| folder.upwards().any(|it| it == home));
        for path in below.flat_map(|(_, paths)| paths).filter(|path| !is_solution(path)) {
            if is_for_tests(project, path)? {
                implied.push(home.implies(
                    "dotnet-test",
                    Purpose::Test,
                    format!("dotnet test{target}"),
                ));
                break;
            }
        }
    }
    Ok(implied)
}

/// By its name as well, since the packages for tests are often named in a shared file.
fn is_for_tests(project: &Project<'_>, file: &RepoPath) -> Result<bool> {
    let text = Folder::holding(file).text(project.trusted, &file.file_name())?;
    let signs = ["Microsoft.NET.Test.Sdk", "<IsTestProject>true", "MSTest", "xunit", "NUnit"];
    Ok(file.file_name().contains("Test") || signs.iter().any(|sign| text.contains(sign)))
}
