//! The report formats.

mod grouping;
mod inertness;
mod secrecy;
mod structure;

const FORMATS: [&str; 8] = [
    "human", "concise", "json", "sarif", "github", "gitlab", "junit", "markdown",
];
