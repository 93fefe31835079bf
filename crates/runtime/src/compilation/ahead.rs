//! Work that one thread does before another needs it. It runs no Java code, and leaves any error to that other thread.

use sunda_classfile::Constant;
use sunda_meta::ClassId;

use crate::Env;
use crate::classes::Reach;

impl Env {
    /// Loads a class of the boot loader, if there is one.
    pub fn load_ahead(&self, name: &str) -> Option<ClassId> {
        self.with_reach(Reach::BuiltIn, || self.boot_class(name)).ok()
    }

    /// Makes a class's string literals, and baseline code for all its methods.
    pub fn compile_class_ahead(&self, class: ClassId) {
        let runtime = self.runtime();
        let constants = runtime.class(class).file().into_iter().flat_map(|file| file.pool.iter());
        for (index, _) in constants.filter(|(_, constant)| matches!(constant, Constant::String(_))) {
            _ = self.with_reach(Reach::BuiltIn, || self.resolve_loadable(class, index));
        }
        for method in
            runtime.classes.declared_methods(class).into_iter().filter(|&it| runtime.classes.bytecode(it).is_some())
        {
            _ = self.baseline_code(method);
        }
    }
}
