//! Labels and annotations that would make something in super act beyond the tenant's own
//! namespaces.
//!
//! Each key goes down, perhaps translated, or is left off. If a copy without it could be more open
//! than its author wrote, there is no copy (rule 13).

mod carrier;
mod guarded;
mod harmless;
pub(crate) mod pattern;
mod references;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use serde_json::{Map, Value, json};
use sublet_config::digest;

use self::references::Translator;
pub(crate) use self::{
    carrier::Carrier,
    guarded::is_guarded,
    references::{hosts, objects},
};
use crate::{
    Settings, Side,
    json::{apply, diff, entries, retain, text, visit},
    marks, merge,
};

const MAPS: [&str; 2] = ["labels", "annotations"];
pub(crate) const NAME_LABEL: &str = "kubernetes.io/metadata.name";
pub(crate) const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub(crate) const DAEMON_SET_POD: &str = "cluster-autoscaler.kubernetes.io/daemonset-pod";
/// Sublet sets these too. With `true`, a pod only gives up its hold on a node.
const FREE_A_NODE: [&str; 2] = [SAFE_TO_EVICT, DAEMON_SET_POD];
/// On a namespace, these configure super's admission. The tenant's own has heeded them already.
pub(crate) const ADMISSION_KEYS: [&str; 2] =
    ["pod-security.kubernetes.io/", "scheduler.alpha.kubernetes.io/"];

/// What [`guard`] has done to an object.
#[derive(Debug, Default)]
pub struct Guarded {
    left_off: Vec<String>,
    /// Each reference that cannot be translated, and why.
    unusable: Vec<String>,
    /// It has lost a key.
    pub(crate) has_lost_keys: bool,
    /// Why it may have no copy.
    pub(crate) refusal: Option<String>,
}

impl Guarded {
    /// Each ends "Its copy goes without …".
    pub(crate) fn withheld(mut self) -> Vec<String> {
        self.unusable.truncate(super::NAMED);
        if !self.left_off.is_empty() {
            let what = "the annotations or labels";
            self.unusable.insert(0, super::withheld(what, &self.left_off, "annotations"));
        }
        self.unusable
    }

    /// `why` is `None` if the pair may not use the key at all.
    fn note(&mut self, key: &str, why: Option<String>, is_indispensable: bool) {
        self.has_lost_keys = true;
        if is_indispensable && self.refusal.is_none() {
            self.refusal = Some(match &why {
                None => format!(
                    "{key} is not allowed, and a copy without it could be more open than was \
                     written; the pair's setting allow.annotations would allow it"
                ),
                Some(why) => format!("in its annotation {key}, {why}"),
            });
        }
        match why {
            None => self.left_off.push(key.into()),
            Some(why) => self.unusable.push(format!("the annotation {key}, as {why}")),
        }
    }
}

/// Sublet or super sets it, so the tenant's is left off without a word.
pub(crate) fn is_reserved(key: &str, carrier: Carrier) -> bool {
    !marks::goes_down(key)
        || (carrier == Carrier::Namespace && ADMISSION_KEYS.iter().any(|own| key.starts_with(own)))
}

fn is_harmless(key: &str, carrier: Carrier) -> bool {
    key == NAME_LABEL || (!guarded::is_guarded(key) && harmless::is_harmless(key, carrier))
}

fn is_allowed(key: &str, carrier: Carrier, settings: &Settings) -> bool {
    let key = &pattern::with_plain_domain(key);
    let is_free =
        if settings.hardened { is_harmless(key, carrier) } else { !guarded::is_guarded(key) };
    is_free || settings.allow.annotations.iter().any(|allowed| pattern::matches(allowed, key))
}

/// The key that a label has on a copy, and so in every selector.
///
/// One that is left off goes down under another key. Otherwise a NetworkPolicy that names it would
/// select other pods than its author meant.
pub(crate) fn label_key<'a>(key: &'a str, carrier: Carrier, settings: &Settings) -> Cow<'a, str> {
    if !is_reserved(key, carrier) && is_allowed(key, carrier, settings) {
        return key.into();
    }
    format!("sublet-withheld/{}", digest(key, 16)).into()
}

