//! Puts the errors of the HTTP and TLS libraries into words.

use std::error::Error;
use std::io::{self, ErrorKind};

use kube::client::AuthError;

/// Whether the other side went away in mid-conversation.
pub fn is_cut_off(error: &(dyn Error + 'static)) -> bool {
    causes(error).any(|cause| {
        if let Some(error) = cause.downcast_ref::<hyper::Error>() {
            return error.is_incomplete_message() || error.is_canceled();
        }
        matches!(
            cause.downcast_ref().map(io::Error::kind),
            Some(ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)
        )
    })
}

/// The innermost cause, which is the one that a person can act on.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    match causes(error).find_map(|cause| cause.downcast_ref::<AuthError>()) {
        // The library's own messages can quote a token.
        Some(AuthError::Oidc(_)) => "the OIDC token cannot be used or renewed; log in again".into(),
        Some(_) => "the kubeconfig's auth-provider gave no token; use an exec plugin".into(),
        None => causes(error).last().unwrap_or(error).to_string(),
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}
