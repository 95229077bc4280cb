//! `caulk setup`: registers the post-renderer plugin that Helm 4 needs.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::cli::console;
use crate::helm::{Helm, plugin};

pub fn run() -> Result<()> {
    let helm = Helm::find();
    if helm.major_version()? < 4 {
        let advice = "This is Helm 3, which needs no setup: use `--post-renderer caulk`.\n\
             For a Helm 4 elsewhere, run `HELM_BIN=PATH caulk setup`.\n";
        return console::print(advice.as_bytes());
    }
    let plugins = helm
        .plugin_folders()?
        .into_iter()
        .next()
        .context("Helm names no plugin folder")?;
    let folder = plugin::register(
        &plugins,
        &std::env::current_exe().context("cannot find caulk's own path")?,
    )?;
    console::print(
        format!(
            "Registered {0} in {1}\nUse `--post-renderer {0}`.\n",
            plugin::POST_RENDERER,
            folder.display()
        )
        .as_bytes(),
    )?;

    if let Some(helm3) = Helm::all_on_path().find(|other| is_helm3_using(other, &plugins)) {
        console::print_error(&format!(
            "caulk: warning: Helm 3 ({helm3}) shares this folder, and loads no plugins while a \
             Helm 4 plugin is in it.\n\
             Give each Helm its own HELM_DATA_HOME, or delete {} and use `helm caulk upgrade`, \
             which works on both.\n",
            folder.display()
        ));
    }
    Ok(())
}

fn is_helm3_using(helm: &Helm, plugins: &PathBuf) -> bool {
    helm.major_version().is_ok_and(|major| major < 4)
        && helm
            .plugin_folders()
            .is_ok_and(|folders| folders.contains(plugins))
}
