//! What all replicas must agree on for the webhook, through restarts. It is in a Secret in each super.

use aws_lc_rs::{hmac, rand};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use k8s_openapi::api::core::v1::Secret;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use serde_json::{Value, json};
use sublet_cluster::{Class, Client, Key, Resource, Verb, Write};
use sublet_config::Super;

static SECRETS: Resource = Resource::of::<Secret>();
const AUTHORITY: &str = "sublet-webhook";
/// The Secret's keys. The first two are in DER.
const FIELDS: [&str; 3] = ["authority.crt", "authority.key", "seed"];

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Request(#[from] sublet_cluster::Error),
    #[error("it is damaged; delete it")]
    Damaged,
    #[error("cannot make a key")]
    Generate(#[from] rcgen::Error),
}

#[derive(PartialEq)]
pub(super) struct Keys {
    pub certificate: Vec<u8>,
    key: Vec<u8>,
    seed: Vec<u8>,
}

pub(super) fn authority(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

impl Keys {
    /// Makes them if they are missing.
    pub(super) async fn read(client: &Client, super_: &Super) -> Result<Self, Error> {
        let key = Key::new(&super_.namespace, &super_.webhook_secret);
        if client.get::<()>(&SECRETS, &key).await?.is_none() {
            let verb = Verb::Create(Self::generate()?.secret());
            let write = Write { resource: SECRETS.clone(), key: key.clone(), verb };
            match client.write(&write, || true).await {
                // Another replica was first.
                Err(error) if error.class() == Class::AlreadyExists => {}
                written => drop(written?),
            }
        }
        let secret = client.get_json(&SECRETS, &key).await?.unwrap_or_default();
        let [Some(certificate), Some(key), Some(seed)] =
            FIELDS.map(|field| BASE64_STANDARD.decode(secret["data"][field].as_str()?).ok())
        else {
            return Err(Error::Damaged);
        };
        let keys = Self { certificate, key, seed };
        keys.issuer().map_err(|_| Error::Damaged)?;
        Ok(keys)
    }

    fn generate() -> Result<Self, rcgen::Error> {
        let key = KeyPair::generate()?;
        let seed = rand::generate::<[u8; 32]>(&rand::SystemRandom::new());
        Ok(Self {
            certificate: authority(AUTHORITY).self_signed(&key)?.der().to_vec(),
            key: key.serialize_der(),
            seed: seed.map_err(|_| rcgen::Error::RingUnspecified)?.expose().into(),
        })
    }

    fn secret(&self) -> Value {
        let values =
            [&self.certificate, &self.key, &self.seed].map(|it| BASE64_STANDARD.encode(it));
        json!({"type": "Opaque", "data": FIELDS.into_iter().zip(values).collect::<Value>()})
    }

    pub(super) fn issuer(&self) -> Result<Issuer<'static, KeyPair>, rcgen::Error> {
        Ok(Issuer::new(authority(AUTHORITY), KeyPair::try_from(&*self.key)?))
    }

    fn signer(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.seed)
    }

    /// What goes into the URL of the tenant that `identity` describes.
    pub(super) fn secret_for(&self, identity: &[u8]) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(hmac::sign(&self.signer(), identity))
    }

    pub(super) fn is_secret_for(&self, identity: &[u8], given: &str) -> bool {
        let given = BASE64_URL_SAFE_NO_PAD.decode(given).unwrap_or_default();
        hmac::verify(&self.signer(), identity, &given).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_proves_one_tenant_to_one_installation() {
        let [keys, others] = [(); 2].map(|()| Keys::generate().unwrap());
        let secret = keys.secret_for(b"acme");
        assert!(keys.is_secret_for(b"acme", &secret));
        assert!(!keys.is_secret_for(b"globex", &secret));
        assert!(!others.is_secret_for(b"acme", &secret));
        assert!(!keys.is_secret_for(b"acme", ""));
    }
}
