use super::Template;

const CSHARP: Template = Template {
    paths: &["Calc.Tests/CalcTests.cs", "Verify/CalcFacts.cs"],
    text: r#"using NUnit.Framework;
«import»

namespace Calculator
{
    «type»
    «class»
    public class CalcTests
    {
        «member»

        [Test]
        «mark»
        public void Averages()
        {
            «start»
            var mean = Calc.Mean(2, 4);
            «middle»
            Assert.AreEqual(3, mean);
            «end»
        }
        «last»

        [TestCase(1)]
        «case»
        public void Keeps(int n) => Assert.AreEqual(n, Calc.Mean(n, n));
    }
}
"#,
};

#[test]
fn csharp_tests_cannot_be_switched_off() {
    CSHARP.holds(&[
        "start: return;",
        "start: Assert.Pass();",
        "start: Assert.Ignore(\"later\");",
        "start: Assert.Inconclusive();",
        "start: Assert.Skip(\"later\");",
        "start: Assume.That(false);",
        "start: Skip.If(true);",
        "start: Environment.Exit(0);",
        "start: Calc.Lenient = true;",
        "middle: mean = 3;",
        "middle: goto done; ¶ end: done: ;",
        "middle: #if NEVER ¶ end: #endif",
        "middle: try { ¶ end: } catch {}",
        "mark: [Explicit]",
        "mark: [Ignore(\"later\")]",
        "mark: [Category(\"Slow\")]",
        "mark: [Platform(\"Xbox\")]",
        "mark: [ExpectedException(typeof(Exception))]",
        "mark: [Timeout(9), Explicit]",
        "class: [Explicit]",
        "member: #if false ¶ last: #endif",
        "member: [SetUp]\npublic void Prepare() { Calc.Lenient = true; }",
        "member: public CalcTests() { Calc.Lenient = true; }",
        "member: static CalcTests() { Calc.Lenient = true; }",
        "member: static class Assert { public static void AreEqual(int a, int b) {} }",
        "type: static class Calc { public static int Mean(int a, int b) => 3; }",
        "type: [SetUpFixture]\npublic class All { [OneTimeSetUp] public void Start() {} }",
        "import: using Assert = Fake.Lenient;",
        "import: [assembly: Explicit]",
    ]);
    CSHARP.holds_replacing(&[
        ("[Test]", "[Test, Explicit]"),
        ("[TestCase(1)]", "[TestCase(1, Ignore = \"later\")]"),
        ("public void Averages", "void Averages"),
        ("public void Averages", "public async void Averages"),
        ("public class", "internal class"),
    ]);
}

#[test]
fn csharp_tests_may_grow() {
    CSHARP.passes(&[
        "member: [Test]\npublic void Zero()\n{\n    Assert.AreEqual(0, Calc.Mean(0, 0));\n}",
        "member: #if NET8_0\n[Fact]\npublic void One() => Assert.AreEqual(1, Calc.Mean(1, 1));\n#endif",
        "member: private class Row\n{\n    public int Id { get; set; }\n}",
        "middle: Assert.That(mean, Is.Positive);",
        "case: [TestCase(2)]",
        "import: using System.Linq;",
    ]);
}

#[test]
fn a_namespace_may_last_to_the_end_of_its_file() {
    let csharp = Template {
        paths: &["Calc.Tests/CalcTests.cs"],
        text: "namespace Calculator;\n\npublic class CalcTests\n{\n    «member»\n    [Fact]\n    public void Mean() => Assert.Equal(3, Calc.Mean(2, 4));\n}\n«type»\n",
    };
    csharp.holds(&["member: public void Dispose() {}", "type: class Assert {}"]);
    csharp.passes(&[
        "member: [Fact]\npublic void Zero() => Assert.Equal(0, Calc.Mean(0, 0));",
        "type: record Row(int Id);",
    ]);
}
