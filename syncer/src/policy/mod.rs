//! Pure guards: what a tenant may not send down.

pub(crate) mod addresses;
pub(crate) mod devices;
pub(crate) mod quota;

/// The most values that one message names.
const NAMED: usize = 5;

/// Ends "Its copy goes without …".
pub(crate) fn withheld(what: &str, values: &[String], setting: &str) -> String {
    let more = if values.len() > NAMED { " and more" } else { "" };
    let named = values[..values.len().min(NAMED)].join(", ");
    format!("{what} {named}{more}; the pair's setting allow.{setting} would allow that")
}
