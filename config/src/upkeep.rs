use std::collections::BTreeMap;

use crate::parse_duration;

/// Internal to Sublet: what the tenant chart says of a tenant in its Secret.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Upkeep {
    /// When the first of its certificates expires, in seconds since 1970.
    pub expires: Option<i64>,
    /// The seconds between its backups.
    pub backup_period: Option<i64>,
    /// The URL at which its users reach it.
    pub server: Option<String>,
    /// What its certificate is checked for there, if not that URL's host.
    pub server_name: Option<String>,
}

impl Upkeep {
    pub const EXPIRES_LABEL: &str = "tenancy.x-k8s.io/expires";
    const BACKUP_PERIOD_LABEL: &str = "tenancy.x-k8s.io/backup-period";
    pub const SERVER_KEY: &str = "server";
    pub const SERVER_NAME_KEY: &str = "tls-server-name";
    /// On the tenant's `kube-system`: when its last backup was made.
    pub const BACKED_UP_ANNOTATION: &str = "tenancy.x-k8s.io/backed-up";

    pub(crate) fn of(labels: &BTreeMap<String, String>, data: &BTreeMap<String, Vec<u8>>) -> Self {
        let text = |key| String::from_utf8(data.get(key)?.clone()).ok();
        let period = labels.get(Self::BACKUP_PERIOD_LABEL).and_then(|it| parse_duration(it).ok());
        Self {
            expires: labels.get(Self::EXPIRES_LABEL).and_then(|it| it.parse().ok()),
            backup_period: period.and_then(|period| period.as_secs().try_into().ok()),
            server: text(Self::SERVER_KEY),
            server_name: text(Self::SERVER_NAME_KEY),
        }
    }
}
