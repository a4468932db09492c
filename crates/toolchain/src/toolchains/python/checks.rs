//! Python tools, each where the project has configured it.

use shepherd_repo::Result;

use crate::infer::{Folder, Implied, Project, Purpose};

const TOUCHED: [&str; 3] = ["py", "pyi", "pyproject.toml"];

struct Tool {
    name: &'static str,
    command: &'static str,
    purpose: Purpose,
    own_files: &'static [&'static str],
    /// How its section of `setup.cfg` or `tox.ini` may be headed.
    sections: &'static [&'static str],
}

const TOOLS: [Tool; 4] = [
    Tool {
        name: "ruff",
        // The project's settings may say `fix = true`.
        command: "ruff check --no-fix .",
        purpose: Purpose::Static,
        own_files: &["ruff.toml", ".ruff.toml"],
        sections: &[],
    },
    Tool {
        name: "flake8",
        command: "flake8 --extend-exclude .venv,venv",
        purpose: Purpose::Static,
        own_files: &[".flake8"],
        sections: &["[flake8]"],
    },
    Tool {
        name: "mypy",
        command: "mypy",
        purpose: Purpose::Static,
        own_files: &["mypy.ini", ".mypy.ini"],
        sections: &["[mypy]"],
    },
    Tool {
        name: "pytest",
        command: "pytest",
        purpose: Purpose::Test,
        own_files: &["pytest.ini", "pytest.toml", "conftest.py", "tests/conftest.py"],
        sections: &["[tool:pytest]", "[pytest]"],
    },
];

pub(super) fn commands(project: &Project<'_>) -> Result<Vec<Implied>> {
    let mut implied = Vec::new();
    for tool in &TOOLS {
        let homes = project.homes(&TOUCHED, |folder| tool.is_set_up(project, folder))?;
        for folder in &homes {
            // Ruff alone follows the settings of each folder that it enters.
            let outer = folder.upwards().skip(1).filter(|it| homes.contains(it)).last();
            if let Some(outer) = outer.filter(|_| tool.name == "ruff")
                && !ruff_may_skip(project, &outer, folder)?
            {
                continue;
            }
            let needs_target = tool.name == "mypy" && !mypy_has_targets(project, folder)?;
            let command = format!("{}{}", tool.command, if needs_target { " ." } else { "" });
            implied.push(folder.implies(tool.name, tool.purpose, command));
        }
    }
    Ok(implied)
}

impl Tool {
    fn is_set_up(&self, project: &Project<'_>, folder: &Folder) -> Result<bool> {
        let files = project.trusted;
        let shared = folder.text(files, "setup.cfg")? + "\n" + &folder.text(files, "tox.ini")?;
        let has_tests = self.purpose == Purpose::Test
            && folder.has(files, "tests")?
            && folder.has_any(files, &["pyproject.toml", "setup.py"])?;
        Ok(has_tests
            || folder.has_any(files, self.own_files)?
            || folder.toml(files, "pyproject.toml")?.has(&format!("tool.{}", self.name))
            || shared.lines().any(|line| self.sections.contains(&line.trim())))
    }
}

/// Whether any settings from `outer` down to `inner` say which files Ruff reads.
fn ruff_may_skip(project: &Project<'_>, outer: &Folder, inner: &Folder) -> Result<bool> {
    for folder in inner.upwards().skip(1).filter(|it| it.upwards().any(|above| above == *outer)) {
        for (file, table) in
            [("pyproject.toml", "tool.ruff."), ("ruff.toml", ""), (".ruff.toml", "")]
        {
            let settings = folder.toml(project.head, file)?;
            let keys = ["exclude", "extend-exclude", "include", "extend"];
            if keys.iter().any(|key| settings.has(&format!("{table}{key}"))) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// Whether mypy's settings say what to check. An argument would override them.
fn mypy_has_targets(project: &Project<'_>, folder: &Folder) -> Result<bool> {
    const KEYS: [&str; 3] = ["files", "packages", "modules"];
    let pyproject = folder.toml(project.trusted, "pyproject.toml")?;
    let mut found = KEYS.iter().any(|key| pyproject.has(&format!("tool.mypy.{key}")));
    for name in ["mypy.ini", ".mypy.ini", "setup.cfg"] {
        let text = folder.text(project.trusted, name)?;
        let section = text.lines().skip_while(|line| line.trim() != "[mypy]").skip(1);
        let mut settings = section.take_while(|line| !line.starts_with('['));
        found |= settings.any(|line| KEYS.contains(&line.split('=').next().unwrap_or("").trim()));
    }
    Ok(found)
}
