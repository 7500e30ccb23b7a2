//! Stories as data. A file maps each story's name, which is also its namespace's, to its steps.
//!
//! Besides what a step has kept, these stand for a value wherever they are in a step:
//!
//! | Word | Value |
//! |---|---|
//! | `<namespace>`, `<side>` | The story's name; a word that differs between the clusters |
//! | `<node>`, `<node-address>` | The real node's |
//! | `<busybox>`, `<tools>` | Images. The second also has `socat` and `etcd`. |
//! | `<certificate>`, `<ca>` | PEM for the Service `server`, with its key; its CA, in base64 |

use std::{collections::BTreeMap, fs, sync::Once};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use sublet_lab::{Authority, checkout, installed, program};

use super::{
    pattern,
    sides::{Side, all_at_once},
    step::Step,
};
use crate::real_node::*;

const FOLDER: &str = "tests/real_node/conformance/stories";
const TOOLS: &str = "lab.test/tools:1";

type Words = BTreeMap<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Story {
    /// A feature that the oldest Kubernetes lacks.
    needs: Option<String>,
    steps: Vec<Value>,
}

/// Runs all stories of one file at once, on each of their sides.
pub(super) fn re_enact(file: &str) {
    let text = fs::read_to_string(checkout::path(&format!("{FOLDER}/{file}.yaml"))).unwrap();
    let mut stories: BTreeMap<String, Story> = serde_saphyr::from_str(&text).unwrap();
    stories.retain(|_, story| story.needs.as_ref().is_none_or(|it| has(it, &["tenant", "super"])));
    let runs = stories.iter().flat_map(|(name, story)| {
        story.sides().iter().map(move |side| (format!("{name} in {side:?}"), (name, story, *side)))
    });
    all_at_once(runs, |(name, story, side)| {
        side.run(name, |home| {
            // On one line, as that is what the report outside repeats.
            if let Err(error) = story.tell(home, side) {
                panic!("{error:#}");
            }
        });
    });
}

impl Story {
    fn sides(&self) -> &'static [Side] {
        if self.steps.iter().any(|step| step.get("beyondBaseline").is_some()) {
            &[Side::PlainSuper, Side::Tenant, Side::PrivilegedTenant]
        } else {
            &[Side::PlainSuper, Side::Tenant]
        }
    }

    fn tell(&self, home: &Home, side: Side) -> Result<()> {
        let mut words = first_words(home)?;
        for (number, written) in (1..).zip(&self.steps) {
            let place = || format!("step {number}, {:.200}", written.to_string());
            let step = Step::deserialize(filled_in(written, &words)).with_context(place)?;
            words.extend(step.take(home).with_context(place)?);
            if let (Some(reason), Side::Tenant) = (&step.beyond_baseline, side) {
                assert_refused(home, reason);
                break;
            }
        }
        Ok(())
    }
}

/// A pod has a Warning that gives `reason`, stays Pending, and has no copy.
fn assert_refused(home: &Home, reason: &str) {
    let warning = json!({"type": "Warning", "message": format!("*{reason}*")});
    settles("the refusal", || {
        let events = home.space.original("events?fieldSelector=reason=SyncRefused")?;
        let event = &events["items"][0];
        pattern::check(event, &warning)?;
        let pod = format!("pods/{}", event["involvedObject"]["name"].as_str().unwrap());
        same(&home.space.original(&pod)?["status"]["phase"], "Pending")?;
        gone(&home.space.super_, &home.space.down(&pod))
    });
}

fn first_words(home: &Home) -> Result<Words> {
    static IMPORT: Once = Once::new();
    IMPORT.call_once(|| {
        let programs = [&*installed("socat").unwrap(), &*program("etcd").unwrap()];
        BED.real_node.as_ref().unwrap().import(TOOLS, &programs).unwrap();
    });
    let node = &BED.super_.api.list("/nodes")?[0];
    let authority = Authority::new()?;
    let server = authority.server(&[&format!("server.{}.svc", home.space.name)])?;
    Ok(serde_json::from_value(json!({
        "namespace": home.space.name, "side": home.tenant,
        "node": name_of(node), "node-address": node["status"]["addresses"][0]["address"],
        "busybox": RealNode::BUSYBOX, "tools": TOOLS,
        "certificate": server.certificate + &server.key,
        "ca": BASE64_STANDARD.encode(authority.pem()),
    }))?)
}

fn filled_in(written: &Value, words: &Words) -> Value {
    match written {
        Value::String(text) => words
            .iter()
            .fold(text.clone(), |text, (word, value)| {
                let value = value.as_str().map_or_else(|| value.to_string(), String::from);
                text.replace(&format!("<{word}>"), &value)
            })
            .into(),
        Value::Array(all) => all.iter().map(|each| filled_in(each, words)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| (key.clone(), filled_in(value, words))).collect()
        }
        other => other.clone(),
    }
}
