//! The HTTP stack under the client: TCP, a proxy, TLS and credentials.

use anyhow::{Context, Result, anyhow};
use http::{HeaderValue, Uri, header};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::TokioExecutor;
use jiff::Timestamp;
use kube::client::ConfigExt;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tower::{BoxError, ServiceBuilder};

use super::address::Address;
use super::credentials::Credentials;
use super::failure::describe;
use super::kubeconfig::{Cluster, Kubeconfig, User};
use super::{proxy, tls};
use crate::helm::KubeFlags;

const USER_AGENT: &str = concat!("caulk/", env!("CARGO_PKG_VERSION"));

/// Where Helm would connect, and as whom.
pub struct Endpoint {
    pub server: Address,
    pub proxy: Option<Address>,
    cluster: Cluster,
    user: User,
    flags: KubeFlags,
}

/// An HTTP client that holds one set of credentials.
pub struct Transport {
    pub kube: kube::Client,
    /// When the credentials must be fetched again.
    pub expires: Option<Timestamp>,
}

struct Tls {
    config: ClientConfig,
    server_name: Option<ServerName<'static>>,
}

impl Endpoint {
    /// Finds the server, proxy and user in the kubeconfig and Helm's flags.
    pub fn resolve(flags: &KubeFlags) -> Result<Self> {
        let (cluster, user) = Kubeconfig::read(flags)?.selection()?;
        let server =
            Address::parse(&cluster.server).context("the server's address is not a URL")?;
        tracing::debug!("the server is {server}");
        Ok(Self {
            proxy: proxy::choose(&server, &cluster.proxy_url, flags)?,
            server,
            cluster,
            user,
            flags: flags.clone(),
        })
    }

    /// Builds the client. It dials nothing yet, but may run the credential helper, and so block.
    pub fn open(&self) -> Result<Transport> {
        let server = &self.server;
        let credentials = Credentials::of(&self.user, &self.cluster, server, &self.flags)
            .with_context(|| format!("cannot get credentials for {server}"))?;
        let kube = self
            .client(&credentials)
            .with_context(|| format!("cannot connect to {server}"))?;
        Ok(Transport {
            kube,
            expires: credentials.expires,
        })
    }

    fn client(&self, credentials: &Credentials) -> Result<kube::Client> {
        let config = self.request_config(credentials)?;
        let tls = self.tls(credentials)?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        // Otherwise the first request on each connection waits 40 ms: most of a live render.
        tcp.set_nodelay(true);

        let Some(proxy) = &self.proxy else {
            return assemble(&config, tls.over(tcp));
        };
        if proxy.scheme().starts_with("socks5") {
            let host = proxy.url.host().unwrap_or_default();
            let url: Uri = format!("socks5://{host}:{}", proxy.port()).parse()?;
            let mut socks = SocksV5::new(url, tcp);
            if let Some(login) = &proxy.login {
                socks = socks.with_auth(login.user.clone(), login.password.clone());
            }
            return assemble(&config, tls.over(socks));
        }
        let mut tunnel = Tunnel::new(proxy.url.clone(), tls.over(tcp));
        if let Some(login) = &proxy.login {
            tunnel = tunnel.with_auth(secret_header(&login.basic())?);
        }
        assemble(&config, tls.over(tunnel))
    }

    fn tls(&self, credentials: &Credentials) -> Result<Tls> {
        let server_name = match self.cluster.tls_server_name.as_str() {
            "" => None,
            name => Some(ServerName::try_from(name.to_owned()).context("tls-server-name")?),
        };
        let verifier = tls::Verifier::of(&self.cluster)?;
        Ok(Tls {
            config: tls::config(verifier.into(), credentials.identity.as_ref())?,
            server_name,
        })
    }

    /// What goes into each request.
    fn request_config(&self, credentials: &Credentials) -> Result<kube::Config> {
        let mut config = kube::Config::new(self.server.url.clone());
        let agent = HeaderValue::from_static(USER_AGENT);
        config.headers.push((header::USER_AGENT, agent));
        if let Some(value) = &credentials.authorization {
            let value = secret_header(value)?;
            config.headers.push((header::AUTHORIZATION, value));
        }
        let (auth, user) = (&mut config.auth_info, &self.user);
        auth.auth_provider.clone_from(&credentials.provider);
        if !user.as_user.is_empty() {
            auth.impersonate = Some(user.as_user.clone());
            auth.impersonate_groups = Some(user.as_groups.clone());
            auth.impersonate_user_extra = Some(user.as_user_extra.clone());
            if !user.as_uid.is_empty() {
                auth.impersonate_uid = Some(user.as_uid.clone());
            }
        }
        Ok(config)
    }
}

impl Tls {
    /// Adds TLS to the connections of `connector` whose URL asks for it.
    fn over<C>(&self, connector: C) -> HttpsConnector<C> {
        let mut builder = HttpsConnectorBuilder::new()
            .with_tls_config(self.config.clone())
            .https_or_http();
        if let Some(name) = &self.server_name {
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name.clone()));
        }
        builder.enable_http1().wrap_connector(connector)
    }
}

fn secret_header(text: &str) -> Result<HeaderValue> {
    let mut value = HeaderValue::from_str(text).context("the token has a control character")?;
    value.set_sensitive(true);
    Ok(value)
}

fn assemble(
    config: &kube::Config,
    connector: impl Connect + Clone + Send + Sync + 'static,
) -> Result<kube::Client> {
    let provider = config
        .auth_layer()
        .map_err(|error| anyhow!(describe(&error)))?;
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new()).build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(provider)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, "default"))
}
