//! The meaning of the YAML: defaults, ranges, and what pairs may not share.

mod distinct;
mod kinds;
mod pair;
mod supers;
mod values;

use std::{net::Ipv4Addr, path::Path, time::Duration};

use self::values::Source;
use crate::{
    Config, Error, Gateway, Tls,
    file::{self, File},
};

const MAX_PAIRS: usize = 5000;
const KUBELET_PORT: u16 = 10250;

pub(crate) fn config(path: &Path, file: &File) -> Result<Config, Error> {
    let source = Source(path);
    if file.version.value != "1" {
        return Err(source.error(&file.version, format!("version is {:?}; expected 1", file.version.value)));
    }
    if file.supers.value.is_empty() {
        return Err(source.error(&file.supers, "`supers` is empty; expected at least one"));
    }
    if let Some(extra) = file.pairs.get(MAX_PAIRS) {
        return Err(source.error(extra, format!("too many pairs; expected at most {MAX_PAIRS}")));
    }
    let listen = source.listen(file.listen.as_ref())?.unwrap_or((Ipv4Addr::LOCALHOST, 8080).into());
    let period = file.patrol.as_ref().and_then(|patrol| patrol.period.as_ref());
    let patrol_period = period.map(|text| source.period(text)).transpose()?.unwrap_or(Duration::from_mins(1));
    let gateway = file.gateway.as_ref().map(|written| gateway(&source, written)).transpose()?;
    distinct::keys(&source, &file.pairs)?;
    let supers =
        file.supers.value.iter().map(|(name, written)| supers::one(&source, file, name, written, gateway.as_ref()));
    let supers: Vec<_> = supers.collect::<Result<_, _>>()?;
    pair::check_profiles(&source, file)?;
    let pairs = file.pairs.iter().map(|written| pair::one(&source, file, written, &supers));
    let pairs: Vec<_> = pairs.collect::<Result<_, _>>()?;
    distinct::tenants(&source, &file.pairs, &pairs)?;
    Ok(Config { listen, gateway, supers, pairs, patrol_period })
}

fn gateway(source: &Source<'_>, written: &file::Gateway) -> Result<Gateway, Error> {
    let listen = source.listen(written.listen.as_ref())?.unwrap_or((Ipv4Addr::UNSPECIFIED, KUBELET_PORT).into());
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
