//! Objects and a view for the table tests.

use std::{collections::BTreeMap, net::IpAddr, ops::Deref, sync::Arc};

use serde_json::{Value, json};
use sublet_cluster::{Key, Resource, Served, Verb};
use sublet_config::{CustomResource, PairKey, Reserved};

use crate::{
    Action, Circumstances, ConfirmedAbsence, CustomKind, Decision, Gone, HostClaim, HostClaims,
    Indexes, Item, Kind, Kinds, NodeRanges, NodeUsage, Object, Progress, Reader, Settings, Side,
    Sides, Topic, View,
    json::apply,
    marks,
    resources::{INGRESSES, NAMESPACES, NODES, PODS},
};

pub(crate) const NOW: &str = "2030-01-01T00:00:00Z";

pub(crate) fn settings() -> Settings {
    Settings { name: "acme".into(), ..Settings::bare(PairKey::of("acme"), Reserved::default()) }
}

#[expect(clippy::needless_pass_by_value, reason = "tables read better without `&`")]
pub(crate) fn with(mut object: Value, patch: Value) -> Value {
    apply(&mut object, &patch);
    object
}

pub(crate) fn terminating(object: Value) -> Value {
    with(object, json!({"metadata": {"deletionTimestamp": NOW, "deletionGracePeriodSeconds": 30}}))
}

/// An object in the tenant's namespace `shop`.
pub(crate) fn original(name: &str, rest: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "shop", "uid": format!("uid-{name}"), "resourceVersion": "5"});
    with(json!({"metadata": metadata}), rest)
}

/// The same content, marked and placed as a copy.
pub(crate) fn copy_of(original: &Value) -> Value {
    let uid = original["metadata"]["uid"].as_str().unwrap();
    let metadata = json!({"namespace": "acme-822b33-shop", "uid": format!("copy-of-{uid}"), "resourceVersion": "9"});
    let mut copy = with(original.clone(), json!({"metadata": metadata}));
    marks::stamp(&mut copy, "acme-822b33", "shop", uid);
    copy
}

pub(crate) fn object(json: &Value) -> Arc<Object> {
    Arc::new(Object::parse(json.to_string().as_bytes()).unwrap())
}

/// A pair's caches, filled by hand.
pub(crate) struct World {
    objects: BTreeMap<(Side, String, Key), (Resource, Arc<Object>)>,
    pub settings: Settings,
    pub circumstances: Circumstances,
    /// Any other item is at rest.
    pub progress: BTreeMap<Item, Progress>,
    /// `None` until they are listed.
    pub others_addresses: Option<Vec<IpAddr>>,
    pub refused_withdrawal: Option<Item>,
    pub node_usage: Option<Arc<NodeUsage>>,
}

impl World {
    /// The namespace `shop` has its copy.
    pub(crate) fn new() -> Self {
        let mut world = Self {
            objects: BTreeMap::new(),
            settings: settings(),
            circumstances: Circumstances { now: NOW.parse().unwrap(), ..Circumstances::default() },
            progress: BTreeMap::new(),
            others_addresses: Some(Vec::new()),
            refused_withdrawal: None,
            node_usage: None,
        };
        world.put(Side::Super, &NAMESPACES, &Self::namespace_copy());
        world.put(
            Side::Tenant,
            &NAMESPACES,
            &json!({"metadata": {"name": "shop", "uid": "uid-shop", "resourceVersion": "1"}}),
        );
        world
    }

    pub(crate) fn namespace_copy() -> Value {
        with(
            copy_of(&original("shop", json!({}))),
            json!({"metadata": {"name": "acme-822b33-shop", "namespace": null, "labels": {marks::POD_SECURITY: "baseline"}}}),
        )
    }

    pub(crate) fn put(&mut self, side: Side, resource: &Resource, json: &Value) {
        self.put_object(side, resource, object(json));
    }

    pub(crate) fn put_object(&mut self, side: Side, resource: &Resource, object: Arc<Object>) {
        self.objects.insert(
            (side, resource.kind.to_string(), object.key.clone()),
            (resource.clone(), object),
        );
    }

    pub(crate) fn remove(&mut self, side: Side, resource: &Resource, namespace: &str, name: &str) {
        self.objects.remove(&(side, resource.kind.to_string(), Key::new(namespace, name)));
    }

    pub(crate) fn put_both(
        &mut self,
        resource: &Resource,
        original: Option<&Value>,
        copy: Option<&Value>,
    ) {
        for (side, json) in [(Side::Tenant, original), (Side::Super, copy)] {
            json.inspect(|json| self.put(side, resource, json));
        }
    }

    pub(crate) fn confirm_gone(&mut self, uid: &str) {
        self.circumstances.absence = ConfirmedAbsence {
            original: Some(Gone { uid: uid.into(), witnessed: false }),
            no_copy_of: Some(uid.into()),
            last_copy: None,
        };
    }

    pub(crate) fn add_custom_kind(&mut self, config: Value) {
        let config: CustomResource = serde_json::from_value(config).unwrap();
        let resource = Resource::custom("tests", &config.group, &config.kind);
        self.settings.kinds.custom.push(config.clone());
        self.settings.custom.push(CustomKind { name: config.name().leak(), resource, config });
    }

    pub(crate) fn look_up(&self, kind: &Kind, item: &Item) -> Sides {
        kind.look_up(item, &self.settings, |side, resource, key| self.object(side, resource, key))
    }

