//! Drives headless Chromium through its debugging protocol, over a pair of pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

const PATIENCE: Duration = Duration::from_secs(120);
const OPTIONS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-features=IsolateSandboxedIframes --remote-debugging-pipe \
    --window-size=1600,1000";

pub struct Browser {
    child: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    session: Option<Value>,
    /// The frame that scripts are run in, if not the top one.
    context: Option<Value>,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let (program, profile) = (xtask::tools::CHROMIUM.find().unwrap(), tempfile::tempdir().unwrap());
        // Chromium takes its pipes as descriptors 3 and 4.
        let mut command = Command::new("sh");
        command
            .args(["-c", r#"exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#, "sh"])
            .arg(program)
            .args(OPTIONS.split(' '));
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (input, output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        let mut browser = Self { child, input, output, session: None, context: None, _profile: profile };
        let target = browser.send("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.session = Some(
            browser.send("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take(),
        );
        browser.send("Runtime.enable", json!({}));
        browser.go_to(url);
        browser
    }

    pub fn go_to(&mut self, url: &str) {
        self.send("Page.navigate", json!({ "url": url }));
        self.wait_for("document.readyState == 'complete' && location.href != 'about:blank'");
    }

    /// An exception in the page fails the test.
    fn send(&mut self, method: &str, parameters: Value) -> Value {
        let mut message = json!({ "id": 1, "method": method, "params": parameters });
        self.session.iter().for_each(|session| message["sessionId"] = session.clone());
        write!(self.input, "{message}\0").unwrap();
        loop {
            let mut bytes = Vec::new();
            assert_ne!(self.output.read_until(0, &mut bytes).unwrap(), 0, "Chromium has ended");
            let mut answer: Value = serde_json::from_slice(&bytes[..bytes.len() - 1]).unwrap();
            assert!(answer["method"] != "Runtime.exceptionThrown" && answer["error"].is_null(), "{answer}");
            if answer["id"] == 1 {
                return answer["result"].take();
            }
        }
    }

    #[track_caller]
    pub fn evaluate(&mut self, script: &str) -> Value {
        let mut parameters = json!({ "expression": script, "returnByValue": true });
        self.context.iter().for_each(|context| parameters["contextId"] = context.clone());
        let mut answer = self.send("Runtime.evaluate", parameters);
        assert!(answer["exceptionDetails"].is_null(), "{script}: {answer}");
        answer["result"]["value"].take()
    }

    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
        let start = Instant::now();
        while self.evaluate(condition) != true {
            assert!(start.elapsed() < PATIENCE, "{condition} in:\n{}", self.texts("body"));
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// From now on scripts run in the page's first frame, or else in the page again.
    pub fn enter_frame(&mut self, enters: bool) {
        let frame = self.send("Page.getFrameTree", json!({}))["frameTree"]["childFrames"][0]["frame"]["id"].take();
        self.context = enters
            .then(|| self.send("Page.createIsolatedWorld", json!({ "frameId": frame }))["executionContextId"].take());
    }

    /// The texts of the elements that match, a line each.
    pub fn texts(&mut self, selector: &str) -> String {
        let script =
            format!("[...document.querySelectorAll({})].map(each => each.textContent).join('\\n')", json!(selector));
        self.evaluate(&script).as_str().unwrap().into()
    }

    /// Clicks the first element that matches and holds the text.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let (selector, text) = (json!(selector), json!(text));
        self.evaluate(&format!(
            "[...document.querySelectorAll({selector})].find(each => each.textContent.includes({text}))
                .dispatchEvent(new MouseEvent('click', {{ bubbles: true }}))"
        ));
    }

    pub fn press(&mut self, key: &str) {
        let text = if key.len() == 1 { key } else { "" };
        self.send("Input.dispatchKeyEvent", json!({ "type": "keyDown", "key": key, "text": text }));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        _ = write!(self.input, "{}\0", json!({ "id": 1, "method": "Browser.close" }));
        _ = self.child.wait();
    }
}
