//! PodDisruptionBudgets. Super cannot scale a tenant's controllers, so it only honours a whole
//! `minAvailable`.

use std::time::Duration;

use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use serde_json::Value;

use crate::{
    Decision, Kind, Step, SyncContext, Withdrawal,
    guards::selectors,
    json::{at, set, take, visit},
    kinds::drain,
    lifecycle,
};

/// A pod that is being replaced is missing from the count for a moment.
const SETTLES_WITHIN: Duration = Duration::from_secs(15);

pub(super) const KIND: Kind = Kind {
    short_name: "pdb",
    withdrawal: Withdrawal {
        follows_super: false,
        goes_alone: Some(&["spec", "minAvailable"]),
        ..Withdrawal::by(|context, copy| {
            if context.settings.bounds_budgets() {
                drain::leave_out_overdue(copy);
            }
            Ok(())
        })
    },
    decide,
    ..Kind::plain::<PodDisruptionBudget>()
};

/// A number of pods in its status, once the tenant's own controller has counted any.
fn counted(budget: &Value, field: &str) -> Option<i64> {
    let is_current = budget["status"]["observedGeneration"] == budget["metadata"]["generation"];
    budget["status"][field].as_i64().filter(|pods| is_current && *pods > 0)
}

fn is_whole(budget: &Value) -> bool {
    budget["spec"]["maxUnavailable"].is_null() && !budget["spec"]["minAvailable"].is_string()
}

/// The tenant's own controller works the number out. While it has not, a budget allows nothing,
/// here as there.
fn min_available(budget: &Value) -> Value {
    match counted(budget, "expectedPods") {
        _ if is_whole(budget) => budget["spec"]["minAvailable"].clone(),
        Some(_) => budget["status"]["desiredHealthy"].clone(),
        None => i32::MAX.into(),
    }
}

/// The minimum that lets one pod go, for a budget that would let none go even if all were healthy.
fn lowered(budget: &Value) -> Option<i64> {
    // No pod is expected where none has a controller.
    counted(budget, "expectedPods")
        .or_else(|| counted(budget, "currentHealthy"))
        .filter(|pods| min_available(budget).as_i64() >= Some(*pods))
        .map(|pods| pods - 1)
}

fn decide(context: &SyncContext<'_>) -> Decision {
    let budget = context.original.map_or(&Value::Null, |original| &original.json);
    let is_bounded = context.settings.bounds_budgets();
    let lowered = if is_bounded { lowered(budget) } else { None };
    let sent = context.copy.and_then(|copy| copy.json["spec"]["minAvailable"].as_i64());
    let is_unsettled = lowered.is_some()
        && is_whole(budget)
        && sent > lowered
        && context.circumstances.waited < SETTLES_WITHIN;
    let minimum = match lowered {
        _ if is_unsettled => sent.into(),
        Some(lowered) => lowered.into(),
        None => min_available(budget),
    };
    let mut decision = lifecycle::plain(context, |_| {
        let mut content = lifecycle::content_of(budget);
        let spec = at(&mut content, &["spec"]);
        take(spec, "maxUnavailable");
        set(spec, "minAvailable", minimum);
        visit(spec, "selector", &mut |selector| selectors::follow_pods(selector, context.settings));
        if is_bounded {
            drain::leave_out_overdue(&mut content);
        }
        content
    });
    if is_unsettled {
        let wait = Step::wait("the count of its pods to settle").unreported();
        decision.steps.push(wait.at_most(SETTLES_WITHIN).apart(1));
    } else if lowered.is_some() {
        decision.withheld.push(
            "the power to block a drain, so one pod at a time can be evicted; the pair's setting \
             allow.blockingBudgets would allow that"
                .into(),
        );
    }
    decision
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_budget_over_pods_with_no_controller_is_lowered_too() {
        let status = json!({"observedGeneration": 1, "expectedPods": 0, "currentHealthy": 2});
        let spec = json!({"maxUnavailable": 0});
        let budget = json!({"metadata": {"generation": 1}, "spec": spec, "status": status});
        assert_eq!(lowered(&budget), Some(1));
    }

    #[test]
    fn every_form_of_budget_becomes_a_whole_minimum() {
        for (spec, observed, expected_pods, minimum) in [
            (json!({"minAvailable": 2}), 1, 5, 2),
            (json!({"minAvailable": "80%"}), 2, 5, 4),
            (json!({"maxUnavailable": 1}), 2, 5, 4),
            (json!({"maxUnavailable": 1}), 1, 5, i32::MAX),
            (json!({"maxUnavailable": 1}), 2, 0, i32::MAX),
        ] {
            let status = json!({"observedGeneration": observed, "expectedPods": expected_pods, "desiredHealthy": 4});
            assert_eq!(
                min_available(
                    &json!({"metadata": {"generation": 2}, "spec": spec, "status": status})
                ),
                minimum
            );
        }
    }
}
