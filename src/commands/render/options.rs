//! The flags that say what to do about CAs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use globset::GlobMatcher;
use jiff::Timestamp;

use crate::config::object_glob;
use crate::manifest;
use crate::pki::{Bundle, Certificate, Issuer, PrivateKey};
use crate::repair::{CaMode, Options, SecretRef, Supplied};

/// The flags that say what to do about CAs.
#[derive(clap::Args)]
pub struct CaArgs {
    /// What to do with each caBundle
    #[arg(long, value_name = "MODE", default_value = "auto")]
    ca: CaMode,
    /// Set bundles to the certificates in this file
    #[arg(long, value_name = "PEM", conflicts_with = "ca_secret")]
    ca_file: Option<PathBuf>,
    /// The key of --ca-file, to sign generated certificates with (implies --ca generate)
    #[arg(long, value_name = "PEM", requires = "ca_file")]
    ca_key: Option<PathBuf>,
    /// Set bundles to the CA in this Secret
    #[arg(long, value_name = "NS/NAME[:KEY]")]
    ca_secret: Option<SecretRef>,
    /// Deploy or generate a new certificate, although the live one is sound
    #[arg(long)]
    rotate: bool,
    /// Edit only the objects whose KIND/NAME matches; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = object_glob)]
    select: Vec<GlobMatcher>,
}

impl CaArgs {
    /// The options for the repairs, with the files that the flags name read in.
    pub fn options(&self, now: Timestamp) -> Result<Options> {
        let certificates = self.ca_file.as_deref().map(read_certificates).transpose()?;
        let mut options = Options {
            mode: self.ca,
            rotate: self.rotate,
            select: self.select.clone(),
            ..Options::default()
        };
        let issuer = Issuer::new(now, Timestamp::now());
        match (self.ca, certificates, &self.ca_key, &self.ca_secret) {
            (CaMode::Auto | CaMode::Generate, Some(certificates), Some(key), _) => {
                let issuer = issuer
                    .signing_with(&certificates, read_key(key)?)
                    .with_context(|| format!("--ca-key {}", key.display()))?;
                options.mode = CaMode::Generate;
                options.issuer = Some(issuer);
            }
            (CaMode::Auto, Some(certificates), ..) => {
                options.supplied = Some(Supplied::Certificates(certificates));
            }
            (CaMode::Auto, _, _, Some(secret)) => {
                options.supplied = Some(Supplied::Secret(secret.clone()));
            }
            (CaMode::Generate, None, _, None) => options.issuer = Some(issuer),
            (CaMode::Generate, ..) => {
                bail!("to sign with your own CA, --ca generate needs both --ca-file and --ca-key")
            }
            (_, None, _, None) => {}
            _ => bail!(
                "--ca-file and --ca-secret supply the bundle, so they do not go with --ca remove, \
                 live or keep"
            ),
        }
        Ok(options)
    }
}

/// Takes PEM however it was saved, and DER or base64 too. A key in the file is left behind.
fn read_certificates(path: &Path) -> Result<Vec<Certificate>> {
    let bytes = read("--ca-file", path)?;
    let certificates = match Certificate::from_der(&bytes) {
        Some(certificate) => vec![certificate],
        None => {
            let text =
                String::from_utf8_lossy(&manifest::to_utf8(bytes).unwrap_or_default()).into_owned();
            let found = Bundle::decode(text.trim_start_matches('\u{feff}')).intended;
            let begun = text.matches("CERTIFICATE-----").count().div_ceil(2);
            ensure!(
                found.len() >= begun,
                "--ca-file: a certificate in {} is damaged or cut short",
                path.display()
            );
            found
        }
    };
    ensure!(
        !certificates.is_empty(),
        "--ca-file: there is no certificate in {}",
        path.display()
    );
    Ok(certificates)
}

fn read_key(path: &Path) -> Result<PrivateKey> {
    let keys = PrivateKey::all_in(&manifest::to_utf8(read("--ca-key", path)?).unwrap_or_default());
    keys.into_iter().next().with_context(|| {
        format!(
            "--ca-key: there is no unencrypted PEM private key in {}",
            path.display()
        )
    })
}

fn read(flag: &str, path: &Path) -> Result<Vec<u8>> {
    crate::platform::read_limited(path, crate::manifest::MAX_INPUT_BYTES)
        .with_context(|| format!("{flag}: cannot read {}", path.display()))
}
