//! A long-lived `java` that says what a program must do. It is started again when a program hangs or kills it.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::jdk::{self, Jdk};
use crate::workspace;

const PATIENCE: Duration = Duration::from_secs(180);

/// A static method and its arguments, as `sunda call` takes them.
#[derive(Clone, Debug)]
pub struct Call {
    pub classes: PathBuf,
    pub class: String,
    /// The method's name, then its arguments.
    pub words: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// What the call printed, then its result.
    Returned(String),
    /// The exception's `toString`.
    Threw(String),
}

pub struct Oracle {
    jdk: Jdk,
    server: Option<Server>,
}

struct Server {
    child: Child,
    replies: Receiver<String>,
}

impl Oracle {
    pub fn new(jdk: &Jdk) -> Self {
        Self { jdk: jdk.clone(), server: None }
    }

    pub fn compile(&mut self, sources: &[PathBuf], classes: &Path) -> Result<()> {
        let mut words = vec!["javac".into(), "-nowarn".into(), "-d".into(), classes.display().to_string()];
        words.extend(jdk::JAVAC_OPTIONS.map(String::from));
        // A program that uses Sunda's Java API gets a copy of it, for `java` to run.
        words.extend(["-sourcepath".into(), crate::workspace::root().join("crates/jdk/api/src").display().to_string()]);
        words.extend(sources.iter().map(|source| source.display().to_string()));
        self.ask(&words).map(drop)
    }

    /// Fails if `java` refuses the class, or has no such method.
    pub fn call(&mut self, call: &Call) -> Result<Answer> {
        self.ask(&[&["call".into(), call.classes.display().to_string(), call.class.clone()], &call.words[..]].concat())
    }

    fn ask(&mut self, words: &[String]) -> Result<Answer> {
        let mut server = self.server.take().map_or_else(|| Server::start(&self.jdk), Ok)?;
        writeln!(server.child.stdin.as_ref().expect("piped"), "{}", words.join("\t"))?;
        let Ok(reply) = server.replies.recv_timeout(PATIENCE) else {
            bail!("java gave no answer to {} (exit status: {:?})", words.join(" "), server.child.try_wait()?);
        };
        self.server = Some(server);
        match reply.replace('\0', "\n").split_once('\t') {
            Some(("ok", text)) => Ok(Answer::Returned(text.into())),
            Some(("threw", text)) => Ok(Answer::Threw(text.into())),
            refusal => bail!("java refuses the program: {}", refusal.map_or(&*reply, |(_, text)| text)),
        }
    }
}

impl Server {
    fn start(jdk: &Jdk) -> Result<Self> {
        let mut java = jdk.tool("java");
        // C1's removal of range checks gives wrong results where a counter is near the ends of `int`.
        java.args(jdk::SHORT_RUN)
            .arg("-XX:-RangeCheckElimination")
            .arg(workspace::root().join("crates/xtask/java/Oracle.java"));
        let mut child = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start java")?;
        let lines = BufReader::new(child.stdout.take().expect("piped")).lines();
        let (sender, replies) = channel();
        std::thread::spawn(move || lines.map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Ok(Self { child, replies })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Both fail only if the process has already ended.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
