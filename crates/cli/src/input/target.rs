//! What a command works on: one class, or all those of a jar, folder or module.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{self, Path, PathBuf};

use sunda::{Class, Engine, Method};
use sunda_classfile::ClassFile;
use sunda_classpath::{ClassPath, Entry, Jdk, MAX_RESOURCE_BYTES};

use crate::arguments::options::Options;
use crate::engine::launch;
use crate::input::{source, whereabouts};
use crate::process::exit;
use crate::process::failure::{Failure, Result};

/// The release for which multi-release jars are read when there is no JDK.
pub const DEFAULT_RELEASE: u16 = 17;

pub struct Target {
    /// As the user wrote it.
    pub name: String,
    /// The target's own root, if it has one, then the user's class path.
    pub class_path: Vec<PathBuf>,
    contents: Contents,
    /// The class that a source file declares first.
    first_source_class: Option<String>,
}

enum Contents {
    Named(String),
    /// A class file that does not lie where its name says.
    Stray(Vec<u8>),
    /// The class that a bare method name means, if there is one, and all the classes.
    Many {
        main: Option<String>,
        classes: Vec<String>,
    },
}

impl Target {
    pub fn open(target: &OsStr, options: &Options) -> Result<Self> {
        let (name, path) = (target.to_string_lossy().into_owned(), Path::new(target));
        let mut class_path = launch::class_path(options);
        let mut first_source_class = None;
        let (root, contents) = match (name.strip_prefix("jrt:"), path.extension().and_then(OsStr::to_str)) {
            (Some(module), _) => (None, of_module(module.trim_matches('/'), options)?),
            (_, Some("class")) if !path.is_dir() => of_class_file(path, &class_path)?,
            (_, Some("java")) if !path.is_dir() => {
                let (scratch, first_class) = source::compile(path, &class_path, options)?;
                let folder = exit::EPILOGUE.lock().scratch.insert(scratch).path().to_owned();
                let (main, classes) = source::classes(path, &folder)?;
                first_source_class = classes.iter().find(|name| name.rsplit('/').next() == Some(&first_class)).cloned();
                (Some(folder), Contents::Many { main, classes })
            }
            (_, extension)
                if path.exists() && !is_on(&class_path, &name) || matches!(extension, Some("jar" | "zip")) =>
            {
                (Some(path.to_owned()), of_entry(&Entry::open(path, release(options)?)?)?)
            }
            _ if let Some(file) = class_file_meant(&name) => of_class_file(&file, &class_path)?,
            _ if name.starts_with(['/', '.']) || name.ends_with('/') => {
                return Err(Failure::Input(format!("{name} does not exist")));
            }
            _ => (None, Contents::Named(name.clone())),
        };
        class_path.splice(..0, root);
        Ok(Self { name, class_path, contents, first_source_class })
    }

    /// The names of its classes, unless it is just one.
    pub fn classes(&self) -> Option<&[String]> {
        match &self.contents {
            Contents::Many { classes, .. } => Some(classes),
            _ => None,
        }
    }

    /// Its one class, or its main class.
    pub fn class(&self, engine: &Engine) -> Result<Class> {
        let class = match &self.contents {
            Contents::Named(name) | Contents::Many { main: Some(name), .. } => engine.class(name),
            Contents::Stray(bytes) => engine.define_class(bytes),
            Contents::Many { main: None, classes } => {
                let example = classes.first().map_or("demo/Main", String::as_str).replace('/', ".");
                return Err(Failure::Input(format!(
                    "{} has no main class; put one before the method, as in {example}.METHOD",
                    self.name
                )));
            }
        };
        class.map_err(|error| self.explain(error))
    }

    /// Loads the class that `run` starts. For a source file that is its first class, unless it has no `main` method.
    pub fn load_main_class(&self, engine: &Engine) -> Result<Class> {
        let first = self.first_source_class.as_ref().map(|name| engine.class(name)).transpose();
        first
            .map_err(|error| self.explain(error))?
            .filter(Class::has_main_method)
            .map_or_else(|| self.class(engine), Ok)
    }

    /// A method of a verified class.
    pub fn method(&self, engine: &Engine, method: &str) -> Result<Method> {
        let (class, method) = split_method(method);
        let class =
            class.map_or_else(|| self.class(engine), |name| engine.class(name).map_err(|error| self.explain(error)))?;
        class.verify().and_then(|()| class.method(method)).map_err(|error| self.explain(error))
    }

    /// Adds to an error what the engine cannot know: the file that was named, and where the search went.
    pub fn explain(&self, error: sunda::Error) -> Failure {
        match &error {
            sunda::Error::ClassNotFound { name } => {
                let searched: Vec<_> = self.class_path.iter().map(|path| path.to_string_lossy()).collect();
                let hints = hints(name, &self.class_path);
                Failure::Input(format!("{error} in the JDK or on the class path {}{hints}", searched.join(":")))
            }
            sunda::Error::Refused { class, message, .. } if message.contains("(wrong name: ") => {
                Failure::Input(format!("{error}{}", hints(class, &self.class_path)))
            }
            sunda::Error::Refused { class, .. } if *class != self.name => {
                Failure::Input(format!("{}: {error}", self.name))
            }
            _ => error.into(),
        }
    }
}

