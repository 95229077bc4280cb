//! `caulk template`: `helm template` with the repairs that need no cluster.

use std::ffi::OsString;

use anyhow::{Result, bail};
use jiff::Timestamp;

use super::Launch;
use crate::cli::console;
use crate::commands::render::post_renderer::PostRenderer;
use crate::commands::render::{self, RenderTarget};
use crate::helm::{HelmCommand, Operation};
use crate::judge::Session;
use crate::manifest::{Manifest, Schemas};

/// Returns Helm's exit status. Helm 4 alters some values on their way to a post-renderer, so there
/// the chart is first rendered without one.
pub fn run(
    launch: &Launch,
    command: &HelmCommand,
    renderer: &render::Args,
    mut arguments: Vec<OsString>,
) -> Result<u8> {
    let words = &launch.words;
    if !launch.is_helm4()? && words.has("--output-dir") {
        bail!(
            "Helm 3 writes the files of --output-dir without running the post-renderer; \
             redirect the output instead"
        );
    }
    if !launch.is_helm4()? {
        return launch.with_caulk(&arguments);
    }
    let (mut whole, started) = (words.clone(), Timestamp::now());
    for flag in ["--output-dir", "--show-only", "-s"] {
        whole.take_values(flag);
    }
    let mut plain = launch.command();
    plain.args(&whole.0);
    // Whatever fails here fails again below, where it is reported.
    if let Ok(output) = launch.helm.run(plain, b"")
        && let Ok(manifest) = Manifest::parse("<manifest>", output.stdout, Schemas::Skip)
    {
        let operation = Operation::of_command(command, true, started);
        let target = RenderTarget::under_helm(renderer, command, operation, &manifest)?;
        if target.cluster.is_none()
            && let Ok(rendered) =
                PostRenderer::new(renderer, target, &manifest)?.run(&mut Session::new(None))
            && rendered.repairs.is_empty()
            && rendered.stop.is_none()
            && !renderer.writes_a_report()
        {
            console::print_error(&renderer.summary(&rendered.report));
            return launch.without_caulk();
        }
        arguments.extend(launch.showing_plain_render(manifest.text())?);
    }
    launch.with_caulk(&arguments)
}
