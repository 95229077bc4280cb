//! `caulk-helm`: caulk in the place of the `helm` binary, for helmfile, Ansible or Skaffold.

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::plan;
use super::upgrade::{Words, child};
use crate::cli::console::{self, say};
use crate::helm::{DryRun, Helm, position_of_verb};
use crate::platform::{self, Interruption};

/// The name of the link.
pub const NAME: &str = "caulk-helm";

/// Set where caulk runs itself. Where the link is a copy, as on Windows, it has no other name.
pub const OWN_CALL_VARIABLE: &str = "CAULK_CALLS_ITSELF";

/// Whether caulk was started through that link.
pub fn is_called(arguments: &[OsString]) -> bool {
    std::env::var_os(OWN_CALL_VARIABLE).is_none()
        && arguments
            .first()
            .is_some_and(|it| Path::new(it).file_stem().is_some_and(|it| it == NAME))
}

/// Hands `arguments` to Helm, or goes on with them as a command of caulk's own.
pub fn run(arguments: &[OsString]) -> Result<ControlFlow<ExitCode, Vec<OsString>>> {
    let helm = Helm::find();
    ensure!(
        !helm.is_caulk(),
        "{helm} is caulk itself; set HELM_BIN to the real Helm"
    );
    let texts = Words(arguments.to_vec()).after("");
    let mut words = Words(arguments.to_vec());
    let verb = position_of_verb(&texts[1..])
        .map(|it| words.0.remove(it))
        .unwrap_or_default();
    if verb == "template"
        && let Some(status) = plan::helmfile::in_place_of_template(&words)?
    {
        return Ok(ControlFlow::Break(status));
    }
    if ["install", "upgrade", "rollback"]
        .iter()
        .any(|it| verb == *it)
    {
        if let Some(parent) = platform::ancestors()
            .next()
            .filter(|it| it.program() == "helmfile")
        {
            console::speak_past(parent.pid);
        }
        if !words.has("--post-renderer")
            || DryRun::new("upgrade", &words.after("")[1..]).is_ok_and(|it| it.names_caulk)
        {
            words.take_values("--post-renderer");
            return Ok(ControlFlow::Continue([vec![verb], words.0].concat()));
        }
        say(
            "warning: Helm takes only one post-renderer, so this runs without caulk; to have both, \
             end that one with `| caulk`",
        );
    }
    let status = child::run(
        &helm,
        helm.command().args(arguments),
        None,
        &Interruption::defer()?,
    )?;
    Ok(ControlFlow::Break(status.into()))
}
