//! The static constraints on code that need no constant pool (JVMS 4.9.1), checked in one pass.
//!
//! Code that passes can be walked by a [`BytecodeStream`] from any target or handler, and names only locals that exist.

use fixedbitset::FixedBitSet;
use sunda_classfile::{Code, Kind};

use crate::opcode::{ARRAY_ELEMENTS, LENGTHS};
use crate::{BytecodeError, BytecodeStream, Fault, Instruction, Opcode, Switch};

/// Where the instructions of well-formed code are.
#[derive(Clone, Debug)]
pub struct CodeStructure {
    instructions: FixedBitSet,
}

impl CodeStructure {
    pub fn check(code: &Code) -> Result<CodeStructure, BytecodeError> {
        let length = code.bytes.len() as u32;
        let mut structure = CodeStructure { instructions: FixedBitSet::with_capacity(length as usize) };
        let mut targets = FixedBitSet::with_capacity(length as usize);
        let mut stream = BytecodeStream::new(&code.bytes);
        let mut falls_off = true;
        while stream.next_bci() < length {
            let bci = stream.next_bci();
            check_encoding(&code.bytes, bci).map_err(|fault| fault.at(bci))?;
            let Some(instruction) = stream.next() else { break };
            structure.instructions.insert(bci as usize);
            check_operands(code, instruction, &mut targets).map_err(|fault| fault.at(bci))?;
            falls_off = instruction.falls_through();
        }
        if let Some(stray) = targets.difference(&structure.instructions).next() {
            return Err(Fault::Target(stray as u32).at(find_jump(code, stray as u32)));
        }
        for handler in &code.handlers {
            let bounds =
                [handler.start, handler.handler].into_iter().chain((handler.end != length).then_some(handler.end));
            if let Some(bci) = bounds.into_iter().find(|&bci| !structure.is_instruction(bci)) {
                return Err(Fault::HandlerBound.at(bci));
            }
        }
        // Old compilers left dead code at the end, which JVMs accept.
        if falls_off && reaches_end(code) {
            return Err(Fault::FallsOffEnd.at(stream.bci()));
        }
        Ok(structure)
    }

    /// Whether an instruction starts at `bci`.
    #[inline]
    pub fn is_instruction(&self, bci: u32) -> bool {
        self.instructions.contains(bci as usize)
    }
}

/// Checks that an instruction's local exists and that it jumps within the code, and notes where to.
#[inline(always)]
fn check_operands(code: &Code, instruction: Instruction<'_>, targets: &mut FixedBitSet) -> Result<(), Fault> {
    if let Some((kind, slot)) = instruction.local() {
        let slot = u32::from(slot) + kind.slots() as u32 - 1;
        if slot >= code.max_locals.into() {
            return Err(Fault::Local { slot, max_locals: code.max_locals });
        }
    }
    let mut result = Ok(());
    instruction.for_each_target(|target| match (target as usize) < code.bytes.len() {
        true => targets.insert(target as usize),
        false => result = Err(Fault::Target(target)),
    });
    result
}

/// Checks that the bytes at `bci` are one whole instruction.
#[inline]
fn check_encoding(code: &[u8], bci: u32) -> Result<(), Fault> {
    let bytes = &code[bci as usize..];
    let opcode = Opcode::from_byte(bytes[0]).ok_or(Fault::Opcode(bytes[0]))?;
    let require = |condition: bool, fault| if condition { Ok(()) } else { Err(Fault::Operand(fault)) };
    if bytes.len() < LENGTHS[opcode as usize].into() {
        return Err(Fault::Truncated);
    }
    match opcode {
        Opcode::Tableswitch | Opcode::Lookupswitch => {
            let switch = Switch::read(code, bci, opcode == Opcode::Tableswitch)
                .ok_or(Fault::Operand("the switch's count of cases does not fit the code"))?;
            require(switch.cases().is_sorted_by(|left, right| left.0 < right.0), "the switch's keys do not ascend")
        }
        Opcode::Wide => {
            let widened = *bytes.get(1).ok_or(Fault::Truncated)?;
            let length = match Opcode::from_byte(widened) {
                Some(Opcode::Iinc) => 6,
                Some(Opcode::Ret) => 4,
                Some(load) if (Opcode::Iload..=Opcode::Aload).contains(&load) => 4,
                Some(store) if (Opcode::Istore..=Opcode::Astore).contains(&store) => 4,
                _ => return Err(Fault::Opcode(widened)),
            };
            if bytes.len() < length { Err(Fault::Truncated) } else { Ok(()) }
        }
        Opcode::Newarray => {
            let element = ARRAY_ELEMENTS.get(usize::from(bytes[1]));
            require(element.is_some_and(|&kind| kind != Kind::Void), "newarray has an unknown element type")
        }
        Opcode::Multianewarray => require(bytes[3] != 0, "multianewarray has no dimensions"),
        Opcode::Invokeinterface => require(bytes[4] == 0, "the last byte of invokeinterface is not zero"),
        Opcode::Invokedynamic => require(bytes[3..5] == [0, 0], "the last bytes of invokedynamic are not zero"),
        _ => Ok(()),
    }
}

/// The index of the first instruction that jumps to `target`.
fn find_jump(code: &Code, target: u32) -> u32 {
    let mut stream = BytecodeStream::new(&code.bytes);
    let mut found = false;
    while !found && let Some(instruction) = stream.next() {
        instruction.for_each_target(|each| found |= each == target);
    }
    stream.bci()
}

/// Whether some path runs past the last instruction, assuming that every handler is entered and every `jsr` returns.
fn reaches_end(code: &Code) -> bool {
    let mut seen = FixedBitSet::with_capacity(code.bytes.len() + 1);
    let mut pending: Vec<u32> = code.handlers.iter().map(|handler| handler.handler).chain([0]).collect();
    while let Some(bci) = pending.pop() {
        let mut stream = BytecodeStream::at(&code.bytes, bci);
        if !seen.put(bci as usize)
            && let Some(instruction) = stream.next()
        {
            instruction.for_each_target(|target| pending.push(target));
            if instruction.falls_through() || matches!(instruction, Instruction::Jsr(_)) {
                pending.push(stream.next_bci());
            }
        }
    }
    seen.contains(code.bytes.len())
}
