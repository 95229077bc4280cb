//! Each way of installing, updating and removing the plugin that `docs/installing.md` names, under
//! Helm 3 and Helm 4, on a machine without Rust.

mod action;
mod host;
mod machine;

use std::fs;

use crate::support::command::run;
use host::Host;
use machine::{Machine, VERSION, on_both_helms};

#[test]
#[ignore = "needs Helm and git; run scripts/test"]
fn a_git_url_takes_the_binary_on_the_path_and_follows_it_at_an_update() {
    on_both_helms(|machine| {
        let host = Host::serve(machine.path("www"));
        machine.publish(VERSION);
        machine.binary("path/caulk", VERSION);
        machine.install(&host.url("caulk.git"));
        machine.assert_works(VERSION);

        machine.publish("9.9.9");
        machine.binary("path/caulk", "9.9.9");
        run(&mut machine.helm(&["plugin", "update", "caulk"])).succeeds();
        machine.assert_works("9.9.9");

        machine.uninstall(&["caulk"]);
    });
}

#[test]
#[ignore = "needs Helm and git; run scripts/test"]
fn an_update_that_finds_no_binary_leaves_the_old_one_working() {
    on_both_helms(|machine| {
        let host = Host::serve(machine.path("www"));
        machine.publish(VERSION);
        machine.binary("path/caulk", VERSION);
        machine.install(&host.url("caulk.git"));
        fs::remove_file(machine.path("path/caulk")).unwrap();
        let update = ["plugin", "update", "caulk"];
        run(&mut machine.helm(&update)).succeeds();

        machine.publish("9.9.9");
        run(&mut machine.helm(&update)).fails_with("there is no caulk 9.9.9 at hand");
        machine.assert_works(VERSION);

        machine.binary("downloads/caulk", "9.9.9");
        run(machine.helm(&update).env("CAULK_BINARY", "downloads/caulk")).succeeds();
        machine.assert_works("9.9.9");
    });
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_checkout_takes_the_binary_that_is_named_and_is_updated_by_installing_again() {
    on_both_helms(|machine| {
        for version in [VERSION, "9.9.9"] {
            machine.write_checkout("my checkout", version);
            machine.binary("caulk-linux-amd64", version);
            let mut install = machine.helm(&["plugin", "install", "./my checkout"]);
            run(install.env("CAULK_BINARY", "caulk-linux-amd64")).succeeds();
            machine.assert_works(version);

            machine.uninstall(&["caulk"]);
            assert!(machine.path("my checkout/plugin.yaml").exists());
        }
    });
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn a_binary_of_another_version_is_refused_with_a_way_out() {
    on_both_helms(|machine| {
        machine.write_checkout("checkout", VERSION);
        machine.binary("path/caulk", "0.0.1");
        let install = ["plugin", "install", "./checkout"];

        run(&mut machine.helm(&install)).fails_with("helm plugin uninstall caulk");
        machine.uninstall(&["caulk"]);
        run(machine.helm(&install).env("CAULK_BINARY", "path/caulk"))
            .fails_with("not an executable caulk");
        machine.uninstall(&["caulk"]);

        machine.binary("path/caulk", VERSION);
        run(&mut machine.helm(&install)).succeeds();
        machine.assert_works(VERSION);
    });
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn an_unpacked_archive_installs_and_is_updated_by_unpacking_the_next() {
    on_both_helms(|machine| {
        machine.unpack(&machine.package(VERSION));
        run(&mut machine.helm(&["plugin", "install", "./caulk"])).succeeds();
        machine.assert_works(VERSION);

        machine.unpack(&machine.package("9.9.9"));
        machine.assert_works("9.9.9");

        machine.uninstall(&["caulk"]);
    });
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn helm_4_installs_an_archive_from_a_file_or_a_url() {
    let machine = Machine::new(true);
    let host = Host::serve(machine.path("www"));
    for version in [VERSION, "9.9.9"] {
        let archive = machine.package(version);
        for source in [format!("./www/{archive}"), host.url(&archive)] {
            machine.install(&source);
            machine.assert_works(version);
            machine.uninstall(&["caulk"]);
        }
    }
}

#[test]
#[ignore = "needs Helm; run scripts/test"]
fn helm_4_uninstalls_the_post_renderer_along_with_the_plugin() {
    let machine = Machine::new(true);
    machine.install(&format!("./www/{}", machine.package(VERSION)));
    run(&mut machine.helm(&["caulk", "setup"])).succeeds();
    machine.assert_corrects(&["template", "./chart", "--post-renderer=caulk-render"]);

    machine.uninstall(&["caulk", "caulk-render"]);
}
