use serde_json::json;

use super::*;

pub(super) const CI: &str = r#"
name: CI
on: [push]
env: {LEVEL: 2, KEY: "${{ secrets.KEY }}", "a; b": c}
jobs:
  test:
    defaults: {run: {working-directory: my app}}
    steps:
      - uses: actions/checkout@v4
      - run: npm ci
      - name: Unit
        shell: bash
        env: {MODE: "a'b"}
        run: |
          pip install pytest
          pytest | tee out
      - run: tox -e ${{ matrix.python }}
      - {run: print(1), shell: python}
      - {run: make optional, continue-on-error: true}
  other:
    name: Lint on ${{ matrix.os }}
    steps: [{run: make lint}]
  anything:
    name: ${{ matrix.name }}
    steps: [{run: make deploy}]
"#;

fn commands(text: &str, job: &str) -> Option<Vec<String>> {
    let workflow = Workflow::parse(".github/workflows/ci.yml", text);
    let jobs = Some(workflow.jobs_called(job)).filter(|jobs| !jobs.is_empty())?;
    Some(jobs.iter().flat_map(Job::steps).map(|step| step.command).collect())
}

#[test]
fn a_step_keeps_its_folder_and_variables_and_loses_what_needs_a_runner() {
    let expected = "set -eo pipefail\ncd -- 'my app'\nexport LEVEL=2\nexport MODE=\"a'b\"\n:\npytest | tee out";
    assert_eq!(commands(CI, "test (3.12, linux)").unwrap(), [expected]);
    assert_eq!(commands(CI, "Lint on macos").unwrap(), ["export LEVEL=2\nmake lint"]);
    assert_eq!(commands(CI, "tests"), None);
}

#[test]
fn a_file_is_read_as_editors_save_it() {
    let saved = format!("\u{feff}{}", CI.replace('\n', "\r\n"));
    assert_eq!(commands(&saved, "test"), commands(CI, "test"));
    assert!(Workflow::parse("ci.yml", &saved).is_ci());
    assert!(!Workflow::parse("ci.yml", "jobs: [").is_valid());
    assert!(!Workflow::parse("ci.yml", "on:\n  schedule: []\njobs: {}").is_ci());
}

pub(super) const MATRIX: &str = r#"
jobs:
  test:
    strategy:
      matrix:
        python: ["3.10", 3.12]
        db: [sqlite, {kind: pg, port: 5433}]
        exclude: [{python: "3.10", db: {kind: pg}}]
        include:
          - {python: 3.12, flags: -x -q}
          - {python: pypy, tox: alt}
    env: {DB: "${{ matrix.db.kind || matrix.db }}"}
    steps:
      - run: t ${{ matrix.tox || format('py{0}', matrix.python) }} ${{ env.DB }} ${{ matrix.flags }}
  titled:
    name: ${{ matrix.os }} / ${{ matrix.part }}
    strategy: {matrix: {os: [a, b], part: [1, 2]}}
    steps: [{run: "t ${{ matrix.part }}"}]
  listed:
    strategy: {matrix: "${{ fromJSON(needs.plan.outputs.all) }}"}
    steps: [{run: "t ${{ matrix.part }}"}, {run: u}]
"#;

#[test]
fn a_jobs_name_picks_its_values_from_the_matrix() {
    for (name, expected) in [
        ("test (3.10, sqlite)", "export DB=sqlite\nt py3.10 sqlite "),
        ("test (sqlite, 3.10)", "export DB=sqlite\nt py3.10 sqlite "),
        ("test (3.12, pg, 5433)", "export DB=pg\nt py3.12 pg -x -q"),
        ("test (3.12, pg, 5433, -x -q)", "export DB=pg\nt py3.12 pg -x -q"),
        ("test (3.12, p...", "export DB=pg\nt py3.12 pg -x -q"),
        ("test (pypy, alt)", "export DB=''\nt alt  "),
        ("b / 2", "t 2"),
        ("listed (1)", "u"),
    ] {
        assert_eq!(commands(MATRIX, name).unwrap(), [expected], "{name}");
    }
}

#[test]
fn a_value_that_the_matrix_lacks_never_comes_from_the_jobs_name() {
    for name in ["test (3.10, pg, 5433)", "test (3.13, sqlite)", "test ($(id), sqlite)"] {
        assert_eq!(commands(MATRIX, name).unwrap(), [""; 0], "{name}");
    }
}

#[test]
fn a_value_stays_text_in_a_command() {
    let output = |value: &str, run: &str| {
        let job = json!({"strategy": {"matrix": {"v": [value]}}, "steps": [{"run": run}]});
        let command = commands(&json!({"jobs": {"t": job}}).to_string(), "t").unwrap().pop()?;
        let ran = std::process::Command::new("sh").args(["-c", &command]).output().unwrap();
        Some(String::from_utf8(ran.stdout).unwrap())
    };
    let odd = "$(echo x)'\"; echo `echo y` \\";
    for run in ["printf %s \"${{ matrix.v }}\"", "printf %s '${{ matrix.v }}'"] {
        assert_eq!(output(odd, run).unwrap(), odd);
    }
    assert_eq!(output("$0;*", "printf %s ${{ matrix.v }}").unwrap(), "$0;*");
    assert_eq!(output(odd, "printf %s ${{ matrix.v }}"), None);
}

#[test]
fn an_expression_is_evaluated_only_if_all_that_it_needs_is_known() {
    let contexts = json!({"matrix": {"os": "Ubuntu-24", "n": 3.0, "on": false}, "env": {}});
    for (source, expected) in [
        ("matrix['OS'] == 'ubuntu-24' && 'it''s' || 'no'", Some("it's")),
        ("!matrix.on && (matrix.n != '3' || matrix.none)", Some("")),
        ("startsWith(matrix.os, 'ubuntu') && matrix.n", Some("3")),
        ("env.LATER", None),
        ("secrets.KEY || 'none'", None),
        ("hashFiles('a')", None),
        ("matrix.n > 2", None),
        ("matrix", None),
    ] {
        let found = expression::filled(&format!("${{{{ {source} }}}}"), &contexts);
        assert_eq!(found.as_deref(), expected, "{source}");
    }
}
