//! The explorer and the playground, used in a browser.

use serde_json::json;

use crate::browser::Browser;
use crate::service::Service;
use crate::{FOLDER, assert_mentions, text};

fn page(arguments: &str, file: &str) -> String {
    text(&format!("graph {arguments} -o {file}"));
    format!("file://{}", FOLDER.join(file).display())
}

/// For the explorer of a dot product.
fn select_across_panes_and_step(browser: &mut Browser) {
    browser.click("#phases .row", "parse");
    browser.click("#source .row", "a[i] * b[i]");
    assert_mentions(&browser.texts("#bytecode .marked"), &["iaload", "imul"]);
    assert_mentions(&browser.texts("#scene .node.marked"), &["Mul", "Guard"]);
    assert_mentions(&browser.texts("#code .marked"), &["mul"]);
    assert_ne!(browser.texts("#intervals .marked"), "");

    browser.click("#scene .node", "Return");
    assert_mentions(&browser.texts("#source .marked"), &["return sum"]);
    assert_mentions(&browser.texts("#code .marked"), &["ret"]);
    assert!(!browser.texts("#bytecode .marked").contains("imul"));
    browser.click("#code .row", "imul");
    assert_mentions(&browser.texts("#source .marked"), &["a[i] * b[i]"]);

    browser.click("#phases .row", "predicate");
    assert_mentions(&browser.texts("#scene .node.removed"), &["IndexOutOfBounds"]);
    assert_mentions(&browser.texts("#scene .node.added"), &["LoopPredicate"]);
    browser.click("#steps .row", "PredicateRange");
    assert_mentions(&browser.texts("#status"), &["PredicateRange: A bounds check in a counted loop"]);
}

#[test]
fn the_explorer_works_from_a_file() {
    let mut browser = Browser::open(&page("demo.Shapes dot", "dot.html"));
    select_across_panes_and_step(&mut browser);

    // Nothing moves between the rewrites of a phase.
    let frames = "[...document.querySelectorAll('.frame')].map(frame => frame.outerHTML)";
    let (before, status) = (browser.evaluate(frames), browser.texts("#status"));
    browser.press(",");
    assert_eq!(browser.evaluate(frames), before);
    assert_ne!(browser.texts("#status"), status);
    browser.press("]");
    assert!(!browser.texts("#phases .marked").contains("predicate"));

    assert_eq!(browser.texts("#scene .node.state"), "");
    browser.press("s");
    assert_mentions(&browser.texts("#scene .node.state"), &["State"]);
    ["s", "2", "/", "m", "u", "l", "Enter", "Escape"].into_iter().for_each(|key| browser.press(key));
    assert_mentions(&browser.texts("#scene .boxed.marked"), &["Mul"]);
    let all = browser.texts("#scene .node").lines().count();
    ["3", "ArrowLeft"].into_iter().for_each(|key| browser.press(key));
    assert!((2..all).contains(&browser.texts("#scene .node").lines().count()));
    assert!(!browser.texts("#scene .marked").contains("Mul"));
    let paper = "getComputedStyle(document.body).backgroundColor";
    let light = browser.evaluate(paper);
    browser.press("t");
    assert_ne!(browser.evaluate(paper), light);

    browser.go_to(&page("odd/Odd.class odd", "odd.html"));
    browser.wait_for("document.title.includes('<b>')");
    assert_mentions(&browser.texts("#source, #bytecode"), &["</script><img src=x> <!--", "onerror=alert(1)"]);
    assert_eq!(browser.evaluate("document.querySelectorAll('img, h1 *').length"), 0);
}

#[test]
fn no_boxes_overlap_in_any_phase_of_a_large_method() {
    let mut browser = Browser::open(&page("java.util.HashMap putVal", "large.html"));
    let faults = browser.evaluate(
        "['nodes', 'blocks'].flatMap(view => phases.filter((phase, index) => !index || phase.steps.length).flatMap(phase => {
            const now = moment(phase, phase.steps.length ? 0 : null, true);
            const { boxes } = pictures[view](now, { states: view == 'blocks' });
            const all = [...boxes.values()];
            const meets = (x, y) => x.left < y.left + y.width && y.left < x.left + x.width && x.top < y.top + y.height && y.top < x.top + x.height;
            const isWhole = [...now.nodes.values()].filter(node => counts(node) && node.label != 'Begin').every(node => boxes.has(node.id));
            return isWhole && all.every((x, index) => Number.isFinite(x.left) && !all.slice(0, index).some(y => meets(x, y))) ? [] : [[view, phase.name]];
        }))",
    );
    assert_eq!(faults, json!([]));
}

#[test]
fn the_playground_takes_typed_java_and_a_dropped_jar() {
    let service = Service::start("--timeout 120");
    let mut browser = Browser::open(&service.url);
    let enter_explorer = |browser: &mut Browser, input: &str| {
        browser.wait_for(&format!("document.getElementById('note').value == 'Showing {input}'"));
        browser.enter_frame(true);
    };
    enter_explorer(&mut browser, "the typed Java");
    select_across_panes_and_step(&mut browser);
    browser.enter_frame(false);

    browser.evaluate("document.getElementById('java').value = 'class A { int f() { return missing; } }'");
    browser.click("#compile", "");
    browser.wait_for("document.getElementById('error').textContent.includes('cannot find symbol')");

    let jar = json!(std::fs::read(FOLDER.join("shapes.jar")).unwrap());
    browser.evaluate(&format!(
        "const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array({jar})], 'shapes.jar'));
        document.dispatchEvent(new DragEvent('drop', {{ dataTransfer }}))"
    ));
    enter_explorer(&mut browser, "shapes.jar");
    assert_eq!(browser.texts("h1"), "demo.Shapes.dot");
}
