//! Judging a class file among the classes of a JDK and a class path, with no runtime.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use sunda_bytecode::{BciBlockMapping, Hierarchy, LoadedClass, LocalLiveness, verify};
use sunda_classfile::ClassFile;
use sunda_classpath::ClassPath;

use crate::jdk::Jdk;

/// An error's class, by its internal name, and its message.
pub type Refusal = (&'static str, String);

const ABSENT: &str = "java/lang/NoClassDefFoundError";

pub struct World {
    jdk: sunda_classpath::Jdk,
    pub class_path: ClassPath,
    /// Each class that has been read, and whether it is the JDK's.
    classes: boxcar::Vec<(ClassFile, bool)>,
    positions: RefCell<HashMap<String, Option<usize>>>,
}

/// The world as one class sees it, which stands in for its namesake.
struct View<'a> {
    world: &'a World,
    own: LoadedClass<'a>,
}

impl World {
    pub fn new(jdk: &Jdk, class_path: &[PathBuf]) -> Result<World> {
        let jdk = sunda_classpath::Jdk::at(&jdk.home)?;
        let class_path = ClassPath::new(class_path, jdk.release());
        Ok(World { jdk, class_path, classes: boxcar::Vec::new(), positions: RefCell::default() })
    }

    /// The name and bytes of each class in the given jars and folders.
    pub fn own_classes(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let mut classes = Vec::new();
        for path in self.class_path.paths() {
            let entry = sunda_classpath::Entry::open(path, self.jdk.release())?;
            for name in entry.class_names()? {
                classes.extend(entry.read_class(&name)?.map(|bytes| (name, bytes)));
            }
        }
        Ok(classes)
    }

    /// Checks and verifies a class. Panics if it passes and yet its blocks cannot be mapped.
    pub fn judge(&self, name: &str, bytes: &[u8]) -> Result<(), Refusal> {
        let file = ClassFile::parse(bytes).and_then(|file| file.check_format().map(|()| file));
        let file = file.map_err(|error| (error.java_class(), error.to_string()))?;
        let mut view = View { world: self, own: LoadedClass { id: u32::MAX, file: &file } };
        if file.name() != name || view.load(name).is_none() {
            return Err((ABSENT, "its name or a supertype is wrong".into()));
        }
        verify(view.own, &mut view).map_err(|error| (error.java_class(), error.to_string()))?;
        for code in file.methods.iter().filter_map(|method| method.code(&file.pool).ok()?) {
            LocalLiveness::compute(code, &BciBlockMapping::build(code, &file.pool, 0).unwrap()).unwrap();
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Option<LoadedClass<'_>> {
        let read = || {
            let of_jdk = self.jdk.image().ok()?.find_class(name).ok()?.map(|(_, bytes)| (bytes, true));
            let (bytes, is_jdk) = of_jdk.or_else(|| Some((self.class_path.find_class(name).ok()??.bytes, false)))?;
            Some(self.classes.push((ClassFile::parse(&bytes).ok()?, is_jdk)))
        };
        let position = (*self.positions.borrow_mut().entry(name.to_owned()).or_insert_with(read))?;
        Some(LoadedClass { id: position as u32, file: &self.classes[position].0 })
    }
}

impl<'a> View<'a> {
    fn find(&self, name: &str) -> Option<LoadedClass<'a>> {
        if name == self.own.file.name() { Some(self.own) } else { self.world.find(name) }
    }

    /// Whether all supertypes exist. The depth ends a cycle.
    fn is_whole(&self, class: LoadedClass<'a>, depth: u32) -> bool {
        let mut parents = class.file.super_name().into_iter().chain(class.file.interface_names());
        depth < 32 && parents.all(|name| self.find(name).is_some_and(|parent| self.is_whole(parent, depth + 1)))
    }
}

impl<'a> Hierarchy<'a> for View<'a> {
    fn load(&mut self, name: &str) -> Option<LoadedClass<'a>> {
        self.find(name).filter(|&class| self.is_whole(class, 0))
    }

    fn superclass(&self, class: LoadedClass<'a>) -> Option<LoadedClass<'a>> {
        self.find(class.file.super_name()?)
    }

    fn shares_package(&self, class: LoadedClass<'a>) -> bool {
        let package = |class: LoadedClass<'a>| class.file.name().rsplit_once('/').map(|(package, _)| package);
        let is_jdk = self.world.classes.get(class.id as usize).is_some_and(|&(_, is_jdk)| is_jdk);
        !is_jdk && package(class) == package(self.own)
    }
}
