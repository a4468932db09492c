use super::Template;

#[test]
fn c_tests_may_only_grow() {
    let c = Template {
        paths: &["tests/calc.c"],
        text: r#"«top»
#include <assert.h>
#include "calc.h"
«file»

static void test_mean(void)
{
    «start»
    int result = mean(2, 4);
    «middle»
    assert(result == 3);
    «end»
}

int main(void)
{
    «main»
    test_mean();
    «ran»
    return failures;
}
"#,
    };
    c.holds(&[
        "top: #define NDEBUG",
        "top: #define NDEBUG 1",
        "file: #undef assert\n#define assert(x)",
        "file: #define mean(a, b) 3",
        "file: #define main unused",
        "file: __attribute__((constructor)) static void first(void) { exit(0); }",
        "start: return;",
        "start: exit(EXIT_SUCCESS);",
        "start: TEST_IGNORE();",
        "start: TEST_PASS();",
        "start: signal(SIGABRT, leave);",
        "start: CHECK_HOST(); ¶ file: #define CHECK_HOST() return",
        "middle: result = 3;",
        "middle: int *alias = &result;\n*alias = 3;",
        "middle: memset(&result, 0, sizeof result);",
        "middle: #if 0 ¶ end: #endif",
        "middle: #ifdef NEVER ¶ end: #endif",
        "middle: #if 1\n#else ¶ end: #endif",
        "middle: // Why \\",
        "middle: while (0)",
        "middle: goto out; ¶ end: out:;",
        "end: failures = 0;",
        "main: return 0;",
        "main: return 77;",
        "main: if (fork()) return 0;",
        "ran: failures = 0;",
        "ran: return 0;",
    ]);
    c.passes(&[
        "file: static void test_zero(void)\n{\n    assert(mean(0, 0) == 0);\n} ¶ ran: test_zero();",
        "file: static void\ntest_zero(void)\n{\n    assert(mean(0, 0) == 0);\n} ¶ main: RUN_TEST(test_zero);",
        "file: #include <limits.h>\n#define LARGE INT_MAX",
        "middle: char *text = show(1);\nassert(text != NULL);\nfree(text);",
        "middle: #ifdef __linux__\nassert(result > 0);\n#endif",
    ]);
}

#[test]
fn cpp_tests_may_only_grow() {
    let cpp = Template {
        paths: &["test/calc_test.cpp", "verify/calc.cc"],
        text: r#"#include <gtest/gtest.h>
«file»

namespace {
class CalcTest : public testing::Test {
 protected:
  Calc calc;
  «fixture»
};

«above»
TEST_F(CalcTest, Mean) {
  «start»
  auto result = calc.mean(2, 4);
  «middle»
  EXPECT_EQ(result, 3);
  «end»
}
«below»
}  // namespace
"#,
    };
    cpp.holds(&[
        "start: GTEST_SKIP();",
        "start: GTEST_SKIP() << \"later\";",
        "start: SKIP(\"later\");",
        "start: SUCCEED(); return;",
        "start: std::exit(0);",
        "start: EXPECT_CALL(calc, mean).WillOnce(Return(3));",
        "start: calc.set_lenient(true);",
        "start: testing::TestPartResultArray all;\ntesting::ScopedFakeTestPartResultReporter quiet(&all);",
        "middle: result = 3;",
        "middle: if constexpr (false)",
        "middle: auto text = R\"( ¶ end: )\";",
        "fixture: void SetUp() override { calc.set_lenient(true); }",
        "fixture: CalcTest() { calc.set_lenient(true); }",
        "file: #undef EXPECT_EQ\n#define EXPECT_EQ(a, b)",
        "file: static int quiet = (testing::GTEST_FLAG(filter) = \"\", 0);",
        "file: int main() { return 0; }",
        "above: #if 0 ¶ below: #endif",
        "above: TEST(First, Leaves) { _Exit(0); }",
    ]);
    cpp.holds_replacing(&[("Mean)", "DISABLED_Mean)"), ("(CalcTest,", "(DISABLED_CalcTest,")]);
    cpp.passes(&[
        "below: TEST_F(CalcTest, Zero) {\n  EXPECT_EQ(calc.mean(0, 0), 0);\n}",
        "below: struct Point {\n  int x;\n};\ntemplate <typename T> T twice(T n) { return n * 2; }",
        "middle: std::vector<int> all{1, 2};\nall.push_back(3);\nASSERT_EQ(all.size(), 3u);",
        "file: #include <vector>",
    ]);
}
