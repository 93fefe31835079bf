//! The messages of `NullPointerException`s that instructions throw (JEP 358), worded as HotSpot words them.
//!
//! A message says what the instruction could not do and, where only one instruction can have pushed the null, which
//! expression that was. It is worked out from the bytecode when a program asks, so throwing costs nothing for it.

use sunda_bytecode::{BytecodeStream, Instruction, Literal};
use sunda_classfile::{Code, ConstantPool, Kind, MemberRef, descriptor};

/// How many fields and array elements of an expression are spelled out.
const DETAIL: u32 = 5;

/// The method that threw.
#[derive(Clone, Copy)]
pub struct Thrower<'a> {
    pub code: &'a Code,
    pub pool: &'a ConstantPool,
    pub descriptor: &'a str,
    pub is_static: bool,
}

/// What is known before an instruction.
#[derive(Clone, Default)]
struct State {
    /// For each operand slot, the one instruction that can have pushed it.
    sources: Vec<Option<u32>>,
    /// Which of the first 64 locals have been assigned, and so no longer hold a parameter.
    assigned: u64,
}

/// `None` if the instruction throws no such exception itself, as where a program constructs one.
pub fn message(method: Thrower<'_>, bci: u32) -> Option<String> {
    let (action, depth) = method.action(bci)?;
    let states = method.states_up_to(bci)?;
    let cause = || {
        let source = source(&states, bci, depth)?;
        let what = if matches!(method.at(source), Instruction::Invoke(..)) { "the return value of " } else { "" };
        Some(format!(" because {what}\"{}\" is null", method.expression(&states, source, DETAIL)?))
    };
    Some(action + &cause().unwrap_or_default())
}

/// The instruction that pushed the slot `depth` below the top of the stack that `bci` sees.
fn source(states: &[Option<State>], bci: u32, depth: usize) -> Option<u32> {
    *states[bci as usize].as_ref()?.sources.iter().nth_back(depth)?
}

fn slots(descriptor: &str) -> usize {
    descriptor::kind(descriptor).slots()
}

fn class_name(name: &str) -> String {
    match name {
        "java/lang/Object" | "java/lang/String" => name["java/lang/".len()..].to_owned(),
        _ => name.replace('/', "."),
    }
}

fn method_name(method: MemberRef<'_>) -> String {
    // Unlike a holder, a parameter is shortened by prefix: `StringBuilder` too.
    let parameter = |parameter| match descriptor::java_name(parameter) {
        name if name.starts_with("java.lang.Object") || name.starts_with("java.lang.String") => {
            name["java.lang.".len()..].to_owned()
        }
        name => name,
    };
    let parameters: Vec<_> = descriptor::parameters(method.descriptor).map(parameter).collect();
    format!("{}.{}({})", class_name(method.class), method.name, parameters.join(", "))
}

