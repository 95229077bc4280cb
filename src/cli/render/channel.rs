//! Gets a message past Helm, which hides a post-renderer's standard error.

use std::fs::{File, OpenOptions};
use std::io::Write;

use crate::cli::console;
use crate::helm::Caller;
use crate::platform;

/// Names a file that `helm caulk` shows to the user.
pub const MESSAGES_VARIABLE: &str = "CAULK_MESSAGES";

#[derive(Clone, Copy)]
pub struct MessageChannel {
    /// `None` when Helm is not the caller.
    helm_pid: Option<u32>,
    hides_failures: bool,
}

impl MessageChannel {
    pub fn new(caller: &Caller) -> Self {
        let helm = caller.helm();
        Self {
            helm_pid: helm.map(|helm| helm.pid),
            hides_failures: helm.is_some_and(|helm| helm.is_helm4),
        }
    }

    pub fn say(&self, text: &str) {
        if text.is_empty() {
            return;
        }
        let is_delivered = match self.helm_pid.and_then(open_past_helm) {
            Some(mut channel) => channel.write_all(text.as_bytes()).is_ok(),
            None => false,
        };
        if !is_delivered {
            console::print_error(text);
        }
    }

    /// Helm 3 does show the standard error of a post-renderer that fails, and once is enough.
    pub fn fail(&self, text: &str) {
        if self.hides_failures {
            self.say(text)
        } else {
            console::print_error(text)
        }
    }
}

fn open_past_helm(helm_pid: u32) -> Option<File> {
    if let Some(path) = std::env::var_os(MESSAGES_VARIABLE)
        && let Ok(file) = OpenOptions::new().append(true).open(path)
    {
        return Some(file);
    }
    platform::stderr_of(helm_pid).or_else(platform::controlling_terminal)
}
