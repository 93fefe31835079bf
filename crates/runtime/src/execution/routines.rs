//! What the runtime does when Java code enters it.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;
use sunda_heap::Request;
use sunda_meta::convention::{CALL_SCRATCH, CALLEE, RAX, UNCHECKED_FRAME_BYTES};
use sunda_meta::{AccessFlags, ClassId, Fault, MethodId, Position, Reason, Routine, layout};

use super::frames::{Frame, FrameSite};
use crate::arch::x64::{Continuation, Exit, ExitRef, RDI, Service};
use crate::objects::check_length;
use crate::values::{NULL_POINTER, STACK_OVERFLOW};
use crate::{Env, Object, Result, Throw};

static ROUTINES: LazyLock<Vec<Routine>> = LazyLock::new(|| Routine::all().collect());

fn callee(exit: ExitRef) -> MethodId {
    MethodId(exit.register(CALLEE) as u32)
}

impl Env {
    /// # Safety
    /// Only the exit stubs call it, on a running thread, with the exit that they built.
    pub(crate) unsafe extern "C" fn serve(&self, exit: *mut Exit) -> Continuation {
        let previous = self.exit.replace(exit);
        // SAFETY: the stub made room for these.
        unsafe { ((*exit).previous, (*exit).callee, (*exit).native) = (previous, None, None) };
        let exit = ExitRef(exit);
        let continuation = self.scope(|| {
            let outcome = match self.transfer.service.get() {
                Service::NATIVE => self.call_native(exit, callee(exit)).map(|()| Continuation::Return),
                Service::NATIVE_THROW => Err(self.take_pending_exception().expect("the stub has found one")),
                Service::DIRECT_MISS => self.direct_miss(exit),
                Service::VIRTUAL_MISS => self.virtual_miss(exit),
                Service::REDIRECTED => self.return_to_invalid_code(exit),
                index => self.run_routine(exit, ROUTINES[usize::from(index)]),
            };
            outcome.unwrap_or_else(|throw| self.unwind(exit, throw))
        });
        self.exit.set(previous);
        continuation
    }

    fn argument(&self, index: usize) -> u32 {
        self.arguments[index].get() as u32
    }

    fn class_argument(&self, index: usize) -> ClassId {
        self.classes().class_of_word(self.argument(index))
    }

    fn object_argument(&self) -> Result<Object> {
        self.hold_nullable(self.argument(0)).ok_or_else(|| Throw::bare(NULL_POINTER))
    }

