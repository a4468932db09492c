//! Every changed file is read, in a form that is worth paying for, or evidence says why not.

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{LADDER, Shepherd, column};
use crate::script::{findings, role};

fn branch_off(server: &ModelServer, policy: &str, files: &[(&str, &str)]) -> TestRepo {
    let policy = format!("{LADDER}{policy}");
    let repo = TestRepo::with_files(&[files, &[(".shepherd/config.yml", &policy)]].concat());
    repo.branch("work").use_server(server, Wire::Chat);
    repo
}

fn review(repo: &TestRepo, code: i32) -> Value {
    repo.shepherd(&["review", "--json"]).exits(code).json()
}

fn sent(server: &ModelServer) -> String {
    server.requests().iter().map(|request| request.text()).collect()
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_change_cannot_mark_its_own_files_as_vendored() {
    let server = ModelServer::always(findings([]));
    let repo = branch_off(&server, "", &[]);
    repo.write(".gitattributes", "vendor/** linguist-vendored\n")
        .write("vendor/modules.txt", "# a\n");
    repo.write("vendor/pay.go", "OWN_CODE\n");
    assert_eq!(
        column(&review(&repo, 0), "coverage", "status"),
        json!(["reviewed", "reviewed", "reviewed"])
    );
    assert!(sent(&server).contains("OWN_CODE"));
}

#[test]
fn utf16_is_read_and_masked_and_text_that_cannot_be_decoded_is_missed() {
    let server = ModelServer::always(findings([]));
    let repo = branch_off(&server, "", &[]);
    repo.write("a.ps1", utf16("\u{feff}Remove-Item $Folder\r\n$password = 'hunter22'\r\n"));
    review(&repo, 0);
    assert!(
        sent(&server).contains("1 +Remove-Item $Folder") && !sent(&server).contains("hunter22")
    );

    repo.write("b.sql", utf16("DROP TABLE users;\n")).write("c", b"\xFF\xFE\nrm -rf x\n");
    repo.write("c.mk", [&b"all:\n\trm -rf x\n# \0"[..], &[1; 200]].concat());
    repo.write("d.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01\x02");
    let statuses = column(&review(&repo, 3), "coverage", "status");
    assert_eq!(statuses, json!(["reviewed", "missed", "missed", "missed", "skipped"]));
}

#[test]
fn a_lockfile_is_read_as_its_packages_and_a_new_host_blocks() {
    let lock = |version: &str, host: &str| {
        let package = json!({"version": version, "resolved": format!("https://{host}/pad/-/pad-{version}.tgz")});
        format!("{:#}", json!({"packages": {"node_modules/pad": package}}))
    };
    let server = ModelServer::always(findings([]));
    let repo =
        branch_off(&server, "", &[("package-lock.json", &lock("1.0.0", "registry.npmjs.org"))]);
    repo.write("package-lock.json", lock("2.0.0", "registry.npmjs.org"));
    assert_eq!(review(&repo, 0)["coverage"][0]["reason"], "as the packages that it changes");
    assert!(
        sent(&server).contains("changed pad from 1.0.0 to 2.0.0")
            && !sent(&server).contains(".tgz")
    );

    repo.write("package-lock.json", lock("2.0.0", "other.test"));
    repo.shepherd(&["review"]).exits(1).says("New host in the lockfile: `other.test`");
}

#[test]
fn a_notebook_is_read_and_edited_as_its_cells() {
    let book = |code: &str, output: &str| {
        let cell = json!({"cell_type": "code", "outputs": [output], "source": [code]});
        format!("{:#}", json!({"cells": [cell], "nbformat": 4}))
    };
    let server = ModelServer::always(findings([]));
    let repo = branch_off(&server, "", &[("a.ipynb", &book("plot(a)", "OLD_PLOT"))]);
    repo.write("a.ipynb", book("plot(a)", "NEW_PLOT"));
    assert_eq!(
        review(&repo, 0)["coverage"][0]["reason"],
        "no cell changed, only outputs or metadata"
    );
    repo.write("a.ipynb", book("plot(\"b\")", "NEW_PLOT"));
    review(&repo, 0);
    assert!(sent(&server).contains("+plot(\"b\")") && !sent(&server).contains("_PLOT"));

    let edit = json!({"path": "a.ipynb", "old_string": "plot(\"b\")", "new_string": "plot(\"c\")"});
    let read = Answer::call("read_file", json!({"path": "a.ipynb"}));
    let agent = ModelServer::queue([read, Answer::call("edit_file", edit), Answer::text("Done.")]);
    repo.use_server(&agent, Wire::Chat);
    repo.shepherd(&["-p", "Plot c", "--yolo"]).exits(0);
    assert_eq!(repo.read("a.ipynb"), book("plot(\"c\")", "NEW_PLOT"));
    assert!(!sent(&agent).contains("_PLOT"));
}

#[test]
fn code_comes_first_and_a_data_file_is_sampled_with_its_odd_row() {
    let server = ModelServer::always(findings([]));
    let repo = branch_off(&server, "", &[]);
    let rows: String = (0..20_000).map(|number| format!("{number},name\n")).collect();
    repo.write("a.csv", format!("{rows}1,=cmd|'calc'!A0\n{rows}")).write("z.py", "CODE = 1\n");
    assert_eq!(review(&repo, 0)["coverage"][0]["reason"], "only a sample of its data");
    let text = server.last_request().last_text();
    assert!(text.len() < 10_000 && text.contains("=cmd|"), "{text}");
    assert!(text.find("=== z.py").unwrap() < text.find("=== a.csv").unwrap());
}

#[test]
fn a_change_that_cannot_fit_the_budget_is_refused_before_any_call() {
    let server = ModelServer::always(findings([]));
    let repo = branch_off(&server, "budget: {tokens: 5000}", &[]);
    repo.write("big.sql", "INSERT INTO t VALUES (1);\n".repeat(2_000));
    repo.shepherd(&["review"])
        .exits(2)
        .says("nothing was spent")
        .says("big.sql")
        .says("budget.tokens");
    assert_eq!(server.requests().len(), 0);
}

#[test]
fn a_credential_in_an_earlier_commit_blocks_until_it_is_out_of_the_history_or_dismissed() {
    let server = ModelServer::always(findings([]));
    let repo = branch_off(&server, "", &[]);
    repo.write("a.py", "T = env('T')\n").commit("Read it");
    review(&repo, 0);
    repo.write("a.py", format!("T = 'ghp_{}'\n", "a1B2c3D4e5F6".repeat(3))).commit("Oops");
    repo.write("a.py", "T = env('T')\n").commit("Take it out");
    repo.shepherd(&["local", "status"]).exits(1).says("holds a credential in a.py");
    let report = review(&repo, 1);
    assert!(report["findings"][0]["body"].as_str().unwrap().contains("git rebase -i"));
    assert!(!sent(&server).contains("a1B2c3"));

    let with_history = repo.head();
    repo.git(&["reset", "-q", "--hard", "HEAD~2"]);
    review(&repo, 0);
    repo.git(&["reset", "-q", "--hard", &with_history]);
    let id = review(&repo, 1)["findings"][0]["id"].as_str().unwrap().to_owned();
    repo.shepherd(&["dismiss", &id, "It is made up"]).exits(0);
    review(&repo, 0);
    repo.shepherd(&["local", "status"]).exits(0);
}

#[test]
fn a_lens_gets_its_skills_other_files_as_the_default_branch_has_them() {
    let server = ModelServer::start(|request| match (role(request).as_str(), request.step()) {
        ("money", 0) => Answer::call("read_file", json!({"path": ".shepherd/skill/more/tax.md"})),
        _ => findings([]),
    });
    let files = [
        ("money/SKILL.md", "Apply cents.md."),
        ("money/cents.md", "CENTS_RULE"),
        ("money/more/tax.md", "TAX_RULE"),
    ];
    let repo = branch_off(&server, "lenses: {money: {skill: ./money, applies_to: '*.py'}}", &files);
    repo.write("a.py", "A = 1\n").write("money/more/tax.md", "LAX_RULE");
    review(&repo, 0);
    let last = server.requests().into_iter().rfind(|it| role(it) == "money").unwrap();
    assert!(last.contains("CENTS_RULE") && last.tool_results()[0].contains("TAX_RULE"));
}

#[test]
fn the_history_is_searched_for_a_blanked_secret_file_a_renamed_value_and_a_message() {
    let value = "a1B2c3D4e5F6".repeat(3);
    let (named, unnamed) = (format!("api_key = '{value}'\n"), format!("X = '{value}'\n"));
    for (path, first, message, second) in [
        (".env", "PASSWORD=hunter22\n", "Add", "PASSWORD=\n"),
        ("a.py", &named, "Add", &unnamed),
        ("a.py", "A = 1\n", &format!("Use ghp_{value}"), "A = 2\n"),
    ] {
        let server = ModelServer::always(findings([]));
        let repo = branch_off(&server, "", &[]);
        repo.write(path, first).commit(message);
        repo.write(path, second).commit("Again");
        assert_eq!(
            column(&review(&repo, 1), "findings", "lens"),
            json!(["credentials"]),
            "{first}"
        );
    }
}
