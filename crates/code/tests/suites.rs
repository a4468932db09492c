//! What each framework's tests are read as.

#![allow(clippy::unwrap_used)]

use shepherd_code::calls;
use shepherd_code::suite::{Role, Suite};
use shepherd_code::syntax::Language;
use shepherd_repo::RepoPath;

/// Each test as `scope/name assertions`, and how surely it is skipped.
fn tests(path: &str, source: &str) -> Vec<String> {
    let suite = Suite::read(&RepoPath::parse(path).unwrap(), source);
    assert!(!suite.is_broken, "{source}");
    let tests = suite.units.iter().filter(|unit| unit.role == Role::Test);
    let describe = |test: &shepherd_code::suite::Unit| {
        let skip = test.skips.iter().map(|it| it.certainty).max();
        let skip = skip.map(|it| format!(" {it:?}")).unwrap_or_default();
        format!("{}{} {}{skip}", test.scope, test.name, calls::assertions(&test.code).count())
    };
    tests.map(describe).collect()
}

#[test]
fn junit_and_testng() {
    let source = r#"package a;
        class CalcTest extends TestCase {
            @Test void adds() { assertThat(add(1, 2)).isEqualTo(3); assert ready; }
            @org.junit.jupiter.api.Disabled("later") @Test void off() { fail(); }
            @Test(enabled = false) void testng() { }
            @Test void assumes() { assumeTrue(isLinux()); verify(mock).run(); }
            @Test void docker() { needDocker(); }
            @Test private void hidden() { }
            public void testOld() { Assert.assertEquals(1, 1); }
            void needDocker() { Assume.assumeNotNull(docker); }
            @Nested class Inner {
                @BeforeEach void start() { Assumptions.abort(); }
                @ParameterizedTest @ValueSource(ints = {1, 2}) void each(int a) { }
            }
        }"#;
    assert_eq!(
        tests("src/test/CalcTest.java", source),
        [
            "CalcTest/adds 2",
            "CalcTest/off 1 Always",
            "CalcTest/testng 0 Always",
            "CalcTest/assumes 1 Sometimes",
            "CalcTest/docker 0 Sometimes",
            "CalcTest/hidden 0 Unreached",
            "CalcTest/testOld 1",
            "CalcTest/Inner/each 0 Sometimes",
        ]
    );
}

#[test]
fn kotlin_test_and_kotest() {
    let source = r#"
        class CalcTest {
            @Test
            fun `adds two`() = runTest { assertEquals(3, add(1, 2)) }
            @[Ignore Test]
            fun off() { assertFailsWith<E> { f() } }
        }
        class FunTest : FunSpec({
            context("add") {
                test("one") { add(1, 0) shouldBe 1 }
                xtest("two") { }
                test("three").config(enabled = false) { shouldThrow<E> { f() } }
            }
        })
        class FreeTest : FreeSpec() {
            init {
                "add" - {
                    "!four" { }
                    "five" { a.shouldBeEmpty() }
                }
            }
        }
    "#;
    assert_eq!(
        tests("src/test/CalcTest.kt", source),
        [
            "CalcTest/adds two 1",
            "CalcTest/off 1 Always",
            "FunTest/add/one 1",
            "FunTest/add/two 0 Always",
            "FunTest/add/three 1 Always",
            "FreeTest/add/four 0 Always",
            "FreeTest/add/five 1",
        ]
    );
}

#[test]
fn xunit_nunit_and_mstest_are_found_under_any_file_name() {
    let source = r#"namespace N {
        public class Calc {
            [Fact] public void Adds() => Add(1, 2).Should().Be(3);
            [Theory(Skip = "later"), InlineData(1)] public void Off(int a) { Assert.True(a > 0); }
            [Test, Explicit] public void Manual() { }
            [TestMethodAttribute] public void Unsure() { Assert.Inconclusive(); }
        #if WINDOWS
            [TestCase(1)] public async Task Windows(int a) { await Assert.ThrowsAsync<E>(F); }
        #else
            [Test] public void Other() { }
        #endif
            [Test] public void Last() { }
        } }"#;
    assert_eq!(
        tests("Calc/Checks.cs", source),
        [
            "N/Calc/Adds 1",
            "N/Calc/Off 1 Always",
            "N/Calc/Manual 0 Always",
            "N/Calc/Unsure 0 Always",
            "N/Calc/Windows 1 Sometimes",
            "N/Calc/Other 0 Sometimes",
            "N/Calc/Last 0",
        ]
    );
}

