//! The wrapper's own flags, taken out from among Helm's.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::SignedDuration;

use crate::config::Config;
use crate::helm::names_a_stream;
use crate::manifest::MAX_INPUT_BYTES;
use crate::platform::{self, PrivateFolder};

/// Helm's flag for one argument of the post-renderer.
pub const RENDERER_FLAG: &str = "--post-renderer-args";
/// The post-renderer's flags that may be given directly. Helm has a `--ca-file` of its own.
const OWN_SWITCHES: [&str; 4] = ["--rotate", "--quiet", "--offline", "--live"];
#[rustfmt::skip]
const OWN_FLAGS: [&str; 10] = [
    "--accept", "--ca", "--ca-key", "--ca-secret", "--config", "--fail-on", "--format", "--now",
    "--report", "--select",
];
/// The flags of Helm and of the post-renderer that name a file to read.
#[rustfmt::skip]
const FILE_FLAGS: [&str; 8] = [
    "-f", "--values", "--set-file", "--kubeconfig", "--previous", "--config", "--ca-file", "--ca-key",
];

/// The flags that cure a refusal by deleting or replacing something.
#[derive(Clone, Copy)]
pub struct Cures {
    pub crds: bool,
    pub recreate: bool,
}

/// The arguments that follow a Helm verb.
#[derive(Clone)]
pub struct Words(pub Vec<OsString>);

impl Words {
    /// Whether `flag` is given, with or without a value.
    pub fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|word| flag_of(word) == Some(flag))
    }

    /// Whether the switch was on.
    pub fn take_switch(&mut self, flag: &str) -> bool {
        let (on, off) = (format!("{flag}=true"), format!("{flag}=false"));
        let mut is_on = false;
        self.0.retain(|word| {
            let is_ours = word == flag || *word == *on || *word == *off;
            is_on = if is_ours { *word != *off } else { is_on };
            !is_ours
        });
        is_on
    }

    /// Removes each use of a flag that takes a value, and returns the values.
    pub fn take_values(&mut self, flag: &str) -> Vec<OsString> {
        let mut values = Vec::new();
        let mut words = std::mem::take(&mut self.0).into_iter();
        while let Some(word) = words.next() {
            if word == flag {
                values.extend(words.next());
            } else if let Some((name, value)) = word.to_str().and_then(|word| word.split_once('='))
                && name == flag
            {
                values.push(value.into());
            } else {
                self.0.push(word);
            }
        }
        values
    }

    /// The values of `flag`, which stays in place.
    pub fn values(&self, flag: &str) -> Vec<OsString> {
        Self(self.0.clone()).take_values(flag)
    }

    /// Takes out the post-renderer's arguments, given directly or through Helm's flag for them.
    /// Without a `--config` among them, the nearest `.caulk.yaml` is added.
    pub fn take_renderer_arguments(&mut self) -> Vec<OsString> {
        let mut arguments = self.take_values(RENDERER_FLAG);
        let signs_with_own_ca = self.has("--ca-key");
        for flag in OWN_FLAGS
            .into_iter()
            .chain(signs_with_own_ca.then_some("--ca-file"))
        {
            for value in self.take_values(flag) {
                arguments.extend([flag.into(), value]);
            }
        }
        arguments.extend(
            OWN_SWITCHES
                .into_iter()
                .filter(|it| self.take_switch(it))
                .map(Into::into),
        );
        if !Self(arguments.clone()).has("--config")
            && let Some(file) = Config::find(Path::new("."))
        {
            arguments.extend(["--config".into(), file.into()]);
        }
        arguments
    }

    /// Helm's own arguments among these.
    pub fn without_own_flags(&self) -> Self {
        let mut words = self.clone();
        words.take_renderer_arguments();
        words
    }

    /// Takes out the switches for `--verify`, and says whether one was on. Helm's own `--verify`
    /// checks a packaged chart's signature, and must never be switched off. A folder has no
    /// signature, so there the flag is ours.
    pub fn take_verify(&mut self, chart: Option<&Path>) -> bool {
        self.take_switch("--verify-calls")
            | (chart.is_none_or(Path::is_dir) && self.take_switch("--verify"))
    }

    /// Takes out `--crds` and `--recreate`.
    pub fn take_cures(&mut self) -> Cures {
        Cures {
            crds: self.take_switch("--crds"),
            recreate: self.take_switch("--recreate"),
        }
    }

    /// Takes out `--prepare` and `--no-prepare`, and says whether caulk may write.
    pub fn take_prepare(&mut self) -> bool {
        let is_off = self.0.iter().any(|word| word == "--prepare=false");
        self.take_switch("--prepare");
        !(self.take_switch("--no-prepare") || is_off)
    }

    /// As [`Self::take_renderer_arguments`]. Each pipe that a flag names, on either side, is saved
    /// to a file in `folder`, since it will be read more than once.
    pub fn take_renderer_arguments_saving_streams(
        &mut self,
        folder: &PrivateFolder,
    ) -> Result<Vec<OsString>> {
        let mut own = Self(self.take_renderer_arguments());
        own.save_streams(folder, "caulk")?;
        self.save_streams(folder, "helm")?;
        Ok(own.0)
    }

    fn save_streams(&mut self, folder: &PrivateFolder, prefix: &str) -> Result<()> {
        let mut previous = String::new();
        for (index, word) in self.0.iter_mut().enumerate() {
            let text = word.to_string_lossy().into_owned();
            let attached = FILE_FLAGS.into_iter().find(|flag| text.starts_with(flag));
            // Helm takes `-if FILE` too.
            let follows = FILE_FLAGS.contains(&previous.as_str()) || previous == "-if";
            if (attached.is_some() || follows) && names_a_stream(Path::new(""), &text) {
                let mut saved = attached.unwrap_or_default().to_owned();
                for part in text[saved.len()..].split_inclusive([',', '=']) {
                    let name = part.trim_end_matches(',');
                    if part.ends_with('=') || !names_a_stream(Path::new(""), name) {
                        saved += part;
                        continue;
                    }
                    let file =
                        folder.write(format!("{prefix}-{index}-{}", saved.len()), &read(name)?)?;
                    saved += &format!("{}{}", file.display(), &part[name.len()..]);
                }
                *word = saved.into();
            }
            previous = text;
        }
        Ok(())
    }

    /// Whether Helm is told to wait for the rollout.
    pub fn waits(&self) -> bool {
        let is_off = |it: &OsString| it == "--wait=false" || it == "--wait=hookOnly";
        let flags = ["--wait", "--atomic", "--rollback-on-failure"];
        flags.iter().any(|flag| self.has(flag)) && !self.0.iter().any(is_off)
    }

    /// Helm's `--timeout`. One that cannot be read is Helm's to refuse.
    pub fn timeout(&self) -> Option<Duration> {
        let timeout: SignedDuration = self.values("--timeout").last()?.to_str()?.parse().ok()?;
        timeout.try_into().ok()
    }

    /// The whole command line, for Helm's parser.
    pub fn after(&self, verb: &str) -> Vec<String> {
        let words = self
            .0
            .iter()
            .map(|word| word.to_string_lossy().into_owned());
        std::iter::once(verb.to_owned()).chain(words).collect()
    }
}

