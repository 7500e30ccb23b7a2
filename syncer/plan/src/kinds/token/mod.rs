//! A pod's service-account tokens: issued by the tenant, kept in one generated Secret in super.
//!
//! An item's name is `<pod>/<the pod's UID>`, so a recreated pod never meets its predecessor's
//! tokens. A pod has them only while it has a copy that has not finished, so one that is refused
//! stores nothing, and the quota on pods bounds them too.

pub(super) mod names;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use sublet_cluster::{Key, Verb, Write};
use sublet_config::TOKEN_PREFIX;

use self::names::{data_key, lifetime, secret_name};
use super::pod::fields;
use crate::{
    Action, CachedVersion, Decision, Decoded, Finding, Grant, Item, Kind, Naming, Object,
    Precondition, Settings, Side, Step, SyncContext, TokenOrder,
    json::{at, items, text, visit},
    lifecycle::{self, Stage},
    marks::{self, EXPIRES_AT, RENEW_AT},
    merge,
    resources::{PODS, SECRETS, SERVICE_ACCOUNTS},
};

/// However short or long a token lives, it is renewed within these bounds, in seconds.
const RENEW_WITHIN: (i64, i64) = (60, 86_400);
// Of one pod.
const MAX_TOKENS: usize = 32;
const MAX_AUDIENCES_KIB: usize = 4;
const MAX_TOKENS_KIB: usize = 128;

pub(super) const KIND: Kind = Kind {
    in_tenant: &PODS,
    permissions: &[Grant {
        subresource: Some("token"),
        ..Grant::other(Side::Tenant, &SERVICE_ACCOUNTS, &["create"])
    }],
    renewed_for: Some(pod_of),
    naming: Naming { locate, items_of },
    decide,
    ..Kind::named("Token", &SECRETS)
};

fn item_key(namespace: &str, pod: &str, uid: &str) -> Key {
    Key::new(namespace, &format!("{pod}/{uid}"))
}

fn pod_and_uid(item: &Key) -> (&str, &str) {
    item.name().split_once('/').unwrap_or_default()
}

/// The TokenRequests that a pod's volumes ask for, by the Secret's key.
fn requests(pod: &Decoded) -> BTreeMap<String, Value> {
    let sources = items(&pod.json["spec"]["volumes"])
        .iter()
        .flat_map(|volume| items(&volume["projected"]["sources"]));
    let request = |source: &Value| {
        let audiences: Vec<_> = source["audience"]
            .as_str()
            .filter(|audience| !audience.is_empty())
            .into_iter()
            .collect();
        let bound_to =
            json!({"apiVersion": "v1", "kind": "Pod", "name": pod.key.name(), "uid": pod.uid});
        let spec = json!({"audiences": audiences, "expirationSeconds": lifetime(source), "boundObjectRef": bound_to});
        (
            data_key(source),
            json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec}),
        )
    };
    sources.filter_map(|source| source.get("serviceAccountToken")).map(request).collect()
}

/// Fails if a new pod asks for more tokens than one may have.
pub(super) fn check(pod: &Decoded) -> Result<(), String> {
    let requests = requests(pod);
    let audiences = requests.values().map(|request| text(&request["spec"]["audiences"][0]).len());
    if requests.len() > MAX_TOKENS || audiences.sum::<usize>() > MAX_AUDIENCES_KIB << 10 {
        return Err(format!(
            "it is too large: a pod may have {MAX_TOKENS} service-account tokens, with \
             {MAX_AUDIENCES_KIB} KiB of audiences"
        ));
    }
    Ok(())
}

/// The item for the tokens of a pod's copy, for as long as that needs any. It is to be queued when
/// this changes.
pub fn item_of_copy(copy: &Object) -> Option<Item> {
    if !copy.summary.mounts_tokens {
        return None;
    }
    let marks = copy.summary.marks()?;
    Some(Item::at(KIND.name, item_key(&marks.namespace, copy.key.name(), &marks.uid)))
}

