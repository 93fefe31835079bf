//! One request's work, from its body to its document.
//!
//! Classes are defined from memory and the class path is empty, so a jar's manifest leads nowhere. Loading, verifying
//! and compiling run no Java.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use sunda::{Class, CompileOptions, Engine, Method};
use sunda_classfile::ClassFile;
use sunda_classpath::{Entry, Jar};

use super::problem::Problem;
use super::query::{Query, Route};
use super::source;
use crate::arguments::options::Tier;
use crate::input::target::{DEFAULT_RELEASE, split_method};

/// What the classes of one request may unpack to.
const MAX_UNPACKED_BYTES: usize = 64 << 20;
/// The heap holds only mirrors and string constants.
const HEAP_BYTES: u64 = 128 << 20;
const TEXT: &str = "text/plain; charset=utf-8";

pub struct Job {
    pub query: Query,
    pub body: Vec<u8>,
    pub is_source: bool,
    pub jdk: Option<PathBuf>,
    pub deadline: Instant,
}

/// By their names, with dots.
type Classes = BTreeMap<String, Result<Class, Problem>>;

impl Job {
    /// The media type and the document.
    pub fn run(mut self) -> Result<(&'static str, Vec<u8>), Problem> {
        let (builder, body) = (Engine::builder(), std::mem::take(&mut self.body));
        let mut builder = if let Some(home) = &self.jdk { builder.jdk(home) } else { builder.without_jdk() };
        let files = if self.is_source {
            let text = String::from_utf8(body).map_err(|_| Problem::bad("bad_source", "the source is not UTF-8"))?;
            let folder = source::compile(self.jdk.as_deref(), &text, self.deadline)?;
            builder = builder.source_text(source::FILE_NAME, text);
            self.unpack(Entry::open(&folder.path().join(source::CLASSES), DEFAULT_RELEASE))?
        } else if body.starts_with(b"PK") {
            self.unpack(
                Jar::from_bytes(Path::new("the body"), body, DEFAULT_RELEASE).map(|jar| Entry::Jar(jar.into())),
            )?
        } else {
            vec![("the body".into(), body)]
        };
        let engine = builder.cpu(self.query.cpu.into()).check(self.query.check).max_heap_bytes(HEAP_BYTES).build()?;
        engine.expire_at(self.deadline);
        self.render(&define(&engine, files))
    }

    fn unpack(&self, entry: Result<Entry, sunda_classpath::Error>) -> Result<Vec<(String, Vec<u8>)>, Problem> {
        let bad = |error| Problem::bad("bad_jar", error);
        let (entry, mut total, mut files) = (entry.map_err(bad)?, 0, Vec::new());
        for name in entry.class_names().map_err(bad)? {
            let bytes = entry.read_class(&name).map_err(bad)?.unwrap_or_default();
            total += bytes.len();
            if total > MAX_UNPACKED_BYTES {
                return Err(Problem::too_large(format!("the classes unpack to more than {MAX_UNPACKED_BYTES} bytes")));
            }
            self.check_time()?;
            files.push((name, bytes));
        }
        if files.is_empty() { Err(Problem::bad("bad_class", "the body holds no classes")) } else { Ok(files) }
    }

    fn check_time(&self) -> Result<(), Problem> {
        if Instant::now() < self.deadline { Ok(()) } else { Err(Problem::timeout()) }
    }

