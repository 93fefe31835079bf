//! Whether modules let one class link to a public class (JVMS 5.4.4): by readability and by exports.
//!
//! The library's `Module` objects are the only record of both, so any case that is not evident needs Java code.

use sunda_runtime::{Class, Env, Object, Result, Throw};

use crate::support::mirrors::{find_module, find_named_module};
use crate::support::objects::Objects;

/// Whether the JDK exports the package of the class `name` to all modules, as far as the name shows.
fn is_standard_api(name: &str) -> bool {
    ["java/", "javax/", "org/ietf/", "org/w3c/", "org/xml/"].iter().any(|prefix| name.starts_with(prefix))
        && !name.starts_with("java/awt/peer/")
        && !name.starts_with("java/awt/dnd/peer/")
}

/// Returns the reason why `user` cannot access the public `class`, or `None` if it can.
pub fn explain_denial(env: &Env, user: &Class, class: &Class) -> Result<Option<String>> {
    if user.is_trusted {
        return Ok(None);
    }
    env.scope(|| if is_evidently_accessible(env, user, class) { Ok(None) } else { query_modules(env, user, class) })
}

fn is_evidently_accessible(env: &Env, user: &Class, class: &Class) -> bool {
    // An unnamed module reads every module, and exports every package.
    let user_module = find_named_module(env, user);
    if !class.is_trusted {
        return match (user_module, find_named_module(env, class)) {
            (Some(user_module), Some(module)) => env.same(user_module, module),
            (user_module, module) => user_module.is_none() && module.is_none(),
        };
    }
    let is_standard = is_standard_api(&class.name);
    is_standard && user_module.is_none()
        || env.library().module_name(class).is_none_or(|module| is_standard && module == "java.base")
}

fn query_modules(env: &Env, user: &Class, class: &Class) -> Result<Option<String>> {
    if !env.may_run_java() {
        return Err(Throw::new("java/lang/IllegalAccessError", "checking module access needs Java code"));
    }
    env.boot_library()?;
    let [Some(user_module), Some(module)] = [user, class].map(|class| find_module(env, class)) else {
        return Ok(Some(format!("class {} has no module", class.java_name())));
    };
    let package = class.package().replace('/', ".");
    let export_query = [module.into(), env.new_string(&package)?.into(), user_module.into()];
    let is_read = env.call_method("canRead", "(Ljava/lang/Module;)Z", &[user_module.into(), module.into()])?.boolean();
    if is_read && env.call_method("isExported", "(Ljava/lang/String;Ljava/lang/Module;)Z", &export_query)?.boolean() {
        return Ok(None);
    }
    let [user_module, module] = [user_module, module].map(|module| describe_module(env, module));
    let reason = match is_read {
        true => format!("{module} does not export {package} to {user_module}"),
        false => format!("{user_module} does not read {module}"),
    };
    let (user, class) = (user.java_name(), class.java_name());
    Ok(Some(format!("class {user} (in {user_module}) cannot access class {class} (in {module}) because {reason}")))
}

fn describe_module(env: &Env, module: Object) -> String {
    match env.get_named(module, "name").reference() {
        Some(name) => format!("module {}", env.string(name)),
        None => format!("unnamed module @{:#x}", env.identity_hash(module)),
    }
}
