//! The pipeline as a post-renderer: a manifest in, the corrected manifest out.

use std::borrow::Cow;

use anyhow::{Result, bail};

use super::Args;
use super::stop::{Stop, StopPolicy};
use super::target::{Doubt, RenderTarget};
use crate::helm::{KubeFlags, Operation};
use crate::input::{Inputs, locate_in_files, read_previous};
use crate::judge::{Analysis, Repair, Report, Request, Session, analyse};
use crate::manifest::{Inventory, Manifest};
use crate::repair::{self, CaMode, Change, Repairs};
use crate::rules::Consequence;

const CHOOSE_A_MODE: &str = "pass --live (with --kube-context and --namespace) or --offline";

/// One run of the post-renderer: for Helm, or for `caulk plan` to show what that would do.
pub struct PostRenderer<'a> {
    manifest: &'a Manifest,
    pub inputs: Inputs,
    pub options: repair::Options,
    /// `None` offline.
    pub cluster: Option<KubeFlags>,
    /// `--recreate` replaces the objects whose immutable fields change.
    pub recreates: bool,
    doubt: Option<Doubt>,
    stops: StopPolicy,
    /// The output is about to be deployed, and is no preview.
    is_deployed: bool,
    with_lines: bool,
}

/// The corrected manifest, and what was found and changed in it.
pub struct Rendered<'a> {
    pub output: Cow<'a, [u8]>,
    pub report: Report,
    pub repairs: Repairs,
    /// Why Helm must not get the output.
    pub stop: Option<Stop>,
}

impl<'a> PostRenderer<'a> {
    /// Reads the configuration and the files that `args` name.
    pub fn new(args: &Args, target: RenderTarget, manifest: &'a Manifest) -> Result<Self> {
        let (settings, namespace) = (args.settings()?, target.namespace.as_deref());
        if settings.options.mode == CaMode::Live && target.cluster.is_none() {
            bail!("--ca live needs the cluster, and this run is offline; pass --live");
        }
        let (manifests, previous) = (std::slice::from_ref(manifest), args.previous.as_deref());
        let inputs = Inputs {
            previous: read_previous(previous)?.map(|objects| Inventory::new(objects, namespace)),
            operation: Operation {
                is_prepared: args.prepare || target.operation.is_prepared,
                ..target.operation
            },
            ..Inputs::of_manifests(manifests, namespace, settings.config, settings.clock.now())
        };
        Ok(Self {
            manifest,
            inputs,
            options: settings.options,
            cluster: target.cluster,
            recreates: !args.recreate_object.is_empty(),
            doubt: target.doubt,
            stops: settings.stops,
            is_deployed: target.is_deployed,
            with_lines: args.report.is_some(),
        })
    }

    /// Corrects the manifest, and decides whether to stop.
    pub fn run(&mut self, session: &mut Session) -> Result<Rendered<'a>> {
        let mut rendered = self.corrected(session)?;
        let findings = &mut rendered.report.findings;
        findings.retain(|it| !(self.recreates && it.cure == Some("--recreate")));
        rendered.stop = self.stops.for_level(&rendered.report);
        if rendered.stop.is_none() && self.is_deployed {
            rendered.stop = self
                .stops
                .for_damage(rendered.report.unfixed(), &[Consequence::Loss]);
        }
        Ok(rendered)
    }

    /// A caller that may apply the output to a cluster that it has not named gets no bundle removed.
    fn corrected(&mut self, session: &mut Session) -> Result<Rendered<'a>> {
        let (manifest, inputs, options) = (self.manifest, &self.inputs, &mut self.options);
        let rendered = render(session, manifest, inputs, options, self.with_lines)?;
        match &self.doubt {
            Some(Doubt::Likely(program)) if options.mode != CaMode::Remove => {
                refuse_removals(program, &rendered)?;
                Ok(rendered)
            }
            Some(Doubt::Possible(program))
                if options.mode == CaMode::Auto && options.supplied.is_none() =>
            {
                tracing::debug!("{program} may apply the output, so bundles stay as rendered");
                options.mode = CaMode::Keep;
                let mut kept = render(session, manifest, inputs, options, self.with_lines)?;
                if kept.output != rendered.output {
                    kept.report.notices.insert(format!(
                        "{program} ran caulk through a script and may apply its output to a live \
                         release, so each caBundle is left as rendered; {CHOOSE_A_MODE}"
                    ));
                }
                Ok(kept)
            }
            _ => Ok(rendered),
        }
    }
}

/// Corrects `manifest`, from which `inputs` were read. Finding a line means parsing its document
/// again, so that is done only `with_lines`, or where the configuration needs it.
pub fn render<'a>(
    session: &mut Session,
    manifest: &'a Manifest,
    inputs: &Inputs,
    options: &repair::Options,
    with_lines: bool,
) -> Result<Rendered<'a>> {
    let needs_lines = with_lines || inputs.config.silences_paths();
    let request = Request {
        repair: Repair::Output(options),
        with_chains: false,
        locate: &mut |findings| {
            if needs_lines {
                locate_in_files(std::slice::from_ref(manifest), findings);
            }
        },
    };
    let Analysis {
        mut report,
        repairs,
        ..
    } = analyse(session, inputs, request)?;
    repairs.changes.iter().for_each(Change::log);
    let output = manifest.rewrite(repairs.edits(), &repairs.additions)?;
    report.changes = repair::describe(&repairs.changes);
    report.notices.extend(repairs.notices.iter().cloned());
    Ok(Rendered {
        output,
        report,
        repairs,
        stop: None,
    })
}

fn refuse_removals(program: &str, rendered: &Rendered) -> Result<()> {
    let mut changes = rendered.repairs.changes.iter();
    match changes.find(|change| change.removes_bundle()) {
        Some(removal) => bail!(
            "{program} started caulk and may be about to apply its output, where removing the \
             caBundle of {} could delete the live one; {CHOOSE_A_MODE}",
            removal.object
        ),
        None => Ok(()),
    }
}
