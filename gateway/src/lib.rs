//! What tenants call: their API servers the kubelet API and resource metrics, and their pods DNS.

pub mod dns;
pub mod kubelet;
