//! A virtual node's figures: the real kubelet's, with only the tenant's part, under its own names.
//!
//! ```text
//! who asks? ─▶ which node, with which pods? ─▶ may it? ─▶ kubelets ─▶ series, or summary
//! ```

mod kubelets;
mod own;
mod page;
mod scrape;
mod series;
mod summary;

use std::{sync::Arc, time::Duration};

use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use serde_json::json;
use sublet_syncer::{NodeAnswer, NodeView, Question};
use tokio::time::timeout;

use self::own::OwnPods;
pub(crate) use self::{kubelets::Kubelets, page::Page};
use crate::endpoint::{Body, Caller, Refusal, Tenant, User, node_named_in, whole};

/// Prometheus waits as long, by default.
const SYNCER_DEADLINE: Duration = Duration::from_secs(10);

pub(crate) async fn answer(
    caller: &Caller<'_>,
    kubelets: &Arc<Kubelets>,
    page: Page,
    request: &Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    let (tenant, user) = caller.scraper(request.headers()).await?;
    if request.method() != Method::GET {
        return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "the method is not allowed"));
    }
    let _turn = tenant.scrapes.acquire().await;
    let name = node_named_in(request.headers());
    let question = Question::Node { name: name.clone(), with_json: page == Page::Pods };
    let answer =
        timeout(SYNCER_DEADLINE, caller.syncers()?.ask_pair(&tenant.name, &question)).await;
    let answer = answer.ok().and_then(|answer| serde_json::from_value(answer).ok());
    let name = match &answer {
        Some(NodeAnswer::Found(node)) => Some(node.name.clone()),
        _ => name,
    };
    authorize(&tenant, &user, page, name.as_deref()).await?;
    let node = found(answer)?;
    let text = match page {
        Page::Pods => pod_list(&node),
        _ => figures(&tenant, kubelets, page, &node).await?,
    };
    Ok(whole(StatusCode::OK, page.content_type(), text))
}

async fn authorize(
    tenant: &Tenant,
    user: &User,
    page: Page,
    node: Option<&str>,
) -> Result<(), Refusal> {
    let asked = |subresource| json!({"verb": "get", "version": "v1", "resource": "nodes", "subresource": subresource, "name": node});
    match tenant.authorize(user, &asked(page.subresource())).await {
        // A kubelet takes either for its list of pods.
        Err(_) if page == Page::Pods => tenant.authorize(user, &asked("proxy")).await,
        verdict => verdict,
    }
}

fn found(answer: Option<NodeAnswer>) -> Result<NodeView, Refusal> {
    let (code, why) = match answer {
        Some(NodeAnswer::Found(node)) => return Ok(node),
        Some(NodeAnswer::Missing) => (StatusCode::NOT_FOUND, "there is no such node"),
        Some(NodeAnswer::Ambiguous) => (
            StatusCode::MISDIRECTED_REQUEST,
            "several nodes have this address; ask through the API server's node proxy, or have \
             the operator give them names, with `sublet dns` and the pair's nodes.ownNames",
        ),
        Some(NodeAnswer::TooLarge) => {
            (StatusCode::INSUFFICIENT_STORAGE, "the node's pods are too large to be listed")
        }
        None => (StatusCode::SERVICE_UNAVAILABLE, "the pair is not syncing"),
    };
    Err(Refusal::new(code, why))
}

fn pod_list(node: &NodeView) -> String {
    let pods: Vec<_> = node.pods.iter().filter_map(|pod| pod.json.as_deref()).collect();
    format!(
        r#"{{"kind":"PodList","apiVersion":"v1","metadata":{{}},"items":[{}]}}"#,
        pods.join(",")
    )
}

async fn figures(
    tenant: &Tenant,
    kubelets: &Arc<Kubelets>,
    page: Page,
    node: &NodeView,
) -> Result<String, Refusal> {
    let own = OwnPods::new(&tenant.key, &node.pods);
    let scrape = match node.kubelet {
        _ if node.pods.is_empty() => Arc::default(),
        Some(kubelet) => kubelets.scrape(&tenant.super_, kubelet, page).await.map_err(|error| {
            tracing::warn!(pair = tenant.name, node = node.name, %error, "cannot get a kubelet's figures");
            Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "Sublet cannot ask the real node; its log says why")
        })?,
        None => return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the real node has no address")),
    };
    tenant.cpu.pace().await;
    let text = tenant.cpu.run_aside(|| {
        let lines = own.namespaces_in_super().map(|it| scrape.lines_of(it));
        let lines = lines.collect::<Option<String>>()?;
        Some(match page {
            Page::Summary => summary::render(&node.name, &lines, &own),
            _ => series::render(&scrape.headers, &lines, &own),
        })
    });
    let why = "the node's containers have too many series";
    text.ok_or_else(|| Refusal::new(StatusCode::INSUFFICIENT_STORAGE, why))
}
