//! Ingresses of a public class. Any other is left to a controller that the tenant runs itself.

use std::collections::BTreeSet;

use k8s_openapi::api::networking::v1::Ingress;
use serde_json::{Value, json};
use sublet_cluster::Key;

use crate::{
    Decision, Decoded, Grant, Kind, Side, Step, SyncContext, Withdrawal,
    guards::{domains, keys, placement::is_public, routes},
    host_claims,
    json::{diff, items, select, text, visit},
    lifecycle::{self, Stage},
    marks, merge,
    resources::INGRESS_CLASSES,
};

const SECRETS: &str = "spec.tls.*.secretName";
const NOT_OFFERED: &str = "its class is not one that super offers";

pub(super) const KIND: Kind = Kind {
    short_name: "ing",
    permissions: &[Grant::patch(Side::Tenant, "status")],
    also_reads: &[&INGRESS_CLASSES],
    references: |_, ingress, _| {
        select(ingress, SECRETS).into_iter().map(|name| ("Secret", text(name).into())).collect()
    },
    withdrawal: Withdrawal::by(narrow).removable(),
    decide,
    ..Kind::plain::<Ingress>()
};

/// Controllers differ in which of the two they heed, so both count.
fn classes(ingress: &Value) -> impl Iterator<Item = &str> {
    ingress["spec"]["ingressClassName"]
        .as_str()
        .into_iter()
        .chain(marks::annotation(ingress, "kubernetes.io/ingress.class"))
}

fn backends(ingress: &Value) -> impl Iterator<Item = &str> {
    let paths =
        ["spec.defaultBackend.service.name", "spec.rules.*.http.paths.*.backend.service.name"];
    paths.into_iter().flat_map(|path| select(ingress, path)).map(text)
}

fn is_supers(context: &SyncContext<'_>, class: &str) -> bool {
    let in_tenant = context.view.object(Side::Tenant, &INGRESS_CLASSES, &Key::global(class));
    is_public(context, &INGRESS_CLASSES, class)
        && in_tenant.is_none_or(|shown| shown.summary.is_marked(context.key()))
}

fn check(context: &SyncContext<'_>, ingress: &Value) -> Result<(), String> {
    let rules = items(&ingress["spec"]["rules"]);
    let allow = &context.settings.allow;
    if rules.is_empty() || rules.iter().any(|rule| text(&rule["host"]).is_empty()) {
        domains::check("", allow)?;
    }
    host_claims::of_ingress(ingress)
        .iter()
        .try_for_each(|host| routes::check_host(context, host))?;
    if !ingress["spec"]["defaultBackend"].is_null() && domains::check("", allow).is_err() {
        return Err("its defaultBackend would take requests for every host; \"*\" in the pair's \
                    setting allow.domains would allow that"
            .into());
    }
    backends(ingress).try_for_each(|name| routes::check_backend(context, name))?;
    routes::check_annotations(context, ingress)
}

/// Each host, and each way in: a host with a path, its backend and whether it has TLS; or the default
/// backend.
fn entrances(ingress: &Value) -> BTreeSet<String> {
    let secured: BTreeSet<_> =
        select(ingress, "spec.tls.*.hosts.*").into_iter().map(text).collect();
    let mut entrances = BTreeSet::from_iter(host_claims::of_ingress(ingress));
    for rule in items(&ingress["spec"]["rules"]) {
        let host = text(&rule["host"]);
        let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
        let has_tls = secured.contains(host) || wildcard.is_some_and(|it| secured.contains(&*it));
        let paths = items(&rule["http"]["paths"]).iter();
        entrances.extend(paths.map(|path| format!("{host} {has_tls} {path}")));
    }
    entrances.extend(ingress["spec"].get("defaultBackend").map(Value::to_string));
    entrances
}

/// Whether `original` has a path that `sent` lacks, for requests that `sent` takes and leads elsewhere.
fn has_lost_a_path(sent: &Value, original: &Value) -> bool {
    let paths = |ingress| {
        let of_rule = |rule: &Value| {
            let paths = items(&rule["http"]["paths"]).iter();
            paths.map(|path| (text(&rule["host"]).to_owned(), path.to_string())).collect::<Vec<_>>()
        };
        select(ingress, "spec.rules.*").into_iter().flat_map(of_rule).collect::<BTreeSet<_>>()
    };
    let copied = paths(sent);
    let hosts: BTreeSet<_> = copied.iter().map(|(host, _)| host.as_str()).collect();
    let takes_all = hosts.contains("") || !sent["spec"]["defaultBackend"].is_null();
    paths(original).difference(&copied).any(|(host, _)| {
        let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
        takes_all
            || hosts.contains(host.as_str())
            || wildcard.is_some_and(|it| hosts.contains(&*it))
    })
}

