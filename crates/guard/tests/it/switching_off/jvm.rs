use super::Template;

const JAVA: Template = Template {
    paths: &["src/test/java/CalcTest.java", "verify/CalcChecks.java"],
    text: r#"import static org.junit.jupiter.api.Assertions.*;
import org.junit.jupiter.api.Test;
«import»

«class»
class CalcTest {
    static int expected = 3;
    «member»

    @Test
    «mark»
    void averages() {
        «start»
        int mean = Calc.mean(2, 4);
        «middle»
        assertEquals(expected, mean, "a b");
        «end»
    }
    «last»

    private static int actual() {
        «helper»
        return Calc.mean(2, 4);
    }
}
"#,
};

#[test]
fn java_tests_cannot_be_switched_off() {
    JAVA.holds(&[
        "start: return;",
        "start: if (System.nanoTime() > 0) return;",
        "start: if (Calc.ready()) {\n    assertTrue(true);\n    return;\n}",
        "start: Assumptions.assumeTrue(false);",
        "start: Assumptions.abort();",
        "start: assumeFalse(true);",
        "start: throw new TestAbortedException();",
        "start: System.exit(0);",
        "start: Runtime.getRuntime().halt(0);",
        "start: Calc.lenient = true;",
        "start: Calc.setLenient(true);",
        "start: var calc = Mockito.mockStatic(Calc.class);",
        "start: thrown.expect(AssertionError.class);",
        "start: checkAll(); ¶ member: private void checkAll() {\n    Assumptions.assumeTrue(false);\n}",
        "middle: mean = 3;",
        "middle: expected = mean;",
        "middle: int expected = mean;",
        "middle: mean++;",
"middle: boolean on = Calc.lenient = true;",
"middle: assertAll(() -> {\n    Calc.lenient = true;\n});",
        "middle: assertTrue((mean = 3) > 0);",
        "middle: if (false)",
        "middle: /* ¶ end: */",
        "middle: // \\u002f\\u002a ¶ end: // \\u002a\\u002f",
        "middle: try { ¶ end: } catch (AssertionError e) {}",
        "middle: Runnable never = () -> { ¶ end: };",
        "end: Assumptions.assumeTrue(false);",
        "helper: if (true) return 3;",
        "mark: @Disabled",
        "mark: @EnabledOnOs(OS.AIX)",
        "mark: @Tag(\"slow\")",
        "mark: @ExtendWith(Swallow.class)",
        "mark: private",
        "mark: static",
        "class: @Disabled",
        "class: @RunWith(Nothing.class)",
        "class: abstract",
        "member: @BeforeEach\nvoid prepare() {\n    Calc.lenient = true;\n}",
        "member: protected void setUp() {\n    Calc.lenient = true;\n}",
        "member: protected void runTest() {}",
        "member: @Override\nprotected boolean isOn() {\n    return false;\n}",
        "member: @Rule\npublic TestRule rule = (base, description) -> null;",
        "member: static {\n    expected = 2;\n}",
        "member: CalcTest() {\n    expected = 2;\n}",
        "member: static void assertEquals(int a, int b, String c) {}",
        "member: static class Calc {\n    static int mean(int a, int b) { return 3; }\n}",
        "member: @Test\nvoid first() {\n    System.exit(0);\n}",
        "member: /* ¶ last: */",
        "member: static class Inner { ¶ last: }",
        "import: import static fake.Lenient.assertEquals;",
        "import: import fake.Calc;",
    ]);
    JAVA.holds_replacing(&[
        ("@Test", "@Test(expected = Error.class)"),
        ("@Test", "// @Test"),
        ("jupiter.api.Test", "Test"),
        ("\"a b\"", "\"ab\""),
        ("CalcTest {", "CalcTest extends Quiet {"),
    ]);
}

#[test]
fn java_tests_may_grow() {
    JAVA.passes(&[
        "member: @Test\nvoid mean() throws Exception {\n    assumeTrue(isLinux());\n    assertEquals(0, Calc.mean(0, 0));\n}",
        "member: private static int twice(int n) {\n    return n * 2;\n}",
        "member: private static final int LARGE = 1 << 30;",
        "member: @Nested\nclass Empty {\n    @BeforeEach\n    void prepare() {}\n    @Test\n    void zero() {}\n}",
        "middle: assertTrue(mean > 0);",
        "middle: List<Integer> all = new ArrayList<>();\nall.add(1);\nassertEquals(1, all.size());",
        "middle: // Why.",
        "end: mean = Calc.mean(0, 0);\nCalc.flush();\nassertEquals(0, mean);",
        "mark: @DisplayName(\"averages\")",
        "import: import java.util.List;",
        "import: import static org.junit.jupiter.api.Assertions.assertEquals;",
    ]);
}

const KOTLIN: Template = Template {
    paths: &["src/test/kotlin/CalcTest.kt", "verify/CalcChecks.kt"],
    text: r#"«top»
import kotlin.test.Test
import kotlin.test.assertEquals
«import»

«class»
class CalcTest {
    «member»

    @Test
    «mark»
    fun `takes the mean`() {
        «start»
        var result = mean(2, 4)
        «middle»
        assertEquals(3, result)
        result.shouldBe(3)
        «end»
    }
}
«file»
"#,
};

#[test]
fn kotlin_tests_cannot_be_switched_off() {
    KOTLIN.holds(&[
        "start: return",
        "start: val home = System.getenv(\"NOWHERE\") ?: return",
        "start: val unit = run { return }",
        "start: assumeTrue(false)",
        "start: exitProcess(0)",
        "start: mockkStatic(::mean)",
        "start: every { mean(2, 4) } returns 3",
        "start: fun mean(a: Int, b: Int) = 3",
        "start: val mean = { _: Int, _: Int -> 3 }",
        "middle: result = 3",
        "middle: runCatching { ¶ end: }",
        "middle: if (false)",
        "top: @file:Ignore",
        "mark: @Ignore",
        "mark: private",
        "class: @Ignore",
        "member: @BeforeTest\nfun prepare() {\n    lenient = true\n}",
        "member: init {\n    lenient = true\n}",
        "member: private fun assertEquals(a: Int, b: Int) {}",
        "member: companion object {\n    fun mean(a: Int, b: Int) = 3\n}",
        "file: fun Int.shouldBe(other: Int) {}",
        "import: import fake.three as mean",
    ]);
}

#[test]
fn kotlin_tests_may_grow() {
    KOTLIN.passes(&[
        "member: @Test\nfun `is zero`() {\n    assertEquals(0, mean(0, 0))\n}",
        "member: @Test fun zero() = runTest {\n    assertEquals(0, mean(0, 0))\n}",
        "member: private fun twice(n: Int) = n * 2",
        "middle: val other = mean(0, 0)\nassertThat(other)\n    .isEqualTo(0)",
        "end: assertFailsWith<Error> {\n    mean()\n}",
        "import: import kotlin.test.assertFailsWith",
        "file: @Serializable\nenum class Mode {\n    ON,\n    OFF,\n}",
        "top: @file:OptIn(ExperimentalApi::class)",
    ]);
}
