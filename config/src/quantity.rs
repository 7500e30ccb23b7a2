use std::{fmt, str::FromStr};

use serde::Deserialize;

/// A Kubernetes quantity, such as `500m` or `2Gi`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Quantity {
    text: String,
    value: f64,
}

impl Quantity {
    /// Exact up to 8 TiB, and rounded the same way every time above that.
    #[expect(
        clippy::cast_possible_truncation,
        reason = "the cap leaves room to add up any number of them"
    )]
    pub fn thousandths(&self) -> i128 {
        (self.value.min(1e24) * 1000.0).round() as i128
    }

    pub fn value(&self) -> f64 {
        self.value
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
            .into_iter()
            .zip(1..)
            .map(|(unit, n)| (unit, 1024_f64.powi(n)));
        let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
        let mut units = binary.chain(decimal.map(|(unit, n)| (unit, 1000_f64.powi(n))));
        let value = units.find_map(|(unit, factor)| {
            Some(text.strip_suffix(unit)?.parse::<f64>().ok()? * factor)
        });
        let value = value.filter(|value| *value >= 0.0 && value.is_finite());
        let value = value
            .ok_or_else(|| format!("{text:?} is no quantity; expected one like 20, 500m or 2Gi"))?;
        Ok(Self { text: text.into(), value })
    }
}

impl TryFrom<String> for Quantity {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{PortRange, parse_duration};

    /// A quantity, a range of ports or a duration. What is taken reads the same when it is shown.
    #[test]
    fn fuzz_config_value() {
        bolero::check!(name = "config_value").with_iterations(0).for_each(|bytes: &[u8]| {
            let Ok(text) = str::from_utf8(bytes) else { return };
            if let Ok(quantity) = text.parse::<Quantity>() {
                assert!(quantity.thousandths() >= 0);
                assert_eq!(quantity.to_string().parse(), Ok(quantity));
            }
            if let Ok(range) = PortRange::try_from(text.to_owned()) {
                assert_eq!(range.to_string().try_into(), Ok(range));
            }
            if let Ok(duration) = parse_duration(text) {
                assert!(duration.is_zero() || !text.starts_with('-'), "{duration:?}");
            }
        });
    }
}
