//! What meets an operator on real clusters: kubeconfigs, proxies, admission and other installers.

mod check;
mod connect;
mod kubeconfigs;
mod vcluster;

use crate::harness::*;

#[test]
fn an_argo_cd_in_super_is_told_to_leave_copies_with_its_label_alone() {
    let space = space();
    let labelled = |mut object: Value| {
        object["metadata"]["labels"] = json!({"app.kubernetes.io/instance": "monitoring"});
        object
    };
    space.create("pods", labelled(pod("web", json!({}))));
    space.create(CLAIMS, labelled(claim("data", json!({}))));
    space.config_map("late", "v");
    space.config_map("plain", "v");
    space.copy("configmaps/late");
    space.edit("configmaps/late", labelled(json!({})));
    let options = |object: &str| {
        let annotations = space.copy_now(object)?["metadata"]["annotations"].take();
        let of = |key| annotations[format!("argocd.argoproj.io/{key}-options")].clone();
        anyhow::Ok(json!([of("compare"), of("sync")]))
    };
    settles("the annotations", || {
        for object in ["pods/web", "persistentvolumeclaims/data", "configmaps/late"] {
            same(&options(object)?, &json!(["IgnoreExtraneous", "Prune=false,Delete=false"]))?;
        }
        same(&options("configmaps/plain")?, &json!([null, null]))
    });
}
