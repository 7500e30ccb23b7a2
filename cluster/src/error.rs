//! What went wrong with a request, and whether time can cure it (rule 6).

use std::{
    fmt::{self, Write},
    time::Duration,
};

use serde::Deserialize;

const MAX_RETRY_AFTER: Duration = Duration::from_mins(5);
const MAX_PRINTED_CHARS: usize = 2000;
/// An API server passes on with a 500 that an object is over etcd's limit, or over gRPC's.
const TOO_LARGE: [&str; 2] = ["etcdserver: request is too large", "message larger than max"];

/// Untrusted text, made safe for one line of a log or a terminal.
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut chars = self.0.chars();
        for char in chars.by_ref().take(MAX_PRINTED_CHARS) {
            match char {
                '"' | '\'' | '\\' => f.write_char(char)?,
                _ => write!(f, "{}", char.escape_debug())?,
            }
        }
        chars.next().map_or(Ok(()), |_| f.write_char('…'))
    }
}

/// A failed request. Its `Display` is safe to log: it never holds a body or a Secret's data.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the credentials: {0}")]
    Credentials(String),
    #[error("cannot reach the server: {}", Printable(.0))]
    Transport(String),
    #[error("no answer within {} s", .0.as_secs())]
    Deadline(Duration),
    #[error("the reply is over the limit of {0}")]
    TooLarge(String),
    #[error("the reply is not the expected JSON ({:?} error at byte {})", .0.classify(), .0.column())]
    Decode(serde_json::Error),
    #[error("the objects take more than the limit of {0} bytes of memory")]
    CacheFull(usize),
    #[error("the server does not have this kind")]
    NotServed,
    #[error("the name cannot be an object's")]
    BadName,
    #[error("HTTP {code} from something that is not an API server")]
    Http { code: u16, retry_after: Option<Duration> },
    #[error("{0}")]
    Api(Box<Status>),
}

/// What a caller should make of an [`Error`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Time can cure it; not before the delay, if the server named one.
    Transient(Option<Duration>),
    /// The object changed since it was read.
    Conflict,
    AlreadyExists,
    /// The object that the request named does not exist.
    Absent,
    /// A watch or a list must start over.
    Expired,
    /// The namespace is missing or terminating.
    NoNamespace,
    /// A pod's ServiceAccount is missing.
    NoAccount,
    OverQuota,
    /// Invalid, too large or refused by admission.
    Refused,
}

impl Class {
    pub fn retry_after(self) -> Option<Duration> {
        if let Self::Transient(asked) = self { asked } else { None }
    }
}

impl Error {
    pub(crate) fn transport(error: &(dyn std::error::Error + 'static)) -> Self {
        let causes: Vec<_> =
            std::iter::successors(Some(error), |e| e.source()).map(ToString::to_string).collect();
        Self::Transport(causes.join(": "))
    }

    /// `name` is the object that was asked for, and `secret` says that the request held Secret
    /// data.
    pub(crate) fn from_reply(
        code: u16,
        retry_after: Option<Duration>,
        body: &[u8],
        name: &str,
        secret: bool,
    ) -> Self {
        match serde_json::from_slice::<Status>(body) {
            Ok(status) if status.kind == "Status" => {
                let named = !name.is_empty() && status.details.name == name;
                Self::Api(Box::new(Status { code, retry_after, named, secret, ..status }))
            }
            _ => Self::Http { code, retry_after },
        }
    }

    pub fn class(&self) -> Class {
        match self {
            Self::Api(status) => status.class(),
            Self::BadName | Self::Http { code: 413, .. } => Class::Refused,
            Self::Http { retry_after, .. } => {
                Class::Transient(retry_after.map(|wait| wait.min(MAX_RETRY_AFTER)))
            }
            _ => Class::Transient(None),
        }
    }

    /// This client gave up on the answer, or the server or a proxy before it did.
    pub(crate) fn is_timeout(&self) -> bool {
        match self {
            Self::Deadline(_) | Self::Http { code: 504, .. } => true,
            Self::Api(status) => status.code == 504,
            _ => false,
        }
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self, Self::Api(status) if status.code == 403)
    }

    #[doc(hidden)]
    pub fn is_unauthorized(&self) -> bool {
        matches!(self, Self::Http { code: 401, .. })
            || matches!(self, Self::Api(status) if status.code == 401)
    }

    /// Whether the server has no such path, which need not mean that an object is absent.
    #[doc(hidden)]
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Http { code: 404, .. })
            || matches!(self, Self::Api(status) if status.code == 404)
    }

    /// The whole story, for the object's owner. Unlike `Display` it may quote the object.
    pub fn for_owner(&self) -> String {
        match self {
            Self::Api(status) => status.message.clone(),
            // These name addresses, which are the operator's business.
            Self::Credentials(_) | Self::Transport(_) => "the API server cannot be reached".into(),
            other => other.to_string(),
        }
    }
}

