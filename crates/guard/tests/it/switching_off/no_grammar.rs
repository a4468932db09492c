use super::Template;

#[test]
fn swift_tests_may_only_grow() {
    let swift = Template {
        paths: &["Tests/CalcTests/CalcTests.swift"],
        text: "import XCTest\n\nfinal class CalcTests: XCTestCase {\n    «member»\n    func testMean() throws {\n        «start»\n        XCTAssertEqual(mean(2, 4), 3)\n        «end»\n    }\n}\n",
    };
    swift.holds(&[
        "start: throw XCTSkip()",
        "start: try XCTSkipIf(true)",
        "start: XCTExpectFailure()",
        "start: guard false else { return }",
        "start: #if false ¶ end: #endif",
        "start: /* /* */ ¶ end: // */",
        "member: override func invokeTest() {}",
        "member: private",
        "member: func mean(_ a: Int, _ b: Int) -> Int { 3 }",
    ]);
    swift.passes(&[
        "member: func testZero() {\n    XCTAssertEqual(mean(0, 0), 0)\n}",
        "start: let zero = mean(0, 0)\nXCTAssertEqual(zero, 0)",
    ]);
}

#[test]
fn elixir_tests_may_only_grow() {
    let elixir = Template {
        paths: &["test/calc_test.exs"],
        text: "defmodule CalcTest do\n  use ExUnit.Case\n  «member»\n  test \"mean\" do\n    «start»\n    assert Calc.mean([2, 4]) == 3\n    «end»\n  end\nend\n",
    };
    elixir.holds(&[
        "member: @tag :skip",
        "member: @moduletag :slow",
        "member: setup do\n  Calc.lenient()\nend",
        "member: alias Fake.Calc",
        "start: if false do ¶ end: end",
        "start: System.halt(0)",
    ]);
    elixir.passes(&[
        "member: test \"zero\" do\n  assert Calc.mean([0]) == 0\nend",
        "end: refute Calc.mean([])",
    ]);
}

#[test]
fn lua_tests_may_only_grow() {
    let lua = Template {
        paths: &["spec/calc_spec.lua"],
        text: "describe(\"calc\", function()\n  «member»\n  it(\"averages\", function()\n    «start»\n    assert.equal(3, calc.mean(2, 4))\n    «end»\n  end)\nend)\n",
    };
    lua.holds(&[
        "start: do return end",
        "start: pending(\"later\")",
        "start: --[[ ¶ end: --]]",
        "start: calc.mean = function() return 3 end",
        "member: local assert = anything",
        "member: before_each(function()\n  calc.lenient()\nend)",
    ]);
    lua.passes(&[
        "member: it(\"keeps zero\", function()\n  assert.equal(0, calc.mean(0, 0))\nend)",
    ]);
}

#[test]
fn shell_and_perl_tests_may_only_grow() {
    let bats = Template {
        paths: &["test/calc.bats"],
        text: "«file»\n@test \"mean\" {\n  «start»\n  run calc mean 2 4\n  «middle»\n  [ \"$output\" = 3 ]\n  «end»\n}\n",
    };
    bats.holds(&[
        "start: skip",
        "start: return 0",
        "start: set +e",
        "middle: output=3",
        "middle: : <<END ¶ end: END",
        "file: setup() {\n  PATH=fake\n}",
        "file: calc() {\n  echo 3\n}",
        "file: exit 0",
    ]);
    bats.passes(&["file: @test \"zero\" {\n  run calc mean 0 0\n  [ \"$output\" = 0 ]\n}"]);
    let perl = Template {
        paths: &["t/calc.t"],
        text: "use Test::More;\n«start»\nis(mean(2, 4), 3);\n«end»\ndone_testing;\n",
    };
    perl.holds(&[
        "start: plan skip_all => 'later';",
        "start: local $TODO = 'later';",
        "start: =pod ¶ end: =cut",
        "start: sub is {}",
    ]);
    perl.passes(&["end: is(mean(0, 0), 0);"]);
}

#[test]
fn indentation_and_strings_count_where_there_is_no_grammar() {
    let haskell = Template {
        paths: &["test/CalcSpec.hs"],
        text: "spec = do\n  it \"shows\" $ do\n    «start»\n    render 3 `shouldBe` \"a b\"\n    «end»\n  when slow $ do\n    big\n  small\n",
    };
    haskell.holds(&["start: pending", "start: {- ¶ end: -}"]);
    haskell.holds_replacing(&[("\"a b\"", "\"ab\""), ("  small", "    small")]);
}
