//! Finding a class by loader and name. No lock is held while a class loads: threads may race, and the first wins.

use std::borrow::Cow;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use sunda_classfile::descriptor;
use sunda_meta::{ClassId, Kind};

use super::Trust;
use crate::values::NO_CLASS;
use crate::{ClassTable, Definition, Env, Field, Global, Object, Result, Throw};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoaderId(pub u32);

impl LoaderId {
    pub const BOOT: Self = Self(0);
    pub const PLATFORM: Self = Self(1);
    pub const APPLICATION: Self = Self(2);
    pub(super) const BUILT_IN: u32 = 3;

    /// Whether it can load without running Java code.
    pub fn is_built_in(self) -> bool {
        self.0 < Self::BUILT_IN
    }
}

pub struct ClassSource<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// The built-in loader that defines it.
    pub loader: LoaderId,
    /// It is the JDK's own, and is not verified.
    pub trusted: bool,
    pub origin: ClassOrigin<'a>,
}

/// Where the bytes of a class came from, for the log.
#[derive(Clone, Copy, Debug, Default)]
pub enum ClassOrigin<'a> {
    #[default]
    Generated,
    /// A module of the JDK.
    Module(&'a str),
    /// A directory or a jar.
    Path(&'a Path),
    Url(&'a str),
}

impl fmt::Display for ClassOrigin<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Generated => write!(formatter, "__JVM_DefineClass__"),
            Self::Module(module) => write!(formatter, "jrt:/{module}"),
            Self::Path(path) => write!(formatter, "file:{}{}", path.display(), if path.is_dir() { "/" } else { "" }),
            Self::Url(url) => write!(formatter, "{url}"),
        }
    }
}

#[derive(Default)]
pub(super) struct Loader {
    /// Unless it is built in: a weak handle of its `ClassLoader`, and the field there for its retention list.
    pub anchor: Option<(Global, Field)>,
    /// The classes that it defined, or was asked for and got from another.
    pub classes: RwLock<FxHashMap<Arc<str>, ClassId>>,
}

/// How far a thread may go to find a class. Anything less than `Java` is a compiler's question.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Loaded,
    BuiltIn,
    Java,
}

/// What the runtime itself relies on.
pub(crate) struct CoreClasses {
    pub object: ClassId,
    pub class: ClassId,
    /// The class word of every mirror.
    pub class_word: u32,
    pub string: ClassId,
    pub throwable: ClassId,
    pub string_value: Field,
    pub string_coder: Field,
}

impl ClassTable {
    pub(super) fn loader(&self, loader: LoaderId) -> &Loader {
        self.loaders.get(loader.0)
    }

    /// The class that the loader has already given for this name.
    pub fn loaded_class(&self, loader: LoaderId, name: &str) -> Option<ClassId> {
        self.loader(loader).classes.read().get(name).copied()
    }
}

impl Env {
    /// A loader that lives as long as its `ClassLoader`, in which `list` is a reference field for the runtime's use.
    pub fn new_loader(&self, object: Object, list: Field) -> LoaderId {
        assert!(self.get(object, list).reference().is_none(), "a new loader retains nothing");
        let loader = Loader { anchor: Some((self.weak(object), list)), classes: RwLock::default() };
        self.runtime().classes.loaders_until_sweep.fetch_sub(1, Relaxed);
        LoaderId(self.runtime().classes.loaders.insert_with(|_| loader))
    }

    pub(crate) fn load_core_classes(&self) -> Result<()> {
        let runtime = self.runtime();
        let [object, class, string, throwable] =
            ["java/lang/Object", "java/lang/Class", "java/lang/String", "java/lang/Throwable"]
                .map(|name| self.boot_class(name));
        let (object, class, string, throwable) = (object?, class?, string?, throwable?);
        let field = |name| {
            let missing = || Throw::new("java/lang/NoSuchFieldError", format!("java.lang.String.{name}"));
            runtime.classes.find_field(string, name).ok_or_else(missing)
        };
        let (string_value, string_coder) = (field("value")?, field("coder")?);
        if runtime.class(class).instance_bytes > super::layout::ARRAY_MIRROR {
            return Err(Throw::new("java/lang/LinkageError", "java.lang.Class has more fields than a mirror holds"));
        }
        let class_word = runtime.class(class).word;
        runtime.core.get_or_init(|| CoreClasses {
            object,
            class,
            class_word,
            string,
            throwable,
            string_value,
            string_coder,
        });
        runtime.classes.list_permanent().for_each(|early| self.complete_mirror(early));
        Ok(())
    }