    pub(crate) fn reconcile(
        &self,
        kind: &Kind,
        item: &Item,
        sides: &Sides,
    ) -> (Decision, Vec<Topic>) {
        let reader = Reader::new(self, item, usize::MAX);
        let decision = kind.reconcile(item, sides, &self.settings, &self.circumstances, &reader);
        (decision, reader.finish().unwrap())
    }

    /// The decision, and what it depends on.
    pub(crate) fn decide_and_subscribe(&self, item: &Item) -> (Decision, Vec<Topic>) {
        let kinds = Kinds::for_pair(&self.settings);
        let kind = kinds.of(item).unwrap();
        self.reconcile(kind, item, &self.look_up(kind, item))
    }

    pub(crate) fn decide(&self, item: &Item) -> Decision {
        self.decide_and_subscribe(item).0
    }

    /// What is taken back from the item's copy with no word from its tenant.
    pub(crate) fn withdraw(&self, item: &Item) -> Decision {
        let kinds = Kinds::for_pair(&self.settings);
        let kind = kinds.of(item).unwrap();
        let view = Reader::of_super(self, item);
        kind.withdraw(item, &self.look_up(kind, item), &self.settings, &self.circumstances, &view)
    }

    /// The object that super would store for the item's create.
    pub(crate) fn created(&self, item: &Item) -> Value {
        let decision = self.decide(item);
        let Action::Write { write, .. } = &decision.steps[0].action else { panic!("{decision:?}") };
        let place = json!({"name": write.key.name(), "namespace": write.key.namespace()});
        let stored = json!({"uid": "copy", "resourceVersion": "9", "generation": 1});
        with(body(&decision, 0), json!({"metadata": with(place, stored)}))
    }
}

impl View for World {
    fn object(&self, side: Side, resource: &Resource, key: &Key) -> Option<Arc<Object>> {
        self.objects
            .get(&(side, resource.kind.to_string(), key.clone()))
            .map(|(_, object)| object.clone())
    }

    fn objects_in(&self, side: Side, resource: &Resource, namespace: &str) -> Vec<Arc<Object>> {
        let is_wanted = |(on, kind, key): &(Side, String, Key)| {
            *on == side && *kind == resource.kind && key.namespace() == namespace
        };
        self.objects
            .iter()
            .filter(|(at, _)| is_wanted(at))
            .map(|(_, (_, object))| object.clone())
            .collect()
    }

    fn indexes(&self) -> Box<dyn Deref<Target = Indexes> + '_> {
        let kinds = Kinds::for_pair(&self.settings);
        let mut indexes = Indexes::default();
        for ((side, ..), (resource, object)) in &self.objects {
            indexes
                .replace(Vec::new(), kinds.index_entries(*side, resource, object, &self.settings));
        }
        Box::new(Box::new(indexes))
    }

    fn is_node_address(&self, address: IpAddr) -> bool {
        let mut ranges = NodeRanges::default();
        for ((side, ..), (resource, node)) in &self.objects {
            if *side == Side::Super && *resource == NODES {
                ranges.replace(&[], &NodeRanges::of_node(node));
            }
        }
        ranges.contains(address)
    }

    fn node_usage(&self) -> Option<Arc<NodeUsage>> {
        self.node_usage.clone()
    }

    fn is_anothers_address(&self, address: IpAddr) -> Option<bool> {
        Some(self.others_addresses.as_ref()?.contains(&address))
    }

    fn is_host_taken(&self, host: &str) -> bool {
        let mut claims = HostClaims::default();
        for ((side, ..), (resource, copy)) in &self.objects {
            if *side == Side::Super {
                claims.replace(&[], &HostClaim::of_copy(copy, *resource == INGRESSES));
            }
        }
        HostClaims::is_taken(&[&claims], host, self.settings.key.as_str())
    }

    fn copies_on(&self, node: &str) -> Vec<Arc<Object>> {
        let mut pods = self.objects_in(Side::Super, &PODS, "acme-822b33-shop");
        pods.retain(|pod| pod.summary.node() == Some(node));
        pods
    }

    fn refused_withdrawal(&self, _: &str) -> Option<Item> {
        self.refused_withdrawal.clone()
    }

    fn served(&self, _: Side, resource: &Resource) -> Option<Served> {
        let plural = resource.plural.to_string();
        Some(Served { version: "v1".into(), plural, short_names: Vec::new(), has_status: false })
    }

    fn progress(&self, item: &Item) -> Progress {
        self.progress.get(item).copied().unwrap_or(Progress::AtRest)
    }
}

/// A decision in a few words, such as `delete Super, wait`.
pub(crate) fn outline(decision: &Decision) -> String {
    let words = decision.steps.iter().map(|step| match &step.action {
        Action::Write { side, write, .. } => {
            format!("{} {side:?}", format!("{write:?}").split(' ').next().unwrap())
        }
        Action::IssueTokens(_) => "issue".into(),
        Action::Confirm(_) => "confirm".into(),
        Action::Wait(wait) => {
            wait.cause.as_ref().map_or("wait".into(), |item| format!("wait {}", item.kind))
        }
        Action::Refuse => "refuse".into(),
        Action::Hold => "hold".into(),
    });
    words.collect::<Vec<_>>().join(", ")
}

pub(crate) fn body(decision: &Decision, step: usize) -> Value {
    let Action::Write { write, .. } = &decision.steps[step].action else { panic!("{decision:?}") };
    match &write.verb {
        Verb::Create(body) | Verb::Patch { patch: body, .. } | Verb::Post { body, .. } => {
            body.clone()
        }
        Verb::Delete { grace_seconds, .. } => json!({"grace": grace_seconds}),
    }
}
