//! `caulk plan --helmfile`: every release of a helmfile, in one Markdown report.
//!
//! It runs `helmfile template`, which changes nothing, with `caulk-helm` for Helm. That plans each
//! release in place of rendering it.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Args, next};
use crate::cli::common::FailOn;
use crate::cli::{FAILURE, FINDINGS, console};
use crate::commands::stand_in;
use crate::commands::upgrade::Words;
use crate::helm::DryRun;
use crate::manifest::{Fields, read_json, shell_word};
use crate::pki::sha256_hex;
use crate::platform::{self, PrivateFolder};
use crate::report::markdown::{block, code};

/// The folder for the plans, each of which starts with its exit status.
const FOLDER_VARIABLE: &str = "CAULK_HELMFILE_PLANS";
/// More arguments of `caulk plan`, one on each line.
const FLAGS_VARIABLE: &str = "CAULK_HELMFILE_FLAGS";
/// helmfile's own command line for a shell, without its selectors.
const COMMAND_VARIABLE: &str = "CAULK_HELMFILE_COMMAND";
/// Its selectors, one on each line. For one plan, each is narrowed to that release.
const SELECTORS_VARIABLE: &str = "CAULK_HELMFILE_SELECTORS";
const LIMITS: &str = "helmfile gives no preview its `force`, `takeOwnership`, `reuseValues` or `syncArgs`, \
                      so these plans leave them out.\n";
/// helmfile's flags that take values, which may be private.
pub const VALUE_FLAGS: [&str; 2] = ["--state-values-set", "--state-values-set-string"];
const TEMPLATE_SWITCHES: [&str; 5] = [
    "--include-crds",
    "--is-upgrade",
    "--skip-tests",
    "--validate",
    "--debug",
];
const TEMPLATE_FLAGS: [&str; 3] = ["--api-versions", "--kube-version", "--show-only"];

