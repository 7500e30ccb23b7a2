//! One pair: its own keys over its profile's, over the defaults.

use std::{cell::RefCell, net::Ipv4Addr, num::NonZeroU32, ops::RangeInclusive, time::Duration};

use super::{Source, layers::Layers, sleep, values::PLACEHOLDER};
use crate::{
    Address, Allow, Config, Credentials, Error, Network, Origin, Pair, PairKey, PeerLocation,
    Policy, Super,
    file::Spanned,
    file::{self, File},
    names::{MAX_KEY, MAX_LABEL, MAX_NAME},
    parse_duration,
};

const MAX_WEIGHT: u32 = 100;
/// Each is watched.
const MAX_SUPER_SERVICES: usize = 64;
/// With the cluster's own three, they fit the 2,048 characters of a search path.
const MAX_SEARCH_DOMAINS: usize = 6;
/// A kubelet's own.
const HEARTBEAT_PERIOD: Duration = Duration::from_secs(10);
const HEARTBEAT_PERIODS: RangeInclusive<Duration> =
    Duration::from_secs(1)..=Duration::from_mins(10);
const CACHE_LIMIT: usize = 256 << 20;

pub(super) fn identity(
    source: &Source<'_>,
    pair: &Spanned<file::Pair>,
) -> Result<(String, PairKey), Error> {
    let file::Pair { name, key, .. } = &pair.value;
    let name = name
        .as_ref()
        .ok_or_else(|| source.error(pair, "this pair has no name; expected `name`"))?;
    let name = source.label("name", name, if key.is_some() { MAX_LABEL } else { MAX_NAME })?;
    let key = key.as_ref().map(|key| source.label("key", key, MAX_KEY)).transpose()?;
    let key = key.map_or_else(|| PairKey::of(&name), |key| PairKey::chosen(&key));
    Ok((name, key))
}

pub(super) fn check_profiles(
    source: &Source<'_>,
    file: &File,
    supers: &[Super],
) -> Result<(), Error> {
    for shared in file.defaults.iter().chain(file.profiles.values()) {
        let file::Pair { name, key, profile, tenant, .. } = &shared.value;
        let own_keys = [
            ("name", name),
            ("key", key),
            ("profile", profile),
            ("tenant.kubeconfig", &tenant.kubeconfig),
        ];
        for (key, text) in own_keys {
            if let Some(text) = text {
                return Err(source
                    .error(text, format!("`{key}` cannot be shared; expected it only in a pair")));
            }
        }
        // Only a discovered pair may ever use it, and a mistake should not wait until then.
        let layers =
            Layers([shared].into_iter().chain(&file.defaults).map(|layer| &layer.value).collect());
        sleep::Keys::of(source, &layers, "pair")?;
        if let Some(any) = supers.first() {
            let address = Address { host: Ipv4Addr::LOCALHOST.to_string(), port: 443 };
            build(
                source,
                &layers,
                (String::new(), PairKey::chosen("")),
                &any.name,
                any.credentials.clone(),
                address,
            )?;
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
    let owner = format!("pair {name:?}");
    let written = &entry.value;
    let profile = written.profile.as_ref().map(|text| {
        let expected = if file.profiles.is_empty() {
            "an entry under `profiles`".into()
        } else {
            one_of(file.profiles.keys())
        };
        source.read("profile", text, &expected, |name| file.profiles.get(name))
    });
    let layers = [Some(entry), profile.transpose()?, file.defaults.as_ref()];
    let layers = Layers(layers.into_iter().flatten().map(|layer| &layer.value).collect());

    let serving = serving(source, entry, layers.pick(|l| &l.super_name), supers)?;
    let kubeconfig = written.tenant.kubeconfig.as_ref();
    let kubeconfig = kubeconfig
        .ok_or_else(|| source.error(entry, format!("{owner}: expected `tenant.kubeconfig`")))?;
    let credentials = source.kubeconfig(&owner, kubeconfig, layers.pick(|l| &l.tenant.context))?;
    if credentials.destination() == serving.credentials.destination() {
        let problem = format!(
            "{owner}: its tenant is its own super, {:?}; expected two clusters",
            serving.name
        );
        return Err(source.error(kubeconfig, problem));
    }
    let address = credentials.address();
    let sleep = sleep::Keys::of(source, &layers, &name)?;
    if sleep.lacks_workload() {
        let problem = format!("{owner} has `sleep.after`; expected `sleep.workload` too");
        return Err(source.error(entry, problem));
    }
    let mut pair = build(source, &layers, (name, key), &serving.name, credentials, address)?;
    sleep.apply_to(&mut pair).map_err(|why| source.error(entry, format!("{owner}: {why}")))?;
    Ok(Pair { profile: written.profile.as_ref().map(|text| text.value.clone()), ..pair })
}

pub(super) fn serving<'a, T>(
    source: &Source<'_>,
    entry: &Spanned<T>,
    wanted: Option<&file::Text>,
    supers: &'a [Super],
) -> Result<&'a Super, Error> {
    let names = one_of(supers.iter().map(|known| &known.name));
    match (wanted, supers) {
        (None, [only]) => Ok(only),
        (None, _) => {
            Err(source.error(entry, format!("there are several supers; expected `super`, {names}")))
        }
        (Some(wanted), _) => source
            .read("super", wanted, &names, |name| supers.iter().find(|known| known.name == name)),
    }
}

