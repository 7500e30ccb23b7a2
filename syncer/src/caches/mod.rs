//! What a pair knows of its two clusters, and the live reads that can know better.

pub(crate) mod health;
mod live;
mod probe;
#[cfg(test)]
mod tests;
mod view;

pub(crate) use self::{live::LiveReader, probe::Extent, view::Caches};
