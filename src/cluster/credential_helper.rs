//! Runs a kubeconfig's `exec` plugin. Its standard output is never shown.

use std::io::{self, IsTerminal, Read};
use std::process::{Child, Command, Stdio};
use std::thread;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};

use super::credentials::{Credentials, Identity, authority_of};
use super::kubeconfig::{Cluster, Exec};
use crate::helm::KubeFlags;
use crate::manifest::{self, Fields, MAX_INPUT_BYTES};
use crate::pki::encode_base64;
use crate::platform;

const MAX_STDERR_BYTES: u64 = 4096;

/// Runs the plugin in Helm's environment, and returns the credentials that it prints.
pub fn run(exec: &Exec, cluster: &Cluster, flags: &KubeFlags) -> Result<Credentials> {
    let name = exec.command.display();
    tracing::debug!("running the credential helper {name}");
    let mut child = command(exec, cluster, flags)?.spawn().map_err(|cause| {
        let hint = exec.install_hint.trim();
        let message = format!("cannot run the credential helper {name}: {cause}\n{hint}");
        anyhow!("{}", message.trim_end())
    })?;
    let (output, error_text) = read_streams(&mut child);
    let status = child.wait()?;
    let output =
        output.with_context(|| format!("cannot read what the credential helper {name} printed"))?;
    if !status.success() {
        bail!("the credential helper {name} failed ({status}): {error_text}");
    }
    parse(output).with_context(|| {
        format!("the credential helper {name} printed no ExecCredential with a token or a key")
    })
}

fn command(exec: &Exec, cluster: &Cluster, flags: &KubeFlags) -> Result<Command> {
    let is_interactive = exec.interactive_mode != "Never" && io::stdin().is_terminal();
    let mut request = json!({
        "apiVersion": exec.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": is_interactive},
    });
    if exec.provide_cluster_info {
        request["spec"]["cluster"] = cluster_info(cluster)?;
    }
    let mut command = Command::new(&exec.command);
    // A wrapper script may have changed our environment, and with it who the helper logs in as.
    command.env_clear().envs(&flags.environment);
    if flags.directory.is_dir() {
        command.current_dir(&flags.directory);
    }
    for variable in &exec.env {
        command.env(&variable.name, &variable.value);
    }
    command
        .args(&exec.args)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdout(Stdio::piped());
    if !is_interactive {
        command.stdin(Stdio::null());
    }
    // A terminal shows a prompt to log in. Elsewhere Helm would hide the reason for a failure.
    if !io::stderr().is_terminal() {
        command.stderr(Stdio::piped());
    }
    Ok(command)
}

fn cluster_info(cluster: &Cluster) -> Result<Value> {
    let mut info = json!({"server": cluster.server, "config": null});
    let authority = encode_base64(&authority_of(cluster)?);
    for (key, value) in [
        ("tls-server-name", &cluster.tls_server_name),
        ("proxy-url", &cluster.proxy_url),
        ("certificate-authority-data", &authority),
    ] {
        if !value.is_empty() {
            info[key] = value.as_str().into();
        }
    }
    if cluster.insecure_skip_tls_verify {
        info["insecure-skip-tls-verify"] = true.into();
    }
    for extension in &cluster.extensions {
        if extension["name"] == "client.authentication.k8s.io/exec" {
            info["config"] = extension["extension"].clone();
        }
    }
    Ok(info)
}

/// The standard output, and the start of the standard error.
fn read_streams(child: &mut Child) -> (io::Result<Vec<u8>>, String) {
    let mut error_text = Vec::new();
    let output = thread::scope(|scope| {
        if let Some(mut stderr) = child.stderr.take() {
            let error_text = &mut error_text;
            scope.spawn(move || {
                (&mut stderr)
                    .take(MAX_STDERR_BYTES)
                    .read_to_end(error_text)?;
                io::copy(&mut stderr, &mut io::sink())
            });
        }
        match child.stdout.take() {
            Some(stdout) => platform::read_stream_limited(stdout, MAX_INPUT_BYTES),
            None => Ok(Vec::new()),
        }
    });
    let error_text = String::from_utf8_lossy(error_text.trim_ascii()).into_owned();
    (output, error_text)
}

fn parse(output: Vec<u8>) -> Option<Credentials> {
    let reply = manifest::read_first_document(output).ok()?;
    let status = &reply["status"];
    let mut credentials = Credentials {
        expires: status["expirationTimestamp"].text().parse().ok(),
        ..Credentials::default()
    };
    if let Some(token) = status["token"].non_empty() {
        credentials.authorization = Some(format!("Bearer {}", token.trim()));
    }
    if let Some(certificate) = status["clientCertificateData"].non_empty() {
        credentials.identity = Some(Identity {
            certificate: certificate.into(),
            key: status["clientKeyData"].non_empty()?.into(),
        });
    }
    if credentials.authorization.is_none() && credentials.identity.is_none() {
        return None;
    }
    Some(credentials)
}
