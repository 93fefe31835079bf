//! A second thread prepares what boot will need, while its first stage runs.
//!
//! It loads the larger classes, and compiles the tables of the module system in case that starts. The JDK describes
//! its modules in a few huge generated methods, which are half of all the bytecode that boot runs.
//! Nothing here is needed for a right result, and nothing that Java code can see depends on how far it gets.

use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Weak};

use sunda_runtime::{Env, Tier};

pub const MODULE_TABLES: &str = "jdk/internal/module/SystemModules$default";

/// The larger classes of the first stage, in the order in which it comes to them.
const EARLY_CLASSES: &[&str] = &[
    "java/lang/reflect/Method",
    "jdk/internal/misc/Unsafe",
    "java/util/HashMap",
    "java/util/concurrent/ConcurrentHashMap",
    "java/lang/Integer",
    "java/lang/Float",
    "java/util/Arrays",
    "java/lang/Character",
    "java/util/Properties",
    "java/io/PrintStream",
    "java/nio/charset/Charset",
    "sun/nio/cs/StandardCharsets",
    "java/nio/HeapByteBuffer",
    "jdk/internal/misc/ScopedMemoryAccess",
    "java/nio/HeapCharBuffer",
];

/// The larger classes that the module system goes on to load.
const LATER_CLASSES: &[&str] = &[
    "jdk/internal/module/ModuleBootstrap",
    "java/lang/module/ModuleDescriptor",
    "java/io/File",
    "java/io/UnixFileSystem",
    "jdk/internal/module/ModulePatcher",
    "jdk/internal/module/SystemModuleFinders",
    "java/net/URI",
    "java/net/URL",
    "jdk/internal/module/Builder",
    "jdk/internal/loader/BootLoader",
    "jdk/internal/loader/BuiltinClassLoader",
    "jdk/internal/loader/URLClassPath",
    "java/util/ArrayDeque",
    "java/util/WeakHashMap",
    "java/util/HexFormat",
    "java/lang/module/Configuration",
    "java/lang/ModuleLayer",
    "java/util/concurrent/CopyOnWriteArrayList",
];

pub struct HeadStart {
    /// The thread goes on while this lives.
    wanted: Arc<()>,
    /// Disconnected when the thread ends, or if it never began.
    ended: Receiver<()>,
}

impl HeadStart {
    pub fn begin(env: &Env) -> Self {
        let (runtime, wanted, (running, ended)) = (env.runtime(), Arc::new(()), channel());
        // Under stress a seed must repeat its run, so nothing is left to another thread's timing.
        if runtime.options().stress.is_none() && runtime.options().tier != Tier::Opt {
            let wanted = Arc::downgrade(&wanted);
            runtime.spawn_beside("sunda-boot", move |env| {
                prepare(env, &wanted);
                drop(running);
            });
        }
        Self { wanted, ended }
    }

    /// Comes before the first module is defined, so that no class is made while mirrors get their modules.
    pub fn finish(self, env: &Env) {
        drop(self.wanted);
        _ = env.blocking(move || self.ended.recv());
    }
}

fn prepare(env: &Env, wanted: &Weak<()>) {
    for name in EARLY_CLASSES {
        env.load_ahead(name);
    }
    if let Some(tables) = env.load_ahead(MODULE_TABLES) {
        env.compile_class_ahead(tables);
    }
    for name in LATER_CLASSES.iter().take_while(|_| wanted.strong_count() > 0) {
        env.load_ahead(name);
    }
}
