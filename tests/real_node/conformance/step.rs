//! One step of a story: a request, and what is expected of its answer.

use std::{collections::BTreeMap, time::Duration};

use anyhow::bail;
use serde::Deserialize;

use super::pattern;
use crate::real_node::*;

/// A path is one of [`Api`]'s, without the story's namespace: `pods/web`, `apps:deployments/web`,
/// or `/nodes` for what is in none.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Action {
    /// Creates `with`, under the name at the path's end.
    Create(String),
    Post(String),
    /// A strategic merge patch.
    Patch(String),
    Merge(String),
    /// `with` has the options.
    Delete(String),
    Get(String),
    /// Waits until there is no such object.
    Gone(String),
    /// Waits until the pod of this name is Ready, and answers with it.
    Ready(String),
    /// Runs the script `with` in a `pod` or a `pod/container`.
    Shell(String),
    /// Arguments, split at spaces. `with` is given as a file.
    Kubectl(String),
    /// Opens a path of the core group in the protocol `with`, and answers with all that is sent.
    Websocket(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Step {
    /// A container in it may have a `script` for its command, and is busybox by default.
    #[serde(default)]
    with: Value,
    /// A [`pattern`] for the answer. The step is repeated until it matches.
    has: Option<Value>,
    /// Likewise, for the text of an error.
    refused: Option<Value>,
    /// For how many seconds the answer must then go on matching.
    lasts: Option<u64>,
    /// JSON pointers into the answer, whose values later steps have as `<name>`.
    #[serde(default)]
    keep: BTreeMap<String, String>,
    /// What a pair that is not privileged gives as its reason to refuse this step's pods.
    pub beyond_baseline: Option<String>,
    /// The one [`Action`]. A misspelt key ends up here too, and is refused.
    #[serde(flatten)]
    action: Value,
}

impl Step {
    /// Returns what it keeps.
    pub(super) fn take(&self, home: &Home) -> Result<Vec<(String, Value)>> {
        let action = Action::deserialize(&self.action)?;
        let starts_a_program = matches!(action, Action::Shell(_) | Action::Kubectl(_));
        let waits = matches!(action, Action::Get(_) | Action::Gone(_) | Action::Ready(_));
        let attempt = || {
            let answer = self.judge(action.perform(home, &self.with));
            if answer.is_err() {
                // Many stories wait at once, and would leave the node no processor time.
                thread::sleep(Duration::from_millis(if starts_a_program { 1000 } else { 500 }));
            }
            answer
        };
        let answer = if waits || self.has.is_some() || self.refused.is_some() {
            sublet_lab::wait_for("the answer", attempt)?
        } else {
            attempt()?
        };
        if let Some(seconds) = self.lasts {
            consistently(&self.action.to_string(), Duration::from_secs(seconds), attempt);
        }
        let keep = |(name, pointer): (&String, &String)| {
            let value = answer.pointer(pointer).with_context(|| format!("{answer}: {pointer}"))?;
            Ok((name.clone(), value.clone()))
        };
        self.keep.iter().map(keep).collect()
    }

    fn judge(&self, outcome: Result<Value>) -> Result<Value> {
        let (answer, expected) = match (outcome, &self.refused) {
            (Ok(answer), None) => (answer, self.has.as_ref()),
            (Err(error), Some(refusal)) => (json!(format!("{error:#}")), Some(refusal)),
            (Ok(answer), Some(_)) => bail!("it was not refused: {answer}"),
            (Err(error), None) => return Err(error),
        };
        if let Some(Err(mismatch)) = expected.map(|it| pattern::check(&answer, it)) {
            bail!("{mismatch:#}\nin {}", answer.get("status").unwrap_or(&answer));
        }
        Ok(answer)
    }
}

impl Action {
    fn perform(&self, home: &Home, with: &Value) -> Result<Value> {
        let api = &home.plane.api;
        let full = |path: &str| {
            let is_whole = path.starts_with('/') || path.contains(":/");
            if is_whole { path.to_owned() } else { home.space.up(path) }
        };
        let text = || with.as_str().context("`with` must be text");
        match self {
            Self::Create(path) => {
                let (collection, name) = path.rsplit_once('/').context("it has no name")?;
                let mut object = completed(with);
                object["metadata"]["name"] = json!(name);
                api.create(&full(collection), &object)
            }
            Self::Post(path) => api.create(&full(path), &completed(with)),
            Self::Patch(path) => api.patch(&full(path), with),
            Self::Merge(path) => api.merge(&full(path), with),
            Self::Delete(path) if with.is_null() => api.delete(&full(path)),
            Self::Delete(path) => api.delete_with(&full(path), with),
            Self::Get(path) => api.get(&full(path)),
            Self::Gone(path) => gone(api, &full(path)).map(|()| Value::Null),
            Self::Ready(pod) => home.space.is_ready(pod),
            Self::Shell(place) => {
                let (pod, container) = place.split_once('/').unwrap_or((place, ""));
                let args = ["exec", pod, "--container", container, "--", "sh", "-c", text()?];
                home.kubectl(&args).map(Value::from)
            }
            Self::Kubectl(args) => kubectl(home, args, with).map(Value::from),
            Self::Websocket(path) => websocket(home, path, text()?).map(Value::from),
        }
    }
}

/// Gives each container its image and its command.
fn completed(object: &Value) -> Value {
    let Some(fields) = object.as_object() else {
        return object.clone();
    };
    let complete = |given: &Value| {
        let mut given = given.as_object().unwrap().clone();
        if let Some(Value::String(script)) = given.remove("script") {
            given.insert("command".into(), container("", script.trim())["command"].take());
        }
        given.entry("image").or_insert(json!(RealNode::BUSYBOX));
        Value::Object(given)
    };
    let field = |(key, value): (&String, &Value)| match key.as_str() {
        "containers" | "initContainers" => {
            (key.clone(), elements(value).iter().map(complete).collect())
        }
        _ => (key.clone(), completed(value)),
    };
    Value::Object(fields.iter().map(field).collect())
}

fn kubectl(home: &Home, args: &str, manifest: &Value) -> Result<String> {
    let mut args: Vec<_> = args.split_whitespace().collect();
    let mut file = tempfile::NamedTempFile::new()?;
    write!(file, "{}", completed(manifest))?;
    let flag = format!("--filename={}", file.path().display());
    if !manifest.is_null() {
        args.push(&flag);
    }
    home.kubectl(&args)
}

fn websocket(home: &Home, path: &str, protocol: &str) -> Result<String> {
    let admin = home.plane.authority.client("admin", "system:masters")?;
    let address = home.plane.server().trim_start_matches("https://");
    let caller = Caller { address, server_name: "localhost", identity: Some(&admin) };
    let headers = [
        "connection: Upgrade",
        "upgrade: websocket",
        "sec-websocket-version: 13",
        "sec-websocket-key: AAAAAAAAAAAAAAAAAAAAAA==",
        &format!("sec-websocket-protocol: {protocol}"),
    ];
    let path = format!("/api/v1/namespaces/{}", home.space.up(path));
    let (code, reply) = caller.send("GET", &path, &headers)?;
    ensure!(code == 101, "{reply}");
    Ok(reply)
}
