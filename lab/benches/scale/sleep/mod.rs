//! Tenants that sleep.

pub(crate) mod fleet;
pub(crate) mod real_node;
pub(crate) mod wakes;
