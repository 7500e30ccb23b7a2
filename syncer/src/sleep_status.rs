//! What a pair that may sleep says of that.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct SleepStatus {
    /// While it is awake: what keeps it so, in one word.
    pub kept_awake_by: Option<String>,
    /// More about that, or about a sleep or a wake that does not end.
    pub detail: Option<String>,
    /// When it will have been idle for long enough. Only then is it asked what is under way.
    pub sleeps_at: Option<Timestamp>,
    pub asleep_since: Option<Timestamp>,
    /// When it wakes by itself, or since when it has been asked to.
    pub wakes_at: Option<Timestamp>,
    pub wakes_for: Option<String>,
    pub last_wake_at: Option<Timestamp>,
    pub last_wake_cause: Option<String>,
    /// From its cause until the API server was ready.
    pub last_wake_seconds: Option<f64>,
}
