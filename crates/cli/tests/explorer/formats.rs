//! Remarks, dumps, and text that stays text.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::{FOLDER, assert_mentions, bgv, bytes, sunda, text};

#[test]
fn remarks_stand_under_their_source_lines_and_give_reasons() {
    let explain = |method: &str| text(&format!("compile --explain demo.Shapes {method}"));
    assert_mentions(&explain("dot"), &["Shapes.java", "27 | sum += a[i] * b[i];", "range check hoisted"]);
    assert_mentions(&explain("gather"), &["range check kept: the index is not a linear function"]);
    assert_mentions(
        &explain("mirror"),
        &["allocation removed", "allocation kept: it is returned", "inlined: demo.Shapes$Point.x"],
    );
    assert_mentions(&explain("across"), &["not inlined: demo.Shapes$Shape.area, because it may have several targets"]);
    assert_mentions(&explain("first --profile []"), &["guard failed: the index was out of bounds"]);
}

#[test]
fn the_log_still_hears_what_remarks_do() {
    let output = sunda("compile --explain demo.Shapes mirror --log sunda::inline=debug").output().unwrap();
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["inlined=true"]);
}

/// The data of an explorer's page.
fn data(page: &str) -> Value {
    serde_json::from_str(page.split_once(r#"id="data">"#).unwrap().1.split_once("</script>").unwrap().0).unwrap()
}

#[test]
fn the_explorer_shows_the_code_that_is_made_without_it() {
    for method in ["demo.Shapes dot", "demo.Shapes gather", "java.util.HashMap putVal"] {
        let (data, listing) =
            (data(&text(&format!("graph --format html {method}"))), text(&format!("compile {method}")));
        let listed = listing.lines().filter(|line| line.starts_with("  ") && !line.trim_start().starts_with(';'));
        let listed: Vec<_> = listed.map(|line| line[8..].split(" ;").next().unwrap().trim_end()).collect();
        assert_eq!(
            data["code"].as_array().unwrap().iter().filter_map(|row| row["text"].as_str()).collect::<Vec<_>>(),
            listed
        );
    }
}

#[test]
fn no_two_intervals_have_one_place_at_one_time() {
    let data = data(&text("graph --format html java.util.HashMap putVal"));
    let values = data["intervals"]["values"].as_array().unwrap();
    let spans = values.iter().flat_map(|value| value["spans"].as_array().unwrap());
    let mut spans: Vec<_> = spans.map(|span| (span[2].as_str().unwrap(), span[0].as_u64(), span[1].as_u64())).collect();
    spans.sort();
    assert!(spans.iter().any(|span| span.0.starts_with("[rsp")) && spans.iter().any(|span| span.0 == "rax"));
    spans.windows(2).for_each(|pair| assert!(pair[0].0 != pair[1].0 || pair[0].2 <= pair[1].1, "{pair:?}"));
}

#[test]
fn the_format_follows_the_name_of_the_file() {
    for (name, start) in
        [("named.svg", "<svg"), ("named.html", "<!doctype"), ("named.bgv", "BIGV"), ("named.dot", "digraph")]
    {
        assert_eq!(text(&format!("graph demo.Shapes dot -o {name}")), "");
        assert!(fs::read(FOLDER.join(name)).unwrap().starts_with(start.as_bytes()), "{name}");
    }
}

#[test]
fn a_running_program_dumps_the_methods_that_match() {
    for (command, file) in [
        ("call --dump Shapes.d* --dump-dir DIR demo.Shapes dot [1,2,3] [4,5,6]", "0001-demo.Shapes.dot.html"),
        (
            "call --dump dot --dump-format bgv --dump-dir DIR demo.Shapes dot [1,2,3] [4,5,6]",
            "0001-demo.Shapes.dot.bgv",
        ),
        ("run --dump demo.*.main --dump-format svg --dump-dir DIR demo.Shapes", "0001-demo.Shapes.main.svg"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(text(&format!("--tier opt {}", command.replace("DIR", folder.path().to_str().unwrap()))), "32\n");
        assert!(folder.path().join(file).is_file(), "{command}");
        assert!(
            fs::read_dir(folder.path()).unwrap().all(|entry| entry
                .unwrap()
                .file_name()
                .to_str()
                .unwrap()
                .contains(&file[4..]))
        );
    }
    let output = sunda("call --dump dot --dump-format png demo.Shapes odd").output().unwrap();
    assert_eq!(output.status.code(), Some(2));
}

#[test]
fn markup_quotes_and_line_breaks_stay_text() {
    let graph = |format: &str| text(&format!("graph odd/Odd.class odd --format {format}"));
    for plain in [graph("text"), text("compile odd/Odd.class odd"), text("compile --explain odd/Odd.class odd")] {
        assert!(
            plain.contains("callee") && !plain.contains(['\r', '\u{1b}', '\u{1}']) && !plain.contains("\n&"),
            "{plain}"
        );
    }
    assert_eq!(serde_json::from_str::<Value>(&graph("json")).unwrap()["method"], "demo.<b>\"\n&.odd");
    assert_mentions(&data(&graph("html")).to_string(), &["<img src=x onerror"]);
    assert!(!graph("html").contains("<img") && !graph("html").contains("<b>"));
    let graphs = bgv::read(&bytes("graph odd/Odd.class odd --format bgv"));
    assert!(graphs[0].nodes.values().any(|node| node.properties["label"].contains("<b>")));
    assert_shows_the_name(&graph("svg"));

    let graphviz = xtask::tools::GRAPHVIZ.find().unwrap();
    text("graph odd/Odd.class odd -o odd.dot");
    let output = Command::new(graphviz).arg("-Tsvg").arg(FOLDER.join("odd.dot")).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    assert_shows_the_name(&String::from_utf8(output.stdout).unwrap());
}

fn assert_shows_the_name(svg: &str) {
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document = roxmltree::Document::parse_with_options(svg, options).unwrap();
    assert!(!document.descendants().any(|element| element.has_tag_name("b")));
    assert!(
        document.descendants().any(|element| element.text().is_some_and(|text| text.contains("Call demo.<b>"))),
        "{svg}"
    );
}
