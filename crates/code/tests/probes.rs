//! The crashing, disarmed and inert forms of a program, as its grammar and its compiler see them.

#![allow(clippy::unwrap_used, clippy::panic)]

use std::process::Command;

use shepherd_code::crash::{self, MESSAGE, Probe};
use shepherd_code::inert;
use shepherd_code::syntax::Language;
use shepherd_repo::{Change, Edit, RepoPath, Repository, Snapshot};
use shepherd_testkit::repo::TestRepo;

/// It prints `done`. Each line with the word `HERE` runs, or declares something that is used.
struct Program {
    file: &'static str,
    source: &'static str,
    /// Builds it under the strictest usual settings, and runs it.
    command: &'static str,
}

/// Lines that could end a comment, or have an effect inside one.
const HOSTILE: &str = "a */ b /* c \\\n\\u000a ?> d\n=end\n";

const C: Program = Program {
    file: "a.c",
    source: r#"#define _GNU_SOURCE
#include <stdio.h>
#define API(type) type
#define LIMIT 3 /* HERE */
#define each(a) for (a = 0; a < LIMIT; a++)
static API(int) sum(void)
{
    int a, all = 0; /* HERE */
    each(a) { all += a * LIMIT; } /* HERE */
    return all;
}
int main(void) { return sum() < 0 || puts("done") < 0; }
"#,
    command: "cc -std=c89 -pedantic -Wall -Wextra -Wredundant-decls -Werror a.c && ./a.out",
};

const CPP: Program = Program {
    file: "a.cc",
    source: r#"#include <cstdio>
namespace n {
#define N_CONSTEXPR constexpr
N_CONSTEXPR int twice(int a) { return 2 * a; } // HERE
static_assert(twice(1) == 2, "");
template <class T> struct Box {
  explicit Box(T a) : a_(a) {} // HERE
  T get() const noexcept { return [this] { return a_; }(); } // HERE
  T a_;
};
int tried(int a) try { return twice(a); } catch (...) { return 0; } // HERE
}
int main(int count, char **) { return n::tried(n::Box<int>(count).get()) < 0 || puts("done") < 0; }
"#,
    command: "c++ -std=c++17 -pedantic -Wall -Wextra -Werror a.cc && ./a.out",
};

const JAVA: Program = Program {
    file: "A.java",
    source: r#"public class A {
    static final int LIMIT = 3; // HERE
    static { System.out.print(""); } // HERE
    final int a;
    A() { this(LIMIT); } // HERE
    A(int a) { this.a = a; } // HERE
    int get() {
        java.util.function.IntSupplier inner = () -> {
            return a; // HERE
        };
        return inner.getAsInt(); // HERE
    }
    public static void main(String[] all) { new A().get(); System.out.println("done"); }
}
"#,
    command: "javac -Xlint:all -Werror A.java && java A",
};

const KOTLIN: Program = Program {
    file: "a.kt",
    source: r#"const val LIMIT = 3 // HERE
class A(val a: Int) {
    init { require(a > 0) } // HERE
    constructor() : this(1) { print("") } // HERE
    val twice: Int
        get() = a * 2 // HERE
    fun maker() = { twice } // HERE
    fun sum(): Int {
        return listOf(LIMIT).map { b ->
            b + maker()() // HERE
        }.sum()
    }
}
fun main() { A().sum(); println("done") }
"#,
    command: "kotlinc -Werror a.kt -d out && kotlin -cp out AKt",
};

const CSHARP: Program = Program {
    file: "a.cs",
    source: r#"using System.Threading.Tasks;
class A {
    const int Limit = 3; // HERE
    int a;
    A() => a = Limit; // HERE
    int Twice => a * 2; // HERE
    int Own { get => a; set => a = value; } // HERE
    void Set() => Own = Twice; // HERE
    async Task Wait() => await Task.Yield(); // HERE
    async Task<int> Get() => await Task.FromResult(Own); // HERE
    int Run() { Set(); Wait().Wait(); return Get().Result; } // HERE
    static void Main() { new A().Run(); System.Console.WriteLine("done"); }
}
"#,
    command: "mcs -warnaserror a.cs && mono a.exe",
};

