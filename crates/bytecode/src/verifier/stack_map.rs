//! Verification by type checking (JVMS 4.10.1): one pass, in which each jump must fit a frame that the method declares.

use sunda_classfile::Cursor;

use super::types::Type;
use super::{Checker, THIS_IS_INITIALIZED, THIS_MAY_BE_UNINITIALIZED, operands};
use crate::coverage::Coverage;
use crate::flow::Domain;
use crate::limits::{FRAME_SLOTS, STEPS};
use crate::{BytecodeError, BytecodeStream, CodeStructure, Fault, Frame, Instruction, InvokeKind, Opcode};

/// The decoded `StackMapTable` (JVMS 4.7.4).
#[derive(Default)]
struct StackMap {
    frames: Vec<Declared>,
    slots: Vec<Type>,
}

/// A frame's locals, less those at the end that are unset, and its operands, as positions among all slots.
#[derive(Clone, Copy)]
struct Declared {
    bci: u32,
    locals: usize,
    stack: usize,
    end: usize,
    this: Type,
}

struct Pass<'m> {
    map: &'m StackMap,
    frame: Frame<Type>,
    steps: usize,
}

impl Checker<'_, '_, '_> {
    /// Returns how much work it took, in the steps of the data flow solver.
    pub(super) fn check_stack_map(
        &mut self,
        structure: &CodeStructure,
        arguments: Vec<Type>,
    ) -> Result<usize, BytecodeError> {
        let map = self.decode(structure, &arguments).map_err(|fault| fault.at(0))?;
        let mut pass = Pass { map: &map, frame: self.frame_of(arguments), steps: 0 };
        pass.frame.stack.reserve(usize::from(self.code.max_stack.min(64)) + 4);
        let mut stream = BytecodeStream::new(&self.code.bytes);
        self.run(&mut pass, &mut stream).map_err(|fault| fault.at(stream.bci()))?;
        Ok(pass.steps + self.code.bytes.len())
    }

    fn run(&mut self, pass: &mut Pass<'_>, stream: &mut BytecodeStream<'_>) -> Result<(), Fault> {
        let (map, coverage) = (pass.map, Coverage::new(self.code)?);
        let (mut segment, mut handlers_are_current) = (coverage.at(0), false);
        let (mut upcoming, mut is_reached) = (&map.frames[..], true);
        while let Some(instruction) = stream.next() {
            let bci = stream.bci();
            if let Some((declared, rest)) = upcoming.split_first().filter(|(declared, _)| declared.bci == bci) {
                if is_reached {
                    self.fit(pass, bci, None)?;
                }
                map.load(declared, &mut pass.frame);
                (upcoming, handlers_are_current) = (rest, false);
            } else if !is_reached {
                return Err(Fault::MissingFrame(bci));
            }
            if bci >= segment.end {
                (segment, handlers_are_current) = (coverage.at(bci), false);
            }
            if matches!(instruction, Instruction::Jsr(_) | Instruction::Ret(_)) {
                return Err(Fault::Subroutine("code with stack maps cannot have subroutines"));
            }
            operands::check(self.class, stream, instruction)?;
            if !handlers_are_current {
                self.fit_handlers(pass, segment.handlers)?;
            }
            self.execute(&mut pass.frame, bci, instruction)?;
            handlers_are_current = !matches!(instruction, Instruction::Store(..));
            match instruction {
                Instruction::If(_, target) | Instruction::Goto(target) => self.fit(pass, target, None)?,
                Instruction::Switch(switch) => switch.targets().try_for_each(|target| self.fit(pass, target, None))?,
                // A constructor that throws may have initialized its object in part.
                Instruction::Invoke(InvokeKind::Special, _) => self.fit_handlers(pass, segment.handlers)?,
                _ => {}
            }
            is_reached = instruction.falls_through();
        }
        if is_reached { Err(Fault::FallsOffEnd) } else { Ok(()) }
    }

    fn fit_handlers(&mut self, pass: &mut Pass<'_>, handlers: &[u16]) -> Result<(), Fault> {
        handlers.iter().try_for_each(|&handler| {
            let exception = self.caught(handler)?;
            self.fit(pass, self.code.handlers[usize::from(handler)].handler, Some(exception))
        })
    }

    /// Checks that the frame fits the one that `target` declares. An exception takes the place of the operands.
    fn fit(&mut self, pass: &mut Pass<'_>, target: u32, exception: Option<Type>) -> Result<(), Fault> {
        let Pass { map, frame, steps } = pass;
        let position = map.frames.binary_search_by_key(&target, |declared| declared.bci);
        let declared = map.frames[position.map_err(|_| Fault::MissingFrame(target))?];
        let stack = exception.as_ref().map_or(&frame.stack[..], std::slice::from_ref);
        if stack.len() != declared.end - declared.stack {
            return Err(Fault::StackHeights(declared.end - declared.stack, stack.len()));
        }
        *steps += 8 + frame.locals.len() + stack.len();
        STEPS.check(*steps)?;
        FRAME_SLOTS.check((map.frames.len() + 1) * (frame.locals.len() + stack.len()))?;
        let parts = [
            ("local", &frame.locals[..], declared.locals..declared.stack),
            ("operand", stack, declared.stack..declared.end),
        ];
        for (part, found, expected) in parts {
            for (slot, (&found, &expected)) in found.iter().zip(&map.slots[expected]).enumerate() {
                if !self.types.is_assignable(found, expected)? {
                    let expected =
                        format!("{} in {part} {slot} of the frame at {target}", self.types.describe(expected));
                    return Err(self.types.mismatch(found, &expected));
                }
            }
        }
        if declared.this == THIS_IS_INITIALIZED && frame.locals.last() != Some(&THIS_IS_INITIALIZED) {
            return Err(Fault::Type(format!("the frame at {target} forgets that this is uninitialized").into()));
        }
        Ok(())
    }

    fn decode(&mut self, structure: &CodeStructure, arguments: &[Type]) -> Result<StackMap, Fault> {
        let mut map = StackMap::default();
        let Some(bytes) = self.code.stack_map(&self.class.pool).filter(|bytes| !bytes.is_empty()) else {
            return Ok(map);
        };
        let input = &mut Cursor::new(bytes, "StackMapTable");
        let (mut locals, mut stack) = (arguments.to_vec(), Vec::new());
        let mut is_early = locals.contains(&Type::UninitializedThis);
        let count = usize::from(input.u16()?);
        FRAME_SLOTS.check(count * usize::from(self.code.max_locals))?;
        map.frames.reserve(count.min(bytes.len()));
        for _ in 0..count {
            let tag = input.u8()?;
            let delta = match tag {
                0..128 => u16::from(tag % 64),
                128..247 => return Err(Fault::malformed("a stack map frame has a reserved tag")),
                _ => input.u16()?,
            };
            stack.clear();
            match tag {
                64..128 | 247 => self.read_types(input, 1, &mut stack, structure)?,
                248..=250 => (tag..251).try_for_each(|_| chop(&mut locals))?,
                252..=254 => self.read_types(input, u16::from(tag - 251), &mut locals, structure)?,
                255 => {
                    locals.clear();
                    for slots in [&mut locals, &mut stack] {
                        let count = input.u16()?;
                        self.read_types(input, count, slots, structure)?;
                    }
                }
                _ => {}
            }
            if locals.len() > self.code.max_locals.into() || stack.len() > self.code.max_stack.into() {
                return Err(Fault::malformed("a stack map frame has more locals or operands than the method"));
            }
            is_early &= !matches!(tag, 248..=250 | 255);
            is_early |= locals.contains(&Type::UninitializedThis) || stack.contains(&Type::UninitializedThis);
            let bci = map.frames.last().map_or(0, |last| last.bci + 1) + u32::from(delta);
            if !structure.is_instruction(bci) {
                return Err(Fault::Type(
                    format!("the stack map has a frame at {bci}, where no instruction starts").into(),
                ));
            }
            map.add(bci, &locals, &stack, if is_early { THIS_MAY_BE_UNINITIALIZED } else { THIS_IS_INITIALIZED });
        }
        input.clone().finish()?;
        Ok(map)
    }

    fn read_types(
        &mut self,
        input: &mut Cursor<'_>,
        count: u16,
        slots: &mut Vec<Type>,
        structure: &CodeStructure,
    ) -> Result<(), Fault> {
        use Type::*;
        for _ in 0..count {
            let read = match input.u8()? {
                tag @ 0..7 => [Top, Int, Float, Double, Long, Null, UninitializedThis][usize::from(tag)],
                7 => self.types.of_class(input.u16()?)?,
                8 => match input.u16()? {
                    bci if structure.is_instruction(bci.into())
                        && self.code.bytes[usize::from(bci)] == Opcode::New as u8 =>
                    {
                        Uninitialized(bci)
                    }
                    _ => return Err(Fault::malformed("the stack map has an uninitialized object that no new makes")),
                },
                _ => return Err(Fault::malformed("the stack map has an unknown type")),
            };
            read.append_to(slots);
        }
        Ok(())
    }
}

fn chop(locals: &mut Vec<Type>) -> Result<(), Fault> {
    locals.pop_if(|last| *last == Type::Upper);
    locals.pop().map(drop).ok_or_else(|| Fault::malformed("a stack map frame removes more locals than there are"))
}

impl StackMap {
    fn add(&mut self, bci: u32, locals: &[Type], stack: &[Type], this: Type) {
        let start = self.slots.len();
        self.slots.extend_from_slice(locals);
        self.slots.extend_from_slice(stack);
        self.frames.push(Declared { bci, locals: start, stack: start + locals.len(), end: self.slots.len(), this });
    }

    fn load(&self, declared: &Declared, frame: &mut Frame<Type>) {
        let count = frame.locals.len() - 1;
        frame.locals.clear();
        frame.locals.extend_from_slice(&self.slots[declared.locals..declared.stack]);
        frame.locals.resize(count, Type::Top);
        frame.locals.push(declared.this);
        frame.stack.clear();
        frame.stack.extend_from_slice(&self.slots[declared.stack..declared.end]);
    }
}