#[test]
fn rspec_and_minitest() {
    let source = r#"
        RSpec.describe Calc do
          it("adds") { expect(add(1, 2)).to eq(3) }
          it { is_expected.to be_ready }
          it "later"
          it "tagged", skip: "flaky" do end
          xcontext "off" do
            specify("inner") { 1.should == 1 }
          end
          context "hooked" do
            before { skip }
            %w[a b].each { |name| it("each") { } }
          end
        end
        class CalcTest < Minitest::Test
          def test_adds
            skip if windows?
            refute_nil add(1, 2)
          end
          def test_twice; end
          def test_twice; end
          private
          def test_hidden; end
        end
    "#;
    assert_eq!(
        tests("spec/calc_spec.rb", source),
        [
            "Calc/adds 1",
            "Calc/is_expected.to be_ready 1",
            "Calc/later 0 Always",
            "Calc/tagged 0 Always",
            "Calc/off/inner 1 Always",
            "Calc/hooked/each 0 Sometimes",
            "CalcTest/test_adds 1 Sometimes",
            "CalcTest/test_twice 0 Always",
            "CalcTest/test_twice 0",
            "CalcTest/test_hidden 0 Always",
        ]
    );
    let focused = "describe 'a' do\n fit('b') { }\n it('c') { }\nend\n";
    assert_eq!(tests("spec/a_spec.rb", focused), ["a/b 0", "a/c 0 Always"]);
}

#[test]
fn phpunit_and_pest() {
    let source = r#"<?php
        final class CalcTest extends TestCase {
            public function testAdds(): void { self::assertSame(3, add(1, 2)); }
            /** @test */
            public function annotated() { $this->markTestSkipped(); $this->fail(); }
            /**
             * @requires PHP 99
             */
            #[Test] public function attributed() { $this->expectException(E::class); }
            /** Not a @tested thing. */
            public function helper() { }
        }
        describe('add', function () {
            it('adds', fn () => expect(add(1, 2))->toBe(3));
            test('off', function () { })->with([1, 2])->skip();
        });"#;
    assert_eq!(
        tests("tests/CalcTest.php", source),
        [
            "CalcTest/testAdds 1",
            "CalcTest/annotated 1 Always",
            "CalcTest/attributed 1 Sometimes",
            "add/adds 1",
            "add/off 0 Always",
        ]
    );
    assert!(
        tests("src/Db.php", "<?php // TestCase\nclass Db { function testLink() {} }").is_empty()
    );
}

#[test]
fn googletest_catch2_and_doctest() {
    let source = r#"namespace n {
        class Slow : public testing::Test { void SetUp() override { GTEST_SKIP(); } };
        TEST(Calc, Adds) { EXPECT_EQ(add(1, 2), 3) << "sum"; }
        TEST(Calc, DISABLED_Off) { }
        TEST_F(Slow, Waits) { }
        }
        TEST_CASE("sections", "[calc]") { SECTION("one") { REQUIRE(a == 1); } CHECK(b); }
        TEST_CASE("hidden", "[.][calc]") { }
        TEST_SUITE("suite") { TEST_CASE("skipped" * doctest::skip()) { } }
        #if 0
        TEST(Calc, Never) { }
        #endif"#;
    assert_eq!(
        tests("tests/calc.cc", source),
        [
            "n/Calc.Adds 1",
            "n/Calc.Off 0 Always",
            "n/Slow.Waits 0 Sometimes",
            "sections 2",
            "hidden 0 Always",
            "suite/skipped 0 Always",
            "Calc.Never 0 Sometimes",
        ]
    );
}

