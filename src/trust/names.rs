//! What names suggest, where there is no better evidence.

/// Whether the name of a Secret, key or folder suggests certificates.
pub fn looks_like_tls(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["tls", "cert", "crt", "pem", "ssl", "pki", ".key"]
        .iter()
        .any(|hint| name.contains(hint))
        || is_named_ca(&name)
}

/// Whether a word of the name, such as `ca` or `root`, suggests a CA.
pub fn is_named_ca(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    words(&name).any(|word| matches!(word, "ca" | "cacert" | "cabundle" | "rootca" | "root"))
}

/// Whether a Secret's name says that it holds something other than certificates.
pub(super) fn looks_like_credentials(name: &str) -> bool {
    const HINTS: [&str; 9] = [
        "password",
        "passwd",
        "token",
        "credentials",
        "creds",
        "license",
        "apikey",
        "db",
        "database",
    ];
    words(name).any(|word| HINTS.contains(&word))
}

/// Whether two names, split at `.`, `-` and `_`, have a word in common.
pub fn shares_a_word(one: &str, other: &str) -> bool {
    words(one).any(|word| words(other).any(|theirs| theirs == word))
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(['.', '-', '_'])
}
