//! The class library in each of the roles that the runtime has for it.

use sunda_meta::{ClassId, MethodId};
use sunda_runtime::{
    Binding, BootPolicy, Class, ClassProvider, ClassSource, CompilerHints, Constancy, Definition, DynamicLinker, Env,
    Field, HeapListener, Library, LoaderId, NativeBinder, Object, Result, Runtime, SpecializationPolicy,
    ThreadListener, Throw, Transformed, Value,
};

use super::{hints, natives};
use crate::boot::{boot, boot_core, deferral, unbooted};
use crate::io::mapped_files::MappedFiles;
use crate::lang::references::Pending;
use crate::lang::{finalizers, loaders, module_access, threads};
use crate::management::heap_dump::dump_on_out_of_memory;
use crate::management::notifications::Notifier;
use crate::specialization::Specializations;
use crate::support::minimum;
use crate::support::mirrors::{self, Modules};
use crate::support::objects::Objects;
use crate::support::stages::Boot;
use crate::support::vm_flags::is_reported_out_of_memory;
use crate::{ClassLibrary, invoke, sandbox, specialization};

// SAFETY: the trusted classes are the JDK's and Sunda's own, a test holds each native to its descriptor, and the sandbox
// keeps raw memory from the code of a host that has not granted it.
unsafe impl Library for ClassLibrary {}

impl ClassProvider for ClassLibrary {
    fn find_class(&self, _: &Env, loader: LoaderId, name: &str) -> Result<Option<ClassSource<'_>>> {
        self.search_class(loader, name).map_err(|error| Throw::new(loaders::NOT_FOUND, format!("{name}: {error}")))
    }

    fn load_class(&self, env: &Env, loader: LoaderId, name: &str) -> Result<Option<ClassId>> {
        loaders::load_class(env, loader, name)
    }

    fn transform_class(
        &self,
        env: &Env,
        loader: LoaderId,
        bytes: &[u8],
        definition: Definition<'_>,
    ) -> Result<Transformed> {
        crate::instrument::transformation::transform_new_class(env, loader, bytes, definition)
    }

    fn hidden_fields(&self, class: &str) -> &'static [(&'static str, &'static str)] {
        const OBJECT: &str = "Ljava/lang/Object;";
        match class {
            "com/sun/crypto/provider/AESCrypt" => &[("sunda$key", OBJECT), ("sunda$schedule", OBJECT)],
            "java/lang/Class" if self.release < 25 => &[("protectionDomain", OBJECT), ("signers", OBJECT)],
            "java/lang/ClassLoader" => &[("sunda$id", "I"), ("sunda$retained", OBJECT)],
            "java/lang/Module" => &[("sunda$version", OBJECT)],
            "java/lang/StackFrameInfo" => &[("sunda$method", "I")],
            "java/lang/Thread" => &[("sunda$cache", OBJECT)],
            "java/lang/invoke/MemberName" => &[("sunda$link", "I"), ("sunda$offset", "I")],
            _ => &[],
        }
    }

    fn class_created(&self, env: &Env, class: ClassId) {
        mirrors::fill(env, class);
        self.get_state::<Notifier>().add_class(env.runtime().class(class));
    }

    fn describe_missing_field(&self, class: &Class, name: &str, descriptor: &str) -> String {
        if self.release < 21 {
            return [name, self.explain_absence(class)].concat();
        }
        let field_type = sunda_classfile::descriptor::java_name(descriptor);
        format!("Class {} does not have member field '{field_type} {name}'", class.java_name())
    }

    fn explain_absence(&self, class: &Class) -> &'static str {
        if self.jdk().is_none() && class.loader == LoaderId::BOOT { minimum::ABSENCE } else { "" }
    }

    fn explain_module_denial(&self, env: &Env, user: &Class, class: &Class) -> Result<Option<String>> {
        module_access::explain_denial(env, user, class)
    }

    fn describe_places(&self, env: &Env, first: ClassId, second: ClassId) -> String {
        let name = |class| env.runtime().class(class).java_name();
        match [first, second].map(|class| mirrors::place(env, class)) {
            [one, other] if one == other => format!(" ({} and {} are in {one})", name(first), name(second)),
            [one, other] => format!(" ({} is in {one}; {} is in {other})", name(first), name(second)),
        }
    }
}

impl BootPolicy for ClassLibrary {
    fn boot(&self, env: &Env) -> Result<()> {
        boot(env)
    }

    fn is_ready(&self, runtime: &Runtime, user: ClassId, class: ClassId, member: &str) -> bool {
        let Boot { core, modules, .. } = &self.boot;
        self.jdk().is_none()
            || modules.is_done()
            || (core.is_open() || unbooted::is_safe(runtime, user, class, member))
                && !deferral::is_written(runtime, class, member)
                && (modules.is_open() || !deferral::must_wait(runtime, user, class, member))
    }

