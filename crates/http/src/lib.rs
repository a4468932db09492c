//! The HTTP rules that the clients share: which proxy to use, which certificates to trust, and how
//! long to wait.

mod proxy;
mod retry;
mod tls;
mod trust;

pub use crate::proxy::{ProxySettings, UnusableProxy, is_loopback};
pub use crate::retry::retry_after;
pub use crate::tls::connector;
