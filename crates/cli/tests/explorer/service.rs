//! `sunda serve`, on a loopback port of its own for each test.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::{FOLDER, assert_mentions, sunda, text};

pub struct Service {
    child: Child,
    output: BufReader<ChildStdout>,
    pub url: String,
    address: String,
    token: String,
}

impl Service {
    pub fn start(options: &str) -> Self {
        let mut child = sunda(format!("serve --port 0 {options}").trim_end()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, mut url) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        output.read_line(&mut url).unwrap();
        let (address, token) = url.trim_end().strip_prefix("http://").unwrap().split_once("/?token=").unwrap();
        assert!(address.starts_with("127.0.0.1:"));
        Self { child, output, address: address.into(), token: token.into(), url: url.trim_end().into() }
    }

    /// Sends a request's head. Later headers replace the usual ones.
    fn begin(&self, line: &str, headers: &[(&str, &str)], length: usize) -> TcpStream {
        let (bearer, length) = (format!("Bearer {}", self.token), length.to_string());
        let usual = [
            ("Host", &*self.address),
            ("Authorization", &bearer),
            ("Content-Length", &length),
            ("Connection", "close"),
        ];
        let all: std::collections::BTreeMap<_, _> = usual.iter().chain(headers).copied().collect();
        let head: String = all.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "{line} HTTP/1.1\r\n{head}\r\n").unwrap();
        stream
    }

    /// A request that the service has admitted, and whose body it waits for.
    fn begin_admitted(&self, line: &str, length: usize) -> TcpStream {
        let (mut stream, mut interim) = (self.begin(line, &[("Expect", "100-continue")], length), [0; 25]);
        stream.read_exact(&mut interim).unwrap();
        assert_eq!(&interim, b"HTTP/1.1 100 Continue\r\n\r\n");
        stream
    }

    fn ask(&self, line: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, String) {
        finish(self.begin(line, headers, body.len()), body)
    }

    #[track_caller]
    fn post(&self, path: &str, body: &[u8]) -> String {
        let (status, answer) = self.ask(&format!("POST {path}"), &[], body);
        assert_eq!(status, 200, "{answer}");
        answer
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn finish(mut stream: TcpStream, body: &[u8]) -> (u16, String) {
    let mut answer = String::new();
    stream.write_all(body).and_then(|()| stream.read_to_string(&mut answer)).unwrap();
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
}

#[track_caller]
fn assert_problem((status, body): (u16, String), expected: u16, cause: &str) {
    assert_eq!(status, expected, "{body}");
    assert_mentions(serde_json::from_str::<Value>(&body).unwrap()["error"].as_str().unwrap(), &[cause]);
}

fn file(name: &str) -> Vec<u8> {
    fs::read(FOLDER.join(name)).unwrap()
}

const CLASS: &str = "classes/demo/Shapes.class";

#[test]
fn it_answers_as_the_command_line_does() {
    let (service, class, jar) = (Service::start(""), file(CLASS), file("shapes.jar"));
    assert_eq!(service.post("/v1/graph?method=dot&phase=parse", &class), text("graph demo.Shapes dot --phase parse"));
    assert_mentions(
        &service.post("/v1/compile?class=demo.Shapes&method=dot&tier=baseline", &jar),
        &["imul", "line 27"],
    );
    assert_mentions(&service.post("/v1/compile?method=demo.Shapes.mirror&explain", &jar), &["allocation removed"]);
    assert_mentions(&service.post("/v1/compile", &jar), &["failed: 0"]);
    assert_mentions(&service.post("/v1/graph?method=dot&format=svg&cpu=sse4.2&check=true", &class), &["<svg"]);
    // The jar's classes are gone with its request.
    assert!(!service.post("/v1/compile?method=mirror&explain", &class).contains("allocation removed"));

    assert_eq!(service.ask("GET /healthz", &[], b""), (200, "ok\n".into()));
    assert_mentions(
        &service.ask("GET /metrics", &[], b"").1,
        &[r#"sunda_requests_total{route="/v1/graph",status="200"} 2"#],
    );
    let description: Value = serde_json::from_str(&service.ask("GET /openapi.json", &[], b"").1).unwrap();
    assert_eq!(
        description["paths"]["/v1/graph"]["post"]["parameters"][6]["schema"]["enum"],
        serde_json::json!(sunda::graph_formats())
    );
}

#[test]
fn bad_requests_get_json_that_names_the_cause() {
    let (service, class) = (Service::start("--max-body 64k"), file(CLASS));
    for (path, status, cause) in [
        ("/v1/graph?method=absent", 400, "has no method absent"),
        ("/v1/graph?class=java.lang.String&method=length", 400, "the body has no class"),
        ("/v1/graph", 400, "name a method"),
        ("/v1/graph?method=dot&format=png", 400, "no format png"),
        ("/v1/graph?method=dot&osr=x", 400, "a bytecode index"),
        ("/v1/graph?method=dot&colour=red", 400, "no option"),
        ("/v2", 404, "no such path"),
        ("/healthz", 405, "another method"),
    ] {
        assert_problem(service.ask(&format!("POST {path}"), &[], &class), status, cause);
    }
    for option in ["profile", "bind", "class-path", "cp", "jdk", "output", "stats", "dump-dir", "source-path"] {
        assert_problem(service.ask(&format!("POST /v1/graph?method=dot&{option}=x"), &[], &class), 400, "refuses");
    }
    let ask = |headers: &[_], body: &[u8]| service.ask("POST /v1/compile", headers, body);
    assert_problem(ask(&[], &class[..100]), 400, "ClassFormatError");
    assert_problem(ask(&[], b"PK nothing"), 400, "the body");
    assert_problem(ask(&[], &vec![0; 4 << 20]), 413, "65536 bytes");
    assert_problem(ask(&[("Authorization", "Bearer guess")], &class), 401, "token");
    assert_problem(ask(&[("Host", "elsewhere.invalid")], &class), 403, "Host");
}

#[test]
fn it_compiles_source_and_reports_errors_without_its_own_paths() {
    let service = Service::start("");
    let post =
        |source: &str| service.ask("POST /v1/graph?method=f", &[("Content-Type", "text/x-java")], source.as_bytes());
    assert_mentions(&post("public class Typed { static int f() { return 'é'; } }").1, &["Typed.f", "Return(233)"]);
    let (status, body) = post("public class Typed { int f() { return missing; } }");
    assert!(status == 400 && body.contains(r#""Main.java:1: error: cannot find symbol"#), "{body}");
}

#[test]
fn it_runs_no_initializer_and_follows_no_manifest() {
    let mut service = Service::start("");
    assert_mentions(&service.post("/v1/graph?class=demo.Shapes$Loud&method=read", &file("shapes.jar")), &["Load"]);
    service.post("/v1/compile", &file("shapes.jar"));

    let mut jar = xtask::jdk::Jdk::find().unwrap().tool("jar");
    fs::write(FOLDER.join("manifest.txt"), format!("Class-Path: {}\n", FOLDER.join("shapes.jar").display())).unwrap();
    jar.current_dir(&*FOLDER).args(["-cfm", "pointing.jar", "manifest.txt", "-C", "classes", "demo/Shapes.class"]);
    assert!(jar.status().unwrap().success());
    assert!(!service.post("/v1/compile?method=mirror&explain", &file("pointing.jar")).contains("allocation removed"));

    kill_process(Pid::from_child(&service.child), Signal::TERM).unwrap();
    assert_eq!(std::io::read_to_string(&mut service.output).unwrap(), "");
}

#[test]
fn it_bounds_work_and_finishes_it_on_sigterm() {
    let (mut service, class) = (Service::start("--jobs 1 --queue 0"), file(CLASS));
    let admitted = service.begin_admitted("POST /v1/compile?method=dot", class.len());
    assert_problem(service.ask("POST /v1/compile?method=dot", &[], &class), 503, "too many");
    kill_process(Pid::from_child(&service.child), Signal::TERM).unwrap();
    assert_eq!(finish(admitted, &class).0, 200);
    assert_eq!(service.child.wait().unwrap().code(), Some(0));
}

#[test]
fn it_bounds_time() {
    let service = Service::start("--timeout 0.05");
    assert_problem(finish(service.begin("POST /v1/compile", &[], 10), b""), 503, "time limit");
    assert_problem(
        service.ask("POST /v1/compile", &[("Content-Type", "text/x-java")], b"class A {}"),
        503,
        "time limit",
    );
}

#[test]
fn idle_connections_are_closed_and_give_their_places_to_others() {
    let service = Service::start("--max-connections 2 --idle-timeout 0.2");
    let connect = || TcpStream::connect(&service.address).unwrap();
    let (silent, mut unfinished) = (connect(), connect());
    unfinished.write_all(b"GET /healthz HTTP/1.1\r\n").unwrap();
    let kept = service.begin("GET /healthz", &[("Connection", "keep-alive")], 0);
    kept.peek(&mut [0]).unwrap();

    // The third has been answered, so one of the others is closed by now.
    let is_closed = |stream: &TcpStream| stream.set_nonblocking(true).and_then(|()| stream.peek(&mut [0])).is_ok();
    assert!(is_closed(&silent) || is_closed(&unfinished));
    for stream in [silent, unfinished] {
        stream.set_nonblocking(false).and_then(|()| std::io::read_to_string(stream)).unwrap();
    }
    assert_eq!(finish(kept, b""), (200, "ok\n".into()));
}
