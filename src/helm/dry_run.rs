//! `helm upgrade --dry-run=server`: the release as Helm would render it against the cluster.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;

use super::program::complaint;
use super::{Helm, HelmCommand, HelmProcess, plugin};
use crate::manifest::{self, Fields, Manifest, Object, Schemas, masked};
use crate::pki::decode_base64;
use crate::platform;

/// Flags that would make the run real, change what it prints, or put Secrets into its errors.
const DROPPED_SWITCHES: [&str; 3] = ["--dry-run", "--hide-secret", "--debug"];
/// The flags whose values may be passwords.
pub const PRIVATE_FLAGS: [&str; 6] = [
    "--set",
    "--set-string",
    "--set-json",
    "--set-literal",
    "--password",
    "--kube-token",
];
const TOO_OLD: &str =
    "this Helm cannot render against the cluster; caulk needs Helm 3.14 or later to plan";
/// Less than this fits into a record of 1 MiB, however badly it packs.
const LARGE_RELEASE: usize = 750 << 10;

impl HelmFailure {
    /// Whether Helm is from before `--dry-run=server`.
    pub fn is_too_old(&self) -> bool {
        self.0 == TOO_OLD
    }

    /// Whether the manifest has an object of a kind that the cluster does not serve.
    pub fn is_unknown_kind(&self) -> bool {
        self.0.contains("resource mapping not found")
            && !self.0.contains("current release manifest")
    }

    /// Whether that is the kind which `crd` defines.
    pub fn names_kind_of(&self, crd: &Object) -> bool {
        let spec = &crd.value["spec"];
        let (kind, group) = (spec["names"]["kind"].text(), spec["group"].text());
        self.0
            .contains(&format!("kind \"{kind}\" in version \"{group}/"))
    }
}

/// The arguments of an install or upgrade, as a dry run without caulk.
pub struct DryRun {
    pub(super) arguments: Vec<String>,
    pub command: HelmCommand,
    /// caulk is named as the `--post-renderer`, as it is without `caulk upgrade`.
    pub names_caulk: bool,
}

/// What Helm would store. It has no `Debug`, since it holds Secrets.
pub struct RenderedRelease(pub(super) Value);

/// Helm's own words, without the values on its command line.
#[derive(Debug, thiserror::Error)]
#[error("Helm failed: {0}")]
pub struct HelmFailure(pub String);

impl DryRun {
    /// The dry run of the upgrade that `helm` is making, with no post-renderer at all.
    pub fn of_process(helm: &HelmProcess) -> Result<Self> {
        let mut arguments = helm.arguments.clone();
        take_values(&mut arguments, "--post-renderer");
        let verb = arguments.iter().position(|word| word == "upgrade");
        arguments.remove(verb.context("it is no upgrade")?);
        let mut dry_run = Self::new("upgrade", &arguments)?.without_validation();
        dry_run.command = helm.command.clone();
        Ok(dry_run)
    }

    /// Without the check against the OpenAPI schemas, which is most of the run time.
    pub fn without_validation(mut self) -> Self {
        self.arguments
            .insert(1, "--disable-openapi-validation".into());
        self
    }

    /// The dry run for the `arguments` that follow `helm upgrade` or `helm install`.
    pub fn new(verb: &str, arguments: &[String]) -> Result<Self> {
        let mut arguments = arguments.to_vec();
        arguments.retain(|word| !DROPPED_SWITCHES.contains(&flag_of(word)));
        take_values(&mut arguments, "--output");
        take_values(&mut arguments, "-o");
        let renderers = take_values(&mut arguments.clone(), "--post-renderer");
        if renderers.last().is_none_or(|renderer| is_caulk(renderer)) {
            take_values(&mut arguments, "--post-renderer");
            take_values(&mut arguments, "--post-renderer-args");
        }
        // Ours come first, where no flag that lacks its value can swallow them.
        let ours = [verb, "--dry-run=server", "--output=json"].map(String::from);
        let arguments = [&ours[..], &arguments].concat();
        let command = HelmCommand::parse(&arguments, &platform::environment(), Path::new(""))
            .context("cannot read Helm's arguments")?;
        ensure!(
            command.release.is_some(),
            "name a release and a chart, as for `helm upgrade`"
        );
        ensure!(command.dry_run, "these arguments would not be a dry run");
        Ok(Self {
            arguments,
            command,
            names_caulk: renderers.last().is_some_and(|it| is_caulk(it)),
        })
    }