    pub(super) fn calling_frame(&self, exit: ExitRef) -> Frame<'_> {
        self.frame_at(exit.return_slot()).expect("only compiled code calls a routine")
    }

    /// The instruction of baseline code that called a routine.
    fn baseline_position(&self, exit: ExitRef) -> Option<Position> {
        let frame = self.calling_frame(exit);
        let FrameSite::Baseline(_, site) = frame.site else { return None };
        Some(Position { method: frame.blob.method, bci: site.bci })
    }

    fn run_routine(&self, exit: ExitRef, routine: Routine) -> Result<Continuation> {
        match routine {
            Routine::Enter | Routine::EnterHot => return self.enter_again(exit, routine == Routine::EnterHot),
            Routine::InterfaceMiss => return self.interface_miss(exit),
            Routine::LoopHot => return self.loop_hot(exit),
            Routine::Complete => {
                let at = self.baseline_position(exit).expect("only baseline code is incomplete");
                let target = self.indispensable(self.complete_baseline_code(at))?;
                return Ok(self.jump(self.calling_frame(exit).stack_pointer(), target));
            }
            Routine::Deoptimize => return self.fail_guard(exit),
            Routine::Throw => return Ok(self.unwind_object(exit, self.object_argument()?)),
            Routine::Poll => {
                self.poll()?;
                self.check_access_fault()?;
                self.stress_point();
            }
            Routine::Link => {
                let at = self.baseline_position(exit).expect("only baseline code links");
                let cell = self.runtime().classes.metadata.offset_of(exit.register(RAX));
                let [first, second, third, fourth] = self.link_site(at, cell)?.map(u64::from);
                self.arguments[0].set(first | second << 32);
                self.arguments[1].set(third | fourth << 32);
                exit.set_register(RAX, self.arguments.as_ptr() as u64);
            }
            Routine::Initialize => {
                let class = self.class_argument(0);
                self.initialize(class)?;
                // An eager method is compiled before it has ever run. Its next call can fold this class's constants.
                let blob = self.calling_frame(exit).blob;
                if self.classes().is_initialized(class) && self.runtime().compilation_policy(blob.method).is_eager {
                    self.runtime().retire(blob);
                }
            }
            Routine::NewInstance => self.allocate_for_java(Request::instance(self.argument(0)))?,
            Routine::NewArray => {
                let length = check_length(self.argument(1) as i32)
                    .inspect_err(|_| self.log_fault(exit, Fault::NegativeArraySize))?;
                self.allocate_for_java(Request::array(self.argument(0), length))?;
            }
            Routine::NewMultiArray => {
                let first = self.arguments[2].get() as *const u64;
                // SAFETY: the caller stored this many lengths there.
                let length = |index| unsafe { first.add(index).read() } as i32;
                let lengths: SmallVec<_, 8> = (0..self.argument(1) as usize).map(length).collect();
                self.set_result(self.new_multi_array(self.class_argument(0), &lengths)?);
            }
            Routine::RegisterFinalizer => self.runtime().library.register_finalizer(self, self.object_argument()?)?,
            Routine::Lock => self.lock(self.object_argument()?)?,
            Routine::Unlock => self.unlock(self.object_argument()?)?,
            Routine::LockInFrame => self.lock_in_frame(exit, self.object_argument()?)?,
            Routine::UnlockInFrame => self.unlock_in_frame(exit, self.object_argument()?)?,
            Routine::ReturnFromFrame => self.return_from_frame(exit)?,
            Routine::Raise(fault) => {
                self.log_fault(exit, fault);
                return Err(self.describe_fault(fault));
            }
            Routine::Create(fault) => self.set_result(self.exception(self.describe_fault(fault))?),
            Routine::IsSubtype
            | Routine::FloatRemainder
            | Routine::DoubleRemainder
            | Routine::CopyBytes
            | Routine::CopyReferences => unreachable!("{routine:?} makes no exit"),
        }
        Ok(Continuation::Return)
    }

    pub(super) fn set_result(&self, object: Object) {
        self.result.set(self.reference(Some(object)).into());
    }

    fn allocate_for_java(&self, request: Request) -> Result<()> {
        self.stress_point();
        self.allocate(request).map(|reference| self.result.set(reference.into()))
    }

    fn log_fault(&self, exit: ExitRef, fault: Fault) {
        if let Some(at) = self.baseline_position(exit) {
            self.runtime().log_failure(at, Reason::Fault(fault));
        }
    }

    fn describe_fault(&self, fault: Fault) -> Throw {
        let name = |class| self.runtime().class(class).java_name();
        let class_of_operand = || self.class_of(self.hold(self.argument(0)));
        let [first, second] = [0, 1].map(|index| self.argument(index) as i32);
        match fault {
            Fault::NullPointer => Throw::bare(NULL_POINTER),
            Fault::IndexOutOfBounds => Throw::new(
                "java/lang/ArrayIndexOutOfBoundsException",
                format!("Index {first} out of bounds for length {second}"),
            ),
            Fault::DivisionByZero => Throw::new("java/lang/ArithmeticException", "/ by zero"),
            Fault::ClassCast => {
                let (from, to) = (class_of_operand(), self.class_argument(1));
                let places = self.runtime().library.describe_places(self, from, to);
                let message = format!("class {} cannot be cast to class {}{places}", name(from), name(to));
                Throw::new("java/lang/ClassCastException", message)
            }
            Fault::ArrayStore => Throw::new("java/lang/ArrayStoreException", name(class_of_operand())),
            Fault::NegativeArraySize => Throw::new("java/lang/NegativeArraySizeException", first.to_string()),
        }
    }

    /// Goes on with the call that the exit interrupted, in this method's current code.
    fn tail_call(&self, exit: ExitRef, method: MethodId) -> Continuation {
        exit.set_register(CALLEE, method.0.into());
        self.jump(
            exit.return_slot(),
            self.runtime().classes.metadata.cell(layout::entry_cell(method)).load(Ordering::Acquire),
        )
    }

    fn enter_again(&self, exit: ExitRef, is_hot: bool) -> Result<Continuation> {
        let method = callee(exit);
        let frame_bytes = exit.register(CALL_SCRATCH[0]) as u32;
        exit.set_callee(Some(method));
        self.poll()?;
        self.check_access_fault()?;
        let checked_bytes = if frame_bytes > UNCHECKED_FRAME_BYTES { frame_bytes } else { 0 };
        if (exit.return_slot() as u64).saturating_sub(checked_bytes.into()) < self.real_stack_limit() {
            return Err(Throw::bare(STACK_OVERFLOW));
        }
        if is_hot {
            self.method_is_hot(method);
        }
        self.stress_point();
        Ok(self.tail_call(exit, method))
    }

    fn direct_miss(&self, exit: ExitRef) -> Result<Continuation> {
        let method = callee(exit);
        exit.set_callee(Some(method));
        // A native method that cannot be bound is the top of its error's stack trace.
        let native = Some(method).filter(|&method| self.runtime().method(method).flags.contains(AccessFlags::NATIVE));
        self.make_callable(method).inspect_err(|_| exit.set_native(native))?;
        Ok(self.tail_call(exit, method))
    }

    fn receiver_class(&self, exit: ExitRef) -> ClassId {
        self.class_of(self.hold(exit.register(RDI) as u32))
    }

    fn virtual_miss(&self, exit: ExitRef) -> Result<Continuation> {
        exit.set_callee(Some(callee(exit)));
        let target = self.fill_vtable_slot(callee(exit), self.receiver_class(exit))?;
        Ok(self.tail_call(exit, target))
    }

    fn interface_miss(&self, exit: ExitRef) -> Result<Continuation> {
        let selector = exit.register(CALLEE) as u32;
        exit.set_callee(Some(self.runtime().classes.dispatcher.call_of(selector).method));
        let target = self.fill_selector_slot(selector, self.receiver_class(exit))?;
        Ok(self.tail_call(exit, target))
    }

    fn loop_hot(&self, exit: ExitRef) -> Result<Continuation> {
        self.poll()?;
        self.check_access_fault()?;
        self.stress_point();
        let at = self.baseline_position(exit).expect("only baseline code counts iterations");
        let Some(code) = self.loop_is_hot(at) else { return Ok(Continuation::Return) };
        let frame = self.calling_frame(exit);
        let (bottom, top) = (frame.stack_pointer(), frame.return_slot());
        if (top as u64).saturating_sub(code.stack_bytes().into()) < self.real_stack_limit() {
            return Ok(Continuation::Return);
        }
        self.runtime().statistics.lock().osr_entries += 1;
        let mut image = self.transfer.image.borrow_mut();
        image.clear();
        // SAFETY: this is the calling frame, whose slots are plain words.
        image.extend_from_slice(unsafe { std::slice::from_raw_parts(bottom, top.offset_from_unsigned(bottom)) });
        exit.set_register(RDI, image.as_ptr() as u64);
        Ok(self.jump(top, code.start))
    }
}
