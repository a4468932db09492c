//! PHP, with Composer and PHPUnit.

use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;
use shepherd_exec::{Provision, Tool};
use shepherd_repo::{RepoPath, Result, Snapshot};

use super::{Packages, Toolchain, folders_in, is_named};
use crate::dependencies::{Dependencies, Installed, Kind, folder_of};
use crate::infer::{Folder, Implied, Project, Purpose, is_plain};
use crate::warming::Places;

const MANIFEST: &str = "composer.json";
const LOCKFILE: &str = "composer.lock";
const PHPUNIT_SETTINGS: [&str; 3] = ["phpunit.xml", "phpunit.dist.xml", "phpunit.xml.dist"];
/// Each with its options, and the names of its settings.
const LINTERS: [(&str, &str, &[&str]); 3] = [
    (
        "phpcs",
        "-q --report=emacs",
        &["phpcs.xml", "phpcs.xml.dist", ".phpcs.xml", ".phpcs.xml.dist"],
    ),
    (
        "phpstan",
        "analyse --no-progress --error-format=raw",
        &["phpstan.neon", "phpstan.neon.dist", "phpstan.dist.neon"],
    ),
    ("psalm", "--no-progress --output-format=pylint", &["psalm.xml", "psalm.xml.dist"]),
];
/// As deep as the sandbox looks for a manifest.
const DEEPEST_PROJECT: usize = 3;

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    runners: &["phpunit", "pest"],
    tools: &["php", "composer"],
    linters: &["phpcs", "phpstan", "psalm"],
    extensions: &["php"],
    is_manifest: |path| is_named(path, &[MANIFEST, LOCKFILE]),
    checks: commands,
    runtime: r#""php": *".*""#,
    one_test: "`vendor/bin/phpunit --filter NAME FILE` runs one test; where the project has no PHPUnit \
        of its own, `phpunit --bootstrap vendor/autoload.php --filter NAME FILE`.",
    as_installed: |command, folder| {
        let (programs, options) = command.split_once("/phpunit")?;
        (!folder.join(programs).join("phpunit").exists()).then(|| format!("phpunit{options}"))
    },
    select: |selection| {
        let classes = selection.classes(str::to_owned, "|");
        Ok(classes.map(|it| selection.adding(&format!("--filter '{it}'"))))
    },
    access: Tool {
        variables: &["PHPENV_VERSION", "XDEBUG_MODE"],
        managers: &[("PHPENV_ROOT", ".phpenv")],
        // What `composer global require` installs. `auth.json` is beside it.
        in_home: &[".composer/vendor", ".config/composer/vendor"],
        in_etc: &["php"],
        provide,
        ..Tool::NEEDS_NOTHING
    },
    packages: Packages::Installed(|_, _| Ok(true)),
    supplies,
    refresh,
    hooks: &[
        ("php/hook.php", include_str!("../results/hooks/php_hook.php")),
        ("php/shepherd.ini", "auto_prepend_file=\"${SHEPHERD_TEST_HOOKS}/php/hook.php\"\n"),
        ("start/php.sh", include_str!("../results/hooks/php.sh")),
    ],
    ..Toolchain::NOTHING
};

/// A `composer.json`. One that does not parse says nothing.
struct Manifest(Value);

impl Manifest {
    fn parse(text: &str) -> Self {
        Self(serde_json::from_str(text).unwrap_or_default())
    }

    fn of(folder: &Folder, files: &Snapshot) -> Result<Self> {
        Ok(Self::parse(&folder.text(files, MANIFEST)?))
    }

    fn folder(&self, setting: &str) -> Option<&str> {
        let path = self.0["config"][setting].as_str()?.trim_start_matches("./");
        Some(path.trim_end_matches('/'))
            .filter(|it| is_plain(it) && RepoPath::from_path(it).is_ok())
    }

    fn vendor(&self) -> &str {
        self.folder("vendor-dir").unwrap_or("vendor")
    }

    fn programs(&self) -> String {
        self.folder("bin-dir").map_or_else(|| format!("{}/bin", self.vendor()), Into::into)
    }

    fn autoload(&self) -> [&Value; 2] {
        [&self.0["autoload"], &self.0["autoload-dev"]]
    }
}

