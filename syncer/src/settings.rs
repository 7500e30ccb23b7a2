//! From a pair's config to what deciding needs of it.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use sublet_cluster::Resource;
use sublet_config::CustomResource;
use sublet_plan::{CustomKind, Settings};

pub fn settings_of(pair: &sublet_config::Pair, super_: &sublet_config::Super) -> Settings {
    let custom = pair.kinds.custom.iter().map(|config| CustomKind {
        name: name_of(config),
        resource: Resource::custom(&super_.name, &config.group, &config.kind),
        config: config.clone(),
    });
    Settings::of(pair, super_, custom.collect())
}

/// Each name is allocated once, however often the config is read.
fn name_of(config: &CustomResource) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    let name = config.name();
    let name = names.get(name.as_str()).copied().unwrap_or_else(|| name.leak());
    names.insert(name);
    name
}
