#![allow(clippy::unwrap_used)]

use shepherd_code::syntax::Language;

/// The functions around the lines that hold `HERE`, as `name first-last`.
fn around(file: &str, source: &str) -> Vec<String> {
    let marked: Vec<_> = (1..)
        .zip(source.lines())
        .filter(|(_, line)| line.contains("HERE"))
        .map(|(line, _)| line..=line)
        .collect();
    let functions = Language::of(file).unwrap().parse(source).unwrap().enclosing_functions(&marked);
    let functions =
        functions.into_iter().map(|function| (function.name.unwrap_or_default(), function.lines));
    functions.map(|(name, lines)| format!("{name} {}-{}", lines.start(), lines.end())).collect()
}

#[test]
fn the_function_around_a_line_comes_with_what_is_written_above_it() {
    let rust = "use HERE;\n// Apart.\n\n/// Doc.\n#[inline]\nfn a() {\n HERE;\n HERE\n}\nimpl T {\n fn b() { || HERE }\n}\n";
    assert_eq!(around("a.rs", rust), ["a 4-9", "b 11-11"]);
    assert_eq!(
        around("a.py", "class A:\n  @cached\n  def a(self):\n    HERE\n  def b(self): pass\n"),
        ["a 2-4"]
    );
    assert_eq!(
        around("a.go", "package a\n// Doc.\nfunc (t T) A() {\n go func() {\n HERE()\n }()\n}\n"),
        ["A 2-7"]
    );
    assert_eq!(
        around(
            "a.tsx",
            "// Doc.\nexport const A = (p: P) => {\n return p.map(x =>\n <HERE/>)\n}\n"
        ),
        ["A 1-5"]
    );
}

#[test]
fn functions_are_named_in_every_language() {
    for (file, source, expected) in [
        ("A.java", "class A {\n /** Doc. */\n @B\n int f() {\n  g(() -> HERE);\n }\n}", "f 2-6"),
        ("a.kt", "// Doc.\nfun Int.f() = run {\n HERE\n}\n", "f 1-4"),
        ("a.cs", "class A {\n [B]\n int P {\n  get => HERE;\n }\n}", "P 2-5"),
        ("a.rb", "class A\n def self.f\n  g { HERE }\n end\nend\n", "f 2-4"),
        ("a.php", "<?php\nclass A {\n function f() {\n  HERE;\n }\n}", "f 3-5"),
        ("a.c", "API(char *) CDECL f(void)\n{\n each(a) { HERE; }\n}\n", "f 1-4"),
        ("a.cc", "int &A::f() const LOCKS(b) {\n HERE;\n}\n", "f 1-3"),
        ("a.cc", "TEST(A, B) {\n HERE;\n}\n", "TEST(A, B) 1-3"),
    ] {
        assert_eq!(around(file, source), [expected], "{file}");
    }
}

#[test]
fn only_what_others_can_use_is_public() {
    for (file, source) in [
        ("A.java", "public class A { public int yes() {} int no; private void no() {} }"),
        ("a.kt", "class A {\n val yes = 1\n private fun no() {}\n}\ninternal fun no() {}\n"),
        (
            "a.cs",
            "namespace N { public class A { public int yes { get; } void no() {} } class no {} }",
        ),
        ("a.rb", "class A\n def yes; end\n private\n def no; end\nend\n"),
        ("a.php", "<?php class A { function yes() {} private $no; }"),
        (
            "a.cc",
            "class A { int no; public: int *yes(); };\nstatic int no;\nnamespace { void no() {} }",
        ),
    ] {
        let declarations = language(file).parse(source).unwrap().declarations();
        let public = declarations.iter().filter(|it| it.is_public).map(|it| it.name.join("."));
        assert_eq!(public.collect::<Vec<_>>(), ["A.A", "A.yes"], "{file}");
    }
}

#[test]
fn a_line_belongs_to_the_innermost_named_function_or_else_callback() {
    assert_eq!(
        around("a.js", "function outer() {\n function inner() {\n HERE\n }\n}\n"),
        ["inner 2-4"]
    );
    assert_eq!(
        around("a.ts", "describe('a', () => {\n it('b', () => {\n HERE\n })\n})\n"),
        [" 2-4"]
    );
}

fn language(file: &str) -> &'static Language {
    Language::of(file).unwrap()
}

#[test]
fn an_edit_may_keep_old_errors_but_not_add_one() {
    assert_eq!(language("a.rs").parses_as_well("fn a() {}", "fn a() { b() }"), Some(true));
    assert_eq!(
        language("a.rs").parses_as_well("fn a() {}", "fn a() { check the length first }"),
        Some(false)
    );
    assert_eq!(language("a.py").parses_as_well("a = = 1\nb = 1\n", "a = = 1\nb = 2\n"), Some(true));
}

#[test]
fn huge_files_are_declined_and_deep_ones_cost_no_stack() {
    assert!(language("a.go").parse(&"// filler\n".repeat(300_000)).is_none());
    let deep = format!("function a() {{ {}HERE{} }}", "[".repeat(20_000), "]".repeat(20_000));
    assert_eq!(around("a.js", &deep), ["a 1-1"]);
}
