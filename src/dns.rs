//! `sublet dns`: the name server, and its routes.

use std::sync::Arc;

use anyhow::Result;
use sublet_config::{Config, Dns, Super};
use sublet_gateway::dns::Server;

use crate::{
    cli::{DnsArgs, bad_usage},
    http, routes,
    signals::stop_signal,
};

pub(crate) async fn serve(DnsArgs { server: args, super_domain }: DnsArgs) -> Result<bool> {
    let config = Config::load_supers(&args.file.config)?;
    let (super_, dns) = match choose(&config, args.super_name.as_deref()) {
        Ok(chosen) => chosen,
        Err(problem) => bad_usage(&format!("{} {problem}", args.file.config.display())),
    };
    let stop = stop_signal()?;
    let listener = http::bind(args.listen.unwrap_or(config.listen))?;
    let server = Arc::new(Server::bind(super_, dns, super_domain)?);
    let version = env!("CARGO_PKG_VERSION");
    tracing::info!(version, listen = %listener.address(), dns = %server.address(), "started");
    let routes = routes::of_server(server.clone(), Server::is_ready, Server::metrics);
    tokio::spawn(http::serve(listener, routes));
    tokio::select! {
        failure = server.run() => return Err(failure.into()),
        () = stop => {}
    }
    tracing::info!("stopped");
    Ok(true)
}

fn choose<'a>(config: &'a Config, name: Option<&str>) -> Result<(&'a Super, &'a Dns), String> {
    let named = config.supers.iter().filter(|super_| name.is_none_or(|name| name == super_.name));
    let mut serving = named.filter_map(|super_| Some((super_, super_.dns.as_ref()?)));
    match (serving.next(), serving.next(), name) {
        (Some(only), None, _) => Ok(only),
        (Some(_), Some(_), _) => {
            Err("has several supers with `dns`; choose one with --super".into())
        }
        (None, _, Some(name)) => Err(format!("has no super {name:?} with `dns`")),
        (None, _, None) => Err("has no super with `dns`".into()),
    }
}