/// Prints the plans, and exits as the worst of them does. `arguments` are helmfile's.
pub fn run(args: &Args, arguments: &[String]) -> Result<ExitCode> {
    let (links, plans) = (PrivateFolder::new()?, PrivateFolder::new()?);
    let link = links
        .path()
        .join(stand_in::NAME)
        .with_extension(std::env::consts::EXE_EXTENSION);
    platform::link(&platform::own_path()?, &link)?;
    let mut flags = Vec::from_iter(args.diff.then(|| "--diff".to_owned()));
    let config = args
        .common
        .config_file()
        .map(std::path::absolute)
        .transpose()?;
    flags.extend(config.map(|it| format!("--config={}", it.display())));
    let mut helmfile = Command::new("helmfile");
    helmfile
        .arg("--helm-binary")
        .arg(link)
        .args(arguments)
        .arg("template");
    let mut shared = Words(arguments.iter().map(OsString::from).collect());
    let selectors = ["-l", "--selector"]
        .map(|it| shared.take_values(it))
        .concat();
    helmfile
        .env(SELECTORS_VARIABLE, selectors.join("\n".as_ref()))
        .env(
            COMMAND_VARIABLE,
            next::printed(&shared.after("helmfile"), &[]).join(" "),
        )
        .env(FOLDER_VARIABLE, plans.path())
        .env(FLAGS_VARIABLE, flags.join("\n"));
    let output = platform::output_of(helmfile.stdin(Stdio::null()), b"", None)
        .context("cannot run helmfile")?;
    ensure!(
        output.status.success(),
        "helmfile failed: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );

    let mut all = Vec::new();
    for entry in fs::read_dir(plans.path())? {
        let plan = fs::read_to_string(entry?.path())?;
        let (status, text) = plan.split_once('\n').context("a plan was cut short")?;
        all.push((std::cmp::Reverse(status.parse::<u8>()?), text.to_owned()));
    }
    all.sort();
    let &(std::cmp::Reverse(worst), _) = all.first().context("helmfile has no such release")?;
    let unsafe_ones = all.iter().filter(|it| it.0.0 > 0).count();
    let heading = format!(
        "## caulk plan: {} of {} releases are safe\n",
        all.len() - unsafe_ones,
        all.len()
    );
    let texts = [heading]
        .into_iter()
        .chain(uninstalled(arguments)?)
        .chain(all.into_iter().map(|it| it.1))
        .chain([LIMITS.to_owned()]);
    console::print(Vec::from_iter(texts).join("\n").as_bytes())?;
    let is_excused = worst == FINDINGS && args.fail_on == Some(FailOn::Never);
    Ok(if is_excused {
        ExitCode::SUCCESS
    } else {
        worst.into()
    })
}

/// A line for each release with `installed: false`, which `helmfile template` passes over.
fn uninstalled(arguments: &[String]) -> Result<Vec<String>> {
    let mut list = Command::new("helmfile");
    list.args(arguments)
        .args(["list", "--output=json", "--skip-charts"]);
    let output = platform::output_of(list.stdin(Stdio::null()), b"", None)?;
    let releases = read_json(&output.stdout).context("cannot read what `helmfile list` printed")?;
    let leaving = releases
        .items()
        .iter()
        .filter(|it| it["installed"] == false && it["enabled"] != false);
    let line = |it: &Value| {
        let name = code(it["name"].text());
        format!(
            "Not planned: {name} has `installed: false`, so a sync uninstalls it if it is there.\n"
        )
    };
    Ok(leaving.map(line).collect())
}

/// Whether this plan is one of those of [`run`].
pub fn is_planning() -> bool {
    std::env::var_os(FOLDER_VARIABLE).is_some()
}

/// Under [`run`], plans the release that `helm template WORDS` would render.
pub fn in_place_of_template(words: &Words) -> Result<Option<ExitCode>> {
    // helmfile also renders into a folder, to patch a chart before it deploys that.
    let Some(folder) = std::env::var_os(FOLDER_VARIABLE).filter(|_| !words.has("--output-dir"))
    else {
        return Ok(None);
    };
    let mut words = words.clone();
    for flag in TEMPLATE_SWITCHES {
        words.take_switch(flag);
    }
    for flag in TEMPLATE_FLAGS {
        words.take_values(flag);
    }
    let arguments = &words.after("")[1..];
    let dry_run = DryRun::new("upgrade", arguments)?;
    if dry_run.names_caulk {
        words.take_values("--post-renderer");
    }
    let flags = std::env::var(FLAGS_VARIABLE).unwrap_or_default();
    let mut plan = Command::new(platform::own_path()?);
    plan.args(["plan", "--format=markdown", "--install", "--reset-values"])
        .args(flags.lines().map(OsString::from));
    let name = dry_run.command.release.unwrap_or_default();
    let namespace = words.values("--namespace").pop();
    let namespace = namespace.map(|it| format!(",namespace={}", it.display()));
    let own = format!("name={name}{}", namespace.unwrap_or_default());
    let theirs = std::env::var(SELECTORS_VARIABLE).unwrap_or_default();
    let mut selectors = Vec::from_iter(theirs.lines().map(|it| format!("{it},{own}")));
    if selectors.is_empty() {
        selectors.push(own);
    }
    plan.env(SELECTORS_VARIABLE, selectors.join("\n"))
        .env(stand_in::OWN_CALL_VARIABLE, "1");
    let output = platform::output_of(plan.args(&words.0).stdin(Stdio::null()), b"", None)?;
    let (status, text) = match output.status.code() {
        Some(status @ (0 | 1)) => (
            status as u8,
            String::from_utf8_lossy(&output.stdout).into_owned(),
        ),
        _ => {
            let error = String::from_utf8_lossy(&output.stderr);
            (
                FAILURE,
                format!("### Release {}\n\n{}", code(&name), block("text", &error)),
            )
        }
    };
    let file = PathBuf::from(folder).join(sha256_hex(arguments.join("\n").as_bytes()));
    fs::write(file, format!("{status}\n{text}"))?;
    Ok(Some(ExitCode::SUCCESS))
}

/// Under [`run`], the command that syncs the release which is being planned, with caulk's `flags`.
pub fn sync_command(flags: &[&str]) -> Option<String> {
    let mut command = std::env::var(COMMAND_VARIABLE).ok()?;
    for selector in std::env::var(SELECTORS_VARIABLE).ok()?.lines() {
        command += &format!(" -l {}", shell_word(selector));
    }
    command += " sync";
    if !flags.is_empty() {
        command += &format!(" --sync-args={}", shell_word(&flags.join(" ")));
    }
    Some(command)
}
