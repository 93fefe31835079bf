//! Soft, weak and phantom references: handing those that the collector cleared to the library's handler thread.

use parking_lot::Mutex;
use sunda_runtime::{Env, Object, Result, Waker};

use crate::support::objects::{NULL, Objects};

const REFERENCE: &str = "java/lang/ref/Reference";

#[derive(Default)]
pub struct Pending {
    handler: Mutex<Option<Waker>>,
}

impl Pending {
    pub fn announce(&self) {
        self.handler.lock().iter().for_each(Waker::wake);
    }
}

natives! {
    "java/lang/ref/Reference" | "java/lang/ref/PhantomReference" {
        Free "clear0" (env, this: Object) => env.write(this, REFERENCE, "referent", NULL)?;
        Free "hasReferencePendingList" (env) => env.has_cleared_references();
        Free "waitForReferencePendingList" (env) => {
            let pending = env.library().get_state::<Pending>();
            *pending.handler.lock() = Some(env.waker());
            env.park_until(None, || env.has_cleared_references()).map(drop)?
        };
        Free "getAndClearReferencePendingList" (env) => take(env)?;
    }
    "java/lang/ref/Finalizer" {
        Free "isFinalizationEnabled" () => true;
        Free "reportComplete" () => ();
    }
}

/// The cleared references, chained through their `discovered` fields.
fn take(env: &Env) -> Result<Option<Object>> {
    let chain = |rest, first| env.write(first, REFERENCE, "discovered", rest).map(|()| Some(first));
    env.take_cleared_references().into_iter().try_fold(None, chain)
}
