//! Instructions as text, in the manner of `javap -c`.

use std::fmt;

use sunda_classfile::{Constant, ConstantPool};

use crate::{BytecodeStream, Instruction, Literal, Opcode};

/// Shows the current instruction on one line, such as `iinc 2, 1` or `invokestatic #7`.
impl fmt::Display for BytecodeStream<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Instruction::*;
        let opcode = self.opcode();
        match opcode {
            Opcode::Wide => write!(out, "{}_w", BytecodeStream::at(self.code, self.bci() + 1).opcode())?,
            _ => write!(out, "{opcode}")?,
        }
        match self.current() {
            _ if opcode.length() == Some(1) => Ok(()),
            Constant(Literal::Int(value)) => write!(out, " {value}"),
            Load(_, slot) | Store(_, slot) | Ret(slot) => write!(out, " {slot}"),
            Increment(slot, amount) => write!(out, " {slot}, {amount}"),
            If(_, target) | Goto(target) | Jsr(target) => write!(out, " {target}"),
            NewArray(kind) => write!(out, " {kind}"),
            NewMultiArray(index, dimensions) => write!(out, " #{index}, {dimensions}"),
            Switch(switch) => {
                write!(out, " {{ ")?;
                switch.cases().try_for_each(|(key, target)| write!(out, "{key}: {target}, "))?;
                write!(out, "default: {} }}", switch.default_target())
            }
            other => other.constant_index().map_or(Ok(()), |index| write!(out, " #{index}")),
        }
    }
}

impl BytecodeStream<'_> {
    /// The current instruction with its constant spelled out, such as `invokestatic java/lang/Math.abs(I)I`.
    pub fn describe(&self, pool: &ConstantPool) -> String {
        let Some(Ok(constant)) = self.current().constant_index().map(|index| pool.get(index)) else {
            return self.to_string();
        };
        let operand = match constant {
            Constant::Integer(value) => value.to_string(),
            Constant::Long(value) => format!("{value}L"),
            Constant::Float(value) => format!("{value:?}f"),
            Constant::Double(value) => format!("{value:?}"),
            Constant::String(text) => format!("{text:?}"),
            Constant::Class(text) | Constant::MethodType(text) => text.to_owned(),
            Constant::Field(field) => format!("{}.{}:{}", field.class, field.name, field.descriptor),
            Constant::Method(method) | Constant::InterfaceMethod(method) => {
                format!("{}.{}{}", method.class, method.name, method.descriptor)
            }
            Constant::MethodHandle(handle) => {
                format!("{:?} {}.{}", handle.kind, handle.member.class, handle.member.name)
            }
            Constant::Dynamic(constant) => format!("{}:{}", constant.name, constant.descriptor),
            Constant::InvokeDynamic(site) => format!("{}{}", site.name, site.descriptor),
            _ => return self.to_string(),
        };
        match self.current() {
            Instruction::NewMultiArray(_, dimensions) => format!("{} {operand}, {dimensions}", self.opcode()),
            _ => format!("{} {operand}", self.opcode()),
        }
    }
}
