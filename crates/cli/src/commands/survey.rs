//! `sunda compile` and `sunda verify` over whole classes, on all processors. Faults are listed in the order of classes.

use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use sunda::{Class, CompileOptions, Engine, Error, Method};

use crate::arguments::options::{Options, Tier, Verify};
use crate::engine::launch;
use crate::input::target::Target;
use crate::process::exit;
use crate::process::failure::{FAULT, Failure, Result, print};

/// That of a main thread, so that what works for one class works for many.
const STACK_BYTES: usize = 8 << 20;

#[derive(Default)]
struct Findings {
    sound: usize,
    refused: usize,
    /// Classes that need one that is not on the class path, which is no fault of theirs.
    incomplete: usize,
    failed_methods: usize,
    /// Each with the position of its class.
    lines: Vec<(usize, String)>,
}

pub fn verify(options: &Options, verify: &Verify) -> Result<i32> {
    let target = Target::open(&verify.target, options)?;
    let engine = launch::start(options, &target.class_path)?;
    let findings = survey(options, &target, engine, &Class::faults)?;
    print(&findings.report(&format!("{}: {} verified", target.name, count(findings.sound, "class", "classes"))))?;
    Ok(findings.status())
}

pub fn compile(options: &Options, target: &Target, output: Option<&Path>) -> Result<i32> {
    let is_baseline = options.tier == Some(Tier::Baseline);
    let compile = |method: Method| {
        // A bug in a compiler is worth most with the name of the method that shows it.
        let compiled = panic::catch_unwind(AssertUnwindSafe(|| {
            method.compile(CompileOptions::default().baseline(is_baseline)).err()
        }));
        compiled.unwrap_or_else(|_| {
            Some(Error::Compile { method: method.to_string(), cause: "the compiler panicked".into() })
        })
    };
    let compile_methods = |class: &Class| match class.verify() {
        Ok(()) => class.methods().into_iter().filter(Method::has_code).filter_map(compile).collect(),
        Err(refusal) => vec![refusal],
    };
    let engine = launch::start(options, &target.class_path)?;
    let findings = survey(options, target, engine, &compile_methods)?;
    let statistics = engine.statistics();
    let tier = if is_baseline { statistics.baseline } else { statistics.opt };
    let (bytecode, seconds) = (tier.bytecode_bytes, tier.time.as_secs_f64());
    let mut text = findings.report(&format!(
        "{}: {} of {} compiled, {} failed",
        target.name,
        count(tier.methods as usize, "method", "methods"),
        count(findings.sound, "class", "classes"),
        findings.failed_methods,
    ));
    if tier.methods > 0 {
        let (code, rate) = (tier.code_bytes, bytecode as f64 / seconds / 1e3);
        text += &format!(
            "{bytecode} bytes of bytecode became {code} of machine code in {seconds:.3} s, at {rate:.0} kB/s\n"
        );
    }
    output.map_or_else(|| print(&text), |path| exit::write_file(path, &text))?;
    Ok(findings.status())
}

/// Has `examine` look at each class. A lone class that is refused is bad input.
fn survey(
    options: &Options,
    target: &Target,
    engine: &Engine,
    examine: &(dyn Fn(&Class) -> Vec<Error> + Sync),
) -> Result<Findings> {
    let Some(names) = target.classes() else {
        let mut findings = Findings::default();
        findings.add(0, examine(&target.class(engine)?));
        let lines: Vec<_> = findings.lines.iter().map(|(_, line)| format!("{}: {line}", target.name)).collect();
        return if findings.refused > 0 { Err(Failure::Input(lines.join("\n"))) } else { Ok(findings) };
    };
    let progress =
        if launch::may_show_progress(options) { ProgressBar::new(names.len() as u64) } else { ProgressBar::hidden() };
    progress.set_style(
        ProgressStyle::with_template("{wide_bar} {pos}/{len} classes, {eta} left").expect("the template is valid"),
    );
    let (next, findings) = (AtomicUsize::new(0), Mutex::new(Findings::default()));
    let worker = || {
        for (position, name) in
            std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).map_while(|at| Some((at, names.get(at)?)))
        {
            let errors = engine.class(name).map_or_else(|error| vec![error], |class| examine(&class));
            findings.lock().add(position, errors);
            progress.inc(1);
        }
    };
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(1, NonZero::get).min(names.len()) {
            // If the system refuses a thread, the others do its share.
            let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker);
        }
        worker();
    });
    progress.finish_and_clear();
    let mut findings = findings.into_inner();
    findings.lines.sort_by_key(|&(position, _)| position);
    Ok(findings)
}

impl Findings {
    fn add(&mut self, position: usize, errors: Vec<Error>) {
        let (mut is_refused, mut is_incomplete, mut lines) = (false, false, Vec::new());
        for error in errors {
            let line = match error {
                Error::Compile { .. } => {
                    self.failed_methods += 1;
                    error.to_string()
                }
                // Only the error for an absent class has nothing but a name for its message.
                Error::Refused { class, error, message }
                    if error == "java.lang.NoClassDefFoundError" && !message.contains(' ') =>
                {
                    is_incomplete = true;
                    format!("skipped {class}: it needs {}, which is not on the class path", message.replace('/', "."))
                }
                _ => {
                    is_refused = true;
                    error.to_string()
                }
            };
            lines.push((position, line));
        }
        lines.dedup();
        self.lines.append(&mut lines);
        *match (is_refused, is_incomplete) {
            (true, _) => &mut self.refused,
            (false, true) => &mut self.incomplete,
            (false, false) => &mut self.sound,
        } += 1;
    }

    fn report(&self, summary: &str) -> String {
        let mut text: String = self.lines.iter().map(|(_, line)| format!("{line}\n")).collect();
        text += summary;
        for (number, what) in [(self.refused, "refused"), (self.incomplete, "skipped for absent classes")] {
            if number > 0 {
                text += &format!(", {} {what}", count(number, "class", "classes"));
            }
        }
        text + "\n"
    }

    fn status(&self) -> i32 {
        if self.refused + self.failed_methods > 0 { FAULT } else { 0 }
    }
}

fn count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
