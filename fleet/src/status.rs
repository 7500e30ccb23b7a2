//! What `/status` and `/metrics` say: of this replica's pairs, and of the others'.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    time::Duration,
};

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use sublet_cluster::{Client, Error};
use sublet_config::Config;
use sublet_syncer::{PairStatus, Unpaired};

use crate::{Fleet, Replica, leases::shard_of, super_status::SuperStatus};

const PEER_DEADLINE: Duration = Duration::from_secs(5);

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// The one that answered.
    pub replica: String,
    /// Why the config on disk is not the one that runs.
    pub config_error: Option<String>,
    pub discovery_errors: Vec<String>,
    pub pairs: Vec<PairStatus>,
    pub unpaired: Vec<Unpaired>,
    /// Objects' names are left out, as the caller has no token that a super authorises.
    pub names_hidden: bool,
}

impl Status {
    /// Asks a running Sublet, at a URL such as `http://127.0.0.1:8080`.
    pub async fn fetch(server: &str) -> Result<Self, Error> {
        Self::fetch_as(server, None).await
    }

    /// Likewise with a bearer token, for `statusAccess: authorized`.
    pub async fn fetch_as(server: &str, token: Option<&str>) -> Result<Self, Error> {
        Client::fetch_as(server, "/status", token).await
    }
}

/// The state of a pair that does not run here, why, and the replica that it does run on.
fn elsewhere<'a>(
    super_status: Option<&'a SuperStatus>,
    config: &Config,
    pair: &sublet_config::Pair,
    me: &Replica,
) -> (&'static str, Option<&'a String>, Option<&'a Replica>) {
    let holder = super_status.and_then(|super_status| {
        super_status.holders.get(shard_of(&pair.key, config.shards))?.as_ref()
    });
    match (
        super_status.and_then(|super_status| super_status.trouble.as_ref()),
        holder.filter(|holder| holder.identity != me.identity),
    ) {
        (Some(why), _) => ("unreachable", Some(why), None),
        (None, Some(holder)) => ("standby", None, Some(holder)),
        (None, None) => ("starting", None, None),
    }
}

impl Fleet {
    fn current_supers(&self) -> HashMap<String, SuperStatus> {
        let supers = self.supers.lock().clone();
        supers.values().flat_map(|super_status| &super_status.rhythms).for_each(|it| it.show());
        supers
    }

    pub fn metrics(&self) -> Result<String, std::fmt::Error> {
        let config = self.wanted().config;
        let supers = self.current_supers();
        let here: HashSet<_> = supers
            .values()
            .flat_map(|super_status| &super_status.pairs)
            .inspect(|pair| pair.publish())
            .map(|pair| pair.name())
            .collect();
        for pair in config.pairs.iter().filter(|pair| !here.contains(&*pair.name)) {
            self.metrics.show(
                &pair.name,
                elsewhere(supers.get(&pair.super_name), &config, pair, &self.replica).0,
                0,
            );
        }
        for pair in &config.pairs {
            self.metrics.show_upkeep(&pair.name, &pair.upkeep);
        }
        let names: HashSet<_> = config.pairs.iter().map(|pair| pair.name.as_str()).collect();
        self.metrics.retain(|pair| names.contains(pair));
        self.metrics.render()
    }

    /// With `ask_others`, the pairs of other replicas are as those report them.
    pub async fn status(&self, ask_others: bool) -> Status {
        let wanted = self.wanted();
        let supers = self.current_supers();
        let mut known: HashMap<_, _> = supers
            .values()
            .flat_map(|super_status| &super_status.pairs)
            .map(|pair| (pair.name().to_owned(), pair.status()))
            .collect();
        for status in known.values_mut() {
            status.replica = Some(self.replica.identity.clone());
        }
        let mut unpaired: Vec<_> = supers
            .values()
            .flat_map(|super_status| &super_status.super_cluster)
            .flat_map(|super_cluster| super_cluster.unpaired())
            .collect();

        let others = supers
            .values()
            .flat_map(|super_status| super_status.holders.iter().flatten())
            .filter(|other| ask_others && other.identity != self.replica.identity);
        // The caller's own token would cross the network in the clear.
        let passwords: Vec<_> = supers.values().filter_map(|it| it.password.as_deref()).collect();
        let passwords = passwords.join(",");
        let ask = async |address: &String| {
            let server = format!("http://{address}");
            let asking = Client::fetch_as::<Status>(&server, "/status?local", Some(&passwords));
            tokio::time::timeout(PEER_DEADLINE, asking).await.ok()?.ok()
        };
        let addresses: BTreeSet<_> = others.filter_map(|other| other.address.as_ref()).collect();
        for theirs in
            join_all(addresses.into_iter().map(ask).collect::<Vec<_>>()).await.into_iter().flatten()
        {
            for status in theirs
                .pairs
                .into_iter()
                .filter(|status| status.replica.as_ref() == Some(&theirs.replica))
            {
                known.entry(status.pair.clone()).or_insert(status);
            }
            unpaired.extend(theirs.unpaired);
        }
        unpaired.sort_by(|a, b| (&a.super_name, &a.key).cmp(&(&b.super_name, &b.key)));
        unpaired.dedup_by(|a, b| (&a.super_name, &a.key) == (&b.super_name, &b.key));

        let status_of = |pair: &sublet_config::Pair| {
            let mut status = known.remove(&pair.name).unwrap_or_else(|| {
                let (state, reason, holder) =
                    elsewhere(supers.get(&pair.super_name), &wanted.config, pair, &self.replica);
                let is_silent = ask_others && holder.is_some();
                let silent = is_silent
                    .then(|| "its replica did not answer; see `sublet run --advertise`".into());
                let mut status = PairStatus::default();
                status.pair.clone_from(&pair.name);
                status.key = pair.key.to_string();
                status.super_name.clone_from(&pair.super_name);
                status.state = state.into();
                status.reason = reason.cloned().or(silent);
                status.replica = holder.map(|holder| holder.identity.clone());
                status
            });
            status.profile.clone_from(&pair.profile);
            status
        };
        let pairs = wanted.config.pairs.iter().map(status_of).collect();
        Status {
            replica: self.replica.identity.clone(),
            config_error: wanted.config_error,
            discovery_errors: wanted.problems,
            pairs,
            unpaired,
            names_hidden: false,
        }
    }
}
