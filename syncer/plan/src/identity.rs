//! Rule 8: both clusters are known by the UIDs of their `kube-system` namespaces.
//!
//! The copy of the tenant's `kube-system` bears the tenant's UID, like any copy. The tenant's own
//! records super's UID and the pair's key.

use serde_json::{Value, json};
use sublet_cluster::{Printable, Verb, Write};

use crate::{
    Decoded, Settings, guards,
    kinds::namespace::{self, SYSTEM},
    marks::{self, PAIR_KEY, PURGING, SUPER_UID},
    merge,
    resources::NAMESPACES,
};

/// What the two clusters say.
#[derive(Debug, Clone, Copy)]
pub struct Records<'a> {
    pub key: &'a str,
    pub tenant: &'a str,
    pub super_: &'a str,
    /// Super's UID and the pair's key.
    pub in_tenant: Option<(&'a str, &'a str)>,
    /// The key and the tenant's UID; empty if the namespace of that name is no copy.
    pub in_super: Option<(&'a str, &'a str)>,
    pub purging: bool,
    /// Only looked at if both records are missing.
    pub has_copies: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Hold {
    OwnSuper,
    OtherKey(String),
    OtherSuper,
    Squatted,
    OtherTenant,
    Unrecorded,
    Purged,
}

impl<'a> Records<'a> {
    /// From the three `kube-system` namespaces: the tenant's, its copy, and super's own.
    pub fn of(
        key: &'a str,
        tenant: &'a Decoded,
        copy: Option<&'a Decoded>,
        super_: &'a str,
    ) -> Self {
        let marks = |copy: &'a Decoded| {
            copy.summary.marks().map_or(("", ""), |marks| (&*marks.cluster, &*marks.uid))
        };
        Self {
            key,
            tenant: &tenant.uid,
            super_,
            in_tenant: marks::annotation(&tenant.json, SUPER_UID)
                .zip(marks::annotation(&tenant.json, PAIR_KEY)),
            in_super: copy.map(marks),
            purging: [Some(tenant), copy]
                .into_iter()
                .flatten()
                .any(|record| marks::annotation(&record.json, PURGING).is_some()),
            has_copies: false,
        }
    }

    pub fn are_missing(&self) -> bool {
        self.in_tenant.is_none() && self.in_super.is_none()
    }

    /// Whether either record says that this tenant is the pair's.
    pub fn name_this_tenant(&self) -> bool {
        self.in_tenant
            .map_or(self.in_super == Some((self.key, self.tenant)), |(_, key)| key == self.key)
    }

    pub fn check(&self) -> Result<(), Hold> {
        Err(match (self.in_tenant, self.in_super) {
            _ if self.tenant == self.super_ => Hold::OwnSuper,
            (Some((_, key)), _) if key != self.key => Hold::OtherKey(key.into()),
            (_, Some((key, _))) if key != self.key => Hold::Squatted,
            _ if self.purging => Hold::Purged,
            (Some((super_, _)), _) if super_ != self.super_ => Hold::OtherSuper,
            (_, Some((_, tenant))) if tenant != self.tenant => Hold::OtherTenant,
            (None, None) if self.has_copies => Hold::Unrecorded,
            _ => return Ok(()),
        })
    }
}

impl Hold {
    /// Whether the tenant is nobody else's, so that it may be told.
    pub fn concerns_tenant(&self, records: &Records<'_>) -> bool {
        let is_unclaimed = records.in_tenant.is_none_or(|it| it == (records.super_, records.key));
        is_unclaimed && *self != Self::OwnSuper
    }

