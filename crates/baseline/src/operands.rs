//! The operand stack at compile time. A value stays a constant, a register or the name of a frame slot until an
//! instruction needs it, as in V8's Liftoff.
//!
//! - A register belongs to one value. That of a popped value is taken until the instruction ends.
//! - `rax`, `rcx`, `rdx`, `r10`, `r11` and the last vector register hold no operand, so instructions use them freely.
//! - Only the top few values are unstored, which bounds every search of the stack.

use sunda_bytecode::StackOp;
use sunda_meta::Kind;
use sunda_x64::{Gpr, Mem, Operand, R11, Width, Xmm};

use crate::compiler::Compiler;

/// `rbx`, `rbp`, `rsi`, `rdi`, `r8`, `r9`, `r12` and `r13`; then, from bit 16, all vector registers but the last.
const OPERAND_REGISTERS: u32 = 0b0011_0011_1110_1000 | 0x7fff << 16;
const GENERAL: u32 = 0xffff;
pub const SPARE_VECTOR: Xmm = Xmm(15);
const MAX_UNSTORED: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// A number's bits, or a reference that never moves.
    Constant(i64),
    General(Gpr),
    Vector(Xmm),
    /// The frame slot at this offset: the value's own, a deeper operand's or a local's.
    Frame(u32),
}

/// What the instruction that made a reference tells about it. This spares array initializers their checks, and those
/// are much of the code that runs only once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    Nothing,
    NonNull,
    String,
    /// An array of at least this length.
    Array {
        length: u16,
        accepts: Accepts,
    },
}

/// What an array takes without a look at its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accepts {
    Unknown,
    Strings,
    Anything,
}

#[derive(Clone, Copy, Debug)]
pub struct Value {
    /// A stack kind; `Void` for the second half of a `long` or `double`.
    pub kind: Kind,
    pub place: Place,
    pub known: Known,
}

impl Value {
    const SECOND_HALF: Self = Self { kind: Kind::Void, place: Place::Constant(0), known: Known::Nothing };

    pub fn is_non_null(self) -> bool {
        self.known != Known::Nothing
    }

    pub fn width(self) -> Width {
        Width::of(self.kind)
    }

    #[inline]
    pub fn operand(self) -> Operand {
        match self.place {
            Place::Constant(bits) => bits.into(),
            Place::General(register) => register.into(),
            Place::Vector(register) => register.into(),
            Place::Frame(offset) => Mem::stack(offset).into(),
        }
    }

    #[inline]
    fn register_mask(self) -> u32 {
        match self.place {
            Place::General(register) => 1 << register.0,
            Place::Vector(register) => 1 << (16 + register.0),
            _ => 0,
        }
    }
}

#[derive(Default)]
pub struct Operands {
    pub values: Vec<Value>,
    /// All values below this depth are in their own slots.
    stored: usize,
    /// The registers of the values on the stack.
    held: u32,
    /// The registers that the current instruction has popped or asked for.
    taken: u32,
}

impl Operands {
    /// Ends the use of popped values and temporaries.
    #[inline]
    pub fn release_registers(&mut self) {
        self.taken = 0;
    }

    pub fn depth(&self) -> u32 {
        self.values.len() as u32
    }

    pub fn kinds(&self) -> impl Iterator<Item = Kind> + '_ {
        self.values.iter().map(|value| value.kind)
    }

    /// Starts a block, whose operands are all in their slots.
    pub fn reset(&mut self, kinds: &[Kind], slot_offset: impl Fn(u32) -> u32) {
        let stored = |(slot, &kind)| Value { kind, place: Place::Frame(slot_offset(slot)), known: Known::Nothing };
        self.values.clear();
        self.values.extend((0..).zip(kinds).map(stored));
        (self.stored, self.held) = (kinds.len(), 0);
    }

    /// Records a fact about the reference that was just pushed.
    pub fn know(&mut self, known: Known) {
        self.values.last_mut().expect("a reference was pushed").known = known;
    }

    pub fn top(&self) -> Value {
        *self.values.last().expect("verified code has its operands")
    }

    #[inline]
    fn pop_slot(&mut self) -> Value {
        let value = self.values.pop().expect("verified code has its operands");
        self.stored = self.stored.min(self.values.len());
        self.held &= !value.register_mask();
        self.taken |= value.register_mask();
        value
    }
}

