//! `sublet check`: can each cluster be reached, with the permissions that are needed? Nothing is stored.

use std::collections::BTreeSet;

use futures::{StreamExt, future::join_all, stream};
use sublet_cluster::{Client, Error, Resource};
use sublet_config::Config;
use sublet_syncer::{Mode, Permission, Side, pair_permissions, permissions};

use crate::Fleet;

const PAIRS_AT_ONCE: usize = 32;

/// One super or pair, and what is wrong with it.
#[derive(Debug)]
pub struct Checked {
    pub subject: String,
    pub problems: Vec<String>,
}

pub async fn check(config: &Config) -> Vec<Checked> {
    let supers = join_all(config.supers.iter().map(async |super_| {
        let client = Client::new(super_.credentials.kube(), super_.qps);
        let served: Vec<_> = config.pairs.iter().filter(|pair| pair.super_name == super_.name).collect();
        let custom = served.iter().flat_map(|pair| &pair.kinds.custom).map(|custom| (&custom.group, &custom.kind));
        for (group, kind) in custom.collect::<BTreeSet<_>>() {
            // Its definition may come later, and until then its plural is guessed.
            let _ = client.discover(Resource::custom(&super_.name, group, kind)).await;
        }
        let mut needed = Vec::new();
        for permission in served.iter().flat_map(|pair| pair_permissions(pair, super_, Side::Super)) {
            needed.extend((!needed.contains(&permission)).then_some(permission));
        }
        let needed = if served.is_empty() { permissions(Side::Super) } else { needed };
        let problems = missing(&client, &super_.credentials.server(), needed).await;
        Checked { subject: format!("super {}", super_.name), problems }
    }));
    let pairs = stream::iter(&config.pairs).map(async |pair| {
        let super_ = config.supers.iter().filter(|super_| super_.name == pair.super_name);
        let needed = super_.flat_map(|super_| pair_permissions(pair, super_, Side::Tenant)).collect();
        missing(&Client::new(pair.credentials.kube(), pair.qps), &pair.credentials.server(), needed).await
    });
    let (mut checked, problems) = (supers.await, pairs.buffered(PAIRS_AT_ONCE).collect::<Vec<_>>().await);

    let fleet = Fleet::new(config, Mode::DryRun);
    for (written, mut problems) in config.pairs.iter().zip(problems) {
        let super_works =
            checked.iter().any(|c| c.subject == format!("super {}", written.super_name) && c.problems.is_empty());
        let pair = fleet.pairs.iter().map(|(pair, _)| pair).find(|pair| pair.name() == written.name);
        if !super_works {
            problems.push(format!("its super, {}, is not usable", written.super_name));
        } else if let Some(pair) = pair.filter(|_| problems.is_empty()) {
            problems.extend(match pair.reason_to_hold().await {
                Ok(reason) => reason.map(|reason| format!("would be held: {reason}")),
                Err(error) => Some(format!("cannot check the clusters' identities: {error}")),
            });
        }
        checked.push(Checked { subject: format!("pair {}", written.name), problems });
    }
    checked
}

async fn missing(client: &Client, server: &str, needed: Vec<Permission>) -> Vec<String> {
    let mut problems = Vec::new();
    for mut permission in needed {
        match refused_verbs(client, &permission).await {
            Ok(verbs) if verbs.is_empty() => {}
            Ok(verbs) => {
                permission.verbs = verbs;
                problems.push(format!("missing permission: {permission}"));
            }
            Err(error) => return vec![format!("{server}: {error}")],
        }
    }
    problems
}

async fn refused_verbs(client: &Client, needed: &Permission) -> Result<Vec<&'static str>, Error> {
    let mut refused = Vec::new();
    for verb in &needed.verbs {
        if !client.may(verb, &needed.group, &needed.resource, needed.namespace()).await? {
            refused.push(*verb);
        }
    }
    Ok(refused)
}
