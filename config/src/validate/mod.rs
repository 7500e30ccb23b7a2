//! The meaning of the YAML: defaults, ranges, and what pairs may not share.

mod distinct;
mod kinds;
mod layers;
mod nodes;
mod pair;
pub(crate) mod sleep;
mod supers;
mod values;

use std::{cell::RefCell, net::Ipv4Addr, num::NonZeroU32, path::Path, sync::Arc, time::Duration};

pub(crate) use self::pair::{SecretSays, discovered};
use self::values::Source;
use crate::{
    Config, Discovery, Error, Gateway, Origin, Super, Tls,
    file::{self, File},
    names::{MAX_LABEL, NAME_LABEL},
};

pub(crate) const MAX_PAIRS: usize = 5000;
const MAX_SHARDS: u32 = 64;
/// Leaves room in a name for what follows it.
const MAX_LEASE_NAME: usize = 63;
const KUBELET_PORT: u16 = 10250;

pub(crate) fn config(path: &Path, file: &Arc<File>) -> Result<Config, Error> {
    let source = Source(path, RefCell::new([path.to_owned()].into()));
    if file.version.value != "1" {
        return Err(
            source.error(&file.version, format!("version is {:?}; expected 1", file.version.value))
        );
    }
    if file.supers.value.is_empty() {
        return Err(source.error(&file.supers, "`supers` is empty; expected at least one"));
    }
    if let Some(extra) = file.pairs.get(MAX_PAIRS) {
        return Err(source.error(extra, format!("too many pairs; expected at most {MAX_PAIRS}")));
    }
    let listen = source.listen(file.listen.as_ref())?.unwrap_or((Ipv4Addr::LOCALHOST, 8080).into());
    let period = file.patrol.as_ref().and_then(|patrol| patrol.period.as_ref());
    let patrol_period =
        period.map(|text| source.period(text)).transpose()?.unwrap_or(Duration::from_mins(1));
    let gateway = file.gateway.as_ref().map(|written| gateway(&source, written)).transpose()?;
    distinct::keys(&source, &file.pairs)?;
    let supers = file
        .supers
        .value
        .iter()
        .map(|(name, written)| supers::one(&source, file, name, written, gateway.as_ref()));
    let supers: Vec<_> = supers.collect::<Result<_, _>>()?;
    pair::check_profiles(&source, file, &supers)?;
    let pairs = file.pairs.iter().map(|written| pair::one(&source, file, written, &supers));
    let pairs: Vec<_> = pairs.collect::<Result<_, _>>()?;
    distinct::tenants(&source, &file.pairs, &pairs)?;
    let discovery = file
        .discovery
        .iter()
        .map(|written| discovery(&source, written, &supers))
        .collect::<Result<_, _>>()?;
    let shards =
        source.number("shards", file.shards.as_ref(), MAX_SHARDS)?.unwrap_or(NonZeroU32::MIN);
    let lease_name =
        file.lease_name.as_ref().map_or(Ok(supers::DEFAULT_LEASE_NAME.into()), |text| {
            source.label("leaseName", text, MAX_LEASE_NAME)
        })?;
    let door = sleep::door(&source, file.door.as_ref())?;
    let origin = Origin {
        path: path.to_owned(),
        file: file.clone(),
        files: source.1.into_inner().into_iter().collect(),
    };
    Ok(Config {
        listen,
        gateway,
        supers,
        pairs,
        discovery,
        patrol_period,
        shards,
        lease_name,
        status_access: file.status_access.unwrap_or_default(),
        door,
        origin,
    })
}

fn discovery(
    source: &Source<'_>,
    entry: &file::Spanned<file::Discovery>,
    supers: &[Super],
) -> Result<Discovery, Error> {
    let written = &entry.value;
    let serving = pair::serving(source, entry, written.super_name.as_ref(), supers)?;
    let own = written
        .kubeconfig
        .as_ref()
        .map(|file| source.kubeconfig("discovery", file, written.context.as_ref()));
    Ok(Discovery {
        super_name: serving.name.clone(),
        credentials: own.transpose()?.unwrap_or_else(|| serving.credentials.clone()),
        namespace: written
            .namespace
            .as_ref()
            .map(|text| source.label("namespace", text, MAX_LABEL))
            .transpose()?
            .unwrap_or_default(),
        selector: written
            .selector
            .clone()
            .filter(|selector| !selector.is_empty())
            .unwrap_or_else(|| NAME_LABEL.into()),
        secret_key: written.secret_key.clone(),
    })
}

fn gateway(source: &Source<'_>, written: &file::Gateway) -> Result<Gateway, Error> {
    let listen = source
        .listen(written.listen.as_ref())?
        .unwrap_or((Ipv4Addr::UNSPECIFIED, KUBELET_PORT).into());
    let tls = written.tls.as_ref().map(|tls| {
        source.pem("gateway.tls.certificate", &tls.certificate)?;
        source.pem("gateway.tls.key", &tls.key)?;
        Ok(Tls { certificate: source.path(&tls.certificate), key: source.path(&tls.key) })
    });
    Ok(Gateway {
        listen,
        address: source.address("gateway.address", &written.address, listen.port())?,
        tls: tls.transpose()?,
    })
}
