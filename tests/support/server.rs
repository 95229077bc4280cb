//! Background processes that cannot outlive the test, even when it is killed.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use super::command::isolated;

/// Runs a server until stdin closes, then removes its folder. The kernel closes stdin however the
/// test ends, whereas destructors run neither after a signal nor for statics.
const SUPERVISOR: &str = r#"
folder=$1 log=$2; shift 2
exec 3<&0
"$@" >"$log" 2>&1 & server=$!
{ read -r _ <&3; kill -KILL "$server"; } & watcher=$!
wait "$server"
kill "$watcher"
touch "$log.ended"
read -r _
rm -rf "$folder"
# After a kill, a command that was still running can bring its home folder back.
{ sleep 10; rm -rf "$folder"; } &
"#;

pub struct Server {
    supervisor: Child,
    log: PathBuf,
}

impl Server {
    /// Starts `program` in `folder`, which is removed when the server is dropped.
    pub fn start(program: &Path, arguments: &[String], folder: &Path) -> Self {
        let log = folder
            .join(program.file_name().expect("a program name"))
            .with_extension("log");
        let mut command = isolated(Path::new("sh"), folder);
        command
            .args(["-c", SUPERVISOR, "supervisor"])
            .args([folder, &log, program])
            .args(arguments);
        // In a group of its own, the supervisor survives Ctrl-C and can clean up.
        command
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        Self {
            supervisor: command.spawn().expect("sh starts"),
            log,
        }
    }

    pub fn assert_running(&self) {
        if self.log.with_extension("log.ended").exists() {
            panic!(
                "a server ended early:\n{}",
                fs::read_to_string(&self.log).unwrap_or_default()
            );
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Waiting closes stdin first.
        _ = self.supervisor.wait();
    }
}

/// Distinct loopback ports that were free a moment ago.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let listeners =
        [(); N].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port"));
    listeners
        .each_ref()
        .map(|listener| listener.local_addr().unwrap().port())
}
