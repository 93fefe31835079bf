//! The library's objects, as the JNI functions need them.

use std::sync::OnceLock;

use sunda_jni::{JavaVm, LibraryAccess, NativeInterface};
use sunda_meta::{ClassId, MethodId};
use sunda_runtime::{Env, Field, LoaderId, Object, Result, Throw};

use super::crashes;
use crate::io::standard::report;
use crate::lang::{loaders, threads};
use crate::reflect::{self, members};
use crate::support::mirrors::{find_module, loader_id};
use crate::support::objects::{NULL, Objects, illegal_argument};

pub(super) const NATIVE_LIBRARIES: &str = "jdk/internal/loader/NativeLibraries";

pub static INTERFACE: NativeInterface = NativeInterface::new(&Access);

pub(super) struct Access;

#[derive(Default)]
struct JniState {
    vm: OnceLock<&'static JavaVm>,
    /// The interface of all direct buffers, and the fields for the address and the capacity.
    direct_buffer: OnceLock<(ClassId, Field, Field)>,
}

impl LibraryAccess for Access {
    fn get_release(&self, env: &Env) -> u16 {
        env.release()
    }

    fn get_vm(&self, env: &Env) -> &'static JavaVm {
        env.library().get_state::<JniState>().vm.get_or_init(|| JavaVm::create(env, &Access))
    }

    fn find_calling_loader(&self, env: &Env) -> Result<LoaderId> {
        let mut caller = None;
        env.walk_stack(|frame| {
            caller = Some(env.classes().class(env.runtime().method(frame.method).holder));
            false
        });
        match caller {
            None => {
                let signature = "()Ljava/lang/ClassLoader;";
                loader_id(
                    env,
                    env.call_static("java/lang/ClassLoader", "getSystemClassLoader", signature, &[])?.reference(),
                )
            }
            // `JNI_OnLoad` and `JNI_OnUnload` act for the class that has loaded their library.
            Some(class) if class.is_boot_class(NATIVE_LIBRARIES) => {
                let class = env.call_static(NATIVE_LIBRARIES, "getFromClass", "()Ljava/lang/Class;", &[])?.reference();
                Ok(class.map_or(LoaderId::BOOT, |class| env.runtime().class(env.mirrored_class(class)).loader))
            }
            Some(class) => Ok(class.loader),
        }
    }

    fn define_class(&self, env: &Env, loader: Option<Object>, name: Option<String>, bytes: &[u8]) -> Result<Object> {
        loaders::define(env, loader, name, bytes, NULL, None)
    }

    fn get_module(&self, env: &Env, class: ClassId) -> Result<Option<Object>> {
        env.boot_library()?;
        Ok(env
            .get_named(env.mirror(class), "module")
            .reference()
            .or_else(|| find_module(env, env.runtime().class(class))))
    }

    fn allocate(&self, env: &Env, class: ClassId) -> Result<Object> {
        reflect::allocate(env, class)
    }

    fn reflect_method(&self, env: &Env, method: MethodId) -> Result<Object> {
        members::reflect_method(env, method)
    }

    fn reflect_field(&self, env: &Env, field: Field) -> Result<Object> {
        members::reflect_field(env, field)
    }

    fn get_reflected_method(&self, env: &Env, executable: Object) -> MethodId {
        members::method_of(env, executable)
    }

    fn get_reflected_field(&self, env: &Env, field: Object) -> Result<Field> {
        members::field_of(env, field)
    }

    fn create_direct_buffer(&self, env: &Env, address: i64, capacity: i64) -> Result<Object> {
        const CLASS: &str = "java/nio/DirectByteBuffer";
        if env.release() >= 21 {
            return env.new_object(CLASS, "(JJ)V", &[address.into(), capacity.into()]);
        }
        let capacity =
            i32::try_from(capacity).map_err(|_| illegal_argument(format!("capacity {capacity} is no int")))?;
        env.new_object(CLASS, "(JI)V", &[address.into(), capacity.into()])
    }

    fn inspect_direct_buffer(&self, env: &Env, buffer: Object) -> Result<Option<(i64, i32)>> {
        let known = &env.library().get_state::<JniState>().direct_buffer;
        let &(interface, address, capacity) = match known.get() {
            Some(known) => known,
            None => {
                let field = |name| env.field("java/nio/Buffer", name);
                let found = (env.boot_class("sun/nio/ch/DirectBuffer")?, field("address")?, field("capacity")?);
                known.get_or_init(|| found)
            }
        };
        let is_direct = env.is_instance(buffer, interface);
        Ok(is_direct.then(|| (env.get(buffer, address).long(), env.get(buffer, capacity).int())))
    }

    fn describe_exception(&self, env: &Env, exception: Object) -> Result<()> {
        let name = env.string(env.read(threads::current(env)?, "java/lang/Thread", "name")?.object()?);
        report(env, &format!("Exception in thread \"{name}\" "));
        env.call_method("printStackTrace", "()V", &[exception.into()]).map(drop)
    }

    fn report_fatal_error(&self, env: &Env, message: &str) {
        let text = format!("FATAL ERROR in native method: {message}\n{}", crashes::describe_stack_once(env));
        _ = crate::io::standard::print(env, &text);
    }

    fn attach_thread(&self, env: &Env, name: Option<&str>, group: Option<Object>, is_daemon: bool) -> Result<()> {
        threads::attach_native(env, name, group, is_daemon)
    }

    fn detach_thread(&self, env: &Env, uncaught: Option<Throw>) -> Result<()> {
        env.thread_object().map_or(Ok(()), |thread| threads::finish(env, thread, uncaught))
    }
}
