//! The kind of each local and operand before any instruction, for reference maps and OSR.

use sunda_classfile::{Code, ConstantPool, Kind, descriptor};

use crate::flow::{Domain, Flow};
use crate::{BytecodeError, BytecodeStream, Fault, Frame, Instruction};

/// The stack kind of each slot.
///
/// `Void` marks a slot that no instruction may read: one that is unset, that paths disagree about, or that is the second
/// half of a `long` or `double`. A return address is an `Int`. Within a subroutine, a local that its callers disagree
/// about is `Void` even though they may read it afterwards.
pub type FrameShape = Frame<Kind>;

/// The shapes of one method's frames.
#[derive(Clone, Debug)]
pub struct FrameShapes<'a> {
    code: &'a Code,
    pool: &'a ConstantPool,
    pub(crate) flow: Flow<Slot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Value(Kind),
    ReturnAddress { subroutine: u16 },
}

const UNUSABLE: Slot = Slot::Value(Kind::Void);

impl<'a> FrameShapes<'a> {
    /// `arguments` are the kinds of the receiver, if any, and of the parameters.
    pub fn compute(
        code: &'a Code,
        pool: &'a ConstantPool,
        arguments: impl IntoIterator<Item = Kind>,
    ) -> Result<FrameShapes<'a>, BytecodeError> {
        let mut locals = Vec::with_capacity(code.max_locals.into());
        arguments.into_iter().for_each(|kind| push(&mut locals, kind));
        locals.resize(code.max_locals.into(), UNUSABLE);
        let flow = Flow::solve(code, &mut Kinds { pool }, Frame { locals, stack: Vec::new() })?;
        Ok(FrameShapes { code, pool, flow })
    }

    /// The shape with which the instruction at `bci` starts; `None` if nothing leads there.
    pub fn before(&self, bci: u32) -> Option<FrameShape> {
        let (start, state) = self.flow.join_before(bci)?;
        let mut frame = state.frame.clone();
        let mut stream = BytecodeStream::range(&self.code.bytes, start, bci);
        while let Some(instruction) = stream.next() {
            instruction.falls_through().then_some(())?;
            Kinds { pool: self.pool }.execute(&mut frame, stream.bci(), instruction).ok()?;
        }
        let kind = |slot| match slot {
            Slot::Value(kind) => kind,
            Slot::ReturnAddress { .. } => Kind::Int,
        };
        let kinds = |slots: Vec<Slot>| slots.into_iter().map(kind).collect();
        Some(Frame { locals: kinds(frame.locals), stack: kinds(frame.stack) })
    }
}

fn push(slots: &mut Vec<Slot>, kind: Kind) {
    slots.extend(&[Slot::Value(kind.stack_kind()), UNUSABLE][..kind.slots()]);
}

struct Kinds<'a> {
    pool: &'a ConstantPool,
}

impl Domain for Kinds<'_> {
    type Slot = Slot;

    fn execute(&mut self, frame: &mut Frame<Slot>, _bci: u32, instruction: Instruction<'_>) -> Result<(), Fault> {
        let Frame { locals, stack } = frame;
        let (popped, pushed) = instruction.stack_effect(self.pool)?;
        let base = stack.len().checked_sub(popped).ok_or(Fault::StackUnderflow)?;
        match instruction {
            Instruction::Stack(operation) => operation.apply(stack),
            Instruction::Jsr(entry) => stack.push(Slot::ReturnAddress { subroutine: entry as u16 }),
            Instruction::Store(_, slot) => {
                let slot = usize::from(slot);
                if let [.., below @ Slot::Value(Kind::Long | Kind::Double)] = &mut locals[..slot] {
                    *below = UNUSABLE;
                }
                locals[slot..slot + popped].copy_from_slice(&stack[base..]);
                stack.truncate(base);
            }
            _ => {
                stack.truncate(base);
                push(stack, pushed);
            }
        }
        Ok(())
    }

    fn merge_local(&mut self, _old: Slot, _new: Slot) -> Result<Slot, Fault> {
        Ok(UNUSABLE)
    }

    fn merge_operand(&mut self, _old: Slot, _new: Slot) -> Result<Slot, Fault> {
        Ok(UNUSABLE)
    }

    fn caught(&mut self, _handler: u16) -> Result<Slot, Fault> {
        Ok(Slot::Value(Kind::Reference))
    }

    fn subroutine(slot: Slot) -> Option<u32> {
        match slot {
            Slot::ReturnAddress { subroutine } => Some(subroutine.into()),
            Slot::Value(_) => None,
        }
    }
}

impl Instruction<'_> {
    /// How many operand slots are popped, and the stack kind of what is then pushed: `Void` for nothing.
    ///
    /// What a [`Stack`](Instruction::Stack) instruction pushes is told by [`StackOp::shuffle`](crate::StackOp::shuffle).
    pub fn stack_effect(&self, pool: &ConstantPool) -> Result<(usize, Kind), Fault> {
        use Instruction::*;
        use Kind::{Int, Reference, Void};
        let field = |index| pool.descriptor(index).map(descriptor::kind);
        let (popped, pushed) = match *self {
            Nop | Increment(..) | Goto(_) | Ret(_) => (0, Void),
            Constant(literal) => (0, literal.kind()),
            LoadConstant(index) => (0, pool.loadable_kind(index)?),
            Load(kind, _) => (0, kind),
            Store(kind, _) | Return(kind) => (kind.slots(), Void),
            ArrayLoad(kind) => (2, kind),
            ArrayStore(kind) => (2 + kind.slots(), Void),
            ArrayLength | InstanceOf(_) => (1, Int),
            Stack(operation) => (operation.shuffle().0, Void),
            Arithmetic(operation, kind) => (kind.slots() + if operation.is_shift() { 1 } else { kind.slots() }, kind),
            Negate(kind) => (kind.slots(), kind),
            Convert(from, to) => (from.slots(), to),
            Compare(kind, _) => (2 * kind.slots(), Int),
            If(condition, _) => (condition.operand_count(), Void),
            Switch(_) | Throw | MonitorEnter | MonitorExit => (1, Void),
            Jsr(_) => (0, Int),
            GetStatic(index) => (0, field(index)?),
            PutStatic(index) => (field(index)?.slots(), Void),
            GetField(index) => (1, field(index)?),
            PutField(index) => (1 + field(index)?.slots(), Void),
            Invoke(kind, index) => {
                let signature = sunda_classfile::Signature::parse(pool.descriptor(index)?)?;
                (usize::from(kind.has_receiver()) + signature.parameter_slots(), signature.result)
            }
            New(_) => (0, Reference),
            NewArray(_) | NewReferenceArray(_) | CheckCast(_) => (1, Reference),
            NewMultiArray(_, dimensions) => (dimensions.into(), Reference),
        };
        Ok((popped, pushed.stack_kind()))
    }
}
