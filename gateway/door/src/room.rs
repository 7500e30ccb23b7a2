//! How many connections each caller may have.

use std::{net::IpAddr, sync::Arc};

use sublet_config::PairKey;
use sublet_listener::{Shares, Slot, file_share};

use crate::strangers::source_of;

const CONNECTIONS: usize = 16_384;
/// Each takes two.
const PART_OF_FILES: usize = 3;
const CONNECTIONS_OF_PAIR: usize = 1024;
const CONNECTIONS_OF_STRANGER: usize = 128;

/// Each has room of its own among a pair's connections.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Origin {
    Pod,
    Trusted,
    Stranger,
}

pub(crate) struct Room {
    of_pairs: Arc<Shares<(PairKey, Origin)>>,
    of_strangers: Arc<Shares<IpAddr>>,
}

/// Given back when dropped.
pub(crate) struct Place {
    _of_pair: Slot<(PairKey, Origin)>,
    _of_stranger: Option<Slot<IpAddr>>,
}

impl Room {
    pub(crate) fn new() -> Self {
        Self::within(file_share(usize::MAX, PART_OF_FILES))
    }

    fn within(files_allow: usize) -> Self {
        let all = files_allow.min(CONNECTIONS);
        Self {
            of_pairs: Shares::new(all, CONNECTIONS_OF_PAIR),
            of_strangers: Shares::new(all / 2, CONNECTIONS_OF_STRANGER),
        }
    }

    pub(crate) fn admit(&self, pair: &PairKey, origin: Origin, source: IpAddr) -> Option<Place> {
        let of_stranger = match origin {
            Origin::Stranger => Some(self.of_strangers.take(source_of(source))?),
            Origin::Pod | Origin::Trusted => None,
        };
        let of_pair = self.of_pairs.take((pair.clone(), origin))?;
        Some(Place { _of_pair: of_pair, _of_stranger: of_stranger })
    }

    pub(crate) fn in_use(&self) -> usize {
        self.of_pairs.in_use()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    /// Opens connections until one is refused, taking turns among so many addresses.
    fn flood(room: &Room, pair: &str, origin: Origin, addresses: u32) -> Vec<Place> {
        let pair = PairKey::chosen(pair);
        let sources = (0..addresses).cycle().map(Ipv4Addr::from_bits);
        sources.map_while(|source| room.admit(&pair, origin, source.into())).collect()
    }

    #[test]
    fn a_tenant_has_room_for_each_origin_and_a_stranger_for_less() {
        let room = Room::within(usize::MAX);
        let floods = [
            flood(&room, "a", Origin::Stranger, 1),
            flood(&room, "a", Origin::Pod, 1),
            flood(&room, "a", Origin::Trusted, 1),
        ];
        assert_eq!(floods.each_ref().map(Vec::len), [128, 1024, 1024]);
        assert_eq!(flood(&room, "b", Origin::Stranger, 1).len(), 0);
        drop(floods);
        assert_eq!(flood(&room, "b", Origin::Stranger, 20).len(), 1024);
    }

    #[test]
    fn strangers_together_get_half() {
        let room = Room::within(usize::MAX);
        let of_pair = |pair: u32| flood(&room, &pair.to_string(), Origin::Stranger, 10_000);
        let _floods: Vec<_> = (0..40).map(of_pair).collect();
        assert!((8000..=8192).contains(&room.in_use()), "{}", room.in_use());
    }

    #[test]
    fn all_tenants_together_have_a_limit_and_none_takes_more_than_it_leaves() {
        for (files_allow, expected) in [(usize::MAX, 16_384), (341, 341)] {
            let room = Room::within(files_allow);
            let mut floods = Vec::new();
            for pair in 0..40 {
                let places = flood(&room, &pair.to_string(), Origin::Pod, 1);
                assert!(places.len() <= expected - room.in_use() + 1);
                floods.push(places);
            }
            assert_eq!(room.in_use(), expected);
        }
    }
}
