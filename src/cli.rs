use std::{net::SocketAddr, ops::RangeInclusive, path::PathBuf, time::Duration};

use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum, error::ErrorKind};
use hyper::Uri;
use sublet_cluster::Key;
use sublet_gateway::dns::Domain;
use sublet_syncer::Target;
use tracing::level_filters::LevelFilter;

pub(crate) const OWN_ROUTES: &str = "http://127.0.0.1:8080";
/// No API server issues a shorter token.
const TOKEN_LIFE: RangeInclusive<Duration> = Duration::from_mins(10)..=Duration::from_hours(8760);

/// Runs the workloads of many tenant control planes in a shared super cluster.
#[derive(Parser)]
#[command(
    name = "sublet",
    version,
    after_help = "Exit status: 0 done, 1 failed, 2 bad usage or bad config."
)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// How to write logs, which go to standard error.
    #[arg(
        long,
        global = true,
        env = "SUBLET_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT"
    )]
    pub log_format: Format,
    /// One of off, error, warn, info and debug.
    #[arg(
        long,
        global = true,
        env = "SUBLET_LOG_LEVEL",
        default_value = "info",
        value_name = "LEVEL"
    )]
    pub log_level: LevelFilter,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Sync and patrol until SIGTERM.
    Run {
        #[command(flatten)]
        file: ConfigFile,
        /// This replica's name on the Leases. No two that run may share one [default: a random one]
        #[arg(long, env = "SUBLET_IDENTITY", value_name = "NAME")]
        identity: Option<String>,
        /// Where other replicas reach this one's routes [default: `listen`, if that names an
        /// address]
        #[arg(long, env = "SUBLET_ADVERTISE", value_name = "HOST:PORT")]
        advertise: Option<String>,
        /// How many threads sync [default: one for each 250 pairs at the start, or 4 with
        /// `discovery`]
        #[arg(long, env = "SUBLET_THREADS", value_name = "N")]
        #[arg(value_parser = clap::value_parser!(u8).range(1..=64))]
        threads: Option<u8>,
    },
    /// Show each pair's state, counts and backlog, and its dropped, waiting and held objects.
    Status {
        /// The routes of any replica.
        #[arg(long, default_value = OWN_ROUTES, value_name = "URL")]
        server: String,
        /// A bearer token of super's, for `statusAccess: authorized` [default: in a pod and with
        /// no --server, the pod's own]
        #[arg(long, env = "SUBLET_TOKEN", hide_env_values = true, value_name = "TOKEN")]
        token: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Show where an object's copy is, how it differs, and what it waits for.
    Explain {
        /// The pair's name or key.
        pair: String,
        /// The original or its copy, such as pod/web.
        #[arg(value_name = "KIND/NAME")]
        object: String,
        /// Its namespace, in the tenant or in super.
        #[arg(short, long, default_value = "default", value_name = "NS")]
        namespace: String,
        #[command(flatten)]
        file: ConfigFile,
        #[command(flatten)]
        output: Output,
    },
    /// Print a kubeconfig for a tenant, whose token expires.
    Connect(ConnectArgs),
    /// What the tenant chart runs. Its flags may change in any release.
    #[command(subcommand, hide = true)]
    Tenant(sublet_tenant::Command),
    /// What the tenant chart runs when it is uninstalled.
    #[command(hide = true)]
    PurgeUninstalled(UninstalledArgs),
    /// Print the completions for a shell.
    Completions { shell: clap_complete::Shell },
    /// Serve cluster DNS to all tenants' pods until SIGTERM.
    Dns(DnsArgs),
    /// Stand before the API servers of the pairs that may sleep, until SIGTERM.
    Door(ServerArgs),
    /// Stop a tenant's control plane now, and wait for that. Its pods run on.
    Sleep(PairArgs),
    /// Start a sleeping tenant's control plane, and wait until it is ready.
    Wake(PairArgs),
    /// Validate the config, and check reachability and permissions.
    Check {
        #[command(flatten)]
        file: ConfigFile,
        /// Only validate the file.
        #[arg(long)]
        offline: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Patrol once, and show every finding and its repair.
    Patrol {
        #[command(flatten)]
        file: ConfigFile,
        /// Show the repairs, and write nothing.
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        output: Output,
    },
    /// Give held copies to the originals of the same name, and recreate a held claim's missing
    /// original.
    Adopt {
        #[command(flatten)]
        scope: Scope,
        /// Give this PersistentVolume of super's to the claim.
        #[arg(long, value_name = "PV", requires = "object")]
        volume: Option<String>,
    },
    /// Delete one held copy; or hold the pair, then remove its copies and all that Sublet put in
    /// the tenant.
    Purge {
        #[command(flatten)]
        scope: Scope,
        /// Spare the claims in super, and the Secrets and ConfigMaps beside them.
        #[arg(long, conflicts_with_all = ["object", "keep_copies"])]
        keep_volumes: bool,
        /// Spare all copies in super, as when uninstalling.
        #[arg(long, conflicts_with = "object")]
        keep_copies: bool,
    },
}

#[derive(Args)]
pub(crate) struct Scope {
    /// The pair's name or key.
    pub pair: String,
    /// Only this object, such as pvc/data.
    #[arg(value_name = "KIND/NAME")]
    pub object: Option<Target>,
    /// The object's namespace in the tenant [default: default]
    #[arg(short, long, value_name = "NS", requires = "object")]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub file: ConfigFile,
    /// Do not ask.
    #[arg(long)]
    pub yes: bool,
}

#[derive(Args)]
pub(crate) struct ConnectArgs {
    /// The pair's name or key.
    pub pair: String,
    /// A ServiceAccount of the tenant's [default: its administrator]
    #[arg(long = "as", value_name = "NAMESPACE/ACCOUNT", value_parser = account)]
    pub account: Option<Key>,
    /// How long the token lasts, from 10m to 8760h.
    #[arg(long, default_value = "8h", value_name = "DURATION", value_parser = ttl)]
    pub ttl: Duration,
    /// Where its user reaches the tenant [default: its outside address, or else a port-forward]
    #[arg(long, value_name = "URL", value_parser = server)]
    pub server: Option<Uri>,
    /// What the tenant's certificate is checked for, if it lacks the name in --server.
    #[arg(long, value_name = "NAME")]
    pub tls_server_name: Option<String>,
    #[command(flatten)]
    pub file: ConfigFile,
}

fn account(text: &str) -> Result<Key, &'static str> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [namespace, name] if !namespace.is_empty() && !name.is_empty() => {
            Ok(Key::new(namespace, name))
        }
        _ => Err("expected NAMESPACE/ACCOUNT, such as shop/deployer"),
    }
}

