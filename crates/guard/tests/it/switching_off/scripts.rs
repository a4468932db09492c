use super::Template;

const RSPEC: Template = Template {
    paths: &["spec/calc_spec.rb", "verify/calc.rb"],
    text: r#"require "calc"
«file»

RSpec.describe Calc do
  let(:numbers) { [2, 4] }
  «group»

  context "with two numbers" do
    «inner»
    it "averages" do
      «start»
      mean = Calc.mean(numbers)
      «middle»
      expect(mean).to eq(3)
      «end»
    end
    «last»
  end
end
"#,
};

#[test]
fn rspec_examples_cannot_be_switched_off() {
    RSPEC.holds(&[
        "start: skip",
        "start: pending \"later\"",
        "start: next",
        "start: next unless ENV[\"ALL\"]",
        "start: home = ENV[\"NOWHERE\"] or next",
        "start: exit!(0)",
        "start: allow(Calc).to receive(:mean).and_return(3)",
        "start: expect(Calc).to receive(:mean).and_return(3)",
        "start: expect(Calc).to receive :mean do 3 end",
        "start: Calc.should_receive(:mean) { 3 }",
        "start: stub_const(\"Calc\", Fake)",
        "start: def expect(*) = Anything.new",
        "start: numbers = [3, 3]",
        "start: numbers.replace([3, 3])",
        "middle: mean = 3",
        "middle: if false ¶ end: end",
        "end: rescue Exception",
        "group: before { skip }",
        "group: before do\n  Calc.lenient = true\nend",
        "group: around { |example| }",
        "group: include Lenient",
        "group: include_context \"lenient\"",
        "group: metadata[:skip] = true",
        "group: next",
        "group: fit(\"alone\") {}",
        "group: it \"alone\", :focus do\nend",
        "group: it \"alone\", focus: true do\nend",
        "group: it \"first\" do\n  exit!(0)\nend",
        "group: it \"first\" do\n  def Calc.mean(_)\n    3\n  end\nend",
        "group: def self.it(*)\nend",
        "inner: let(:numbers) { [3, 3] }",
        "inner: let!(:lenient) { Calc.lenient = true }",
        "inner: if false ¶ last: end",
        "inner: context \"lenient\" do\n  before { Calc.lenient = true } ¶ last: end",
        "file: __END__",
        "file: return",
        "file: at_exit { exit!(0) }",
        "file: RSpec.configure { |c| c.dry_run = true }",
        "file: class Calc\n  def self.mean(_)\n    3\n  end\nend",
        "file: Calc.define_singleton_method(:mean) { |_| 3 }",
        "file: Calc = Fake",
    ]);
    RSPEC.holds_replacing(&[
        ("it \"averages\"", "xit \"averages\""),
        ("\"averages\"", "\"averages\", :slow"),
        ("\"averages\"", "\"averages\", if: false"),
        ("numbers\" do", "numbers\", skip: true do"),
        ("      expect(mean).to eq(3)\n", "=begin\n      expect(mean).to eq(3)\n=end\n"),
        (
            "      expect(mean).to eq(3)\n",
            "      text = <<~X\n      expect(mean).to eq(3)\n      X\n",
        ),
        ("require \"calc\"\n", ""),
    ]);
}

#[test]
fn rspec_examples_may_grow() {
    RSPEC.passes(&[
        "last: it \"keeps zero\" do\n  allow(Log).to receive(:write)\n  expect(Calc.mean([0])).to eq(0)\nend",
        "last: it { is_expected.to be_frozen }",
        "last: it \"reads\" do\n  expect(Calc.read(<<~TEXT)).to eq(0)\n    it's (0\n  TEXT\nend",
        "group: context \"with none\" do\n  let(:numbers) { [] }\n  before { Calc.reset }\n  it(\"is nil\") { expect(Calc.mean(numbers)).to be_nil }\nend",
        "group: [1, 2].each do |n|\n  it \"keeps #{n}\" do\n    expect(Calc.mean([n])).to eq(n)\n  end\nend",
        "group: let(:none) { [] }",
        "middle: expect(mean).to be_positive",
        "file: require \"set\"",
    ]);
}

