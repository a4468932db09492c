//! What Maven and Gradle share: the JDK, the local Maven repository, and wrappers.

use std::io;
use std::path::{Path, PathBuf};

use shepherd_exec::{Provision, entries};
use shepherd_repo::{Mode, Result};

use crate::infer::{Folder, Project};

pub(super) const EXTENSIONS: &[&str] = &["java", "kt"];
/// Where JDKs are installed for one user: by SDKMAN, IntelliJ, Gradle and macOS.
pub(super) const JDKS: &[&str] =
    &[".sdkman/candidates/java", ".jdks", ".gradle/jdks", "Library/Java/JavaVirtualMachines"];
/// A build tool ends before its optimised code would pay off. Plain code has larger frames, and
/// javac would overflow the usual stack on a long chain of `+`.
pub(super) const QUICK_START: &str = "-XX:TieredStopAtLevel=1 -Xss16m";

/// How the options begin that tune a JVM. Any other may carry a password.
const TUNING: [&str; 6] = ["-Xm", "-Xss", "-XX:Max", "--add-opens=", "--add-exports=", "-Dfile."];

/// Those of the user's `options` that a command may have.
pub(super) fn tuning(options: &str) -> impl Iterator<Item = &str> {
    options.split_whitespace().filter(|it| TUNING.iter().any(|start| it.starts_with(start)))
}

/// Sets these properties in every JVM. Java ignores `HOME` and `TMPDIR`, so they are among them.
pub(super) fn set_properties(sandbox: &mut Provision<'_, '_>, more: Vec<(&str, PathBuf)>) {
    let own = [("user.home", sandbox.private_home()), ("java.io.tmpdir", sandbox.temp_folder())];
    let options = own.into_iter().chain(more).filter_map(|(name, path)| {
        path.to_str().filter(|it| !it.contains('"')).map(|it| format!("-D{name}=\"{it}\""))
    });
    // Java would bind `::ffff:127.0.0.1`, which the macOS sandbox does not take for loopback.
    let on_a_mac = cfg!(target_os = "macos").then(|| "-Djava.net.preferIPv4Stack=true".to_owned());
    sandbox.set("JAVA_TOOL_OPTIONS", Vec::from_iter(options.chain(on_a_mac)).join(" "));
    if !sandbox.has_network() {
        sandbox.set("SHEPHERD_OFFLINE", "1");
    }
}

/// The folder above the `bin` that `program` really lies in.
pub(super) fn installation_of(sandbox: &mut Provision<'_, '_>, program: &str) -> Option<PathBuf> {
    let real = sandbox.program(program)?;
    let prefix = real.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
    // Homebrew's program only starts the one in `libexec`.
    let inner = prefix.join("libexec");
    Some(if inner.join("bin").join(program).is_file() { inner } else { prefix.to_owned() })
}

/// Shows each distribution that a wrapper has unpacked in `users` at `inside` the private home.
/// The folders around them are private, since wrappers take locks there. Returns the installations.
pub(super) fn lend_distributions(
    sandbox: &mut Provision<'_, '_>,
    users: &Path,
    inside: &str,
) -> io::Result<Vec<PathBuf>> {
    let mut installations = Vec::new();
    for download in entries(users).flat_map(|version| entries(&version)) {
        let Ok(below) = download.strip_prefix(users) else { continue };
        if !sandbox.read(&download) {
            continue;
        }
        let is_lock = |path: &PathBuf| path.extension().is_some_and(|end| end == "lck");
        for part in entries(&download).filter(|path| !is_lock(path)) {
            let name = part.file_name().unwrap_or_default();
            sandbox.link(&Path::new(inside).join(below).join(name), &part)?;
            installations.push(part);
        }
        installations.push(download);
    }
    installations.retain(|folder| folder.join("bin").is_dir());
    Ok(installations)
}

/// How to start the build in `folder`: by its `wrapper`, which pins the version, or else by `program`.
pub(super) fn launcher(
    project: &Project<'_>,
    folder: &Folder,
    wrapper: &str,
    program: &str,
) -> Result<String> {
    let entry = folder.join(wrapper).map(|path| project.trusted.entry(&path)).transpose()?;
    Ok(match entry.flatten().map(|entry| entry.mode) {
        Some(Mode::Executable | Mode::Symlink) => format!("./{wrapper}"),
        // As it is when committed from Windows.
        Some(Mode::File) => format!("bash {wrapper}"),
        _ => program.to_owned(),
    })
}

/// Whether `folder` is in the `src` of a build with one of these `manifests`, and so only its data.
pub(super) fn is_test_data(
    project: &Project<'_>,
    folder: &Folder,
    manifests: &[&str],
) -> Result<bool> {
    for (inner, outer) in folder.upwards().zip(folder.upwards().skip(1)) {
        if inner.below(&outer) == "src" && outer.has_any(project.trusted, manifests)? {
            return Ok(true);
        }
    }
    Ok(false)
}
