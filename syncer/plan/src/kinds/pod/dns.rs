//! A new pod's name server, search path and own names.

use std::net::IpAddr;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    Resolver, Side, Step, SyncContext,
    guards::quota::quantity,
    json::{at, find, items, push, set, text, visit},
    kinds::service,
    marks,
    resources::SERVICES,
};

pub(super) const REPORTER: &str = "sublet-address";
/// Enough to start a container without delay.
const REPORTERS_SIZE: [(&str, &str); 2] = [("cpu", "100m"), ("memory", "64Mi")];
const MAX_NAME_SERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;

fn name_server(context: &SyncContext<'_>, resolver: &Resolver) -> Result<IpAddr, Step> {
    let (key, wait) = match resolver {
        Resolver::Address(address) => return Ok(*address),
        Resolver::Shared(key) => (key.clone(), Step::wait("the super cluster's DNS Service")),
        Resolver::Own(key) => {
            let wait = Step::wait(format!("the DNS Service {key}"))
                .caused_by(service::item(key.namespace(), key.name()));
            (context.settings.copy_key("Service", key), wait)
        }
    };
    let found =
        context.view.object(Side::Super, &SERVICES, &key).filter(|service| !service.terminating);
    found.and_then(|found| service::address(&found.json().ok()?)).ok_or(wait)
}

fn hook_shell(container: &Value) -> Option<&str> {
    let program = container["lifecycle"]["postStart"]["exec"]["command"][0].as_str()?;
    let name = program.strip_prefix("/usr").unwrap_or(program).trim_start_matches("/bin/");
    matches!(name, "sh" | "ash" | "bash" | "dash").then_some(program)
}

/// `sublet dns` knows a pod by its address. A kubelet reports that once it has started the first
/// init container, or else all containers, and their `postStart` hooks have ended. So this one goes
/// first, and does nothing.
fn address_reporter(spec: &Value, pause_image: Option<&str>) -> Option<Value> {
    let init = items(&spec["initContainers"]);
    let main = items(&spec["containers"]);
    let before_report = init.get(..1).unwrap_or(main);
    let first = before_report.first()?;
    let is_late = before_report.len() > 1 || !first["lifecycle"]["postStart"].is_null();
    if !is_late || init.iter().chain(main).any(|container| container["name"] == REPORTER) {
        return None;
    }
    // A hook's shell needs no other image.
    let (model, mut reporter) =
        match before_report.iter().find_map(|hooked| Some((hooked, hook_shell(hooked)?))) {
            Some((hooked, shell)) => {
                let mut reporter = json!({"image": hooked["image"], "command": [shell, "-c", ":"]});
                set(&mut reporter, "imagePullPolicy", hooked["imagePullPolicy"].clone());
                (hooked, reporter)
            }
            None => (
                first,
                json!({"image": pause_image?, "imagePullPolicy": "IfNotPresent", "args": ["-v"]}),
            ),
        };
    set(&mut reporter, "name", REPORTER);
    // With these it passes the same admission, and changes neither the pod's QoS class nor its
    // size.
    for field in ["resources", "securityContext"] {
        set(&mut reporter, field, model[field].clone());
    }
    Some(reporter)
}

/// An init container cannot be resized, so its size is the least that its pod can ever be resized
/// to.
fn shrunk(reporter: &Value) -> Option<Value> {
    let mut small = reporter.clone();
    for (name, most) in REPORTERS_SIZE {
        visit(&mut small, &format!("resources.*.{name}"), &mut |amount| {
            if quantity(text(amount)) > quantity(most) {
                *amount = most.into();
            }
        });
    }
    (small != *reporter).then_some(small)
}