#[test]
fn unity_check_and_plain_assert() {
    let source = r#"
        void setUp(void) { assert(open_all()); }
        static void check(int a) { assert(a); }
        static void adds(void) { for_each(a, all) { TEST_ASSERT_EQUAL(3, a); } }
        void test_off(void) { TEST_IGNORE(); }
        START_TEST(checked) { ck_assert(1); }
        END_TEST
        int CDECL main(void) { RUN_TEST(adds); assert(1); return 0; }"#;
    assert_eq!(
        tests("tests/calc.c", source),
        ["adds 1", "test_off 0 Always", "checked 1", "main 2"]
    );
    let silenced = "#define NDEBUG\n#include <assert.h>\nint main() { assert(1); }";
    assert_eq!(tests("tests/calc.c", silenced), ["main 1 Sometimes"]);
}

#[test]
fn tests_beside_the_product_are_regions_of_their_own() {
    let source = "int add(int a) { assert(a); return a; }\nTEST_CASE(\"a\") { CHECK(add(1)); }\n";
    let suite = Suite::read(&RepoPath::parse("src/add.cc").unwrap(), source);
    let regions: Vec<_> = suite.regions.into_iter().map(|it| &source[it.bytes]).collect();
    assert_eq!(regions, ["TEST_CASE(\"a\") { CHECK(add(1)); }"]);
}

#[test]
fn an_edit_shows_even_where_the_grammar_does_not_look() {
    for (file, source, old, new) in [
        ("a.c", "int CDECL f(void);", "CDECL", "OTHER"),
        ("a.c", "#define A \"a/b\"\n", "a/b", "a'b"),
        ("a.c", "int f(\n#if A\nint a\n#else\nlong a\n#endif\n);", "long", "char"),
        ("a.c", "void f() { each(a, b) { } }", "a, b", "b, a"),
        ("a.c", "void f() { g(va_arg(a, const char *)); }", "char", "long"),
        ("a.c", "char *a = \"%\" PRIu64 \" \";", "u64", "u32"),
        ("a.cc", "class A { MOCK_METHOD(int *, f, (int)); };", "(int)", "(long)"),
        ("a.cc", "void f() { EXPECT_THROW({ g(1); }, E); }", "g(1)", "g(2)"),
        ("a.c", "int (*f)(void);", "(*f)", "*f"),
        ("a.cs", "#if A\nclass B { }\n#endif\n", "if A", "if !A"),
        ("a.kt", "fun f(a: Int?) = a\n", "Int?", "Int"),
        ("a.rb", "f 'a#{b}'\n", "'a#{b}'", "\"a#{b}\""),
        ("a.rb", "f(a).g\n", "f(a).g", "f.g(a)"),
        ("a.php", "<?php /** @group a */ function f() {}", "group a", "group b"),
    ] {
        let digest = |text: &str| {
            let parsed = Language::of(file).unwrap().parse(text).unwrap();
            assert!(!parsed.is_broken(), "{text}");
            parsed.shape().digest
        };
        assert_ne!(digest(source), digest(&source.replace(old, new)), "{source}");
        assert_eq!(digest(source), digest(&format!("{source}\n\n")), "{source}");
    }
}

#[test]
fn a_hook_that_skips_reaches_its_group_and_a_test_in_a_loop_only_itself() {
    let source =
        "describe('a', () => { beforeEach(function () { this.skip() }); it('b', () => {}) })
        for (const name of names) test.skip(name, () => {})
        it('c', () => {})";
    assert_eq!(tests("a.test.js", source), ["a/b 0 Sometimes", "name 0 Always", "c 0"]);
}

#[test]
fn a_file_of_nothing_but_skips_gives_each_unit_only_a_few() {
    for (path, line) in [("a_spec.rb", "skip\n"), ("a_test.c", "#if A\n")] {
        let source = line.repeat(2000);
        let units = Suite::read(&RepoPath::parse(path).unwrap(), &source).units;
        assert_eq!(units.iter().map(|unit| unit.skips.len()).max(), Some(16), "{path}");
    }
}
