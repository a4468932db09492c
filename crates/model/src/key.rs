//! Where a provider's key comes from, and how an expired one is replaced.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{Cancel, SetupError};

/// Runs an `apiKeyCommand`, and gives what it printed or why it failed.
pub type KeyCommandRunner = Arc<dyn Fn(&str, &Cancel) -> Result<String, String> + Send + Sync>;

/// For this long, calls that were waiting for a command that failed share its failure.
const FAILURE_MEMORY: Duration = Duration::from_secs(2);
const MALFORMED: &str = "holds a character that no key has";

/// Not `Debug`, so that it cannot be printed by accident.
#[derive(Clone)]
pub(crate) enum KeySource {
    Variable {
        name: String,
        value: String,
    },
    /// `setting` is its path in the user's config.
    Command {
        setting: String,
        text: String,
    },
}

pub(crate) struct Key {
    source: KeySource,
    runner: Option<KeyCommandRunner>,
    /// The newest is last. Earlier ones are kept so that they stay masked.
    values: Mutex<Vec<String>>,
    /// When and why the command last failed.
    failure: Mutex<Option<(Instant, String)>>,
}

impl Key {
    pub(crate) fn new(
        source: KeySource,
        runner: Option<KeyCommandRunner>,
    ) -> Result<Self, SetupError> {
        let values = match &source {
            KeySource::Variable { name, value } if !is_well_formed(value) => {
                return Err(SetupError::invalid(name, MALFORMED, "copy the key again"));
            }
            KeySource::Variable { value, .. } => vec![value.clone()],
            KeySource::Command { .. } => Vec::new(),
        };
        Ok(Self { source, runner, values: Mutex::new(values), failure: Mutex::default() })
    }

    /// The variable or the setting that it comes from.
    pub(crate) fn origin(&self) -> &str {
        match &self.source {
            KeySource::Variable { name, .. } => name,
            KeySource::Command { setting, .. } => setting,
        }
    }

    pub(crate) fn is_from_command(&self) -> bool {
        matches!(self.source, KeySource::Command { .. })
    }

    /// The key to send. A command runs for the first one, and again if the newest is `refused`.
    /// Calls that were refused together wait for one run of it.
    pub(crate) fn get(&self, refused: Option<&str>, cancel: &Cancel) -> Result<String, String> {
        let mut values = self.values.lock();
        let newest = values.last().cloned();
        let KeySource::Command { text, .. } = &self.source else {
            return Ok(newest.unwrap_or_default());
        };
        if let Some(newest) = newest.filter(|newest| Some(newest.as_str()) != refused) {
            return Ok(newest);
        }
        let run = self.runner.as_ref().ok_or("no key command can be run here")?;
        let mut failure = self.failure.lock();
        if let Some((_, why)) = failure.as_ref().filter(|(when, _)| when.elapsed() < FAILURE_MEMORY)
        {
            return Err(why.clone());
        }
        let printed = run(text, cancel).map_err(|why| {
            let why = format!("the key command {why}");
            *failure = (!cancel.is_cancelled()).then(|| (Instant::now(), why.clone()));
            why
        })?;
        let value = printed.trim();
        if value.is_empty() || value.starts_with(['{', '"']) || !is_well_formed(value) {
            return Err("the key command must print the key and nothing else".to_owned());
        }
        values.push(value.to_owned());
        Ok(value.to_owned())
    }

    /// Every value that it has had.
    pub(crate) fn values(&self) -> Vec<String> {
        self.values.lock().clone()
    }
}

fn is_well_formed(key: &str) -> bool {
    key.bytes().all(|byte| byte.is_ascii_graphic())
}
