//! Follows the manual's steps for moving a volume, from objects that are as vCluster leaves them.

use std::{fs, process::Command};

use sublet_lab::{checkout, output_of, program};

use crate::harness::*;

/// The page's last block of commands, which uses the variables of the one before.
fn steps() -> String {
    let page = fs::read_to_string(checkout::path("docs/vcluster.md")).unwrap();
    page.rsplit("```sh\n").next().unwrap().split("```").next().unwrap().into()
}

#[test]
fn a_workload_moves_from_a_vcluster_with_its_volume() {
    let rig = Rig::start(Setup { direct: true, ..Setup::default() });
    let host = format!("vcluster-{}", rig.name);
    let old = Space {
        tenant: SUPER.plane.api.clone(),
        super_: SUPER.plane.api.clone(),
        name: host.clone(),
        copy_name: host.clone(),
    };
    old.tenant.create("/namespaces", &json!({"metadata": {"name": host}})).unwrap();
    let labels = json!({"app": "vcluster"});
    let template = json!({"metadata": {"labels": labels}, "spec": pod("", json!({}))["spec"]});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    old.create("apps:statefulsets", json!({"metadata": {"name": "old"}, "spec": spec}));
    let name = "data-x-shop-x-old";
    old.create(CLAIMS, claim(name, json!({})));
    let mut user = mounting("db-x-shop-x-old", name);
    user["metadata"]["labels"] = json!({"vcluster.loft.sh/managed-by": "old"});
    eventually("the default account", || old.original("serviceaccounts/default"));
    old.run(user);
    let volume = old.original(&pvc(name)).unwrap()["spec"]["volumeName"].take();
    let volume = format!("/persistentvolumes/{}", volume.as_str().unwrap());
    old.super_.merge(&volume, &json!({"metadata": {"annotations": {DATA: "data"}}})).unwrap();

    let mut workload = mounting("db", "data");
    workload["apiVersion"] = json!("v1");
    workload["kind"] = json!("Pod");
    rig.sandbox.write("shop.yaml", workload.to_string()).unwrap();
    let tools = format!(
        r#"set -e; kubectl() {{ "{}" "$@"; }}; sublet() {{ "{}" "$@" --config=sublet.yaml; }}"#,
        program("kubectl").unwrap().display(),
        env!("CARGO_BIN_EXE_sublet"),
    );
    let mut shell = Command::new("sh");
    shell.current_dir(rig.sandbox.path("")).env("KUBECONFIG", SUPER.plane.admin_kubeconfig());
    shell.envs([
        ("VCLUSTER", "old"),
        ("HOST_NS", &host),
        ("HOST_CLAIM", name),
        ("PAIR", &rig.name),
    ]);
    shell.envs([("NS", "shop"), ("CLAIM", "data")]).env("TENANT", rig.tenant.admin_kubeconfig());
    shell.env("KUBECACHEDIR", rig.sandbox.path("cache"));
    // A namespace gets its account a moment after it is made.
    let space = rig.space_named("shop");
    output_of(shell.args(["-c", &format!("{tools}\n{}", steps())])).unwrap();

    settles("the pod, on its old data", || space.is_ready("db").and(space.has_its_data("data")));
    assert_eq!(old.tenant.list(&old.up("pods")).unwrap().len(), 0);
}
