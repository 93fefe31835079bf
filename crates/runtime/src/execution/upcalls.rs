//! C functions that run inside the runtime: the upcall stubs of `java.lang.foreign`.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::arch::x64::upcall_stubs::assemble_upcall_thunk;
use crate::{Env, Result, Runtime, UpcallFrame};

type Handler = Arc<dyn Fn(&Env, &mut UpcallFrame) + Send + Sync>;

struct Target {
    runtime: Weak<Runtime>,
    handler: Mutex<Option<Handler>>,
}

/// Its code is never freed, so its owner reuses it for another handler. It may be called only while it exists.
pub struct UpcallStub {
    address: u64,
    target: Box<Target>,
}

impl UpcallStub {
    pub fn new(runtime: &Runtime) -> Result<Self> {
        let target = Box::new(Target { runtime: runtime.downgrade(), handler: Mutex::default() });
        let code = runtime.code.write_stub(&assemble_upcall_thunk(runtime.options.cpu, run_handler, &*target))?;
        Ok(Self { address: code.start, target })
    }

    pub fn get_address(&self) -> u64 {
        self.address
    }

    pub fn set_handler(&self, handler: Option<Handler>) {
        *self.target.handler.lock() = handler;
    }
}

extern "C" fn run_handler(target: &Target, frame: &mut UpcallFrame) {
    let handler =
        target.handler.lock().clone().expect("native code has called an upcall stub after its arena was closed");
    target.runtime.upgrade().inspect(|runtime| runtime.enter(|env| handler(env, frame)));
}