/// Does what a kubelet does for the policy `ClusterFirst`, with the pod's own `dnsConfig` on top.
///
/// Returns a change to the copy that would be better, but that a LimitRange in super may refuse.
pub(super) fn configure(
    context: &SyncContext<'_>,
    copy: &mut Value,
) -> Result<Option<Value>, Step> {
    let Some(resolver) = &context.settings.resolver else { return Ok(None) };
    let domain = &context.settings.cluster_domain;
    if domain != "cluster.local" {
        marks::annotate(copy, marks::CLUSTER_DOMAIN, domain.as_str());
    }
    let spec = at(copy, &["spec"]);
    match text(&spec["dnsPolicy"]) {
        "ClusterFirstWithHostNet" => {}
        "ClusterFirst" | "" if spec["hostNetwork"] != true => {}
        _ => return Ok(None),
    }
    let server = name_server(context, resolver)?;
    let mut preferred = None;
    if !matches!(resolver, Resolver::Own(_))
        && let Some(first) = address_reporter(spec, context.settings.pause_image.as_deref())
    {
        let all = |first| [&[first], items(&spec["initContainers"])].concat();
        preferred = shrunk(&first).map(|small| json!({"spec": {"initContainers": all(small)}}));
        let all = all(first);
        set(spec, "initContainers", all);
    }
    set(spec, "dnsPolicy", "None");
    let config = at(spec, &["dnsConfig"]);
    let searches =
        [format!("{}.svc.{domain}", context.namespace()), format!("svc.{domain}"), domain.clone()];
    let searches = [&searches[..], &context.settings.search_domains].concat();
    for (field, first, most) in [
        ("nameservers", json!([server]), MAX_NAME_SERVERS),
        ("searches", json!(searches), MAX_SEARCHES),
    ] {
        let mut seen = BTreeSet::new();
        let all = items(&first).iter().chain(items(&config[field]));
        let merged: Vec<_> = all.filter(|it| seen.insert(text(it))).take(most).cloned().collect();
        set(config, field, merged);
    }
    if find(&config["options"], "name", &"ndots".into()).is_none() {
        push(at(config, &["options"]), json!({"name": "ndots", "value": "5"}));
    }
    Ok(preferred)
}

/// The pod's own name servers and search domains that are not on its copy.
pub(super) fn left_out(own: &Value, sent: &Value) -> Vec<String> {
    let of_field = |field: &'static str| {
        let is_missing = move |it: &&Value| !items(&sent["dnsConfig"][field]).contains(it);
        items(&own["dnsConfig"][field]).iter().filter(is_missing)
    };
    ["nameservers", "searches"].into_iter().flat_map(of_field).map(|it| text(it).into()).collect()
}

/// Lets the pod find its API server in `/etc/hosts`, as an ordinary one needs no DNS for that. The
/// server's certificate has the name, and not the address.
pub(super) fn alias_api_server(context: &SyncContext<'_>, copy: &mut Value) {
    let address = context.settings.api_address.as_ref();
    let (Some(address), Some(key)) = (address, context.settings.service_at(address)) else {
        return;
    };
    for ip in service::addresses_in_super(context, &key) {
        push(at(copy, &["spec", "hostAliases"]), json!({"ip": ip, "hostnames": [address.host]}));
    }
}

/// Whether the API server's Service has been made again since the copy got its alias.
pub(super) fn has_stale_alias(context: &SyncContext<'_>, own: &Value, sent: &Value) -> bool {
    let Some(address) = &context.settings.api_address else { return false };
    let mut added = items(&sent["hostAliases"]).iter().skip(items(&own["hostAliases"]).len());
    let Some(alias) = added.find(|it| it["hostnames"][0] == address.host) else { return false };
    let Some(key) = context.settings.service_at(Some(address)) else { return false };
    let real = service::addresses_in_super(context, &key);
    !real.is_empty() && real.iter().all(|ip| alias["ip"] != ip.to_string())
}

/// For a pod whose host name is its full name: a change that puts the tenant's namespace into that.
/// Only a newer super stores it.
pub(super) fn own_full_name(context: &SyncContext<'_>, copy: &Value) -> Option<Value> {
    let spec = &copy["spec"];
    if spec["setHostnameAsFQDN"] != true {
        return None;
    }
    let subdomain = spec["subdomain"].as_str()?;
    let host = spec["hostname"].as_str().unwrap_or(context.item.key.name());
    let namespace = context.namespace();
    let name = format!("{host}.{subdomain}.{namespace}.svc.{}", context.settings.cluster_domain);
    let mut change = json!({"spec": {"hostnameOverride": name, "setHostnameAsFQDN": null}});
    marks::annotate(&mut change, marks::OWN_NAME, "true");
    Some(change)
}
