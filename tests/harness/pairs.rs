//! Changes to the pairs that a rig's `sublet` serves.

use std::fs;

use super::{Result, Rig, Value, json, same};

impl Rig {
    /// Has the config list `other`'s pair after this rig's own. A running `sublet` reloads it.
    pub(crate) fn add_pair(&mut self, other: &Self) {
        let mut pair = other.config["pairs"][0].clone();
        pair["tenant"]["kubeconfig"] = json!(other.sandbox.path("tenant.kubeconfig"));
        self.set_pairs(json!([self.config["pairs"][0], pair]));
    }

    /// Leaves only this rig's own pair in the config.
    pub(crate) fn remove_other_pair(&mut self) {
        self.set_pairs(json!([self.config["pairs"][0]]));
    }

    /// Merges `settings` into this rig's own pair, key by key. A running `sublet` reloads them.
    pub(crate) fn change_pair(&mut self, settings: Value) {
        let mut pairs = self.config["pairs"].clone();
        for (key, value) in settings.as_object().unwrap() {
            pairs[0][key] = value.clone();
        }
        self.set_pairs(pairs);
    }

    /// A running `sublet` reloads them.
    pub(crate) fn set_pairs(&mut self, pairs: Value) {
        self.config["pairs"] = pairs;
        let next = self.sandbox.write("next.yaml", format!("{:#}", self.config)).unwrap();
        fs::rename(next, self.sandbox.path("sublet.yaml")).unwrap();
    }

    /// Whether this rig's `sublet` has `other`'s pair in `state`.
    pub(crate) fn shows(&self, other: &Self, state: &str) -> Result<()> {
        let pair = format!("pair={}", other.name);
        let state = format!("state={state}");
        same(&self.sublet().metric("sublet_pair_state", &[&pair, &state])?, &1)
    }
}
