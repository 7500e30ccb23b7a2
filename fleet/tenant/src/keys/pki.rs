//! Certificates and keys, in PEM.

use std::{collections::BTreeSet, net::IpAddr, time::Duration};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256, PKCS_RSA_SHA256, PublicKeyData,
    date_time_ymd,
};
use x509_parser::{certificate::X509Certificate, extensions::GeneralName, pem::parse_x509_pem};

pub(super) const LONG_LIFE: Duration = Duration::from_hours(24 * 3650);
/// For clocks that differ.
const BACKDATED_BY: Duration = Duration::from_mins(5);

pub(super) struct Identity {
    pub certificate: String,
    pub key: String,
}

/// Whom a certificate is for.
pub(super) struct Subject<'a> {
    pub name: &'a str,
    /// A server's names and addresses. A client has none.
    pub hosts: &'a [String],
}

fn params(
    name: &str,
    hosts: &[String],
    now: Timestamp,
    life: Duration,
) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    let now = date_time_ymd(1970, 1, 1) + Duration::from_secs(now.as_second().try_into()?);
    params.not_before = now - BACKDATED_BY;
    params.not_after = now + life;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    Ok(params)
}

pub(super) fn new_authority(name: &str, now: Timestamp) -> Result<Identity> {
    let mut params = params(name, &[], now, LONG_LIFE)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages.push(KeyUsagePurpose::KeyCertSign);
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
    Ok(Identity { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
}

/// RSA, as an API server reads no other kind of public key from a private one in this form, and
/// every verifier of OIDC tokens knows it.
pub(super) fn new_signer() -> Result<String> {
    Ok(KeyPair::generate_for(&PKCS_RSA_SHA256)?.serialize_pem())
}

pub(super) fn new_token() -> Result<String> {
    let mut bytes = [0; 20];
    aws_lc_rs::rand::fill(&mut bytes).ok().context("there is no randomness")?;
    Ok(hex::encode(bytes))
}

/// Of the first certificate in `pem`.
fn inspect<T>(pem: &str, look: impl FnOnce(&X509Certificate<'_>) -> T) -> Result<T> {
    let (_, block) = parse_x509_pem(pem.as_bytes()).ok().context("it is no certificate in PEM")?;
    Ok(look(&block.parse_x509().ok().context("it is no certificate in PEM")?))
}

/// In seconds since 1970.
pub(super) fn expiry(certificate: &str) -> Result<i64> {
    inspect(certificate, |it| it.validity().not_after.timestamp())
}

impl Identity {
    fn key_pair(&self) -> Result<KeyPair> {
        let key = KeyPair::from_pem(&self.key).ok().context("its key is none in PEM")?;
        let public = key.subject_public_key_info();
        let is_its_own = inspect(&self.certificate, |it| it.public_key().raw == public)?;
        ensure!(is_its_own, "its key is another certificate's");
        Ok(key)
    }

    pub(super) fn check_as_authority(&self) -> Result<()> {
        ensure!(inspect(&self.certificate, |it| it.is_ca())?, "it is no CA");
        self.key_pair().map(drop)
    }

    pub(super) fn issue(&self, to: &Subject<'_>, now: Timestamp, life: Duration) -> Result<Self> {
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, self.key_pair()?)?;
        let mut params = params(to.name, to.hosts, now, life)?;
        params.use_authority_key_identifier_extension = true;
        params.extended_key_usages = vec![match to.hosts {
            [] => ExtendedKeyUsagePurpose::ClientAuth,
            _ => ExtendedKeyUsagePurpose::ServerAuth,
        }];
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        Ok(Self { certificate: params.signed_by(&key, &issuer)?.pem(), key: key.serialize_pem() })
    }

    /// Whether it is this authority's, has just these hosts, and has a third of its life left.
    pub(super) fn is_good_for(&self, to: &Subject<'_>, authority: &Self, now: Timestamp) -> bool {
        let is_good = |leaf: &X509Certificate<'_>| {
            let [start, end] =
                [leaf.validity().not_before, leaf.validity().not_after].map(|it| it.timestamp());
            let is_signed = |by: &X509Certificate<'_>| leaf.verify_signature(Some(by.public_key()));
            let wanted = to.hosts.iter().map(|host| match host.parse::<IpAddr>() {
                Ok(ip) => ip.to_string(),
                Err(_) => host.clone(),
            });
            end - now.as_second() > (end - start) / 3
                && hosts_of(leaf) == wanted.collect()
                && matches!(inspect(&authority.certificate, is_signed), Ok(Ok(())))
        };
        self.key_pair().is_ok() && inspect(&self.certificate, is_good).unwrap_or(false)
    }
}

fn hosts_of(certificate: &X509Certificate<'_>) -> BTreeSet<String> {
    let names = certificate.subject_alternative_name().ok().flatten();
    let host = |name: &GeneralName<'_>| match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            Some(v4.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()?.to_string())
        }
        _ => None,
    };
    names.iter().flat_map(|names| &names.value.general_names).filter_map(host).collect()
}