/// What a discovered Secret adds to the config's settings.
pub(crate) struct SecretSays<'a> {
    pub namespace: &'a str,
    pub sleep: Option<&'a str>,
    pub needs_heartbeats: bool,
}

pub(crate) fn discovered(
    config: &Config,
    identity: (String, PairKey),
    profile: Option<&str>,
    super_name: &str,
    credentials: Credentials,
    says: &SecretSays<'_>,
) -> Result<Pair, String> {
    let Origin { path, file, .. } = &config.origin;
    let profile = profile.map(|name| {
        file.profiles.get(name).ok_or_else(|| format!("the config has no profile {name:?}"))
    });
    let layers = Layers(
        profile.transpose()?.into_iter().chain(&file.defaults).map(|layer| &layer.value).collect(),
    );
    let super_name = layers.pick(|l| &l.super_name).map_or(super_name, |name| &name.value);
    match config.supers.iter().find(|super_| super_.name == super_name) {
        None => return Err(format!("the config has no super {super_name:?}")),
        Some(super_) if super_.credentials.destination() == credentials.destination() => {
            return Err("its tenant is its own super".into());
        }
        Some(_) => {}
    }
    let address = credentials.address();
    let source = Source(path, RefCell::default());
    let name = &identity.0;
    let inherited = sleep::Keys::of(&source, &layers, name).map_err(|error| error.to_string())?;
    let own =
        says.sleep.map(|text| sleep::Keys::in_secret(text, says.namespace, name)).transpose()?;
    let mut pair = build(&source, &layers, identity, super_name, credentials, address)
        .map_err(|error| error.to_string())?;
    pair.heartbeat = layers.pick(|l| &l.heartbeat).copied().unwrap_or(says.needs_heartbeats);
    // One that names no workload is served, and never sleeps.
    own.unwrap_or_default().over(inherited).apply_to(&mut pair)?;
    Ok(pair)
}

fn build(
    source: &Source<'_>,
    layers: &Layers<'_>,
    (name, key): (String, PairKey),
    super_name: &str,
    credentials: Credentials,
    server: Address,
) -> Result<Pair, Error> {
    let address =
        layers.pick(|l| &l.tenant.address).map(|text| source.address("tenant.address", text, 443));
    let client_ca =
        layers.pick(|l| &l.tenant.client_ca).map(|file| source.pem("tenant.clientCA", file));
    let range = layers
        .pick(|l| &l.service_range)
        .map(|text| source.parse("serviceRange", text, "a range like 10.96.16.0/20"));
    let domain =
        layers.pick(|l| &l.cluster_domain).map(|text| source.domain("clusterDomain", text));
    let api_address = address.transpose()?.unwrap_or(server);
    let cache_limit =
        layers.pick(|l| &l.tenant.cache_limit).map(|limit| limit.thousandths() / 1000);
    let heartbeat_period = layers.pick(|l| &l.heartbeat_period).map(|text| {
        source.read("heartbeatPeriod", text, "a duration from 1s to 10m, like 30s", |text| {
            parse_duration(text).ok().filter(|period| HEARTBEAT_PERIODS.contains(period))
        })
    });
    Ok(Pair {
        policy: policy(source, layers, &name, &api_address)?,
        allow: allow(layers, &name),
        hardened: layers.pick(|l| &l.hardened).is_some_and(|hardened| hardened.value),
        not_inherited: not_inherited(layers),
        profile: None,
        sleep: None,
        upkeep: crate::Upkeep::default(),
        kinds: super::kinds::of(source, layers)?,
        scheduler: layers.pick(|l| &l.scheduler).copied().unwrap_or_default(),
        nodes: super::nodes::of(source, layers)?,
        cache_limit: cache_limit
            .map_or(CACHE_LIMIT, |bytes| bytes.try_into().unwrap_or(usize::MAX)),
        name,
        key,
        super_name: super_name.into(),
        paused: layers.pick(|l| &l.paused).copied().unwrap_or_default(),
        qps: source.qps(layers.pick(|l| &l.tenant.qps))?,
        weight: source
            .number("weight", layers.pick(|l| &l.weight), MAX_WEIGHT)?
            .unwrap_or(NonZeroU32::MIN),
        pod_security: layers.pick(|l| &l.pod_security).copied().unwrap_or_default(),
        heartbeat: layers.pick(|l| &l.heartbeat).copied().unwrap_or(true),
        heartbeat_period: heartbeat_period.transpose()?.unwrap_or(HEARTBEAT_PERIOD),
        api_address,
        client_ca: client_ca
            .transpose()?
            .or_else(|| credentials.kube().root_cert.clone())
            .unwrap_or_default(),
        service_range: range.transpose()?,
        cluster_domain: domain.transpose()?.unwrap_or_else(|| "cluster.local".into()),
        dns_service: layers
            .pick(|l| &l.dns_service)
            .map(|text| source.object("dnsService", text))
            .transpose()?,
        super_services: source.list(
            ("superServices", MAX_SUPER_SERVICES),
            layers.pick(|l| &l.super_services),
            Source::object,
        )?,
        search_domains: source.list(
            ("searchDomains", MAX_SEARCH_DOMAINS),
            layers.pick(|l| &l.search_domains),
            Source::domain,
        )?,
        credentials,
    })
}

