//! What a pair, or a key with no pair, can be reported as.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Write,
    DryRun,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    Starting,
    Syncing,
    /// One of the two clusters cannot be read, for this reason.
    Unreachable(String),
    /// The two clusters are not the ones that belong together (rule 8), for this reason.
    Held(String),
}

impl State {
    pub(crate) const NAMES: [&str; 8] =
        ["starting", "syncing", "unreachable", "held", "standby", "paused", "asleep", "waking"];

    pub fn name(&self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Syncing => "syncing",
            Self::Unreachable(_) => "unreachable",
            Self::Held(_) => "held",
        }
    }

    pub(crate) fn reason(&self) -> Option<&str> {
        match self {
            Self::Unreachable(why) | Self::Held(why) => Some(why),
            Self::Starting | Self::Syncing => None,
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason() {
            Some(why) => write!(f, "{}: {why}", self.name()),
            None => f.write_str(self.name()),
        }
    }
}

/// A key that has copies in super, and no pair in the config.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Unpaired {
    #[serde(rename = "super")]
    pub super_name: String,
    pub key: String,
    pub namespaces: usize,
    /// What an operator can do about it.
    pub advice: String,
}
