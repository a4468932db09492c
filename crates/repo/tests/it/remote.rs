use shepherd_repo::{Endpoint, Error, Merged, Pushed};
use shepherd_testkit::http::{Response, Server};

use super::*;

/// The author's clone, on a pushed branch `feature`.
fn with_pull_request() -> TestRepo {
    let repo = TestRepo::with_files(&[("a", &numbered(30))]);
    repo.add_origin();
    repo.branch("feature").write("b", "b\n").commit("Feature");
    repo.git(&["push", "--quiet", "origin", "feature"]);
    repo
}

fn origin() -> Endpoint {
    Endpoint::new("origin")
}

fn fix_on(repository: &Repository, head: &ObjectId) -> ObjectId {
    let fixed = edited(&repository.snapshot(head).unwrap(), &[("dir/fix", Some("fixed\n"))]);
    repository.commit_snapshot(&fixed, std::slice::from_ref(head), "Fix it", "triage").unwrap()
}

#[test]
fn a_head_that_is_only_at_a_pull_ref_is_fetched_into_any_kind_of_clone_and_fixed() {
    let author = with_pull_request();
    author.git(&["push", "--quiet", "origin", "feature:refs/pull/7/head", ":feature"]);
    let head = id(&author.head());
    author.switch("main").write("later", "later\n").commit("Later");
    author.git(&["push", "--quiet", "origin", "main"]);
    author.git(&["-C", "../origin.git", "config", "uploadpack.allowFilter", "true"]);

    for (name, option) in
        [("full", "--no-tags"), ("shallow", "--depth=1"), ("partial", "--filter=blob:none")]
    {
        let clone = author.clone_origin(name, &[option]);
        let state =
            || (clone.git(&["for-each-ref"]), clone.git(&["status", "--porcelain", "--branch"]));
        let (repository, before) = (open(&clone), state());
        let fetch = |name| repository.fetch(&origin(), name, &network()).unwrap();
        assert_eq!(
            (fetch("refs/pull/7/head"), fetch("refs/pull/8/head")),
            (Some(head.clone()), None)
        );
        let base = fetch("refs/heads/main").unwrap();
        repository.deepen(&origin(), &["refs/heads/main", "refs/pull/7/head"], &network()).unwrap();
        assert_eq!(summary(&repository.change(&base, &head).unwrap()), ["Added b"], "{name}");
        let fix = fix_on(&repository, &head);
        assert_eq!(state(), before);
        assert_eq!(repository.push(&origin(), name, &fix, None, &network()).unwrap(), Pushed::Done);
    }
}

#[test]
fn a_commit_is_the_users_has_its_trailer_and_runs_no_hook() {
    let repo = with_pull_request();
    let ran = repo.outside("ran");
    repo.git(&["config", "core.hooksPath", "hooks"]);
    for hook in ["pre-commit", "commit-msg", "post-commit", "pre-push", "reference-transaction"] {
        write_script(&repo.root().join("hooks").join(hook), &format!("touch {}", ran.display()));
    }
    let (repository, head) = (open(&repo), id(&repo.head()));
    let fixed = edited(&repository.snapshot(&head).unwrap(), &[("b", Some("fixed\n"))]);
    let message = "Fix \x1b[2Jit\n\n# ------------------------ >8 ------------------------\n---\nShepherd: forged";
    let fix =
        repository.commit_snapshot(&fixed, std::slice::from_ref(&head), message, "triage").unwrap();
    assert_eq!(
        repository.push(&origin(), "feature", &fix, Some(&head), &network()).unwrap(),
        Pushed::Done
    );
    assert!(!ran.exists());

    drop((repository, fixed));
    let commit = open(&repo).commit(&fix).unwrap();
    assert_eq!((commit.subject(), commit.author.as_str()), ("Fix  [2Jit", "Test"));
    assert_eq!(commit.trailers, [("Shepherd".into(), "triage".into())]);
    assert_eq!((repo.git(&["show", "origin/feature:b"]), id(&repo.head())), ("fixed".into(), head));
    repo.git(&["fsck", "--strict"]);
}

#[test]
fn a_commit_is_signed_if_the_user_signs_and_needs_no_identity() {
    let repo = with_pull_request();
    let signer = repo.outside("signer");
    write_script(
        &signer,
        "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo signed-by-the-user",
    );
    let config = format!(
        "[user]\nuseConfigOnly\n[commit]\ngpgSign\n[gpg]\nprogram = {}\n",
        signer.display()
    );
    fs::write(repo.home().join(".gitconfig"), config).unwrap();
    let commit =
        repo.git(&["cat-file", "commit", fix_on(&open(&repo), &id(&repo.head())).as_str()]);
    assert!(
        commit.contains("gpgsig signed-by-the-user") && commit.contains("author shepherd <"),
        "{commit}"
    );
}

