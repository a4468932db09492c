//! Recognises and masks credentials and secret files.
//!
//! Everything here is a linear scan over constant tables, so nothing is compiled at start-up.

mod assignment;
mod credential;
#[cfg(test)]
mod fuzz;
mod mask;
mod names;
mod private_key;
mod redaction;
mod secret_file;
mod shapes;
mod url_password;

pub use crate::redaction::Redaction;
pub use credential::{Credential, CredentialKind, find_credentials};
pub use mask::{Masker, contains_mask, count_masks};
pub use names::is_credential_variable;
pub use secret_file::{is_secret_file, mask_secret_file};
