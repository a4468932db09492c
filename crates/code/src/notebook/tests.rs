use super::Notebook;

pub(super) const BOOK: &str = r#"{
 "cells": [
  {
   "cell_type": "code",
   "outputs": [{"text": ["PRINTED\n"], "ratio": 1.50}],
   "source": [
    "a = \"é\"\n",
    "plot(a)"
   ]
  },
  {
   "cell_type": "markdown",
   "source": "One\nTwo"
  }
 ],
 "nbformat": 4,
 "nbformat_minor": 5
}
"#;

fn book() -> Notebook<'static> {
    Notebook::parse("a.ipynb", BOOK).unwrap()
}

#[test]
fn cells_are_shown_on_the_lines_of_the_file_and_outputs_are_not() {
    let text = book().by_line(str::to_owned);
    let shown: Vec<_> = (1..).zip(text.lines()).filter(|(_, line)| !line.is_empty()).collect();
    let cells =
        [(4, "# %% cell code"), (7, "a = \"é\""), (8, "plot(a)"), (12, "# %% cell markdown")];
    assert_eq!(shown, [&cells[..], &[(13, "One\u{2028}Two")]].concat());
}

#[test]
fn an_edit_changes_only_the_source_of_its_cell() {
    let edited =
        book().with_text(&book().text().replace("plot(a)", "b = \"\\\\\"\nplot(b)")).unwrap();
    assert_eq!(
        edited,
        BOOK.replace("\"plot(a)\"", "\"b = \\\"\\\\\\\\\\\"\\n\",\n    \"plot(b)\"")
    );
}

#[test]
fn cells_can_be_added_and_removed_and_text_outside_one_is_refused() {
    let edited =
        book().with_text("# %% cell new: code\nx = 1\n# %% cell 2: markdown\nOne\n").unwrap();
    let text = Notebook::parse("a.ipynb", &edited).unwrap().text();
    assert_eq!(text, "# %% cell 1: code\nx = 1\n# %% cell 2: markdown\nOne\n");
    assert!(edited.contains("\"id\": ") && !edited.contains("PRINTED"));
    assert!(book().with_text("x = 1\n").unwrap_err().contains("# %% cell new: code"));
}

#[test]
fn a_notebook_that_could_be_read_two_ways_is_not_taken_for_one() {
    let twice = BOOK.replace("\"source\": \"One", "\"source\": \"\", \"source\": \"One");
    for json in [
        &twice,
        &BOOK.replace("é\\\"\\n", "é"),
        &BOOK.replace("Two", "# %% cell 1: code"),
        &BOOK[..40],
    ] {
        assert!(Notebook::parse("a.ipynb", json).is_none(), "{json}");
    }
    assert!(Notebook::parse("package.json", BOOK).is_none());
}
