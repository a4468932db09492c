use super::{Alarm, LockChange};

/// Each holds `pad` 1.3.0, whose hash has `aaaa` in it. `HOST` stands for where it comes from.
pub(super) const SAMPLES: [(&str, &str); 16] = [
    (
        "package-lock.json",
        r#"{"packages": {"node_modules/pad": {"version": "1.3.0", "integrity": "sha512-aaaa",
            "resolved": "https://HOST/pad/-/pad-1.3.0.tgz", "funding": {"url": "https://give.test"}}}}"#,
    ),
    (
        "yarn.lock",
        "# yarn lockfile v1\n\n\"pad@^1\":\n  version \"1.3.0\"\n  resolved \"https://HOST/pad/-/pad-1.3.0.tgz\"\n  integrity sha512-aaaa\n",
    ),
    (
        "pnpm-lock.yaml",
        "lockfileVersion: '9.0'\npackages:\n  pad@1.3.0:\n    resolution: {integrity: sha512-aaaa, tarball: https://HOST/pad/-/pad-1.3.0.tgz}\n",
    ),
    ("bun.lock", r#"{"packages": {"pad": ["pad@1.3.0", "https://HOST/", {}, "sha512-aaaa"],},}"#),
    (
        "Cargo.lock",
        "version = 4\n[[package]]\nname = \"pad\"\nversion = \"1.3.0\"\nsource = \"sparse+https://HOST/\"\nchecksum = \"aaaa0123456789abcdef0123456789abcdef\"\n",
    ),
    (
        "uv.lock",
        "[[package]]\nname = \"pad\"\nversion = \"1.3.0\"\nwheels = [{ url = \"https://HOST/pad.whl\", hash = \"sha256:aaaa\" }]\n",
    ),
    ("Pipfile.lock", r#"{"default": {"pad": {"version": "==1.3.0", "hashes": ["sha256:aaaa"]}}}"#),
    (
        "composer.lock",
        r#"{"packages": [{"name": "pad", "version": "1.3.0", "dist": {"url": "https:\/\/HOST\/z", "reference": "aaaa0123456789abcdef0123456789abcdef"}}]}"#,
    ),
    (
        "pubspec.lock",
        "packages:\n  pad:\n    description:\n      sha256: aaaa0123456789abcdef0123456789abcdef\n      url: \"https://HOST\"\n    version: \"1.3.0\"\n",
    ),
    (
        "Gemfile.lock",
        "GEM\n  remote: https://HOST/\n  specs:\n    pad (1.3.0)\n\nCHECKSUMS\n  pad (1.3.0) sha256=aaaa\n",
    ),
    (
        "pnpm-lock.yaml",
        "packages:\n  /pad/1.3.0_a@1.0.0:\n    resolution: {integrity: sha512-aaaa}\n",
    ),
    (
        "poetry.lock",
        "[[package]]\nname = \"pad\"\nversion = \"1.3.0\"\n[metadata.files]\npad = [{file = \"pad-1.3.0.whl\", hash = \"sha256:aaaa\"}]\n",
    ),
    ("go.sum", "pad v1.3.0 h1:aaaa=\npad v1.3.0/go.mod h1:cccc=\n"),
    (
        "packages.lock.json",
        r#"{"dependencies": {"net8.0": {"pad": {"resolved": "1.3.0", "contentHash": "aaaaB0123456789abcdef0123456789abcdef0123456789=="}}}}"#,
    ),
    (
        "mix.lock",
        "%{\n  \"pad\": {:hex, :pad, \"1.3.0\", \"aaaa0123456789abcdef0123456789abcdef\", [:mix], []},\n}\n",
    ),
    (
        ".terraform.lock.hcl",
        "provider \"pad\" {\n  version = \"1.3.0\"\n  hashes = [\n    \"zh:aaaa\",\n  ]\n}\n",
    ),
];

fn edit(name: &str, text: &str, edits: &[(&str, &str)]) -> LockChange {
    let old = text.replace("HOST", "registry.npmjs.org");
    let new = edits.iter().fold(old.clone(), |text, (from, to)| text.replace(from, to));
    LockChange::between(name, &old, &new)
}

#[test]
fn an_upgrade_is_one_row_and_no_alarm() {
    for (name, text) in SAMPLES {
        let change =
            edit(name, text, &[("1.3.0", "1.4.0"), ("aaaa", "bbbb"), ("give.test", "pay.test")]);
        let rows = change.summary().unwrap().join("\n").replace(" v1", " 1");
        assert_eq!(
            (&*rows, change.alarms()),
            ("changed pad from 1.3.0 to 1.4.0", vec![]),
            "{name}"
        );
    }
}

#[test]
fn another_hash_at_the_same_version_is_an_alarm() {
    for (name, text) in SAMPLES {
        let alarms = edit(name, text, &[("aaaa", "bbbb")]).alarms();
        assert!(
            matches!(alarms[..], [Alarm::NewHash { is_replaced: true, .. }]),
            "{name}: {alarms:?}"
        );
    }
    let alarms = edit(SAMPLES[0].0, SAMPLES[0].1, &[("sha512-aaaa", "")]).alarms();
    assert_eq!(alarms, [Alarm::NoHash { package: "pad 1.3.0".to_owned() }]);
}

#[test]
fn another_host_is_an_alarm_at_any_version_and_however_it_is_disguised() {
    for (name, text) in SAMPLES.into_iter().filter(|(_, text)| text.contains("HOST")) {
        for host in ["other.test", "registry.npmjs.org@other.test", "OTHER.test:8443"] {
            for version in ["1.3.0", "1.4.0"] {
                let change = edit(name, text, &[("registry.npmjs.org", host), ("1.3.0", version)]);
                let alarms = change.alarms();
                let is_it =
                    |it: &Alarm| matches!(it, Alarm::NewHost { host, .. } if host == "other.test");
                assert!(alarms.iter().any(is_it), "{name} {host}: {alarms:?}");
                assert!(change.summary().unwrap().concat().contains(host), "{name}");
            }
        }
    }
}

#[test]
fn leaving_a_private_registry_is_an_alarm_and_a_first_lockfile_on_a_public_one_is_not() {
    let (name, text) = SAMPLES[0];
    let [private, public] =
        ["npm.corp.test", "registry.npmjs.org"].map(|it| text.replace("HOST", it));
    assert_eq!(LockChange::between(name, &private, &public).alarms().len(), 1);
    let first = LockChange::between(name, "", &public);
    assert_eq!(
        (first.alarms(), first.summary().unwrap()),
        (vec![], vec!["added pad 1.3.0".to_owned()])
    );
}

#[test]
fn a_file_that_does_not_parse_is_read_as_text_and_its_hosts_still_count() {
    let change = edit(
        "package-lock.json",
        SAMPLES[0].1,
        &[("{\"packages", "<<<<\n{\"packages"), ("registry.npmjs.org", "other.test")],
    );
    assert_eq!(change.summary(), None);
    assert!(
        change
            .alarms()
            .iter()
            .any(|it| matches!(it, Alarm::NewHost { host, .. } if host == "other.test"))
    );
}

#[test]
fn a_source_that_is_not_the_packages_own_archive_is_shown() {
    let own = "https://registry.npmjs.org/pad/-/pad-1.3.0.tgz";
    for source in [
        "github:other/pad",
        "https://registry.npmjs.org/pad/-/../../other/-/pad-1.3.0.tgz",
        "https://registry.npmjs.org/@other/pad/-/pad-1.3.0.tgz",
        "../other",
    ] {
        let change = edit(SAMPLES[0].0, SAMPLES[0].1, &[(own, source), ("1.3.0", "1.4.0")]);
        assert!(change.summary().unwrap().concat().contains("other"), "{source}");
    }
}

#[test]
fn another_archive_on_the_same_host_at_the_same_version_is_an_alarm() {
    for edits in [("/pad/-/pad-", "/other/-/other-"), ("https://registry", "http://registry")] {
        let alarms = edit(SAMPLES[0].0, SAMPLES[0].1, &[edits]).alarms();
        assert!(matches!(alarms[..], [Alarm::Moved { .. }]), "{alarms:?}");
    }
}

#[test]
fn a_private_package_whose_next_version_is_public_is_an_alarm() {
    let lock = |host: &str, version: &str| {
        let entry = |name: &str, host: &str, version: &str| {
            let resolved = format!("https://{host}/{name}/-/{name}-{version}.tgz");
            serde_json::json!({"version": version, "resolved": resolved})
        };
        let packages = serde_json::json!({
            "node_modules/pad": entry("pad", "registry.npmjs.org", "1.0.0"),
            "node_modules/auth": entry("auth", host, version),
        });
        serde_json::json!({"lockfileVersion": 3, "packages": packages}).to_string()
    };
    let old = lock("npm.acme.test", "1.0.0");
    let alarms =
        |host| LockChange::between("package-lock.json", &old, &lock(host, "1.0.1")).alarms();
    let moved = Alarm::Moved { package: "auth 1.0.1".into(), host: "registry.npmjs.org".into() };
    assert_eq!([alarms("npm.acme.test"), alarms("registry.npmjs.org")], [vec![], vec![moved]]);
}
