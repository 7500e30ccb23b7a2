use std::sync::Arc;

use axum::{
    Router,
    body::to_bytes,
    extract::{RawQuery, Request, State},
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
    routing::{get, post},
};
use sublet_fleet::{Fleet, QUESTIONS_PATH};
use sublet_syncer::Question;
use tokio::sync::Semaphore;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The gateway's own limit, with room for escapes.
const MAX_QUESTION_BYTES: usize = 8 << 20;

/// Requests that may be asking the other replicas. Each opens a connection to every one of those.
static ASKING_OTHERS: Semaphore = Semaphore::const_new(4);

pub(crate) fn router(fleet: Arc<Fleet>) -> Router {
    let own = Router::new().route("/status", get(status)).route(QUESTIONS_PATH, post(questions));
    of_server(fleet.clone(), Fleet::is_ready, Fleet::metrics).merge(own.with_state(fleet))
}

/// The routes that every long-running command has.
pub(crate) fn of_server<S: Send + Sync + 'static>(
    server: Arc<S>,
    is_ready: fn(&S) -> bool,
    metrics: fn(&S) -> Result<String, std::fmt::Error>,
) -> Router {
    let ready = move |State(server): State<Arc<S>>| async move {
        if is_ready(&server) {
            (StatusCode::OK, "ok\n")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "a super has not been read yet\n")
        }
    };
    let metrics = move |State(server): State<Arc<S>>| async move {
        let text = metrics(&server).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR);
        text.map(|text| ([(header::CONTENT_TYPE, OPEN_METRICS)], text))
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(server)
}

/// With `?local`, no other replica is asked.
async fn status(
    State(fleet): State<Arc<Fleet>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> impl IntoResponse {
    let token = bearer_token(&headers);
    let status = if query.as_deref() == Some("local") {
        fleet.status_for(false, token).await
    } else {
        let _turn = ASKING_OTHERS.acquire().await;
        fleet.status_for(true, token).await
    };
    serde_json::to_string(&status)
        .map(|json| ([(header::CONTENT_TYPE, "application/json")], json))
        .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
}

/// Another replica's gateway asks about a pair that runs here.
async fn questions(
    State(fleet): State<Arc<Fleet>>,
    request: Request,
) -> Result<String, StatusCode> {
    if !bearer_token(request.headers()).is_some_and(|given| fleet.is_replicas_password(given)) {
        return Err(StatusCode::UNAUTHORIZED);
    }
    let body = to_bytes(request.into_body(), MAX_QUESTION_BYTES).await;
    let body = body.map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?;
    let (pair, question): (Option<String>, Question) =
        serde_json::from_slice(&body).map_err(|_| StatusCode::BAD_REQUEST)?;
    Ok(serde_json::Value::from(fleet.ask_here(pair.as_deref(), &question).await).to_string())
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
