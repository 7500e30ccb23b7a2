use std::time::Duration;

/// Internal to Sublet: a duration as Go and Kubernetes write it.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let parsed = text.parse::<kube::core::Duration>().ok().filter(|it| !it.is_negative());
    parsed.map(Duration::from).ok_or("expected a duration like 90m or 8h")
}
