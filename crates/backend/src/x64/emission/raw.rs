//! The accesses of `Unsafe`.

use sunda_ir::Nullness;
use sunda_meta::{Kind, RawAccess, RawAction};
use sunda_x64::Width::{W32, W64};
use sunda_x64::{Code, Condition, Mem, Operand, RAX, Width};

use super::Emitter;
use crate::lir::registers::SCRATCH;

impl Emitter<'_, '_> {
    /// Without an object, the offset is an address.
    fn raw_slot(&mut self) -> Mem {
        let object = self.gpr(0);
        if let Operand::Imm(offset) = self.operand(1) {
            return Mem::object(object, offset as i32);
        }
        self.asm.lea(W64, SCRATCH, Mem::object(object, 0));
        if self.graph.object_stamp(self.graph.input(self.instruction().node, 0)).nullness != Nullness::Never {
            self.asm.test(W32, object, object);
            self.asm.move_if(Condition::Equal, W64, SCRATCH, object);
        }
        Mem::indexed(SCRATCH, self.gpr(1), 1, 0)
    }

    /// The operands outlast the result, which for an atomic update is in `rax`.
    pub(super) fn raw(&mut self, RawAccess { action, kind, .. }: RawAccess) {
        if let RawAction::Fence { full } = action {
            return if full {
                self.asm.store_load_fence()
            };
        }
        let (slot, width) = (self.raw_slot(), Width::of(kind));
        match action {
            RawAction::Load | RawAction::Fence { .. } => return self.asm.load(kind, self.result(), slot),
            RawAction::Store { fenced } => {
                let value = self.operand(2);
                self.asm.store(kind, slot, value);
                if fenced {
                    self.asm.store_load_fence();
                }
            }
            RawAction::Add | RawAction::Swap => {
                let codes = match action {
                    RawAction::Add => [Code::Xadd_rm32_r32, Code::Xadd_rm64_r64],
                    _ => [Code::Xchg_rm32_r32, Code::Xchg_rm64_r64],
                };
                self.asm.mov(width, RAX, self.gpr(2));
                self.asm.lock_prefix();
                self.asm.emit(width.pick(codes[0], codes[1]), (slot, RAX));
            }
            RawAction::CompareAndExchange | RawAction::CompareAndSet => {
                self.asm.mov(width, RAX, self.gpr(2));
                self.asm.lock_prefix();
                self.asm.emit(width.pick(Code::Cmpxchg_rm32_r32, Code::Cmpxchg_rm64_r64), (slot, self.gpr(3)));
            }
        }
        if kind == Kind::Reference {
            self.write_barrier(slot, true);
        }
    }
}
