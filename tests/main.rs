//! The built `sublet`, against real control planes, as a user who has only the documented
//! permissions.

#![cfg(test)]
#![expect(clippy::needless_pass_by_value, reason = "stories read better without `&json!`")]

mod absence;
mod addresses;
mod admission;
mod claim_ends;
mod deploy;
mod disasters;
mod dns;
mod drains;
mod errors;
mod faults;
mod fidelity;
mod fleet;
mod gateway;
mod guards;
mod harness;
mod hostile;
mod identity;
mod independence;
mod installing;
mod kinds;
mod layout;
mod listeners;
mod network;
mod nodes;
mod objects;
mod operating;
mod order;
mod patrol;
mod pod_ends;
mod pod_specs;
mod pod_updates;
mod program;
mod real_node;
mod released;
mod resource_metrics;
mod scheduling;
mod services;
mod sleep;
mod volumes;
mod walkthrough;
