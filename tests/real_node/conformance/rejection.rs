//! A pod that names a node which cannot take it.

use super::sides::{Side, all_at_once};
use crate::real_node::*;

#[test]
fn a_stateful_sets_pod_fails_while_its_host_port_is_taken_and_is_then_made_again() {
    let sides = [(Side::SchedulingTenant, 21017), (Side::PlainSuper, 21018)];
    all_at_once(sides.map(|run| (format!("{:?}", run.0), run)), |(side, port)| {
        side.run("rejection", |home| {
            let mut app = container("app", "sleep 9999");
            app["ports"] = json!([{"containerPort": 80, "hostPort": port}]);
            let spec = json!({"nodeName": stock::NODE, "containers": [app]});
            home.space.create("pods", pod("holder", spec.clone()));
            eventually("the holder", || home.space.is_ready("holder"));

            let seen = record(&home.plane.api, &home.space.up("pods"));
            home.deploy("statefulsets", "db", json!({"template": {"spec": pod("", spec)["spec"]}}));
            let is_rejected = |pod: &Value| {
                pod["status"]["phase"] == "Failed" && pod["status"]["reason"] == "NodePorts"
            };
            eventually("its failure", || {
                same(&seen.lock().unwrap().iter().any(is_rejected), &true)
            });
            let at_once = json!({"gracePeriodSeconds": 1});
            home.plane.api.delete_with(&home.space.up("pods/holder"), &at_once).unwrap();
            settles("its successor", || home.space.is_ready("db-0"));
        });
    });
}
