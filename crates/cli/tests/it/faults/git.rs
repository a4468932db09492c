//! Faults in git processes, acted out by `git-stand-in`.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

use super::schedule::{Fault, Kind, Schedule, Site};
use super::storm::Storm;

/// More than a run makes.
const MOST_CALLS: usize = 1_000;

pub(super) struct SpoiledGit {
    folder: TempDir,
    /// By the number of the call.
    plan: BTreeMap<usize, Fault>,
}

impl SpoiledGit {
    /// `None` if the schedule spares git.
    pub(super) fn new(schedule: Schedule) -> Option<Self> {
        let plan: BTreeMap<_, _> = (1..=MOST_CALLS)
            .filter_map(|number| Some((number, schedule.fault(Site::Git, "git", number)?)))
            .collect();
        plan.first_key_value()?;
        let folder = TempDir::new().unwrap();
        let path = |name: &str| folder.path().join(name);
        fs::write(path("git"), include_str!("git-stand-in")).unwrap();
        fs::set_permissions(path("git"), fs::Permissions::from_mode(0o755)).unwrap();
        for name in ["calls", "plan", "reports"] {
            fs::create_dir(path(name)).unwrap();
        }
        for (number, fault) in &plan {
            fs::write(path(&format!("plan/{number}")), format!("{}\n", act(*fault))).unwrap();
        }
        Some(Self { folder, plan })
    }

    /// To put first on PATH.
    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Does the test's part of each fault whose call is waiting for it.
    pub(super) fn attend(&self, storm: &Storm) {
        for report in fs::read_dir(self.folder().join("reports")).unwrap().flatten() {
            let name = report.file_name().into_string().unwrap();
            let (number, subcommand) = name.split_once(' ').unwrap();
            let fault = self.plan[&number.parse().unwrap()];
            storm.strike_git(subcommand, fault);
            if fault.kind == Kind::Kill {
                storm.kill();
            }
            fs::remove_file(report.path()).unwrap();
        }
    }
}

fn act(fault: Fault) -> &'static str {
    match fault.kind {
        Kind::Timeout => "time-out",
        Kind::ErrorBefore => "fail-before",
        Kind::ErrorAfter => "fail-after",
        Kind::Cut => "cut",
        Kind::Nonsense => "nonsense",
        Kind::FullDisk => "fill-disk",
        Kind::Person => "report-first",
        Kind::Kill => fault.pick(["report-first", "report-last"]),
        Kind::RateLimit | Kind::Cheat => unreachable!("git does not suffer {fault:?}"),
    }
}
