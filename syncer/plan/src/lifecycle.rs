//! The life of a copy, written once for every kind: whose it is (rule 1), when it may be deleted
//! (rules 3 and 5), and that a terminating one is left alone (rule 4).

use std::borrow::Cow;

use serde_json::Value;
use sublet_cluster::{Key, Verb};

use crate::{
    AbsenceQuery, Action, Decision, Decoded, Finding, Item, Side, Step, SyncContext,
    json::{at, entries, items, take, text},
    marks, merge,
    resources::NAMESPACES,
};

/// How an original and the object under its copy's name relate.
#[derive(Clone, Copy)]
pub(crate) enum Stage<'a> {
    /// Neither exists, or only something that is not this pair's.
    Nothing,
    /// Something that is not this pair's is in the way.
    Blocked,
    Missing(&'a Decoded),
    /// The copy was made from an original of this UID, which the caches no longer show.
    Stale {
        copy: &'a Decoded,
        uid: &'a str,
    },
    /// The copy is this original's. It may be terminating.
    Matched {
        original: &'a Decoded,
        copy: &'a Decoded,
    },
}

/// What has the copy's name, if that is the pair's reservation. It counts as no copy, and becomes one
/// by [`create`].
pub(crate) fn reservation<'a>(context: &SyncContext<'a>) -> Option<&'a Decoded> {
    let is_own = |object: &Decoded| context.namespace_copy.and(context.owns(object)).is_some();
    context.copy.filter(|object| object.summary.is_reservation && is_own(object))
}

pub(crate) fn stage<'a>(context: &SyncContext<'a>) -> Stage<'a> {
    let (Some(copy), None) = (context.copy, reservation(context)) else {
        return context.original.map_or(Stage::Nothing, Stage::Missing);
    };
    let in_own_namespace = context.namespace().is_empty() || context.namespace_copy.is_some();
    let marks =
        if in_own_namespace { context.settings.owns(copy, context.item.home()) } else { None };
    match (marks, context.original) {
        (None, None) => Stage::Nothing,
        (None, Some(_)) => Stage::Blocked,
        (Some(marks), Some(original)) if marks.uid == original.uid => {
            Stage::Matched { original, copy }
        }
        (Some(marks), _) => Stage::Stale { copy, uid: &marks.uid },
    }
}

/// The wait that comes before any create, until the namespace's copy can take objects.
///
/// A copy that still has a predecessor's marks cannot: it may be about to be deleted, with all that
/// is in it.
pub(crate) fn namespace_wait(context: &SyncContext<'_>) -> Option<Step> {
    let name = context.namespace();
    if name.is_empty() {
        return None;
    }
    let original = context.view.object(Side::Tenant, &NAMESPACES, &Key::global(name));
    let copy = context.view.object(Side::Super, &NAMESPACES, &context.settings.namespace_key(name));
    let is_ready = original.zip(copy).is_some_and(|(original, copy)| {
        context.namespace_copy.is_some() && context.is_live_copy(&copy, &original)
    });
    (!is_ready).then(|| Step::wait_for(Item::new("Namespace", "", name)).found(Finding::Missing))
}

pub(crate) fn blocked(context: &SyncContext<'_>) -> Step {
    let kind = &context.resource.kind;
    namespace_wait(context).unwrap_or_else(|| {
        Step::refuse(format!(
            "a {kind} that is not this tenant's has the copy's name in the super cluster"
        ))
    })
}

/// The wait for a terminating copy, whose DELETED event ends it.
pub(crate) fn wait_until_gone(copy: &Decoded) -> Step {
    let finalizers: Vec<_> = items(&copy.json["metadata"]["finalizers"]).iter().map(text).collect();
    let held_by = if finalizers.is_empty() {
        String::new()
    } else {
        format!(" (finalizers: {})", finalizers.join(", "))
    };
    Step::wait(format!("its copy in the super cluster to finish terminating{held_by}"))
}

/// Deals with a [`Stage::Stale`] copy: `remove` is asked only once its original is proven gone.
pub(crate) fn retire(
    context: &SyncContext<'_>,
    copy: &Decoded,
    uid: &str,
    remove: impl FnOnce(&str) -> Step,
) -> Step {
    let (finding, why) = match context.original {
        Some(_) => (Finding::UidMismatch, "its original was replaced by one with another UID"),
        None => (Finding::Orphan, "its original is gone"),
    };
    if copy.terminating {
        wait_until_gone(copy)
    } else if context.original_gone(uid).is_some() {
        remove(why).found(finding)
    } else {
        Step::confirm(AbsenceQuery::Original(uid.into())).found(finding)
    }
}

/// Like [`retire`], but the copy stays (rule 7).
pub(crate) fn hold(context: &SyncContext<'_>, copy: &Decoded, uid: &str, why: &str) -> Step {
    let held = retire(context, copy, uid, |_| {
        let target = context.settings.command_target(context.item);
        let message = format!(
            "its copy is held, as {why}. An operator ends that with `sublet adopt {target}`, \
             or deletes it with `sublet purge {target}`"
        );
        Step::new(Action::Hold, message)
    });
    if copy.terminating { held } else { held.found(Finding::Held) }
}

/// All of an original that goes down unless its kind says otherwise.
pub fn content_of(original: &Value) -> Value {
    let fields =
        entries(original).filter(|(name, _)| !matches!(name.as_str(), "metadata" | "status"));
    let fields = fields.map(|(name, value)| (name.clone(), value.clone()));
    Value::Object(fields.chain([("metadata".into(), marks::metadata_of(original))]).collect())
}

