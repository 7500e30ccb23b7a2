//! Pure guards: what a tenant may not send down.

pub(crate) mod devices;
pub(crate) mod quota;