impl<'a> Thrower<'a> {
    fn at(self, bci: u32) -> Instruction<'a> {
        BytecodeStream::at(&self.code.bytes, bci).next().unwrap_or(Instruction::Nop)
    }

    /// What failed, and how deep in the stack the null was.
    fn action(self, bci: u32) -> Option<(String, usize)> {
        let element = |kind| match kind {
            Kind::Byte => "byte/boolean",
            Kind::Reference => "object",
            _ => kind.java_name(),
        };
        Some(match self.at(bci) {
            Instruction::ArrayLoad(kind) => (format!("Cannot load from {} array", element(kind)), 1),
            Instruction::ArrayStore(kind) => (format!("Cannot store to {} array", element(kind)), 1 + kind.slots()),
            Instruction::ArrayLength => ("Cannot read the array length".into(), 0),
            Instruction::Throw => ("Cannot throw exception".into(), 0),
            Instruction::MonitorEnter => ("Cannot enter synchronized block".into(), 0),
            Instruction::MonitorExit => ("Cannot exit synchronized block".into(), 0),
            Instruction::GetField(index) => (format!("Cannot read field \"{}\"", self.pool.field(index).ok()?.name), 0),
            Instruction::PutField(index) => {
                let field = self.pool.field(index).ok()?;
                (format!("Cannot assign field \"{}\"", field.name), slots(field.descriptor))
            }
            Instruction::Invoke(kind, index) if kind.has_receiver() => {
                let method = self.pool.method(index).ok().filter(|method| method.name != "<init>")?;
                (format!("Cannot invoke \"{}\"", method_name(method)), descriptor::parameter_slots(method.descriptor))
            }
            _ => return None,
        })
    }

    /// The Java expression whose value the instruction pushes.
    fn expression(self, states: &[Option<State>], bci: u32, detail: u32) -> Option<String> {
        let operand = |depth, detail| self.expression(states, source(states, bci, depth)?, detail);
        Some(match self.at(bci) {
            _ if detail == 0 => return None,
            Instruction::Constant(Literal::Null) => "null".into(),
            Instruction::Constant(Literal::Int(value)) => value.to_string(),
            Instruction::Load(Kind::Int | Kind::Reference, slot) => {
                self.local(slot, bci, states[bci as usize].as_ref()?.assigned)
            }
            Instruction::ArrayLoad(Kind::Int | Kind::Reference) => {
                let [array, index] = [operand(1, detail - 1), operand(0, detail)].map(|it| it.unwrap_or("...".into()));
                format!("{array}[{index}]")
            }
            Instruction::GetStatic(index) => {
                let field = self.pool.field(index).ok()?;
                format!("{}.{}", class_name(field.class), field.name)
            }
            Instruction::GetField(index) => {
                operand(0, detail - 1).map(|object| object + ".").unwrap_or_default()
                    + self.pool.field(index).ok()?.name
            }
            Instruction::Invoke(_, index) => method_name(self.pool.method(index).ok()?),
            _ => return None,
        })
    }

    fn local(self, slot: u16, bci: u32, assigned: u64) -> String {
        if let Some(name) = self.code.local_name(self.pool, slot, bci) {
            return name.to_owned();
        }
        if slot < 64 && assigned >> slot & 1 == 0 {
            let mut end = usize::from(!self.is_static);
            if usize::from(slot) < end {
                return "this".into();
            }
            for (position, parameter) in descriptor::parameters(self.descriptor).enumerate() {
                end += slots(parameter);
                if usize::from(slot) < end {
                    return format!("<parameter{}>", position + 1);
                }
            }
        }
        format!("<local{slot}>")
    }

    /// Sweeps the code forwards until `goal` has a state. Later jumps back do not count, as they do not for HotSpot.
    fn states_up_to(self, goal: u32) -> Option<Vec<Option<State>>> {
        let mut states = vec![None; self.code.bytes.len() + 1];
        states[0] = Some(State::default());
        for entry in &self.code.handlers {
            states[entry.handler as usize] = Some(State { sources: vec![None], assigned: 0 });
        }
        let mut grown = true;
        while std::mem::take(&mut grown) {
            let mut stream = BytecodeStream::new(&self.code.bytes);
            while let Some(instruction) = stream.next() {
                let Some(mut state) = states[stream.bci() as usize].clone() else { continue };
                if stream.bci() == goal {
                    return Some(states);
                }
                self.execute(instruction, stream.bci(), &mut state)?;
                let mut flow = |target: u32, mut state: State| {
                    match &states[target as usize] {
                        Some(State { sources, .. }) => state
                            .sources
                            .iter_mut()
                            .zip(sources)
                            .for_each(|(new, old)| *new = new.filter(|_| new == old)),
                        None => grown = true,
                    }
                    states[target as usize] = Some(state);
                };
                instruction.for_each_target(|target| flow(target, state.clone()));
                if instruction.falls_through() {
                    flow(stream.next_bci(), state);
                }
            }
        }
        Some(states)
    }

    fn execute(self, instruction: Instruction<'_>, bci: u32, state: &mut State) -> Option<()> {
        let (popped, pushed) = instruction.stack_effect(self.pool).ok()?;
        let base = state.sources.len().checked_sub(popped)?;
        match instruction {
            Instruction::CheckCast(_) => {}
            Instruction::Stack(operation) => operation.apply(&mut state.sources),
            _ => {
                if let Instruction::Store(_, slot) = instruction {
                    state.assigned |= ((1u64 << popped) - 1).unbounded_shl(slot.into());
                }
                state.sources.truncate(base);
                state.sources.extend(std::iter::repeat_n(Some(bci), pushed.slots()));
            }
        }
        Some(())
    }
}
