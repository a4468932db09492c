# frozen_string_literal: true

# Writes down each test of RSpec and minitest. It requires nothing, since a gem that is loaded
# before Bundler starts may be another version than the project's.
module ShepherdHook
  REPORTS = ENV.fetch('SHEPHERD_TEST_REPORTS', nil) #: String?
  TREE = "#{ENV.fetch('SHEPHERD_TEST_TREE', Dir.pwd)}/" #: String
  START = Dir.pwd #: String
  # Tests may replace File.open and its like.
  APPEND = File.method(:open) #: Method

  class << self
    # With no outcome, the test is about to start.
    #: (String, String?, ?Array[Exception]) -> void
    def write(name, outcome, errors = [])
      # A runner that a test starts must not add its own.
      ENV.delete('SHEPHERD_TEST_REPORTS')
      detail = errors.flat_map { |error| ["#{error.class}: #{error.message}".b, *error.backtrace&.map(&:b)] }
      fields = { name: name, outcome: outcome, detail: detail.join("\n") }.map { |key, it| %("#{key}":#{json(it)}) }
      line = %({"process":#{Process.pid},#{fields.join(',')}}\n)
      APPEND.call("#{REPORTS}/tests.jsonl", 'ab') { |file| file.syswrite(line) }
    end

    # An object's address differs in every run.
    #: (String?, String) -> String
    def name_of(file, title)
      path = File.expand_path(file.to_s, START).delete_prefix(TREE)
      "#{path.b}::#{title.b.gsub(/0x\h{8,}/, '0x')}"
    end

    #: (Class, String) -> String
    def minitest_name(owner, method)
      file, = owner.instance_method(method).source_location
      # A spec's number moves when another is added above it.
      name_of(file, "#{owner.name}##{method.to_s.sub(/\Atest_\d{4}_/, '')}")
    end

    private

    #: (String?) -> String
    def json(text)
      return 'null' unless text

      escaped = text.b.gsub(/["\\\x00-\x1f]/) { |byte| format('\u%04x', byte.ord) }
      %("#{escaped}")
    end
  end

  # For RSpec::Core::Example.
  module Example
    #: () -> String
    def shepherd_name
      @shepherd_name ||= begin
        # RSpec words an example that has no title by its matcher, and only once that has run.
        number = "[#{id[/\d+(?=\]\z)/]}]" if metadata[:description_args].empty?
        ShepherdHook.name_of(metadata[:rerun_file_path], "#{metadata[:full_description]}#{number}")
      end
    end

    #: () -> Array[Exception]
    def shepherd_errors
      exception.respond_to?(:all_exceptions) ? exception.all_exceptions : [*exception]
    end

    #: () -> String
    def shepherd_outcome
      return execution_result.status == :passed && @shepherd_ran ? 'Passed' : 'Skipped' unless exception
      return 'Failed' if shepherd_errors.first.class.name.to_s.match?(/\ARSpec::.*Expectation|Assertion\z/)

      @shepherd_raised ? 'Errored' : 'Broken'
    end

    private

    #: () -> void
    def run_before_example
      super
      @shepherd_ran = true
    end

    #: () -> void
    def run_after_example
      @shepherd_raised = @shepherd_ran && exception
      super
    end
  end

  # For RSpec::Core::Reporter.
  module Reporter
    #: (untyped) -> void
    def example_started(example)
      ShepherdHook.write(example.shepherd_name, nil)
      super
    end

    #: (untyped) -> void
    def example_finished(example)
      ShepherdHook.write(example.shepherd_name, example.shepherd_outcome, example.shepherd_errors)
      super
    end

    #: (Exception, String) -> void
    def notify_non_example_exception(error, context)
      file = context[/while loading (.+)\.\z/, 1]
      ShepherdHook.write(file ? ShepherdHook.name_of(file, '').chomp('::') : context, 'Broken', [error])
      super
    end

    # An old failure must not keep the other tests from running.
    #: () -> bool
    def fail_fast_limit_met?
      false
    end
  end

  # For Minitest::Test. The mark is on the error, since the test may have run in another process.
  module Lifecycle
    #: () -> void
    def after_setup
      super
      @shepherd_ran = true
    end

    #: () -> void
    def before_teardown
      failure&.instance_variable_set(:@shepherd_in_body, true) if defined?(@shepherd_ran)
      super
    end
  end

  # For Minitest::CompositeReporter.
  module Composite
    #: (Class, String) -> void
    def prerecord(owner, method)
      name = ShepherdHook.minitest_name(owner, method)
      SHEPHERD_NAMES[[owner.name, method.to_s]] = name
      ShepherdHook.write(name, nil)
      super
    end

    #: (untyped) -> void
    def record(result)
      name = SHEPHERD_NAMES[[result.class_name, result.name.to_s]] if result.respond_to?(:class_name)
      ShepherdHook.write(name, shepherd_outcome(result), result.failures.map(&:error)) if name
      super
    end

    SHEPHERD_NAMES = {} # rubocop:disable Style/MutableConstant

    private

    #: (untyped) -> String
    def shepherd_outcome(result)
      return 'Passed' if result.passed?
      return 'Skipped' if result.skipped?
      return 'Failed' unless result.failure.is_a?(Minitest::UnexpectedError)

      result.failure.instance_variable_defined?(:@shepherd_in_body) ? 'Errored' : 'Broken'
    end
  end

  NAME = Module.instance_method(:name) #: UnboundMethod
  if REPORTS
    TracePoint.new(:end) do |point|
      case NAME.bind(point.self).call
      when 'RSpec::Core::Example' then point.self.prepend(Example)
      when 'RSpec::Core::Reporter' then point.self.prepend(Reporter)
      when 'Minitest::Test' then point.self.include(Lifecycle)
      when 'Minitest::CompositeReporter' then point.self.prepend(Composite)
      end
    end.enable
  end
end