    /// What `helm template` renders with the same arguments, and these `flags`.
    pub fn template(&self, helm: &Helm, flags: &[String]) -> Result<Vec<u8>> {
        let mut command = helm.command();
        command
            .arg("template")
            .args(flags)
            .args(&self.arguments[3..])
            .stdin(Stdio::inherit());
        let output = helm.output_within(command, b"", None)?;
        if !output.status.success() {
            return Err(HelmFailure(self.without_private_values(&complaint(&output))).into());
        }
        Ok(output.stdout)
    }

    /// Runs Helm, for no longer than `limit`. Fails with a [`HelmFailure`] when Helm does.
    pub fn run(&self, helm: &Helm, limit: Option<Duration>) -> Result<RenderedRelease> {
        let mut command = helm.command();
        command.args(&self.arguments).stdin(Stdio::inherit());
        let kube = &self.command.kube;
        command
            .envs(&kube.environment)
            .current_dir(Path::new(".").join(&kube.directory));
        let output = helm.output_within(command, b"", limit)?;
        if !output.status.success() && complaint(&output).contains(r#""server" for "--dry-run""#) {
            return Err(HelmFailure(TOO_OLD.into()).into());
        }
        if !output.status.success() {
            return Err(HelmFailure(self.without_private_values(&complaint(&output))).into());
        }
        // Pulling a chart or its dependencies prints lines of its own first.
        let mut lines = output.stdout.split(|&byte| byte == b'\n');
        let json = lines.rfind(|line| line.starts_with(b"{"));
        let release = manifest::read_json(json.context("Helm printed no release")?)
            .context("cannot read the release that Helm printed")?;
        Ok(RenderedRelease(release))
    }

    fn without_private_values(&self, error: &str) -> String {
        let mut private = Vec::new();
        for flag in PRIVATE_FLAGS {
            for value in take_values(&mut self.arguments.clone(), flag) {
                let settings = value.split(',');
                private.extend(settings.map(|it| it.split_once('=').map_or(it, |it| it.1).into()));
            }
        }
        masked(error.trim_start_matches("UPGRADE FAILED: "), private)
    }
}

impl RenderedRelease {
    /// The release's name.
    pub fn name(&self) -> &str {
        self.0["name"].text()
    }

    /// The release's namespace.
    pub fn namespace(&self) -> &str {
        self.0["namespace"].text()
    }

    /// The revision that the upgrade would make.
    pub fn revision(&self) -> u64 {
        self.0["version"].as_u64().unwrap_or(1)
    }

    /// Whether it is applied server-side. `None` from Helm 3, which knows of no such thing.
    pub fn server_side(&self) -> Option<bool> {
        Some(self.0["apply_method"].non_empty()? == "ssa")
    }

    /// Whether Helm 4 rendered it.
    pub fn is_from_helm4(&self) -> bool {
        self.server_side().is_some()
    }

    /// What the chart's `NOTES.txt` says.
    pub fn notes(&self) -> &str {
        self.0["info"]["notes"].text()
    }

    /// The values that the user gave.
    pub fn values(&self) -> &Value {
        &self.0["config"]
    }

    /// The chart's `version` and `appVersion`.
    pub fn chart_versions(&self) -> Vec<String> {
        let metadata = &self.0["chart"]["metadata"];
        let versions = [&metadata["version"], &metadata["appVersion"]].into_iter();
        versions
            .filter_map(|version| version.non_empty().map(str::to_owned))
            .collect()
    }

    /// The path and text of each template. Helm prints none of a subchart's.
    pub fn templates(&self) -> Vec<(&str, String)> {
        let mut templates = Vec::new();
        for file in self.0["chart"]["templates"].items() {
            let bytes = decode_base64(file["data"].text().as_bytes()).unwrap_or_default();
            let text = String::from_utf8_lossy(&bytes).into_owned();
            templates.push((file["name"].text(), text));
        }
        templates
    }

