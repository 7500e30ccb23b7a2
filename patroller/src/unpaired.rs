use std::{convert::Infallible, time::Duration};

use sublet_syncer::{Host, Metrics, Unpaired};

/// Looks for keys whose copies have no pair, every `period`. Their copies are kept (rule 8).
pub async fn report_unpaired(host: &Host, metrics: &Metrics, period: Duration) -> Infallible {
    let mut known = Vec::<Unpaired>::new();
    loop {
        host.listed().await;
        host.prepare().await;
        let found = host.unpaired();
        metrics.unpaired(&known, &found);
        for Unpaired { key, advice, .. } in &found {
            let message = format!("Super has copies with the key {key}, and no pair has that key: {advice}");
            if known.iter().all(|old| old.key != *key) {
                tracing::warn!("{message}");
            }
            host.announce("CopiesUnpaired", &message).await;
        }
        known = found;
        tokio::time::sleep(period).await;
    }
}
