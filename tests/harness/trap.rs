//! Kills `sublet` at the worst moment: when a server has applied a write, and before `sublet` hears
//! of it.

use std::{
    collections::HashSet,
    process::Command,
    sync::{Arc, Mutex},
};

use sublet_lab::{Exchange, Proxy, output_of};

use super::*;

/// Heartbeats and Events are left out: they come at any time, and nothing rests on them.
pub(crate) fn is_sync_write(request: &Request) -> bool {
    request.is_write() && !is_routine(request) && !request.path.contains("/events")
}

pub(crate) fn is_applied(exchange: &Exchange) -> bool {
    is_sync_write(&exchange.request) && exchange.code.is_some_and(|code| code < 300)
}

/// The id of a process, while that lives. Its owner reaps it only after it is taken from here.
#[derive(Clone, Default)]
pub(crate) struct Trap(Arc<Mutex<Option<u32>>>);

impl Trap {
    /// Returns whether there was anything to kill.
    pub(crate) fn spring(&self) -> bool {
        let mut victim = self.0.lock().unwrap();
        let Some(pid) = victim.take() else { return false };
        output_of(Command::new("sh").args(["-c", &format!("kill -KILL {pid}")])).unwrap();
        true
    }

    /// Calls `start` for the id of a new process if none is running, and says whether it did.
    fn revive_with(&self, start: impl FnOnce() -> u32) -> bool {
        let mut victim = self.0.lock().unwrap();
        let was_dead = victim.is_none();
        victim.get_or_insert_with(start);
        was_dead
    }

    pub(crate) fn revive(&self, rig: &mut Rig) -> bool {
        self.revive_with(|| relaunch(rig))
    }

    /// Leaves `sublet` running, out of the trap's reach.
    pub(crate) fn disarm(&self) {
        self.0.lock().unwrap().take();
    }
}

fn relaunch(rig: &mut Rig) -> u32 {
    rig.assert_no_panic();
    rig.launch(&[]);
    rig.sublet().pid()
}

/// Lets each process make one write, and kills it for that.
#[derive(Clone, Default)]
pub(crate) struct Executioner {
    trap: Trap,
    record: Arc<Mutex<Record>>,
}

#[derive(Default)]
struct Record {
    allowance: Allowance,
    /// A token is lost with the process that asked for it, so only the first request for it is
    /// fatal.
    tokens: HashSet<Vec<u8>>,
    fatal: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Allowance {
    #[default]
    Unlimited,
    OneWrite,
    /// The write is under way, or made. The process could hear of that from a watch, and make the
    /// next before the kill.
    Spent,
}

impl Record {
    fn spares(&self, request: &Request) -> bool {
        self.allowance == Allowance::Unlimited || self.tokens.contains(&request.body)
    }
}

impl Executioner {
    /// Only the writes for which `name_of` has a name count.
    pub(crate) fn watch(proxies: &[&Proxy], name_of: fn(&Request) -> Option<String>) -> Self {
        let executioner = Self::default();
        for proxy in proxies {
            let record = executioner.record.clone();
            proxy.inject(move |request| {
                name_of(request)?;
                let mut record = record.lock().unwrap();
                let is_second = !record.spares(request)
                    && std::mem::replace(&mut record.allowance, Allowance::Spent)
                        == Allowance::Spent;
                is_second.then_some(Fault::Status(503))
            });
            let own = executioner.clone();
            proxy.observe(move |exchange| {
                if let (Some(name), None) = (name_of(&exchange.request), exchange.fault) {
                    own.judge(exchange, name);
                }
            });
        }
        executioner
    }

    fn judge(&self, Exchange { request, code, .. }: &Exchange, name: String) {
        let mut record = self.record.lock().unwrap();
        if record.spares(request) {
            return;
        }
        if code.is_none_or(|code| code >= 300) {
            record.allowance = Allowance::OneWrite;
            return;
        }
        record.tokens.extend(request.path.ends_with("/token").then(|| request.body.clone()));
        record.fatal.push(name);
        // A revival takes the two locks in the other order.
        drop(record);
        self.trap.spring();
    }

    /// Calls `start` for the id of a new process if none is running, and says whether it did.
    pub(crate) fn revive_with(&self, start: impl FnOnce() -> u32) -> bool {
        self.trap.revive_with(|| {
            self.record.lock().unwrap().allowance = Allowance::OneWrite;
            start()
        })
    }

    pub(crate) fn revive(&self, rig: &mut Rig) -> bool {
        self.revive_with(|| relaunch(rig))
    }

    pub(crate) fn fatal_writes(&self) -> Vec<String> {
        self.record.lock().unwrap().fatal.clone()
    }

    /// Ends the process, and spares later ones until the next revival. Returns the fatal writes.
    pub(crate) fn dismiss(&self) -> Vec<String> {
        self.trap.spring();
        std::mem::take(&mut *self.record.lock().unwrap()).fatal
    }
}
