//! Properties of reading `.gitattributes`.

use shepherd_fuzz::{Inputs, parts, target};

use super::attributes::Attributes;

target!(
    fuzz_attributes,
    |input| {
        let [text, path] = parts(input);
        let name = "linguist-vendored";
        assert!(Attributes::parse(&text).value(name, &path).is_none() || text.contains(name));
        let overruled = Attributes::parse(&format!("{text}\na.c -{name}"));
        assert_eq!(overruled.value(name, "a.c"), Some(false));
    },
    Inputs {
        seeds: &["lib/** text linguist-vendored\n\"a b\" linguist-vendored=false\x1flib/a.c"],
        words: &["*", "/", "[", "{", "\\", "\"", "\n", " ", "-", "linguist-vendored", "é"],
    }
);
