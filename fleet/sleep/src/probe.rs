//! Asks an API server whether it is ready. Each time it dials anew, as a caller would.

use std::{num::NonZeroU32, time::Duration};

use futures::{StreamExt, stream};
use sublet_cluster::{Client, Error};
use sublet_config::Credentials;
use tokio::time::{Instant, sleep, timeout};

const DEADLINE: Duration = Duration::from_secs(5);
const EVERY: Duration = Duration::from_millis(150);
/// A Service with no endpoint may leave a connection hanging.
const AT_ONCE: usize = 4;
/// A server that takes longer has a fault, and is asked less often.
const USUAL_START: Duration = Duration::from_mins(2);
const SELDOM: Duration = Duration::from_secs(3);

async fn ask(credentials: &Credentials) -> Result<(), Error> {
    let asking = async {
        match Client::new(credentials.kube(), NonZeroU32::MIN).ready().await {
            // Sublet's credentials may have expired, which must not keep its users out.
            Err(error) if error.is_unauthorized() => {
                Client::as_bearer(&credentials.kube(), None).ready().await
            }
            answer => answer,
        }
    };
    timeout(DEADLINE, asking).await.unwrap_or(Err(Error::Deadline(DEADLINE)))
}

/// `each` hears why it is not, so far.
pub(crate) async fn until_ready(credentials: &Credentials, each: impl Fn(&Error)) {
    let started = Instant::now();
    let ticks = stream::repeat(())
        .then(|()| sleep(if started.elapsed() < USUAL_START { EVERY } else { SELDOM }));
    let answers = ticks.map(|()| ask(credentials)).buffer_unordered(AT_ONCE);
    let mut answers = Box::pin(answers);
    while let Some(Err(error)) = answers.next().await {
        each(&error);
    }
}

/// A server that is only slow has not stopped.
pub(crate) async fn until_stopped(credentials: &Credentials) {
    while matches!(ask(credentials).await, Ok(()) | Err(Error::Deadline(_))) {
        sleep(EVERY).await;
    }
}
