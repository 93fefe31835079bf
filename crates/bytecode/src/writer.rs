//! Writes class files: the hidden classes that call sites link to, and the classes of tests.
//!
//! It computes no stack maps and verifies nothing.

mod pool;

use sunda_classfile::{AccessFlags, ExceptionHandler, Kind, descriptor};

use crate::{Literal, Opcode};
use pool::{PoolWriter, Tag};

/// A class under construction. A method's instructions are written first, and [`method`](Self::method) ends it.
pub struct ClassWriter {
    pub name: String,
    pub superclass: String,
    pub flags: AccessFlags,
    pub major_version: u16,
    /// The instructions of the method that is being written.
    pub code: Vec<u8>,
    pool: PoolWriter,
    interfaces: Vec<u16>,
    fields: Members,
    methods: Members,
}

#[derive(Default)]
struct Members {
    count: u16,
    bytes: Vec<u8>,
}

/// What a `Code` attribute holds besides the instructions.
#[derive(Clone, Copy, Default)]
pub struct CodeMetadata<'a> {
    pub max_stack: u16,
    pub max_locals: u16,
    pub handlers: &'a [ExceptionHandler],
}

fn write_words(bytes: &mut Vec<u8>, words: &[u16]) {
    bytes.extend(words.iter().flat_map(|word| word.to_be_bytes()));
}

/// The opcode for `kind` in a family that has one each for `int`, `long`, `float`, `double`, references and `void`.
fn select_opcode(first: Opcode, kind: Kind) -> u8 {
    first as u8 + (kind.stack_kind() as u8 - Kind::Int as u8)
}

impl ClassWriter {
    /// A final, synthetic subclass of `Object`, with the version of Java 17.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            superclass: "java/lang/Object".into(),
            flags: AccessFlags::FINAL | AccessFlags::SUPER | AccessFlags::SYNTHETIC,
            major_version: 61,
            code: Vec::new(),
            pool: PoolWriter::new(),
            interfaces: Vec::new(),
            fields: Members::default(),
            methods: Members::default(),
        }
    }

    pub fn implement(&mut self, interface: &str) {
        let index = self.pool.add_class(interface);
        if !self.interfaces.contains(&index) {
            self.interfaces.push(index);
        }
    }

    pub fn field(&mut self, flags: AccessFlags, name: &str, descriptor: &str) {
        let header = [flags.bits(), self.pool.add_text(name), self.pool.add_text(descriptor), 0];
        write_words(&mut self.fields.bytes, &header);
        self.fields.count += 1;
    }

    /// Adds a method with the instructions written since the last, which use `max_stack` operand slots and no locals
    /// but the arguments.
    pub fn method(&mut self, flags: AccessFlags, name: &str, descriptor: &str, max_stack: usize) {
        let max_locals = descriptor::parameter_slots(descriptor) as u16 + u16::from(!flags.is_static());
        self.add_method(
            flags,
            name,
            descriptor,
            CodeMetadata { max_stack: max_stack as u16, max_locals, handlers: &[] },
        );
    }

    /// Adds a method with the instructions written since the last. Without any, it has no `Code` attribute.
    pub fn add_method(&mut self, flags: AccessFlags, name: &str, descriptor: &str, metadata: CodeMetadata<'_>) {
        let (pool, bytes, has_code) = (&mut self.pool, &mut self.methods.bytes, !self.code.is_empty());
        self.methods.count += 1;
        write_words(bytes, &[flags.bits(), pool.add_text(name), pool.add_text(descriptor), has_code.into()]);
        if has_code {
            write_words(bytes, &[pool.add_text("Code")]);
            bytes.extend(((12 + self.code.len() + 8 * metadata.handlers.len()) as u32).to_be_bytes());
            write_words(bytes, &[metadata.max_stack, metadata.max_locals]);
            bytes.extend((self.code.len() as u32).to_be_bytes());
            bytes.append(&mut self.code);
            write_words(bytes, &[metadata.handlers.len() as u16]);
            for &ExceptionHandler { start, end, handler, catch_type } in metadata.handlers {
                write_words(bytes, &[start as u16, end as u16, handler as u16, catch_type.unwrap_or(0)]);
            }
            write_words(bytes, &[0]);
        }
    }

    /// Returns the constant pool index of a class.
    pub fn add_class(&mut self, name: &str) -> u16 {
        self.pool.add_class(name)
    }

    /// Returns the constant pool index of a string.
    pub fn add_string(&mut self, units: impl IntoIterator<Item = u16>) -> u16 {
        let text = self.pool.add_utf16(units);
        self.pool.add(Tag::String, &[&text.to_be_bytes()])
    }

    /// Returns the constant pool index of a number. `null` has none.
    pub fn add_literal(&mut self, literal: Literal) -> Option<u16> {
        Some(match literal {
            Literal::Null => return None,
            Literal::Int(value) => self.pool.add(Tag::Integer, &[&value.to_be_bytes()]),
            Literal::Long(value) => self.pool.add(Tag::Long, &[&value.to_be_bytes()]),
            Literal::Float(value) => self.pool.add(Tag::Float, &[&value.to_be_bytes()]),
            Literal::Double(value) => self.pool.add(Tag::Double, &[&value.to_be_bytes()]),
        })
    }

    /// Whether the constant pool has outgrown its 16-bit indices, counting the entries that `finish` may add.
    pub fn has_overflowed(&self) -> bool {
        self.pool.count + 4 > u16::MAX.into()
    }

    pub fn plain(&mut self, opcode: Opcode) {
        self.code.push(opcode as u8);
    }

    pub fn with_operand(&mut self, opcode: Opcode, operand: u16) {
        self.plain(opcode);
        write_words(&mut self.code, &[operand]);
    }

    pub fn with_class(&mut self, opcode: Opcode, class: &str) {
        let class = self.pool.add_class(class);
        self.with_operand(opcode, class);
    }

    pub fn load(&mut self, kind: Kind, slot: usize) {
        self.code.extend([select_opcode(Opcode::Iload, kind), slot as u8]);
    }

    /// Pushes all parameters of a static method with the descriptor `method`.
    pub fn load_parameters(&mut self, method: &str) {
        parameters(method, 0).for_each(|(parameter, slot)| self.load(descriptor::kind(parameter), slot));
    }

    pub fn leave(&mut self, kind: Kind) {
        self.code.push(select_opcode(Opcode::Ireturn, kind));
    }

    pub fn string(&mut self, units: &[u16]) {
        let string = self.add_string(units.iter().copied());
        self.with_operand(Opcode::LdcW, string);
    }

    /// A field instruction or a call. Only `invokeinterface` takes `class` for an interface.
    pub fn member(&mut self, opcode: Opcode, class: &str, name: &str, descriptor: &str) {
        self.member_of(opcode, (class, opcode == Opcode::Invokeinterface), name, descriptor);
    }

    pub fn member_of(&mut self, opcode: Opcode, (class, is_interface): (&str, bool), name: &str, descriptor: &str) {
        let tag = match opcode {
            Opcode::Getstatic | Opcode::Putstatic | Opcode::Getfield | Opcode::Putfield => Tag::Field,
            _ if is_interface => Tag::InterfaceMethod,
            _ => Tag::Method,
        };
        let index = self.pool.add_member(tag, class, name, descriptor);
        self.with_operand(opcode, index);
        if opcode == Opcode::Invokeinterface {
            self.code.extend([descriptor::parameter_slots(descriptor) as u8 + 1, 0]);
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        let (class, superclass) = (self.pool.add_class(&self.name), self.pool.add_class(&self.superclass));
        let mut file = Vec::with_capacity(2 * self.pool.bytes.len());
        write_words(&mut file, &[0xcafe, 0xbabe, 0, self.major_version, self.pool.count as u16]);
        file.extend(self.pool.bytes);
        write_words(&mut file, &[self.flags.bits(), class, superclass, self.interfaces.len() as u16]);
        write_words(&mut file, &self.interfaces);
        for Members { count, bytes } in [self.fields, self.methods] {
            write_words(&mut file, &[count]);
            file.extend(bytes);
        }
        // The class has no attributes.
        write_words(&mut file, &[0]);
        file
    }
}

