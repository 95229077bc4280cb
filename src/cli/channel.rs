//! Gets a message past Helm, which hides a post-renderer's standard error.

use std::fs::{File, OpenOptions};
use std::io::Write;

use super::console;
use crate::helm::Caller;
use crate::platform;

/// Names a file to which messages are appended. `helm caulk` sets it, and shows what arrives.
pub const MESSAGES_VARIABLE: &str = "CAULK_MESSAGES";

/// Writes messages where the user will see them, whoever called caulk.
#[derive(Clone, Copy)]
pub struct MessageChannel {
    /// The process whose standard error the user sees; `None` when Helm is not the caller.
    visible_pid: Option<u32>,
    helm_pid: Option<u32>,
    hides_failures: bool,
}

impl MessageChannel {
    /// The channel for a process that `caller` started.
    pub fn new(caller: &Caller) -> Self {
        let helm = caller.helm();
        Self {
            visible_pid: helm.map(|helm| helm.driver_pid.unwrap_or(helm.pid)),
            helm_pid: helm.map(|helm| helm.pid),
            hides_failures: helm.is_some_and(|helm| helm.is_helm4),
        }
    }

    /// Shows `text` to the user, on standard error if no other way is open.
    pub fn say(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        if let Some(mut channel) = self.open()
            && channel.write_all(text.as_bytes()).is_ok()
        {
            return;
        }
        console::print_error(text);
    }

    /// Shows a failure once: Helm 3 prints a failed post-renderer's standard error, but not Helm 4.
    pub fn fail(&self, text: &str) {
        if self.hides_failures {
            self.say(text)
        } else {
            console::print_error(text)
        }
    }

    /// The file, stream or terminal to write to. `None` for our own standard error.
    fn open(&self) -> Option<File> {
        if let Some(path) = std::env::var_os(MESSAGES_VARIABLE)
            && let Ok(file) = OpenOptions::new().append(true).create(true).open(path)
        {
            return Some(file);
        }
        platform::stderr_of(self.visible_pid?)
            .or_else(platform::controlling_terminal)
            // A driver does show Helm's standard error when Helm fails.
            .or_else(|| platform::stderr_of(self.helm_pid?))
    }
}
