//! What Kubernetes' conformance tests ask of a cluster with nodes, re-enacted in other words.
//!
//! Every story runs in a tenant and in plain super, with the same steps and the same expected
//! results. If it fails in the tenant alone, Sublet differs from a cluster. If it fails in plain
//! super, the story is wrong.
//!
//! Most stories are data: each file in `stories` is one test, and is read when that runs. [`step`]
//! has their words. A story in Rust calls [`sides::in_tenant_and_super`].

mod bursts;
mod pattern;
mod rejection;
mod sides;
mod step;
mod story;

use self::story::re_enact;

#[test]
fn webhooks_and_an_aggregated_api_are_served_by_pods() {
    re_enact("extensions");
}

#[test]
fn owners_and_namespaces_take_their_pods_with_them() {
    re_enact("deletion");
}

#[test]
fn jobs_and_cron_jobs_end_as_their_policies_say() {
    re_enact("jobs");
}

#[test]
fn deployments_and_replica_sets_roll_scale_and_adopt() {
    re_enact("replicas");
}

#[test]
fn stateful_sets_daemon_sets_and_budgets_keep_their_order() {
    re_enact("sets");
}

#[test]
fn kubectl_runs_and_edits_an_application() {
    re_enact("kubectl");
}

#[test]
fn names_resolve() {
    re_enact("dns");
}

#[test]
fn services_carry_traffic_at_the_addresses_that_they_show() {
    re_enact("services");
}

#[test]
fn endpoints_follow_pods_or_are_written_by_hand() {
    re_enact("endpoints");
}

#[test]
fn containers_get_their_commands_variables_and_users() {
    re_enact("containers");
}

#[test]
fn pods_start_change_and_end() {
    re_enact("pods");
}

#[test]
fn probes_and_hooks_run() {
    re_enact("probes");
}

#[test]
fn volumes_have_their_files_and_modes_and_follow_edits() {
    re_enact("volumes");
}

#[test]
fn what_reaches_the_node_is_refused_unless_the_pair_is_privileged() {
    re_enact("privileged");
}

#[test]
fn a_deleted_pod_that_is_held_shows_how_it_ended() {
    re_enact("statuses");
}
