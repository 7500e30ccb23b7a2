//! `statusAccess: authorized`: objects' names go only to a caller who could list them in super.

use std::time::Duration;

use futures::future::join_all;
use sublet_cluster::Client;
use sublet_config::{StatusAccess, Super};
use tokio::{sync::Semaphore, time::timeout};

use crate::{Fleet, Status};

const REVIEW_DEADLINE: Duration = Duration::from_secs(5);
/// Each opens a connection to every super, and anyone can ask for one.
static REVIEWS: Semaphore = Semaphore::const_new(4);
const HIDDEN: &str = "(hidden)";

/// The token asks about itself, so Sublet needs no permission for this.
async fn may_list_pods(super_: &Super, token: &str) -> bool {
    let client = Client::as_bearer(&super_.credentials.kube(), Some(token));
    matches!(timeout(REVIEW_DEADLINE, client.may("list", "", "pods", "")).await, Ok(Ok(true)))
}

impl Fleet {
    /// The status, as far as the bearer of `token` may see it.
    pub async fn status_for(&self, ask_others: bool, token: Option<&str>) -> Status {
        let config = self.wanted().config;
        if config.status_access == StatusAccess::Open {
            return self.status(ask_others).await;
        }
        let trusting = self.supers_trusting(&config.supers, token.unwrap_or_default()).await;
        let mut status = self.status(ask_others).await;
        for pair in status.pairs.iter_mut().filter(|pair| !trusting.contains(&&pair.super_name)) {
            for list in [&mut pair.dropped, &mut pair.held, &mut pair.waiting, &mut pair.exposed] {
                list.clear();
            }
            if let Some(detail) = pair.sleep.as_mut().and_then(|sleep| sleep.detail.as_mut()) {
                *detail = HIDDEN.into();
            }
        }
        if trusting.len() < config.supers.len() {
            status.names_hidden = true;
            for error in status.discovery_errors.iter_mut().chain(&mut status.config_error) {
                *error = HIDDEN.into();
            }
        }
        status
    }

    /// The names of those that authorise the token, or whose replicas' password it has.
    async fn supers_trusting<'a>(&self, supers: &'a [Super], token: &str) -> Vec<&'a String> {
        if token.is_empty() {
            return Vec::new();
        }
        let has_password = |super_: &&Super| {
            let password = self.supers.lock().get(&super_.name).and_then(|it| it.password.clone());
            password.is_some_and(|password| token.split(',').any(|given| *given == *password))
        };
        let of_replica: Vec<_> = supers.iter().filter(has_password).map(|it| &it.name).collect();
        if !of_replica.is_empty() {
            return of_replica;
        }
        let _turn = REVIEWS.acquire().await;
        let reviews: Vec<_> = supers.iter().map(|super_| may_list_pods(super_, token)).collect();
        let answers = supers.iter().zip(join_all(reviews).await);
        answers.filter(|(_, may)| *may).map(|(super_, _)| &super_.name).collect()
    }
}
