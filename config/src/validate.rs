//! The meaning of the YAML: defaults, ranges, and what pairs may not share.

use std::{
    collections::{BTreeMap, HashMap},
    net::{Ipv4Addr, SocketAddr},
    num::NonZeroU32,
    path::Path,
    time::Duration,
};

use serde_saphyr::Spanned;

use crate::{
    Config, Credentials, Error, Pair, PairKey, Reserved, Super,
    file::{self, File, Text},
    names::{MAX_KEY, MAX_LABEL, MAX_NAME, is_dns_label},
};

const MAX_PAIRS: usize = 5000;
const MAX_QPS: u32 = 1_000_000;
const MAX_WEIGHT: u32 = 100;
const DEFAULT_QPS: NonZeroU32 = NonZeroU32::new(500).unwrap();
const PERIODS: std::ops::RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_hours(24);

pub(crate) fn config(path: &Path, file: &File) -> Result<Config, Error> {
    let source = Source(path);
    if file.version.value != "1" {
        return Err(source.error(&file.version, format!("version is {:?}; expected 1", file.version.value)));
    }
    if file.supers.value.is_empty() {
        return Err(source.error(&file.supers, "`supers` is empty; expected at least one"));
    }
    if let Some(extra) = file.pairs.get(MAX_PAIRS) {
        return Err(source.error(&extra.name, format!("too many pairs; expected at most {MAX_PAIRS}")));
    }
    let listen = source.listen(file.listen.as_ref())?;
    let patrol_period = source.period(file.patrol.as_ref().and_then(|patrol| patrol.period.as_ref()))?;
    source.distinct_keys(&file.pairs)?;
    let supers: Vec<_> =
        file.supers.value.iter().map(|(name, written)| source.super_(name, written)).collect::<Result<_, _>>()?;
    let pairs: Vec<_> = file.pairs.iter().map(|written| source.pair(written, &supers)).collect::<Result<_, _>>()?;
    source.distinct_tenants(&file.pairs, &pairs)?;
    Ok(Config { listen, supers, pairs, patrol_period })
}

fn key_of(pair: &file::Pair) -> PairKey {
    pair.key.as_ref().map_or_else(|| PairKey::of(&pair.name.value), |key| PairKey::chosen(&key.value))
}

/// The file that values came from.
struct Source<'a>(&'a Path);