fn read(stream: &str) -> Result<Vec<u8>> {
    let content = match stream {
        "-" => platform::read_stream_limited(std::io::stdin(), MAX_INPUT_BYTES),
        path => platform::read_limited(Path::new(path), MAX_INPUT_BYTES),
    };
    content.with_context(|| format!("cannot read {stream}"))
}

fn flag_of(word: &OsStr) -> Option<&str> {
    word.to_str()?.split('=').next()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Words {
        Words(line.split(' ').map(OsString::from).collect())
    }

    #[test]
    fn takes_only_its_own_flags() {
        let mut line = words("web --prepare ./chart --set a=--prepare --x=1 --x 2 --timeout 1m30s");
        assert!(line.take_switch("--prepare"));
        assert_eq!(line.take_values("--x"), ["1", "2"]);
        assert_eq!(line.timeout(), Some(Duration::from_secs(90)));
        assert_eq!(
            line.after("upgrade").join(" "),
            "upgrade web ./chart --set a=--prepare --timeout 1m30s"
        );
        let mut line = words("web --rotate --post-renderer-args=-q --ca-file=a --config b ./chart");
        assert_eq!(
            line.take_renderer_arguments(),
            ["-q", "--config", "b", "--rotate"]
        );
        assert_eq!(line.0, ["web", "--ca-file=a", "./chart"]);
        assert!(!words("--prepare --prepare=false").take_switch("--prepare"));
    }
}
