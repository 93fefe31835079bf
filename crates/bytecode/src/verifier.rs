//! The bytecode verifier (JVMS 4.10): by stack maps from version 50 on, and by inference before that.
//!
//! Both ways share one statement of what each instruction does to types. Classes are compared by name, and are loaded
//! only where `java` would load them, since a program can tell. Code that passes is within the limits of
//! [`FrameShapes`], which therefore cannot fail later, during a collection.

mod execution;
mod members;
mod operands;
mod stack_map;
mod types;

use sunda_classfile::{ClassFile, Code, Cursor, Method, descriptor};

use crate::flow::{Domain, Flow};
use crate::limits::STEPS;
use crate::{BytecodeError, BytecodeStream, CodeStructure, Fault, Frame, FrameShapes};
use types::{Type, Types};

/// A class that a [`Hierarchy`] has loaded.
#[derive(Clone, Copy, Debug)]
pub struct LoadedClass<'a> {
    /// The hierarchy's own number for it.
    pub id: u32,
    pub file: &'a ClassFile,
}

/// The classes around the one that is being verified. No class may be its own supertype.
pub trait Hierarchy<'a> {
    /// The class or interface that the verified class means by a name. If there is none, the hierarchy keeps the reason,
    /// and the verifier reports [`Fault::Unavailable`].
    fn load(&mut self, name: &str) -> Option<LoadedClass<'a>>;
    fn superclass(&self, class: LoadedClass<'a>) -> Option<LoadedClass<'a>>;
    /// Whether a class has the loader and the package of the verified one.
    fn shares_package(&self, class: LoadedClass<'a>) -> bool;
    /// Whether the verified class is hidden, so that its name means it only in a class constant, not in a descriptor.
    fn is_hidden(&self) -> bool {
        false
    }
}

/// The first fault of a method.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{method}: {cause}")]
pub struct VerifyError {
    /// Such as `demo.Vectors.dot([I[I)I`.
    pub method: String,
    pub cause: BytecodeError,
}

impl VerifyError {
    /// The error class that Java code sees, by its internal name.
    pub fn java_class(&self) -> &'static str {
        match self.cause.fault {
            Fault::Format(_) | Fault::HandlerBound => "java/lang/ClassFormatError",
            Fault::Unavailable(_) => "java/lang/NoClassDefFoundError",
            _ => "java/lang/VerifyError",
        }
    }
}

/// Verifies a class that has passed [`ClassFile::check_format`], up to its first fault.
pub fn verify<'a>(class: LoadedClass<'a>, hierarchy: &mut dyn Hierarchy<'a>) -> Result<(), VerifyError> {
    faults(class, hierarchy, 1).pop().map_or(Ok(()), Err)
}

/// Like [`verify`], but goes on to list each method that has a fault.
pub fn verify_all<'a>(class: LoadedClass<'a>, hierarchy: &mut dyn Hierarchy<'a>) -> Vec<VerifyError> {
    faults(class, hierarchy, usize::MAX)
}

fn faults<'a>(class: LoadedClass<'a>, hierarchy: &mut dyn Hierarchy<'a>, most: usize) -> Vec<VerifyError> {
    let (file, mut types) = (class.file, Types::new(class, hierarchy));
    let mut pass = |by_inference| {
        let fault = |method: &'a Method| {
            let cause = verify_method(&mut types, method, by_inference).err()?;
            let (name, descriptor) = (method.name(&file.pool), method.descriptor(&file.pool));
            Some(VerifyError { method: format!("{}.{name}{descriptor}", file.name().replace('/', ".")), cause })
        };
        file.methods.iter().filter_map(fault).take(most).collect::<Vec<_>>()
    };
    let faults = pass(file.version.major < 50);
    // Tools for Java 6 often left stack maps out or stale, so that version gets a second chance.
    let is_wrong = |error: &VerifyError| !matches!(error.cause.fault, Fault::Unavailable(_));
    if file.version.major == 50 && faults.first().is_some_and(is_wrong) { pass(true) } else { faults }
}

/// The verification of one method.
///
/// Its frames have one more local than the method, which tells whether `this` is initialized.
struct Checker<'t, 'h, 'a> {
    types: &'t mut Types<'h, 'a>,
    class: &'a ClassFile,
    code: &'a Code,
    /// `None` for `void`.
    result: Option<Type>,
}