    fn render(&self, classes: &Classes) -> Result<(&'static str, Vec<u8>), Problem> {
        let query = &self.query;
        let how = CompileOptions::default().baseline(query.tier == Tier::Baseline).osr(query.osr);
        let written = query.method.as_deref().map(split_method);
        let chosen = match written.and_then(|written| written.0).or(query.class.as_deref()) {
            Some(name) => Some(classes.get(name).cloned().unwrap_or_else(|| {
                Err(Problem::bad("bad_class", format!("the body has no class {name}"))
                    .offering(methods(classes.values())))
            })?),
            None if classes.len() == 1 => classes.values().next().cloned().transpose()?,
            None => None,
        };
        let Some((class, (_, method))) = chosen.as_ref().zip(written) else {
            let whole = chosen.map(|class| Classes::from([(class.name(), Ok(class))]));
            let classes = whole.as_ref().unwrap_or(classes);
            if query.route == Route::Compile && written.is_none() && !query.explain && query.osr.is_none() {
                return Ok((TEXT, self.summary(classes, how)?.into()));
            }
            let message = "name a method and its class, as in class=demo.Vectors&method=dot";
            return Err(Problem::bad("no_method", message).offering(methods(classes.values())));
        };
        class.verify()?;
        let method = class.method(method).map_err(|error| Problem::from(error).offering(methods(classes.values())))?;
        Ok(match query.route {
            Route::Compile if query.explain => (TEXT, method.explain(how)?.into()),
            Route::Compile => (TEXT, method.listing(how)?.into()),
            Route::Graph => (media_type(&query.format), method.graph(how, query.phase.as_deref(), &query.format)?),
        })
    }

    /// A line for each fault, then the totals. A lone class that is refused is a bad request.
    fn summary(&self, classes: &Classes, how: CompileOptions) -> Result<String, Problem> {
        let (mut text, mut compiled, mut failed, mut bytes) = (String::new(), 0, 0, 0);
        for (name, class) in classes {
            let class = match class.clone().and_then(|class| Ok(class.verify().map(|()| class)?)) {
                Ok(class) => class,
                Err(problem) if classes.len() == 1 => return Err(problem),
                Err(problem) => {
                    text += &format!("skipped {}: {}\n", name.escape_debug(), problem.message.escape_debug());
                    continue;
                }
            };
            for method in class.methods().into_iter().filter(Method::has_code) {
                self.check_time()?;
                match method.compile(how) {
                    Ok(size) => (compiled, bytes) = (compiled + 1, bytes + size),
                    Err(error) => {
                        (failed, text) = (failed + 1, text + &format!("{}\n", error.to_string().escape_debug()))
                    }
                }
            }
        }
        Ok(text + &format!("methods compiled: {compiled}, failed: {failed}, bytes of machine code: {bytes}\n"))
    }
}

/// Defines each class after its supertypes.
fn define(engine: &Engine, files: Vec<(String, Vec<u8>)>) -> Classes {
    let (mut classes, mut waiting) = (Classes::new(), BTreeMap::new());
    for (name, bytes) in files {
        match ClassFile::parse(&bytes) {
            Ok(file) => {
                let supertypes: Vec<_> =
                    file.super_name().into_iter().chain(file.interface_names()).map(String::from).collect();
                waiting.insert(file.name().to_owned(), (supertypes, bytes));
            }
            Err(error) => {
                let message = format!("{name}: {}: {error}", error.java_class().replace('/', "."));
                classes.insert(name.replace('/', "."), Err(Problem::bad("bad_class", message)));
            }
        }
    }
    let mut chain = Vec::new();
    while let Some((name, (mut supertypes, bytes))) = chain.pop().or_else(|| waiting.pop_first()) {
        match std::iter::from_fn(|| supertypes.pop()).find_map(|supertype| waiting.remove_entry(&supertype)) {
            Some(supertype) => chain.extend([(name, (supertypes, bytes)), supertype]),
            None => _ = classes.insert(name.replace('/', "."), engine.define_class(&bytes).map_err(Problem::from)),
        }
    }
    classes
}

/// As the `method` option takes them.
fn methods<'a>(classes: impl Iterator<Item = &'a Result<Class, Problem>>) -> impl Iterator<Item = String> {
    let with_code = classes.flatten().flat_map(Class::methods).filter(Method::has_code);
    with_code.map(|method| method.to_string())
}

fn media_type(format: &str) -> &'static str {
    match format {
        "html" => "text/html; charset=utf-8",
        "svg" => "image/svg+xml",
        "json" => "application/json",
        "dot" => "text/vnd.graphviz; charset=utf-8",
        "bgv" => "application/octet-stream",
        _ => TEXT,
    }
}
