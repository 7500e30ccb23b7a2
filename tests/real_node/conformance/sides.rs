//! The clusters in which a story runs.

use std::{fs, panic::resume_unwind, sync::Mutex};

use crate::real_node::*;

const PRIVILEGED_NAME: &str = "umbrella";
const SCHEDULING_NAME: &str = "wonka";
/// Owners first. Deleting the namespace instead would take hundreds of requests.
const WORKLOADS: [&str; 9] = [
    "batch:cronjobs",
    "batch:jobs",
    "apps:daemonsets",
    "apps:statefulsets",
    "apps:deployments",
    "apps:replicasets",
    "replicationcontrollers",
    "pods",
    "services",
];

/// Each of these joins the testbed when it is first needed.
static PRIVILEGED: LazyLock<Plane> = LazyLock::new(|| join_privileged(PRIVILEGED_NAME, "super"));
static SCHEDULING: LazyLock<Plane> = LazyLock::new(|| join_privileged(SCHEDULING_NAME, "tenant"));

fn join_privileged(name: &str, scheduler: &str) -> Plane {
    static EDITING: Mutex<()> = Mutex::new(());
    let plane = Plane::tenant(Options::default()).unwrap();
    let access = plane.sublet_kubeconfig(plane.server());
    let kubeconfig = BED.sandbox.write(&format!("{name}.kubeconfig"), access).unwrap();
    let editing = EDITING.lock().unwrap();
    let mut config: Value =
        serde_saphyr::from_str(&fs::read_to_string(&BED.config).unwrap()).unwrap();
    config["pairs"].as_array_mut().unwrap().push(json!({
        "name": name, "tenant": {"kubeconfig": kubeconfig},
        "podSecurity": "privileged", "scheduler": scheduler,
    }));
    let next = BED.sandbox.write("next.yaml", config.to_string()).unwrap();
    fs::rename(next, &BED.config).unwrap();
    drop(editing);
    let copy = format!("/namespaces/{}", PairKey::of(name).namespace("default"));
    eventually("the privileged pair", || BED.super_.api.get(&copy));
    plane
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Side {
    PlainSuper,
    Tenant,
    PrivilegedTenant,
    /// Privileged too, and with `scheduler: tenant`. It runs only pods that name their node.
    SchedulingTenant,
}

impl Side {
    /// Runs `story` in a new namespace. If it passes, its pods go, to make room on the node.
    pub(super) fn run(self, namespace: &str, story: impl FnOnce(&Home)) {
        LazyLock::force(&CLUSTER_DNS);
        let home = self.home(namespace);
        story(&home);
        for collection in WORKLOADS {
            let options = json!({"propagationPolicy": "Background"});
            home.plane.api.delete_with(&home.space.up(collection), &options).unwrap();
        }
    }

    fn home(self, namespace: &str) -> Home {
        match self {
            Self::PlainSuper => {
                let mut home = Home::new("super", &BED.super_, namespace);
                home.space.copy_name = namespace.into();
                home
            }
            Self::Tenant => Home::new(NAMES[0], &BED.tenants[0], namespace),
            Self::PrivilegedTenant => Home::new(PRIVILEGED_NAME, &PRIVILEGED, namespace),
            Self::SchedulingTenant => Home::new(SCHEDULING_NAME, &SCHEDULING, namespace),
        }
    }
}

/// Runs `story` in a tenant and in plain super at once, each time in a namespace of this name.
pub(super) fn in_tenant_and_super(namespace: &str, story: impl Fn(&Home) + Sync) {
    let runs = [Side::Tenant, Side::PlainSuper].map(|side| (format!("{side:?}"), side));
    all_at_once(runs, |side| side.run(namespace, &story));
}

/// Inside the enclosure, gives each of `runs` a thread, whose name a failure shows. Outside,
/// reports how the test did there.
pub(super) fn all_at_once<T: Send>(
    runs: impl IntoIterator<Item = (String, T)>,
    run: impl Fn(T) + Sync,
) {
    if Enclosure::entrance().is_none() {
        return report(thread::current().name().unwrap());
    }
    let _log_on_failure = LogOnFailure;
    thread::scope(|scope| {
        let start = |(name, each)| {
            thread::Builder::new().name(name).spawn_scoped(scope, || run(each)).unwrap()
        };
        let threads: Vec<_> = runs.into_iter().map(start).collect();
        for thread in threads {
            thread.join().unwrap_or_else(|panic| resume_unwind(panic));
        }
    });
}
