//! `caulk setup`: registers the post-renderer plugin that Helm 4 needs.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use crate::cli::console;
use crate::helm::{Helm, plugin};

/// Registers the plugin with Helm 4, or says that Helm 3 needs none.
pub fn run() -> Result<()> {
    let helm = Helm::find();
    if helm.major_version()? < 4 {
        let advice = "This is Helm 3, which needs no setup: use `--post-renderer caulk`.\n\
             For a Helm 4 elsewhere, run `HELM_BIN=PATH caulk setup`.\n";
        return console::print(advice.as_bytes());
    }
    let folders = helm.plugin_folders()?;
    let plugins = folders.first().context("Helm names no plugin folder")?;
    if let Some(helm3) = Helm::all_on_path().find(|other| is_helm3_using(other, plugins)) {
        bail!(
            "Helm 3 ({helm3}) shares {}, and would load no plugin once a Helm 4 plugin is in it. \
             Give each Helm its own HELM_DATA_HOME, or use `caulk upgrade`, which needs no setup",
            plugins.display()
        );
    }
    let program = std::env::current_exe().context("cannot find caulk's own path")?;
    let folder = plugin::register(plugins, &program)?;
    let (name, folder) = (plugin::POST_RENDERER, folder.display());
    let done = format!("Registered {name} in {folder}\nUse `--post-renderer {name}`.\n");
    console::print(done.as_bytes())
}

fn is_helm3_using(helm: &Helm, plugins: &PathBuf) -> bool {
    helm.major_version().is_ok_and(|major| major < 4)
        && helm
            .plugin_folders()
            .is_ok_and(|folders| folders.contains(plugins))
}
