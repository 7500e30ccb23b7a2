//! What the process's own resolver settings say of super.

use std::{
    fs::File,
    io::{self, Read},
    net::SocketAddr,
};

use crate::names::Domain;

pub(crate) const PATH: &str = "/etc/resolv.conf";
const MAX_BYTES: u64 = 64 << 10;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct ResolvConf {
    pub name_servers: Vec<SocketAddr>,
    /// In a pod, the search path has `svc.<domain>`.
    pub cluster_domain: Option<Domain>,
}

impl ResolvConf {
    pub(crate) fn read() -> io::Result<Self> {
        let mut bytes = Vec::new();
        File::open(PATH)?.take(MAX_BYTES).read_to_end(&mut bytes)?;
        Ok(Self::parse(&String::from_utf8_lossy(&bytes)))
    }

    fn parse(text: &str) -> Self {
        let values = |keyword| {
            let lines = text
                .lines()
                .map(|line| line.split(['#', ';']).next().unwrap_or_default().split_whitespace());
            lines
                .filter_map(move |mut words| (words.next() == Some(keyword)).then_some(words))
                .flatten()
        };
        Self {
            name_servers: values("nameserver")
                .filter_map(|word| Some(SocketAddr::new(word.parse().ok()?, 53)))
                .collect(),
            // The first entry of a pod in a namespace called `svc` starts likewise.
            cluster_domain: values("search")
                .skip(1)
                .find_map(|word| word.strip_prefix("svc.")?.parse().ok()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pods_file_gives_the_name_servers_and_the_cluster_domain() {
        let text = "search svc.svc.corp.example svc.corp.example corp.example\n\
                    # nameserver 192.0.2.9\nnameserver 192.0.2.1 ; 192.0.2.8\n\
                    nameserver 2001:db8::1\nnameserver junk\noptions ndots:5\n";
        let name_servers =
            vec!["192.0.2.1:53".parse().unwrap(), "[2001:db8::1]:53".parse().unwrap()];
        assert_eq!(
            ResolvConf::parse(text),
            ResolvConf { name_servers, cluster_domain: "corp.example".parse().ok() }
        );
        assert_eq!(ResolvConf::parse("search example.com\n"), ResolvConf::default());
    }

    /// Line ends as Windows has them change nothing.
    #[test]
    fn fuzz_resolv_conf() {
        bolero::check!(name = "resolv_conf").with_iterations(0).for_each(|bytes: &[u8]| {
            let text = String::from_utf8_lossy(bytes);
            assert_eq!(ResolvConf::parse(&text), ResolvConf::parse(&text.replace('\n', "\r\n")));
        });
    }
}
