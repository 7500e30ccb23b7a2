//! The kinds that go up: what super's operator offers to its tenants. Another kind is one more row.

use std::sync::LazyLock;

use super::samples::has_devices;
use crate::harness::*;

const PREFIX: &str = "offer-";
/// A custom kind, which has a status.
const WIDGETS: &str = "lab.sublet.test:/widgets";
pub(super) const IMPORT: &str = "default/offer-imported";

pub(super) struct Offer {
    /// The same on both sides.
    pub collection: &'static str,
    /// All but its name, unless that must be another.
    make: fn(&str) -> Value,
}

const DEVICE_CLASS: Offer =
    Offer { collection: "resource.k8s.io:/deviceclasses", make: |_| json!({"spec": {}}) };

const EVERYWHERE: [Offer; 8] = [
    Offer {
        collection: WIDGETS,
        make: |_| json!({"apiVersion": "lab.sublet.test/v1", "kind": "Widget"}),
    },
    Offer {
        collection: "storage.k8s.io:/storageclasses",
        make: |_| json!({"provisioner": "example.test/none"}),
    },
    Offer { collection: "scheduling.k8s.io:/priorityclasses", make: |_| json!({"value": 5}) },
    Offer { collection: "node.k8s.io:/runtimeclasses", make: |_| json!({"handler": "runc"}) },
    Offer {
        collection: "networking.k8s.io:/ingressclasses",
        make: |_| json!({"spec": {"controller": "example.test/none"}}),
    },
    Offer {
        collection: DEFINITIONS,
        make: |name| {
            definition("storm.test", &name.replace("offer-", "Offer"), name, "Namespaced", &["v1"])
        },
    },
    Offer { collection: "default/secrets", make: imported },
    Offer { collection: "default/configmaps", make: imported },
];

fn imported(_: &str) -> Value {
    json!({"metadata": {"name": IMPORT.trim_start_matches("default/")}})
}

pub(super) static OFFERS: LazyLock<Vec<Offer>> =
    LazyLock::new(|| EVERYWHERE.into_iter().chain(has_devices().then_some(DEVICE_CLASS)).collect());

impl Offer {
    fn object(&self, number: u32) -> Value {
        let name = format!("{PREFIX}{number}");
        let mut object = public((self.make)(&name));
        if object["metadata"]["name"].is_null() {
            object["metadata"]["name"] = json!(name);
        }
        object
    }

    fn path(&self, number: u32) -> String {
        format!("{}/{}", self.collection, name_of(&self.object(number)))
    }

    pub(super) fn create(&self, super_: &Api, number: u32) -> Result<()> {
        super_.create(self.collection, &self.object(number)).map(drop)
    }

    pub(super) fn edit(&self, super_: &Api, number: u32, edit: u32) -> Result<()> {
        let labels = json!({"metadata": {"labels": {"edit": edit.to_string()}}});
        let path = self.path(number);
        if self.collection == WIDGETS {
            super_.merge(&format!("{path}/status"), &json!({"status": {"edit": edit}}))?;
        }
        super_.merge(&path, &labels).map(drop)
    }

    pub(super) fn delete(&self, api: &Api, number: u32) -> Result<()> {
        api.delete(&self.path(number)).map(drop)
    }

    fn shown(&self, api: &Api) -> Result<Vec<Value>> {
        let mut all = api.list(self.collection)?;
        all.retain(|object| name_of(object).starts_with(PREFIX));
        let view = |object: &Value| {
            let metadata = &object["metadata"];
            json!([
                metadata["name"],
                metadata["labels"]["edit"],
                object["status"]["edit"],
                metadata["deletionTimestamp"]
            ])
        };
        Ok(all.iter().map(view).collect())
    }
}

/// Whether the tenant has just what super offers.
pub(super) fn have_converged(tenant: &Api, super_: &Api) -> Result<()> {
    OFFERS.iter().try_for_each(|offer| {
        same(&offer.shown(tenant)?, &offer.shown(super_)?).context(offer.collection)
    })
}
