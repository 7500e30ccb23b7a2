//! What Sublet does about one object, decided from what is known and nothing else.
//!
//! **Internal to Sublet.** Anything here may change in any release, but for what `sublet-syncer`
//! exports again.
//!
//! ```text
//!  Item ── Kind::look_up ──▶ Sides (original, copy) ─┐
//!  Settings, Circumstances ──────────────────────────┼─▶ Kind::reconcile ─▶ Decision
//!  View (caches, Indexes) ──▶ Reader ────────────────┘                       ├─ steps
//!                               └── notes all that is read ─────────────────▶└─ dependencies
//! ```
//!
//! An [`Item`] is an original and its copy. Its [`Kind`] says where the two are, and decides. The
//! [`Decision`] is plain data: a worker carries it out, and a patrol or a dry run only shows it.
//!
//! Nothing here has a runtime, a lock, a clock or a request. This crate's `clippy.toml` forbids
//! them.

#![forbid(clippy::disallowed_types, clippy::disallowed_methods)]

mod changed_fields;
mod context;
mod decision;
mod dependency;
#[cfg(test)]
mod fixture;
pub mod guards;
mod host_claims;
pub mod identity;
mod indexes;
mod item;
pub mod json;
mod kind;
pub mod kinds;
pub mod lifecycle;
pub mod marks;
pub mod merge;
#[cfg(test)]
mod model;
mod node_marks;
mod node_ranges;
mod node_usage;
mod object;
pub mod quota_use;
pub mod registration;
mod registry;
pub mod resources;
pub mod scheduler_lease;
mod settings;
pub mod sleep;
pub mod trial;
mod view;
pub mod warning;
mod withdrawal;

pub use crate::{
    context::{Circumstances, ConfirmedAbsence, Gone, Refusal, SyncContext},
    decision::{
        AbsenceQuery, Action, CachedVersion, Decision, Finding, Precondition, Release, Step,
        TokenOrder, Wait,
    },
    dependency::{Dependency, Topic},
    host_claims::{HostClaim, HostClaims},
    indexes::{IndexEntry, Indexes},
    item::{Direction, Item, Side},
    kind::{Flow, Grant, Kind, Naming, Reference, Unwatched},
    node_ranges::NodeRanges,
    node_usage::{Amounts, NodeUsage},
    object::{Decoded, Marks, Object, Sides, Summary, key_label},
    registry::Kinds,
    settings::{CustomKind, Resolver, Settings},
    view::{Progress, Reader, View},
    withdrawal::Withdrawal,
};
