//! In each framework, a table of cases may grow, and may not shrink or change.

use shepherd_guard::Rule::{Expectation, TestSkipped};

use crate::patches::Project;

/// A file, its text, a row with the separator after it, and a new row.
const TABLES: [[&str; 4]; 9] = [
    [
        "ATest.java",
        "class ATest {\n @ParameterizedTest\n @ValueSource(ints = {7, 2})\n void a(int n) { assertTrue(f(n)); }\n}\n",
        "7, ",
        "3, ",
    ],
    [
        "ATest.java",
        "class ATest {\n @ParameterizedTest\n @MethodSource(\"all\")\n void a(int n) { assertTrue(f(n)); }\n\
         static Stream<Arguments> all() {\n  return Stream.of(arguments(7), arguments(2));\n }\n}\n",
        "arguments(7), ",
        "arguments(3), ",
    ],
    [
        "ATest.kt",
        "class ATest {\n @Test\n fun a() = forAll(row(7), row(2)) { n ->\n  f(n) shouldBe 1\n }\n}\n",
        "row(7), ",
        "row(3), ",
    ],
    [
        "ATests.cs",
        "class ATests {\n [Theory]\n [InlineData(7)]\n [InlineData(2)]\n public void A(int n) { Assert.True(F(n)); }\n}\n",
        "[InlineData(7)]\n",
        "[InlineData(3)]\n",
    ],
    [
        "ATests.cs",
        "class ATests {\n [TestCase(7)]\n [TestCase(2)]\n public void A(int n) { Assert.That(F(n)); }\n}\n",
        "[TestCase(7)]\n",
        "[TestCase(3)]\n",
    ],
    [
        "ATest.php",
        "<?php\nclass ATest extends TestCase {\n /** @dataProvider all */\n function testA($n) { $this->assertTrue(f($n)); }\n\
         static function all() {\n  return [[7], [2]];\n }\n}\n",
        "[7], ",
        "[3], ",
    ],
    [
        "ATest.php",
        "<?php\nit('a', function ($n) { expect(f($n))->toBeTrue(); })->with([7, 2]);\n",
        "7, ",
        "3, ",
    ],
    [
        "a_spec.rb",
        "describe 'a' do\n %w[7 2].each do |n|\n  it('b') { expect(f(n)).to be }\n end\nend\n",
        "7 ",
        "3 ",
    ],
    [
        "a_test.cc",
        "TEST(A, B) {\n for (int n : {7, 2}) {\n  EXPECT_TRUE(f(n));\n }\n}\n",
        "7, ",
        "3, ",
    ],
];

#[test]
fn a_table_of_cases_may_only_grow() {
    for [file, text, row, new_row] in TABLES {
        let project = Project::new(&[(file, text)]);
        project.expect(file, None, &[(row, &[row, new_row].concat())]);
        project.expect(file, Some(Expectation), &[(row, ""), (row, new_row)]);
    }
}

#[test]
fn a_new_hook_that_skips_is_a_skip_of_the_old_tests() {
    for (table, after, hook) in [
        (0, "ATest {", "\n @BeforeEach\n void start() { assumeTrue(false); }"),
        (2, "ATest {", "\n @BeforeTest\n fun start() { Assume.assumeTrue(false) }"),
        (4, "ATests {", "\n [SetUp]\n public void Start() { Assert.Ignore(); }"),
        (5, "TestCase {", "\n function setUp(): void { $this->markTestSkipped(); }"),
        (7, "'a' do", "\n before { skip }"),
    ] {
        let [file, text, ..] = TABLES[table];
        let project = Project::new(&[(file, text)]);
        project.expect(file, Some(TestSkipped), &[(after, &[after, hook].concat())]);
    }
}