/// An API server's own account of a failure.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    kind: String,
    code: u16,
    reason: String,
    message: String,
    details: Details,
    #[serde(skip)]
    retry_after: Option<Duration>,
    #[serde(skip)]
    named: bool,
    #[serde(skip)]
    secret: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    kind: String,
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    reason: String,
}

impl Status {
    fn class(&self) -> Class {
        let caused_by =
            |reason: &str| self.details.causes.iter().any(|cause| cause.reason == reason);
        // Many refusals share 403, and differ only in what follows this in their message.
        let forbidden = self.message.split_once("is forbidden: ").map_or("", |(_, why)| why);
        let transient = Class::Transient(self.retry_after.map(|wait| wait.min(MAX_RETRY_AFTER)));
        match self.code {
            404 if self.named => Class::Absent,
            404 if self.details.kind == "namespaces" => Class::NoNamespace,
            409 if self.reason == "AlreadyExists" => Class::AlreadyExists,
            409 => Class::Conflict,
            410 => Class::Expired,
            403 if caused_by("NamespaceTerminating") => Class::NoNamespace,
            403 if forbidden.starts_with("error looking up service account") => Class::NoAccount,
            403 if forbidden.starts_with("exceeded quota") => Class::OverQuota,
            // A missing permission is granted without the object changing; the rest are a server
            // starting up.
            403 if ["User ", "status unknown for quota", "not yet ready"]
                .iter()
                .any(|s| forbidden.starts_with(s)) =>
            {
                transient
            }
            401 | 404 | 408 | 429 => transient,
            500 if TOO_LARGE.iter().any(|words| self.message.contains(words)) => Class::Refused,
            400..500 => Class::Refused,
            _ => transient,
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.code, Printable(&self.reason))?;
        // Validation and admission may quote what they refuse.
        if self.secret && (self.class() == Class::Refused || self.code == 500) {
            return f
                .write_str(" (the message may quote a Secret, and is only in the object's Event)");
        }
        write!(f, ": {}", Printable(&self.message))
    }
}

impl fmt::Debug for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn error(code: u16, mut status: Value, secret: bool) -> Error {
        status["kind"] = "Status".into();
        Error::from_reply(code, None, status.to_string().as_bytes(), "web", secret)
    }

    #[test]
    fn replies_that_share_a_code_are_told_apart() {
        let forbidden = |why: &str| json!({"message": format!("pods \"web\" is forbidden: {why}")});
        for (code, status, class) in [
            (404, json!({"details": {"name": "web", "kind": "pods"}}), Class::Absent),
            (404, json!({"details": {"name": "shop", "kind": "namespaces"}}), Class::NoNamespace),
            (404, json!({"details": {}}), Class::Transient(None)),
            (409, json!({"reason": "AlreadyExists"}), Class::AlreadyExists),
            (409, json!({"reason": "Conflict"}), Class::Conflict),
            (
                403,
                json!({"details": {"causes": [{"reason": "NamespaceTerminating"}]}}),
                Class::NoNamespace,
            ),
            (403, forbidden("error looking up service account shop/app"), Class::NoAccount),
            (403, forbidden("exceeded quota: all"), Class::OverQuota),
            (403, forbidden("User \"sublet\" cannot create resource"), Class::Transient(None)),
            (403, forbidden("violates PodSecurity: container \"exceeded quota\""), Class::Refused),
            (401, json!({}), Class::Transient(None)),
            (422, json!({}), Class::Refused),
            (410, json!({}), Class::Expired),
            (503, json!({}), Class::Transient(None)),
            (413, json!({}), Class::Refused),
            (500, json!({"message": "etcdserver: request is too large"}), Class::Refused),
            (500, json!({"message": "trying to send message larger than max"}), Class::Refused),
            (500, json!({"message": "etcdserver: leader changed"}), Class::Transient(None)),
        ] {
            assert_eq!(error(code, status.clone(), false).class(), class, "{code} {status}");
        }
    }

    #[test]
    fn a_proxys_404_proves_nothing() {
        let error = Error::from_reply(404, None, b"<html>web not found</html>", "web", false);
        assert_eq!(error.class(), Class::Transient(None));
    }

    #[test]
    fn retry_after_is_kept_and_capped() {
        for (asked, kept) in [(7, 7), (86_400, 300)] {
            let error = Error::from_reply(429, Some(Duration::from_secs(asked)), b"", "", false);
            assert_eq!(error.class(), Class::Transient(Some(Duration::from_secs(kept))));
        }
    }

    #[test]
    fn logs_get_neither_secret_data_nor_control_characters() {
        let refusal = error(422, json!({"message": "hunter2 is too short"}), true);
        assert!(
            !format!("{refusal} {refusal:?}").contains("hunter2")
                && refusal.for_owner().contains("hunter2")
        );
        let noisy =
            error(422, json!({"reason": "Invalid", "message": "a\n\u{1b}[2J\u{202e}\"b\""}), false);
        assert_eq!(noisy.to_string(), r#"422 Invalid: a\n\u{1b}[2J\u{202e}"b""#);
    }
}
