//! Where a lockfile's packages come from, and the hashes that pin them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use super::{Fields, Lock};

/// The languages' own registries.
const REGISTRIES: [&str; 14] = [
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "index.crates.io",
    "pypi.org",
    "pypi.python.org",
    "files.pythonhosted.org",
    "rubygems.org",
    "packagist.org",
    "pub.dev",
    "jsr.io",
    "conda.anaconda.org",
    "cdn.cocoapods.org",
    "bcr.bazel.build",
    "api.nuget.org",
];
/// How Cargo names crates.io.
const CRATES_IO: &str = "registry+https://github.com/rust-lang/crates.io-index";
/// Keys whose addresses are for people. Nothing is installed from them.
const FOR_PEOPLE: [&str; 10] = [
    "funding",
    "homepage",
    "support",
    "authors",
    "deprecated",
    "license",
    "description",
    "_readme",
    "suggest",
    "extra",
];

/// The host of a URL or of `git@host:path`.
static HOST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?i)(?:(?:[a-z]:[/\\]{2}|\b(?:https?|ftp):)[/\\]*|^//|\bgit@)(?:[^\s/\\?\#"]*@)?([^\s/\\?\#:"',]+)"#,
    )
});
/// A hash, with the name of its algorithm if that is written before it.
static HASH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(/go\.mod )?(?:\b(sha[0-9]+|h1|zh)[-:=]([A-Za-z0-9+/=]+)|\b([0-9a-f]{32,}\b|[A-Za-z0-9+/]{42,}=))",
    )
});

#[derive(Debug, PartialEq, Eq)]
pub enum Alarm {
    /// `package` is the first that comes from there.
    NewHost { host: String, package: Option<String>, is_new_file: bool },
    /// The package has another host than before or, at the same version, another address there.
    Moved { package: String, host: String },
    /// The package's version is the same, and a hash is not. With `is_replaced`, the content has
    /// changed; without, there may only be one more file, or another algorithm.
    NewHash { package: String, hash: String, is_replaced: bool },
    /// The package's version is the same, and nothing pins its content any more.
    NoHash { package: String },
}

pub(super) fn alarms(old: &Lock, new: &Lock) -> Vec<Alarm> {
    let known: BTreeSet<_> = old.packages.values().chain([&old.rest]).flat_map(hosts).collect();
    // Leaving a private registry for a public one is how a package of the same name gets in.
    let is_usual = |host: &String| {
        let is_public = |host: &String| REGISTRIES.contains(&host.as_str());
        (is_public(host) && known.iter().all(is_public))
            || (known.is_empty() && host.ends_with("github.com"))
    };
    let is_new_file = old.packages.is_empty() && old.rest.is_empty();
    let (mut alarms, mut reported) = (Vec::new(), BTreeSet::new());
    let packages = new.packages.iter().map(|(package, fields)| (Some(package), fields));
    for (key, fields) in packages.chain([(None, &new.rest)]) {
        let before = key.and_then(|key| old.packages.get(key));
        if before == Some(fields) {
            continue;
        }
        let package = key.map(|(name, version)| format!("{name} {version}"));
        let earlier_alarms = alarms.len();
        let versions = key.into_iter().flat_map(|(name, _)| old.versions(name));
        let earlier_hosts =
            before.map_or_else(|| versions.flat_map(|(_, it)| hosts(it)).collect(), hosts);
        for host in
            hosts(fields).into_iter().filter(|it| !is_usual(it) && !earlier_hosts.contains(it))
        {
            match (known.contains(&host), &package) {
                (false, _) if reported.insert(host.clone()) => {
                    alarms.push(Alarm::NewHost { host, package: package.clone(), is_new_file });
                }
                (true, Some(package)) if before.is_some() || !earlier_hosts.is_empty() => {
                    alarms.push(Alarm::Moved { package: package.clone(), host });
                }
                _ => {}
            }
        }
        let (Some((name, version)), Some(before), Some(package)) = (key, before, package) else {
            continue;
        };
        alarms.extend(new_hash(package.clone(), before, fields));
        let is_address =
            |field: &&(String, String)| field.1.contains("://") && is_unusual(name, version, field);
        let without_hash = |field: &(String, String)| field.1.split('#').next().map(str::to_owned);
        let is_new = |field: &&(String, String)| {
            before.iter().all(|it| without_hash(it) != without_hash(field))
        };
        let has_moved = hosts(fields) == earlier_hosts && alarms.len() == earlier_alarms;
        if let Some((_, address)) =
            fields.iter().filter(is_address).find(is_new).filter(|_| has_moved)
        {
            alarms.push(Alarm::Moved { package, host: address.clone() });
        }
    }
    alarms
}

