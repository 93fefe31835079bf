//! Which threads a runtime knows. A thread attaches at its first entry, and detaches when it ends.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::sync::{Arc, Weak};

use super::stack::{DEFAULT_STACK_BYTES, StackBounds, get_native_stack_bytes};
use crate::os::linux::{Placement, Processors, defer_to_thread_exit, set_native_thread_name};
use crate::{Env, Runtime};

/// An [`Env`] as other threads hold it.
pub(crate) struct Thread(Env);

// SAFETY: see `Env`: another thread uses its cells only while it is stopped, which synchronizes the two.
unsafe impl Send for Thread {}
// SAFETY: likewise.
unsafe impl Sync for Thread {}

impl Deref for Thread {
    type Target = Env;

    fn deref(&self) -> &Env {
        &self.0
    }
}

struct Attachment {
    runtime: Weak<Runtime>,
    thread: Arc<Thread>,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        // A library may use its `JNIEnv` in a destructor of its own, and detach there.
        if self.thread.native.is_attached.take() {
            let attachment = Self { runtime: self.runtime.clone(), thread: self.thread.clone() };
            LATEST.set((self.runtime.as_ptr(), Arc::as_ptr(&self.thread)));
            return defer_to_thread_exit(Box::new(|| drop(attachment)));
        }
        let runtime = self.runtime.upgrade();
        // A process that exits from within a call runs this too.
        if let Some(runtime) = runtime.as_deref().filter(|it| it.termination().is_none() && self.thread.is_outside()) {
            LATEST.set((runtime, Arc::as_ptr(&self.thread)));
            runtime.enter(|env| runtime.library.thread_detached(env));
        }
        LATEST.take();
        self.thread.waker.close_event_counter();
        if let Some(runtime) = runtime {
            runtime.threads.remove(&self.thread);
        }
    }
}

thread_local! {
    static ATTACHMENTS: RefCell<Vec<Attachment>> = const { RefCell::new(Vec::new()) };
    /// The first use of `ATTACHMENTS` on a thread allocates, to register its destructor.
    static HAS_ATTACHED: Cell<bool> = const { Cell::new(false) };
    /// The attachment that was last used. Its weak reference keeps any other runtime from having that address.
    static LATEST: Cell<(*const Runtime, *const Thread)> = const { Cell::new((std::ptr::null(), std::ptr::null())) };
}

/// Calls `visit` with this thread's `Env` in each live runtime, until it returns `true`. Returns whether it did.
///
/// The thread need not be running in them, so `visit` may use only what is safe from another thread. On a thread that
/// has never entered a runtime, this is async-signal-safe.
pub fn any_attached_env(visit: impl Fn(&Env) -> bool) -> bool {
    let visit_live = |it: &Attachment| it.runtime.upgrade().is_some_and(|_runtime| visit(&it.thread));
    let visit_all = |all: &RefCell<Vec<Attachment>>| all.try_borrow().is_ok_and(|all| all.iter().any(visit_live));
    HAS_ATTACHED.get() && ATTACHMENTS.try_with(visit_all).unwrap_or(false)
}

impl Runtime {
    /// Runs `work` on this thread inside the runtime, in a [scope](Env::scope) of its own. Calls may nest.
    #[inline(always)]
    pub fn enter<R>(&self, work: impl FnOnce(&Env) -> R) -> R {
        let mut temporary = None;
        let env = self.attached_env().unwrap_or_else(|| self.attach_host_thread(&mut temporary));
        let _running = env.run();
        env.run_in_scope(|| work(env))
    }

    /// Whether the calling thread has entered before.
    pub fn is_attached(&self) -> bool {
        self.attached_env().is_some()
    }

    /// This thread's record, if it has entered before. It must not be kept beyond the caller's own work.
    #[inline(always)]
    pub(crate) fn attached_env(&self) -> Option<&Env> {
        let (runtime, thread) = LATEST.get();
        // SAFETY: an attachment lasts until its thread ends or its runtime is gone, and then clears `LATEST`.
        unsafe { if std::ptr::eq(runtime, self) { thread } else { self.find_attachment()? }.as_ref() }
            .map(|thread| &**thread)
    }

