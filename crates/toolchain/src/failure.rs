//! Guesses whether two reports are of one failure. No I/O.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::{Digest, pattern};

/// An exception with its message, or the message of a Go or Rust panic.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)^[\s#E]*(?:[\w.]+\.)?(?<kind>\w*(?:Error|Exception))\b(?:[: ].*)?$|^panic: (?<go>.*)|panicked at .*\n(?<rust>.*)",
    )
});
/// A stack frame's function or file, or a failing test's name.
static SITE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)File ".*", line \d+, in (\S+)|^\s+at (\S+) \(|panicked at (\S+?):|^(?:FAILED|FAIL:|ERROR:|--- FAIL:) (\S+)|^test (\S+) \.\.\. FAILED"#,
    )
});
/// A Go or Java frame's function. Generated ones are numbered, so it is steadied.
static FRAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^[ \t]*(\S+)\(.*\)\r?\n\s*\S+\.go:\d|^[ \t]*at ([^\s(]+)\("));
/// What differs between two runs of one failure: folders, ids, addresses, times and line numbers.
static VOLATILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:[\w.~-]*/)+|\b(?:0x)?[0-9a-fA-F-]*\d[0-9a-fA-F-]*\b|\d+"));

/// Different failures can share one, so it only says where to look for evidence.
pub fn fingerprint(report: &str) -> Digest {
    let named = |by: &'static Regex| {
        by.captures_iter(report).filter_map(|it| it.iter().skip(1).flatten().next())
    };
    let mut parts: BTreeSet<_> =
        ERROR.find_iter(report).chain(named(&FRAME)).map(|it| steady(it.as_str())).collect();
    parts.extend(named(&SITE).map(|site| site.as_str().to_owned()));
    if parts.is_empty() {
        parts.insert(steady(report));
    }
    Digest::of(parts)
}

/// The kinds of error that a text names.
pub fn causes(text: &str) -> BTreeSet<String> {
    let named = ERROR
        .captures_iter(text)
        .filter_map(|error| error.name("kind").or(error.name("go")).or(error.name("rust")));
    named.map(|cause| steady(cause.as_str().trim_end_matches(" [recovered]"))).collect()
}

/// Whether a test's `output` names errors, and none that was reported. A failed assertion may
/// stand for any of them.
pub fn is_another_failure(report: &str, output: &str) -> bool {
    let (reported, seen) = (causes(report), causes(output));
    let is_assertion = |cause: &String| cause.to_lowercase().contains("assert");
    !reported.is_empty()
        && !seen.is_empty()
        && reported.is_disjoint(&seen)
        && !seen.iter().any(is_assertion)
}

fn steady(text: &str) -> String {
    VOLATILE.replace_all(text, "").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traceback(folder: &str, line: u32, function: &str, error: &str) -> String {
        format!(
            "request {line}\nTraceback (most recent call last):\n  File \"{folder}/stats.py\", line {line}, in {function}\n{error}\n"
        )
    }

    #[test]
    fn folders_lines_and_ids_do_not_tell_failures_apart_but_the_error_and_its_site_do() {
        let first = fingerprint(&traceback("/srv/a1", 3, "mean", "KeyError: 'user 5f3a9c'"));
        assert_eq!(
            first,
            fingerprint(&traceback("/home/b", 47, "mean", "KeyError: 'user 77e0b1'"))
        );
        assert_ne!(
            first,
            fingerprint(&traceback("/srv/a1", 3, "median", "KeyError: 'user 5f3a9c'"))
        );
        assert_ne!(
            first,
            fingerprint(&traceback("/srv/a1", 3, "mean", "TypeError: 'user 5f3a9c'"))
        );
        assert_ne!(fingerprint("The mean is wrong"), fingerprint("The median is wrong"));
    }

    #[test]
    fn go_and_java_frames_tell_failures_with_one_message_apart() {
        let go = |function: &str, n: u32| {
            format!(
                "panic: assignment to entry in nil map\n\ngoroutine {n} [running]:\nexample.com/shop/cart.(*Cart).{function}(0xc0000{n}, {{0x4b, 0x1}})\n\t/srv/{n}/cart.go:{n} +0x1d\nmain.main()\n\t/srv/{n}/main.go:9 +0x{n}\n"
            )
        };
        let java = |function: &str, n: u32| {
            format!(
                "java.lang.NullPointerException\n\tat shop.Cart.{function}(Cart.java:{n})\n\tat jdk.proxy2/jdk.proxy2.$Proxy{n}.run(Unknown Source)\n"
            )
        };
        for trace in [go, java] {
            assert_eq!(fingerprint(&trace("add", 12)), fingerprint(&trace("add", 47)));
            assert_ne!(fingerprint(&trace("add", 12)), fingerprint(&trace("remove", 12)));
        }
    }

    #[test]
    fn a_test_that_dies_of_another_error_does_not_show_the_reported_one() {
        let panic = |message: &str| format!("thread 'main' panicked at src/a.rs:1:2:\n{message}\n");
        assert!(is_another_failure(
            "ZeroDivisionError: division by zero",
            "E   AttributeError: no mean"
        ));
        assert!(is_another_failure(
            &panic("attempt to divide by zero"),
            &panic("not yet implemented")
        ));
        assert!(!is_another_failure(
            &panic("the len is 3 but the index is 7"),
            &panic("the len is 0 but the index is 0")
        ));
        assert!(!is_another_failure(
            "ZeroDivisionError: division by zero",
            "AssertionError: 1 != 0"
        ));
        assert!(!is_another_failure("The mean is wrong", "TypeError: no"));
    }
}
