//! A control plane that a StatefulSet in super stands for: it runs while that has replicas.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::json;

use crate::{Api, Plane};

const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Shared {
    is_dropped: AtomicBool,
    starts: AtomicUsize,
    delay: Mutex<Duration>,
}

pub struct ScaledPlane {
    super_: Api,
    name: String,
    shared: Arc<Shared>,
    following: Option<JoinHandle<()>>,
}

impl ScaledPlane {
    /// Makes `tenants/statefulset/NAME`, which no controller can give a pod.
    pub fn create_workload(super_: &Api, name: &str, replicas: u32) -> Result<()> {
        let labels = json!({"control-plane": name});
        let pod =
            json!({"serviceAccountName": "none", "containers": [{"name": "a", "image": "a:1"}]});
        let template = json!({"metadata": {"labels": labels}, "spec": pod});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
        let workload = json!({"metadata": {"name": name}, "spec": spec});
        super_.create("apps:tenants/statefulsets", &workload).map(drop)
    }

    /// `plane` is running.
    pub fn start(super_: &Api, name: &str, plane: Arc<Plane>) -> Result<Self> {
        Self::create_workload(super_, name, 1)?;
        let shared = Arc::<Shared>::default();
        let api = super_.clone();
        let own_name = name.to_owned();
        let own = shared.clone();
        let following = thread::spawn(move || {
            let mut is_running = true;
            while !own.is_dropped.load(Ordering::SeqCst) {
                match Self::replicas_of(&api, &own_name) {
                    Ok(0) if is_running => {
                        plane.stop();
                        is_running = false;
                    }
                    Ok(1..) if !is_running => {
                        own.starts.fetch_add(1, Ordering::SeqCst);
                        let delay = std::mem::take(&mut *own.delay.lock());
                        thread::sleep(delay);
                        is_running = plane.start().inspect_err(|_| plane.stop()).is_ok();
                    }
                    _ => thread::sleep(LOOK_EVERY),
                }
            }
        });
        Ok(Self { super_: super_.clone(), name: name.into(), shared, following: Some(following) })
    }

    pub fn replicas_of(super_: &Api, name: &str) -> Result<u64> {
        let scale = super_.get(&format!("apps:tenants/statefulsets/{name}/scale"))?;
        Ok(scale["spec"]["replicas"].as_u64().unwrap_or_default())
    }

    pub fn replicas(&self) -> Result<u64> {
        Self::replicas_of(&self.super_, &self.name)
    }

    /// As somebody else would.
    pub fn scale(&self, replicas: u32) -> Result<()> {
        let path = format!("apps:tenants/statefulsets/{}/scale", self.name);
        self.super_.merge(&path, &json!({"spec": {"replicas": replicas}})).map(drop)
    }

    /// As when its pod has to wait for a node.
    pub fn delay_next_start(&self, delay: Duration) {
        *self.shared.delay.lock() = delay;
    }

    /// How often it has been started again.
    pub fn starts(&self) -> usize {
        self.shared.starts.load(Ordering::SeqCst)
    }
}

impl Drop for ScaledPlane {
    fn drop(&mut self) {
        self.shared.is_dropped.store(true, Ordering::SeqCst);
        let _ = self.following.take().map(JoinHandle::join);
        let _ = self.super_.delete(&format!("apps:tenants/statefulsets/{}", self.name));
    }
}
