//! An API server's own log of Sublet's requests.

use std::fs;

use anyhow::Result;
use serde_json::json;
use sublet_lab::{Options, Sandbox};

pub(crate) const WRITES: &[&str] = &["create", "update", "patch", "delete"];
pub(crate) const ALL: &[&str] = &[];

pub(crate) struct Audit(Sandbox);

impl Audit {
    /// With the options of a plane that logs these verbs.
    pub(crate) fn of(verbs: &[&str]) -> Result<(Self, Options)> {
        let sandbox = Sandbox::new()?;
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived", "ResponseStarted"],
            "rules": [{"level": "Metadata", "users": ["sublet"], "verbs": verbs}],
        });
        let files = [
            ("policy-file", sandbox.write("policy", policy.to_string())?),
            ("log-path", sandbox.path("log")),
        ];
        let flags = files.map(|(flag, file)| &*format!("--audit-{flag}={}", file.display()).leak());
        Ok((Self(sandbox), Options { api_server_flags: flags.into(), ..Options::default() }))
    }

    /// How many requests have ended so far that have `text`.
    pub(crate) fn count(&self, text: &str) -> Result<usize> {
        let log = fs::read_to_string(self.0.path("log"))?;
        Ok(log.lines().filter(|line| line.contains(text)).count())
    }

    /// Likewise those about Events, and about anything else but Leases.
    pub(crate) fn events_and_others(&self) -> Result<[usize; 2]> {
        let log = fs::read_to_string(self.0.path("log"))?;
        let about = |resource: &str| log.matches(&format!(r#""resource":"{resource}""#)).count();
        let events = about("events");
        Ok([events, log.lines().count() - events - about("leases")])
    }
}
