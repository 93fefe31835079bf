//! The code of the barriers that the collector selects.

use iced_x86::Code;
use sunda_meta::{Kind, WriteBarrier, layout};

use crate::Condition::Equal;
use crate::Width::W64;
use crate::{Alu, Assembler, BASE, Gpr, Mem, Shift};

impl Assembler {
    /// Follows a store of a reference to `slot`. `temporary` may be one of the slot's registers.
    pub fn write_barrier(&mut self, barrier: WriteBarrier, slot: Mem, temporary: Gpr) {
        let dirty = i32::from(layout::CARD_DIRTY);
        match barrier {
            WriteBarrier::None => {}
            WriteBarrier::CardMark => {
                let card = self.card(slot, temporary);
                self.store(Kind::Byte, card, dirty);
            }
            WriteBarrier::ConditionalCardMark => {
                let (card, done) = (self.card(slot, temporary), self.label());
                self.emit(Code::Cmp_rm8_imm8, (card, dirty));
                self.jump_if(Equal, done);
                self.store(Kind::Byte, card, dirty);
                self.bind(done);
            }
        }
    }

    fn card(&mut self, slot: Mem, temporary: Gpr) -> Mem {
        if slot.base != BASE.0 {
            self.lea(W64, temporary, slot);
            self.alu(Alu::Sub, W64, temporary, BASE);
        } else if slot.index != Mem::NONE {
            self.lea(W64, temporary, Mem { base: Mem::NONE, ..slot });
        } else {
            return Mem::at(BASE, layout::CARD_TABLE + (slot.displacement >> layout::CARD_SHIFT));
        }
        self.shift(Shift::UnsignedRight, W64, temporary, layout::CARD_SHIFT);
        Mem::indexed(BASE, temporary, 1, layout::CARD_TABLE)
    }
}
