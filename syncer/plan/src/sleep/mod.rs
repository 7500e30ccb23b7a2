//! Whether a tenant's controllers can be spared, and what in super would need them again.

mod footprint;
mod schedule;
mod under_way;

pub use self::{
    footprint::{Aspect, digests, token_deadline, trace},
    under_way::{Blocker, SURVEYED, Survey},
};