const RUBY: Program = Program {
    file: "a.rb",
    source: r#"# frozen_string_literal: true
LIMIT = 3 # HERE
class A
  def short = LIMIT # HERE
  def self.sum(all)
    all.sum do |a|
      a + new.short # HERE
    end
  rescue StandardError
    0
  end
end
A.sum(%w[
  a
].map(&:size))
puts <<~TEXT
  done
TEXT
"#,
    command: "ruby a.rb",
};

const PHP: Program = Program {
    file: "a.php",
    source: r#"<?php
declare(strict_types=1);
namespace N;
class A {
    const LIMIT = 3; // HERE
    static function sum(): int {
        try { return array_sum(array_map(fn ($a) => $a, [self::LIMIT])); } // HERE
        catch (\Exception $e) { return 0; }
    }
}
A::sum();
?>
done
"#,
    command: "php a.php",
};

impl Program {
    /// Each form's text, and whether it should crash.
    fn forms(&self) -> Vec<(String, bool)> {
        let repo = TestRepo::with_files(&[(self.file, self.source)]);
        let repository = Repository::discover(repo.root(), &repo.environment()).unwrap();
        let (whole, path) =
            (repository.working_snapshot().unwrap().0, RepoPath::parse(self.file).unwrap());
        let text = |files: &Snapshot| {
            String::from_utf8(files.read(&path).unwrap().unwrap().to_vec()).unwrap()
        };
        let mut forms = Vec::new();
        let marked = (1..).zip(self.source.lines()).filter(|(_, line)| line.contains("HERE"));
        let marked: Vec<u32> = marked.map(|(number, _)| number).collect();
        for lines in marked.iter().map(std::slice::from_ref).chain([&marked[..]]) {
            let probe = crash::of_lines(&whole, [(&path, lines.iter().copied().collect())]);
            let Probe::Crashing(files) = probe.unwrap() else { panic!("{}: {lines:?}", self.file) };
            forms.push((text(&files), true));
            if lines == marked {
                forms.push((text(&crash::disarmed(&whole, &files).unwrap()), false));
            }
        }
        let grown = self.source.replace('\n', &format!("\n{HOSTILE}"));
        let grown = whole.edited([Edit::Write(path.clone(), grown.into_bytes())]).unwrap();
        let inert = inert::additions(&Change::between(&whole, &grown).unwrap()).unwrap().unwrap();
        forms.push((text(&inert), false));
        forms
    }

    fn behaves(&self) {
        for (text, crashes) in self.forms() {
            let repo = TestRepo::with_files(&[(self.file, &text)]);
            let mut shell = Command::new("sh");
            shell.args(["-c", self.command]).current_dir(repo.root()).env_clear();
            let output = shell.envs(repo.environment()).output().unwrap();
            let printed = String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat())
                .into_owned();
            assert_eq!(output.status.success(), !crashes, "{text}\n{printed}");
            assert_eq!(printed.contains(MESSAGE), crashes, "{text}\n{printed}");
            assert!(crashes || output.stdout == b"done\n", "{text}\n{printed}");
        }
    }
}

#[test]
fn every_form_of_a_program_still_parses() {
    for program in [C, CPP, JAVA, KOTLIN, CSHARP, RUBY, PHP] {
        let language = Language::of(program.file).unwrap();
        for (text, crashes) in program.forms() {
            assert!(!language.parse(&text).unwrap().is_broken(), "{text}");
            assert!(
                !text.contains(MESSAGE) && (!crashes || text.contains("crashed on ")),
                "{text}"
            );
        }
    }
}

#[test]
#[ignore = "needs cc and c++"]
fn real_c_and_cpp_crash_only_when_armed() {
    C.behaves();
    CPP.behaves();
}

#[test]
#[ignore = "needs a JDK"]
fn real_java_crashes_only_when_armed() {
    JAVA.behaves();
}

#[test]
#[ignore = "needs kotlinc"]
fn real_kotlin_crashes_only_when_armed() {
    KOTLIN.behaves();
}

#[test]
#[ignore = "needs Mono"]
fn real_csharp_crashes_only_when_armed() {
    CSHARP.behaves();
}

#[test]
#[ignore = "needs Ruby 3"]
fn real_ruby_crashes_only_when_armed() {
    RUBY.behaves();
}

#[test]
#[ignore = "needs PHP"]
fn real_php_crashes_only_when_armed() {
    PHP.behaves();
}