/// Marks `content` as the copy of `original`, with the record of what is being sent.
pub(crate) fn marked(context: &SyncContext<'_>, original: &Decoded, mut content: Value) -> Value {
    marks::stamp(&mut content, context.key(), context.item.home(), &original.uid);
    merge::record(&mut content);
    // After the record, as no guard is to take these for the tenant's.
    marks::prevent_pruning(&mut content);
    content
}

pub(crate) fn create(context: &SyncContext<'_>, original: &Decoded, mut body: Value) -> Step {
    if let Some(wait) = namespace_wait(context) {
        return wait;
    }
    marks::annotate(&mut body, marks::VERSION, original.version.to_string());
    if let Some(reservation) = reservation(context) {
        let mut patch = merge::patch(&body, &reservation.json).unwrap_or_default();
        for key in [marks::RESERVED_FOR, marks::RESERVED_AT] {
            marks::annotate(&mut patch, key, Value::Null);
        }
        let why = "its reservation becomes its copy";
        let step = Step::patch(Side::Super, context.resource, reservation, None, patch, why);
        return step.found(Finding::Missing);
    }
    Step::write(
        Side::Super,
        context.resource,
        context.copy_key,
        Verb::Create(body),
        "it has no copy",
    )
    .found(Finding::Missing)
}

pub(crate) fn update(
    context: &SyncContext<'_>,
    original: &Decoded,
    copy: &Decoded,
    mut patch: Value,
) -> Step {
    marks::annotate(&mut patch, marks::VERSION, original.version.to_string());
    Step::patch(
        Side::Super,
        context.resource,
        copy,
        None,
        patch,
        "the copy differs from its original",
    )
}

/// Gives a stale copy to the original that has taken its predecessor's place.
pub(crate) fn hand_over(
    context: &SyncContext<'_>,
    successor: &Decoded,
    copy: &Decoded,
    content: Value,
) -> Step {
    let patch = merge::patch(&marked(context, successor, content), &copy.json);
    update(context, successor, copy, patch.unwrap_or_default()).found(Finding::UidMismatch)
}

/// `sublet adopt` may have given the copy to another original, and the cache not show that yet.
pub(crate) fn delete_copy(context: &SyncContext<'_>, copy: &Decoded, why: &str) -> Step {
    Step::delete_unchanged(Side::Super, context.resource, copy, why)
}

pub fn without_version(patch: &Value) -> Cow<'_, Value> {
    let mut patch = Cow::Borrowed(patch);
    if marks::annotation(&patch, marks::VERSION).is_some() {
        take(at(patch.to_mut(), &["metadata", "annotations"]), marks::VERSION);
    }
    patch
}

/// The life of a copy whose original, for as long as it is as it is, should have none.
pub(crate) fn unwanted(context: &SyncContext<'_>, why: &str) -> Decision {
    match stage(context) {
        Stage::Stale { copy, uid } => {
            retire(context, copy, uid, |why| delete_copy(context, copy, why)).into()
        }
        Stage::Matched { copy, .. } if !copy.terminating => {
            delete_copy(context, copy, why).found(Finding::Orphan).into()
        }
        _ => Decision::default(),
    }
}

/// What happens instead of a write if the original fails `check`. Its copy stays as it is, unless
/// that fails too.
pub(crate) fn refusal(
    context: &SyncContext<'_>,
    check: impl Fn(&Value) -> Result<(), String>,
) -> Option<Step> {
    match stage(context) {
        Stage::Missing(original) => check(&original.json).err().map(Step::refuse),
        Stage::Matched { original, copy } if !copy.terminating => {
            let why = check(&original.json).err()?;
            let step = if check(&copy.json).is_ok() {
                Step::refuse(why)
            } else {
                delete_copy(context, copy, &why)
            };
            Some(step.found(Finding::Drift))
        }
        _ => None,
    }
}

/// The whole life of a kind whose copy is only ever `content`.
pub(crate) fn plain(
    context: &SyncContext<'_>,
    content: impl FnOnce(&Decoded) -> Value,
) -> Decision {
    plain_or_replaced(context, content, |_, _| false)
}

/// Likewise, but the copy is replaced if `is_frozen` says of it and a patch that it cannot take
/// that.
pub(crate) fn plain_or_replaced(
    context: &SyncContext<'_>,
    content: impl FnOnce(&Decoded) -> Value,
    is_frozen: impl FnOnce(&Value, &Value) -> bool,
) -> Decision {
    match stage(context) {
        Stage::Nothing => Decision::default(),
        Stage::Blocked => blocked(context).into(),
        Stage::Missing(original) => {
            create(context, original, marked(context, original, content(original))).into()
        }
        Stage::Stale { copy, uid } => {
            retire(context, copy, uid, |why| delete_copy(context, copy, why)).into()
        }
        Stage::Matched { copy, .. } if copy.terminating => wait_until_gone(copy).into(),
        Stage::Matched { original, copy } => {
            let wanted = marked(context, original, content(original));
            match merge::patch(&wanted, &copy.json) {
                Some(patch) if is_frozen(&copy.json, &patch) => {
                    let why =
                        "the copy differs from its original and is immutable, so it is replaced";
                    delete_copy(context, copy, why).into()
                }
                Some(patch) => update(context, original, copy, patch).into(),
                None => Decision::default(),
            }
        }
    }
}
