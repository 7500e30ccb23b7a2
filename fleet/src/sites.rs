//! From the PAIR on a command line to where its copies are.

use k8s_openapi::api::core::v1::Secret;
use sublet_cluster::{Client, Error, Resource, Selector};
use sublet_config::{Config, PairKey};
use sublet_syncer::{RecoveryError, Site};

const PAIR_LABEL: &str = "tenancy.x-k8s.io/pair";

/// A pair of the config, by its name or its key.
pub fn configured_pair<'a>(config: &'a Config, pair: &str) -> Option<&'a sublet_config::Pair> {
    let is_meant =
        |known: &&sublet_config::Pair| known.key.as_str() == pair || known.key == PairKey::of(pair);
    config
        .pairs
        .iter()
        .find(|known| known.name == pair)
        .or_else(|| config.pairs.iter().find(is_meant))
}

pub fn configured_site(config: &Config, pair: &str) -> Option<Site> {
    let pair = configured_pair(config, pair)?;
    Some(Site::of_pair(pair, config.supers.iter().find(|super_| super_.name == pair.super_name)?))
}

/// The copies of a pair that has left the config, by its former name or its key.
pub async fn former_site(config: &Config, pair: &str) -> Result<Option<Site>, RecoveryError> {
    for key in [PairKey::chosen(pair), PairKey::of(pair)] {
        for super_ in &config.supers {
            let site = Site::of_key(key.clone(), super_);
            if site.has_copies().await? {
                return Ok(Some(site));
            }
        }
    }
    Ok(None)
}

/// Whether any Secret of any super's has the label that makes it this pair, be it usable or not.
pub async fn is_described(config: &Config, pair: &str) -> Result<bool, Error> {
    let selector = Selector { labels: format!("{PAIR_LABEL}={pair}"), ..Selector::default() };
    let mut is_found = false;
    for super_ in &config.supers {
        let client = Client::new(super_.credentials.kube(), super_.qps);
        client.list::<()>(&Resource::of::<Secret>(), &selector, |_| is_found = true).await?;
    }
    Ok(is_found)
}
