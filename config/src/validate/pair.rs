//! One pair: its own keys over its profile's, over the defaults.

use std::num::NonZeroU32;

use serde_saphyr::Spanned;

use super::Source;
use crate::{
    Address, Error, Pair, PairKey, Policy, Super,
    file::{self, File},
    names::{MAX_KEY, MAX_LABEL, MAX_NAME},
};

const MAX_WEIGHT: u32 = 100;
const CACHE_LIMIT: usize = 256 << 20;

/// Most specific first.
pub(super) struct Layers<'a>(Vec<&'a file::Pair>);

impl<'a> Layers<'a> {
    pub(super) fn pick<T>(&self, key: impl Fn(&'a file::Pair) -> &'a Option<T>) -> Option<&'a T> {
        self.0.iter().find_map(|layer| key(layer).as_ref())
    }
}

pub(super) fn identity(source: &Source<'_>, pair: &Spanned<file::Pair>) -> Result<(String, PairKey), Error> {
    let file::Pair { name, key, .. } = &pair.value;
    let name = name.as_ref().ok_or_else(|| source.error(pair, "this pair has no name; expected `name`"))?;
    let name = source.label("name", name, if key.is_some() { MAX_LABEL } else { MAX_NAME })?;
    let key = key.as_ref().map(|key| source.label("key", key, MAX_KEY)).transpose()?;
    let key = key.map_or_else(|| PairKey::of(&name), |key| PairKey::chosen(&key));
    Ok((name, key))
}

pub(super) fn check_profiles(source: &Source<'_>, file: &File) -> Result<(), Error> {
    for shared in file.defaults.iter().chain(file.profiles.values()) {
        let file::Pair { name, key, profile, tenant, .. } = &shared.value;
        for (key, text) in
            [("name", name), ("key", key), ("profile", profile), ("tenant.kubeconfig", &tenant.kubeconfig)]
        {
            if let Some(text) = text {
                return Err(source.error(text, format!("`{key}` cannot be shared; expected it only in a pair")));
            }
        }
    }
    Ok(())
}

fn one_of<'a>(names: impl Iterator<Item = &'a String>) -> String {
    format!("one of {}", names.map(String::as_str).collect::<Vec<_>>().join(", "))
}

pub(super) fn one(
    source: &Source<'_>,
    file: &File,
    entry: &Spanned<file::Pair>,
    supers: &[Super],
) -> Result<Pair, Error> {
    let (name, key) = identity(source, entry)?;
    let (owner, written) = (format!("pair {name:?}"), &entry.value);
    let profile = written.profile.as_ref().map(|text| {
        let expected =
            if file.profiles.is_empty() { "an entry under `profiles`".into() } else { one_of(file.profiles.keys()) };
        source.read("profile", text, &expected, |name| file.profiles.get(name))
    });
    let layers = [Some(entry), profile.transpose()?, file.defaults.as_ref()];
    let layers = Layers(layers.into_iter().flatten().map(|layer| &layer.value).collect());

    let names = || one_of(supers.iter().map(|known| &known.name));
    let serving = match (layers.pick(|l| &l.super_name), supers) {
        (None, [only]) => only,
        (None, _) => return Err(source.error(entry, format!("{owner}: expected `super`, {}", names()))),
        (Some(wanted), _) => {
            source.read("super", wanted, &names(), |name| supers.iter().find(|known| known.name == name))?
        }
    };
    let kubeconfig = written.tenant.kubeconfig.as_ref();
    let kubeconfig = kubeconfig.ok_or_else(|| source.error(entry, format!("{owner}: expected `tenant.kubeconfig`")))?;
    let credentials = source.kubeconfig(&owner, kubeconfig, layers.pick(|l| &l.tenant.context))?;
    if credentials.destination() == serving.credentials.destination() {
        let problem = format!("{owner}: its tenant is its own super, {:?}; expected two clusters", serving.name);
        return Err(source.error(kubeconfig, problem));
    }
    let address = layers.pick(|l| &l.tenant.address).map(|text| source.address("tenant.address", text, 443));
    let client_ca = layers.pick(|l| &l.tenant.client_ca).map(|file| source.pem("tenant.clientCA", file));
    let range =
        layers.pick(|l| &l.service_range).map(|text| source.parse("serviceRange", text, "a range like 10.96.16.0/20"));
    let domain = layers.pick(|l| &l.cluster_domain).map(|text| source.domain("clusterDomain", text));
    let api_address = address.transpose()?.unwrap_or_else(|| credentials.address());
    let cache_limit = layers.pick(|l| &l.tenant.cache_limit).map(|limit| limit.thousandths() / 1000);
    Ok(Pair {
        policy: policy(source, &layers, &api_address)?,
        kinds: super::kinds::of(source, &layers)?,
        cache_limit: cache_limit.map_or(CACHE_LIMIT, |bytes| bytes.try_into().unwrap_or(usize::MAX)),
        name,
        key,
        super_name: serving.name.clone(),
        qps: source.qps(layers.pick(|l| &l.tenant.qps))?,
        weight: source.number("weight", layers.pick(|l| &l.weight), MAX_WEIGHT)?.unwrap_or(NonZeroU32::MIN),
        pod_security: layers.pick(|l| &l.pod_security).copied().unwrap_or_default(),
        heartbeat: layers.pick(|l| &l.heartbeat).copied().unwrap_or(true),
        api_address,
        client_ca: client_ca.transpose()?.or_else(|| credentials.kube().root_cert.clone()).unwrap_or_default(),
        service_range: range.transpose()?,
        cluster_domain: domain.transpose()?.unwrap_or_else(|| "cluster.local".into()),
        dns_service: layers.pick(|l| &l.dns_service).map(|text| source.object("dnsService", text)).transpose()?,
        allow: layers.pick(|l| &l.allow).cloned().unwrap_or_default(),
        credentials,
    })
}

fn policy(source: &Source<'_>, layers: &Layers<'_>, api_address: &Address) -> Result<Policy, Error> {
    let network = layers.pick(|l| &l.network).filter(|network| network.value.isolate);
    if let Some(unclear) =
        network.filter(|network| network.value.control_plane.is_empty() && api_address.ip().is_none())
    {
        let problem = format!(
            "the tenant's address is the name {}; expected `network.controlPlane` to say where that is",
            api_address.host
        );
        return Err(source.error(unclear, problem));
    }
    Ok(Policy {
        node_selector: layers.pick(|l| &l.node_selector).cloned().unwrap_or_default(),
        tolerations: layers.pick(|l| &l.tolerations).cloned().unwrap_or_default(),
        priority_class: layers
            .pick(|l| &l.priority_class)
            .map(|text| source.domain("priorityClass", text))
            .transpose()?,
        limits: layers.pick(|l| &l.limits).cloned().unwrap_or_default(),
        quota: layers.pick(|l| &l.quota).cloned().unwrap_or_default(),
        network: network.map(|network| network.value.clone()),
    })
}
