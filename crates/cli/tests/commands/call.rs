use super::*;

#[test]
fn every_form_of_target_finds_the_class() {
    for target in
        ["-cp classes demo.Calls", "-cp app.jar demo/Calls", "-cp * demo.Calls", "classes/demo/Calls.class", "app.jar"]
    {
        assert_eq!(output(&format!("call {target} inherited")), "7\n");
    }
    assert_eq!(output("call classes demo.Calls.inherited"), "7\n");
    assert_eq!(output("call jrt:/java.base java.lang.Integer.bitCount 0xff"), "8\n");
    sunda("call").args([SOURCE, "inherited"]).assert().success().stdout("7\n");
    sunda("call demo.Calls inherited").env("CLASSPATH", "classes").assert().success().stdout("7\n");
}

#[test]
fn a_method_of_system_boots_the_library() {
    assert_eq!(output("call -Dkey=value java.lang.System getProperty(String) key"), "value\n");
    assert_eq!(output("call java.lang.System lineSeparator"), "\n\n");
}

#[test]
fn a_class_file_need_not_lie_where_its_name_says() {
    std::fs::copy(FOLDER.join("classes/demo/Base.class"), FOLDER.join("Renamed.class")).unwrap();
    assert_eq!(output("call Renamed.class inherited"), "7\n");
}

#[test]
fn the_first_example_needs_no_jdk() {
    let vectors = xtask::workspace::root().join("fixtures/examples/Vectors.class");
    sunda("call").env_clear().arg(vectors).args(["dot", "[1,2,3]", "[4,5,6]"]).assert().success().stdout("32\n");
}

#[test]
fn arguments_go_in_and_results_come_out_as_java_writes_them() {
    for (call, result) in [
        ("twice(int) -0x10", "-32\n"),
        ("twice(J)J 3e9", "6000000000\n"),
        ("mix -1 2 A 0.5 1e10 true", "-1.00000000665E10\n"),
        ("swap [[1,2],null]", "[null, [1, 2]]\n"),
        ("same grüß€", "grüß€\n"),
        ("same null", "null\n"),
        ("same -- --check", "--check\n"),
        (r#"first ["é"]"#, "é\n"),
        ("nothing", ""),
    ] {
        assert_eq!(output(&format!("call app.jar {call}")), result);
    }
    assert_eq!(output("--check call app.jar --tier baseline divide -7 -Xmx8m -2 --cpu sse4.2"), "3\n");
}

#[test]
fn an_uncaught_exception_prints_its_trace_and_gives_1() {
    let (output, errors) = outcome(&mut sunda("call app.jar divide 1 0"), 1);
    let trace = "java.lang.ArithmeticException: / by zero\n\tat demo.Calls.divide(Calls.java:15)\n";
    assert_eq!((&*output, errors), ("", format!("Exception in thread \"main\" {trace}")));
}

#[test]
fn limits_and_exits_have_their_statuses() {
    assert_mentions(&outcome(&mut sunda("call app.jar spin --timeout 0.1"), 124).1, &["time limit"]);
    assert_mentions(&outcome(&mut sunda("call app.jar hoard 20 -Xmx16m"), 1).1, &["OutOfMemoryError"]);
    assert_mentions(&outcome(&mut sunda("call app.jar depth 100000 -Xss256k"), 1).1, &["StackOverflowError"]);
    assert_eq!(output("call app.jar depth 1000000 -Xss256m"), "1000000\n");
    assert_eq!(outcome(&mut sunda("call app.jar quit 42"), 42), Default::default());
}

#[test]
fn bad_input_gets_one_message_and_gives_2() {
    for (line, parts) in [
        ("Absent.class f", &["cannot read Absent.class"][..]),
        ("Absent.java f", &["cannot read Absent.java"]),
        ("absent.jar f", &["absent.jar"]),
        ("-cp classes:lost demo.Absent f", &["cannot find the class demo.Absent", "lost does not exist"]),
        ("jrt:/java.bass f", &["no module java.bass", "java.base"]),
        ("classes inherited", &["classes has no main class"]),
        ("app.jar thrice", &["demo.Calls has no method thrice", "twice(int)", "swap(int[][])"]),
        ("app.jar twice 1", &["ambiguous", "twice(int)", "twice(J)J"]),
        ("app.jar instance", &["demo.Calls.instance() is not static"]),
        ("app.jar divide 1", &["demo.Calls.divide(int, int) takes 2 arguments, not 1"]),
        ("app.jar divide 1 3e9", &["argument 2 of demo.Calls.divide", "3e9", "int"]),
        ("app.jar swap [1]", &["element 0", "int[]"]),
        ("app.jar nothing --jdk classes", &["classes is not the home of a JDK"]),
        ("app.jar nothing -Xmx1k", &["too small"]),
        ("app.jar nothing -Xmxlots", &["expected a size"]),
        ("app.jar nothing --timeout 0", &["--timeout"]),
        ("app.jar nothing --stats absent/stats.json", &["cannot write absent/stats.json"]),
    ] {
        assert_refused(&format!("call {line}"), parts);
    }
}

#[test]
fn a_refused_class_is_named_with_its_cause() {
    let refused = |edit: fn(&mut Vec<u8>), parts| {
        let folder = edited(edit);
        assert_refused(&format!("call {}/demo/Calls.class nothing", folder.path().display()), parts);
    };
    refused(|bytes| bytes.truncate(100), &["Calls.class", "ClassFormatError"]);
    refused(|bytes| bytes[7] = 99, &["Calls.class", "UnsupportedClassVersionError", "99"]);
    refused(|bytes| break_divide(bytes), &["Calls.class", "VerifyError", "divide", "3"]);
}

#[test]
fn statistics_and_logs_tell_what_ran() {
    let errors = outcome(&mut sunda("call app.jar hoard 64 --stats call.json --log sunda::gc=debug"), 0).1;
    assert_mentions(&errors, &["collection"]);
    let statistics: serde_json::Value =
        serde_json::from_slice(&std::fs::read(FOLDER.join("call.json")).unwrap()).unwrap();
    assert!(statistics["tiers"]["baseline"]["bytecode_bytes"].as_u64() > Some(0), "{statistics}");
    assert!(statistics["gc"]["allocated_bytes"].as_u64() >= Some(64 << 20), "{statistics}");
}
