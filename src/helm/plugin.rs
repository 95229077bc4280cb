//! Plugin folders that make Helm 4 accept caulk as a post-renderer.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use crate::manifest::{self, Fields, MAX_INPUT_BYTES};
use crate::platform;

/// The name to give `--post-renderer`. It must differ from the `caulk` command plugin's.
pub const POST_RENDERER: &str = "caulk-render";

/// The annotation by which Helm 4 remembers the template of each object that it hands over.
pub const TEMPLATE_ANNOTATION: &str = "postrenderer.helm.sh/postrender-filename";

/// Whether Helm 4 is running us as the plugin that [`register`] writes.
pub fn is_running() -> bool {
    std::env::var_os("HELM_PLUGIN_NAME").is_some_and(|name| name == POST_RENDERER)
}

/// Writes the post-renderer plugin into the folder `plugins`, and returns its own folder.
pub fn register(plugins: &Path, program: &Path) -> Result<PathBuf> {
    let folder = plugins.join(POST_RENDERER);
    write_plugin(&folder, program)
        .with_context(|| format!("cannot write the plugin to {}", folder.display()))?;
    Ok(folder)
}

fn write_plugin(folder: &Path, program: &Path) -> Result<()> {
    // Helm splits a command at spaces before it expands variables, so the path goes in a link.
    let name = format!("caulk{}", std::env::consts::EXE_SUFFIX);
    let command = json!({"command": format!("${{HELM_PLUGIN_DIR}}/{name}"), "args": ["render"]});
    let manifest = serde_yaml::to_string(&json!({
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": POST_RENDERER,
        "version": env!("CARGO_PKG_VERSION"),
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [command]},
    }))?;
    fs::create_dir_all(folder)?;
    let link = folder.join(name);
    if link.symlink_metadata().is_ok() {
        fs::remove_file(&link)?;
    }
    platform::link(program, &link)?;
    platform::write_atomically(&folder.join("plugin.yaml"), manifest.as_bytes())?;
    Ok(())
}

/// Links the user's other plugins into `plugins`. Listing two folders in `HELM_PLUGINS` instead
/// would hide their downloader plugins from Helm 4.
///
/// Helm refuses two plugins of one name in one folder. Across folders, it takes the first.
pub fn link_others(from: &[PathBuf], plugins: &Path) -> Result<()> {
    let mut names = HashSet::from([POST_RENDERER.to_owned()]);
    let folders = from.iter().filter_map(|folder| fs::read_dir(folder).ok());
    for (number, entry) in folders.flatten().flatten().enumerate() {
        let plugin = entry.path();
        if name_of(&plugin).is_some_and(|name| names.insert(name)) {
            let mut link = plugins.join(entry.file_name());
            if link.exists() {
                link.add_extension(number.to_string());
            }
            platform::link(&std::path::absolute(&plugin)?, &link)
                .with_context(|| format!("cannot link the plugin {}", plugin.display()))?;
        }
    }
    Ok(())
}

/// The name that the plugin in `folder` gives itself. `None` when the folder holds no plugin.
fn name_of(folder: &Path) -> Option<String> {
    let text = platform::read_limited(&folder.join("plugin.yaml"), MAX_INPUT_BYTES).ok()?;
    Some(
        manifest::read_first_document(text).ok()?["name"]
            .non_empty()?
            .to_owned(),
    )
}
