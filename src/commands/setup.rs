//! `caulk setup`: links `caulk-helm`, and registers the post-renderer plugin that Helm 4 needs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::stand_in;
use crate::cli::console::{self, say};
use crate::helm::{Helm, plugin};
use crate::manifest::shell_word;
use crate::platform;

/// Makes the link, and registers the plugin if Helm is of version 4.
pub fn run() -> Result<()> {
    let program = platform::own_path().context("cannot find caulk's own path")?;
    let has_link = link_beside(&program)?;
    let helm = Helm::find();
    if helm.major_version()? < 4 {
        let advice = "This is Helm 3, whose post-renderer needs no setup: use `--post-renderer caulk`.\n\
             For the post-renderer of a Helm 4 elsewhere, run `HELM_BIN=PATH caulk setup`.\n";
        return console::print(advice.as_bytes());
    }
    let folders = helm.plugin_folders()?;
    let plugins = folders.first().context("Helm names no plugin folder")?;
    if let Some(helm3) = Helm::all_on_path().find(|other| is_helm3_using(other, plugins)) {
        let obstacle = format!(
            "the post-renderer plugin is not registered, because Helm 3 ({helm3}) shares {}, and \
             would then load no plugin. `caulk upgrade` and caulk-helm do not need it; for \
             --post-renderer, give each Helm its own HELM_DATA_HOME",
            plugins.display()
        );
        ensure!(has_link, obstacle);
        say(&format!("warning: {obstacle}"));
        return Ok(());
    }
    let folder = plugin::register(plugins, &program)?;
    let (name, folder) = (plugin::POST_RENDERER, folder.display());
    let done = format!("Registered {name} in {folder}\nUse `--post-renderer {name}`.\n");
    console::print(done.as_bytes())
}

/// Returns whether the link is there. The plugin may still be of use without it.
fn link_beside(program: &Path) -> Result<bool> {
    let link = program
        .with_file_name(stand_in::NAME)
        .with_extension(std::env::consts::EXE_EXTENSION);
    let is_there = || same_file::is_same_file(&link, program).unwrap_or(false);
    if let Err(error) = platform::link(program, &link)
        && !is_there()
    {
        let target = shell_word(&program.to_string_lossy()).into_owned();
        say(&format!(
            "note: cannot make {}: {error}; in a folder on PATH, run `ln -s {target} caulk-helm`",
            link.display()
        ));
        return Ok(false);
    }
    console::print(
        format!(
            "Linked {}. Give it to helmfile as `helmBinary`.\n",
            link.display()
        )
        .as_bytes(),
    )?;
    Ok(true)
}

fn is_helm3_using(helm: &Helm, plugins: &PathBuf) -> bool {
    helm.major_version().is_ok_and(|major| major < 4)
        && helm
            .plugin_folders()
            .is_ok_and(|folders| folders.contains(plugins))
}
