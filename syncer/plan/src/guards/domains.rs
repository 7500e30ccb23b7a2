//! The host names that a pair may ask for.

use sublet_config::Allow;

/// Whether it is one of the pair's domains, or below one. `*` does not count.
pub(crate) fn is_named(host: &str, allow: &Allow) -> bool {
    let host = host.to_ascii_lowercase();
    // A controller could read any other character as a pattern, or as the start of another host.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_');
    let is_within = |domain: &String| {
        host.strip_suffix(domain.trim_start_matches("*."))
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    host.strip_prefix("*.").unwrap_or(&host).bytes().all(is_plain)
        && allow.domains.iter().any(is_within)
}

pub(crate) fn check(host: &str, allow: &Allow) -> Result<(), String> {
    match host {
        // To nginx it is a name and all below it, which the search for clashes would not see.
        _ if host.starts_with('.') => {
            Err(format!("the host {host:?} starts with a dot; expected a name, or `*.` and one"))
        }
        _ if allow.domains.contains("*") || is_named(host, allow) => Ok(()),
        "" => {
            Err("it must name its hosts, or it would take every tenant's traffic; they must lie \
                   within the pair's setting allow.domains"
                .into())
        }
        _ => Err(format!(
            "the host {host:?} is not allowed; the pair's setting allow.domains would allow it"
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_a_listed_domain_or_below_one() {
        let mut allow = Allow::default();
        allow.domains.insert("acme.test".into());
        for (host, allowed) in [
            ("acme.test", true),
            ("*.Shop.acme.test", true),
            ("notacme.test", false),
            (".shop.acme.test", false),
            ("~^globex|.acme.test", false),
            ("*.test", false),
            ("", false),
        ] {
            assert_eq!(check(host, &allow).is_ok(), allowed, "{host}");
        }
    }
}
