//! The syncer's part in sleep: when a pair may, and when it must wake. `sublet-sleep` does the rest.

mod commands;
mod leftovers;
mod rhythm;
mod vigil;

pub use self::commands::{SleepError, put_to_sleep, wake};
pub(crate) use self::{leftovers::Leftovers, rhythm::Rhythm};
