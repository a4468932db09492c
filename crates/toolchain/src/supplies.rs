//! Makes the dependencies in the user's checkout serve a scratch tree.

pub mod copies;
pub mod environment;

use std::io;
use std::path::Path;

use shepherd_repo::Error;

pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { path: path.to_owned(), source }
}
