//! Pure guards: what a tenant may not send down.

pub(crate) mod addresses;
pub(crate) mod devices;
pub(crate) mod keys;
pub(crate) mod ledger;
pub(crate) mod limits;
pub(crate) mod patches;
pub(crate) mod placement;
pub(crate) mod quota;
pub(crate) mod routes;
pub(crate) mod selectors;
pub(crate) mod usage;

/// The most values that one message names.
const NAMED: usize = 5;

/// Ends "Its copy goes without …".
pub(crate) fn withheld(what: &str, values: &[String], setting: &str) -> String {
    let more = if values.len() > NAMED { " and more" } else { "" };
    let named = values[..values.len().min(NAMED)].join(", ");
    format!("{what} {named}{more}; the pair's setting allow.{setting} would allow that")
}
