//! Single values, and what is said when one is wrong.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    net::SocketAddr,
    num::NonZeroU32,
    ops::RangeInclusive,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use crate::{
    Address, Credentials, Error,
    file::Spanned,
    file::{Text, read_capped},
    names::{is_dns_label, is_domain},
    parse_duration,
};

/// Stands for the pair's name.
pub(super) const PLACEHOLDER: &str = "{pair}";
const MAX_QPS: u32 = 1_000_000;
const DEFAULT_QPS: NonZeroU32 = NonZeroU32::new(500).unwrap();
const PERIODS: RangeInclusive<Duration> = Duration::from_millis(100)..=Duration::from_hours(24);

/// The file that values came from, and the others that have been read for it.
pub(super) struct Source<'a>(pub &'a Path, pub RefCell<BTreeSet<PathBuf>>);

impl Source<'_> {
    pub(super) fn error<T>(&self, at: &Spanned<T>, problem: impl Into<String>) -> Error {
        Error::new(self.0, Some(at.line), problem)
    }

    pub(super) fn read<T>(
        &self,
        key: &str,
        text: &Text,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<T, Error> {
        parse(&text.value).ok_or_else(|| {
            self.error(text, format!("{key} is {:?}; expected {expected}", text.value))
        })
    }

    pub(super) fn parse<T: FromStr>(
        &self,
        key: &str,
        text: &Text,
        expected: &str,
    ) -> Result<T, Error> {
        self.read(key, text, expected, |text| text.parse().ok())
    }

    pub(super) fn listen(&self, written: Option<&Text>) -> Result<Option<SocketAddr>, Error> {
        written
            .map(|text| self.parse("listen", text, "an IP address and port like 0.0.0.0:8080"))
            .transpose()
    }

    pub(super) fn address(
        &self,
        key: &str,
        text: &Text,
        default_port: u16,
    ) -> Result<Address, Error> {
        self.read(
            key,
            text,
            "a host name or IP address, and perhaps a port, like 10.0.0.5:443",
            |text| {
                let address = Address::of(&text.parse().ok()?, default_port);
                let whole = address.to_string();
                let is_exact = [&*whole, whole.rsplit_once(':')?.0]
                    .iter()
                    .any(|form| form.eq_ignore_ascii_case(text));
                (is_exact
                    && address.port > 0
                    && (address.ip().is_some() || is_domain(&address.host)))
                .then_some(address)
            },
        )
    }

    pub(super) fn period(&self, text: &Text) -> Result<Duration, Error> {
        self.read(
            "patrol.period",
            text,
            "a duration from 100ms to 24h, like 60s or 1m30s",
            |text| parse_duration(text).ok().filter(|period| PERIODS.contains(period)),
        )
    }

    pub(super) fn number(
        &self,
        key: &str,
        written: Option<&Text>,
        max: u32,
    ) -> Result<Option<NonZeroU32>, Error> {
        let parse =
            |text: &str| text.parse().ok().filter(|number: &NonZeroU32| number.get() <= max);
        written
            .map(|text| self.read(key, text, &format!("a whole number from 1 to {max}"), parse))
            .transpose()
    }

    pub(super) fn qps(&self, written: Option<&Text>) -> Result<NonZeroU32, Error> {
        Ok(self.number("qps", written, MAX_QPS)?.unwrap_or(DEFAULT_QPS))
    }

    pub(super) fn label(&self, key: &str, text: &Text, max: usize) -> Result<String, Error> {
        let expected = format!("1 to {max} lower-case letters, digits and inner dashes");
        self.read(key, text, &expected, |text| {
            (is_dns_label(text) && text.len() <= max).then(|| text.to_owned())
        })
    }

    pub(super) fn domain(&self, key: &str, text: &Text) -> Result<String, Error> {
        self.read(key, text, "a lower-case domain name like example.com", |text| {
            is_domain(text).then(|| text.to_owned())
        })
    }

    /// `namespace/name`.
    pub(super) fn object(&self, key: &str, text: &Text) -> Result<(String, String), Error> {
        self.read(key, text, "a namespace and a name, like kube-system/kube-dns", |text| {
            let (namespace, name) = text.split_once('/')?;
            (is_dns_label(namespace) && is_domain(name)).then(|| (namespace.into(), name.into()))
        })
    }

    pub(super) fn list<T>(
        &self,
        (key, max): (&str, usize),
        written: Option<&Vec<Text>>,
        read: impl Fn(&Self, &str, &Text) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let written = written.map_or(&[][..], Vec::as_slice);
        if let Some(extra) = written.get(max) {
            return Err(self.error(extra, format!("too many {key}; expected at most {max}")));
        }
        written.iter().map(|text| read(self, key, text)).collect()
    }

    pub(super) fn path(&self, file: &Text) -> PathBuf {
        self.0.parent().unwrap_or(Path::new("")).join(&file.value)
    }

    fn open(&self, path: &Path) -> std::io::Result<Vec<u8>> {
        self.1.borrow_mut().insert(path.to_owned());
        read_capped(path)
    }

    /// The DER of each block in a PEM file.
    pub(super) fn pem(&self, key: &str, file: &Text) -> Result<Vec<Vec<u8>>, Error> {
        let path = self.path(file);
        let unusable = |why: &str| {
            self.error(file, format!("{key}: expected a PEM file at {}: {why}", path.display()))
        };
        let bytes = self.open(&path).map_err(|error| unusable(&error.to_string()))?;
        let blocks = pem::parse_many(bytes).ok().filter(|blocks| !blocks.is_empty());
        Ok(blocks
            .ok_or_else(|| unusable("it is not PEM"))?
            .into_iter()
            .map(pem::Pem::into_contents)
            .collect())
    }

    pub(super) fn kubeconfig(
        &self,
        owner: &str,
        file: &Text,
        context: Option<&Text>,
    ) -> Result<Credentials, Error> {
        let path = self.path(file);
        Credentials::from_file(&path, context.map(|name| name.value.as_str()), |path| {
            self.open(path)
        })
        .map_err(|problem| {
            self.error(
                file,
                format!("{owner}: expected a usable kubeconfig at {}: {problem}", path.display()),
            )
        })
    }
}
