//! `door`, and a pair's `sleep`, each key of which is inherited by itself.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU32,
    ops::RangeInclusive,
    path::Path,
    time::Duration,
};

use serde_saphyr::UserMessageFormatter;

use super::{Source, layers::Layers, values::PLACEHOLDER};
use crate::{
    Door, Error, IpNet, Pair, ServerKeys, Sleep, Workload,
    file::{self, Spanned, Text},
    names::is_domain,
    parse_duration,
};

/// On a kubeconfig Secret: its pair's own `sleep`.
pub(crate) const ANNOTATION: &str = "tenancy.x-k8s.io/sleep";
const MAX_ANNOTATION_KIB: usize = 16;
const AFTER: RangeInclusive<Duration> = Duration::from_secs(5)..=Duration::from_hours(720);
const MAX_HOSTS: usize = 32;
const MAX_TRUSTED: usize = 256;
const MAX_COUNT: u32 = 5000;
const DOOR_PORT: u16 = 6443;
const WAKES_AT_ONCE: NonZeroU32 = NonZeroU32::new(8).unwrap();
const TENANTS_PER_SOURCE: NonZeroU32 = NonZeroU32::new(10).unwrap();
const PRIVATE_RANGES: [&str; 7] = [
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "::1/128",
    "fc00::/7",
];

pub(super) fn door(source: &Source<'_>, written: Option<&file::Door>) -> Result<Door, Error> {
    let unwritten = file::Door::default();
    let keys = written.unwrap_or(&unwritten);
    let usual_address = written.map(|_| (Ipv4Addr::UNSPECIFIED, DOOR_PORT).into());
    let address = |key, text: &Option<Text>| {
        let expected = "an IP address and port like 0.0.0.0:6443";
        text.as_ref().map(|text| source.parse(key, text, expected)).transpose()
    };
    let count = |key, text: &Option<Text>| source.number(key, text.as_ref(), MAX_COUNT);
    let range = |source: &Source<'_>, key: &str, text: &Text| {
        source.parse::<IpNet>(key, text, "a range like 192.0.2.0/24")
    };
    let listen = address("door.listen", &keys.listen)?.or(usual_address);
    let listen_inside = keys.listen_inside.as_ref().map(|text| {
        let expected = "an IP address and port like 0.0.0.0:6444, and not that of door.listen";
        let is_own = |inside: &SocketAddr| inside.port() == 0 || Some(*inside) != listen;
        source.read("door.listenInside", text, expected, |text| text.parse().ok().filter(is_own))
    });
    Ok(Door {
        listen,
        listen_inside: listen_inside.transpose()?,
        wakes_at_once: count("door.wakesAtOnce", &keys.wakes_at_once)?.unwrap_or(WAKES_AT_ONCE),
        tenants_per_source: count("door.tenantsPerSource", &keys.tenants_per_source)?
            .unwrap_or(TENANTS_PER_SOURCE),
        trusted: match &keys.trusted {
            Some(ranges) => source.list(("door.trusted", MAX_TRUSTED), Some(ranges), range)?,
            None => PRIVATE_RANGES.iter().filter_map(|range| range.parse().ok()).collect(),
        },
    })
}

/// The keys that have been written for one pair.
#[derive(Default)]
pub(super) struct Keys {
    after: Option<After>,
    workload: Option<Workload>,
    hosts: Option<Vec<String>>,
    direct: Option<crate::Address>,
    tls: Option<ServerKeys>,
}

#[derive(Clone, Copy)]
enum After {
    Never,
    Idle(Duration),
}

impl Keys {
    pub(super) fn of(source: &Source<'_>, layers: &Layers<'_>, pair: &str) -> Result<Self, Error> {
        let mut written = layers.0.iter().filter_map(|layer| layer.sleep.as_ref());
        written.try_fold(Self::default(), |own, layer| {
            Ok(own.over(Self::read(source, &layer.value, pair)?))
        })
    }

    /// Whoever writes a Secret may name no file, and no object of another namespace.
    pub(super) fn in_secret(text: &str, namespace: &str, pair: &str) -> Result<Self, String> {
        if text.len() > MAX_ANNOTATION_KIB << 10 {
            return Err(format!("{ANNOTATION}: larger than the limit of {MAX_ANNOTATION_KIB} KiB"));
        }
        let written = serde_saphyr::from_str(text).map_err(|error| {
            let problem = error.without_snippet().render_with_formatter(&UserMessageFormatter);
            format!("{ANNOTATION}: {problem}")
        })?;
        let source = Source(Path::new(ANNOTATION), RefCell::default());
        let keys = Self::read(&source, &written, pair).map_err(|error| error.to_string())?;
        let is_own = |tls: &ServerKeys| match tls {
            ServerKeys::Secret { namespace: theirs, .. } => theirs == namespace,
            ServerKeys::Files { .. } => false,
        };
        if keys.workload.iter().all(|it| it.namespace == namespace) && keys.tls.iter().all(is_own) {
            Ok(keys)
        } else {
            Err(format!("{ANNOTATION}: expected a workload and a tls.secret in {namespace}"))
        }
    }

