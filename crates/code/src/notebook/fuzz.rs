//! Properties of a notebook's cells.

use shepherd_fuzz::{Inputs, parts, target};

use super::Notebook;
use super::tests::BOOK;

target!(
    fuzz_notebook,
    |input| {
        let [json, edited] = parts(input);
        let Some(book) = Notebook::parse("a.ipynb", &json) else { return };
        assert_eq!(book.by_line(str::to_owned).lines().count(), json.lines().count());
        let again = book.with_text(&book.text()).unwrap();
        assert_eq!(Notebook::parse("a.ipynb", &again).unwrap().text(), book.text());
        assert!(book.with_text(&edited).iter().all(|it| Notebook::parse("a.ipynb", it).is_some()));
    },
    Inputs {
        seeds: &[&format!("{BOOK}\x1f# %% cell 2: markdown\nx\n# %% cell new: code\n")],
        words: &["\\n", "\n", "\", \"", "\\r", "# %% cell 1: code\n", "[]", "é", "\\u2028"],
    }
);
