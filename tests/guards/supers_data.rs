//! Secrets and ConfigMaps that super's operator keeps in a namespace's copy.

use super::*;

fn space_with_secret() -> Space {
    let space = space();
    let secret = json!({"metadata": {"name": "ops"}, "stringData": {"key": "value"}});
    eventually("the namespace", || space.super_.create(&space.down("secrets"), &secret));
    space
}

fn is_held(space: &Space, name: &str) -> Result<()> {
    let said = json!(space.events(name, "SyncWaiting")?).to_string();
    ensure!(said.contains("a Secret or ConfigMap of its own"), "{said}");
    Ok(())
}

#[test]
fn an_ephemeral_container_that_names_one_is_held_back_and_no_other_is() {
    let space = space_with_secret();
    space.run(pod("web", json!({})));
    for (name, secret) in [("reader", "ops"), ("harmless", "absent")] {
        let source = json!({"secretRef": {"name": secret, "optional": true}});
        let container = json!({"name": name, "image": "debug", "envFrom": [source]});
        space.edit(
            "pods/web/ephemeralcontainers",
            json!({"spec": {"ephemeralContainers": [container]}}),
        );
    }
    settles("only the other", || {
        let added = space.copy_now("pods/web")?["spec"]["ephemeralContainers"].take();
        let names: Vec<_> = elements(&added).iter().map(|it| &it["name"]).collect();
        same(&names, &["harmless"])?;
        is_held(&space, "web")
    });
}

#[test]
fn an_account_does_not_get_one_as_a_pull_secret() {
    let space = space_with_secret();
    space.create("serviceaccounts", json!({"metadata": {"name": "puller"}}));
    space.copy("serviceaccounts/puller");
    space.edit("serviceaccounts/puller", json!({"imagePullSecrets": [{"name": "ops"}]}));
    settles("the edit to be held back", || {
        same(&space.copy_now("serviceaccounts/puller")?["imagePullSecrets"], &Value::Null)?;
        is_held(&space, "puller")
    });
}
