//! The entries of the Secret `NAME-keys`. What is there and good is never changed.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;

use super::pki::{self, Identity, Subject};

pub(super) const LOOPBACK: &str = "https://127.0.0.1:6443";
const AUTHORITIES: [&str; 2] = ["ca", "front-ca"];
const SIGNER: &str = "signer.key";
/// These get a certificate, unless they have a token, as Sublet does from version 1. Each with its
/// name in the tenant.
const CERTIFIED: [(&str, &str); 2] = [("sublet", "sublet"), ("scheduler", "system:kube-scheduler")];
/// Each token's entry, and what follows it in `tokens.csv`.
const TOKENS: [(&str, &str); 4] = [
    ("admin.token", "admin,admin,system:masters"),
    ("controllers.token", "system:kube-controller-manager,controllers"),
    ("sublet.token", "sublet,sublet"),
    ("scheduler.token", "system:kube-scheduler,scheduler"),
];

pub(super) struct Wanted<'a> {
    pub tenant: &'a str,
    /// The names and addresses of its API server.
    pub hosts: &'a [String],
    /// Of a new certificate.
    pub life: Duration,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Ring(pub BTreeMap<String, String>);

impl Ring {
    fn get(&self, entry: &str) -> &str {
        self.0.get(entry).map_or("", String::as_str)
    }

    fn token_of(&self, user: &str) -> Option<&String> {
        self.0.get(&format!("{user}.token"))
    }

    fn identity(&self, name: &str) -> Identity {
        let [certificate, key] = ["crt", "key"].map(|it| self.get(&format!("{name}.{it}")).into());
        Identity { certificate, key }
    }

    fn put(&mut self, name: &str, identity: Identity) {
        self.0.insert(format!("{name}.crt"), identity.certificate);
        self.0.insert(format!("{name}.key"), identity.key);
    }

    /// Takes the entries of `given` from which the others follow.
    pub(super) fn take_roots(&mut self, given: &Self) -> Result<()> {
        if !given.0.contains_key("ca.crt") {
            bail!("it has no ca.crt");
        }
        for name in AUTHORITIES.into_iter().filter(|name| given.has_any_of(name)) {
            self.put(name, given.authority(name)?);
        }
        let tokens = TOKENS.iter().filter_map(|(entry, _)| given.0.get_key_value(*entry));
        for (entry, token) in tokens {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
            if token.trim().is_empty() || !token.trim().bytes().all(is_plain) {
                bail!("{entry} is no token; expected letters, digits and -._");
            }
            self.0.insert(entry.clone(), token.trim().into());
        }
        self.0.extend(given.0.get(SIGNER).map(|key| (SIGNER.into(), key.clone())));
        Ok(())
    }

    fn has_any_of(&self, name: &str) -> bool {
        let Identity { certificate, key } = self.identity(name);
        !certificate.is_empty() || !key.is_empty()
    }

    fn authority(&self, name: &str) -> Result<Identity> {
        let authority = self.identity(name);
        let checked = authority.check_as_authority();
        checked.with_context(|| format!("cannot use {name}.crt and {name}.key"))?;
        Ok(authority)
    }

    pub(super) fn complete(&mut self, wanted: &Wanted<'_>, now: Timestamp) -> Result<()> {
        for name in AUTHORITIES {
            if !self.has_any_of(name) {
                self.put(name, pki::new_authority(&format!("{}-{name}", wanted.tenant), now)?);
            }
        }
        if self.get(SIGNER).is_empty() {
            self.0.insert(SIGNER.into(), pki::new_signer()?);
        }
        for entry in ["admin.token", "controllers.token"] {
            if self.get(entry).is_empty() {
                self.0.insert(entry.into(), pki::new_token()?);
            }
        }
        for (name, authority, subject) in self.leaves(wanted.hosts) {
            let authority = self.authority(authority)?;
            if !self.identity(name).is_good_for(&subject, &authority, now) {
                // An API server cuts its logs and exec streams when it takes up a new one.
                let life = if name == "kubelet-client" { pki::LONG_LIFE } else { wanted.life };
                self.put(name, authority.issue(&subject, now, life)?);
                tracing::info!(name, "issued a certificate");
            }
        }
        let known = TOKENS.iter().filter(|(entry, _)| self.0.contains_key(*entry));
        let lines: Vec<_> =
            known.map(|(entry, user)| format!("{},{user}\n", self.get(entry))).collect();
        self.0.insert("tokens.csv".into(), lines.concat());
        for user in ["admin", "controllers", "scheduler"] {
            let kubeconfig = self.kubeconfig(wanted.tenant, user, LOOPBACK, None);
            self.0.insert(format!("{user}.kubeconfig"), kubeconfig);
        }
        Ok(())
    }

