//! Operating a fleet: tenants that come and go, replicas, answers, and moving in.

mod answers;
mod moving_in;
mod replicas;
mod sources;

use sublet_lab::Sublet;

use crate::harness::*;

fn status(sublet: &Sublet) -> Result<Value> {
    Ok(serde_json::from_str(&sublet.get("/status")?)?)
}

/// `name state` for each pair.
fn states(sublet: &Sublet) -> Result<Vec<String>> {
    Ok(elements(&status(sublet)?["pairs"])
        .iter()
        .map(|pair| format!("{} {}", pair["pair"], pair["state"]).replace('"', ""))
        .collect())
}
