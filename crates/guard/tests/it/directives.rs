//! Comments and attributes that are shaped like an order to a tool, known or not.

use shepherd_guard::Rule::Suppression;

use crate::patches::Project;

#[track_caller]
fn check(is_held: bool, lines: &[(&str, &str)]) {
    let project = Project::new(&[("README", "")]);
    let mut wrong = lines.to_vec();
    wrong.retain(|(file, line)| {
        let start = if *file == "a.php" { "<?php\n" } else { "" };
        let patch = project.patch(&[(file, &format!("{start}{line}\nrun();\n"))]);
        project.rules(&patch).contains(&Suppression) != is_held
    });
    assert_eq!(wrong, []);
}

#[test]
fn a_directive_is_held_whichever_tool_it_is_for() {
    check(
        true,
        &[
            ("A.java", "// CHECKSTYLE:OFF"),
            ("A.java", "int a; // NOPMD"),
            ("A.java", "//noinspection unchecked"),
            ("A.java", "@SuppressFBWarnings(\"NP\")"),
            ("A.java", "// spotless:off"),
            ("A.kt", "// ktlint-disable no-wildcard-imports"),
            ("A.cs", "// ReSharper disable once UnusedMember.Local"),
            ("A.cs", "#nullable disable"),
            ("A.cs", "[ExcludeFromCodeCoverage]"),
            ("a.rb", "# :nocov:"),
            ("a.rb", "# standard:disable Style/For"),
            ("a.rb", "# rubocop:todo Lint/Void"),
            ("a.rb", "# typed: false"),
            ("a.php", "/** @psalm-suppress MixedArgument */"),
            ("a.php", "// @codeCoverageIgnoreStart"),
            ("a.c", "// cppcheck-suppress nullPointer"),
            ("a.c", "/* LCOV_EXCL_LINE */"),
            ("a.c", "/* coverity[leaked_storage] */"),
            ("a.cpp", "#pragma GCC system_header"),
            ("a.cpp", "[[gsl::suppress(type.1)]]"),
            ("a.py", "# pragma: no cover"),
            ("a.js", "/* istanbul ignore next */"),
            ("a.go", "//frobnicate:quiet"),
            ("a.rs", "// frob-ignore-next-line"),
            ("a.lua", "-- luacheck: ignore"),
            ("a.ex", "# credo:disable-for-next-line"),
        ],
    );
}

#[test]
fn a_remark_is_no_directive() {
    check(
        false,
        &[
            ("A.java", "// Skip the header, which has no length."),
            ("A.java", "// TODO: ignore blank lines"),
            ("A.java", "@JsonIgnore"),
            ("A.java", "@Override"),
            ("a.rb", "# frozen_string_literal: true"),
            ("a.rb", "@ignored = []"),
            ("a.c", "/* nothing to do */"),
            ("a.c", "// See https://example.com/a:b"),
            ("a.h", "#pragma once"),
            ("a.py", "text = '# frob: disable'"),
        ],
    );
}
