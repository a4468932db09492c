//! Properties of every language's reading of any text.

use shepherd_fuzz::{Inputs, parts, target};
use shepherd_repo::RepoPath;

use super::LANGUAGES;
use crate::suite::Suite;

target!(
    fuzz_languages,
    |input| {
        let [extension, source] = parts(input);
        let named = LANGUAGES.iter().find(|it| super::lists(it.extensions, &extension));
        let language = named.unwrap_or(&LANGUAGES[input.len() % LANGUAGES.len()]);
        let masked = (language.syntax.mask)(&source);
        let breaks = |bytes: &[u8]| bytes.iter().map(|it| *it == b'\n').collect::<Vec<_>>();
        assert_eq!(breaks(&masked), breaks(source.as_bytes()));
        let Some(parsed) = language.parse(&source) else { return };
        for shape in parsed.shape().all() {
            assert_eq!(source.get(shape.range()), Some(shape.text), "{}", shape.kind);
        }
        drop((parsed.functions(), parsed.declarations(), parsed.references()));
        crate::mutants::tests::each_fits(&parsed);
        let extension = language.extensions.split(' ').next().unwrap();
        for folder in ["tests", "src"] {
            let path = RepoPath::parse(&format!("{folder}/a.{extension}")).unwrap();
            let regions = Suite::read(&path, &source).regions;
            assert!(regions.is_sorted_by(|a, b| a.bytes.end <= b.bytes.start));
        }
    },
    Inputs {
        seeds: &[
            "c\x1f#if A\nint f(int a,\n#else\nint f(\n#endif\nint b) { each(a, b) { g(); } }",
            "cc\x1f#define A(b) \"/*\" \\\n b\nclass API C { int a GUARD(b); };\nTEST(A, B) { SKIP(); }",
            "cc\x1fTEST_CASE(\"a\", \"[.]\") { auto s = R\"x(é)x\"; SECTION(\"b\") { CHECK(1'0); } }",
            "java\x1fclass ATest { @Test @ValueSource(ints = {1}) void a() { assertTrue(b.c()); } }",
            "kt\x1fimport io.kotest.a\nclass A : FunSpec({\n test(\"a\").config(b) { c shouldBe 1 }\n})\n",
            "cs\x1fclass A {\n#if B\n [Fact(Skip = \"a\")] void C() => D();\n#endif\n}",
            "rb\x1fRSpec.describe A do\n %w[a é].each { it('b', :skip) { c } }\nrescue\nend",
            "php\x1f<?php class ATest { /** @test\n @group é */ function a() {} }\nit('a')->skip();",
            "rs\x1f#[test] fn a() { assert_eq!([1, 2], b); }",
        ],
        words: &[
            "\n", "\\\n", "\"", "'", "(", ")", "{", "}", ";", "/*", "*/", "//", "#", "#if A\n",
            "#else\n", "#endif\n", "MACRO", "R\"", "@test", "%w", "é", "\u{feff}", "end", "?>",
        ],
    }
);