/// The values of the extra local. As with any types, the first may pass for the second, and the two merge into it.
const THIS_IS_INITIALIZED: Type = Type::Int;
const THIS_MAY_BE_UNINITIALIZED: Type = Type::Top;

fn verify_method<'a>(types: &mut Types<'_, 'a>, method: &'a Method, by_inference: bool) -> Result<(), BytecodeError> {
    let class = types.class.file;
    let Some(code) = method.code(&class.pool).map_err(|cause| Fault::Format(cause).at(0))? else { return Ok(()) };
    let structure = CodeStructure::check(code)?;
    let mut arguments = Vec::with_capacity(usize::from(code.max_locals) + 1);
    if !method.flags.is_static() {
        let constructs = method.name(&class.pool) == "<init>" && class.super_class.is_some();
        arguments.push(if constructs { Type::UninitializedThis } else { Type::THIS });
    }
    let signature = types.signature(method.descriptor_index).map_err(|fault| fault.at(0))?;
    arguments.extend(types.parameters(&signature));
    let mut checker = Checker { types, class, code, result: signature.result };
    checker.check_handlers()?;

    let is_small = if by_inference {
        checker.infer(arguments)?;
        false
    } else {
        checker.check_variables(&structure)?;
        // Finding kinds takes a pass like this one for each slot at most, since a slot's kind changes only once.
        let steps = checker.check_stack_map(&structure, arguments)?;
        STEPS.check(steps.saturating_mul(2 + usize::from(code.max_locals) + usize::from(code.max_stack))).is_ok()
    };
    if !is_small {
        let receiver = (!method.flags.is_static()).then_some(sunda_classfile::Kind::Reference);
        let parameters = descriptor::parameters(method.descriptor(&class.pool)).map(descriptor::kind);
        FrameShapes::compute(code, &class.pool, receiver.into_iter().chain(parameters))?;
    }
    Ok(())
}

impl Checker<'_, '_, '_> {
    /// The frame in which only these first locals are set.
    fn frame_of(&self, mut locals: Vec<Type>) -> Frame<Type> {
        let is_early = locals.contains(&Type::UninitializedThis);
        locals.resize(self.code.max_locals.into(), Type::Top);
        locals.push(if is_early { THIS_MAY_BE_UNINITIALIZED } else { THIS_IS_INITIALIZED });
        Frame { locals, stack: Vec::new() }
    }

    fn check_handlers(&mut self) -> Result<(), BytecodeError> {
        for (position, handler) in self.code.handlers.iter().enumerate() {
            let checked = self.caught(position as u16).and_then(|caught| self.types.require(caught, Type::THROWABLE));
            checked.map_err(|fault| fault.at(handler.handler))?;
        }
        Ok(())
    }

    fn check_variables(&self, structure: &CodeStructure) -> Result<(), BytecodeError> {
        let tables = self.code.attributes.iter(&self.class.pool).filter(|&(name, _)| name == "LocalVariableTable");
        for entry in tables.flat_map(|(_, table)| table.get(2..).unwrap_or_default().as_chunks::<10>().0) {
            let mut entry = Cursor::new(entry, "LocalVariableTable");
            let [start, length] = [(); 2].map(|()| u32::from(entry.u16().unwrap_or_default()));
            let is_bound = |bci: u32| structure.is_instruction(bci) || bci as usize == self.code.bytes.len();
            if !is_bound(start) || !is_bound(start + length) {
                return Err(Fault::malformed("a variable's range starts or ends within an instruction").at(start));
            }
        }
        Ok(())
    }

    fn infer(&mut self, arguments: Vec<Type>) -> Result<(), BytecodeError> {
        let mut stream = BytecodeStream::new(&self.code.bytes);
        while let Some(instruction) = stream.next() {
            operands::check(self.class, &stream, instruction).map_err(|fault| fault.at(stream.bci()))?;
        }
        let entry = self.frame_of(arguments);
        let flow = Flow::solve(self.code, self, entry)?;
        let mut returns: Vec<_> = flow.returns.iter().map(|(&bci, &subroutine)| (subroutine, bci)).collect();
        returns.sort_unstable();
        match returns.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(Fault::Subroutine("a subroutine has more than one ret").at(pair[1].1)),
            None => Ok(()),
        }
    }
}
