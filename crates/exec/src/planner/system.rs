//! The parts of the operating system that every command may read.

use std::path::Path;

use super::entries;
use super::rules::{Grant, Limit, Rules};
use crate::Host;

const PROGRAMS: &[&str] = if cfg!(target_os = "macos") {
    &[
        "/usr",
        "/bin",
        "/sbin",
        "/System/Library",
        "/System/Cryptexes",
        "/System/Volumes/Preboot/Cryptexes",
        "/Library/Apple",
        "/Library/Developer",
        "/Library/Frameworks",
        "/Library/Java",
        "/Applications/Xcode.app",
        "/var/db/dyld",
        "/var/db/timezone",
        "/var/select",
    ]
} else {
    &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store"]
};

const MACHINE_FACTS: &[&str] =
    &["/sys/devices/system/cpu", "/sys/fs/cgroup", "/sys/kernel/mm/transparent_hugepage"];

/// Not all of `/etc`: root can read password hashes, host keys and the tokens of services there.
const SETTINGS: &[&str] = &[
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "debian_version",
    "fonts",
    "gai.conf",
    "gitattributes",
    "group",
    "host.conf",
    "hosts",
    "ld.so.cache",
    "localtime",
    "mime.types",
    "nsswitch.conf",
    "os-release",
    "passwd",
    "pki/ca-trust",
    "pki/tls/cert.pem",
    "pki/tls/certs",
    "pki/tls/openssl.cnf",
    "protocols",
    "resolv.conf",
    "services",
    "ssl/cert.pem",
    "ssl/certs",
    "ssl/openssl.cnf",
    "timezone",
];

/// Where locally installed programs keep their settings and data, registry tokens among them.
const LOCAL_SETTINGS: &[&str] = &["/usr/etc/npmrc", "/usr/local/etc", "/usr/local/var"];

pub(super) fn grant_programs(rules: &mut Rules) {
    for path in PROGRAMS {
        rules.grant(Path::new(path), Grant::Read);
    }
}

pub(super) fn grant(rules: &mut Rules, host: &Host) {
    grant_programs(rules);
    let etc = Path::new("/etc");
    let runtimes = entries(etc).filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        host.all_tools().flat_map(|tool| tool.in_etc).any(|start| name.starts_with(start))
    });
    // Joining leaves an absolute path as it is.
    for path in SETTINGS.iter().chain(MACHINE_FACTS).map(|name| etc.join(name)).chain(runtimes) {
        rules.grant(&path, Grant::Read);
    }
    for path in LOCAL_SETTINGS {
        rules.limit(Path::new(path), Limit::Fenced);
    }
}
