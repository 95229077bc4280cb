use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::Path;

use super::*;

#[test]
fn a_private_folder_is_the_users_alone_and_goes_when_dropped() {
    let folder = PrivateFolder::new().unwrap();
    let path = folder.path().to_owned();
    let file = folder.write("templates/a.yaml", b"a").unwrap();
    assert_eq!(fs::read(file).unwrap(), b"a");
    assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o700);
    drop(folder);
    assert!(!path.exists());
}

#[test]
fn a_rewritten_source_keeps_its_owner_and_mode() {
    let tree = PrivateFolder::new().unwrap();
    let file = tree.write("a.yaml", b"old").unwrap();
    // Only root can give a file away; anyone else checks the mode and their own ownership.
    let _ = chown(&file, Some(1234), Some(5678));
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    let before = file.metadata().unwrap();
    rewrite_source(&file, tree.path(), b"old", b"new").unwrap();
    let after = file.metadata().unwrap();
    assert_eq!(fs::read(&file).unwrap(), b"new");
    assert_eq!(
        (after.uid(), after.gid(), after.mode()),
        (before.uid(), before.gid(), before.mode())
    );
}

#[test]
fn a_source_is_rewritten_only_through_links_that_stay_in_the_tree() {
    let root = PrivateFolder::new().unwrap();
    let inside = root.write("tree/a.yaml", b"old").unwrap();
    let outside = root.write("tree-sibling/a.yaml", b"old").unwrap();
    let tree = root.path().join("tree");
    symlink(&inside, tree.join("in.yaml")).unwrap();
    symlink(&outside, tree.join("out.yaml")).unwrap();
    symlink("../tree-sibling", tree.join("folder")).unwrap();

    for name in ["out.yaml", "folder/a.yaml"] {
        let error = rewrite_source(&tree.join(name), &tree, b"old", b"new").unwrap_err();
        assert!(error.to_string().contains("outside"), "{error}");
    }
    rewrite_source(&tree.join("in.yaml"), &tree, b"old", b"new").unwrap();
    assert!(tree.join("in.yaml").is_symlink());
    assert_eq!(fs::read(inside).unwrap(), b"new");
    assert_eq!(fs::read(outside).unwrap(), b"old");
}

#[test]
fn a_source_that_changed_is_left_alone() {
    for content in ["odd", "older", ""] {
        let tree = PrivateFolder::new().unwrap();
        let file = tree.write("a.yaml", content.as_bytes()).unwrap();
        let error = rewrite_source(&file, tree.path(), b"old", b"new").unwrap_err();
        assert!(error.to_string().contains("has changed"), "{error}");
        assert_eq!(fs::read_to_string(&file).unwrap(), content);
        assert_eq!(fs::read_dir(tree.path()).unwrap().count(), 1);
    }
}

#[test]
fn reading_stops_just_past_the_limit() {
    let folder = PrivateFolder::new().unwrap();
    let file = folder.write("a", b"12345").unwrap();
    assert_eq!(read_limited(&file, 5).unwrap(), b"12345");
    assert_eq!(read_stream_limited(&b"12345"[..], 5).unwrap(), b"12345");
    assert_eq!(
        read_limited(&file, 4).unwrap_err().kind(),
        ErrorKind::FileTooLarge
    );
    let endless = read_stream_limited(io::repeat(0), 1 << 20).unwrap_err();
    assert_eq!(endless.to_string(), "it is over the limit of 1 MiB");
}

#[test]
fn a_link_to_a_device_is_not_read() {
    let folder = PrivateFolder::new().unwrap();
    let link = folder.path().join("values.yaml");
    symlink("/dev/zero", &link).unwrap();
    let error = read_limited(&link, 1 << 20).unwrap_err();
    assert!(error.to_string().contains("device"), "{error}");
    assert_eq!(read_limited(Path::new("/dev/null"), 1).unwrap(), b"");
}

#[test]
fn a_child_is_ended_at_its_limit() {
    let mut sleep = std::process::Command::new("sleep");
    let limit = Some(std::time::Duration::from_millis(10));
    let error = super::output_of(sleep.arg("600"), b"", limit).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::TimedOut);
}