/// Leaves an original with the labels and annotations that its copy may have.
pub fn guard(kind: &str, original: &mut Value, settings: &Settings) -> Guarded {
    let carrier = Carrier::of(kind, original, settings);
    screen(original, carrier, &Translator { kind, side: Side::Tenant, settings })
}

fn screen(object: &mut Value, carrier: Carrier, translator: &Translator<'_>) -> Guarded {
    let mut guarded = Guarded::default();
    visit(object, "metadata.labels", &mut |labels| {
        let Some(labels) = labels.as_object_mut() else { return };
        screen_labels(labels, carrier, translator, &mut guarded);
    });
    visit(object, "metadata.annotations", &mut |annotations| {
        let Some(all) = annotations.as_object_mut() else { return };
        screen_annotations(all, carrier, translator, &mut guarded);
        references::confine_reflection(annotations, translator.settings);
    });
    guarded
}

fn screen_labels(
    labels: &mut Map<String, Value>,
    carrier: Carrier,
    &Translator { side, settings, .. }: &Translator<'_>,
    guarded: &mut Guarded,
) {
    let mut renamed = Vec::new();
    labels.retain(|key, value| {
        if is_reserved(key, carrier) {
            if side == Side::Super || !carrier.is_selected() {
                return true;
            }
        } else if is_allowed(key, carrier, settings) {
            return true;
        } else {
            guarded.note(key, None, guarded::protects(key, carrier));
        }
        if carrier.is_selected() {
            renamed.push((label_key(key, carrier, settings).into_owned(), value.take()));
        }
        false
    });
    guarded.has_lost_keys |= !renamed.is_empty();
    labels.extend(renamed);
}

fn screen_annotations(
    annotations: &mut Map<String, Value>,
    carrier: Carrier,
    translator: &Translator<'_>,
    guarded: &mut Guarded,
) {
    let settings = translator.settings;
    let mut broken_replicators = Vec::new();
    annotations.retain(|key, value| {
        let is_harmless_value = (FREE_A_NODE.contains(&key.as_str()) && value == "true")
            || (carrier.takes_requests()
                && references::is_own_login(key, text(value), &settings.allow));
        if is_reserved(key, carrier) || is_harmless_value {
            return true;
        }
        let why = if is_allowed(key, carrier, settings) {
            match translator.translate(key, text(value)) {
                None => return true,
                Some(Ok(translated)) => {
                    *value = translated.into();
                    return true;
                }
                Some(Err(why)) => Some(why),
            }
        } else {
            None
        };
        guarded.note(key, why, guarded::is_indispensable(key, carrier));
        broken_replicators.extend(guarded::replicator_of(key));
        false
    });
    broken_replicators.dedup();
    annotations.retain(|key, _| !pattern::is_listed(&broken_replicators, key));
}

/// For what super shows to a tenant. A replicator there must not act on it.
pub(crate) fn remove_guarded(object: &mut Value) {
    for map in ["metadata.annotations", "metadata.labels"] {
        visit(object, map, &mut |map| retain(map, |key| !guarded::is_guarded(key)));
    }
}

/// The labels and annotations of a copy that came from its tenant: not super's, and not those of
/// the operator's patches.
fn of_tenant(kind: &str, copy: &Value, settings: &Settings) -> Value {
    if !merge::has_record(copy) {
        return Value::Null;
    }
    let maps: Map<_, _> =
        MAPS.iter().map(|map| ((*map).into(), copy["metadata"][map].clone())).collect();
    let mut sent = merge::sent_part(&json!({"metadata": maps}), copy);
    for patch in settings.kinds.patches.iter().filter(|patch| patch.kind == kind) {
        let Some(forced) = patch.merge.as_ref().and_then(|merge| merge.get("metadata")) else {
            continue;
        };
        for map in MAPS {
            visit(&mut sent, &format!("metadata.{map}"), &mut |keys| {
                retain(keys, |key| forced[map].get(key).is_none());
            });
        }
    }
    sent
}

