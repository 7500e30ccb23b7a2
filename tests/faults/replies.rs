//! The Secret with which a controller in super answers a gadget, and which goes up to the tenant.

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::harness::*;

const PREFIX: &str = "reply-";
const ANSWERS: &str = "lab.sublet.test/gadget";

/// The entry of the custom kind's `replies`.
pub(super) fn setting() -> Value {
    json!({"path": "spec.secretName", "kind": "Secret", "annotation": ANSWERS})
}

pub(super) fn name_for(gadget: &str) -> String {
    format!("{PREFIX}{gadget}")
}

/// Makes the reply, or changes it.
pub(super) fn answer(space: &Space, gadget: &str, number: u32) -> Result<()> {
    let name = name_for(gadget);
    let metadata = json!({"name": name, "annotations": {ANSWERS: gadget}});
    let data = json!({"key": BASE64_STANDARD.encode(number.to_string())});
    let secret = json!({"metadata": metadata, "data": data});
    let secrets = space.down("secrets");
    let changed = space.super_.merge(&format!("{secrets}/{name}"), &secret);
    changed.or_else(|_| space.super_.create(&secrets, &secret)).map(drop)
}

pub(super) fn withdraw(space: &Space, gadget: &str) -> Result<()> {
    space.super_.delete(&space.down(&format!("secrets/{}", name_for(gadget)))).map(drop)
}

/// Whether the tenant has the reply to each of these gadgets that has one, and none that super
/// lacks. A reply may outlive its gadget.
pub(super) fn have_converged(space: &Space, gadgets: &[Value]) -> Result<()> {
    let replies = |api: &Api, secrets: String| {
        let all = api.list(&secrets)?.into_iter().filter(|it| name_of(it).starts_with(PREFIX));
        anyhow::Ok(all.map(|it| (name_of(&it).to_owned(), it["data"].clone())).collect::<Vec<_>>())
    };
    let shown = replies(&space.tenant, space.up("secrets"))?;
    let mut real = replies(&space.super_, space.down("secrets"))?;
    real.retain(|(name, _)| {
        shown.iter().any(|(other, _)| other == name)
            || gadgets.iter().any(|gadget| name_for(name_of(gadget)) == *name)
    });
    same(&shown, &real).context("replies")
}
