//! `sublet door`: the door, its config and its routes.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use sublet_config::{Config, Super};
use sublet_door::Server;
use sublet_fleet::{Fleet, Replica};

use crate::{
    cli::{ServerArgs, bad_usage},
    http, routes,
    signals::stop_signal,
};

pub(crate) async fn serve(args: ServerArgs) -> Result<bool> {
    let config = Config::load(&args.file.config)?;
    let file = args.file.config.display();
    let super_ = choose(&config, args.super_name.as_deref())
        .unwrap_or_else(|problem| bad_usage(&format!("{file} {problem}")));
    let Some(address) = config.door.listen else {
        bad_usage(&format!("{file} has no `door`; expected one like {{listen: 0.0.0.0:6443}}"))
    };
    let stop = stop_signal()?;
    let listener = http::bind(args.listen.unwrap_or(config.listen))
        .context("its routes need an address of their own; give one with --listen")?;
    let server = Server::bind(&config, super_, address).map_err(|(address, error)| {
        anyhow!(error).context(format!("cannot listen on {address}"))
    })?;
    let server = Arc::new(server);
    let version = env!("CARGO_PKG_VERSION");
    tracing::info!(version, listen = %listener.address(), door = %server.address(), "started");
    let routes = routes::of_server(server.clone(), Server::is_ready, Server::metrics);
    tokio::spawn(http::serve(listener, routes));
    let sources = Fleet::new(config, Replica { identity: "door".into(), address: None });
    let following =
        sources.follow_only(|config, is_complete| server.follow_config(config, is_complete));
    tokio::select! {
        never = following => match never {},
        () = server.run(stop) => {}
    }
    tracing::info!("stopped");
    Ok(true)
}

fn choose<'a>(config: &'a Config, name: Option<&str>) -> Result<&'a Super, String> {
    match (&config.supers[..], name) {
        ([only], None) => Ok(only),
        (_, None) => Err("has several supers; choose one with --super".into()),
        (supers, Some(name)) => {
            supers.iter().find(|it| it.name == name).ok_or_else(|| format!("has no super {name:?}"))
        }
    }
}