    fn prepare(&self, env: &Env, user: ClassId, class: ClassId, member: &str) -> Result<()> {
        let name = |class| &*env.runtime().class(class).name;
        if !self.boot.core.has_begun() {
            tracing::debug!(user = name(user), class = name(class), member, "the library must boot");
        }
        boot_core(env)?;
        if self.is_ready(env.runtime(), user, class, member) || deferral::is_settled(env, member) {
            return Ok(());
        }
        if self.is_booted() && !self.boot.modules.has_begun() {
            tracing::debug!(user = name(user), class = name(class), member, "the module system must start");
        }
        env.boot_library()
    }

    fn check_initialization(&self, class: &Class) -> Result<()> {
        sandbox::check_initialization(&self.config.confinement, class)
    }

    fn initialize(&self, env: &Env, class: ClassId) -> Result<bool> {
        const CONSTANTS: &str = "jdk/internal/misc/UnsafeConstants";
        let class = env.runtime().class(class);
        match &*class.name {
            _ if class.loader != LoaderId::BOOT => Ok(false),
            // Its initializer only writes nulls to fields that boot fills.
            "java/lang/System" => Ok(true),
            unbooted::ARRAYS_SUPPORT if self.release > 17 && !self.boot.core.is_open() => {
                env.call_static("java/lang/System", "setJavaLangAccess", "()V", &[]).map(|_| false)
            }
            CONSTANTS => {
                let page = rustix::param::page_size() as i32;
                for (name, value) in [("ADDRESS_SIZE0", 8), ("PAGE_SIZE", page), ("UNALIGNED_ACCESS", 1)] {
                    env.set_static(env.field(CONSTANTS, name)?, value);
                }
                Ok(true)
            }
            _ => Ok(false),
        }
    }
}

impl NativeBinder for ClassLibrary {
    fn bind(&self, env: &Env, method: MethodId) -> Result<Option<Binding>> {
        natives::bind(env, method).map(Some)
    }

    fn get_native_interface(&self) -> *const () {
        std::ptr::from_ref(&crate::jni::INTERFACE).cast()
    }

    fn replaces(&self, class: &str, name: &str, descriptor: &str) -> bool {
        natives::replaces(class, name, descriptor)
    }
}

impl DynamicLinker for ClassLibrary {
    fn link_call_site(&self, env: &Env, caller: MethodId, bci: u32) -> Result<MethodId> {
        invoke::link_call_site(env, caller, bci)
    }

    fn link_constant(&self, env: &Env, class: ClassId, index: u16) -> Result<Value> {
        invoke::link_constant(env, class, index)
    }
}

impl CompilerHints for ClassLibrary {
    fn constancy(&self, env: &Env, field: Field, object: Option<Object>) -> Constancy {
        hints::constancy(env, field, object)
    }

    fn inlining_hint(&self, runtime: &Runtime, method: MethodId) -> Option<bool> {
        hints::inlining_hint(runtime, method)
    }
}

impl SpecializationPolicy for ClassLibrary {
    fn likeness(&self, env: &Env, class: ClassId) -> sunda_meta::Likeness {
        specialization::likeness(env, class)
    }

    fn frozen_array(&self, env: &Env, field: Field) -> Option<bool> {
        specialization::frozen_array(env, field)
    }
}

impl ThreadListener for ClassLibrary {
    fn may_abandon(&self, runtime: &Runtime, method: MethodId) -> bool {
        sandbox::abandoning::is_harmless(runtime, method)
    }

    fn thread_blocked(&self, env: &Env, thread: Object, blocked: bool) {
        // A thread that is still being constructed has no field for its status.
        _ = threads::statistics::set_blocked(env, thread, blocked);
    }

    fn thread_detached(&self, env: &Env) {
        _ = threads::detach(env);
    }

    fn report_exhaustion(&self, env: &Env, message: Option<&str>) {
        if let Some(message) = message.filter(|message| is_reported_out_of_memory(message)) {
            dump_on_out_of_memory(env, message);
            self.out_of_memory_observer.notify(message);
        }
        threads::scoped_values::invalidate_bindings(env);
    }

    fn end_access_fault(&self) {
        self.get_state::<MappedFiles>().restore_pages();
    }
}

impl HeapListener for ClassLibrary {
    fn register_finalizer(&self, env: &Env, object: Object) -> Result<()> {
        finalizers::register(env, object)
    }

    fn references_cleared(&self, _: &Runtime) {
        self.get_state::<Pending>().announce();
    }

    fn report_collection(&self, record: &sunda_heap::CollectionRecord) {
        self.get_state::<Notifier>().add_collection(record);
    }

    fn forget_classes(&self, runtime: &Runtime) {
        self.get_state::<Specializations>().remove_unloaded(runtime);
    }

    fn forget_loader(&self, loader: LoaderId) {
        self.get_state::<Modules>().remove_loader(loader);
    }
}
