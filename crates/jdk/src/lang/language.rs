//! The natives that the language itself leans on, and the library methods that Sunda replaces.

use std::time::{SystemTime, UNIX_EPOCH};

use rustix::time::{ClockId, clock_gettime};
use sunda_meta::ClassId;
use sunda_runtime::{Env, Object, RawReference, Result, Throw, Value};

use crate::lang::assertions;
use crate::lang::properties;
use crate::lang::provenance;
use crate::support::objects::Objects;
use crate::support::table::Function;

natives! {
    "java/lang/Object" {
        Free "!<init>" [env, this: RawReference] -> Option<()> => (!env.has_finalizer(this)).then_some(()),
            else |env, arguments| Function::invoke(crate::lang::finalizers::register, env, arguments);
        Free "getClass" [env, this: RawReference] -> Option<RawReference> => env.mirror_of(this);
        Free "hashCode" [env, this: RawReference] -> i32 => env.get_identity_hash(this);
        Free "clone" [env, this: RawReference] -> Option<RawReference> => env.clone_object(this),
            else |env, arguments| Function::invoke(clone, env, arguments);
        Free "notify" [env, this: RawReference] -> Option<()> => env.notify(this),
            else |env, arguments| Ok(env.notify(arguments[0].object()?, false)?.into());
        Free "notifyAll" [env, this: RawReference] -> Option<()> => env.notify(this),
            else |env, arguments| Ok(env.notify(arguments[0].object()?, true)?.into());
    }
    "java/lang/ref/Finalizer" {
        Free "!startFinalizerThread" () => ();
    }
    "java/lang/String" {
        Free "intern" (env, this: Object) => env.intern(this);
    }
    "java/lang/StringUTF16" {
        Free "isBigEndian" () => false;
    }
    "java/lang/System" {
        Free "arraycopy" [env, from: RawReference, from_index: i32, to: RawReference, to_index: i32, length: i32] -> Option<()> =>
            env.array_copy(from, from_index, to, to_index, length).ok(),
            else |env, arguments| Function::invoke(Env::array_copy, env, arguments);
        Free "identityHashCode" [env, object: RawReference] -> i32 => env.get_identity_hash(object);
        Free "nanoTime" [] -> i64 => nano_time();
        Free "currentTimeMillis" [] -> i64 => (epoch_nanos() / 1_000_000) as i64;
        Free "!exit" => super::shutdown::exit;
        Free "!setSecurityManager" (env, manager: Option<Object>) => match (manager, env.release()) {
            (None, ..24) => (),
            _ => Err(crate::support::objects::unsupported("the security manager"))?,
        };
    }
    // The originals read state that only a booted library has.
    "java/lang/Class" {
        Free "!desiredAssertionStatus" => assertions::status;
        Free "!getProtectionDomain" => protection_domain;
    }
    "jdk/internal/misc/VM" {
        Free "!getSavedProperty" (env, key: String) => properties::saved(env, &key)?;
        Free "initialize" () => ();
    }
    // It asks whether boot is over, only to find that no thread is a carrier of virtual ones.
    "jdk/internal/misc/Blocker" {
        Free "!begin()Z" [] -> bool => false;
        Free "!begin()J" [] -> i64 => -1;
    }
    // Class data sharing is HotSpot's.
    "jdk/internal/misc/CDS" {
        Free "isDumpingArchive0 isDumpingClassList0 isSharingEnabled0 needsClassInitBarrier0" () => false;
        Free "getCDSConfigStatus" () => 0;
        Free "getRandomSeedForDumping" () => 0i64;
        Free "initializeFromArchive defineArchivedModules logLambdaFormInvoker" () => ();
    }
    // Only `java.base` calls it, whose natives are all in the table.
    "jdk/internal/loader/BootLoader" {
        Free "!loadLibrary" () => ();
    }
    "java/lang/ClassLoader" {
        Free "!definePackage(Ljava/lang/Class;" => provenance::package_of;
        Free "!getDefinedPackage" => provenance::defined_package;
        Free "!packages" => provenance::packages;
    }
}

pub fn nano_time() -> i64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec * 1_000_000_000 + now.tv_nsec
}

pub fn epoch_nanos() -> i128 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i128)
}

fn clone(env: &Env, object: Object) -> Result<Object> {
    let class = env.runtime().class(env.class_of(object));
    if class.element.is_none() && !env.extends(class.id, "java/lang/Cloneable") {
        return Err(Throw::new("java/lang/CloneNotSupportedException", class.java_name()));
    }
    let copy = env.clone_object(object)?;
    crate::lang::finalizers::register(env, copy).map(|()| copy)
}

fn protection_domain(env: &Env, class: ClassId) -> Result<Value> {
    match provenance::protection_domain(env, class)?.reference() {
        Some(domain) => Ok(domain.into()),
        None if env.release() < 24 => {
            env.call_method("protectionDomain", "()Ljava/security/ProtectionDomain;", &[env.mirror(class).into()])
        }
        None => env.read_static("java/lang/Class$Holder", "allPermDomain"),
    }
}
