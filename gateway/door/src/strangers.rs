//! How many tenants one address can keep awake. The door opens no TLS, so it cannot tell who has
//! credentials.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv6Addr},
    sync::{Arc, Weak},
    time::Duration,
};

use jiff::Timestamp;
use sublet_config::PairKey;
use sublet_sleep::Record;

const MAX_SOURCES: usize = 100_000;
/// Sources are swept when there are at least so many, and twice what the last sweep left.
const FIRST_SWEEP: usize = 1024;

/// One of a source's tenants, for as long as anything has a clone of this.
pub(crate) type Claim = Arc<PairKey>;

#[derive(Default)]
pub(crate) struct Strangers {
    claims: HashMap<IpAddr, Vec<Weak<PairKey>>>,
    /// New sources until the next sweep.
    until_sweep: usize,
}

/// One machine usually has a whole /64.
pub(crate) fn source_of(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V4(_) => address,
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
    }
}

/// Whether the claim of a stranger that `left` then still keeps the tenant awake. A wake that it
/// asked for may end later than its connection.
pub(crate) fn lingers(left: Timestamp, record: &Record, after: Duration, now: Timestamp) -> bool {
    let own_wake = record.last_wake.filter(|wake| wake.asked <= left);
    let idle_since = own_wake.map_or(left, |wake| wake.ready.max(left));
    record.wanted.is_some_and(|wanted| wanted.at <= left)
        || idle_since.checked_add(record.idle_time(after)).is_ok_and(|sleeps_at| sleeps_at > now)
}

impl Strangers {
    /// `None` if the source has `limit` others.
    pub(crate) fn claim(&mut self, address: IpAddr, pair: &PairKey, limit: usize) -> Option<Claim> {
        let source = source_of(address);
        if !self.claims.contains_key(&source) && !self.make_room() {
            return None;
        }
        let claims = self.claims.entry(source).or_default();
        claims.retain(|claim| claim.strong_count() > 0);
        if let Some(known) = claims.iter().filter_map(Weak::upgrade).find(|it| **it == *pair) {
            return Some(known);
        }
        let claim = (claims.len() < limit).then(|| Arc::new(pair.clone()))?;
        claims.push(Arc::downgrade(&claim));
        Some(claim)
    }

    fn make_room(&mut self) -> bool {
        if self.until_sweep == 0 {
            self.claims.retain(|_, claims| claims.iter().any(|claim| claim.strong_count() > 0));
            self.until_sweep = self.claims.len().max(FIRST_SWEEP);
        }
        self.until_sweep -= 1;
        self.claims.len() < MAX_SOURCES
    }
}

#[cfg(test)]
mod tests {
    use sublet_sleep::{Alarm, Cause, Wake};

    use super::*;

    #[test]
    fn a_claim_lasts_until_the_tenant_could_sleep_again() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let cause = Cause::Request;
        let waking = Record { wanted: Some(Alarm { at: at(99), cause }), ..Record::default() };
        let woken = |asked, patience| {
            let last_wake = Some(Wake { cause, asked: at(asked), ready: at(150) });
            Record { last_wake, patience, ..Record::default() }
        };
        for (record, expected) in
            [(Record::default(), 110), (woken(99, 2), 170), (woken(101, 1), 110), (waking, 1000)]
        {
            let lasts = |now: &i64| lingers(at(100), &record, Duration::from_secs(10), at(*now));
            assert_eq!((100..1000).find(|now| !lasts(now)).unwrap_or(1000), expected);
        }
    }

    #[test]
    fn a_source_has_so_many_tenants_until_one_of_its_claims_ends() {
        let mut strangers = Strangers::default();
        let mut claim = |address: &str, pair: &str| {
            strangers.claim(address.parse().unwrap(), &PairKey::chosen(pair), 2)
        };
        let first = claim("2001:db8::1", "a");
        let _second = claim("2001:db8::2", "b");
        assert!(claim("2001:db8::3", "c").is_none());
        assert!(claim("2001:db8::3", "a").is_some());
        assert!(claim("2001:db8:0:1::1", "c").is_some());
        drop(first);
        assert!(claim("2001:db8::3", "c").is_some());
    }

    #[test]
    fn sources_that_have_left_are_forgotten() {
        let mut strangers = Strangers::default();
        for address in 0..5000_u32 {
            strangers.claim(
                std::net::Ipv4Addr::from_bits(address).into(),
                &PairKey::chosen("a"),
                1,
            );
        }
        assert!(strangers.claims.len() <= FIRST_SWEEP);
    }
}
