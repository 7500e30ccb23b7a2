//! What is in `deploy/`, and the packages. `real_node::charts` runs the image and both charts.

mod backups;
mod charts;
mod keys;
mod monitoring;
mod policies;
mod shipping;
mod tenant_values;

use std::{fs, process::Command};

use sublet_lab::{checkout, output_of, program};

pub(crate) use self::keys::RELEASED_CHART;
use crate::harness::*;

fn read(file: &str) -> String {
    fs::read_to_string(checkout::path(file)).unwrap()
}

#[test]
fn the_workflow_the_scripts_and_the_charts_pass_their_linters() {
    let shellcheck = program("shellcheck").unwrap();
    let lint = |name: &str, args: &[&str]| {
        output_of(Command::new(program(name).unwrap()).current_dir(checkout::path("")).args(args))
            .unwrap();
    };
    lint("shellcheck", &[".ci/run"]);
    lint("shellcheck", &["--shell=sh", "--severity=warning", "lab/src/real_node/enclose.sh"]);
    lint("shellcheck", &["--shell=sh", "tests/real_node/differences/observe.sh"]);
    lint("actionlint", &["-shellcheck", shellcheck.to_str().unwrap(), ".github/workflows/ci.yaml"]);
    sublet_lab::Helm::offline("default")
        .unwrap()
        .run(&["lint", "--strict", "sublet", "tenant"])
        .unwrap();
}

#[test]
fn the_chart_and_the_builds_name_this_version_and_its_compiler() {
    let chart: Value = serde_saphyr::from_str(&read("deploy/charts/sublet/Chart.yaml")).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
    for file in ["Dockerfile", ".github/workflows/ci.yaml"] {
        assert!(
            read(file).contains(concat!(" rust:", env!("CARGO_PKG_RUST_VERSION"), "-")),
            "{file}"
        );
    }
}
