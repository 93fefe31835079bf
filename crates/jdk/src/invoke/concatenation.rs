//! String concatenation, as the `StringBuilder` calls that `javac` once wrote for it.

use sunda_bytecode::Opcode;
use sunda_bytecode::writer::{ClassWriter, parameters};
use sunda_classfile::{Constant, Kind, Signature, descriptor};
use sunda_meta::MethodId;
use sunda_runtime::{Env, Result};

use super::Site;
use super::hidden::{ENTRY, Owner, define_hidden, erased};

const BUILDER: &str = "java/lang/StringBuilder";
const STRING: &str = "Ljava/lang/String;";

// What stands in a recipe for the next argument and for the next constant.
const ARGUMENT: u16 = 1;
const CONSTANT: u16 = 2;

/// The most that the library's own factory accepts.
const MAX_SLOTS: usize = 200;

/// The operand slots that building a string needs.
pub const STACK: usize = 3;

/// The instructions that build a string.
pub trait Concatenation {
    fn begin_string(&mut self, capacity: usize);
    /// Appends the value on the stack, whose descriptor is `value`.
    fn append(&mut self, value: &str);
    fn append_text(&mut self, text: &[u16]);
    fn return_string(&mut self);
}

impl Concatenation for ClassWriter {
    fn begin_string(&mut self, capacity: usize) {
        self.with_class(Opcode::New, BUILDER);
        self.plain(Opcode::Dup);
        self.with_operand(Opcode::Sipush, capacity.min(1024) as u16);
        self.member(Opcode::Invokespecial, BUILDER, "<init>", "(I)V");
    }

    fn append(&mut self, value: &str) {
        let parameter = match descriptor::kind(value) {
            Kind::Byte | Kind::Short => "I",
            Kind::Reference if value != STRING => "Ljava/lang/Object;",
            _ => value,
        };
        self.member(Opcode::Invokevirtual, BUILDER, "append", &format!("({parameter})L{BUILDER};"));
    }

    fn append_text(&mut self, text: &[u16]) {
        if !text.is_empty() {
            self.string(text);
            self.append(STRING);
        }
    }

    fn return_string(&mut self) {
        self.member(Opcode::Invokevirtual, BUILDER, "toString", &format!("(){STRING}"));
        self.leave(Kind::Reference);
    }
}

pub(super) fn link(env: &Env, site: Site<'_>) -> Option<Result<MethodId>> {
    let signature = Signature::parse(site.descriptor).ok().filter(|it| it.parameter_slots() <= MAX_SLOTS)?;
    let text = |position| match site.argument(position)? {
        Constant::String(_) => site.file.pool.string(site.arguments[position]).ok(),
        _ => None,
    };
    let recipe =
        text(0).filter(|_| descriptor::result(site.descriptor) == STRING && site.arguments.len() <= MAX_SLOTS)?;
    let (mut arguments, mut constants) = (parameters(site.descriptor, 0), 1..site.arguments.len());
    let mut class = ClassWriter::new("java/lang/invoke/LambdaForm$Concatenation");
    class.begin_string(recipe.len() + 12 * signature.parameters.len());
    for piece in recipe.split_inclusive(|unit| matches!(*unit, ARGUMENT | CONSTANT)) {
        match piece {
            [literal @ .., ARGUMENT] => {
                let (argument, slot) = arguments.next()?;
                class.append_text(literal);
                class.load(descriptor::kind(argument), slot);
                class.append(argument);
            }
            [literal @ .., CONSTANT] => {
                class.append_text(literal);
                class.append_text(&text(constants.next()?)?);
            }
            literal => class.append_text(literal),
        }
    }
    class.return_string();
    class.method(ENTRY, "concatenate", &erased(signature.parameters, Kind::Reference), STACK);
    (arguments.next().is_none() && constants.is_empty())
        .then(|| define_hidden(env, class, Owner::Site(site.caller), true))
}
