//! Putting code into the cache, and freeing it.

use std::sync::Arc;

use sunda_meta::{ClassId, MethodId};

use crate::code::{Blob, Claim, Compiled};
use crate::threads::World;
use crate::{Env, Result, Runtime};

impl Runtime {
    /// Copies in a stub that lasts as long as `method`, and returns its address.
    pub(super) fn write_stub(&self, method: MethodId, code: &[u8]) -> Result<u64> {
        let stub = self.code.write_stub(code)?;
        self.classes.charge(self.classes.get_holder(method), code.len(), |arena| arena.stubs.push(stub.clone()));
        Ok(stub.start)
    }

    pub(super) fn install(
        &self,
        method: MethodId,
        mut compiled: Compiled,
        weak_classes: Box<[ClassId]>,
    ) -> Result<Arc<Blob>> {
        let (tier, machine, claim) = match &mut compiled {
            Compiled::Baseline { code } => {
                let first =
                    if self.class(self.method(method).holder).is_trusted { Claim::Library } else { Claim::Ordinary };
                (
                    "baseline",
                    std::mem::take(&mut code.machine),
                    if code.entries.is_empty() { first } else { Claim::Continuation },
                )
            }
            Compiled::Optimized { code } => ("opt", std::mem::take(&mut code.machine), Claim::Ordinary),
        };
        if matches!(compiled, Compiled::Optimized { .. }) {
            self.prepare_to_clear_entry(method)?;
        }
        let blob = self.code.install(&machine.bytes, claim, method, compiled, weak_classes)?;
        if self.options.perf {
            self.tell_perf(method, tier, blob.start, &machine);
        }
        Ok(blob)
    }

    pub(crate) fn free_dead_code(&self, world: &World) {
        let find_running = || world.threads().flat_map(Env::running_code).map(|blob| blob.start).collect();
        self.code.sweep(self.stress.is_some(), find_running);
    }

    /// Frees all code that names an unloaded class. No frame runs it, since that would have kept the class alive.
    pub(crate) fn free_unloaded_code(&self, is_unloaded: impl Fn(ClassId) -> bool) {
        let dead = self.code.list_blobs(|blob| {
            is_unloaded(self.method(blob.method).holder) || blob.weak_classes.iter().copied().any(&is_unloaded)
        });
        for blob in &dead {
            let (method, code) = (self.method(blob.method), &mut *self.method(blob.method).code.lock());
            if is_unloaded(method.holder) {
                *code = Default::default();
            } else if self.unlink(code, blob) {
                // No speculation has failed, so this does not count as a retirement.
                self.restart_counters(code);
            }
        }
        self.code.free(&dead);
    }

    /// Frees the code and the link cells of a static initializer that has ended. Tables and enums make it the largest
    /// method of many a class.
    pub(crate) fn discard_initializer(&self, method: MethodId) {
        // A profiler could not tell two uses of one address apart.
        if self.options.perf {
            return;
        }
        let (baseline, data) = {
            let code = &mut *self.method(method).code.lock();
            (std::mem::take(&mut code.baseline), code.data)
        };
        self.discard_code(method);
        if let Some(body) = self.classes.bytecode(method).filter(|_| !baseline.is_empty()) {
            self.classes.metadata.discard(data..data + self.baseline.data_bytes(body));
        }
        self.code.free(&baseline);
    }
}