impl Source<'_> {
    fn error<T>(&self, at: &Spanned<T>, problem: impl Into<String>) -> Error {
        Error::new(self.0, Some(at.referenced.line()), problem)
    }

    fn listen(&self, written: Option<&Text>) -> Result<SocketAddr, Error> {
        let Some(text) = written else { return Ok((Ipv4Addr::LOCALHOST, 8080).into()) };
        text.value.parse().map_err(|_| {
            self.error(text, format!("listen is {:?}; expected an IP address and port like 0.0.0.0:8080", text.value))
        })
    }

    fn period(&self, written: Option<&Text>) -> Result<Duration, Error> {
        let Some(text) = written else { return Ok(Duration::from_mins(1)) };
        let parsed = text.value.parse::<kube::core::Duration>().ok().filter(|period| !period.is_negative());
        parsed.map(Duration::from).filter(|period| PERIODS.contains(period)).ok_or_else(|| {
            let expected = "a duration from 100ms to 24h, like 60s or 1m30s";
            self.error(text, format!("patrol.period is {:?}; expected {expected}", text.value))
        })
    }

    fn number(&self, key: &str, written: Option<&Text>, max: u32) -> Result<Option<NonZeroU32>, Error> {
        let parse = |text: &Text| {
            text.value.parse().ok().filter(|number: &NonZeroU32| number.get() <= max).ok_or_else(|| {
                self.error(text, format!("{key} is {:?}; expected a whole number from 1 to {max}", text.value))
            })
        };
        written.map(parse).transpose()
    }

    fn label(&self, key: &str, text: &Text, max: usize) -> Result<String, Error> {
        if is_dns_label(&text.value) && text.value.len() <= max {
            return Ok(text.value.clone());
        }
        let expected = format!("1 to {max} lower-case letters, digits and inner dashes");
        Err(self.error(text, format!("{key} is {:?}; expected {expected}", text.value)))
    }

    fn kubeconfig(&self, owner: &str, file: &Text, context: Option<&Text>) -> Result<Credentials, Error> {
        let path = self.0.parent().unwrap_or(Path::new("")).join(&file.value);
        Credentials::from_file(&path, context.map(|name| name.value.as_str())).map_err(|problem| {
            self.error(file, format!("{owner}: expected a usable kubeconfig at {}: {problem}", path.display()))
        })
    }

    fn super_(&self, name: &str, entry: &Spanned<Option<file::Super>>) -> Result<Super, Error> {
        let blank = file::Super::default();
        let written = entry.value.as_ref().unwrap_or(&blank);
        let owner = format!("super {name:?}");
        let mut reserved = Reserved::default();
        if let Some(lists) = &written.reserved {
            let lists = [
                ("ConfigMap", &lists.config_maps),
                ("Secret", &lists.secrets),
                ("ServiceAccount", &lists.service_accounts),
            ];
            for (kind, names) in lists {
                for name in names {
                    reserved.add(kind, &name.value).map_err(|problem| self.error(name, problem))?;
                }
            }
        }
        let namespace = written.namespace.as_ref().map(|text| self.label("namespace", text, MAX_LABEL)).transpose()?;
        Ok(Super {
            name: name.to_owned(),
            namespace: namespace.unwrap_or_else(|| "sublet-system".into()),
            qps: self.number("qps", written.qps.as_ref(), MAX_QPS)?.unwrap_or(DEFAULT_QPS),
            reserved,
            credentials: match &written.kubeconfig {
                Some(file) => self.kubeconfig(&owner, file, written.context.as_ref())?,
                None => Credentials::in_cluster().map_err(|problem| {
                    self.error(entry, format!("{owner}: expected `kubeconfig`, as this is not a pod ({problem})"))
                })?,
            },
        })
    }

    fn pair(&self, written: &file::Pair, supers: &[Super]) -> Result<Pair, Error> {
        let name = &written.name.value;
        let owner = format!("pair {name:?}");
        let names = || supers.iter().map(|known| known.name.as_str()).collect::<Vec<_>>().join(", ");
        let serving = match (&written.super_name, supers) {
            (None, [only]) => only,
            (None, _) => {
                return Err(self.error(&written.name, format!("{owner}: expected `super`, one of {}", names())));
            }
            (Some(wanted), _) => supers.iter().find(|known| known.name == wanted.value).ok_or_else(|| {
                self.error(wanted, format!("{owner}: unknown super {:?}; expected one of {}", wanted.value, names()))
            })?,
        };
        let tenant = &written.tenant;
        let pair = Pair {
            name: name.clone(),
            key: key_of(written),
            super_name: serving.name.clone(),
            qps: self.number("qps", tenant.qps.as_ref(), MAX_QPS)?.unwrap_or(DEFAULT_QPS),
            weight: self.number("weight", written.weight.as_ref(), MAX_WEIGHT)?.unwrap_or(NonZeroU32::MIN),
            pod_security: written.pod_security.unwrap_or_default(),
            heartbeat: written.heartbeat.unwrap_or(true),
            allow: written.allow.clone().unwrap_or_default(),
            credentials: self.kubeconfig(&owner, &tenant.kubeconfig, tenant.context.as_ref())?,
        };
        if pair.credentials.destination() == serving.credentials.destination() {
            let problem = format!("{owner}: its tenant is its own super, {:?}; expected two clusters", serving.name);
            return Err(self.error(&tenant.kubeconfig, problem));
        }
        Ok(pair)
    }

    fn distinct_keys(&self, pairs: &[file::Pair]) -> Result<(), Error> {
        let mut names = HashMap::new();
        let mut keys = BTreeMap::new();
        let collision = |later: &file::Pair, earlier: &file::Pair| {
            let [a, b] = [later, earlier].map(|pair| format!("{} (pair {:?})", key_of(pair), pair.name.value));
            let expected = "keys that differ, and neither the start of the other up to a dash";
            let problem = format!("keys {a} and {b} could produce the same namespace name; expected {expected}");
            self.error(later.key.as_ref().unwrap_or(&later.name), problem)
        };
        for pair in pairs {
            let name = self.label("name", &pair.name, if pair.key.is_some() { MAX_LABEL } else { MAX_NAME })?;
            pair.key.as_ref().map(|key| self.label("key", key, MAX_KEY)).transpose()?;
            if let Some(line) = names.insert(name.clone(), pair.name.referenced.line()) {
                let problem = format!("duplicate pair {name:?}, first on line {line}; expected each name once");
                return Err(self.error(&pair.name, problem));
            }
            if let Some(earlier) = keys.insert(key_of(pair).to_string(), pair) {
                return Err(collision(pair, earlier));
            }
        }
        for (key, pair) in &keys {
            if let Some(shorter) = PairKey::candidates(key).find_map(|start| keys.get(start)) {
                let in_order = pair.name.referenced.line() > shorter.name.referenced.line();
                return Err(if in_order { collision(pair, shorter) } else { collision(shorter, pair) });
            }
        }
        Ok(())
    }

    fn distinct_tenants(&self, written: &[file::Pair], pairs: &[Pair]) -> Result<(), Error> {
        let mut seen = HashMap::new();
        for (written, pair) in written.iter().zip(pairs) {
            if let Some(first) = seen.insert(pair.credentials.destination(), &pair.name) {
                let (name, server) = (&pair.name, pair.credentials.server());
                let problem = format!("pairs {first:?} and {name:?} list the same tenant, {server}; expected it once");
                return Err(self.error(&written.tenant.kubeconfig, problem));
            }
        }
        Ok(())
    }
}
