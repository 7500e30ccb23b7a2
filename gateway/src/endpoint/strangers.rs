//! Limits the connections whose callers are not known yet, as anyone can open those.

use std::{collections::HashMap, net::IpAddr, sync::Arc};

use parking_lot::Mutex;

const IN_ALL: usize = 512;
const FROM_ONE_ADDRESS: usize = 256;

#[derive(Default)]
pub(super) struct Strangers(Mutex<HashMap<IpAddr, usize>>);

/// Counts until it is dropped.
pub(super) struct Stranger {
    all: Arc<Strangers>,
    pub address: IpAddr,
}

impl Strangers {
    pub(super) fn admit(self: &Arc<Self>, address: IpAddr) -> Option<Stranger> {
        let mut open = self.0.lock();
        if open.get(&address) >= Some(&FROM_ONE_ADDRESS) || open.values().sum::<usize>() >= IN_ALL {
            return None;
        }
        *open.entry(address).or_default() += 1;
        Some(Stranger { all: self.clone(), address })
    }
}

impl Drop for Stranger {
    fn drop(&mut self) {
        let mut open = self.all.0.lock();
        if let Some(left) = open.remove(&self.address).filter(|count| *count > 1) {
            open.insert(self.address, left - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_address_cannot_take_all_the_room_and_room_comes_back() {
        let strangers = Arc::<Strangers>::default();
        let flood = |last: u8| std::iter::from_fn(|| strangers.admit([10, 0, 0, last].into())).collect::<Vec<_>>();
        let floods: Vec<_> = (0..3).map(flood).collect();
        assert_eq!(floods.iter().map(Vec::len).collect::<Vec<_>>(), [256, 256, 0]);
        drop(floods);
        assert!(strangers.0.lock().is_empty());
    }
}