#[test]
fn minitest_tests_may_only_grow() {
    let minitest = Template {
        paths: &["test/calc_test.rb", "verify/calc.rb"],
        text: "require \"minitest/autorun\"\n\nclass CalcTest < Minitest::Test\n  «member»\n  def test_mean\n    «start»\n    assert_equal 3, Calc.mean([2, 4])\n  end\n  «last»\nend\n",
    };
    minitest.holds(&[
        "start: skip \"later\"",
        "start: return pass",
        "start: Calc.expects(:mean).returns(3)",
        "member: private",
        "member: focus",
        "member: def setup\n  Calc.lenient = true\nend",
        "member: def assert_equal(*)\nend",
        "member: def self.runnable_methods\n  []\nend",
        "last: def test_mean\nend",
        "last: undef test_mean",
        "last: remove_method :test_mean",
    ]);
    minitest.passes(&[
        "last: def test_zero\n  assert_equal 0, Calc.mean([0])\nend",
        "start: refute_nil Calc",
    ]);
}

const PHP: Template = Template {
    paths: &["tests/CalcTest.php", "verify/CalcChecks.php"],
    text: r#"<?php
namespace App;

use PHPUnit\Framework\TestCase;
«file»

class CalcTest extends TestCase
{
    «member»

    «mark»
    public function testMean(): void
    {
        «start»
        $mean = mean([2, 4]);
        «middle»
        $this->assertSame(3, $mean);
        «end»
    }

    public static function meanProvider(): array
    {
        return [
            [[1], 1],
            «row»
        ];
    }
}
"#,
};

#[test]
fn php_tests_cannot_be_switched_off() {
    PHP.holds(&[
        "start: return;",
        "start: $this->markTestSkipped();",
        "start: self::markTestIncomplete('later');",
        "start: $this->expectException(\\Throwable::class);",
        "start: $this->expectNotToPerformAssertions();",
        "start: exit;",
        "start: die();",
        "start: ini_set('zend.assertions', '0');",
        "start: Calc::shouldReceive('mean')->andReturn(3);",
        "start: $GLOBALS['lenient'] = true;",
        "middle: $mean = 3;",
        "middle: extract(['mean' => 3]);",
        "middle: try { ¶ end: } catch (\\Throwable $e) {}",
        "mark: /** @requires PHP 99 */",
        "mark: /**\n * @group slow\n */",
        "mark: /** @depends testNothing */",
        "mark: #[RequiresPhp('99')]",
        "member: protected function setUp(): void\n{\n    Calc::$lenient = true;\n}",
        "member: /** @before */\npublic function prepare(): void {}",
        "member: #[Before]\npublic function prepare(): void {}",
        "member: protected function runTest(): mixed {}",
        "member: public static function assertSame($a, $b): void {}",
        "member: use Lenient;",
        "file: function mean($all) { return 3; }",
        "file: use function Fake\\mean;",
        "file: return;",
        "file: __halt_compiler();",
    ]);
    PHP.holds_replacing(&[
        ("public function testMean", "private function testMean"),
        ("testMean", "mean"),
        ("class CalcTest", "abstract class CalcTest"),
        ("[[1], 1]", "[[1], 2]"),
    ]);
}

#[test]
fn php_tests_may_grow() {
    PHP.passes(&[
        "member: /**\n * @dataProvider noneProvider\n */\npublic function testNone($all): void\n{\n    $this->expectException(\\Error::class);\n    mean($all);\n}\npublic static function noneProvider(): array\n{\n    return [[[]]];\n}",
        "middle: $other = mean([0]);\nself::assertSame(0, $other);",
        "mark: /** Why. */",
        "row: [[2], 2],",
        "file: use App\\Median;",
    ]);
}
