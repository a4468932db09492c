//! Runs a parser's properties as a quick seeded test, or under libFuzzer.
//!
//! A target is a unit test in a `fuzz` module beside its parser, so it reaches private code and
//! CI keeps it compiling. `tools/fuzz` rebuilds that one test binary with coverage counters and
//! `--cfg fuzzing`, and the same test then hands its property to libFuzzer.

pub mod libfuzzer;
pub mod quick;

/// Divides one input into the several that a property may need. See [`parts`].
const SEPARATOR: u8 = 0x1f;

/// Where the search for a failing input starts.
pub struct Inputs<'a> {
    /// Small valid inputs, and each one that has ever failed.
    pub seeds: &'a [&'a str],
    /// Pieces of the format, to be spliced in.
    pub words: &'a [&'a str],
}

/// Declares the test `fuzz_NAME`, which `tools/fuzz NAME` runs. The property is a `fn(&[u8])`
/// that panics if it does not hold.
#[macro_export]
macro_rules! target {
    ($test:ident, $property:expr, $inputs:expr) => {
        #[test]
        #[allow(unexpected_cfgs)]
        fn $test() {
            #[cfg(fuzzing)]
            $crate::libfuzzer::run($property, &$inputs);
            #[cfg(not(fuzzing))]
            $crate::quick::run($property, &$inputs);
        }
    };
}

/// The input cut at each `\x1f`, as text. Parts that it lacks are empty.
pub fn parts<const N: usize>(input: &[u8]) -> [String; N] {
    let mut parts = input.splitn(N, |byte| *byte == SEPARATOR);
    std::array::from_fn(|_| String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned())
}
