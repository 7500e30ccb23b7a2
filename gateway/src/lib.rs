//! What tenants call: their API servers the kubelet API and resource metrics, and their pods DNS.

pub mod dns;
mod endpoint;
mod kubelet;
mod pods;
mod usage;

pub use crate::endpoint::{Endpoint, Error as EndpointError};