fn homes(project: &Dependencies) -> impl Iterator<Item = (&RepoPath, Manifest)> {
    let manifests = project.manifests().filter(|path| path.file_name() == MANIFEST);
    manifests.filter_map(|path| {
        Some((path, Manifest::of(&Folder::holding(path), &project.snapshot).ok()?))
    })
}

fn supplies(project: &Dependencies, checkout: &Path) -> Vec<Installed> {
    let folders = homes(project).map(|(path, manifest)| folder_of(path).join(manifest.vendor()));
    // A change chooses the name, so it must be seen to be Composer's.
    let folders =
        folders.filter(|it| it.ends_with("vendor") || checkout.join(it).join("composer").is_dir());
    // As far as `composer/installed.json`.
    let folders = folders.map(|path| Installed { kind: Kind::Packages { depth: 2 }, path });
    folders.chain(project.beside(MANIFEST, LOCKFILE, Kind::File)).collect()
}

/// An autoloader that lists its classes, or is from other rules, does not know the tree's own.
fn refresh(project: &Dependencies, places: Places<'_>) -> Result<String> {
    let text = |path: PathBuf| path.is_file().then(|| fs::read_to_string(path).ok()).flatten();
    let mut script = String::new();
    for (path, manifest) in homes(project) {
        let vendor = places.checkout.join(folder_of(path)).join(manifest.vendor());
        let Some(loader) = text(vendor.join("composer/autoload_real.php")) else { continue };
        let users = Manifest::parse(&text(places.checkout.join(path)).unwrap_or_default());
        if loader.contains("setClassMapAuthoritative(true)")
            || manifest.autoload().iter().any(|rules| rules.get("classmap").is_some())
            || manifest.autoload() != users.autoload()
        {
            // If this fails, a class is not found, and its tests say so.
            script += &format!(
                "(cd {} && composer dump-autoload --no-scripts --no-interaction) >/dev/null 2>&1 || :; ",
                Folder::holding(path).word()
            );
        }
    }
    Ok(script)
}

fn provide(sandbox: &mut Provision<'_, '_>) -> io::Result<()> {
    // Homebrew's PHP and that of the official images list their extensions there.
    for settings in ["/opt/homebrew/etc/php", "/usr/local/etc/php"] {
        sandbox.read(Path::new(settings));
    }
    // The one at the top is a secret file by its name.
    if sandbox.has_project(|name| name == "auth.json") {
        let is_own = |it: &PathBuf| {
            !["vendor", "node_modules", ".git"].iter().any(|name| it.ends_with(name))
        };
        let mut level = vec![sandbox.workspace().to_owned()];
        for _ in 0..DEEPEST_PROJECT {
            level = level.iter().flat_map(|it| folders_in(it)).filter(is_own).collect();
            for home in level.iter().filter(|it| it.join(MANIFEST).is_file()) {
                sandbox.hide(&home.join("auth.json"));
            }
        }
    }
    Ok(())
}

fn commands(project: &Project<'_>) -> Result<Vec<Implied>> {
    let files = project.trusted;
    let mut implied = Vec::new();
    for home in project.homes(&["php", MANIFEST, LOCKFILE], |it| it.has(files, MANIFEST))? {
        let manifest = Manifest::of(&home, files)?;
        let programs = manifest.programs();
        for (name, options, settings) in LINTERS {
            if home.has_any(files, settings)? {
                let command = format!("{programs}/{name} {options}");
                implied.push(home.implies(name, Purpose::Static, command));
            }
        }
        if manifest.0["require-dev"].get("pestphp/pest").is_some() {
            implied.push(home.implies("pest", Purpose::Test, format!("{programs}/pest")));
            continue;
        }
        let settings: Result<String> =
            PHPUNIT_SETTINGS.iter().map(|name| home.text(files, name)).collect();
        let settings = settings?;
        if settings.is_empty() && !home.has(files, "tests")? {
            continue;
        }
        let mut command = format!("{programs}/phpunit");
        // `init` may fall back on the machine's PHPUnit, which does not load the project's classes.
        if !settings.contains("bootstrap=") {
            command += &format!(" --bootstrap {}/autoload.php", manifest.vendor());
        }
        command += if settings.is_empty() { " tests" } else { "" };
        implied.push(home.implies("phpunit", Purpose::Test, command));
    }
    Ok(implied)
}
