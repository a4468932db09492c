use super::*;

#[test]
#[ignore = "needs PHPUnit"]
fn real_phpunit_tells_assertions_errors_and_a_broken_set_up_apart() {
    let test = "<?php class ATest extends PHPUnit\\Framework\\TestCase {
        function testRaises() { boom(); }
        function testSkips() { $this->markTestSkipped(); }
        /** @dataProvider rows */
        function testRows($a) { $this->assertSame(1, $a); }
        static function rows() { return [[1], 'two' => [2]]; }
    }";
    let other = "<?php class BTest extends PHPUnit\\Framework\\TestCase {
        function setUp(): void { boom(); }
        function testAny() { $this->assertTrue(true); }
    }";
    let code = ("a.php", "<?php function boom() { throw new Exception(); }");
    let repo = TestRepo::with_files(&[code, ("tests/ATest.php", test), ("tests/BTest.php", other)]);
    for option in ["--stop-on-failure", "--log-junit own.xml"] {
        let execution = run(&repo, &format!("sh -c 'phpunit --bootstrap a.php {option} tests'"));
        assert_results(
            &execution,
            &[
                ("tests/ATest.php::testRaises", Errored),
                ("tests/ATest.php::testRows with data set \"two\"", Failed),
                ("tests/ATest.php::testRows with data set #0", Passed),
                ("tests/ATest.php::testSkips", Skipped),
                ("tests/BTest.php::testAny", Broken),
            ],
        );
        assert_frame(&execution, "tests/ATest.php::testRaises", "a.php:1");
    }
    assert!(repo.read("own.xml").contains("testRaises"));
    repo.write("a.php", "<?php function boom() { exit(0); }");
    assert_results(&run(&repo, "phpunit --bootstrap a.php tests"), &[("PHPUnit", Broken)]);
}
