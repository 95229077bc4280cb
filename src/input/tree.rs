//! Walks the user's folders.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use ignore::{DirEntry, WalkBuilder};

use crate::chart::CHART_FILE;
use crate::config::absolute;
use crate::platform::Checkout;

/// A walker that passes over what is hidden, ignored by git, vendored by Go, or inside a chart.
pub fn walker(root: &Path) -> WalkBuilder {
    let mut walker = WalkBuilder::new(root);
    walker
        // Only when it requires git does the walker pass over a .gitignore above the repository.
        .require_git(repository_of(root).is_some())
        .ignore(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(is_wanted);
    walker
}

fn is_wanted(entry: &DirEntry) -> bool {
    let path = entry.path();
    let is_go_vendor = entry.file_name() == "vendor" && path.join("modules.txt").is_file();
    !is_go_vendor && !path.with_file_name(CHART_FILE).is_file()
}

/// The canonical root of the git repository that holds `path`.
pub fn repository_of(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    let root = path.ancestors().find(|own| own.join(".git").exists())?;
    Some(root.to_owned())
}

/// The folder that a fix under `path` must stay within.
pub fn tree_of(path: &Path) -> Option<PathBuf> {
    let folder = match enclosing_chart(path) {
        _ if path.is_dir() => path.to_owned(),
        Some(chart) if !path.is_symlink() => chart,
        _ => folder_of(path).to_owned(),
    };
    repository_of(&folder).or_else(|| folder.canonicalize().ok())
}

/// What the inputs at `paths` may read: the repository of each, or without one the folder that is
/// named, and the current one if that holds it.
pub fn checkout_of(paths: &[PathBuf]) -> Checkout {
    let (mut roots, current) = (Vec::new(), absolute(Path::new(".")));
    for path in paths.iter().filter(|path| path.exists()) {
        let is_near = repository_of(path).is_none() && absolute(path).starts_with(&current);
        roots.extend(
            tree_of(path)
                .into_iter()
                .chain(is_near.then(|| current.clone())),
        );
        if roots.iter().all(|root| !absolute(path).starts_with(root)) {
            roots.push(absolute(path));
        }
        roots.sort();
        roots.dedup();
    }
    Checkout::of(roots)
}

/// Refuses a `path` that the user has named, if a link in a repository leads it out of that one.
pub fn refuse_link_out(path: &Path) -> Result<()> {
    for link in path.ancestors().filter(|it| it.is_symlink()) {
        if let Some(repository) = repository_of(folder_of(link))
            && !absolute(link).starts_with(repository)
        {
            bail!(
                "{} is a link that leaves the repository; name its target itself",
                link.display()
            );
        }
    }
    Ok(())
}

/// The notice for a link that was not followed.
pub fn link_notice(link: &Path) -> String {
    format!(
        "{} is a link that leaves the checkout, so it was not read",
        link.display()
    )
}

/// The folder that holds `file`, as the user spelt it.
pub fn folder_of(file: &Path) -> &Path {
    file.parent().map_or(Path::new("."), or_current)
}

fn or_current(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() {
        Path::new(".")
    } else {
        folder
    }
}

/// Whether `path` has a `Chart.yaml`.
pub fn is_chart_folder(path: &Path) -> bool {
    path.join(CHART_FILE).is_file()
}

/// The chart that renders `path`. A subchart needs its parent's values, so that is the parent.
pub fn enclosing_chart(path: &Path) -> Option<PathBuf> {
    let absolute = path.canonicalize().ok()?;
    let mut chart = absolute.ancestors().find(|own| is_chart_folder(own))?;
    while let Some(charts) = chart.parent()
        && let Some(parent) = charts.parent()
        && charts.ends_with("charts")
        && is_chart_folder(parent)
    {
        chart = parent;
    }
    // Keep the user's spelling where it reaches that far.
    let mut spelt = path.ancestors().map(or_current);
    let spelt = spelt.find(|folder| folder.canonicalize().is_ok_and(|own| own == chart));
    Some(spelt.unwrap_or(chart).to_owned())
}

/// Whether `path` is named like a packaged chart.
pub fn is_archive(path: &Path) -> bool {
    has_extension(path, &["tgz"]) || path.to_string_lossy().ends_with(".tar.gz")
}

/// Whether `path` is a YAML or JSON file.
pub fn is_manifest_file(path: &Path) -> bool {
    is_manifest_name(path) && path.is_file()
}

/// Whether `path` is named like one.
pub fn is_manifest_name(path: &Path) -> bool {
    has_extension(path, &["yaml", "yml", "json"])
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    let own = path.extension().unwrap_or_default();
    extensions
        .iter()
        .any(|known| own.eq_ignore_ascii_case(known))
}