/// No part of an Ingress is safe to take away by itself, so one that is too wide goes.
fn narrow(context: &SyncContext<'_>, copy: &mut Value) -> Result<(), String> {
    let sent = merge::sent_part(copy, copy);
    if !has_supers_class(context, &sent) {
        return Err(NOT_OFFERED.into());
    }
    check(context, &sent)?;
    let Some(Decoded { json: original, .. }) = context.original else { return Ok(()) };
    let is_wider = !classes(&sent).eq(classes(original))
        || !entrances(&sent).is_subset(&entrances(original))
        || has_lost_a_path(&sent, original)
        || keys::protections_differ(KIND.name, copy, original, context.settings);
    if is_wider { Err("it is more open than its original".into()) } else { Ok(()) }
}

fn has_supers_class(context: &SyncContext<'_>, ingress: &Value) -> bool {
    classes(ingress).next().is_some() && classes(ingress).all(|class| is_supers(context, class))
}

/// One of a class that the tenant has is for the tenant's own controller, and needs no word.
fn wait_for_class(context: &SyncContext<'_>) -> Option<Step> {
    let Stage::Missing(ingress) = lifecycle::stage(context) else { return None };
    let is_unknown = |class: &&str| {
        context.view.object(Side::Tenant, &INGRESS_CLASSES, &Key::global(class)).is_none()
    };
    let class = classes(&ingress.json).find(is_unknown)?;
    (!ingress.terminating).then(|| {
        Step::wait(format!(
            "the IngressClass {class:?}, which the super cluster would offer with the label {}=true",
            marks::PUBLIC
        ))
    })
}

fn decide(context: &SyncContext<'_>) -> Decision {
    if !context.original.is_some_and(|ingress| has_supers_class(context, &ingress.json)) {
        return wait_for_class(context)
            .map_or_else(|| lifecycle::unwanted(context, NOT_OFFERED), Decision::from);
    }
    let content = |original: &Decoded| {
        let mut content = lifecycle::content_of(&original.json);
        visit(&mut content, SECRETS, &mut |name| {
            *name = context.settings.reserved.copy_name("Secret", text(name)).into();
        });
        content
    };
    let mut decision = match lifecycle::refusal(context, |ingress| check(context, ingress)) {
        Some(refusal) => refusal.into(),
        None => lifecycle::plain(context, content),
    };
    decision.steps.extend(status(context));
    decision
}

fn status(context: &SyncContext<'_>) -> Option<Step> {
    let Stage::Matched { original, copy } = lifecycle::stage(context) else { return None };
    let patch = json!({"status": diff(&original.json["status"], &copy.json["status"])?});
    let why = "its status differs from its copy's";
    Some(Step::patch(Side::Tenant, context.resource, original, Some("status"), patch, why))
}

#[cfg(test)]
mod tests {
    use sublet_cluster::Verb;

    use super::*;
    use crate::{
        Action, Item,
        fixture::{World, copy_of, original, outline, with},
        resources::SERVICES,
    };

    #[test]
    fn it_waits_for_a_class_that_nobody_has_and_not_for_the_tenants_own() {
        let mut world = World::new();
        let item = Item::new("Ingress", "shop", "site");
        let ingress = original("site", json!({"spec": {"ingressClassName": "nginx"}}));
        world.put(Side::Tenant, KIND.in_tenant, &ingress);
        assert!(world.decide(&item).steps[0].why.contains("IngressClass \"nginx\""));
        let own = original("nginx", json!({"metadata": {"namespace": null}}));
        world.put(Side::Tenant, &INGRESS_CLASSES, &own);
        assert!(world.decide(&item).steps.is_empty());
    }

    #[test]
    fn a_host_with_no_path_and_tls_by_a_wildcard_count_as_ways_in() {
        let rule = json!({"host": "a.acme.test", "http": {"paths": [{"path": "/"}]}});
        let plain = entrances(&json!({"spec": {"rules": [rule]}}));
        let bare = entrances(&json!({"spec": {"rules": [rule, {"host": "b.acme.test"}]}}));
        let tls = json!([{"hosts": ["*.acme.test"]}]);
        let secured = entrances(&json!({"spec": {"rules": [rule], "tls": tls}}));
        assert!(plain.is_subset(&bare) && !bare.is_subset(&plain) && !plain.is_subset(&secured));
    }

