//! What a source file is. The review, the scans, the guard and stamp's gates all take their notion
//! of a function, a test, a skip or a suppression from here.

pub mod abridge;
pub mod calls;
pub mod cause;
pub mod chunk;
pub mod crash;
pub mod credentials;
pub mod imports;
pub mod inert;
pub mod instructions;
pub mod interface;
pub mod languages;
pub mod lockfile;
pub mod mutants;
pub mod names;
pub mod notebook;
pub mod outline;
pub mod pairing;
pub mod paths;
pub mod prose;
pub mod quote;
pub mod references;
pub mod risk;
pub mod scope;
pub mod shell;
pub mod skip;
pub mod sources;
pub mod suite;
pub mod suppressions;
pub mod syntax;
pub mod tags;
pub mod test_files;
mod versions;
mod weakened;

pub use crate::paths::{is_docs, is_instructions, is_test, is_workflow};
pub use crate::suite::Certainty;
pub use crate::versions::{Versions, has_word, identifiers, is_code, is_name, new_text, text_of};
pub use crate::weakened::{Weakened, Weakening, weakened_tests};