fn new_hash(package: String, before: &Fields, now: &Fields) -> Option<Alarm> {
    let (before, now) = (hashes(before), hashes(now));
    if before.is_empty() || now.is_empty() {
        return (!before.is_empty()).then_some(Alarm::NoHash { package });
    }
    let is_gone =
        |kind: &String| before.iter().any(|(hash, it)| it == kind && !now.contains_key(hash));
    // While the old hashes still hold, one of another kind pins the same content once more.
    let is_expected =
        |kind: &str| before.iter().all(|(hash, it)| it != kind && now.contains_key(hash));
    let added = now.iter().filter(|(hash, kind)| !before.contains_key(*hash) && !is_expected(kind));
    let (hash, kind) = added.max_by_key(|(_, kind)| is_gone(kind))?;
    Some(Alarm::NewHash { package, hash: hash.clone(), is_replaced: is_gone(kind) })
}

/// Each hash with its kind, which two hashes of one content would share.
fn hashes(fields: &Fields) -> BTreeMap<String, String> {
    let mut hashes = BTreeMap::new();
    for value in fields.iter().filter_map(for_tools) {
        // A long run of digits in an address's path is no hash of the content.
        let value = value.split_once('#').map_or(value, |(_, fragment)| fragment);
        let found = HASH.captures_iter(value).filter(|_| !value.contains("://"));
        for found in found {
            let text = |group| found.get(group).map_or("", |it| it.as_str());
            let length = if text(4).is_empty() { String::new() } else { text(4).len().to_string() };
            hashes.insert([text(3), text(4)].concat(), [text(1), text(2), &length].concat());
        }
    }
    hashes
}

fn hosts(fields: &Fields) -> BTreeSet<String> {
    let values = fields.iter().filter_map(for_tools).filter(|value| *value != CRATES_IO);
    let found = values.clone().flat_map(|value| HOST.captures_iter(value));
    let short = |value: &str| {
        let forges =
            [("github:", "github.com"), ("gitlab:", "gitlab.com"), ("bitbucket:", "bitbucket.org")];
        let forge = forges.into_iter().find(|(prefix, _)| value.contains(prefix));
        forge.map(|(_, host)| host.to_owned())
    };
    found.map(|found| found[1].to_lowercase()).chain(values.filter_map(short)).collect()
}

fn for_tools((key, value): &(String, String)) -> Option<&str> {
    // Dart keeps a package's source under `description`.
    let is_for_people = key.split('.').next().is_some_and(|it| FOR_PEOPLE.contains(&it));
    (!is_for_people || key.starts_with("description.")).then_some(value)
}

/// Whether the field is a source other than a public registry's own address for this package.
pub(super) fn is_unusual(name: &str, version: &str, field: &(String, String)) -> bool {
    let Some(value) = for_tools(field) else { return false };
    let hosts = hosts(&Fields::from([field.clone()]));
    let plain = |text: &str| text.to_lowercase().replace(['_', '.'], "-");
    let (address, _) = value.split_once('#').unwrap_or((value, ""));
    let file = plain(address.rsplit('/').next().unwrap_or(address));
    let own = plain(&format!("{}-{version}", name.rsplit('/').next().unwrap_or(name)));
    let is_archive = ["-tgz", "-tar-gz", "-whl", "-zip"].iter().any(|it| file.ends_with(it));
    let is_own_archive = file.starts_with(&own)
        && !address.contains(['%', '?'])
        && !address.contains("..")
        && (!file.ends_with("-tgz")
            || address
                .splitn(4, '/')
                .nth(3)
                .is_some_and(|it| it.starts_with(&format!("{name}/-/"))));
    if hosts.is_empty() {
        // What is not an address may still name a folder, a patch or another package.
        let is_source = ["resolved", "resolution", "tarball", "source", "path"]
            .iter()
            .any(|it| field.0.ends_with(it));
        return is_source
            && ![version, CRATES_IO, "hosted", &format!("{name}@npm:{version}")].contains(&value);
    }
    (is_archive && !is_own_archive)
        || value.starts_with("http:")
        || hosts.iter().any(|host| !REGISTRIES.contains(&host.as_str()))
}
