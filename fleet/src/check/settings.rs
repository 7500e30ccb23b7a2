//! What the config alone shows to be unsafe, or in vain.

use std::collections::HashMap;

use sublet_config::{Config, Pair, PodSecurity};

fn of_pair(pair: &Pair, config: &Config) -> Vec<String> {
    let mut warnings = of_names(pair, config);
    let has_gateway = config.gateway.is_some();
    if pair.dns_service.is_some() && pair.service_range.is_none() && !has_gateway {
        let warning =
            "it has a dnsService and no serviceRange, so the Services' own addresses lead nowhere";
        warnings.push(warning.into());
    }
    let is_confined = pair.policy.network.is_some() && !pair.policy.quota.is_empty();
    if !pair.hardened && !is_confined {
        warnings.push(
            "it has neither `hardened: true` nor both `network` and `quota`, so its tenant can \
             reach or crowd out the others"
                .into(),
        );
    }
    if pair.hardened && pair.pod_security == PodSecurity::Privileged {
        warnings.push("it is hardened, but `podSecurity: privileged` gives it the nodes".into());
    }
    if !pair.not_inherited.is_empty() {
        warnings.push(format!(
            "it does not inherit {}, since a more specific `quota` or `allow` is taken whole",
            pair.not_inherited.join(", ")
        ));
    }
    let unmatched = pair.allow.domains.iter().filter(|domain| !is_domain(domain));
    warnings.extend(unmatched.map(|domain| {
        format!(
            "no host can match {domain:?} in its allow.domains; the one placeholder is {{pair}}"
        )
    }));
    warnings
}

/// Only `sublet dns` knows the names that no Service of the tenant's has.
fn of_names(pair: &Pair, config: &Config) -> Vec<String> {
    let mut warnings = Vec::new();
    if pair.dns_service.is_some() && !pair.super_services.is_empty() {
        warnings.push("its dnsService knows no name for its superServices".into());
    }
    let has_dns = config.supers.iter().any(|it| it.name == pair.super_name && it.dns.is_some());
    let asks_sublet =
        has_dns && pair.dns_service.is_none() && !pair.kinds.disabled.contains("Service");
    if pair.nodes.own_names && (!asks_sublet || pair.nodes.real_addresses) {
        warnings.push(
            "nodes.ownNames has no effect on scrapes with nodes.realAddresses, nor unless its pods \
             ask `sublet dns` and its Services are synced"
                .into(),
        );
    }
    warnings
}

fn is_domain(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    text == "*" || text.trim_start_matches("*.").bytes().all(is_plain)
}

/// By the pair's name.
pub fn settings_warnings(config: &Config) -> HashMap<&str, Vec<String>> {
    let mut warnings: HashMap<_, _> =
        config.pairs.iter().map(|pair| (pair.name.as_str(), of_pair(pair, config))).collect();
    for (pair, overlap) in config.overlaps() {
        warnings.entry(pair).or_default().push(overlap);
    }
    warnings
}
