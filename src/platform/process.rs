//! Other processes: those above us, and our children.

use std::fs::{self, File, OpenOptions};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

/// Far more wrappers than anyone puts between Helm and its post-renderer.
const MAX_ANCESTORS: usize = 12;

pub struct Process {
    pub pid: u32,
    pub arguments: Vec<String>,
    executable: Option<PathBuf>,
}

pub struct ProcessDetails {
    pub environment: Vec<(String, String)>,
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
        let arguments = process
            .cmd()
            .iter()
            .map(|argument| argument.to_string_lossy().into_owned())
            .collect();
        Some(Process {
            pid: process.pid().as_u32(),
            arguments: exact_arguments(process.pid().as_u32()).unwrap_or(arguments),
            executable: process.exe().map(Path::to_owned),
        })
    });
    lineage.skip(1).take(MAX_ANCESTORS)
}

fn inspect(system: &mut System, pid: Pid, wanted: ProcessRefreshKind) -> Option<&sysinfo::Process> {
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        wanted.without_tasks(),
    );
    system.process(pid)
}

impl Process {
    /// The program's name in lower case, without its folder or extension.
    pub fn program(&self) -> String {
        let path = self
            .arguments
            .first()
            .map(Path::new)
            .or(self.executable.as_deref());
        let name = path
            .and_then(Path::file_name)
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        // A login shell's name starts with a dash.
        name.trim_start_matches('-')
            .trim_end_matches(".exe")
            .to_owned()
    }

    /// Falls back on our own environment and directory, which we inherited.
    pub fn details(&self) -> ProcessDetails {
        let mut system = System::new();
        let wanted = ProcessRefreshKind::nothing()
            .with_environ(UpdateKind::Always)
            .with_cwd(UpdateKind::Always);
        let process = inspect(&mut system, Pid::from_u32(self.pid), wanted);
        let variable = |entry: &std::ffi::OsString| {
            entry
                .to_string_lossy()
                .split_once('=')
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
        };
        let environment = match process.map(sysinfo::Process::environ) {
            Some(entries) if !entries.is_empty() => entries.iter().filter_map(variable).collect(),
            _ => std::env::vars_os()
                .map(|(name, value)| {
                    (
                        name.to_string_lossy().into(),
                        value.to_string_lossy().into(),
                    )
                })
                .collect(),
        };
        let rough = process
            .and_then(|process| Timestamp::from_second(process.start_time().try_into().ok()?).ok());
        ProcessDetails {
            environment,
            directory: process
                .and_then(sysinfo::Process::cwd)
                .map(Path::to_owned)
                .unwrap_or_default(),
            started: rough.map_or_else(Timestamp::now, |rough| {
                exact_start(self.pid, rough).unwrap_or(rough)
            }),
        }
    }
}

/// On Linux sysinfo drops empty arguments, which would give `--kube-context ""` the next word as its value.
fn exact_arguments(pid: u32) -> Option<Vec<String>> {
    let line = fs::read(format!("/proc/{pid}/cmdline"))
        .ok()
        .filter(|_| cfg!(target_os = "linux"))?;
    Some(
        String::from_utf8_lossy(&line)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect(),
    )
}

/// On Linux sysinfo's start time is up to two seconds early, as it rounds twice.
fn exact_start(pid: u32, rough: Timestamp) -> Option<Timestamp> {
    const TICKS_PER_SECOND: f64 = 100.0;
    const START_TIME_FIELD: usize = 19;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))
        .ok()
        .filter(|_| cfg!(target_os = "linux"))?;
    let ticks: f64 = stat
        .rsplit_once(')')?
        .1
        .split_whitespace()
        .nth(START_TIME_FIELD)?
        .parse()
        .ok()?;
    let now = Timestamp::now();
    let uptime: f64 = fs::read_to_string("/proc/uptime")
        .ok()?
        .split(' ')
        .next()?
        .parse()
        .ok()?;
    let age = jiff::SignedDuration::try_from_secs_f64(uptime - ticks / TICKS_PER_SECOND).ok()?;
    // Some containers report an uptime of their own.
    now.checked_sub(age)
        .ok()
        .filter(|exact| exact.duration_since(rough).as_secs().abs() <= 3)
}

/// The standard error of another process, if it is a terminal or a pipe.
/// In a file, that process would write over our text.
#[cfg(target_os = "linux")]
pub fn stderr_of(pid: u32) -> Option<File> {
    use std::os::unix::fs::FileTypeExt;
    let path = format!("/proc/{pid}/fd/2");
    let kind = fs::metadata(&path).ok()?.file_type();
    (kind.is_fifo() || kind.is_char_device())
        .then(|| OpenOptions::new().write(true).open(path).ok())?
}

#[cfg(not(target_os = "linux"))]
pub fn stderr_of(_pid: u32) -> Option<File> {
    None
}

pub fn controlling_terminal() -> Option<File> {
    OpenOptions::new()
        .write(true)
        .open(if cfg!(windows) { "CONOUT$" } else { "/dev/tty" })
        .ok()
}

/// Asks a child process to stop, as Ctrl-C would.
pub fn interrupt(pid: u32) {
    if let Some(process) = inspect(
        &mut System::new(),
        Pid::from_u32(pid),
        ProcessRefreshKind::nothing(),
    ) {
        // Windows has no such signal; its console has already told the child.
        process.kill_with(sysinfo::Signal::Interrupt);
    }
}