/// The descriptor and the local slot of each parameter in the descriptor `method`.
pub fn parameters(method: &str, first_slot: usize) -> impl Iterator<Item = (&str, usize)> {
    descriptor::parameters(method).scan(first_slot, |next, parameter| {
        let slot = *next;
        *next += descriptor::kind(parameter).slots();
        Some((parameter, slot))
    })
}

#[cfg(test)]
mod tests {
    use sunda_classfile::{ClassFile, Constant};

    use super::*;

    #[test]
    fn a_class_reads_back_with_each_constant_once() {
        let mut class = ClassWriter::new("Example");
        class.implement("java/lang/Runnable");
        class.field(AccessFlags::STATIC, "größe", "J");
        let long = class.add_literal(Literal::Long(7)).unwrap();
        class.with_operand(Opcode::Ldc2W, long);
        class.member(Opcode::Putstatic, "Example", "größe", "J");
        class.leave(Kind::Void);
        let catch_type = Some(class.add_class("java/lang/Error"));
        let handlers = &[ExceptionHandler { start: 0, end: 6, handler: 6, catch_type }];
        class.add_method(AccessFlags::PUBLIC, "run", "()V", CodeMetadata { max_stack: 2, max_locals: 1, handlers });
        assert_eq!(class.add_literal(Literal::Long(7)), Some(long));

        let file = ClassFile::parse(&class.finish()).unwrap();
        assert_eq!((file.name(), file.super_name()), ("Example", Some("java/lang/Object")));
        assert!(file.interface_names().eq(["java/lang/Runnable"]) && file.field("größe", "J").is_some());
        assert!(matches!(file.pool.get(long), Ok(Constant::Long(7))));
        assert_eq!(file.pool.iter().filter(|(_, constant)| matches!(constant, Constant::Utf8("größe"))).count(), 1);
        let code = file.method("run", "()V").unwrap().code(&file.pool).unwrap().unwrap();
        assert_eq!((code.bytes.len(), code.max_stack, code.handlers[0].catch_type), (7, 2, catch_type));
    }
}
