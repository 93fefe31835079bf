//! Allocation, type checks and monitors.

use sunda_meta::layout::object;
use sunda_meta::{BaselineSiteKind, ClassId, Effort, Fault, Kind, KnownClass, Routine};
use sunda_x64::Condition::*;
use sunda_x64::Width::{W32, W64};
use sunda_x64::{Gpr, Label, Mem, Operand, R10, R11, RCX, RDX, Supertype};

use crate::compiler::{Compiler, Result};
use crate::data::CELL_BYTES;
use crate::operands::{Accepts, Known, Place};
use crate::slow_paths::link_word;

impl Compiler<'_> {
    fn resolved_class(&self) -> Option<ClassId> {
        self.host.resolve_class(self.request.method, self.bci, Effort::Loaded)
    }

    /// The word of the instruction's class: a constant, or else linked into `rcx`.
    fn class_word(&mut self, class: Option<ClassId>) -> Operand {
        if let Some(class) = class {
            return self.host.class(class).word.into();
        }
        self.link();
        self.asm.mov(W32, RCX, link_word(0));
        RCX.into()
    }

    pub fn new_instance(&mut self) {
        let class = self.resolved_class().filter(|&class| self.may_use(class));
        let word = self.class_word(class);
        self.store_references();
        let result = self.fresh_general();
        self.with_routine(
            Routine::NewInstance,
            [Some(word), None],
            Some(result),
            BaselineSiteKind::Routine,
            |this, slow| match class.map(|class| this.host.class(class)) {
                Some(class) => this.asm.allocate(result, class.word, class.instance_bytes, R10, slow),
                None => this.asm.allocate_instance_of(result, RCX, R10, slow),
            },
        );
        self.push_object(Place::General(result), Known::NonNull);
    }

    /// `Object.<init>`, which makes an object finalizable (JLS 12.6.1).
    pub fn register_finalizer(&mut self) {
        let receiver = self.pop_general();
        self.store_references();
        let arguments = [Some(receiver.into()), None];
        self.with_routine(Routine::RegisterFinalizer, arguments, None, BaselineSiteKind::Routine, |this, slow| {
            this.asm.test(W32, Mem::object(receiver, object::CLASS), object::HAS_FINALIZER);
            this.asm.jump_if(NotEqual, slow);
        });
    }

    pub fn new_primitive_array(&mut self, element: Kind) {
        let accepts = if element == Kind::Boolean { Accepts::Unknown } else { Accepts::Anything };
        self.new_array(element, Some(self.host.known_class(KnownClass::PrimitiveArray(element))), accepts);
    }

    pub fn new_reference_array(&mut self, element: u16) -> Result {
        let accepts = match self.body.pool.class_name(element)? {
            "java/lang/Object" => Accepts::Anything,
            "java/lang/String" => Accepts::Strings,
            _ => Accepts::Unknown,
        };
        self.new_array(Kind::Reference, self.resolved_class(), accepts);
        Ok(())
    }

    fn new_array(&mut self, element: Kind, class: Option<ClassId>, accepts: Accepts) {
        let word = self.class_word(class);
        let known = match self.stack.top().place {
            Place::Constant(length) => Known::Array { length: length.clamp(0, u16::MAX.into()) as u16, accepts },
            _ => Known::Array { length: 0, accepts },
        };
        let (length, result) = (self.pop_general(), self.fresh_general());
        self.store_references();
        let arguments = [Some(word), Some(length.into())];
        self.with_routine(Routine::NewArray, arguments, Some(result), BaselineSiteKind::Routine, |this, slow| {
            this.asm.allocate_array(result, word, element, length, R10, slow);
        });
        self.push_object(Place::General(result), known);
    }

    pub fn new_multi_array(&mut self, dimensions: u8) {
        let word = self.class_word(self.resolved_class());
        self.store_operands();
        for _ in 0..dimensions {
            self.pop();
        }
        let depth = self.stack.depth();
        self.asm.lea(W64, R10, Mem::stack(self.frame.operand(depth)));
        self.asm.mov(W64, Mem::routine_argument(2), R10);
        let arguments = [Some(word), Some(u32::from(dimensions).into())];
        self.call_routine(Routine::NewMultiArray, arguments, BaselineSiteKind::Routine, depth);
        self.push_loaded(Kind::Reference, Mem::ROUTINE_RESULT);
    }

    /// Tests the top operand against the instruction's class, whose word it gives. Jumps to `null` for null, which
    /// resolves nothing, and otherwise sets the flags to `Equal` for an instance.
    fn test_type(&mut self, null: Label) -> Operand {
        let class = self.resolved_class();
        if class.is_none() {
            // Both paths must agree on where the operands are.
            self.store_references();
        }
        let profile = self.data() + CELL_BYTES;
        self.load_general(R10, self.stack.top());
        self.profile_type(profile);
        self.asm.jump_if(Equal, null);
        let word = self.class_word(class);
        match class.map(|class| Supertype::of(self.host.class(class))) {
            Some(supertype) if !supertype.needs_slow_path() => self.asm.check_subtype(R10, supertype, RDX),
            Some(_) => {
                self.asm.mov(W32, RCX, word);
                self.call_subtype_check();
            }
            None => self.call_subtype_check(),
        }
        word
    }

    pub fn check_cast(&mut self) {
        let done = self.asm.label();
        let word = self.test_type(done);
        self.raise_if(NotEqual, Fault::ClassCast, [Some(self.stack.top().operand()), Some(word)]);
        self.asm.bind(done);
    }

    pub fn instance_of(&mut self) {
        let null = self.asm.label();
        self.test_type(null);
        self.asm.set_if(Equal, R10);
        // For null, `r10` is still zero.
        self.asm.bind(null);
        self.pop();
        self.push_loaded(Kind::Boolean, R10);
    }

    pub fn monitor(&mut self, enters: bool) {
        let object = self.pop_object();
        self.store_references();
        self.lock_or_unlock(enters, object, BaselineSiteKind::Routine);
    }

    /// Changes `rax` and `r11`.
    pub fn lock_or_unlock(&mut self, locks: bool, object: Gpr, kind: BaselineSiteKind) {
        if !self.pairs_monitors {
            let routine = if locks { Routine::LockInFrame } else { Routine::UnlockInFrame };
            return self.call_routine(routine, [Some(object.into()), None], kind, self.stack.depth());
        }
        let routine = if locks { Routine::Lock } else { Routine::Unlock };
        self.with_routine(routine, [Some(object.into()), None], None, kind, |this, slow| {
            if locks { this.asm.lock(object, R11, slow) } else { this.asm.unlock(object, R11, slow) }
        });
    }
}
