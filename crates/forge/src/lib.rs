//! Pull requests, CI and issues on GitHub and Gitea.
//!
//! [`Sites`] turns a remote or a URL into a [`Repo`] and picks its [`Token`]. [`Forge`] does the
//! rest: it pages every list, waits out rate limits, and reads back a write whose reply was lost.
//! Whatever differs between forges sits behind the `Dialect` trait, and callers see it only as
//! [`Capabilities`].
//!
//! Text goes out as a [`Body`]. Outside text must pass through [`markup`] on its way into one.

mod actions;
mod anchors;
mod api;
mod body;
mod ci;
mod dialect;
mod discussion;
mod error;
mod forge;
mod gitea;
mod github;
mod issues;
mod locate;
pub mod markup;
mod posting_lock;
mod pull;
mod recent;
mod review;
mod signature;
mod watch;

pub use actions::{Job, Run};
pub use anchors::{Anchors, Lines};
pub use api::{Event, Options, WaitReason};
pub use body::{Body, MAX_BODY_CHARS, Text};
pub use ci::{Check, CheckState, Ci, CiVerdict, OwnChecks, OwnJob, Status, StatusState, Unread};
pub use dialect::Capabilities;
pub use discussion::{Comment, Posted, Review, ReviewState, Side, Thread, User};
pub use error::{Error, Result};
pub use forge::Forge;
pub use issues::{Issue, NewPull};
pub use locate::{
    Environment, ForgeConfig, Kind, LocateError, Repo, Site, Sites, TOKEN_VARIABLES, Target, Token,
};
pub use posting_lock::{HeldLock, LockAttempt, PostingLock};
pub use pull::{Access, Mergeability, Pull, PullSnapshot, PullState, Repository};
pub use recent::RecentPull;
pub use review::{Approval, InlineComment, NewReview, PostedReview};
pub use shepherd_http::ProxySettings;
pub use watch::Watch;
