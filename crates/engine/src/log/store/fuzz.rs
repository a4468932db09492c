//! Properties of reading a record: damage costs only the lines that it touches.

use shepherd_fuzz::{Inputs, parts, target};

use super::{Summary, parse};
use crate::base::entry::{Entry, Line};

target!(
    fuzz_record,
    |input| {
        let [text, damage] = parts(input);
        let line = Line { ms: 1, entry: Entry::Note { text } };
        let json = serde_json::to_string(&line).unwrap();
        let lines = parse(format!("{json}\n{damage}\n{json}\n").as_bytes());
        assert_eq!((lines.first(), lines.last()), (Some(&line), Some(&line)));
        assert!(lines.len() >= 2);
        crate::log::timestamp(Summary::of(&lines).start.at);
    },
    Inputs {
        seeds: &[
            "a\nb\x1f{\"ms\":0,\"type\":\"note\",\"te",
            "\x1f{\"ms\":0,\"type\":\"started\",\"id\":\"\",\"at\":18446744073709551615,\"version\":\"\",\"recipe\":\"\",\"subject\":\"\"}",
        ],
        words: &["\x1f", "\n", "\r", "{", "}", "\"", "\\", "-1", "null", "é", "\0"],
    }
);
