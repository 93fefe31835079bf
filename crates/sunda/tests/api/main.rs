//! The API as a host meets it.

mod calls;
mod confinement;
mod host_callers;
mod limits;
mod native_code;
mod network;
mod processes;
mod specialization;
mod writing;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use sunda::{Arguments, Class, Engine, EngineBuilder, Error, Exception, Result, Return};

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join("api");
    let sources = ["Guest", "Hoarder", "NativeUser", "Networker", "Operator"]
        .map(|name| format!("{}/tests/api/{name}.java", env!("CARGO_MANIFEST_DIR")).into());
    xtask::jdk::Jdk::find().unwrap().compile(&sources, &classes).unwrap();
    classes
});

fn start(builder: EngineBuilder) -> (Engine, Class) {
    let engine = builder.class_path(&*CLASSES).build().unwrap();
    let guest = engine.class("Guest").unwrap();
    (engine, guest)
}

fn call<A: Arguments, R: Return>(class: &Class, method: &str, arguments: A::Borrowed<'_>) -> Result<R> {
    class.function::<A, R>(method)?.call(arguments)
}

#[track_caller]
fn thrown<T: std::fmt::Debug>(result: Result<T>) -> Exception {
    match result {
        Err(Error::Exception(exception)) => *exception,
        other => panic!("expected an exception, not {other:?}"),
    }
}
