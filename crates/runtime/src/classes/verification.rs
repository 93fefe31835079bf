//! The checks that stand between a class file and its first execution.

use sunda_bytecode::{Fault, Hierarchy, LoadedClass, VerifyError};
use sunda_classfile::ClassFile;
use sunda_meta::ClassId;

use crate::{Class, Definition, Env, Result, Throw};

pub(super) fn parse(bytes: &[u8], definition: Definition<'_>, preview_release: Option<u16>) -> Result<ClassFile> {
    let check = |file: &ClassFile| file.version.check_preview(preview_release).and_then(|()| file.check_format());
    let checked = |file: ClassFile| if definition.trust.0 { Ok(file) } else { check(&file).map(|()| file) };
    ClassFile::parse(bytes).and_then(checked).map_err(|error| match definition.name {
        Some(name) => Throw::new(error.java_class(), format!("{name}: {error}")),
        None => error.into(),
    })
}

impl Class {
    pub(crate) fn is_verified(&self) -> bool {
        matches!(self.lazy.linked.get(), Some(Ok(())))
    }

    fn for_verifier(&self) -> Option<LoadedClass<'_>> {
        Some(LoadedClass { id: self.id.0, file: self.file()? })
    }
}

impl Env {
    /// Verifies a class and its supertypes. A verdict on the bytecode itself is final.
    pub fn link(&self, class: ClassId) -> Result<()> {
        let class = self.runtime().class(class);
        if let Some(verdict) = class.lazy.linked.get() {
            return verdict.clone();
        }
        self.link_supertypes(class)?;
        let verdict = if class.is_trusted || self.is_exempt(class) { Ok(()) } else { self.verify(class) };
        match verdict {
            Err(throw) if !throw.is_new("java/lang/VerifyError") => Err(throw),
            verdict => class.lazy.linked.get_or_init(|| verdict).clone(),
        }
    }

    fn link_supertypes(&self, class: &Class) -> Result<()> {
        self.check_stack()?;
        class.superclass.iter().chain(&class.interfaces).try_for_each(|&parent| self.link(parent))
    }

    pub(super) fn verify(&self, class: &Class) -> Result<()> {
        let Some(subject) = class.for_verifier() else { return Ok(()) };
        let mut around = Surroundings { env: self, class, failures: Vec::new() };
        sunda_bytecode::verify(subject, &mut around).map_err(|error| around.throw(error))?;
        self.constrain_overrides(class)
    }

    /// All that is wrong with a class, with one entry for each faulty method. The JDK's own classes are checked too.
    pub fn faults(&self, class: ClassId) -> Vec<Throw> {
        let class = self.runtime().class(class);
        let Some(subject) = class.for_verifier() else { return Vec::new() };
        if let Err(error) = subject.file.check_format() {
            return vec![error.into()];
        }
        let mut around = Surroundings { env: self, class, failures: Vec::new() };
        let errors = sunda_bytecode::verify_all(subject, &mut around);
        self.link_supertypes(class)
            .err()
            .into_iter()
            .chain(errors.into_iter().map(|error| around.throw(error)))
            .collect()
    }
}

/// The classes that the verifier sees from one class.
struct Surroundings<'a> {
    env: &'a Env,
    class: &'a Class,
    /// Why each class that was asked for in vain could not be loaded.
    failures: Vec<(Box<str>, Throw)>,
}

impl Surroundings<'_> {
    fn throw(&self, error: VerifyError) -> Throw {
        let failure = match &error.cause.fault {
            Fault::Unavailable(name) => self.failures.iter().find(|(each, _)| each == name),
            _ => None,
        };
        failure.map_or_else(|| Throw::new(error.java_class(), error.to_string()), |(_, throw)| throw.clone())
    }
}

impl<'a> Hierarchy<'a> for Surroundings<'a> {
    fn load(&mut self, name: &str) -> Option<LoadedClass<'a>> {
        let loaded = self.env.load_class(self.class.loader, name);
        let id = loaded.map_err(|throw| self.failures.push((name.into(), throw))).ok()?;
        self.env.runtime().class(id).for_verifier()
    }

    fn superclass(&self, class: LoadedClass<'a>) -> Option<LoadedClass<'a>> {
        let runtime = self.env.runtime();
        runtime.class(runtime.class(ClassId(class.id)).superclass?).for_verifier()
    }

    fn shares_package(&self, class: LoadedClass<'a>) -> bool {
        self.class.shares_package(self.env.runtime().class(ClassId(class.id)))
    }

    fn is_hidden(&self) -> bool {
        self.class.is_hidden
    }
}
