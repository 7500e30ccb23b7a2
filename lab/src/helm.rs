//! Helm, and the charts in `deploy/charts`. It sees none of the user's settings, and no cluster but
//! the one given.

use std::{path::PathBuf, process::Command};

use anyhow::Result;
use serde_json::Value;

use crate::{Plane, Sandbox, checkout, command::output_of, program};

pub struct Helm {
    kubeconfig: PathBuf,
    namespace: String,
    sandbox: Sandbox,
}

impl Helm {
    pub fn offline(namespace: &str) -> Result<Self> {
        let sandbox = Sandbox::new()?;
        Ok(Self {
            kubeconfig: sandbox.write("kubeconfig", "")?,
            namespace: namespace.into(),
            sandbox,
        })
    }

    /// As the plane's administrator.
    pub fn on(plane: &Plane, namespace: &str) -> Result<Self> {
        Ok(Self { kubeconfig: plane.admin_kubeconfig(), ..Self::offline(namespace)? })
    }

    /// Runs it in `deploy/charts`, and returns what it printed.
    pub fn run(&self, args: &[&str]) -> Result<String> {
        let mut helm = Command::new(program("helm")?);
        helm.env_clear().env("HOME", self.sandbox.path("")).env("KUBECONFIG", &self.kubeconfig);
        output_of(
            helm.current_dir(checkout::path("deploy/charts"))
                .args(["--namespace", &self.namespace])
                .args(args),
        )
    }

    /// Installs or upgrades a release, and does not wait for its pods.
    pub fn install(&self, release: &str, chart: &str, values: &Value) -> Result<String> {
        self.with_values(&["upgrade", "--install", "--create-namespace", release, chart], values)
    }

    /// The objects that a release would have.
    pub fn render(&self, release: &str, chart: &str, values: &Value) -> Result<Vec<Value>> {
        Ok(serde_saphyr::from_multiple(&self.with_values(&["template", release, chart], values)?)?)
    }

    /// As a tool that only renders charts does it. `flags` are kubectl's.
    pub fn apply(
        &self,
        release: &str,
        chart: &str,
        values: &Value,
        flags: &[&str],
    ) -> Result<String> {
        self.apply_text(&self.with_values(&["template", release, chart], values)?, flags)
    }

    pub fn apply_text(&self, manifest: &str, flags: &[&str]) -> Result<String> {
        let file = self.sandbox.write("rendered.yaml", manifest)?;
        let mut kubectl = Command::new(program("kubectl")?);
        kubectl.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.sandbox.path("cache"));
        output_of(kubectl.args(["apply", "--filename"]).arg(file).args(flags))
    }

    fn with_values(&self, args: &[&str], values: &Value) -> Result<String> {
        let file = self
            .sandbox
            .write(&format!("values-{:08x}.json", fastrand::u32(..)), values.to_string())?;
        self.run(&[args, &[&format!("--values={}", file.display())]].concat())
    }
}
