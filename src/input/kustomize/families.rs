//! Decides which kustomizations to build: those that no other includes.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::kustomization::{
    Kustomization, Patch, REMOTE, file_in, is_kustomization_file, may_name_remote_file,
};
use crate::chart::shortest_spelling;
use crate::config::absolute;
use crate::input::{DisjointSets, read_text, tree};
use crate::platform::Checkout;

/// Builds that share files, so that a fault in one may be a fault in all.
pub struct Family {
    /// Never empty.
    pub builds: Vec<Build>,
    /// Those that the user did not ask about, and that a fix must not break.
    pub relatives: Vec<Build>,
}

/// A kustomization with all that it includes. Paths are canonical.
#[derive(Clone, Default)]
pub struct Build {
    pub shown: PathBuf,
    pub(super) folder: PathBuf,
    pub(super) resources: Vec<PathBuf>,
    /// In the order in which they apply.
    pub(super) patches: Vec<Patch>,
    pub files: BTreeSet<PathBuf>,
    pub(super) obstacle: Option<&'static str>,
    pub(super) is_component: bool,
    pub(super) is_fragment: bool,
    /// What includes this fragment only adds other resources beside it.
    pub(super) is_unpatched: bool,
    is_wanted: bool,
}

/// Kustomizations by their canonical folders.
#[derive(Default)]
struct Forest(BTreeMap<PathBuf, Kustomization>);

/// Returns the builds that use any of `files`, and the files that are manifests by themselves.
/// `named` are the paths that the user gave.
pub fn sort(
    files: Vec<PathBuf>,
    named: &[PathBuf],
    checkout: &Checkout,
) -> (Vec<Family>, Vec<PathBuf>) {
    let canonical: Vec<_> = files.iter().map(|file| absolute(file)).collect();
    let forest = Forest::around(&canonical, named, checkout);
    let mut builds = forest.builds();
    let used: HashSet<_> = forest.0.values().flat_map(|own| &own.files).collect();
    let mut loose = Vec::new();
    for (file, path) in files.into_iter().zip(&canonical) {
        if !used.contains(path) && !forest.has_unused_patch(path) {
            loose.push(file);
        }
    }
    mark_wanted(&mut builds, &canonical.iter().collect());
    (families(builds), loose)
}

/// Marks the builds whose own kustomization is among `files`, and for any file that these do not
/// use, the builds that do. So one overlay does not bring in the others through their base.
fn mark_wanted(builds: &mut [Build], files: &HashSet<&PathBuf>) {
    let mut uncovered = files.clone();
    for build in builds.iter_mut() {
        if file_in(&build.folder).is_some_and(|file| files.contains(&absolute(&file))) {
            build.is_wanted = true;
            for file in &build.files {
                uncovered.remove(file);
            }
        }
    }
    for build in builds {
        build.is_wanted |= build.files.iter().any(|file| uncovered.contains(file));
    }
}

/// Groups the builds that share a resource or a patch, and keeps the groups with a wanted one.
fn families(builds: Vec<Build>) -> Vec<Family> {
    let (mut sets, mut first_users) = (DisjointSets::new(builds.len()), HashMap::new());
    for (index, build) in builds.iter().enumerate() {
        let patches = build.patches.iter().map(|patch| &patch.file);
        for file in build.resources.iter().chain(patches) {
            sets.join(index, *first_users.entry(file).or_insert(index));
        }
    }
    let mut families = Vec::new();
    for members in sets.group(builds) {
        let (builds, relatives) = members.into_iter().partition(|build| build.is_wanted);
        families.push(Family { builds, relatives });
    }
    families.retain(|family| !family.builds.is_empty());
    families
}

impl Forest {
    /// The kustomizations above `files`, and those nearby that may include them.
    fn around(files: &[PathBuf], named: &[PathBuf], checkout: &Checkout) -> Self {
        let (mut forest, mut seen) = (Self::default(), HashSet::new());
        for file in files {
            for folder in file.ancestors().skip(1) {
                if !seen.insert(folder) {
                    break;
                }
                forest.add(folder, checkout);
                if folder.join(".git").exists() {
                    break;
                }
            }
        }
        let named: Vec<_> = named.iter().map(|path| absolute(path)).collect();
        let scopes: BTreeSet<_> = forest.0.keys().map(|own| scope_of(own)).collect();
        for (scope, depth) in scopes {
            if named.iter().any(|path| scope.starts_with(path)) {
                continue;
            }
            for entry in tree::walker(&scope).max_depth(depth).build().flatten() {
                if is_kustomization_file(entry.path()) {
                    forest.add(tree::folder_of(entry.path()), checkout);
                }
            }
        }
        forest
    }

