//! Whether super would take a pair's namespaces and pods. Nothing is stored.

use sublet_cluster::{Class, Client, Error};
use sublet_config::{Pair, PairKey, PodSecurity, Super};
use sublet_syncer::{Settings, settings_of, trial};

use super::report::Checked;

const PAUSE_IMAGE: &str = "registry.k8s.io/pause:3.10";

pub(super) async fn probe(client: &Client, pair: &Pair, super_: &Super, checked: &mut Checked) {
    let settings = settings_of(pair, super_);
    probe_namespace(client, &settings, checked).await;
    let image = super_.dns.as_ref().and_then(|dns| dns.pause_image.as_deref());
    let [bare, sized] = trial::pods(&settings, image.unwrap_or(PAUSE_IMAGE));
    if client.dry_run(&bare).await.is_ok() {
        return;
    }
    let Err(error) = client.dry_run(&sized).await else { return };
    match error.class() {
        Class::AlreadyExists => {}
        Class::NoNamespace | Class::NoAccount => checked.warnings.push(
            "no pod could be tried, as it has no namespace in super yet. Check again once `sublet run` \
             has synced it"
                .into(),
        ),
        Class::Refused => checked.problems.push(format!(
            "super refuses a plain pod of its ({error}). Exempt namespaces with the label \
             tenancy.x-k8s.io/cluster from that rule, or meet it with the pair's settings or `patches`"
        )),
        Class::OverQuota => checked.warnings.push(format!(
            "a ResourceQuota of super's has no room for a pod of its ({error}). Raise that"
        )),
        _ => checked.warnings.push(unsure(&error)),
    }
}

/// For a super that has no pair yet, whose namespaces would be labelled with some level.
pub(super) async fn probe_for_none(client: &Client, super_: &Super, checked: &mut Checked) {
    let mut settings = Settings::bare(PairKey::of("sublet-check"), super_.reserved.clone());
    settings.pod_security = PodSecurity::Restricted;
    probe_namespace(client, &settings, checked).await;
}

async fn probe_namespace(client: &Client, settings: &Settings, checked: &mut Checked) {
    let Err(error) = client.dry_run(&trial::namespace(settings)).await else { return };
    match error.class() {
        Class::AlreadyExists => {}
        Class::Refused => {
            let cure = cure_for_namespaces(client).await;
            checked.problems.push(format!("super refuses Sublet's namespaces ({error}). {cure}"));
        }
        _ => checked.warnings.push(unsure(&error)),
    }
}

fn unsure(error: &Error) -> String {
    format!(
        "cannot tell whether super takes its pods ({error}). Look at super's admission webhooks"
    )
}

async fn cure_for_namespaces(client: &Client) -> &'static str {
    if client.may("updatepsa", "management.cattle.io", "projects", "").await.unwrap_or(false) {
        "Exempt Sublet's user from that rule, or meet it with the pair's `patches`"
    } else {
        "Rancher wants the permission updatepsa projects.management.cattle.io, which the chart and \
         deploy/rbac/super.yaml grant. Elsewhere, exempt Sublet's user from that rule"
    }
}
