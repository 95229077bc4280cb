//! The files of a git revision, in a private folder.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::{kustomize, tree};
use crate::chart::CHART_FILE;
use crate::config::absolute;
use crate::platform::{self, Checkout, OFFLINE_LIMIT, PrivateFolder};

/// Keeps each reply of git well within the limit on a child's output.
const FILES_AT_ONCE: usize = 2000;

/// A revision's charts, kustomizations and manifests.
pub struct Revision {
    repository: PathBuf,
    folder: PrivateFolder,
}

struct Blob<'a> {
    id: &'a str,
    path: &'a Path,
    is_link: bool,
}

impl Revision {
    /// Copies them as they are stored: a checkout would run the repository's filters.
    pub fn export(repository: &Path, name: &OsStr) -> Result<Self> {
        let arguments = ["ls-tree", "-r", "-z", "--end-of-options"].map(OsStr::new);
        let listing = git(
            repository,
            &[&arguments[..], &[name]].concat(),
            Stdio::null(),
        )?;
        let listing = String::from_utf8_lossy(&listing);
        let mut blobs: Vec<_> = listing.split('\0').filter_map(Blob::parse).collect();
        let is_marker = |path: &Path| {
            path.ends_with(CHART_FILE) || kustomize::FILE_NAMES.iter().any(|it| path.ends_with(it))
        };
        let roots: HashSet<_> = blobs
            .iter()
            .filter(|it| is_marker(it.path))
            .filter_map(|it| it.path.parent())
            .collect();
        blobs.retain(|it| {
            it.is_link
                || tree::is_manifest_name(it.path)
                || tree::is_archive(it.path)
                || it.path.ancestors().any(|it| roots.contains(it))
        });

        let (folder, mut links) = (PrivateFolder::new()?, Vec::new());
        // It marks the root of the checkout.
        folder.write(".git", b"")?;
        for blobs in blobs.chunks(FILES_AT_ONCE) {
            let mut ids = tempfile::tempfile()?;
            ids.write_all(
                String::from_iter(blobs.iter().map(|it| format!("{}\n", it.id))).as_bytes(),
            )?;
            ids.rewind()?;
            let reply = git(
                repository,
                &["cat-file", "--batch=%(objectsize)"].map(OsStr::new),
                ids.into(),
            )?;
            let mut rest = &reply[..];
            for blob in blobs {
                let content = take_blob(&mut rest)
                    .with_context(|| format!("git lacks {}", blob.path.display()))?;
                if blob.is_link {
                    links.push((blob.path, String::from_utf8_lossy(content).into_owned()));
                } else {
                    folder.write(blob.path, content)?;
                }
            }
        }
        // Last, and never below another, so that nothing is written through one.
        let paths: HashSet<_> = links.iter().map(|(path, _)| *path).collect();
        for (path, target) in links
            .iter()
            .filter(|(it, _)| !it.ancestors().skip(1).any(|it| paths.contains(it)))
        {
            let link = folder.path().join(path);
            std::fs::create_dir_all(tree::folder_of(&link))?;
            _ = platform::link(Path::new(target), &link);
        }
        Ok(Self {
            repository: repository.to_owned(),
            folder,
        })
    }

    /// The revision's version of a file or folder of the checkout, if it has one.
    pub fn counterpart(&self, path: &Path) -> Option<PathBuf> {
        let own =
            absolute(self.folder.path()).join(absolute(path).strip_prefix(&self.repository).ok()?);
        self.checkout().holds(&own).then_some(own)
    }

    /// What its files may read.
    pub fn checkout(&self) -> Checkout {
        Checkout::of(vec![absolute(self.folder.path())])
    }
}

impl<'a> Blob<'a> {
    /// Reads `MODE blob ID\tPATH`. A crafted tree may name `..`, which git itself would not check out.
    fn parse(entry: &'a str) -> Option<Self> {
        let (facts, path) = entry.split_once('\t')?;
        let ((mode, id), path) = (facts.split_once(" blob ")?, Path::new(path));
        let stays_inside = path
            .components()
            .all(|it| matches!(it, Component::Normal(name) if name != ".git"));
        stays_inside.then_some(Self {
            id,
            path,
            is_link: mode == "120000",
        })
    }
}

/// Takes `SIZE\nCONTENT\n` from the start of `reply`.
fn take_blob<'a>(reply: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (size, rest) = reply.split_at(memchr::memchr(b'\n', reply)?);
    let (content, rest) = rest[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
    *reply = rest.get(1..)?;
    Some(content)
}

fn git(repository: &Path, arguments: &[&OsStr], input: Stdio) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    // A partial clone would fetch what it lacks.
    command
        .arg("-C")
        .arg(repository)
        .args(arguments)
        .env("GIT_ALLOW_PROTOCOL", "none")
        .stdin(input);
    let output =
        platform::output_of(&mut command, b"", Some(OFFLINE_LIMIT)).context("cannot run git")?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(output.stdout)
}
