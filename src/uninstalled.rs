//! Purges the pair of a tenant chart that was uninstalled, and never one that is still there.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use sublet_config::{Config, PairKey};
use sublet_fleet::{Status, is_described};
use sublet_patroller::recover;
use sublet_syncer::{Keep, Site, Task};
use tokio::time::sleep;

use crate::cli::UninstalledArgs;

const LOOKS: u32 = 60;
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(crate) async fn purge(args: &UninstalledArgs) -> Result<bool> {
    let config = Config::load(&args.file.config)?;
    let pair = &args.pair;
    // As when the hook is applied like any other object.
    if is_described(&config, pair).await? {
        println!("A Secret describes the pair {pair}, so nothing is purged.");
        return Ok(true);
    }
    let key = PairKey::of(pair);
    wait_until_unserved(&args.server, &key).await?;
    let task = Task::PurgePair(if args.delete_volumes { Keep::Nothing } else { Keep::Volumes });
    for super_ in &config.supers {
        let site = Site::of_key(key.clone(), super_);
        let plan = site.plan(&task, None).await?;
        recover(&site, &task, &plan, |order| println!("done  {order}")).await?;
    }
    Ok(true)
}

/// Sublet's config file may have a pair of the same key.
async fn wait_until_unserved(server: &str, key: &PairKey) -> Result<()> {
    for _ in 0..LOOKS {
        let status = Status::fetch(server).await.with_context(|| {
            format!("cannot ask {server} whether the pair is gone; use `sublet purge`")
        })?;
        if status.pairs.iter().all(|pair| pair.key != key.as_str()) {
            return Ok(());
        }
        sleep(LOOK_EVERY).await;
    }
    bail!("Sublet still has a pair with the key {key}, so nothing is purged")
}
