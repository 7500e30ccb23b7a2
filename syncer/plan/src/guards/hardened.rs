//! What `hardened` does to a pod, besides its keys and tolerations.

use serde_json::Value;

use crate::{
    Settings,
    json::{items, select, set, visit},
};

/// In seconds.
const LONGEST_GRACE: i64 = 3600;
const GRACE: &str = "terminationGracePeriodSeconds";
/// Each may have a grace period of its own.
const PROBES: [&str; 4] = [
    "initContainers.*.livenessProbe",
    "initContainers.*.startupProbe",
    "containers.*.livenessProbe",
    "containers.*.startupProbe",
];
/// A hook may not sleep for longer than the grace period.
const SLEEPS: [&str; 2] =
    ["initContainers.*.lifecycle.*.sleep.seconds", "containers.*.lifecycle.*.sleep.seconds"];
/// The path of each thing that has an image, and its field with the pull policy.
const PULLS: [(&str, &str); 4] = [
    ("initContainers.*", "imagePullPolicy"),
    ("containers.*", "imagePullPolicy"),
    ("ephemeralContainers.*", "imagePullPolicy"),
    ("volumes.*.image", "pullPolicy"),
];

/// The most seconds that a pod may take to stop.
pub(crate) fn longest_grace(settings: &Settings) -> i64 {
    if settings.hardened && !settings.allow.long_grace_periods { LONGEST_GRACE } else { i64::MAX }
}

/// Otherwise a pod could run another tenant's private image, which its node has already.
fn always_pulls(settings: &Settings) -> bool {
    settings.hardened && !settings.allow.cached_images
}

fn has_long_grace(spec: &Value, settings: &Settings) -> bool {
    spec[GRACE].as_f64().is_some_and(|_| {
        spec[GRACE].as_i64().unwrap_or(i64::MAX).saturating_abs() > longest_grace(settings)
    })
}

fn never_pulls(spec: &Value) -> bool {
    PULLS.iter().any(|(path, field)| select(spec, path).iter().any(|it| it[field] == "Never"))
}

pub(crate) fn apply(spec: &mut Value, settings: &Settings) {
    let mut shorten = |holder: &mut Value| {
        if has_long_grace(holder, settings) {
            set(holder, GRACE, LONGEST_GRACE);
        }
    };
    if settings.hardened {
        shorten(spec);
        for probes in PROBES {
            visit(spec, probes, &mut shorten);
        }
        for sleeps in SLEEPS {
            visit(spec, sleeps, &mut |seconds| {
                if seconds.as_i64() > Some(longest_grace(settings)) {
                    *seconds = LONGEST_GRACE.into();
                }
            });
        }
    }
    if always_pulls(settings) {
        for (path, field) in PULLS {
            visit(spec, path, &mut |holder| set(holder, field, "Always"));
        }
    }
}

/// A copy's pull policy cannot change, so one from before the pair was hardened gets no new image.
pub(crate) fn check_images(
    spec: &Value,
    edited: &Value,
    settings: &Settings,
) -> Result<(), String> {
    let mut pairs = ["initContainers", "containers"]
        .into_iter()
        .flat_map(|list| items(&spec[list]).iter().zip(items(&edited[list])));
    let is_cached = |(old, new): (&Value, &Value)| {
        old["image"] != new["image"] && old["imagePullPolicy"] != "Always"
    };
    if always_pulls(settings) && pairs.any(is_cached) {
        return Err("its copy does not always pull, so a new image takes a new pod; the pair's \
                    setting allow.cachedImages would allow it"
            .into());
    }
    Ok(())
}

/// What [`apply`] takes away. `IfNotPresent` is nearly every pod's default, and not worth a Warning.
pub(crate) fn withheld(spec: &Value, copy: Option<&Value>, settings: &Settings) -> Vec<String> {
    let mut withheld = Vec::new();
    if has_long_grace(spec, settings) && copy.is_none_or(|copy| copy[GRACE] != spec[GRACE]) {
        withheld.push(format!(
            "a grace period of over {LONGEST_GRACE} s; the pair's setting allow.longGracePeriods \
             would allow that"
        ));
    }
    if always_pulls(settings) && never_pulls(spec) && !copy.is_some_and(never_pulls) {
        withheld.push(
            "the pull policy Never, so its images are pulled; the pair's setting \
             allow.cachedImages would allow that"
                .into(),
        );
    }
    withheld
}
