//! Figures, printed as they are measured.

use std::{fmt::Display, time::Duration};

pub(crate) fn heading(title: &str, columns: &[&str]) {
    println!("\n### {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub(crate) fn start(title: &str) {
    heading(title, &["Figure", "Measured", "Target"]);
}

pub(crate) fn row(figure: &str, measured: impl Display) {
    println!("| {figure} | {measured} | |");
}

/// `unit` follows both numbers.
pub(crate) fn at_most(figure: &str, measured: f64, target: f64, unit: &str) {
    judged(figure, &(digits(measured) + unit), &format!("at most {target}{unit}"), measured <= target);
}

pub(crate) fn judged(figure: &str, measured: &str, target: &str, is_met: bool) {
    println!("| {figure} | {measured} | {target}{} |", if is_met { "" } else { ": **missed**" });
}

/// Three of them.
pub(crate) fn digits(value: f64) -> String {
    let decimals = [10.0, 100.0].iter().filter(|bound| value.abs() < **bound && value != 0.0).count();
    format!("{value:.decimals$}")
}

pub(crate) fn millis(time: Duration) -> String {
    digits(time.as_secs_f64() * 1e3) + " ms"
}

pub(crate) fn seconds(time: Duration) -> String {
    digits(time.as_secs_f64()) + " s"
}

/// The time that `percent` of them do not exceed.
pub(crate) fn percentile(times: &mut [Duration], percent: usize) -> Duration {
    times.sort();
    times.get((times.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or_default()
}
