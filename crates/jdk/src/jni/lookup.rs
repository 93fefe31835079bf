//! Finding the C function of a native method, in the libraries of its class's loader.

use sunda_jni::list_symbol_names;
use sunda_runtime::{Binding, Env, Method, Result, Throw};

use super::libraries::{LINK_ERROR, explain_denial};
use crate::support::mirrors::{CLASS_LOADER, loader_object};
use crate::support::objects::Objects;

/// `unprefixed_name` is the method's name without the prefixes that agents have added.
pub fn bind(env: &Env, method: &Method, unprefixed_name: &str) -> Result<Binding> {
    let class = env.runtime().class(method.holder);
    let denial = explain_denial(env);
    // Before boot no library is loaded.
    let may_exist = denial.is_none() && env.library().is_booted();
    let names = [&*method.name].into_iter().chain(Some(unprefixed_name).filter(|&name| name != &*method.name));
    for symbol in names.filter(|_| may_exist).flat_map(|name| list_symbol_names(&class.name, name, &method.descriptor))
    {
        env.boot_library()?;
        let (loader, symbol) = (loader_object(env, class.loader).into(), env.new_string(&symbol)?.into());
        let address = if env.release() < 24 {
            env.call_static(
                CLASS_LOADER,
                "findNative",
                "(Ljava/lang/ClassLoader;Ljava/lang/String;)J",
                &[loader, symbol],
            )
        } else {
            let descriptor = "(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J";
            let arguments = [loader, env.mirror(class.id).into(), symbol, env.new_string(&method.name)?.into()];
            env.call_static(CLASS_LOADER, "findNative", descriptor, &arguments)
        };
        if let function @ 1.. = address?.long() as u64 {
            // SAFETY: the embedder trusts the libraries, and the symbol's name is that of this method.
            return Ok(unsafe { Binding::from_native_code(function) });
        }
    }
    let name = env.classes().describe_method(class.id, &method.name, &method.descriptor);
    Err(Throw::new(LINK_ERROR, format!("'{name}'{}", denial.map(|it| format!(": {it}")).unwrap_or_default())))
}
