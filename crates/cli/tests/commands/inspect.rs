use super::*;

#[test]
fn a_method_is_listed_in_either_tier() {
    for tier in ["baseline", "opt"] {
        assert_mentions(
            &output(&format!("compile --tier {tier} app.jar divide")),
            &["demo.Calls.divide", "idiv", "ret"],
        );
    }
}

#[test]
fn profiles_and_loop_entries_give_other_code() {
    let listings =
        ["", " --osr 4", " --profile 100000"].map(|options| output(&format!("compile app.jar sum{options}")));
    assert!(listings[0] != listings[1] && listings[0] != listings[2]);
}

#[test]
fn a_jar_gets_a_summary() {
    for tier in ["baseline", "opt"] {
        assert_mentions(
            &output(&format!("compile --check --tier {tier} app.jar")),
            &["21 methods of 2 classes compiled, 0 failed"],
        );
    }
    assert_eq!(output("verify app.jar"), "app.jar: 2 classes verified\n");
}

#[test]
fn the_format_of_a_graph_follows_its_file() {
    assert_eq!(output("graph app.jar sum -o sum.dot"), "");
    assert_mentions(&std::fs::read_to_string(FOLDER.join("sum.dot")).unwrap(), &["digraph"]);
    serde_json::from_str::<serde_json::Value>(&output("graph app.jar sum --format json")).unwrap();
    assert_mentions(&output("graph app.jar sum --phase all"), &sunda::phases());
}

#[test]
fn what_cannot_be_shown_is_bad_input() {
    assert_refused("compile app.jar foreign", &["demo.Calls.foreign()", "native"]);
    assert_refused("compile app.jar sum 5", &["--profile"]);
    assert_refused("compile app.jar sum --osr 1000", &["demo.Calls.sum", "1000"]);
    assert_refused("graph app.jar sum --phase absent", &["no phase absent", "all"]);
    assert_refused("graph app.jar sum --format absent", &["no format absent", "dot"]);
    assert_refused("graph app.jar sum --tier baseline", &["no graph"]);
}

#[test]
fn faults_in_a_folder_are_listed_and_give_1() {
    let folder = edited(|bytes| break_divide(bytes));
    for command in ["verify", "compile --tier baseline"] {
        let report = outcome(sunda(command).arg(folder.path()), 1).0;
        assert_mentions(&report, &["demo.Calls", "VerifyError", "divide", "1 class refused"]);
    }
    assert_refused(&format!("verify {}/demo/Calls.class", folder.path().display()), &["VerifyError"]);
}

#[test]
fn an_absent_class_is_no_fault() {
    let folder = edited(|_| {});
    std::fs::remove_file(folder.path().join("demo/Base.class")).unwrap();
    assert_mentions(&outcome(sunda("verify").arg(folder.path()), 0).0, &["skipped demo.Calls: it needs demo.Base"]);
}

#[test]
fn the_command_describes_itself() {
    assert_eq!(output("--version"), format!("sunda {}\n", env!("CARGO_PKG_VERSION")));
    assert_eq!(output("help call"), output("call --help"));
    assert_mentions(&output("completions bash"), &["verify", "--tier"]);
}