fn allow(layers: &Layers<'_>, name: &str) -> Allow {
    let mut allow = layers.pick(|l| &l.allow).cloned().unwrap_or_default();
    let domains = allow.domains.iter();
    allow.domains =
        domains.map(|domain| domain.replace(PLACEHOLDER, name).to_ascii_lowercase()).collect();
    allow
}

fn not_inherited(layers: &Layers<'_>) -> Vec<String> {
    let mut lost = Vec::new();
    if let Some((own, replaced)) = layers.overriding(|l| &l.quota) {
        let limits = replaced.keys().filter(|counted| !own.contains_key(counted));
        lost.extend(limits.map(|counted| format!("quota.{}", counted.as_str())));
    }
    if let Some((own, replaced)) = layers.overriding(|l| &l.allow)
        && own.domains.is_empty()
        && !replaced.domains.is_empty()
    {
        lost.push("allow.domains".into());
    }
    lost
}

/// The pair's isolation, and the line that turns it on. `isolate: false` lifts that of `hardened`
/// only from the same layer or a more specific one.
fn isolation(layers: &Layers<'_>) -> Option<Spanned<Network>> {
    let written = layers.pick(|l| &l.network);
    if let Some(network) = written.filter(|network| network.value.isolate) {
        return Some(Spanned { value: network.value.clone(), line: network.line });
    }
    let first =
        layers.0.iter().find(|layer| layer.network.is_some() || layer.hardened.is_some())?;
    let hardened = first.hardened.as_ref().filter(|it| it.value && first.network.is_none())?;
    let network = written.map(|network| network.value.clone()).unwrap_or_default();
    Some(Spanned { value: Network { isolate: true, ..network }, line: hardened.line })
}

fn network(
    source: &Source<'_>,
    layers: &Layers<'_>,
    name: &str,
    api_address: &Address,
) -> Result<Option<Network>, Error> {
    let Some(mut network) = isolation(layers) else { return Ok(None) };
    let is_found = api_address.ip().is_some() || api_address.service().is_some();
    if network.value.control_plane.is_empty() && !is_found {
        let problem = format!(
            "the tenant's address is the name {}; expected `network.controlPlane` \
             to say where that is",
            api_address.host
        );
        return Err(source.error(&network, problem));
    }
    for peer in &mut network.value.control_plane {
        if let PeerLocation::Pods { namespace, labels } = &mut peer.place {
            for text in labels.values_mut().chain([namespace]) {
                *text = text.replace(PLACEHOLDER, name);
            }
        }
    }
    Ok(Some(network.value))
}

fn policy(
    source: &Source<'_>,
    layers: &Layers<'_>,
    name: &str,
    api_address: &Address,
) -> Result<Policy, Error> {
    Ok(Policy {
        node_selector: layers.pick(|l| &l.node_selector).cloned().unwrap_or_default(),
        tolerations: layers.pick(|l| &l.tolerations).cloned().unwrap_or_default(),
        priority_class: layers
            .pick(|l| &l.priority_class)
            .map(|text| source.domain("priorityClass", text))
            .transpose()?,
        limits: layers.pick(|l| &l.limits).cloned().unwrap_or_default(),
        quota: layers.pick(|l| &l.quota).cloned().unwrap_or_default(),
        network: network(source, layers, name, api_address)?,
    })
}
