//! What the tests share: one super, one tenant for those that only need a namespace, and words for
//! time.

mod claims;
mod definitions;
mod failure;
mod pairs;
mod rig;
mod space;
mod trap;

use std::{
    fmt::Debug,
    io::Write,
    sync::{Arc, LazyLock, Mutex},
    thread,
    time::{Duration, Instant},
};

pub(crate) use anyhow::{Context, Result, ensure};
pub(crate) use serde_json::{Value, json};
pub(crate) use sublet_lab::{
    Api, DATA, EXIT, Fault, HOLD, Options, Plane, Request, SimulatedNodes, name_of,
};

pub(crate) use self::{
    claims::{CLAIMS, FINALIZER, claim, mounting, pvc},
    definitions::{DEFINITIONS, definition, ensure_created, public},
    rig::{BINARY, Rig, Setup, is_routine, sublet, unique},
    space::{Space, condition, pod, uid},
    trap::{Executioner, Trap, is_applied, is_sync_write},
};

pub(crate) const NODES: [&str; 2] = ["node-a", "node-b"];
pub(crate) const UID_MARK: &str = "tenancy.x-k8s.io/uid";
/// Several times what a pass and its echo take.
const STEADY_FOR: Duration = Duration::from_millis(1500);

pub(crate) struct Super {
    pub plane: Plane,
    pub nodes: Arc<SimulatedNodes>,
    _provisioner: Arc<sublet_lab::Provisioner>,
}

impl Super {
    pub(crate) fn start() -> Self {
        Self::start_with(Options::default())
    }

    /// [`Rig::end_with_its_super`] stops it.
    pub(crate) fn of_one_test() -> &'static Self {
        Box::leak(Box::new(Self::start()))
    }

    pub(crate) fn start_with(options: Options) -> Self {
        let plane = Plane::super_cluster(options).unwrap();
        let provisioner = sublet_lab::Provisioner::start(&plane.api).unwrap();
        Self {
            nodes: SimulatedNodes::start(&plane.api, &NODES).unwrap(),
            _provisioner: provisioner,
            plane,
        }
    }
}

pub(crate) static SUPER: LazyLock<Super> = LazyLock::new(Super::start);

/// It speaks HTTP/2 to both servers and patrols only at its start, so what works here works by
/// events alone.
pub(crate) static SHARED: LazyLock<Rig> =
    LazyLock::new(|| Rig::start(Setup { direct: true, ..Setup::default() }));

/// A node that only the pods of one test can run on. Returns what their specs need.
pub(crate) fn dedicated_node(name: &str) -> Value {
    SUPER.nodes.add(name, &json!([{"key": name, "effect": "NoSchedule"}])).unwrap();
    json!({"nodeSelector": {"kubernetes.io/hostname": name}, "tolerations": [{"key": name, "operator": "Exists"}]})
}

/// A namespace of the shared tenant.
pub(crate) fn space() -> Space {
    SHARED.space()
}

#[track_caller]
pub(crate) fn eventually<T>(what: &str, attempt: impl FnMut() -> Result<T>) -> T {
    sublet_lab::wait_for(what, attempt).unwrap()
}

#[track_caller]
pub(crate) fn consistently<T>(
    what: &str,
    time: Duration,
    mut check: impl FnMut() -> Result<T>,
) -> T {
    let started = Instant::now();
    loop {
        let value = check().with_context(|| format!("{what} did not last")).unwrap();
        if started.elapsed() > time {
            return value;
        }
        thread::sleep(Duration::from_millis(100));
    }
}

/// Eventually, and then consistently.
#[track_caller]
pub(crate) fn settles<T>(what: &str, mut check: impl FnMut() -> Result<T>) -> T {
    eventually(what, &mut check);
    consistently(what, STEADY_FOR, check)
}

/// Whether none of these sides runs the oldest version, which lacks `feature`. Otherwise it says
/// what is skipped.
pub(crate) fn has(feature: &str, sides: &[&str]) -> bool {
    let oldest = sides.iter().find(|side| sublet_lab::is_oldest(side));
    // Written directly, as the test runner would hide `eprintln!`.
    oldest.is_none_or(|side| {
        writeln!(std::io::stderr(), "SKIPPED: what needs {feature}, which this {side} lacks")
            .is_err()
    })
}

/// An equality that can be waited for.
pub(crate) fn same<A: PartialEq<B> + Debug + ?Sized, B: Debug + ?Sized>(
    found: &A,
    expected: &B,
) -> Result<()> {
    ensure!(found == expected, "found {found:?}, expected {expected:?}");
    Ok(())
}

pub(crate) fn gone(api: &Api, path: &str) -> Result<()> {
    same(&api.find(path)?.map(|mut object| object["metadata"].take()), &None)
}

pub(crate) fn elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Every state that a collection's objects pass through from now on.
pub(crate) fn record(api: &Api, collection: &str) -> Arc<Mutex<Vec<Value>>> {
    let events = api.watch(collection).unwrap();
    let states = Arc::<Mutex<Vec<Value>>>::default();
    let sink = states.clone();
    thread::spawn(move || {
        events.for_each(|mut event| sink.lock().unwrap().push(event["object"].take()));
    });
    states
}

/// Fails if a value is left and then returned to.
#[track_caller]
pub(crate) fn assert_never_returns(mut values: Vec<String>) {
    values.dedup();
    assert!(
        values.iter().enumerate().all(|(index, value)| !values[..index].contains(value)),
        "it flapped: {values:#?}"
    );
}
