//! Recognises and masks credentials and secret files.
//!
//! Masking leans to hiding, and findings lean to silence: [`Masker`] hides whatever may be a
//! credential, and [`find_credentials`] gives only what very likely is one.

mod assignment;
mod command_line;
mod credential;
#[cfg(test)]
mod fuzz;
mod kubernetes;
mod mask;
mod names;
mod nearby;
mod private_key;
mod redaction;
mod secret_file;
mod shapes;
mod url_password;
mod values;

pub use crate::redaction::Redaction;
pub use credential::{Credential, CredentialKind, find_credentials};
pub use mask::{LaterSecrets, Masker, contains_mask, count_masks};
pub use names::is_credential_variable;
pub use secret_file::{is_secret_file, mask_secret_file, may_hold_login};