    #[cold]
    fn find_attachment(&self) -> Option<*const Thread> {
        let find = |attachments: &RefCell<Vec<Attachment>>| {
            attachments
                .borrow()
                .iter()
                .find(|it| std::ptr::eq(it.runtime.as_ptr(), self))
                .map(|it| Arc::as_ptr(&it.thread))
        };
        ATTACHMENTS.try_with(find).ok()?.inspect(|&thread| LATEST.set((self, thread)))
    }

    /// The attachment is a temporary one if a destructor of another thread-local is calling.
    #[cold]
    fn attach_host_thread<'a>(&'a self, temporary: &'a mut Option<Attachment>) -> &'a Env {
        if ATTACHMENTS.try_with(|_| ()).is_err() {
            return &temporary.insert(self.new_attachment(false, self.options.stack_bytes)).thread;
        }
        // SAFETY: an attachment lasts until its thread ends or its runtime is gone.
        unsafe { &*self.attach(self.threads.has_membarrier, self.options.stack_bytes) }
    }

    fn new_attachment(&self, is_unfenced: bool, stack_bytes: Option<u64>) -> Attachment {
        let id = self.threads.allocate_id();
        let stack = StackBounds::of_this_thread(stack_bytes.unwrap_or(DEFAULT_STACK_BYTES));
        let thread = Arc::new(Thread(Env::new(self, id, is_unfenced, stack)));
        self.threads.add(thread.clone());
        thread.reset_stack_limit();
        Attachment { runtime: self.this.clone(), thread }
    }

    #[cold]
    fn attach(&self, is_unfenced: bool, stack_bytes: Option<u64>) -> *const Thread {
        let attachment = self.new_attachment(is_unfenced, stack_bytes);
        let thread = Arc::as_ptr(&attachment.thread);
        ATTACHMENTS.with_borrow_mut(|attachments| {
            attachments.retain(|it| it.runtime.strong_count() > 0);
            attachments.push(attachment);
        });
        HAS_ATTACHED.set(true);
        thread
    }

    /// Starts a thread that [`shut_down`](Self::shut_down) will end and join.
    pub fn spawn(
        &self,
        name: &str,
        stack_bytes: Option<u64>,
        work: impl FnOnce(&Env) + Send + 'static,
    ) -> std::io::Result<()> {
        self.spawn_outside(name, stack_bytes, Placement::Anywhere, |runtime| runtime.enter(work))
    }

    /// Like `spawn`, for work that is worth doing only while the caller goes on running. Without a second processor
    /// and a thread, it is dropped.
    pub fn spawn_beside(&self, name: &str, work: impl FnOnce(&Env) + Send + 'static) {
        if Processors::of_this_thread().is_none_or(|processors| processors.are_several()) {
            _ = self.spawn_outside(name, None, Placement::Beside, |runtime| runtime.enter(work));
        }
    }

    /// Like `spawn`, for a thread that enters the runtime only now and then.
    pub(crate) fn spawn_outside(
        &self,
        name: &str,
        stack_bytes: Option<u64>,
        placement: Placement,
        work: impl FnOnce(&Runtime) + Send + 'static,
    ) -> std::io::Result<()> {
        let runtime = self.this.upgrade().ok_or_else(|| std::io::Error::other("the runtime is gone"))?;
        // Under `ulimit -v`, the default shrinks, so that there are addresses for hundreds of threads.
        let default_bytes = self.heap.get_mappable_bytes().map_or(u64::MAX, |bytes| (bytes / 4096).max(1 << 20));
        let java_bytes = stack_bytes.or(self.options.stack_bytes).unwrap_or(default_bytes.min(DEFAULT_STACK_BYTES));
        let processors = (placement == Placement::Beside).then(Processors::of_this_thread).flatten();
        let name = name.to_owned();
        let body = move || {
            set_native_thread_name(&name);
            if let Some(processors) = processors {
                runtime.threads.wait_for_spawner();
                processors.reclaim();
            }
            runtime.attach(false, Some(java_bytes));
            work(&runtime);
        };
        self.threads.spawn(get_native_stack_bytes(java_bytes), processors, Box::new(body))
    }
}