/// Takes off a copy the keys that the pair may no longer use, and those that may grant
/// something and that `original` no longer has with that value. It fails if the copy must go instead.
pub(crate) fn take_back(
    kind: &str,
    copy: &mut Value,
    original: Option<&Value>,
    settings: &Settings,
) -> Result<(), String> {
    let carrier = Carrier::of(kind, copy, settings);
    let sent = of_tenant(kind, copy, settings);
    let mut kept = sent.clone();
    let guarded = screen(&mut kept, carrier, &Translator { kind, side: Side::Super, settings });
    // A pod's keys had their effect when it started, and no running pod is stopped.
    if let Some(refusal) = guarded.refusal
        && carrier != Carrier::Pod
    {
        return Err(refusal);
    }
    for map in MAPS {
        let Some(original) = original else { break };
        let is_withdrawn = |key: &str| {
            let is_granted = !is_reserved(key, carrier) && !is_harmless(key, carrier);
            let written = &original["metadata"][map][key];
            let is_replaced = *written != sent["metadata"][map][key]
                && (settings.hardened || guarded::is_guarded(key));
            if let Some(group) = guarded::replicator_of(key) {
                return group_differs(group, &sent["metadata"][map], &original["metadata"][map]);
            }
            is_granted
                && !FREE_A_NODE.contains(&key)
                && !guarded::protects(key, carrier)
                && (written.is_null() || is_replaced)
        };
        visit(&mut kept, &format!("metadata.{map}"), &mut |keys| {
            retain(keys, |key| !is_withdrawn(key));
        });
    }
    if let Some(changes) = diff(&sent, &kept) {
        apply(copy, &changes);
    }
    Ok(())
}

fn group_differs(group: &str, sent: &Value, written: &Value) -> bool {
    let mut keys = entries(sent).chain(entries(written)).map(|(key, _)| key);
    keys.any(|key| pattern::matches(group, key) && sent[key] != written[key])
}

/// A setting for ingress controllers that a Service's guarded original has, and its copy does not.
pub(crate) fn missing_backend_setting<'a>(copy: &Value, original: &'a Value) -> Option<&'a str> {
    let stored = &copy["metadata"]["annotations"];
    let is_missing = |(key, value): &(&String, &Value)| {
        stored[*key] != **value
            && guarded::is_for_ingress(key)
            && guarded::protects(key, Carrier::Service)
    };
    entries(&original["metadata"]["annotations"]).find(is_missing).map(|(key, _)| key.as_str())
}

/// The tenant's annotations on a copy that keep nobody out.
pub(crate) fn dispensable_annotations(
    kind: &str,
    copy: &Value,
    settings: &Settings,
) -> Vec<String> {
    let carrier = Carrier::of(kind, copy, settings);
    let sent = of_tenant(kind, copy, settings);
    let keys = entries(&sent["metadata"]["annotations"]).map(|(key, _)| key);
    let is_dispensable =
        |key: &&String| !is_reserved(key, carrier) && !guarded::protects(key, carrier);
    keys.filter(is_dispensable).cloned().collect()
}

/// Whether a copy differs from its guarded original in an annotation that may keep someone out.
pub(crate) fn protections_differ(
    kind: &str,
    copy: &Value,
    original: &Value,
    settings: &Settings,
) -> bool {
    let carrier = Carrier::of(kind, copy, settings);
    let sent = of_tenant(kind, copy, settings);
    let [sent, stored, written] = [&sent, copy, original].map(|it| &it["metadata"]["annotations"]);
    let mut keys = entries(sent).chain(entries(written)).map(|(key, _)| key);
    keys.any(|key| stored[key] != written[key] && guarded::protects(key, carrier))
}
