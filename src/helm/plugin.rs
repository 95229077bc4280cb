//! Plugin folders that make Helm 4 accept caulk as a post-renderer.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use crate::platform;

/// The name to give `--post-renderer`. It must differ from the `caulk` command plugin's.
pub const POST_RENDERER: &str = "caulk-render";

/// Writes the post-renderer plugin into the folder `plugins`, and returns its own folder.
pub fn register(plugins: &Path, program: &Path) -> Result<PathBuf> {
    // Helm splits a command at spaces before it expands variables, so the path goes in a link.
    let folder = plugins.join(POST_RENDERER);
    let link = format!("caulk{}", std::env::consts::EXE_SUFFIX);
    let manifest = json!({
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": POST_RENDERER,
        "version": env!("CARGO_PKG_VERSION"),
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": format!("${{HELM_PLUGIN_DIR}}/{link}"), "args": ["render"]}]},
    });
    let write = || {
        fs::create_dir_all(&folder)?;
        if folder.join(&link).symlink_metadata().is_ok() {
            fs::remove_file(folder.join(&link))?;
        }
        platform::link(program, &folder.join(&link))?;
        platform::write_atomically(
            &folder.join("plugin.yaml"),
            serde_yaml::to_string(&manifest)?.as_bytes(),
        )?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write the plugin to {}", folder.display()))?;
    Ok(folder)
}

/// Links the user's other plugins into `plugins`. Listing two folders in
/// `HELM_PLUGINS` instead would hide their downloader plugins from Helm 4.
pub fn link_others(from: &[PathBuf], plugins: &Path) -> Result<()> {
    for entry in from
        .iter()
        .filter_map(|folder| fs::read_dir(folder).ok())
        .flatten()
        .flatten()
    {
        let link = plugins.join(entry.file_name());
        if entry.path().is_dir() && !link.exists() {
            platform::link(&std::path::absolute(entry.path())?, &link)
                .with_context(|| format!("cannot link the plugin {}", entry.path().display()))?;
        }
    }
    Ok(())
}