/// The wait for a pod's tokens. With `may_follow`, none is needed for a Secret that is only
/// missing.
pub(super) fn wait_for(context: &SyncContext<'_>, pod: &Decoded, may_follow: bool) -> Option<Step> {
    let item = Item::at(KIND.name, item_key(context.namespace(), pod.key.name(), &pod.uid));
    let secret = context.view.object(
        Side::Super,
        &SECRETS,
        &KIND.locate(Side::Super, &item.key, context.settings),
    );
    let is_usable = |secret: &Object| !secret.terminating && context.owns(secret).is_some();
    let ready = secret.as_deref().map_or(may_follow, is_usable);
    (!ready && !requests(pod).is_empty())
        .then(|| Step::wait("its service-account token").caused_by(item))
}

/// A token Secret as super's cache keeps it. Nothing reads the tokens, and they do not compress.
pub fn without_tokens(secret: &Object) -> Option<Value> {
    secret.summary.marks()?.owner.as_ref()?;
    let mut json = secret.key.name().starts_with(TOKEN_PREFIX).then(|| secret.json().ok())??;
    visit(&mut json, "data.*", &mut |token| {
        *token = if text(token).is_empty() { "" } else { "set" }.into();
    });
    Some(json)
}

/// The Secret's write, completed with the replies to the order's requests, or why those are of no
/// use.
pub fn fill(order: &TokenOrder, replies: &[Value], now: Timestamp) -> Result<Write, String> {
    let tokens = replies.iter().map(|reply| text(&reply["status"]["token"]));
    if tokens.map(str::len).sum::<usize>() > MAX_TOKENS_KIB << 10 {
        return Err(format!("its tokens are too large: a pod may have {MAX_TOKENS_KIB} KiB"));
    }
    let mut write = order.secret.clone();
    let (Verb::Create(secret) | Verb::Patch { patch: secret, .. }) = &mut write.verb else {
        return Ok(write);
    };
    let mut shortest = i64::MAX;
    for ((key, request), reply) in order.requests.iter().zip(replies) {
        *at(secret, &["data", key]) =
            BASE64_STANDARD.encode(text(&reply["status"]["token"])).into();
        // A server may grant less than was asked. It may also grant a year, which is only a grace
        // for old clients.
        let granted = reply["spec"]["expirationSeconds"].as_i64().unwrap_or(i64::MAX);
        shortest = shortest.min(lifetime(&request["spec"])).min(granted);
    }
    let renew_in = SignedDuration::from_secs((shortest / 2).clamp(RENEW_WITHIN.0, RENEW_WITHIN.1));
    marks::annotate(secret, RENEW_AT, format!("{:.0}", now.checked_add(renew_in).unwrap_or(now)));
    let ends = replies.iter().map(|reply| expiry(text(&reply["status"]["token"])));
    if let Some(first) = ends.min() {
        // A token that does not say must not inherit what its predecessor said.
        marks::annotate(secret, EXPIRES_AT, first.unwrap_or(now).to_string());
    }
    Ok(write)
}

/// The reply tells only what was asked for.
fn expiry(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    Timestamp::from_second(claims["exp"].as_i64()?).ok()
}

fn pod_of(item: &Key) -> Item {
    Item::new("Pod", item.namespace(), pod_and_uid(item).0)
}

fn locate(_: &Kind, side: Side, item: &Key, settings: &Settings) -> Key {
    let (pod, uid) = pod_and_uid(item);
    match side {
        Side::Tenant => Key::new(item.namespace(), pod),
        Side::Super => Key::new(&settings.key.namespace(item.namespace()), &secret_name(uid)),
    }
}

fn items_of(
    _: &Kind,
    side: Side,
    object: &Object,
    namespace: Option<&str>,
    _: &Settings,
) -> Vec<Key> {
    let pod_and_uid = match side {
        Side::Tenant => object.summary.may_need_tokens.then(|| (object.key.name(), &*object.uid)),
        Side::Super => {
            let pod = object.summary.marks().and_then(|marks| marks.owner.as_deref());
            pod.zip(object.key.name().strip_prefix(TOKEN_PREFIX))
        }
    };
    namespace
        .zip(pod_and_uid)
        .map(|(namespace, (pod, uid))| item_key(namespace, pod, uid))
        .into_iter()
        .collect()
}