    pub fn boot_class(&self, name: &str) -> Result<ClassId> {
        self.load_class(LoaderId::BOOT, name)
    }

    /// `name` is as in class files: `java/lang/String`, `[I`.
    pub fn load_class(&self, loader: LoaderId, name: &str) -> Result<ClassId> {
        match self.find_class(loader, name) {
            Ok(found) => found.ok_or_else(|| Throw::new(NO_CLASS, name)),
            Err(throw) if self.may_run_java() && self.is_thrown(&throw, "java/lang/ClassNotFoundException") => {
                Err(self.throw_with_cause(NO_CLASS, Some(name), self.exception(throw)?))
            }
            Err(throw) => Err(throw),
        }
    }

    /// Like [`load_class`](Self::load_class), but a loader's `ClassNotFoundException` is passed on as it is.
    pub fn find_class(&self, loader: LoaderId, name: &str) -> Result<Option<ClassId>> {
        let runtime = self.runtime();
        if name.starts_with('[') {
            return self.find_array_class(loader, name);
        }
        if let Some(known) = runtime.classes.loaded_class(loader, name) {
            return Ok(Some(known));
        }
        // Only the boot and platform loaders may define these, so a boot class is every built-in loader's answer.
        let is_shared = loader.is_built_in() && name.starts_with("java/");
        let mut found = runtime.classes.loaded_class(LoaderId::BOOT, name).filter(|_| is_shared);
        if found.is_none() && loader.is_built_in() && self.reach.get() != Reach::Loaded {
            found = self.find_built_in(loader, name)?;
        }
        if found.is_none() && self.may_run_java() {
            found = self.scope(|| runtime.library.load_class(self, loader, name))?;
        }
        let Some(class) = found.map(|id| runtime.class(id)).filter(|class| &*class.name == name) else {
            return Ok(None);
        };
        if class.is_mortal && class.loader != loader {
            self.retain_with_loader(loader, self.mirror(class.id))?;
        }
        let hierarchy = runtime.classes.hierarchy.lock();
        hierarchy.constraints.admit(&runtime.classes, loader, name, Some(class.id))?;
        Ok(Some(*runtime.classes.loader(loader).classes.write().entry(class.name.clone()).or_insert(class.id)))
    }

    /// Defines a class that a built-in loader sees, without asking the loader's Java code for this name.
    pub fn find_built_in(&self, loader: LoaderId, name: &str) -> Result<Option<ClassId>> {
        let runtime = self.runtime();
        // A transformer is Java code.
        if runtime.classes.is_instrumented() && !self.may_run_java() {
            return Ok(None);
        }
        let Some(source) = runtime.library.find_class(self, loader, name)? else { return Ok(None) };
        if let Some(known) = runtime.classes.loaded_class(source.loader, name) {
            return Ok(Some(known));
        }
        let definition = Definition {
            name: Some(name),
            trust: Trust(source.trusted),
            origin: source.origin,
            ..Definition::default()
        };
        match self.define_class(source.loader, &source.bytes, definition) {
            Ok(class) => Ok(Some(class)),
            Err(throw) => runtime.classes.loaded_class(source.loader, name).map(Some).ok_or(throw),
        }
    }

    fn find_array_class(&self, loader: LoaderId, name: &str) -> Result<Option<ClassId>> {
        let element = name.trim_start_matches('[');
        let dimensions = name.len() - element.len();
        let element = match element.as_bytes() {
            _ if dimensions > super::definition::MAX_DIMENSIONS => None,
            [b'L', first, .., b';'] if *first != b'[' => self.find_class(loader, descriptor::class_name(element))?,
            &[letter] => Kind::from_descriptor_byte(letter)
                .filter(|kind| !matches!(kind, Kind::Reference | Kind::Void))
                .map(|kind| self.primitive_class(kind)),
            _ => None,
        };
        element.map(|element| (0..dimensions).try_fold(element, |class, _| self.array_class(class))).transpose()
    }

    /// The class of a field or result descriptor, which may be primitive or `V`.
    pub fn descriptor_class(&self, loader: LoaderId, descriptor: &str) -> Result<ClassId> {
        match descriptor::kind(descriptor) {
            Kind::Reference => self.load_class(loader, descriptor::class_name(descriptor)),
            kind => Ok(self.primitive_class(kind)),
        }
    }
}
