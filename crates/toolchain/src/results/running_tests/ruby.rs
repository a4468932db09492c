use super::*;

const CODE: (&str, &str) = ("lib/a.rb", "def boom\n  raise \"n\\xff\"\nend\n");

#[test]
#[ignore = "needs RSpec"]
fn real_rspec_tells_assertions_errors_and_broken_hooks_apart() {
    let spec = "require 'a'
        RSpec.describe 'A' do
          it('fails') { expect(1).to eq 2 }
          it('passés') { expect(system('rspec', 'spec/inner.rb')).to be true }
          it('raises') { boom }
          it { expect(1).to eq 1 }
          xit('is off') {}
          context('before') { before { boom }; it('x') {} }
          context('after') { after { boom }; it('x') {} }
        end";
    let inner = ("spec/inner.rb", "RSpec.describe('B') { it('x') {} }");
    let repo = TestRepo::with_files(&[CODE, inner, ("spec/a_spec.rb", spec)]);
    let execution = run(&repo, "rspec --fail-fast");
    assert_results(
        &execution,
        &[
            ("spec/a_spec.rb::A [4]", Passed),
            ("spec/a_spec.rb::A after x", Broken),
            ("spec/a_spec.rb::A before x", Broken),
            ("spec/a_spec.rb::A fails", Failed),
            ("spec/a_spec.rb::A is off", Skipped),
            ("spec/a_spec.rb::A passés", Passed),
            ("spec/a_spec.rb::A raises", Errored),
        ],
    );
    assert_frame(&execution, "spec/a_spec.rb::A raises", "lib/a.rb:2");
    assert_results(
        &run(&repo, "rspec --dry-run spec/inner.rb"),
        &[("spec/inner.rb::B x", Skipped)],
    );
    repo.write("spec/a_spec.rb", "(");
    assert_results(&run(&repo, "rspec"), &[("spec/a_spec.rb", Broken)]);
}

#[test]
#[ignore = "needs minitest and Rake"]
fn real_minitest_is_named_through_rake() {
    let test = "require 'minitest/autorun'
        require 'a'
        class ATest < Minitest::Test
          parallelize_me!
          def test_fails; assert false; end
          def test_passes; assert true; end
          def test_raises; boom; end
          def test_skips; skip; end
        end
        describe('B') { before { boom }; it('x') {} }";
    let tasks = ("Rakefile", "require 'rake/testtask'\nRake::TestTask.new");
    let repo = TestRepo::with_files(&[CODE, tasks, ("test/test_a.rb", test)]);
    let execution = run(&repo, "rake test");
    assert_results(
        &execution,
        &[
            ("test/test_a.rb::ATest#test_fails", Failed),
            ("test/test_a.rb::ATest#test_passes", Passed),
            ("test/test_a.rb::ATest#test_raises", Errored),
            ("test/test_a.rb::ATest#test_skips", Skipped),
            ("test/test_a.rb::B#x", Broken),
        ],
    );
    assert_frame(&execution, "test/test_a.rb::ATest#test_raises", "lib/a.rb:2");
}

#[test]
#[ignore = "needs Bundler"]
fn real_bundler_finds_the_users_gems_and_groups() {
    let gemfile = "gem 'mine'\ngem 'absent', group: :docs, platforms: :jruby\n";
    let repo = TestRepo::with_files(&[("Gemfile", gemfile)]);
    let store = repo.home().join(".gem/ruby/9.9.0");
    let spec = "Gem::Specification.new { |s| s.name = 'mine'; s.version = '1'; s.summary = 'x'; s.authors = ['x'] }";
    repo.write(store.join("specifications/mine-1.gemspec"), spec)
        .write(store.join("gems/mine-1/lib/mine.rb"), "puts 'loaded'")
        .write(".bundle/config", "---\nBUNDLE_WITHOUT: \"docs\"\n");
    let execution = run(&repo, "bundle exec ruby -rmine -e 'p Bundler.settings[:without]'");
    assert!(execution.output.trim_end().ends_with("loaded\n[:docs]"), "{}", execution.output);
}
