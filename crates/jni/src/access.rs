//! What JNI needs from the class library.

use sunda_meta::{ClassId, MethodId};
use sunda_runtime::{Env, Field, LoaderId, Object, Result, Throw};

use crate::JavaVm;

pub trait LibraryAccess: Sync {
    /// The JDK's feature release.
    fn get_release(&self, env: &Env) -> u16;

    fn get_vm(&self, env: &Env) -> &'static JavaVm;

    /// The loader that `FindClass` uses on this thread.
    fn find_calling_loader(&self, env: &Env) -> Result<LoaderId>;

    fn define_class(&self, env: &Env, loader: Option<Object>, name: Option<String>, bytes: &[u8]) -> Result<Object>;

    fn get_module(&self, env: &Env, class: ClassId) -> Result<Option<Object>>;

    /// An instance on which no constructor has run.
    fn allocate(&self, env: &Env, class: ClassId) -> Result<Object>;

    fn reflect_method(&self, env: &Env, method: MethodId) -> Result<Object>;

    fn reflect_field(&self, env: &Env, field: Field) -> Result<Object>;

    fn get_reflected_method(&self, env: &Env, executable: Object) -> MethodId;

    fn get_reflected_field(&self, env: &Env, field: Object) -> Result<Field>;

    fn create_direct_buffer(&self, env: &Env, address: i64, capacity: i64) -> Result<Object>;

    /// The address and capacity of `buffer`, or `None` unless it is a direct buffer.
    fn inspect_direct_buffer(&self, env: &Env, buffer: Object) -> Result<Option<(i64, i32)>>;

    /// Prints an exception to standard error, as an uncaught one.
    fn describe_exception(&self, env: &Env, exception: Object) -> Result<()>;

    /// Prints `message` and the thread's stack, before the process aborts.
    fn report_fatal_error(&self, env: &Env, message: &str);

    /// Gives the calling thread its `Thread`.
    fn attach_thread(&self, env: &Env, name: Option<&str>, group: Option<Object>, is_daemon: bool) -> Result<()>;

    fn detach_thread(&self, env: &Env, uncaught: Option<Throw>) -> Result<()>;
}
