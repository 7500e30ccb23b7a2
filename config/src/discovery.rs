//! Pairs that kubeconfig Secrets describe.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::{
    Config, Credentials, Discovery, Pair, PairKey, Scheduler, Upkeep,
    names::{MAX_KEY, MAX_LABEL, MAX_NAME, NAME_LABEL, is_dns_label},
    validate::{self, MAX_PAIRS, SecretSays, sleep},
};

const KEY_LABEL: &str = "tenancy.x-k8s.io/key";
const PROFILE_LABEL: &str = "tenancy.x-k8s.io/profile";
const HEARTBEAT_LABEL: &str = "tenancy.x-k8s.io/heartbeat";
const PAUSED_LABEL: &str = "tenancy.x-k8s.io/paused";
const SCHEDULER_LABEL: &str = "tenancy.x-k8s.io/scheduler";
const CLUSTER_NAME_LABELS: [&str; 2] = ["cluster.x-k8s.io/cluster-name", "kamaji.clastix.io/name"];
/// The name of the Secret, and of its key, in a namespace that has the VirtualCluster syncer's key
/// for a name.
const VIRTUAL_CLUSTERS: &str = "admin-kubeconfig";
/// Of Kamaji's two, the first names a Service, and the second a cluster IP that pods cannot be led to.
const SECRET_KEYS: [&str; 4] = ["value", VIRTUAL_CLUSTERS, "super-admin.svc", "admin.conf"];

pub struct KubeconfigSecret<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub labels: BTreeMap<String, String>,
    pub data: BTreeMap<String, Vec<u8>>,
}

impl KubeconfigSecret<'_> {
    fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    fn identity(&self) -> Result<(String, PairKey), String> {
        let key =
            self.label(KEY_LABEL).or((self.name == VIRTUAL_CLUSTERS).then_some(self.namespace));
        let cluster =
            CLUSTER_NAME_LABELS.iter().find_map(|label| self.label(label)).unwrap_or(self.name);
        let name = match self.label(NAME_LABEL).or(key) {
            Some(name) => name.to_owned(),
            None => format!("{}-{cluster}", self.namespace),
        };
        let max = if key.is_some() { MAX_LABEL } else { MAX_NAME };
        let mut texts = vec![(name.as_str(), max, NAME_LABEL)];
        texts.extend(key.map(|key| (key, MAX_KEY, KEY_LABEL)));
        for (text, max, label) in texts {
            if !is_dns_label(text) || text.len() > max {
                return Err(format!(
                    "{text:?} cannot name a pair; expected 1 to {max} lower-case letters, digits \
                     and dashes in the label {label}"
                ));
            }
        }
        Ok((name.clone(), key.map_or_else(|| PairKey::of(&name), PairKey::chosen)))
    }
}

impl Config {
    /// The pair that a Secret describes. An error never quotes its data.
    pub fn discover(
        &self,
        place: &Discovery,
        secret: &KubeconfigSecret<'_>,
    ) -> Result<Pair, String> {
        self.discover_annotated(place, secret, &BTreeMap::new())
    }

    /// Internal to Sublet: likewise, with the Secret's annotations.
    #[doc(hidden)]
    pub fn discover_annotated(
        &self,
        place: &Discovery,
        secret: &KubeconfigSecret<'_>,
        annotations: &BTreeMap<String, String>,
    ) -> Result<Pair, String> {
        let keys = place.secret_key.as_deref().map_or(SECRET_KEYS.to_vec(), |key| vec![key]);
        let kubeconfig = keys.iter().find_map(|key| secret.data.get(*key));
        let kubeconfig =
            kubeconfig.ok_or_else(|| format!("expected one of the keys {}", keys.join(", ")))?;
        let credentials = Credentials::untrusted(kubeconfig)?;
        let mut pair = validate::discovered(
            self,
            secret.identity()?,
            secret.label(PROFILE_LABEL),
            &place.super_name,
            credentials,
            &SecretSays {
                namespace: secret.namespace,
                sleep: annotations.get(sleep::ANNOTATION).map(String::as_str),
                needs_heartbeats: secret.label(HEARTBEAT_LABEL) != Some("false"),
            },
        )?;
        pair.profile = secret.label(PROFILE_LABEL).map(Into::into);
        pair.upkeep = Upkeep::of(&secret.labels, &secret.data);
        pair.paused |= secret.label(PAUSED_LABEL) == Some("true");
        if secret.label(SCHEDULER_LABEL) == Some("tenant") {
            pair.scheduler = Scheduler::Tenant;
        }
        Ok(pair)
    }

    /// Adds pairs in turn. One that clashes with any before it is left out, with the reason. One
    /// that clashes only in its `sleep` goes without that part.
    pub fn add_pairs<T>(&mut self, found: impl IntoIterator<Item = (T, Pair)>) -> Vec<(T, String)> {
        let mut names = BTreeSet::new();
        let mut keys = BTreeSet::<String>::new();
        let mut tenants = HashMap::new();
        let mut claimed = BTreeSet::new();
        let mut refused = Vec::new();
        let own = std::mem::take(&mut self.pairs).into_iter().map(|pair| (None, pair));
        for (source, mut pair) in
            own.chain(found.into_iter().map(|(source, pair)| (Some(source), pair)))
        {
            let key = pair.key.as_str();
            let longer = format!("{}-", pair.key);
            let starts_another =
                keys.range(longer.clone()..).next().is_some_and(|next| next.starts_with(&longer));
            let clash = if self.pairs.len() >= MAX_PAIRS {
                format!("there are already {MAX_PAIRS} pairs")
            } else if names.contains(&pair.name) {
                format!("another pair has the name {:?}", pair.name)
            } else if starts_another
                || PairKey::candidates(&longer).any(|start| keys.contains(start))
            {
                format!("its key, {key}, and another pair's could produce the same namespace name")
            } else if let Some(first) = tenants.get(&pair.credentials.destination()) {
                format!("its tenant is already the pair {first:?}")
            } else {
                names.insert(pair.name.clone());
                keys.insert(key.into());
                tenants.insert(pair.credentials.destination(), pair.name.clone());
                refused.extend(source.zip(sleep::give_way(&mut pair, &claimed)));
                claimed.extend(sleep::claims(&pair));
                self.pairs.push(pair);
                continue;
            };
            refused.extend(source.map(|source| (source, clash)));
        }
        refused
    }
}