fn ttl(text: &str) -> Result<Duration, &'static str> {
    let ttl = sublet_config::parse_duration(text)?;
    TOKEN_LIFE.contains(&ttl).then_some(ttl).ok_or("expected 10m to 8760h")
}

fn server(text: &str) -> Result<Uri, &'static str> {
    let url = text.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("https"));
    url.ok_or("expected a URL like https://acme.example.com:6443")
}

#[derive(Args)]
pub(crate) struct UninstalledArgs {
    pub pair: String,
    /// The routes of the running Sublet.
    #[arg(long, value_name = "URL")]
    pub server: String,
    #[arg(long)]
    pub delete_volumes: bool,
    #[command(flatten)]
    pub file: ConfigFile,
}

#[derive(Args)]
pub(crate) struct DnsArgs {
    #[command(flatten)]
    pub server: ServerArgs,
    /// Super's own cluster domain [default: that of this process's search path, or cluster.local]
    #[arg(long, value_name = "DOMAIN")]
    pub super_domain: Option<Domain>,
}

/// Of a process that serves one super beside the syncer.
#[derive(Args)]
pub(crate) struct ServerArgs {
    #[command(flatten)]
    pub file: ConfigFile,
    /// Which super to serve, if it could serve several.
    #[arg(long = "super", value_name = "NAME")]
    pub super_name: Option<String>,
    /// Where to serve /healthz, /readyz and /metrics [default: the config's `listen`]
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<SocketAddr>,
}

#[derive(Args)]
pub(crate) struct PairArgs {
    /// The pair's name or key.
    pub pair: String,
    #[command(flatten)]
    pub file: ConfigFile,
}

#[derive(Args)]
pub(crate) struct ConfigFile {
    /// The config file.
    #[arg(long, value_name = "FILE")]
    pub config: PathBuf,
}

#[derive(Args, Clone, Copy)]
pub(crate) struct Output {
    /// How to print the result.
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    pub output: Format,
}

pub(crate) fn bad_usage(message: &str) -> ! {
    Cli::command().error(ErrorKind::InvalidValue, message).exit()
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}
