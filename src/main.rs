//! The `sublet` program: command line, HTTP routes and wiring.

#[cfg(target_arch = "x86_64")]
mod allocator;
mod cli;
mod commands;
mod config;
mod connect;
mod dns;
mod door;
mod http;
mod logging;
mod progress;
mod recovery;
mod report;
mod routes;
mod run;
mod signals;
mod sleep;
mod threads;
mod uninstalled;

use std::{io, process::ExitCode};

use clap::Parser;

fn main() -> ExitCode {
    let cli = cli::Cli::parse();
    logging::start(cli.log_format, cli.log_level);
    #[cfg(target_arch = "x86_64")]
    allocator::give_back_freed_memory();
    sublet_listener::raise_file_limit();
    commands::dispatch(cli.command).unwrap_or_else(|error| {
        // As after `| head`, which has all that it wants.
        let is_unread = error
            .downcast_ref()
            .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe);
        if !is_unread {
            eprintln!("error: {error:#}");
        }
        let is_bad_file =
            matches!(error.downcast_ref(), Some(sublet_gateway::EndpointError::Certificate { .. }));
        ExitCode::from(if is_bad_file || error.is::<sublet_config::Error>() { 2 } else { 1 })
    })
}
