//! What `cargo test` does with a target: its seeds, and a fixed series of mutations of them.

use std::panic::{catch_unwind, resume_unwind};

use fastrand::Rng;

use crate::Inputs;

const MUTANTS: usize = 500;
const MAX_MUTATIONS: usize = 6;

#[expect(clippy::print_stderr, reason = "a failed test must show its input")]
pub fn run(property: fn(&[u8]), inputs: &Inputs) {
    let mut random = Rng::with_seed(1);
    let seeds = inputs.seeds.iter().map(|seed| seed.as_bytes().to_vec());
    let mutants = seeds.clone().cycle().take(MUTANTS).map(|mut input| {
        for _ in 0..random.usize(1..=MAX_MUTATIONS) {
            mutate(&mut input, inputs.words, &mut random);
        }
        input
    });
    for input in seeds.chain(mutants) {
        if let Err(failure) = catch_unwind(|| property(&input)) {
            eprintln!("the input was \"{}\"", input.escape_ascii());
            resume_unwind(failure);
        }
    }
}

fn mutate(input: &mut Vec<u8>, words: &[&str], random: &mut Rng) {
    let start = random.usize(..=input.len());
    let span = start..input.len().min(start + random.usize(..24));
    let word = random.choice(words).map_or(Vec::new(), |word| word.as_bytes().to_vec());
    let line_start = input[..start].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1);
    let (replaced, new) = match random.u8(..6) {
        0 => (span, Vec::new()),
        1 => (span, word),
        2 => (start..start, word),
        3 => (line_start..line_start, word),
        4 => (start..start, vec![random.u8(..)]),
        _ => (line_start..line_start, input[line_start..span.end].to_vec()),
    };
    input.splice(replaced, new);
}