    fn read(source: &Source<'_>, written: &file::Sleep, pair: &str) -> Result<Self, Error> {
        let fill =
            |text: &Text| Spanned { value: text.value.replace(PLACEHOLDER, pair), line: text.line };
        let after = written.after.as_ref().map(|text| {
            source.read("sleep.after", text, "a duration from 5s to 720h, or never", |text| {
                let idle = parse_duration(text).ok().filter(|after| AFTER.contains(after));
                idle.map(After::Idle).or((text == "never").then_some(After::Never))
            })
        });
        let workload = written.workload.as_ref().map(|text| {
            let expected = "NAMESPACE/KIND/NAME, like tenants/statefulset/acme";
            source.read("sleep.workload", &fill(text), expected, Workload::parse)
        });
        let host = |source: &Source<'_>, key: &str, text: &Text| {
            source.read(key, &fill(text), "a server name like acme.example.com", |text| {
                let name = text.to_ascii_lowercase();
                (is_domain(&name) && name.parse::<Ipv4Addr>().is_err()).then_some(name)
            })
        };
        let hosts = written.hosts.as_ref();
        let hosts = hosts.map(|hosts| source.list(("sleep.hosts", MAX_HOSTS), Some(hosts), host));
        let direct = written.direct.as_ref();
        let direct = direct.map(|text| source.address("sleep.direct", &fill(text), 443));
        let tls = written.tls.as_ref().map(|tls| {
            let [certificate, key] = [&tls.certificate, &tls.key].map(fill);
            let Some(secret) = &tls.secret else {
                let [certificate, key] = [certificate, key].map(|file| source.path(&file));
                return Ok(ServerKeys::Files { certificate, key });
            };
            let (namespace, name) = source.object("sleep.tls.secret", &fill(secret))?;
            let [certificate, key] = [certificate.value, key.value];
            Ok(ServerKeys::Secret { namespace, name, certificate, key })
        });
        Ok(Self {
            after: after.transpose()?,
            workload: workload.transpose()?,
            hosts: hosts.transpose()?,
            direct: direct.transpose()?,
            tls: tls.transpose()?,
        })
    }

    pub(super) fn over(self, inherited: Self) -> Self {
        Self {
            after: self.after.or(inherited.after),
            workload: self.workload.or(inherited.workload),
            hosts: self.hosts.or(inherited.hosts),
            direct: self.direct.or(inherited.direct),
            tls: self.tls.or(inherited.tls),
        }
    }

    pub(super) fn lacks_workload(&self) -> bool {
        matches!(self.after, Some(After::Idle(_))) && self.workload.is_none()
    }

    /// From then on the pair's credentials lead past the door.
    pub(super) fn apply_to(self, pair: &mut Pair) -> Result<(), String> {
        let (Some(After::Idle(after)), Some(workload)) = (self.after, self.workload) else {
            return Ok(());
        };
        if pair.credentials.kube().proxy_url.is_some() {
            return Err(
                "the door cannot use its kubeconfig's `proxy-url`; expected no `sleep`".into()
            );
        }
        let direct = self.direct.and_then(|address| pair.credentials.at(&address));
        let through_door = direct.map(|direct| std::mem::replace(&mut pair.credentials, direct));
        pair.sleep = Some(Sleep {
            after,
            workload,
            hosts: self.hosts.unwrap_or_default(),
            tls: self.tls,
            server: pair.credentials.address(),
            through_door,
        });
        Ok(())
    }
}

fn host_claim(host: &str) -> String {
    format!("the sleep.hosts entry {host}")
}

/// Takes from the pair what another has claimed, and says what that was.
pub(crate) fn give_way(pair: &mut Pair, claimed: &BTreeSet<String>) -> Option<String> {
    let taken = claims(pair).into_iter().rfind(|claim| claimed.contains(claim))?;
    let hosts = &mut pair.sleep.as_mut()?.hosts;
    hosts.retain(|host| !claimed.contains(&host_claim(host)));
    if claims(pair).iter().any(|claim| claimed.contains(claim)) {
        pair.sleep = None;
    }
    Some(format!("it is served without {taken}, which another pair has"))
}

/// What no two pairs may share, in words.
pub(crate) fn claims(pair: &Pair) -> Vec<String> {
    let Some(sleep) = &pair.sleep else { return Vec::new() };
    let hosts = sleep.hosts.iter().map(|host| host_claim(host));
    let workload = format!("the sleep.workload {} of {}", sleep.workload, pair.super_name);
    hosts.chain([workload]).collect()
}
