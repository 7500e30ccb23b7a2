//! `sublet sleep` and `sublet wake`.

use anyhow::Result;
use sublet_cluster::Printable;
use sublet_config::{Config, Pair};
use sublet_fleet::configured_pair;

use crate::{
    cli::{PairArgs, bad_usage},
    config::load,
    progress::with_progress,
};

fn sleeper<'a>(config: &'a Config, name: &str) -> &'a Pair {
    let file = config.path().display();
    match configured_pair(config, name) {
        Some(pair) if pair.sleep.is_some() => pair,
        Some(_) => bad_usage(&format!(
            "the pair {name:?} never sleeps; expected a duration in its `sleep.after`"
        )),
        None => bad_usage(&format!("{file} has no pair {name:?}, and discovers none")),
    }
}

pub(crate) async fn sleep(args: &PairArgs) -> Result<bool> {
    let config = load(&args.file).await?;
    let pair = sleeper(&config, &args.pair);
    let falling = Box::pin(sublet_fleet::put_to_sleep(&config, pair));
    if let Some(blocker) = with_progress("Falling asleep", falling).await? {
        eprintln!("warning: {}, which now waits for a wake", Printable(&blocker.detail));
    }
    println!("{} is asleep.", pair.name);
    Ok(true)
}

pub(crate) async fn wake(args: &PairArgs) -> Result<bool> {
    let config = load(&args.file).await?;
    let pair = sleeper(&config, &args.pair);
    with_progress("Waking", Box::pin(sublet_fleet::wake(&config, pair))).await?;
    println!("{} is awake.", pair.name);
    Ok(true)
}

/// For a command that needs the tenant. It is tried whether or not this works.
pub(crate) async fn wake_first(config: &Config, pair: &Pair) {
    if pair.sleep.is_some()
        && let Err(error) =
            with_progress("Waking", Box::pin(sublet_fleet::wake(config, pair))).await
    {
        eprintln!("warning: cannot wake the tenant: {error}");
    }
}
