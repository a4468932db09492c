//! What toolchains on a Mac need beyond their own folders.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Draft;
use super::rules::{Grant, Rules};
use crate::Host;
use crate::command::variable;

/// Node exits if it finds OpenSSL's settings and cannot read them, and Apple's compilers, git and
/// Python if they cannot read that Xcode's licence was accepted.
const SETTINGS: &[&str] = &[
    "/opt/homebrew/etc/openssl@3/openssl.cnf",
    "/opt/homebrew/etc/openssl@3/cert.pem",
    "/opt/homebrew/etc/openssl@3/certs",
    "/opt/homebrew/etc/ca-certificates",
    "/usr/local/etc/openssl@3/openssl.cnf",
    "/usr/local/etc/openssl@3/cert.pem",
    "/usr/local/etc/openssl@3/certs",
    "/usr/local/etc/ca-certificates",
    "/Library/Preferences/com.apple.dt.Xcode.plist",
];
/// Where `xcode-select` keeps its choice.
const CHOSEN_XCODE: [&str; 2] = ["/var/db/xcode_select_link", "/var/select/developer_dir"];

/// The system's `mktemp` ignores `TMPDIR`, and the folder that it uses is out of reach.
const MKTEMP: &str = include_str!("mktemp.sh");

pub(super) fn grant(rules: &mut Rules, host: &Host) {
    for path in SETTINGS {
        rules.grant(Path::new(path), Grant::Read);
    }
    let named = variable(&host.env, "DEVELOPER_DIR").map(PathBuf::from);
    for chosen in CHOSEN_XCODE.map(PathBuf::from).into_iter().chain(named) {
        if let Some(bundle) = rules.follow(&chosen).as_deref().and_then(bundle_of) {
            rules.grant(bundle, Grant::Read);
        }
    }
}

/// The tools in an Xcode load libraries from all over its bundle.
fn bundle_of(developer_folder: &Path) -> Option<&Path> {
    developer_folder.ancestors().find(|it| it.extension().is_some_and(|end| end == "app"))
}

/// Writes the stand-ins for system programs, and returns the folder that must come first on `PATH`.
pub(super) fn stand_ins(draft: &Draft<'_>) -> io::Result<PathBuf> {
    let script = draft.private.generate("mktemp", MKTEMP)?;
    fs::set_permissions(script, Permissions::from_mode(0o700))?;
    Ok(draft.private.generated())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Command;

    #[test]
    fn any_xcode_is_granted_as_its_whole_bundle() {
        let beta = Path::new("/Applications/Xcode-beta.app/Contents/Developer");
        assert_eq!(bundle_of(beta), Some(Path::new("/Applications/Xcode-beta.app")));
        assert_eq!(bundle_of(Path::new("/Users/me")), None);
    }

    #[test]
    fn the_stand_in_for_mktemp_uses_tmpdir_unless_it_is_given_a_template() {
        let folder = tempfile::tempdir().unwrap();
        let made = |arguments: &[&str]| {
            let words =
                ["/bin/sh", "-c", MKTEMP, "mktemp"].into_iter().chain(arguments.iter().copied());
            let command = Command::argv(words, folder.path()).envs([("TMPDIR", folder.path())]);
            PathBuf::from(command.run_unsandboxed().output.text().trim())
        };
        let named = made(&["-d", "-t", "build"]);
        assert!(named.is_dir() && named.to_string_lossy().contains("/build."), "{named:?}");
        assert_eq!([named.parent(), made(&[]).parent()], [Some(folder.path()); 2]);
        assert!(made(&["here.XXXXXX"]).to_string_lossy().starts_with("here."));
    }
}