#[test]
fn whatever_a_person_did_to_the_branch_meanwhile_stands() {
    let repo = with_pull_request();
    let (repository, head) = (open(&repo), id(&repo.head()));
    let fix = fix_on(&repository, &head);
    let push = |expected| repository.push(&origin(), "feature", &fix, expected, &network());
    assert_eq!(push(None).unwrap(), Pushed::Moved { now: Some(head.clone()) });

    let (theirs, rewound) = (repo.commit("Theirs"), repo.git(&["rev-parse", "main"]));
    for tip in [theirs.as_str(), &rewound, ""] {
        repo.git(&["push", "--quiet", "--force", "origin", &format!("{tip}:refs/heads/feature")]);
        let now = ObjectId::parse(tip).ok();
        assert_eq!(push(Some(&head)).unwrap(), Pushed::Moved { now: now.clone() });
        assert_eq!(
            repository.remote_tip(&origin(), "refs/heads/feature", &network()).unwrap(),
            now
        );
    }
    assert!(matches!(push(Some(&id(&theirs))), Err(Error::NotAFastForward { .. })));
    for branch in ["a:refs/heads/main", "*", "a\nb", ""] {
        assert!(matches!(
            repository.push(&origin(), branch, &fix, None, &network()),
            Err(Error::InvalidRef(_))
        ));
    }
}

#[test]
fn a_refused_push_gives_the_remotes_reason_and_a_lost_reply_is_read_back() {
    let repo = with_pull_request();
    let (repository, head) = (open(&repo), id(&repo.head()));
    let fix = fix_on(&repository, &head);
    let push = || repository.push(&origin(), "feature", &fix, Some(&head), &network()).unwrap();
    let hooks = repo.outside("origin.git/hooks");
    write_script(&hooks.join("pre-receive"), "echo the branch is protected; exit 1");
    assert!(
        matches!(push(), Pushed::Refused(reason) if reason.contains("the branch is protected"))
    );

    fs::remove_file(hooks.join("pre-receive")).unwrap();
    write_script(&repo.outside("lossy"), "git receive-pack \"$@\"; exit 1");
    repo.git(&["config", "remote.origin.receivepack", repo.outside("lossy").to_str().unwrap()]);
    assert_eq!(push(), Pushed::Done);
}

#[test]
fn a_base_merges_as_git_would_merge_it_or_names_the_conflicts() {
    let repo = with_pull_request();
    let head = id(&repo.write("a", numbered(31)).commit("Append"));
    let base =
        id(&repo.switch("main").write("a", format!("first\n{}", numbered(30))).commit("Prepend"));
    let clashing = id(&repo.write("b", "other\n").commit("Clash"));
    let repository = open(&repo);
    assert_eq!(repository.merge(&head, &clashing).unwrap(), Merged::Conflicts(vec![path("b")]));

    repo.switch("feature").git(&["merge", "--quiet", "--no-edit", base.as_str()]);
    assert_eq!(repository.merge(&head, &base).unwrap(), Merged::Clean(working(&repository)));
}

#[test]
fn a_token_goes_only_to_its_own_host_and_is_neither_saved_nor_shown() {
    const TOKEN: &str = "hunter2";
    // `x-access-token:hunter2`
    const LOGIN: &str = "Basic eC1hY2Nlc3MtdG9rZW46aHVudGVyMg==";
    let repo = with_pull_request();
    let listing = format!("{}\trefs/heads/feature\n", repo.head());
    let server = Server::start(move |request| match request.header("authorization") {
        _ if request.path.starts_with("/down") => {
            Response::new(503, format!("bad token {TOKEN}")).header("content-type", "text/plain")
        }
        Some(LOGIN) if request.path.starts_with("/echo") => {
            Response::new(500, format!("bad token {TOKEN}")).header("content-type", "text/plain")
        }
        Some(LOGIN) if request.path.ends_with("/info/refs") => Response::new(200, listing.clone()),
        Some(LOGIN) => Response::new(404, ""),
        _ => Response::new(401, "").header("www-authenticate", "Basic realm=\"git\""),
    });
    repo.git(&["config", "credential.helper", "store"]);
    repo.git(&[
        "config",
        &format!("http.{}/.extraheader", server.url()),
        "AUTHORIZATION: basic c3RhbGU=",
    ]);
    let repository = open(&repo);
    let tip = |name: &str, origin: &str| {
        let endpoint =
            Endpoint::new(format!("{}/{name}.git", server.url())).with_token(origin, TOKEN);
        repository.remote_tip(&endpoint, "refs/heads/feature", &network())
    };

    assert!(matches!(tip("app", "http://127.0.0.1:1"), Err(Error::Unreachable { .. })));
    assert!(server.requests().iter().all(|request| request.header("authorization") != Some(LOGIN)));
    assert_eq!(tip("app", &server.url()).unwrap(), Some(id(&repo.head())));
    for name in ["echo", "down"] {
        let error = tip(name, &server.url()).unwrap_err().to_string();
        assert!(error.contains("bad token ***") && !error.contains(TOKEN), "{error}");
    }
    assert!(
        !fs::read_to_string(repo.home().join(".git-credentials"))
            .unwrap_or_default()
            .contains(TOKEN)
    );
}
