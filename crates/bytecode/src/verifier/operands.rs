//! The static constraints on an instruction that depend on its class (JVMS 4.9.1). They hold for dead code too.

use sunda_classfile::{ClassFile, Constant, FormatError, descriptor};

use crate::switch::operands_start;
use crate::{BytecodeStream, Fault, Instruction, InvokeKind, Opcode};

fn require(condition: bool, otherwise: &'static str) -> Result<(), Fault> {
    if condition { Ok(()) } else { Err(Fault::Operand(otherwise)) }
}

/// Checks the instruction that `stream` has just yielded.
#[inline]
pub(super) fn check(class: &ClassFile, stream: &BytecodeStream<'_>, instruction: Instruction<'_>) -> Result<(), Fault> {
    let (pool, version, bci) = (&class.pool, class.version.major, stream.bci() as usize);
    // In an instruction, a constant of the wrong kind is no fault of the format.
    let wrong = |cause: FormatError| Fault::Type(cause.to_string().into());
    let dimensions =
        |index| pool.class_name(index).map(|name| name.len() - name.trim_start_matches('[').len()).map_err(wrong);
    match instruction {
        Instruction::LoadConstant(index) => {
            let is_wide = pool.loadable_kind(index).map_err(wrong)?.slots() == 2;
            require(is_wide == (stream.opcode() == Opcode::Ldc2W), "the constant has the wrong size for the opcode")?;
            require(version >= 49 || pool.class_name(index).is_err(), "ldc cannot load a class before version 49")
        }
        Instruction::GetStatic(index)
        | Instruction::PutStatic(index)
        | Instruction::GetField(index)
        | Instruction::PutField(index) => {
            require(!pool.field(index).map_err(wrong)?.class.starts_with('['), "an array has no fields")
        }
        Instruction::Invoke(InvokeKind::Dynamic, index) => match pool.get(index).map_err(wrong)? {
            Constant::InvokeDynamic(site) => require(!site.name.starts_with('<'), "a call site has a special name"),
            _ => Err(Fault::Operand("the constant is not a call site")),
        },
        Instruction::Invoke(kind, index) => {
            let method = pool.method(index).map_err(wrong)?;
            let fits = match kind {
                InvokeKind::Interface => method.is_interface,
                _ => !method.is_interface || (kind != InvokeKind::Virtual && version >= 52),
            };
            require(fits, "the opcode does not suit whether the method is an interface's")?;
            if kind == InvokeKind::Interface {
                let slots = descriptor::parameter_slots(method.descriptor);
                require(usize::from(stream.code[bci + 3]) == slots + 1, "invokeinterface miscounts its arguments")?;
            }
            let constructs = kind == InvokeKind::Special && method.name == "<init>";
            require(constructs || !method.name.starts_with('<'), "an initializer cannot be called in this way")
        }
        Instruction::New(index) => require(dimensions(index)? == 0, "new cannot make an array"),
        Instruction::NewReferenceArray(index) => require(dimensions(index)? < 255, "the array has over 255 dimensions"),
        Instruction::NewMultiArray(index, count) => {
            require(dimensions(index)? >= count.into(), "multianewarray has more lengths than its type has dimensions")
        }
        Instruction::CheckCast(index) | Instruction::InstanceOf(index) => dimensions(index).map(drop),
        Instruction::Switch(_) if version < 51 => {
            let padding = &stream.code[bci + 1..operands_start(stream.bci())];
            require(padding.iter().all(|&byte| byte == 0), "the switch's padding is not zero")
        }
        _ => Ok(()),
    }
}
