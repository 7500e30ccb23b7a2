//! One tenant and its part of a super.

mod gateway;
mod group;
mod parts;
mod patrol;
mod sleep;

pub use self::{group::Group, parts::Pair};
