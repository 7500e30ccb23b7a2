//! `sublet connect`: a kubeconfig for one of a tenant's accounts, whose token expires.

mod kubeconfig;

use std::time::Duration;

use k8s_openapi::api::{core::v1::ServiceAccount, rbac::v1::ClusterRoleBinding};
use serde_json::{Value, json};
use sublet_cluster::{Class, Client, Error, Key, Printable, Resource, Verb, Write};
use sublet_config::Pair;

pub use self::kubeconfig::Route;

static ACCOUNTS: Resource = Resource::of::<ServiceAccount>();
const ADMIN: &str = "sublet-admin";
const RBAC: &str = "rbac.authorization.k8s.io";

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("the tenant has no ServiceAccount {0}")]
    NoAccount(Key),
    #[error(
        "the tenant has no account for its administrator, and Sublet may not make one. Upgrade its \
         chart or apply deploy/rbac/admin.yaml in it, or name an account with --as"
    )]
    NoAdmin,
    #[error("cannot get a token from the tenant")]
    Request(#[from] Error),
}

pub struct Connection {
    pub kubeconfig: String,
    /// As the tenant says, which may have shortened it.
    pub expires: String,
}

/// `account` is the administrator's unless it is given.
pub async fn connect(
    pair: &Pair,
    account: Option<Key>,
    ttl: Duration,
    route: &Route,
) -> Result<Connection, ConnectError> {
    let tenant = Client::new(pair.credentials.kube(), pair.qps);
    let account = match account {
        Some(account) => account,
        None => admin(&tenant).await?,
    };
    let body = json!({"spec": {"expirationSeconds": ttl.as_secs()}});
    let verb = Verb::Post { subresource: "token", body };
    let request = Write { resource: ACCOUNTS.clone(), key: account.clone(), verb };
    let reply = match tenant.write(&request, || true).await {
        Err(error) if error.is_not_found() => return Err(ConnectError::NoAccount(account)),
        reply => reply?.unwrap_or_default(),
    };
    let reply: Value = serde_json::from_slice(&reply).map_err(Error::Decode)?;
    let [token, expires] = ["token", "expirationTimestamp"]
        .map(|field| reply["status"][field].as_str().unwrap_or_default());
    Ok(Connection {
        kubeconfig: kubeconfig::write(pair, &account, token, route),
        expires: Printable(expires).to_string(),
    })
}

/// Makes the account and its binding, where they are missing and Sublet may.
async fn admin(tenant: &Client) -> Result<Key, ConnectError> {
    let account = Key::new("kube-system", ADMIN);
    let user = format!("system:serviceaccount:kube-system:{ADMIN}");
    let anything = json!({"verb": "*", "group": "*", "resource": "*"});
    let review = json!({"user": user, "resourceAttributes": anything});
    let is_bound = match tenant.allows(&review).await {
        // It then cannot bind the account either, so one that exists is the operator's.
        Err(error) if error.is_forbidden() => true,
        allowed => allowed?,
    };
    if !is_bound {
        let binding = json!({
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "namespace": "kube-system", "name": ADMIN}],
        });
        create(tenant, Resource::of::<ClusterRoleBinding>(), Key::global(ADMIN), binding).await?;
    }
    if tenant.get::<()>(&ACCOUNTS, &account).await?.is_none() {
        create(tenant, ACCOUNTS.clone(), account.clone(), json!({})).await?;
    }
    Ok(account)
}

async fn create(
    tenant: &Client,
    resource: Resource,
    key: Key,
    object: Value,
) -> Result<(), ConnectError> {
    match tenant.write(&Write { resource, key, verb: Verb::Create(object) }, || true).await {
        Err(error) if error.is_forbidden() => Err(ConnectError::NoAdmin),
        Err(error) if error.class() != Class::AlreadyExists => Err(error.into()),
        _ => Ok(()),
    }
}
