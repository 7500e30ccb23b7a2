//! The shape of the YAML. Values keep their place in the file, for error messages.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    io::{self, Read},
    path::Path,
};

use serde::Deserialize;
use serde_saphyr::{MessageFormatter, UserMessageFormatter};

use crate::{
    Allow, Counted, CustomResource, DataKind, Error, Limits, Network, Patch, PodSecurity, Quantity,
    Scheduler, StatusAccess, Toleration,
};

const MAX_FILE_MIB: u64 = 4;

/// A value, and its line.
pub(crate) struct Spanned<T> {
    pub value: T,
    pub line: u64,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_saphyr::Spanned::deserialize(deserializer)
            .map(|read| Self { line: read.referenced.line(), value: read.value })
    }
}

/// Any scalar, as it was written.
pub(crate) type Text = Spanned<String>;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct File {
    pub version: Text,
    pub listen: Option<Text>,
    pub supers: Spanned<BTreeMap<String, Spanned<Option<Super>>>>,
    pub gateway: Option<Gateway>,
    pub door: Option<Door>,
    pub shards: Option<Text>,
    #[serde(rename = "leaseName")]
    pub lease_name: Option<Text>,
    #[serde(default)]
    pub discovery: Vec<Spanned<Discovery>>,
    pub defaults: Option<Spanned<Pair>>,
    #[serde(default)]
    pub profiles: BTreeMap<String, Spanned<Pair>>,
    #[serde(default)]
    pub pairs: Vec<Spanned<Pair>>,
    pub patrol: Option<Patrol>,
    #[serde(rename = "statusAccess")]
    pub status_access: Option<StatusAccess>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Super {
    pub kubeconfig: Option<Text>,
    pub context: Option<Text>,
    pub namespace: Option<Text>,
    pub qps: Option<Text>,
    pub reserved: Option<Reserved>,
    pub dns: Option<Spanned<Dns>>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Dns {
    pub address: Option<Text>,
    pub service: Option<Text>,
    pub listen: Option<Text>,
    #[serde(default)]
    pub upstreams: Vec<Text>,
    pub pause_image: Option<Text>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Gateway {
    pub listen: Option<Text>,
    pub address: Text,
    pub tls: Option<Tls>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Door {
    pub listen: Option<Text>,
    pub listen_inside: Option<Text>,
    pub wakes_at_once: Option<Text>,
    pub tenants_per_source: Option<Text>,
    pub trusted: Option<Vec<Text>>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Sleep {
    pub after: Option<Text>,
    pub workload: Option<Text>,
    pub hosts: Option<Vec<Text>>,
    pub direct: Option<Text>,
    pub tls: Option<ServerKeys>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct ServerKeys {
    pub secret: Option<Text>,
    pub certificate: Text,
    pub key: Text,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Tls {
    pub certificate: Text,
    pub key: Text,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Reserved {
    #[serde(default)]
    pub config_maps: Vec<Text>,
    #[serde(default)]
    pub secrets: Vec<Text>,
    #[serde(default)]
    pub service_accounts: Vec<Text>,
    #[serde(default)]
    pub taints: Vec<String>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Discovery {
    #[serde(rename = "super")]
    pub super_name: Option<Text>,
    pub kubeconfig: Option<Text>,
    pub context: Option<Text>,
    pub namespace: Option<Text>,
    pub selector: Option<String>,
    pub secret_key: Option<String>,
}

/// A pair, a profile or the defaults.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Pair {
    pub name: Option<Text>,
    pub key: Option<Text>,
    pub profile: Option<Text>,
    #[serde(rename = "super")]
    pub super_name: Option<Text>,
    #[serde(default)]
    pub tenant: Tenant,
    pub weight: Option<Text>,
    pub hardened: Option<Spanned<bool>>,
    pub pod_security: Option<PodSecurity>,
    pub heartbeat: Option<bool>,
    pub heartbeat_period: Option<Text>,
    pub paused: Option<bool>,
    pub service_range: Option<Text>,
    pub cluster_domain: Option<Text>,
    pub dns_service: Option<Text>,
    pub super_services: Option<Vec<Text>>,
    pub search_domains: Option<Vec<Text>>,
    pub allow: Option<Allow>,
    pub node_selector: Option<BTreeMap<String, String>>,
    pub tolerations: Option<Vec<Toleration>>,
    pub priority_class: Option<Text>,
    pub scheduler: Option<Scheduler>,
    pub nodes: Option<Nodes>,
    pub limits: Option<Limits>,
    pub quota: Option<BTreeMap<Counted, Quantity>>,
    pub network: Option<Spanned<Network>>,
    pub kinds: Option<Kinds>,
    pub imports: Option<Vec<Spanned<Import>>>,
    pub custom_resources: Option<Vec<Spanned<CustomResource>>>,
    pub patches: Option<Vec<Spanned<Patch>>>,
    pub sleep: Option<Spanned<Sleep>>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Nodes {
    pub at_least: Option<Text>,
    pub all: Option<bool>,
    pub labels: Option<Vec<Text>>,
    pub real_addresses: Option<bool>,
    pub own_names: Option<bool>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Kinds {
    pub disabled: Vec<Text>,
    pub only_used: bool,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Import {
    pub kind: DataKind,
    pub from: Text,
    pub to: Text,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Tenant {
    pub kubeconfig: Option<Text>,
    pub context: Option<Text>,
    pub qps: Option<Text>,
    pub address: Option<Text>,
    #[serde(rename = "clientCA")]
    pub client_ca: Option<Text>,
    #[serde(rename = "cacheLimit")]
    pub cache_limit: Option<Quantity>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(crate) struct Patrol {
    pub period: Option<Text>,
}

/// The parser's messages, but with what was expected where it says only "invalid".
struct Wording;

impl MessageFormatter for Wording {
    fn format_message<'a>(&self, error: &'a serde_saphyr::Error) -> Cow<'a, str> {
        match error {
            serde_saphyr::Error::InvalidScalar { ty: "boolean", .. } => {
                "expected true or false".into()
            }
            _ => UserMessageFormatter.format_message(error),
        }
    }
}

pub(crate) fn read(path: &Path) -> Result<File, Error> {
    let bytes = read_capped(path).map_err(|error| Error::new(path, None, error.to_string()))?;
    let mut documents = serde_saphyr::from_slice_multiple::<File>(&bytes).map_err(|error| {
        let line = error.location().map(|place| place.line());
        let message = error.without_snippet().render_with_formatter(&Wording);
        let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
        Error::new(path, line, problem)
    })?;
    if let Some(second) = documents.get(1) {
        let line = Some(second.version.line);
        return Err(Error::new(path, line, "a second YAML document starts here; expected one"));
    }
    documents.pop().ok_or_else(|| {
        Error::new(path, Some(1), "is empty; expected `version`, `supers` and `pairs`")
    })
}

pub(crate) fn read_capped(path: &Path) -> io::Result<Vec<u8>> {
    let limit = MAX_FILE_MIB << 20;
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("larger than the limit of {MAX_FILE_MIB} MiB")));
    }
    Ok(bytes)
}
