//! The pipeline as a post-renderer: a manifest in, the corrected manifest out.

use std::borrow::Cow;

use anyhow::Result;

use crate::input::{Inputs, locate_in_files};
use crate::judge::{Analysis, Repair, Report, Request, Session, analyse};
use crate::manifest::Manifest;
use crate::repair::{self, Repairs};

pub struct Rendered<'a> {
    pub output: Cow<'a, [u8]>,
    pub report: Report,
    pub plan: Repairs,
}

/// Finding a line means parsing its document again, so it is done only `with_lines`, or where
/// the configuration needs it.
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
        mut report, plan, ..
    } = analyse(session, inputs, request)?;
    let output = manifest.rewrite(plan.edits(), &plan.additions)?;
    report.changes = repair::describe(&plan.changes);
    report.notices.extend(plan.notices.iter().cloned());
    Ok(Rendered {
        output,
        report,
        plan,
    })
}