/// The class that a method's name starts with, if it does, and the rest: `demo.Vectors.dot(int[], int[])`.
pub fn split_method(text: &str) -> (Option<&str>, &str) {
    let name = text.split('(').next().unwrap_or(text);
    name.rfind('.').map_or((None, text), |dot| (Some(&text[..dot]), &text[dot + 1..]))
}

/// Whether a name that is also a file's is a class on the class path.
fn is_on(class_path: &[PathBuf], name: &str) -> bool {
    !name.starts_with(['/', '.'])
        && matches!(ClassPath::new(class_path, DEFAULT_RELEASE).find_class(&name.replace('.', "/")), Ok(Some(_)))
}

pub fn release(options: &Options) -> Result<u16> {
    Ok(Jdk::find(options.jdk.as_deref())?.map_or(DEFAULT_RELEASE, |jdk| jdk.release()))
}

pub fn jdk_for(purpose: &str, options: &Options) -> Result<Jdk> {
    let missing = || Failure::Input(format!("{purpose} needs a JDK; name one with --jdk or JAVA_HOME"));
    Jdk::find(options.jdk.as_deref())?.ok_or_else(missing)
}

/// Whether `target` names JDK modules that `java` does not resolve by default, or may do so.
pub fn may_have_unresolved_modules(target: &OsStr) -> bool {
    let module = target.to_str().and_then(|target| target.strip_prefix("jrt:"));
    module.is_some_and(|module| !module.trim_start_matches('/').starts_with("java."))
}

/// The empty name stands for all modules.
fn of_module(module: &str, options: &Options) -> Result<Contents> {
    let jdk = jdk_for(&format!("jrt:/{module}"), options)?;
    let image = jdk.image()?;
    let mut modules = image.modules();
    if !module.is_empty() && !modules.contains(&module) {
        return Err(Failure::Input(format!(
            "{} has no module {module}; it has: {}",
            jdk.home().display(),
            modules.join(", ")
        )));
    }
    modules.retain(|&name| module.is_empty() || name == module);
    Ok(Contents::Many { main: None, classes: modules.into_iter().flat_map(|name| image.class_names(name)).collect() })
}

fn of_entry(entry: &Entry) -> Result<Contents> {
    let classes = entry.class_names()?;
    let main = match (entry, &classes[..]) {
        (_, []) => return Err(Failure::Input(format!("{} holds no classes", entry.path().display()))),
        (_, [only]) => Some(only.clone()),
        (Entry::Jar(jar), _) => jar.manifest().main_class().map(str::to_owned),
        _ => None,
    };
    Ok(Contents::Many { main, classes })
}

fn hints(class: &str, class_path: &[PathBuf]) -> String {
    whereabouts::hints(class, class_path).iter().map(|hint| format!("; {hint}")).collect()
}

pub struct FoundClass {
    pub name: String,
    /// The folder from which the class's own name leads to the file.
    pub root: Option<PathBuf>,
    bytes: Vec<u8>,
}

pub fn read_class_file(path: &Path) -> Result<FoundClass> {
    let unreadable = |cause| Failure::Input(format!("cannot read {}: {cause}", path.display()));
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(MAX_RESOURCE_BYTES + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    let class = ClassFile::parse(&bytes);
    let class = class.map_err(|error| {
        Failure::Input(format!("{}: {}: {error}", path.display(), error.java_class().replace('/', ".")))
    })?;
    let (path, place) = (path::absolute(path).map_err(unreadable)?, format!("{}.class", class.name()));
    let root = path.ancestors().nth(place.split('/').count()).filter(|_| path.ends_with(&place));
    Ok(FoundClass { name: class.name().into(), root: root.map(Path::to_owned), bytes })
}

fn of_class_file(path: &Path, class_path: &[PathBuf]) -> Result<(Option<PathBuf>, Contents)> {
    let found = read_class_file(path).map_err(|failure| match path.exists() {
        true => failure,
        false => Failure::Input(format!("{failure}{}", hints(&path.to_string_lossy(), class_path))),
    })?;
    Ok(match found.root {
        Some(root) => (Some(root), Contents::Named(found.name)),
        None => (Some(path.with_file_name(".")), Contents::Stray(found.bytes)),
    })
}

/// The class file that a path such as `./demo/Main` leaves its ending off.
pub fn class_file_meant(name: &str) -> Option<PathBuf> {
    name.starts_with(['/', '.']).then(|| PathBuf::from(format!("{name}.class"))).filter(|file| file.is_file())
}
