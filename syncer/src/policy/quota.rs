//! Whether a change to one of super's ResourceQuotas makes room.

use serde_json::Value;

use crate::plan::json::{entries, text};

/// A Kubernetes quantity, to the precision that a comparison needs.
pub fn quantity(text: &str) -> Option<f64> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(unit, n)| (unit, 1024_f64.powi(n)));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let mut units = binary.chain(decimal.map(|(unit, n)| (unit, 1000_f64.powi(n))));
    units.find_map(|(unit, factor)| Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * factor))
}

/// `new` is null if the quota was deleted.
pub(crate) fn is_freed(old: &Value, new: &Value) -> bool {
    let room = |quota: &Value, name: &str| {
        let amount = |field: &str| quantity(text(&quota["status"][field][name]));
        Some(amount("hard")? - amount("used").unwrap_or_default())
    };
    entries(&old["status"]["hard"]).any(|(name, _)| room(new, name).is_none_or(|now| Some(now) > room(old, name)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_more_room_counts_as_freed() {
        let quota = |hard: &str, used: &str| json!({"status": {"hard": {"memory": hard}, "used": {"memory": used}}});
        let before = quota("1Gi", "900M");
        for (after, freed) in [
            (quota("1Gi", "1G"), false),
            (quota("1024Mi", "9e8"), false),
            (quota("1Gi", "500m"), true),
            (quota("2G", "900M"), true),
            (Value::Null, true),
        ] {
            assert_eq!(is_freed(&before, &after), freed, "{after}");
        }
    }
}
