//! The names that a tenant has although no copy does: `kube-dns`, its nodes', and the Services of
//! super's that it is offered.

use hickory_proto::rr::RecordType;
use sublet_config::NODE_ZONE;

use super::cluster::{Found, ZoneView, last_label};
use crate::{
    entries::{Service, ServiceType},
    names::within,
};

pub(super) enum Offered<'a> {
    Here(Found<'a>),
    /// Super's own name server knows it.
    InSuper,
}

/// `relative` is a name without its cluster domain.
pub(super) fn look_up<'a>(view: &ZoneView<'a>, relative: &str) -> Option<Offered<'a>> {
    let offers = view.tenant?.offers.as_ref()?;
    let (in_namespace, namespace) = last_label(within(relative, "svc")?);
    let (below, name) = last_label(in_namespace);
    let own = || view.space(&view.key.namespace(namespace)).and_then(|space| space.service(name));
    if let Some(found) = node(view, relative) {
        return own().is_none().then_some(Offered::Here(found));
    }
    let is_name_server = (namespace, name) == ("kube-system", "kube-dns");
    let addresses = match offers.services.get(&[namespace, "/", name].concat()) {
        _ if is_name_server && below.is_empty() => &offers.name_server,
        offered => offered?,
    };
    // The tenant's own comes first, unless that only stands for super's.
    let is_stand_in = |own: &Service| matches!(&own.kind, ServiceType::ExternalName(target) if within(target, view.domain) == Some(relative));
    if own().is_some_and(|own| !is_stand_in(own)) {
        return None;
    }
    let is_plain = below.is_empty() && !addresses.is_empty() && view.wanted != RecordType::SRV;
    Some(if is_plain || is_name_server {
        Offered::Here(view.addresses(addresses.iter().copied()))
    } else {
        Offered::InSuper
    })
}

pub(super) fn node<'a>(view: &ZoneView<'a>, name: &str) -> Option<Found<'a>> {
    within(name, NODE_ZONE).filter(|node| !node.is_empty())?;
    let gateway = view.tenant?.offers.as_ref()?.gateway.as_deref()?;
    Some(match gateway.parse() {
        Ok(address) => view.addresses([address]),
        Err(_) => Found::Alias(gateway.into()),
    })
}
