//! Points a new pod at the pair's name server, with the tenant's search path.

use std::net::IpAddr;

use serde_json::{Value, json};

use crate::{
    kinds::service,
    plan::{
        Case, Resolver, Side, Step,
        json::{at, find, items, push, set, text},
        marks,
    },
    resources::SERVICES,
};

/// Tells `sublet dns` of a cluster domain that is not the usual one.
const DOMAIN: &str = "tenancy.x-k8s.io/domain";
const REPORTER: &str = "sublet-address";
const MAX_NAME_SERVERS: usize = 3;
const MAX_SEARCHES: usize = 32;

fn name_server(case: &Case<'_>, resolver: &Resolver) -> Result<IpAddr, Step> {
    let (key, wait) = match resolver {
        Resolver::Address(address) => return Ok(*address),
        Resolver::Shared(key) => {
            (key.clone(), Step::wait(Some(service::name_server()), "the super cluster's DNS Service"))
        }
        Resolver::Own(key) => {
            let wait = Step::wait(Some(service::item(key.namespace(), key.name())), format!("the DNS Service {key}"));
            (case.settings.copy_key("Service", key), wait)
        }
    };
    let found = case.view.object(Side::Super, &SERVICES, &key).filter(|service| !service.terminating);
    found.and_then(|found| service::address(&found.json().ok()?)).ok_or(wait)
}

/// `sublet dns` knows a pod by its address, which a kubelet reports only when the `postStart` hooks have ended, or
/// an init container has started. This one does nothing, with the shell that a hook shows its image to have.
fn address_reporter(spec: &Value) -> Option<Value> {
    if !items(&spec["initContainers"]).is_empty() || find(&spec["containers"], "name", &REPORTER.into()).is_some() {
        return None;
    }
    items(&spec["containers"]).iter().find_map(|hooked| {
        let shell = hooked["lifecycle"]["postStart"]["exec"]["command"][0].as_str()?;
        let name = shell.strip_prefix("/usr").unwrap_or(shell).trim_start_matches("/bin/");
        let mut reporter = json!({"name": REPORTER, "command": [shell, "-c", ":"]});
        for field in ["image", "imagePullPolicy", "resources", "securityContext"] {
            set(&mut reporter, field, hooked[field].clone());
        }
        matches!(name, "sh" | "ash" | "bash" | "dash").then_some(reporter)
    })
}

/// Does what a kubelet does for the policy `ClusterFirst`, with the pod's own `dnsConfig` on top.
pub(super) fn configure(case: &Case<'_>, copy: &mut Value) -> Result<(), Step> {
    let Some(resolver) = &case.settings.resolver else { return Ok(()) };
    let domain = &case.settings.cluster_domain;
    if domain != "cluster.local" {
        marks::annotate(copy, DOMAIN, domain.as_str());
    }
    let spec = at(copy, &["spec"]);
    match text(&spec["dnsPolicy"]) {
        "ClusterFirstWithHostNet" => {}
        "ClusterFirst" | "" if spec["hostNetwork"] != true => {}
        _ => return Ok(()),
    }
    let server = name_server(case, resolver)?;
    if !matches!(resolver, Resolver::Own(_))
        && let Some(first) = address_reporter(spec)
    {
        set(spec, "initContainers", json!([first]));
    }
    set(spec, "dnsPolicy", "None");
    let config = at(spec, &["dnsConfig"]);
    let searches = [format!("{}.svc.{domain}", case.namespace()), format!("svc.{domain}"), domain.clone()];
    for (field, first, most) in
        [("nameservers", json!([server]), MAX_NAME_SERVERS), ("searches", json!(searches), MAX_SEARCHES)]
    {
        let own = items(&config[field]).iter().filter(|entry| !items(&first).contains(entry));
        let merged: Vec<_> = items(&first).iter().chain(own).take(most).cloned().collect();
        set(config, field, merged);
    }
    if find(&config["options"], "name", &"ndots".into()).is_none() {
        push(at(config, &["options"]), json!({"name": "ndots", "value": "5"}));
    }
    Ok(())
}
