//! Rules 13 and 14: a copy is never wider than its original and the pair's settings allow, whatever
//! becomes of its updates.
//!
//! ```text
//! an original that may have no copy ─▶ refuse ─┐
//! an update that is refused ─────────▶ back_up ┼─▶ Withdrawal::narrow ─▶ a patch, or a delete
//! super's data and the config alone ─▶ decide ─┘
//! ```
//!
//! A narrowing patch holds nothing but what is taken back, and adds no mark, so ballast on a copy
//! does not stop it. A kind whose narrowing can grow has a [`LastResort`].

use serde_json::{Value, json};
use sublet_cluster::Verb;

use crate::{
    Action, Decision, Decoded, Direction, Finding, Side, Step, SyncContext,
    guards::keys,
    json::{at, diff},
    lifecycle::{self, Stage},
    merge,
};

/// Edits a copy's JSON, or says why the copy must go.
type Narrow = fn(&SyncContext<'_>, &mut Value) -> Result<(), String>;

/// What becomes of a copy that super refuses to narrow.
#[derive(Clone, Copy)]
pub(crate) enum LastResort {
    Report,
    /// Not for a kind that runs or holds data.
    Delete,
    /// A patch that takes away all that the copy allows.
    Patch(fn() -> Value),
}

/// How a kind's copies give up what they may no longer have. Labels and annotations are seen to for
/// every kind.
#[derive(Clone, Copy)]
pub struct Withdrawal {
    /// Cuts a copy down to what the settings allow, and to its original if the context has one.
    ///
    /// It must only narrow, and leave alone any copy that is up to date.
    pub(crate) narrow: Option<Narrow>,
    /// Withdrawals that are no patch of the copy. The context has no original, and perhaps no copy.
    pub(crate) besides: fn(&SyncContext<'_>) -> Decision,
    pub(crate) last_resort: LastResort,
    /// A field that says whom the copy lets in or holds back. If an update is refused, its change
    /// to this is sent alone.
    pub(crate) goes_alone: Option<&'static [&'static str; 2]>,
    /// What a copy may have depends on more than the settings, so each change is looked at.
    pub follows_super: bool,
}

impl Withdrawal {
    pub(crate) const OF_KEYS: Self = Self {
        narrow: None,
        besides: |_| Decision::default(),
        last_resort: LastResort::Report,
        goes_alone: None,
        follows_super: false,
    };

    pub(crate) const fn by(narrow: Narrow) -> Self {
        Self { narrow: Some(narrow), follows_super: true, ..Self::OF_KEYS }
    }

    pub(crate) const fn removable(self) -> Self {
        Self { last_resort: LastResort::Delete, ..self }
    }

    /// The write that narrows a copy, if it is too wide.
    fn step(&self, context: &SyncContext<'_>, copy: &Decoded) -> Option<Step> {
        // A Secret may be large, and only its keys are in question.
        let before = match self.narrow {
            Some(_) => &copy.json,
            None => &json!({"metadata": copy.json["metadata"]}),
        };
        let mut after = before.clone();
        let original = context.original.map(|original| &original.json);
        let narrowed =
            self.narrow.map_or(Ok(()), |narrow| narrow(context, &mut after)).and_then(|()| {
                keys::take_back(context.item.kind, &mut after, original, context.settings)
            });
        if let Err(why) = narrowed {
            return Some(lifecycle::delete_copy(context, copy, &why));
        }
        let why = "it has more than the pair's settings allow";
        let patch = diff(before, &after)?;
        let patch_with = |patch| Step::patch(Side::Super, context.resource, copy, None, patch, why);
        let mut step = patch_with(patch);
        match self.last_resort {
            LastResort::Report => {}
            LastResort::Delete => back_with(&mut step, lifecycle::delete_copy(context, copy, why)),
            LastResort::Patch(patch) => back_with(&mut step, patch_with(patch())),
        }
        Some(step)
    }

    /// The withdrawals that are due, by super's data and the config alone.
    pub(crate) fn decide(&self, context: &SyncContext<'_>) -> Decision {
        let mut decision = (self.besides)(context);
        if let Stage::Stale { copy, .. } = lifecycle::stage(context)
            && !copy.terminating
        {
            decision.steps.extend(self.step(context, copy));
        }
        decision
    }

    /// Sees that a copy is narrowed even if its update is refused, by super or by Sublet.
    pub(crate) fn back_up(&self, context: &SyncContext<'_>, decision: &mut Decision) {
        let Stage::Matched { copy, .. } = lifecycle::stage(context) else { return };
        let is_update = |step: &&mut Step| match &step.action {
            Action::Refuse => true,
            Action::Write { side: Side::Super, write, .. } => {
                matches!(write.verb, Verb::Patch { subresource: None, .. })
            }
            _ => false,
        };
        let Some(update) = decision.steps.iter_mut().find(is_update) else { return };
        let alone = self.patches_alone(context, copy, update);
        match self.step(context, copy) {
            Some(narrowing) if matches!(update.action, Action::Refuse) => {
                *update = Step { why: std::mem::take(&mut update.why), ..narrowing };
            }
            Some(narrowing) => back_with(update, narrowing),
            None => {}
        }
        for patch in alone {
            back_with(update, Step::patch(Side::Super, context.resource, copy, None, patch, ""));
        }
    }

    /// What `update` changes in [`Self::goes_alone`]; and the same again, with room made for its
    /// record.
    fn patches_alone(
        &self,
        context: &SyncContext<'_>,
        copy: &Decoded,
        update: &Step,
    ) -> Vec<Value> {
        let (Some(path), Action::Write { write, .. }) = (self.goes_alone, &update.action) else {
            return Vec::new();
        };
        let Verb::Patch { patch, .. } = &write.verb else { return Vec::new() };
        let Some(alone) = merge::part_of(patch, *path, &copy.json) else { return Vec::new() };
        let mut roomier = alone.clone();
        for key in keys::dispensable_annotations(context.item.kind, &copy.json, context.settings) {
            *at(&mut roomier, &["metadata", "annotations", &key]) = Value::Null;
        }
        let mut patches = vec![alone, roomier];
        patches.dedup();
        patches
    }
}

/// Has the writes of `narrowing` tried if that of `step` is refused.
fn back_with(step: &mut Step, narrowing: Step) {
    if let Action::Write { narrowings, .. } = &mut step.action
        && let Action::Write { write, narrowings: further, .. } = narrowing.action
    {
        narrowings.extend([*write].into_iter().chain(further));
    }
}

/// What becomes of a decision about an original that may have no copy, for the reason `why`.
pub(crate) fn refuse(context: &SyncContext<'_>, decision: Decision, why: &str) -> Decision {
    let wants_copy = |step: &Step| step.direction == Direction::Down && !step.is_delete();
    let wants_copy = decision.steps.iter().any(wants_copy);
    match lifecycle::stage(context) {
        Stage::Missing(_) if wants_copy => Step::refuse(why).into(),
        Stage::Matched { copy, .. } if !copy.terminating => {
            lifecycle::delete_copy(context, copy, why).found(Finding::Drift).into()
        }
        _ => decision,
    }
}

/// No container starts beside a copy that has more than it may.
pub(crate) fn wait_for(context: &SyncContext<'_>) -> Option<Step> {
    let item = context.view.refused_withdrawal(context.copy_key.namespace())?;
    Some(Step::wait(format!(
        "the super cluster to let Sublet take back what {} {:?} may no longer have",
        item.kind,
        item.key.name()
    )))
}
