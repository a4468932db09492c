//! Properties of adding the hook: it goes in as one piece, where the agents look, and only once.

use shepherd_fuzz::{Inputs, parts, target};

use super::{COMMAND, with_hook};

target!(
    fuzz_hook_settings,
    |input| {
        let [text] = parts(input);
        let Ok(Some(merged)) = with_hook(&text) else { return };
        assert_eq!(with_hook(&merged), Ok(None), "{merged}");
        assert!(merged.contains(COMMAND));
        if !text.trim_start_matches('\u{feff}').trim().is_empty() {
            let same = text.bytes().zip(merged.bytes()).take_while(|(old, new)| old == new).count();
            assert!(merged.as_bytes().ends_with(&text.as_bytes()[same..]), "{merged}");
        }
    },
    Inputs {
        seeds: &[
            "",
            "{ }",
            "\u{feff}{\r\n\t\"é\": 1.50e3\r\n}\r\n",
            "{\"hooks\": 1, \"hooks\": {}}",
            "{\"hooks\":{\"Stop\":[]},\"a\":[]}",
            "{\n \"hooks\": {\n  \"Stop\": [{\"hooks\": [{\"command\": \"make\"}]}, 1]\n }\n}",
        ],
        words: &[
            "{",
            "}",
            "[",
            "]",
            ",",
            "\"hooks\":",
            "\"Stop\":",
            "null",
            " ",
            "\n",
            "\r\n",
            "é"
        ],
    }
);
