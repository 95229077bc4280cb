//! The Application or HelmRelease on the command line, and Helm's arguments for it.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::chart::read_file;
use crate::cluster::Cluster;
use crate::commands::render::namespace_of;
use crate::commands::upgrade::Words;
use crate::helm::DryRun;
use crate::input::{Declaration, Installation, Tool};
use crate::judge::Session;
use crate::manifest::{Fields, Inventory, Manifest, Object, Schemas};
use crate::platform::PrivateFolder;

/// An Application or a HelmRelease, with its chart.
pub struct Declared {
    pub object: Arc<Object>,
    pub declaration: Declaration,
    pub installation: Installation,
    /// Where an object without a namespace goes.
    pub namespace: String,
    /// That of the Application or HelmRelease itself.
    pub own_namespace: String,
    /// For Helm: the release, the chart, the values, and the user's own flags.
    pub arguments: Vec<String>,
    /// What of it caulk cannot see.
    pub doubt: Option<String>,
    _values: PrivateFolder,
}

impl Declared {
    /// Reads `FILE [CHART] [FLAGS]`. `None` if the first argument is no such file, but a release.
    pub fn read(arguments: &[String]) -> Result<Option<(Self, Cluster)>> {
        let (file, rest) = match arguments {
            [file, rest @ ..] if file.contains(['.', '/']) && Path::new(file).is_file() => {
                (file, rest)
            }
            _ => return Ok(None),
        };
        let chart = rest.first().filter(|it| !it.starts_with('-'));
        let mut words = Words(
            rest[usize::from(chart.is_some())..]
                .iter()
                .map(OsString::from)
                .collect(),
        );
        let release = words.take_values("--release").pop();
        let flags = &words.after("upgrade")[1..];
        let kube = DryRun::new(
            "upgrade",
            &[&["release".into(), "chart".into()], flags].concat(),
        )?
        .command
        .kube;

        let objects = Manifest::parse(file, read_file(Path::new(file))?, Schemas::Parse)?;
        if let Some(unreadable) = objects.unreadable.first() {
            bail!("{unreadable}");
        }
        let (object, declaration) = only_declaration(&objects, release)?;
        let own_namespace = object
            .namespace()
            .map_or_else(|| namespace_of(&kube), str::to_owned);
        let (cluster, beside) = (
            Cluster::new(kube),
            Inventory::new(objects.objects, Some(&own_namespace)),
        );
        let installations = Session::new(Some(&cluster)).read(|snapshot| {
            let namespace = Some(own_namespace.as_str());
            let find = |kind: &str, name: &str| {
                beside
                    .find(kind, namespace, name)
                    .or_else(|| snapshot.get(kind, namespace, name).found())
            };
            Installation::all_of(&object, Path::new(file), chart.map(Path::new), &find)
        })?;
        let installation = installations.into_iter().next().with_context(|| {
            format!("the chart of {declaration} is not in this repository; name it after {file}")
        })?;

        let rendered_for = declaration
            .namespace
            .clone()
            .unwrap_or(own_namespace.clone());
        let destination = object.value["spec"]["destination"]["namespace"].non_empty();
        let values = PrivateFolder::new()?;
        let mut arguments = vec![
            declaration.release.clone(),
            installation.chart.display().to_string(),
            format!("--namespace={rendered_for}"),
        ];
        let mut files = installation.values_files.clone();
        if installation.values.is_object() {
            files.push(values.write("values.json", installation.values.to_string().as_bytes())?);
        }
        ensure!(
            !declaration.release.starts_with('-'),
            "{:?} is no release name",
            declaration.release
        );
        arguments.extend(files.iter().map(|it| format!("--values={}", it.display())));
        arguments.extend(installation.set.iter().map(|it| format!("--set={it}")));
        arguments.extend(installation.text_flags.iter().chain(flags).cloned());
        let doubt = if declaration.sources > 1 {
            Some(format!(
                "{declaration} has several sources, and only the first chart was planned"
            ))
        } else {
            installation.lacks_values.then(|| {
                format!("some values of {declaration} are neither here nor in the cluster")
            })
        };
        let declared = Self {
            namespace: destination
                .filter(|_| declaration.tool == Tool::Argocd)
                .map_or(rendered_for, str::to_owned),
            object,
            declaration,
            installation,
            own_namespace,
            arguments,
            doubt,
            _values: values,
        };
        Ok(Some((declared, cluster)))
    }
}

fn only_declaration(
    manifest: &Manifest,
    release: Option<OsString>,
) -> Result<(Arc<Object>, Declaration)> {
    let all = manifest
        .objects
        .iter()
        .filter_map(|it| Some((it.clone(), Declaration::of(it)?)));
    let mut all: Vec<_> = all
        .filter(|(_, it)| release.as_ref().is_none_or(|name| *name == *it.release))
        .collect();
    match all.len() {
        1 => Ok(all.remove(0)),
        0 => bail!("{} has no such Application or HelmRelease", manifest.file),
        _ => bail!(
            "{} declares several releases; choose one of them with --release",
            manifest.file
        ),
    }
}