    /// Each with its authority.
    fn leaves<'a>(&self, hosts: &'a [String]) -> Vec<(&'static str, &'static str, Subject<'a>)> {
        let client = |name| Subject { name, hosts: &[] };
        let mut leaves = vec![
            ("server", "ca", Subject { name: "kube-apiserver", hosts }),
            ("kubelet-client", "ca", client("kube-apiserver-kubelet-client")),
            ("front-client", "front-ca", client("front-proxy-client")),
        ];
        let certified = CERTIFIED.into_iter().filter(|(user, _)| self.token_of(user).is_none());
        leaves.extend(certified.map(|(user, name)| (user, "ca", client(name))));
        leaves
    }

    /// Of the first certificate to do so.
    pub(super) fn expiry(&self) -> Result<i64> {
        let names = self.leaves(&[]).into_iter().map(|(name, ..)| name).chain(AUTHORITIES);
        let times: Result<Vec<_>> =
            names.map(|name| pki::expiry(&self.identity(name).certificate)).collect();
        Ok(times?.into_iter().min().unwrap_or_default())
    }

    /// With a token it is byte for byte as version 1 wrote it, so that an upgrade changes none.
    pub(super) fn kubeconfig(
        &self,
        tenant: &str,
        user: &str,
        server: &str,
        server_name: Option<&str>,
    ) -> String {
        let encoded = |entry: &str| BASE64_STANDARD.encode(self.get(entry));
        let credential = match self.token_of(user) {
            Some(token) => format!("token: {token:?}"),
            // A stock client reads a file again once it is renewed.
            None if server == LOOPBACK => {
                format!("client-certificate: {user}.crt, client-key: {user}.key")
            }
            None => format!(
                "client-certificate-data: {}, client-key-data: {}",
                encoded(&format!("{user}.crt")),
                encoded(&format!("{user}.key"))
            ),
        };
        let server_name = server_name.map(|name| format!("\n      tls-server-name: {name:?}"));
        let server_name = server_name.unwrap_or_default();
        let authority = encoded("ca.crt");
        format!(
            "apiVersion: v1
kind: Config
current-context: {tenant:?}
contexts:
  - name: {tenant:?}
    context: {{cluster: {tenant:?}, user: {tenant:?}}}
clusters:
  - name: {tenant:?}
    cluster:
      server: {server:?}{server_name}
      certificate-authority-data: {authority}
users:
  - name: {tenant:?}
    user: {{{credential}}}
"
        )
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    const YEAR: Duration = Duration::from_hours(8760);

    fn completed(mut ring: Ring, hosts: &[&str], days: i64) -> Ring {
        let hosts: Vec<_> = hosts.iter().map(ToString::to_string).collect();
        let now = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * (20_000 + days));
        ring.complete(&Wanted { tenant: "acme", hosts: &hosts, life: YEAR }, now).unwrap();
        ring
    }

    fn changed(before: &Ring, after: &Ring) -> Vec<String> {
        let changed = after.0.iter().filter(|(entry, value)| before.get(entry) != *value);
        changed
            .map(|(entry, _)| entry.trim_end_matches(".crt").to_owned())
            .filter(|entry| entry == SIGNER || !entry.contains(".key"))
            .collect()
    }

    #[test]
    fn only_what_is_due_or_has_other_hosts_is_issued_again() {
        let hosts = ["acme.test", "2001:db8:0::1", "192.0.2.1"];
        let ring = completed(Ring::default(), &hosts, 0);
        let yearly = ["front-client", "scheduler", "server", "sublet"];
        let all = ["front-client", "kubelet-client", "scheduler", "server", "sublet"];
        for (hosts, days, expected) in [
            (&hosts[..], 0, &[][..]),
            (&hosts, 240, &[]),
            (&hosts, 245, &yearly),
            (&hosts, 2500, &all),
            (&hosts[1..], 0, &["server"]),
        ] {
            assert_eq!(changed(&ring, &completed(ring.clone(), hosts, days)), expected, "{days}");
        }
        let renewed = completed(ring.clone(), &hosts, 300);
        assert_eq!(renewed.expiry().unwrap() - ring.expiry().unwrap(), 300 * 86_400);
    }

    #[test]
    fn given_roots_are_kept_and_bad_ones_are_refused_by_name() {
        let [own, other] = [(); 2].map(|()| completed(Ring::default(), &["acme.test"], 0));
        let given = |entries: &[(&str, &str)]| {
            Ring(entries.iter().map(|(entry, text)| ((*entry).into(), (*text).into())).collect())
        };
        let authority = [("ca.crt", other.get("ca.crt")), ("ca.key", other.get("ca.key"))];
        let mut ring = own.clone();
        ring.take_roots(&given(&authority)).unwrap();
        let ring = completed(ring, &["acme.test"], 0);
        assert_eq!(ring.get("ca.key"), other.get("ca.key"));
        assert_ne!(ring.get("server.crt"), own.get("server.crt"));
        assert_eq!(ring.get("front-client.crt"), own.get("front-client.crt"));
        for (entries, expected) in [
            (&[("tls.crt", "")][..], "no ca.crt"),
            (&authority[..1], "ca.key: its key is none"),
            (&[authority[0], ("ca.key", own.get("ca.key"))], "another certificate's"),
            (&[("ca.crt", own.get("server.crt")), ("ca.key", own.get("server.key"))], "no CA"),
            (&[authority[0], authority[1], ("admin.token", "a,b")], "admin.token is no token"),
        ] {
            let error = format!("{:#}", own.clone().take_roots(&given(entries)).unwrap_err());
            assert!(error.contains(expected), "{error}");
        }
    }
}
