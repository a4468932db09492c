//! Says once what holds for several models.

/// Joins the notes that start with a model's name and differ in nothing else.
pub(super) fn joined_by_model(notes: &[String], is_model: impl Fn(&str) -> bool) -> Vec<String> {
    let mut groups: Vec<(Vec<&str>, &str)> = Vec::new();
    for note in notes {
        let Some((model, rest)) = note.split_once(' ').filter(|(first, _)| is_model(first)) else {
            groups.push((Vec::new(), note));
            continue;
        };
        match groups.iter_mut().find(|(models, said)| !models.is_empty() && *said == rest) {
            Some((models, _)) => models.push(model),
            None => groups.push((vec![model], rest)),
        }
    }
    let sentences = groups.into_iter().map(|(models, rest)| match models.as_slice() {
        [] => rest.to_owned(),
        [model] => format!("{model} {rest}"),
        [others @ .., last] => format!("each of {} and {last} {rest}", others.join(", ")),
    });
    sentences.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_notes_about_models_that_say_the_same_are_joined() {
        let notes = ["m1 is free", "a.py is free", "m1 is slow", "m2 is free", "m3 is free"];
        assert_eq!(
            joined_by_model(&notes.map(str::to_owned), |word| word.starts_with('m')),
            ["each of m1, m2 and m3 is free", "a.py is free", "m1 is slow"]
        );
    }
}
