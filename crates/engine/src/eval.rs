//! Measures the review on bugs from a repository's own history.
//!
//! ```text
//! mine: fix -> its lines -> blame, and its own test where that runs -> case        (no model)
//! run:  case x configuration -> review of the culprit and of the fix -> judge -> score
//! ```

mod blame;
mod case;
mod fixes;
mod html;
mod judge;
mod lines;
mod measure;
mod mine;
mod proving;
mod results;
mod score;
mod statistics;
mod store;

pub use self::case::{Case, Loaded, load};
pub use self::html::to_html;
pub use self::judge::Judge;
pub use self::measure::{Evaluation, StartRun};
pub use self::mine::{Mined, Mining, mine};
pub use self::results::Results;
pub use self::score::COLUMNS;
pub use self::store::Store;