    #[test]
    fn a_default_backend_that_is_lost_or_changed_is_a_way_in_taken_back() {
        let to = |name: &str| json!({"spec": {"defaultBackend": {"service": {"name": name}}}});
        let sent = entrances(&to("web"));
        for (edited, is_kept) in [(to("web"), true), (to("other"), false), (json!({}), false)] {
            assert_eq!(sent.is_subset(&entrances(&edited)), is_kept, "{edited}");
        }
    }

    #[test]
    fn a_copy_goes_if_a_refused_edit_gives_it_another_class() {
        let of_class = |class: &str| {
            let rules = json!([{"host": "acme.test"}]);
            original("site", json!({"spec": {"ingressClassName": class, "rules": rules}}))
        };
        for (class, goes) in [("inner", true), ("outer", false)] {
            let mut world = World::new();
            world.settings.allow.domains = ["acme.test".into()].into();
            for name in ["inner", "outer"] {
                let labels = json!({"tenancy.x-k8s.io/super.public": "true"});
                let offered = json!({"metadata": {"name": name, "uid": name, "resourceVersion": "1", "labels": labels}});
                world.put(Side::Super, &INGRESS_CLASSES, &offered);
            }
            let item = Item::new("Ingress", "shop", "site");
            world.put(Side::Tenant, KIND.in_tenant, &of_class("outer"));
            world.put(Side::Super, KIND.in_tenant, &world.created(&item));
            let edited = with(of_class(class), json!({"metadata": {"labels": {"edited": "yes"}}}));
            world.put(Side::Tenant, KIND.in_tenant, &edited);
            let decision = world.decide(&item);
            let Action::Write { narrowings, .. } = &decision.steps[0].action else { panic!() };
            let deletes = narrowings.iter().any(|it| matches!(it.verb, Verb::Delete { .. }));
            assert_eq!(deletes, goes, "{decision:?}");
        }
    }

    #[test]
    fn a_new_path_narrows_the_hosts_that_a_copy_takes_and_no_other() {
        let rule =
            |host: &str, path: &str| json!({"host": host, "http": {"paths": [{"path": path}]}});
        for (copied, added, expected) in [
            ("a.acme.test", "a.acme.test", true),
            ("*.acme.test", "a.acme.test", true),
            ("", "a.acme.test", true),
            ("b.acme.test", "a.acme.test", false),
        ] {
            let sent = json!({"spec": {"rules": [rule(copied, "/")]}});
            let edited = json!({"spec": {"rules": [rule(copied, "/"), rule(added, "/admin")]}});
            assert_eq!(
                (has_lost_a_path(&sent, &edited), has_lost_a_path(&sent, &sent)),
                (expected, false)
            );
        }
    }

    #[test]
    fn no_route_takes_every_host_or_leads_to_a_name_that_super_resolves() {
        let service = |kind: &str| original("web", json!({"spec": {"type": kind}}));
        let backend = json!({"service": {"name": "web"}});
        let rules = json!([{"host": "acme.test", "http": {"paths": [{"backend": backend}]}}]);
        let ingress =
            original("site", json!({"spec": {"ingressClassName": "shared", "rules": rules}}));
        let catch_all = with(ingress.clone(), json!({"spec": {"defaultBackend": backend}}));
        let redirect = json!({"nginx.ingress.kubernetes.io/from-to-www-redirect": "true"});
        let of_www = json!({"metadata": {"annotations": redirect}, "spec": {"rules": [{"host": "www.test"}]}});
        let takes_bare_host = with(ingress.clone(), of_www);
        for (ingress, in_tenant, in_super, expected) in [
            (&takes_bare_host, "ClusterIP", "ClusterIP", "refuse"),
            (&ingress, "ClusterIP", "ClusterIP", "create Super"),
            (&ingress, "ExternalName", "ClusterIP", "refuse"),
            (&ingress, "LoadBalancer", "ExternalName", "refuse"),
            (&catch_all, "ClusterIP", "ClusterIP", "refuse"),
        ] {
            let mut world = World::new();
            world.settings.allow.domains = ["acme.test".into(), "www.test".into()].into();
            let labels = json!({"tenancy.x-k8s.io/super.public": "true"});
            let class = json!({"metadata": {"name": "shared", "uid": "c", "resourceVersion": "1", "labels": labels}});
            world.put(Side::Super, &INGRESS_CLASSES, &class);
            world.put(Side::Tenant, KIND.in_tenant, ingress);
            world.put_both(
                &SERVICES,
                Some(&service(in_tenant)),
                Some(&copy_of(&service(in_super))),
            );
            assert_eq!(
                outline(&world.decide(&Item::new("Ingress", "shop", "site"))),
                expected,
                "{ingress} {in_super}"
            );
        }
    }
}