    /// Why the pair is held, and what ends that.
    pub fn explain(&self, Settings { name, key, .. }: &Settings) -> String {
        let or_else = format!(
            "Otherwise `sublet adopt {name}` keeps the volumes, and `sublet purge {name}` deletes them"
        );
        match self {
            Self::OwnSuper => "its tenant is its own super. Correct the kubeconfig".into(),
            Self::OtherKey(other) => format!(
                "the tenant belongs to the key {other}, not {key}. If it is listed twice, or is the wrong one, correct the config. \
                 If the pair was renamed, set `key: {other}`",
                other = Printable(other)
            ),
            Self::Squatted => {
                format!(
                    "super has a namespace {key}-{SYSTEM} that is not this pair's. Give the pair another key"
                )
            }
            Self::OtherSuper => format!(
                "the tenant belongs to another super. If the kubeconfig is wrong, correct it. \
                 If super was rebuilt, run `sublet adopt {name}`"
            ),
            Self::OtherTenant => format!(
                "the copies with the key {key} belong to another tenant, or this one was wiped or rebuilt. \
                 If the kubeconfig is wrong, correct it. {or_else}"
            ),
            Self::Unrecorded => format!(
                "super has copies with the key {key}, and neither cluster records whose they are. \
                 If the config is wrong, correct it. {or_else}"
            ),
            Self::Purged => format!(
                "it was purged. If `sublet purge {name}` did not finish, run it again. \
                 Then remove the pair from the config, or resume it with `sublet adopt {name}`"
            ),
        }
    }
}

pub fn annotate(namespace: &Decoded, annotations: &Value) -> Write {
    let patch = json!({"metadata": {"annotations": annotations}});
    let verb = Verb::Patch { subresource: None, version: namespace.version, patch };
    Write { resource: NAMESPACES.clone(), key: namespace.key.clone(), verb }
}

/// Sets the tenant's record to super's UID and the key, or removes it.
pub fn record_in_tenant(tenant: &Decoded, record: Option<(&str, &str)>) -> Write {
    let (super_, key) = record.unzip();
    annotate(tenant, &json!({SUPER_UID: super_, PAIR_KEY: key, PURGING: null}))
}

/// Makes the copy of one of the tenant's namespaces, outside the ordinary course of syncing.
pub fn copy_namespace(original: &Decoded, settings: &Settings) -> Write {
    let mut guarded = original.json.clone();
    guards::keys::guard("Namespace", &mut guarded, settings);
    let mut copy = namespace::content(&guarded, settings);
    marks::stamp(&mut copy, settings.key.as_str(), original.key.name(), &original.uid);
    merge::record(&mut copy);
    Write {
        resource: NAMESPACES.clone(),
        key: settings.namespace_key(original.key.name()),
        verb: Verb::Create(copy),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_clusters_that_agree_or_have_never_met_are_synced() {
        let in_tenant = Some(("S", "k"));
        let in_super = Some(("k", "T"));
        let agreed = Records {
            key: "k",
            tenant: "T",
            super_: "S",
            in_tenant,
            in_super,
            purging: false,
            has_copies: true,
        };
        let unmet = Records { in_tenant: None, in_super: None, ..agreed };
        for (records, hold) in [
            (agreed, None),
            (Records { in_tenant: None, ..agreed }, None),
            (Records { in_super: None, ..agreed }, None),
            (Records { has_copies: false, ..unmet }, None),
            (unmet, Some(Hold::Unrecorded)),
            (Records { purging: true, ..agreed }, Some(Hold::Purged)),
            (Records { tenant: "wiped", in_tenant: None, ..agreed }, Some(Hold::OtherTenant)),
            (Records { tenant: "rebuilt", ..agreed }, Some(Hold::OtherTenant)),
            (Records { super_: "other", in_super: None, ..agreed }, Some(Hold::OtherSuper)),
            (
                Records { key: "renamed", in_super: None, ..agreed },
                Some(Hold::OtherKey("k".into())),
            ),
            (Records { in_super: Some(("", "")), ..agreed }, Some(Hold::Squatted)),
            (Records { super_: "T", has_copies: false, ..unmet }, Some(Hold::OwnSuper)),
        ] {
            assert_eq!(records.check().err(), hold, "{records:?}");
        }
    }
}
