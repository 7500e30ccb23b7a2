//! `sublet check`: can each cluster be reached, with the permissions that are needed, and will it
//! behave?

mod address;
mod admission;
mod classes;
mod gateway;
mod placement;
mod pod_security;
mod report;
mod scraper;
mod settings;
mod sleep;
mod tenant;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use futures::{StreamExt, future::join_all, stream};
use sublet_cluster::{Client, Error, Resource};
use sublet_config::{Config, Pair, PodSecurity, Super};
use sublet_sleep::Records;
use sublet_syncer::{
    Mode, Permission, Side, feature_permissions, optional_permissions, pair_permissions,
    permissions,
};

pub use self::{report::Checked, settings::settings_warnings};
use crate::{discovery, one_shot::OneShot};

const PAIRS_AT_ONCE: usize = 32;
const ASLEEP: &str = "it is asleep, so its tenant was not checked";

pub async fn check(config: &Config) -> Vec<Checked> {
    let mut config = config.clone();
    let found =
        if config.discovery.is_empty() { None } else { Some(check_discovery(&mut config).await) };
    let mut checked =
        join_all(config.supers.iter().map(|super_| check_super(&config, super_))).await;

    let usable: HashMap<_, _> = (config.supers.iter().zip(&checked))
        .filter(|(_, checked)| checked.problems.is_empty())
        .map(|(super_, _)| (&super_.name, Records::new(&config, super_)))
        .collect();
    let one_shot = OneShot::new(&config, Mode::DryRun, |_| true);
    let pairs = config
        .supers
        .iter()
        .flat_map(|super_| served_by(&config, super_).into_iter().map(move |pair| (pair, super_)));
    let pairs = stream::iter(pairs)
        .map(|(pair, super_)| reach(&config, pair, super_, usable.get(&super_.name)));
    let mut reached = Vec::new();
    let mut of_settings = settings_warnings(&config);
    // In turn, so that of two pairs with one tenant it is the later that would be held.
    for ((config, tenant, mut checked), pair) in
        pairs.buffered(PAIRS_AT_ONCE).collect::<Vec<_>>().await.into_iter().zip(&one_shot.pairs)
    {
        if checked.problems.is_empty() && tenant.is_some() {
            checked.problems.extend(match pair.reason_to_hold().await {
                Ok(reason) => reason.map(|reason| format!("would be held: {reason}")),
                Err(error) => Some(format!("cannot check the clusters' identities: {error}")),
            });
        }
        let idle = |name| format!("its quota on {name:?} counts nothing that Sublet copies");
        checked.warnings.extend(pair.idle_quotas().map(idle));
        checked.warnings.extend(of_settings.remove(config.name.as_str()).unwrap_or_default());
        reached.push((config, tenant, checked));
    }
    let supers: HashMap<_, _> = join_all(config.supers.iter().map(async |super_| {
        let client = Client::new(super_.credentials.kube(), super_.qps);
        let cluster_ips = address::cluster_ips(&client, &served_by(&config, super_)).await;
        (&super_.name, (super_, client, cluster_ips))
    }))
    .await
    .into_iter()
    .collect();
    let probed = stream::iter(reached).map(async |(pair, tenant, mut checked)| {
        let Some((super_, client, cluster_ips)) = supers.get(&pair.super_name) else {
            return checked;
        };
        checked.warnings.extend(address::of_api_server(&pair.api_address, cluster_ips));
        let Some(tenant) = tenant else { return checked };
        if checked.problems.is_empty() {
            let wanted = feature_permissions(pair, super_);
            checked.warnings.extend(missing_optional(&tenant, wanted).await);
            checked.warnings.extend(gateway::probe_from(&tenant, pair, super_).await);
            tenant::probe(&tenant, pair, &mut checked).await;
            admission::probe(client, pair, super_, &mut checked).await;
        }
        // It may have fallen asleep meanwhile.
        if pair.sleep.is_some()
            && !checked.problems.is_empty()
            && let (_, None, asleep) = reach(&config, pair, super_, usable.get(&super_.name)).await
        {
            checked.problems = asleep.problems;
            checked.warnings.push(ASLEEP.into());
        }
        checked
    });
    checked.extend(found);
    checked.extend(join_all(config.gateway.iter().map(gateway::check)).await);
    checked.extend(probed.buffered(PAIRS_AT_ONCE).collect::<Vec<_>>().await);
    checked
}

