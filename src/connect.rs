//! `sublet connect`. Only the kubeconfig goes to standard output.

use std::io::{Write, stdout};

use anyhow::Result;
use sublet_fleet::{Route, configured_pair};

use crate::{
    cli::{ConnectArgs, bad_usage},
    config::load,
    sleep::wake_first,
};

pub(crate) async fn connect(args: ConnectArgs) -> Result<bool> {
    let config = load(&args.file).await?;
    let Some(pair) = configured_pair(&config, &args.pair) else {
        bad_usage(&format!(
            "{} has no pair {:?}, and discovers none",
            config.path().display(),
            args.pair
        ))
    };
    wake_first(&config, pair).await;
    let mut route = Route::to(pair, args.server.as_ref());
    route.server_name = args.tls_server_name.or(route.server_name);
    let connection = sublet_fleet::connect(pair, args.account, args.ttl, &route).await?;
    stdout().write_all(connection.kubeconfig.as_bytes())?;
    eprintln!("The token expires at {}.", connection.expires);
    if let Some(command) = &route.port_forward {
        eprintln!(
            "The tenant has no outside address. Keep this running against super:\n  {command}"
        );
    }
    if let Some(reason) = sublet_fleet::reason_to_hold(&config, pair).await {
        eprintln!("warning: the pair is held, and no pod of its starts: {reason}");
    }
    Ok(true)
}
