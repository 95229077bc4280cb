//! `--report FILE`.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::Args;
use crate::cli::{MessageChannel, console};
use crate::judge::Report;
use crate::platform;
use crate::report::{self, Format};

/// Refuses a report that would replace one of the run's own inputs.
pub fn check(args: &Args) -> Result<()> {
    let Some(path) = &args.report else {
        return Ok(());
    };
    let is_input = [&args.file, &args.previous]
        .into_iter()
        .flatten()
        .any(|input| platform::is_same_file(input, path));
    if path.is_file() && (is_input || platform::is_standard_input(path)) {
        bail!(
            "--report {} would overwrite the input; name another file",
            path.display()
        );
    }
    Ok(())
}

/// Writes the report, if one was asked for.
pub fn write(args: &Args, report: &Report, channel: &MessageChannel) -> Result<()> {
    let Some(path) = &args.report else {
        return Ok(());
    };
    check(args)?;
    let format = args.format.unwrap_or_else(|| format_of(path));
    let mut text = report::format(report, format, args.common.file_style());
    if format == Format::Human {
        text.extend(report.errors.iter().map(console::error_text));
    }
    if platform::is_standard_output(path) {
        if !args.quiet {
            channel
                .say("caulk: note: standard output carries the manifest, so the report is here\n");
        }
        channel.say(&text);
        return Ok(());
    }
    platform::write_atomically(path, text.as_bytes())
        .with_context(|| format!("cannot write the report to {}", path.display()))
}

fn format_of(path: &Path) -> Format {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("json") => Format::Json,
        Some("sarif") => Format::Sarif,
        Some("xml") => Format::Junit,
        _ => Format::Human,
    }
}
