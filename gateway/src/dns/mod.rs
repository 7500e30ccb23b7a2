//! Cluster DNS for all tenants' pods.
