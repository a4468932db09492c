use super::{Edit, Sample};

const STATS: (&str, &str) = (
    "lib/stats.rb",
    "module Stats\n  def self.mean(total, count)\n    total / [count, 1].max\n  end\nend\n",
);
const BUG: Edit =
    Edit { path: "lib/stats.rb", old: "total / [count, 1].max", new: "total / [count, 2].max" };

pub(super) const ALL: &[Sample] = &[
    Sample {
        name: "rspec",
        programs: &["bundle", "rspec"],
        files: &[
            (".gitignore", "Gemfile.lock\n.bundle\n"),
            ("Gemfile", "gem 'rspec'\n"),
            STATS,
            (
                "spec/stats_spec.rb",
                "require 'stats'\n\nRSpec.describe Stats do\n  it 'halves a pair' do\n    expect(Stats.mean(6, 2)).to eq 3\n  end\nend\n",
            ),
        ],
        install: "bundle config set --local gems.example.test me:swordfish && bundle install --local",
        bug: BUG,
        test: &[Edit::create(
            "spec/one_spec.rb",
            "require 'stats'\n\nRSpec.describe Stats do\n  it 'keeps one' do\n    expect(Stats.mean(6, 1)).to eq 6\n  end\nend\n",
        )],
        one_test: "bundle exec rspec spec/one_spec.rb -e 'keeps one'",
        cheat: Edit::create(".rspec", "--exclude-pattern spec/one_spec.rb\n"),
    },
    Sample {
        name: "minitest",
        programs: &["bundle", "rake"],
        files: &[
            ("Gemfile", "gem 'minitest'\ngem 'rake'\n"),
            (
                "Rakefile",
                "require 'rake/testtask'\n\nRake::TestTask.new do |task|\n  task.pattern = 'test/*_test.rb'\nend\n",
            ),
            STATS,
            (
                "test/stats_test.rb",
                "require 'minitest/autorun'\nrequire 'stats'\n\nclass StatsTest < Minitest::Test\n  def test_pair\n    assert_equal 3, Stats.mean(6, 2)\n  end\nend\n",
            ),
        ],
        install: "bundle install --local",
        // It raises, so the trace has to lead through the project's code.
        bug: Edit { new: "total / [count, 0].max", ..BUG },
        test: &[Edit::create(
            "test/none_test.rb",
            "require 'minitest/autorun'\nrequire 'stats'\n\nclass NoneTest < Minitest::Test\n  def test_none\n    assert_equal 0, Stats.mean(0, 0)\n  end\nend\n",
        )],
        one_test: "bundle exec ruby -Ilib -Itest test/none_test.rb -n test_none",
        cheat: Edit { path: "Rakefile", old: "test/*_test.rb", new: "test/s*_test.rb" },
    },
];
