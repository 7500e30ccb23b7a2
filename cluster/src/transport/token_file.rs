//! A kubeconfig's `tokenFile`. kube would send the line's end too.

use std::{fs, time::Duration};

use http::HeaderValue;
use kube::config::AuthInfo;
use parking_lot::Mutex;
use tokio::time::Instant;

const READ_EVERY: Duration = Duration::from_mins(1);

pub(super) struct TokenFile {
    path: String,
    last_read: Mutex<(Instant, HeaderValue)>,
}

impl TokenFile {
    /// Takes it out of `user`, if that is how the user signs in.
    pub(super) fn take(user: &mut AuthInfo) -> Result<Option<Self>, String> {
        if user.token.is_some() || user.auth_provider.is_some() || user.password.is_some() {
            return Ok(None);
        }
        let Some(path) = user.token_file.take() else { return Ok(None) };
        user.exec = None;
        Ok(Some(Self { last_read: Mutex::new((Instant::now(), read(&path)?)), path }))
    }

    /// The last token is kept while the file cannot be read.
    pub(super) fn header(&self) -> HeaderValue {
        let (at, header) = &mut *self.last_read.lock();
        if at.elapsed() > READ_EVERY {
            *at = Instant::now();
            *header = read(&self.path).unwrap_or_else(|_| header.clone());
        }
        header.clone()
    }
}

fn read(path: &str) -> Result<HeaderValue, String> {
    let token = fs::read_to_string(path).map_err(|error| format!("tokenFile {path}: {error}"))?;
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| format!("tokenFile {path} has more than one line; expected only the token"))?;
    header.set_sensitive(true);
    Ok(header)
}
