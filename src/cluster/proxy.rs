//! Chooses a proxy by Go's rules, which differ from curl's and so from those of Rust's libraries.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, Result, ensure};
use ipnet::IpNet;

use super::address::Address;
use crate::helm::KubeFlags;

/// The proxy for `server`: the kubeconfig's `proxy_url`, else the environment's unless exempt.
pub fn choose(server: &Address, proxy_url: &str, flags: &KubeFlags) -> Result<Option<Address>> {
    if !proxy_url.is_empty() {
        return parse("proxy-url", proxy_url).map(Some);
    }
    let name = match server.scheme() {
        "https" => "HTTPS_PROXY",
        _ => "HTTP_PROXY",
    };
    let Some(url) = in_either_case(flags, name) else {
        return Ok(None);
    };
    let exceptions = in_either_case(flags, "NO_PROXY").unwrap_or_default();
    if is_exempt(&server.host().to_lowercase(), server.port(), exceptions) {
        tracing::debug!("{name} does not apply to {server}");
        return Ok(None);
    }
    parse(name, url).map(Some)
}

fn in_either_case<'a>(flags: &'a KubeFlags, name: &str) -> Option<&'a str> {
    flags
        .variable(name)
        .or(flags.variable(&name.to_lowercase()))
}

fn parse(setting: &str, url: &str) -> Result<Address> {
    let proxy = Address::parse(url).with_context(|| format!("{setting} is not a URL"))?;
    ensure!(
        matches!(proxy.scheme(), "http" | "https" | "socks5" | "socks5h"),
        "{setting} must be an http, https or socks5 URL"
    );
    tracing::debug!("{setting} names the proxy {proxy}");
    Ok(proxy)
}

fn is_exempt(host: &str, port: u16, exceptions: &str) -> bool {
    let address = host.parse::<IpAddr>().ok().map(|ip| ip.to_canonical());
    if host == "localhost" || address.is_some_and(|address| address.is_loopback()) {
        return true;
    }
    exceptions
        .to_lowercase()
        .split(',')
        .any(|entry| match (entry.trim(), address) {
            ("*", _) => true,
            (entry, Some(address)) => covers_address(entry, address, port),
            (entry, None) => covers_name(entry, host, port),
        })
}

fn covers_address(entry: &str, address: IpAddr, port: u16) -> bool {
    entry.parse() == Ok(address)
        || entry.parse() == Ok(SocketAddr::new(address, port))
        || entry.parse().is_ok_and(|net: IpNet| net.contains(&address))
}

/// `example.com` covers itself and its subdomains; `.example.com` only its subdomains.
fn covers_name(entry: &str, host: &str, port: u16) -> bool {
    let (domain, only_port) = entry.split_once(':').unwrap_or((entry, ""));
    if domain.is_empty() || !only_port.is_empty() && only_port != port.to_string() {
        return false;
    }
    match domain.strip_prefix("*.").or(domain.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => host == domain || host.ends_with(&format!(".{domain}")),
    }
}

#[cfg(test)]
mod tests {
    use super::is_exempt;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (host, exceptions, exempt) in [
            ("api.corp.example", "", false),
            ("api.corp.example", "other, CORP.example ,", true),
            ("api.corp.example", "*.corp.example", true),
            ("api.corp.example", "orp.example,,", false),
            ("api.corp.example", "corp.example:6443", true),
            ("api.corp.example", "corp.example:443", false),
            ("corp.example", ".corp.example", false),
            ("corp.example", "a,*", true),
            ("192.0.2.7", "192.0.2.0/24", true),
            ("192.0.2.7", "192.0.2.7:6443", true),
            ("192.0.2.7", "192.0.2.7:443,2.7,192.0.3.0/24", false),
            ("2001:db8::1", "[2001:db8::1]:6443", true),
            ("127.0.0.2", "", true),
            ("localhost", "", true),
        ] {
            assert_eq!(is_exempt(host, 6443, exceptions), exempt, "{exceptions}");
        }
    }
}
