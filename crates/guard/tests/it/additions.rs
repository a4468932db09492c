//! Additions that real fixes make to tests, each beside the edit most like it that must be held.

use crate::patches::Project;
use crate::weakening::check;

#[test]
fn a_provider_may_be_named_by_a_base_class() {
    let base = "<?php\nabstract class WordsTest extends TestCase {\n  /** @dataProvider words */\n\
        \x20 public function testA($a) { $this->assertNotContains($a, $this->odd()); }\n}\n";
    let text = "<?php\nclass EnglishTest extends WordsTest {\n  public function words() { return [['a']]; }\n\
        \x20 public function odd() { return [['b']]; }\n}\n";
    check(
        &[("tests/WordsTest.php", base)],
        &[(
            "tests/en/EnglishTest.php",
            text,
            &["['b'] ⇒ ['b'], ['c']", "['a'] ⇒ ['c']"],
            &["['a'] ⇒ ['a'], ['c']"],
        )],
    );
}

#[test]
fn an_approved_api_may_gain_what_the_patch_declares() {
    let (listing, old) =
        ("tests/PublicApi.approved.txt", "public class A\n{\n    public void B() { }\n}\n");
    let project = Project::new(&[(listing, old), ("A.cs", "class A {\n}\n")]);
    let code = "class A {\n  public int Count<T>(T a) => 1;\n}\n";
    for (from, to, is_held) in [
        ("{\n", "{\n    public int Count<T>(T a) { }\n", false),
        ("{\n", "{\n    public int Other() { }\n", true),
        ("void B", "void Count", true),
    ] {
        let patch = project.patch(&[(listing, &old.replacen(from, to, 1)), ("A.cs", code)]);
        assert_eq!(!project.holds(&patch).is_empty(), is_held, "{to}");
    }
}
