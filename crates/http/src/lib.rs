//! The HTTP rules that the model and forge clients share: which proxy to use, and how long to wait.

mod proxy;
mod retry;

pub use crate::proxy::{ProxySettings, UnusableProxy, is_loopback};
pub use crate::retry::retry_after;