/// With a client of the tenant's, unless that is asleep. There are no `records` of a super that is
/// not usable.
async fn reach<'a>(
    config: &Config,
    pair: &'a Pair,
    super_: &Super,
    records: Option<&Arc<Records>>,
) -> (&'a Pair, Option<Client>, Checked) {
    let subject = format!("pair {}", pair.name);
    let mut checked = Checked { subject, problems: Vec::new(), warnings: Vec::new() };
    if let Some(records) = records
        && sleep::probe((config, super_, records), pair, &mut checked).await
    {
        checked.warnings.push(ASLEEP.into());
        return (pair, None, checked);
    }
    let tenant = Client::new(pair.credentials.kube(), pair.qps);
    let needed = pair_permissions(pair, super_, Side::Tenant);
    checked.problems.extend(missing(&tenant, &pair.credentials.server(), needed, "").await);
    if records.is_none() {
        checked.problems.push(format!("its super, {}, is not usable", super_.name));
    }
    (pair, Some(tenant), checked)
}

fn served_by<'a>(config: &'a Config, super_: &Super) -> Vec<&'a Pair> {
    config.pairs.iter().filter(|pair| pair.super_name == super_.name).collect()
}

async fn check_discovery(config: &mut Config) -> Checked {
    let mut problems = Vec::new();
    for place in &config.discovery {
        let needed = Permission::discovery();
        let server = place.credentials.server();
        problems.extend(
            match refused_verbs(&discovery::client(place), &needed, &place.namespace).await {
                Ok(verbs) => (!verbs.is_empty()).then(|| {
                    format!("{server}: missing permission: {}", Permission { verbs, ..needed })
                }),
                Err(error) => Some(format!("{server}: {error}")),
            },
        );
    }
    if problems.is_empty() {
        problems =
            discovery::discover(config).await.unwrap_or_else(|error| vec![error.to_string()]);
    }
    Checked { subject: "discovery".into(), problems, warnings: Vec::new() }
}

async fn check_super(config: &Config, super_: &Super) -> Checked {
    let client = Client::new(super_.credentials.kube(), super_.qps);
    let pairs = served_by(config, super_);
    let served = || pairs.iter().copied();
    let mut warnings = Vec::new();
    for (group, kind) in served()
        .flat_map(|pair| &pair.kinds.custom)
        .map(|custom| (&custom.group, &custom.kind))
        .collect::<BTreeSet<_>>()
    {
        let discovered = client.discover(Resource::custom(&super_.name, group, kind)).await;
        warnings.extend(
            discovered
                .err()
                .map(|_| format!("it does not serve {kind}.{group}, which rests until it does")),
        );
    }
    let mut needed = if served().next().is_none() { permissions(Side::Super) } else { Vec::new() };
    for permission in served().flat_map(|pair| pair_permissions(pair, super_, Side::Super)) {
        needed.extend((!needed.contains(&permission)).then_some(permission));
    }
    let problems = missing(&client, &super_.credentials.server(), needed, &super_.namespace).await;
    let mut checked = Checked { subject: format!("super {}", super_.name), problems, warnings };
    if !checked.problems.is_empty() {
        return checked;
    }
    let mut optional: Vec<_> =
        served().flat_map(|pair| optional_permissions(&pair.kinds)).collect();
    optional.dedup();
    checked.warnings.extend(missing_optional(&client, optional).await);
    checked.warnings.extend(placement::probe(&client, served()).await);
    checked.warnings.extend(classes::probe(&client, &pairs).await);
    checked.warnings.extend(address::of_name_server(&client, super_).await);
    if pairs.is_empty() {
        admission::probe_for_none(&client, super_, &mut checked).await;
    }
    if super_.gateway.is_some() {
        checked.warnings.extend(scraper::probe(&client, super_).await);
    }
    let is_privileged = |pair: &Pair| pair.pod_security == PodSecurity::Privileged;
    if served().next().is_none() || !served().all(is_privileged) {
        pod_security::probe(&client, &mut checked).await;
    }
    checked
}

async fn missing_optional(client: &Client, wanted: Vec<(Permission, &str)>) -> Vec<String> {
    let mut warnings = Vec::new();
    for (permission, consequence) in wanted {
        let verbs = refused_verbs(client, &permission, "").await.unwrap_or_default();
        if !verbs.is_empty() {
            let permission = Permission { verbs, ..permission };
            warnings.push(format!("missing permission: {permission}, so {consequence}"));
        }
    }
    warnings
}

async fn missing(
    client: &Client,
    server: &str,
    needed: Vec<Permission>,
    own_namespace: &str,
) -> Vec<String> {
    let mut problems = Vec::new();
    for permission in needed {
        match refused_verbs(client, &permission, permission.namespace(own_namespace)).await {
            Ok(verbs) if verbs.is_empty() => {}
            Ok(verbs) => {
                problems
                    .push(format!("missing permission: {}", Permission { verbs, ..permission }));
            }
            Err(error) => return vec![format!("{server}: {error}")],
        }
    }
    problems
}

async fn refused_verbs(
    client: &Client,
    needed: &Permission,
    namespace: &str,
) -> Result<Vec<&'static str>, Error> {
    let mut refused = Vec::new();
    for verb in &needed.verbs {
        if !client.may(verb, &needed.group, &needed.resource, namespace).await? {
            refused.push(*verb);
        }
    }
    Ok(refused)
}