    /// About how many bytes its record takes. `None` when it is too small to be worth packing.
    pub fn stored_size_if_large(&self) -> Result<Option<usize>> {
        let json = serde_json::to_vec(&self.0)?;
        if json.len() < LARGE_RELEASE {
            return Ok(None);
        }
        let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
        gzip.write_all(&json)?;
        Ok(Some(gzip.finish()?.len().div_ceil(3) * 4))
    }

    /// What Helm shows a post-renderer, then what it hides: in Helm 3, the hooks.
    pub fn manifests(&self) -> Result<[Manifest; 2]> {
        let (mut shown, mut hooks) = (self.0["manifest"].text().to_owned(), String::new());
        for hook in self.0["hooks"].items() {
            let (path, text) = (hook["path"].text(), hook["manifest"].text());
            hooks += &format!("---\n# Source: {path}\n{text}\n");
        }
        if self.is_from_helm4() {
            shown += &std::mem::take(&mut hooks);
        }
        Ok([
            Manifest::parse("<manifest>", shown.into(), Schemas::Skip)?,
            Manifest::parse("<hooks>", hooks.into(), Schemas::Skip)?,
        ])
    }
}

/// Whether any part of an argument names a pipe, so that no flag that takes a file is missed.
pub fn names_a_stream(directory: &Path, argument: &str) -> bool {
    let argument = argument.strip_prefix("-f").unwrap_or(argument);
    argument.split([',', '=']).any(|part| {
        let metadata = directory.join(part).metadata();
        part == "-"
            || part.starts_with("/dev/")
            || metadata.is_ok_and(|it| !it.is_file() && !it.is_dir())
    })
}

/// `--set` for `--set=a=b`, and any other word as it is.
pub(super) fn flag_of(word: &str) -> &str {
    word.split_once('=').map_or(word, |(flag, _)| flag)
}

fn is_caulk(renderer: &str) -> bool {
    renderer == plugin::POST_RENDERER || Path::new(renderer).file_stem() == Some("caulk".as_ref())
}

/// Removes each use of a flag that takes a value, and returns the values.
pub(super) fn take_values(arguments: &mut Vec<String>, flag: &str) -> Vec<String> {
    let mut values = Vec::new();
    let mut words = std::mem::take(arguments).into_iter();
    while let Some(word) = words.next() {
        if word == flag {
            values.extend(words.next());
        } else if flag_of(&word) == flag {
            values.push(word[flag.len() + 1..].to_owned());
        } else {
            arguments.push(word);
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    fn dry_run(line: &str) -> DryRun {
        let words: Vec<_> = line.split(' ').map(str::to_owned).collect();
        DryRun::new("upgrade", &words).unwrap()
    }

    #[test]
    fn no_argument_makes_the_run_real() {
        for line in [
            "r chart --dry-run=none",
            "r chart --dry-run=false --debug -o yaml",
            "--dry-run r chart --hide-secret --output=table",
        ] {
            assert_eq!(
                dry_run(line).arguments.join(" "),
                "upgrade --dry-run=server --output=json r chart"
            );
        }
    }

    #[test]
    fn a_pipe_is_seen_behind_any_flag() {
        let is_stream = |argument| names_a_stream(Path::new(""), argument);
        for argument in [
            "-",
            "-f-",
            "--values=a.yaml,-",
            "/dev/fd/63",
            "--set-file=key=/dev/stdin",
        ] {
            assert!(is_stream(argument), "{argument}");
        }
        for argument in ["-f", "Cargo.toml", "--set=a=b", "."] {
            assert!(!is_stream(argument), "{argument}");
        }
    }

    #[test]
    fn only_another_post_renderer_stays_with_helm() {
        let ours = dry_run("r chart --post-renderer ./bin/caulk --post-renderer-args --rotate");
        assert!(ours.names_caulk && !ours.arguments.contains(&"--rotate".into()));
        assert_eq!(ours.command.post_renderer, None);
        let theirs = dry_run("r chart --post-renderer=./other --post-renderer-args=x");
        assert!(!theirs.names_caulk);
        assert_eq!(theirs.command.post_renderer.as_deref(), Some("./other"));
    }

    #[test]
    fn an_error_repeats_no_value_of_the_command_line() {
        let error = dry_run("r chart --set a=hunter2,b=swordfish")
            .without_private_values("UPGRADE FAILED: hunter2 is not \"swordfish\"");
        assert_eq!(error, "… is not \"…\"");
    }
}