    fn add(&mut self, folder: &Path, checkout: &Checkout) {
        let mut pending = vec![folder.to_owned()];
        while let Some(folder) = pending.pop() {
            if !self.0.contains_key(&folder)
                && let Some(own) = Kustomization::read(&folder, checkout)
            {
                pending.extend(own.children.iter().chain(&own.plugin_children).cloned());
                self.0.insert(folder, own);
            }
        }
    }

    fn builds(&self) -> Vec<Build> {
        let (mut included, mut commented_out) = (HashSet::new(), HashSet::new());
        for own in self.0.values() {
            included.extend(own.children.iter().chain(&own.plugin_children));
            commented_out.extend(&own.commented_out);
        }
        let (mut builds, mut reached) = (Vec::new(), HashSet::new());
        let (roots, others): (Vec<_>, Vec<_>) =
            self.0.keys().partition(|folder| !included.contains(folder));
        let roots = roots
            .into_iter()
            .map(|own| (own, commented_out.contains(own)));
        let mut pending: VecDeque<_> = roots.collect();
        // Only those that include each other are still unreached when their turn comes.
        let mut others = others.into_iter().map(|own| (own, false));
        let (mut built, mut unpatched) = (HashSet::new(), HashSet::new());
        while let Some((folder, is_fragment)) = pending.pop_front().or_else(|| others.next()) {
            let is_covered = if is_fragment { &built } else { &reached };
            let Some(own) = self.0.get(folder) else {
                continue;
            };
            if is_covered.contains(folder.as_path()) {
                continue;
            }
            let mut build = Build {
                shown: shortest_spelling(folder),
                folder: folder.clone(),
                is_component: own.is_component,
                is_fragment: is_fragment || own.is_component,
                is_unpatched: unpatched.contains(folder) && !own.is_component,
                ..Build::default()
            };
            let mut visited = HashSet::new();
            self.gather(folder, false, &mut build, &mut visited);
            let visited: Vec<_> = visited.into_iter().map(|(folder, _)| folder).collect();
            reached.extend(&visited);
            if build.obstacle.is_some() {
                // The parts that can be built still show what their patches write.
                built.insert(folder.as_path());
                pending.extend(own.children.iter().map(|child| (child, true)));
                if !own.transforms && (!build.is_fragment || build.is_unpatched) {
                    unpatched.extend(&own.children);
                }
            } else {
                built.extend(visited);
            }
            builds.push(build);
        }
        builds
    }

    fn gather<'a>(
        &'a self,
        folder: &'a Path,
        holds_plugins: bool,
        build: &mut Build,
        visited: &mut HashSet<(&'a Path, bool)>,
    ) {
        let Some(own) = self.0.get(folder) else {
            let reason = "names a folder that has no kustomization";
            build.obstacle.get_or_insert(reason);
            return;
        };
        if !visited.insert((folder, holds_plugins)) {
            return;
        }
        for child in &own.children {
            self.gather(child, holds_plugins, build, visited);
        }
        for child in &own.plugin_children {
            self.gather(child, true, build, visited);
        }
        build.files.extend(own.files.iter().cloned());
        build.obstacle = build.obstacle.or(own.obstacle);
        if !holds_plugins {
            build.resources.extend(own.resources.iter().cloned());
            build.patches.extend(own.patches.iter().cloned());
        } else if own
            .files
            .iter()
            .any(|file| may_name_remote_file(&read_text(file)))
        {
            build.obstacle = Some(REMOTE);
        }
    }

    /// Whether `file` looks like a patch that a scaffold ships commented out.
    fn has_unused_patch(&self, file: &Path) -> bool {
        file.ancestors().skip(1).any(|folder| {
            let (Some(own), Ok(inside)) = (self.0.get(folder), file.strip_prefix(folder)) else {
                return false;
            };
            inside.to_string_lossy().contains("patch")
                || own.commented_out.iter().any(|path| path == file)
        })
    }
}

/// Where, and how deep, to look for kustomizations that include the one in `folder`.
fn scope_of(folder: &Path) -> (PathBuf, Option<usize>) {
    /// Reaches `overlays/prod/kustomization.yaml` from the folder that holds `base`.
    const NEARBY: usize = 3;
    match tree::repository_of(folder) {
        Some(repository) => (repository, None),
        None => (folder.parent().unwrap_or(folder).to_owned(), Some(NEARBY)),
    }
}