impl Compiler<'_> {
    #[inline]
    fn push_slot(&mut self, value: Value) {
        self.stack.held |= value.register_mask();
        self.stack.values.push(value);
        if self.stack.values.len() - self.stack.stored > MAX_UNSTORED {
            self.store_deepest();
        }
    }

    pub fn push_value(&mut self, value: Value) {
        self.push_slot(value);
        if value.kind.slots() == 2 {
            self.push_slot(Value::SECOND_HALF);
        }
    }

    pub fn push(&mut self, kind: Kind, place: Place) {
        self.push_value(Value { kind: kind.stack_kind(), place, known: Known::Nothing });
    }

    pub fn push_object(&mut self, place: Place, known: Known) {
        self.push_value(Value { kind: Kind::Reference, place, known });
    }

    /// Pushes a copy of what is in memory or in a register that operands do not use.
    pub fn push_loaded(&mut self, kind: Kind, from: impl Into<Operand>) {
        let value = self.loaded(kind, from.into());
        self.push_value(value);
    }

    fn loaded(&mut self, kind: Kind, from: Operand) -> Value {
        let place =
            if kind.is_floating() { Place::Vector(self.fresh_vector()) } else { Place::General(self.fresh_general()) };
        let value = Value { kind: kind.stack_kind(), place, known: Known::Nothing };
        self.asm.load(kind, value.operand(), from);
        value
    }

    /// Pops a whole value, of one slot or two.
    #[inline]
    pub fn pop(&mut self) -> Value {
        let value = self.stack.pop_slot();
        if value.kind == Kind::Void { self.stack.pop_slot() } else { value }
    }

    pub fn pop_general(&mut self) -> Gpr {
        let value = self.pop();
        self.in_general(value)
    }

    pub fn pop_vector(&mut self) -> Xmm {
        let value = self.pop();
        self.in_vector(value)
    }

    /// The register of a popped value, which the instruction may overwrite.
    pub fn in_general(&mut self, value: Value) -> Gpr {
        if let Place::General(register) = value.place {
            return register;
        }
        let register = self.fresh_general();
        self.load_general(register, value);
        register
    }

    pub fn in_vector(&mut self, value: Value) -> Xmm {
        if let Place::Vector(register) = value.place {
            return register;
        }
        let register = self.fresh_vector();
        self.load_vector(register, value);
        register
    }

    pub fn load_general(&mut self, to: Gpr, value: Value) {
        if value.place != Place::General(to) {
            self.asm.mov(value.width(), to, value.operand());
        }
    }

    pub fn load_vector(&mut self, to: Xmm, value: Value) {
        match value.place {
            Place::Constant(bits) => self.asm.float_constant(value.width(), to, bits as u64),
            _ => self.asm.load(value.kind, to, value.operand()),
        }
    }

    /// A popped value as the second operand of an arithmetic instruction.
    pub fn as_source(&mut self, value: Value) -> Operand {
        match value.place {
            Place::Constant(_) if value.kind.is_floating() => self.in_vector(value).into(),
            Place::Constant(bits) if i32::try_from(bits).is_err() => self.in_general(value).into(),
            _ => value.operand(),
        }
    }

    /// Writes a value to memory as this kind. May change `r11`, but not the flags.
    pub fn write(&mut self, kind: Kind, to: Mem, value: Value) {
        let is_direct = match value.place {
            Place::Frame(_) => false,
            Place::Constant(bits) => value.width() == Width::W32 || i32::try_from(bits).is_ok(),
            _ => true,
        };
        if is_direct {
            self.asm.store(kind, to, value.operand());
        } else {
            self.load_general(R11, value);
            self.asm.store(kind, to, R11);
        }
    }

    pub fn fresh_general(&mut self) -> Gpr {
        Gpr(self.take_register(GENERAL))
    }

    pub fn fresh_vector(&mut self) -> Xmm {
        Xmm(self.take_register(!GENERAL) - 16)
    }

    fn take_register(&mut self, class: u32) -> u8 {
        loop {
            let free = OPERAND_REGISTERS & class & !(self.stack.held | self.stack.taken);
            if free != 0 {
                self.stack.taken |= 1 << free.trailing_zeros();
                return free.trailing_zeros() as u8;
            }
            self.store_deepest();
        }
    }

    fn store_deepest(&mut self) {
        self.store_operand(self.stack.stored);
        self.stack.stored += 1;
    }

    fn store_operand(&mut self, slot: usize) {
        let (value, offset) = (self.stack.values[slot], self.frame.operand(slot as u32));
        if value.kind != Kind::Void && value.place != Place::Frame(offset) {
            self.write(value.kind, Mem::stack(offset), value);
            self.stack.held &= !value.register_mask();
            self.stack.values[slot].place = Place::Frame(offset);
        }
    }

    fn store_operands_if(&mut self, needed: impl Fn(Value) -> bool) {
        for slot in self.stack.stored..self.stack.values.len() {
            if needed(self.stack.values[slot]) {
                self.store_operand(slot);
            }
        }
    }

    /// Before a call or the end of a block.
    pub fn store_operands(&mut self) {
        while self.stack.stored < self.stack.values.len() {
            self.store_deepest();
        }
    }

    /// Before a path that may reach a routine, which preserves registers but may move objects.
    pub fn store_references(&mut self) {
        self.store_operands_if(|value| value.kind == Kind::Reference);
    }

    /// Before the local at this offset changes.
    pub fn store_copies_of(&mut self, local: u32) {
        self.store_operands_if(|value| value.place == Place::Frame(local));
    }

    pub fn shuffle(&mut self, operation: StackOp) {
        if let (StackOp::Dup, value @ Value { place: Place::Frame(_) | Place::Constant(_), .. }) =
            (operation, self.stack.top())
        {
            return self.push_slot(value);
        }
        let (count, pushed) = operation.shuffle();
        let mut popped = [Value::SECOND_HALF; 4];
        popped[..count].iter_mut().rev().for_each(|value| *value = self.stack.pop_slot());
        // The slots of the popped values are about to be reused, so nothing that is pushed may name one.
        let reused = self.frame.operand(self.stack.depth())..self.frame.operand(self.frame.max_stack.into());
        let mut values = [Value::SECOND_HALF; 6];
        for (position, &slot) in pushed.iter().enumerate() {
            let value = popped[slot];
            let needs_copy = match value.place {
                Place::Constant(_) => false,
                Place::Frame(offset) => value.kind != Kind::Void && reused.contains(&offset),
                Place::General(_) | Place::Vector(_) => pushed[..position].contains(&slot),
            };
            let place = if needs_copy { self.loaded(value.kind, value.operand()).place } else { value.place };
            values[position] = Value { place, ..value };
        }
        values[..pushed.len()].iter().for_each(|&value| self.push_slot(value));
    }
}
