//! The URL of a server or proxy, kept apart from the password that it may carry.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::Uri;
use percent_encoding::percent_decode_str;

/// The URL of an API server or proxy. `Display` never shows its login.
pub struct Address {
    /// Has a scheme and a host, and neither a login nor a query.
    pub url: Uri,
    pub login: Option<Login>,
}

/// A user name and password, for basic authentication or a SOCKS proxy.
pub struct Login {
    pub user: String,
    pub password: String,
}

impl Address {
    /// Parses a URL. As in Go, the scheme is `http` unless another is given.
    pub fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        // An unescaped slash has cut a password in two, and both halves would be shown.
        if tail.contains('@') {
            return None;
        }
        let (login, host) = match authority.rsplit_once('@') {
            Some((login, host)) => (Some(Login::parse(login)), host),
            None => (None, authority),
        };
        let path = tail.split(['?', '#']).next().unwrap_or_default();
        let url: Uri = format!("{}://{host}{path}", scheme.to_lowercase())
            .parse()
            .ok()?;
        let has_bad_port = url.port().is_none() && url.host()? != host.trim_end_matches(':');
        if has_bad_port {
            return None;
        }
        Some(Self { url, login })
    }

    /// The scheme, in lower case.
    pub fn scheme(&self) -> &str {
        self.url.scheme_str().unwrap_or_default()
    }

    /// The host, without the brackets of an IPv6 address.
    pub fn host(&self) -> &str {
        self.url.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    /// The port in the URL, else the scheme's default.
    pub fn port(&self) -> u16 {
        match (self.url.port_u16(), self.scheme()) {
            (Some(port), _) => port,
            (None, "https") => 443,
            (None, "http") => 80,
            (None, _) => 1080,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.url.to_string().trim_end_matches('/'))
    }
}

impl Login {
    fn parse(text: &str) -> Self {
        let (user, password) = text.split_once(':').unwrap_or((text, ""));
        Self {
            user: percent_decode_str(user).decode_utf8_lossy().into(),
            password: percent_decode_str(password).decode_utf8_lossy().into(),
        }
    }

    /// The value of an `Authorization` header.
    pub fn basic(&self) -> String {
        let pair = format!("{}:{}", self.user, self.password);
        format!("Basic {}", BASE64_STANDARD.encode(pair))
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn an_address_shows_no_password() {
        for (text, shown) in [
            ("https://me:secret@host:6443/", Some("https://host:6443")),
            (
                "HTTPS://me:se@cret@[::1]/a?t=secret",
                Some("https://[::1]/a"),
            ),
            ("me:secret@host:8001", Some("http://host:8001")),
            ("https://me:12/secret@host", None),
            ("https://me:secret", None),
            ("https://", None),
        ] {
            let address = Address::parse(text).map(|address| address.to_string());
            assert_eq!(address.as_deref(), shown, "{text}");
        }
    }
}
