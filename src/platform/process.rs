//! Other processes: those above us, and our children.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// Far more wrappers than anyone puts between Helm and its post-renderer.
const MAX_ANCESTORS: usize = 12;

/// One of our ancestor processes, with its command line.
pub struct Process {
    pub pid: u32,
    pub arguments: Vec<String>,
    pub executable: Option<PathBuf>,
}

/// The environment, working directory and start time of a process.
pub struct ProcessDetails {
    pub environment: HashMap<String, String>,
    pub directory: PathBuf,
    pub started: Timestamp,
}

/// Our parent, its parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Process> {
    let mut system = System::new();
    let mut next = Some(Pid::from_u32(std::process::id()));
    let lineage = std::iter::from_fn(move || {
        let wanted = ProcessRefreshKind::nothing()
            .with_cmd(UpdateKind::Always)
            .with_exe(UpdateKind::Always);
        let process = inspect(&mut system, next?, wanted)?;
        next = process.parent();
        let pid = process.pid().as_u32();
        let arguments = process.cmd().iter().map(|it| it.to_string_lossy().into());
        Some(Process {
            pid,
            arguments: exact_arguments(pid).unwrap_or_else(|| arguments.collect()),
            executable: process.exe().map(Path::to_owned),
        })
    });
    lineage.skip(1).take(MAX_ANCESTORS)
}

fn inspect(system: &mut System, pid: Pid, wanted: ProcessRefreshKind) -> Option<&sysinfo::Process> {
    let only = ProcessesToUpdate::Some(&[pid]);
    system.refresh_processes_specifics(only, false, wanted.without_tasks());
    system.process(pid)
}

impl Process {
    /// The program's name in lower case, without its folder or extension.
    pub fn program(&self) -> String {
        let invoked_as = self.arguments.first().map(Path::new);
        let path = invoked_as.or(self.executable.as_deref());
        let name = path.and_then(Path::file_name).unwrap_or_default();
        let name = name.to_string_lossy().to_lowercase();
        // A login shell's name starts with a dash.
        name.trim_start_matches('-')
            .trim_end_matches(".exe")
            .to_owned()
    }

    /// Reads its details. Where they cannot be read, ours stand in, since we inherited them.
    pub fn details(&self) -> ProcessDetails {
        let mut details = ProcessDetails {
            environment: environment(),
            directory: PathBuf::new(),
            started: Timestamp::now(),
        };
        let wanted = ProcessRefreshKind::nothing()
            .with_environ(UpdateKind::Always)
            .with_cwd(UpdateKind::Always);
        let mut system = System::new();
        let Some(process) = inspect(&mut system, Pid::from_u32(self.pid), wanted) else {
            return details;
        };
        if !process.environ().is_empty() {
            details.environment.clear();
        }
        for entry in process.environ() {
            if let Some((name, value)) = entry.to_string_lossy().split_once('=')
                && !name.is_empty()
            {
                details
                    .environment
                    .insert(variable_name(name), value.to_owned());
            }
        }
        if let Some(directory) = process.cwd() {
            details.directory = directory.to_owned();
        }
        if let Ok(rough) = Timestamp::from_second(process.start_time().cast_signed()) {
            details.started = exact_start(self.pid, rough).unwrap_or(rough);
        }
        details
    }
}

/// Our own environment.
pub fn environment() -> HashMap<String, String> {
    let mut variables = HashMap::new();
    for (name, value) in std::env::vars_os() {
        let name = variable_name(&name.to_string_lossy());
        variables.insert(name, value.to_string_lossy().into_owned());
    }
    variables
}

/// The name under which a variable is stored: upper case on Windows, which ignores case.
fn variable_name(name: &str) -> String {
    if cfg!(windows) {
        name.to_uppercase()
    } else {
        name.to_owned()
    }
}

/// The arguments from `/proc`. sysinfo drops empty ones, as in `--kube-context ""`.
fn exact_arguments(pid: u32) -> Option<Vec<String>> {
    let line = String::from_utf8_lossy(&read_proc(pid, "cmdline")?).into_owned();
    Some(line.split_terminator('\0').map(str::to_owned).collect())
}

fn read_proc(pid: u32, file: &str) -> Option<Vec<u8>> {
    if !cfg!(target_os = "linux") {
        return None;
    }
    fs::read(format!("/proc/{pid}/{file}")).ok()
}

/// The start time from `/proc`. sysinfo's is up to two seconds early, as it rounds twice.
fn exact_start(pid: u32, rough: Timestamp) -> Option<Timestamp> {
    const TICKS_PER_SECOND: f64 = 100.0;
    const START_TIME_FIELD: usize = 19;
    let stat = String::from_utf8(read_proc(pid, "stat")?).ok()?;
    let (_, after_name) = stat.rsplit_once(')')?;
    let ticks = after_name.split_whitespace().nth(START_TIME_FIELD)?;
    let ticks: f64 = ticks.parse().ok()?;
    let now = Timestamp::now();
    let uptime = fs::read_to_string("/proc/uptime").ok()?;
    let uptime: f64 = uptime.split(' ').next()?.parse().ok()?;
    let age = jiff::SignedDuration::try_from_secs_f64(uptime - ticks / TICKS_PER_SECOND).ok()?;
    // Some containers report an uptime of their own.
    now.checked_sub(age)
        .ok()
        .filter(|exact| exact.duration_since(rough).as_secs().abs() <= 3)
}

/// Asks a child process to stop, as Ctrl-C would.
pub fn interrupt(pid: u32) {
    let wanted = ProcessRefreshKind::nothing();
    if let Some(process) = inspect(&mut System::new(), Pid::from_u32(pid), wanted) {
        // Windows has no such signal; its console has already told the child.
        process.kill_with(sysinfo::Signal::Interrupt);
    }
}

/// Ends a child process at once.
pub(super) fn kill(pid: u32) {
    let wanted = ProcessRefreshKind::nothing();
    if let Some(process) = inspect(&mut System::new(), Pid::from_u32(pid), wanted) {
        process.kill();
    }
}

/// This program's file, and not the link through which it was started.
pub fn own_path() -> std::io::Result<std::path::PathBuf> {
    let path = std::env::current_exe()?;
    if path.is_symlink() {
        path.canonicalize()
    } else {
        Ok(path)
    }
}
