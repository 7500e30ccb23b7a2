//! What is special about each kind. [`Kind`] has the contract.
//!
//! To add a kind that is only copied, put a file into `plain/`, and its name into the list there.

pub mod claim;
mod custom;
mod data;
mod device;
mod drain;
#[cfg(test)]
mod fuzz;
mod generated;
mod ingress;
mod links;
mod mirror;
pub mod namespace;
mod network;
#[cfg(test)]
mod never_wider;
pub mod node;
mod plain;
pub mod pod;
mod public;
pub mod service;
mod shown;
pub mod token;

use sublet_config::Direction;

use crate::{CustomKind, Kind, Settings};

/// In the order in which a patrol looks at them, which puts what others need first.
pub(crate) fn all(claims: Kind, configured: Vec<Kind>) -> impl Iterator<Item = Kind> {
    let first = [
        node::KIND,
        public::DEFINITION,
        public::STORAGE_CLASS,
        public::PRIORITY_CLASS,
        public::RUNTIME_CLASS,
        public::INGRESS_CLASS,
        device::CLASS,
        namespace::KIND,
        node::CHOICE,
        data::CONFIG_MAP,
        data::SECRET,
        data::SERVICE_ACCOUNT,
        claims,
        claim::STAND_IN,
        network::POLICY,
        network::ISOLATION,
        service::KIND,
        service::ENDPOINTS,
        service::ENDPOINT_SLICE,
        service::API_ENDPOINTS,
        links::KIND,
        ingress::KIND,
        device::CLAIM,
    ];
    let last = [token::KIND, pod::KIND];
    first.into_iter().chain(plain::KINDS.iter().copied()).chain(configured).chain(last)
}

/// Those that a pair has only because its settings name them.
pub(crate) fn configured(settings: &Settings) -> Vec<Kind> {
    let of_custom = |kind: &CustomKind| match kind.config.direction {
        Direction::Down => custom::kind(kind),
        Direction::Up => public::custom(kind),
    };
    let shown = [shown::CONFIG_MAP, shown::SECRET].into_iter();
    let shown = shown.filter(|kind| settings.kinds.gives(&kind.in_super.kind));
    settings.custom.iter().map(of_custom).chain(shown).collect()
}
