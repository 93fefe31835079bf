//! Why a method's code cannot be analyzed.

use sunda_classfile::FormatError;

/// A fault in a method's code, and where it is. Whoever knows the class and method adds them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bytecode index {bci}: {fault}")]
pub struct BytecodeError {
    pub bci: u32,
    pub fault: Fault,
}

/// What is wrong with an instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{0:#04x} is not a valid opcode here")]
    Opcode(u8),
    #[error("the instruction runs past the end of the code")]
    Truncated,
    #[error("{0}")]
    Operand(&'static str),
    #[error("the jump to {} does not land on an instruction", *.0 as i32)]
    Target(u32),
    #[error("an exception handler or its range starts or ends within an instruction")]
    HandlerBound,
    #[error("local {slot} is out of range: the method has {max_locals}")]
    Local { slot: u32, max_locals: u16 },
    #[error("execution falls off the end of the code")]
    FallsOffEnd,
    #[error("the operand stack underflows")]
    StackUnderflow,
    #[error("the operand stack grows past its declared size of {0}")]
    StackOverflow(u16),
    #[error("paths meet with {0} and {1} slots on the operand stack")]
    StackHeights(usize, usize),
    #[error("{0}")]
    Subroutine(&'static str),
    #[error("{0}")]
    Type(Box<str>),
    #[error("the stack map has no frame at {0}")]
    MissingFrame(u32),
    /// The verifier needs to know about a class that cannot be loaded. The code itself may be sound.
    #[error("the class {} cannot be loaded", .0.replace('/', "."))]
    Unavailable(Box<str>),
    #[error("the method cannot be entered there: {0}")]
    Entry(&'static str),
    #[error("the method exceeds the limit of {limit} {what}")]
    Limit { limit: usize, what: &'static str },
    #[error(transparent)]
    Format(#[from] FormatError),
}

impl Fault {
    pub(crate) fn malformed(cause: &str) -> Fault {
        Fault::Format(FormatError::Malformed(cause.into()))
    }

    pub(crate) fn at(self, bci: u32) -> BytecodeError {
        BytecodeError { bci, fault: self }
    }
}