fn decide(context: &SyncContext<'_>) -> Decision {
    let (_, uid) = pod_and_uid(&context.item.key);
    let context =
        &SyncContext { original: context.original.filter(|pod| *pod.uid == *uid), ..*context };
    let owner = pod_of(&context.item.key);
    let pod_key = context.settings.copy_key(owner.kind, &owner.key);
    let is_pods = |copy: &Arc<Object>| copy.summary.is_copy_of(context.key(), uid);
    let pods_copy = context.view.followed_object(&PODS, &pod_key);
    // Another syncer's copy has tokens of its own, and needs none.
    let is_needed = pods_copy.as_ref().is_some_and(|it| is_pods(it) && it.summary.mounts_tokens);
    match lifecycle::stage(context) {
        Stage::Nothing => Decision::default(),
        Stage::Blocked => lifecycle::blocked(context).into(),
        // The pod reports its own blocked deletion.
        Stage::Stale { .. } if is_needed => Step::wait_for(owner).unreported().into(),
        Stage::Stale { copy, uid } => {
            let remove =
                |_: &str| Step::delete(Side::Super, &SECRETS, copy, None, "its pod is gone");
            lifecycle::retire(context, copy, uid, remove).into()
        }
        Stage::Matched { copy, .. } if copy.terminating => lifecycle::wait_until_gone(copy).into(),
        Stage::Matched { copy, .. } if !is_needed => {
            let why = "its pod has no copy that can use it";
            let as_cached = CachedVersion::at(Side::Super, &PODS, pod_key, pods_copy.as_deref());
            let delete = Step::delete(Side::Super, &SECRETS, copy, None, why);
            delete.found(Finding::Orphan).provided(Precondition::Current(vec![as_cached])).into()
        }
        Stage::Missing(pod) | Stage::Matched { original: pod, .. }
            if !is_needed || fields::is_finished(&pod.json) =>
        {
            Decision::default()
        }
        Stage::Missing(pod) | Stage::Matched { original: pod, .. } => issue(context, pod),
    }
}

fn issue(context: &SyncContext<'_>, pod: &Decoded) -> Decision {
    let requests = requests(pod);
    if requests.is_empty() {
        return Decision::default();
    }
    let mut secret = json!({"type": "Opaque"});
    marks::stamp(&mut secret, context.key(), context.namespace(), &pod.uid);
    marks::annotate(&mut secret, marks::OWNER, pod.key.name());
    let (verb, finding, why) = match context.copy {
        None => (Verb::Create(secret), Some(Finding::Missing), "the pod has none"),
        Some(copy) => {
            let has_keys = requests.keys().all(|key| !text(&copy.json["data"][key]).is_empty());
            let intact = has_keys && merge::patch(&secret, &copy.json).is_none();
            let renew_at =
                marks::annotation(&copy.json, RENEW_AT).and_then(|time| time.parse().ok());
            if intact && renew_at > Some(context.circumstances.now) {
                return Decision { requeue_at: renew_at, ..Decision::default() };
            }
            let verb = Verb::Patch { subresource: None, version: copy.version, patch: secret };
            (
                verb,
                (!intact).then_some(Finding::Drift),
                if intact { "they are due" } else { "their Secret was changed" },
            )
        }
    };
    let account = Item::new("ServiceAccount", context.namespace(), fields::account(&pod.json));
    let step = if let Some(wait) = lifecycle::namespace_wait(context) {
        // The pod reports this wait itself.
        wait.unreported()
    } else if context.view.object(Side::Tenant, &SERVICE_ACCOUNTS, &account.key).is_none() {
        Step::wait_for(account)
    } else {
        let secret = Write { resource: SECRETS.clone(), key: context.copy_key.clone(), verb };
        let order =
            TokenOrder { account: account.key, requests: requests.into_iter().collect(), secret };
        Step::new(Action::IssueTokens(Box::new(order)), why)
    };
    Step { finding, ..step }.into()
}
