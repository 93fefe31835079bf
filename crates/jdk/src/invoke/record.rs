//! The `toString`, `hashCode` and `equals` of records, as plain bytecode.

use sunda_bytecode::Opcode;
use sunda_bytecode::writer::ClassWriter;
use sunda_classfile::{Constant, Kind, MemberRef, ReferenceKind, descriptor};
use sunda_meta::MethodId;
use sunda_runtime::{Env, Result};

use super::concatenation::Concatenation;
use super::hidden::{ENTRY, Owner, define_hidden};
use super::{Site, concatenation};
use crate::support::boxes::box_class;

const OBJECTS: &str = "java/util/Objects";

pub(super) fn link(env: &Env, site: Site<'_>) -> Option<Result<MethodId>> {
    let record = site.file.name();
    let (Constant::Class(subject), Constant::String(names)) = (site.argument(0)?, site.argument(1)?) else {
        return None;
    };
    let getter = |position| match site.argument(position)? {
        Constant::MethodHandle(it) if it.kind == ReferenceKind::GetField && it.member.class == record => {
            Some(it.member)
        }
        _ => None,
    };
    let fields: Vec<_> = (2..site.arguments.len()).map(getter).collect::<Option<_>>()?;
    let is_plain = subject == record && fields.len() < 256 && !env.runtime().class(site.caller).is_hidden;
    if !is_plain || !names.split_terminator(';').eq(fields.iter().map(|field| field.name)) {
        return None;
    }
    let mut class = ClassWriter::new(format!("{record}$$Record"));
    match (site.name, site.descriptor.strip_prefix(&format!("(L{record};"))?) {
        ("toString", ")Ljava/lang/String;") => to_string(&mut class, simple_name(site)?, &fields),
        ("hashCode", ")I") => hash_code(&mut class, &fields),
        ("equals", "Ljava/lang/Object;)Z") => equals(&mut class, record, &fields),
        _ => return None,
    }
    class.method(ENTRY, site.name, site.descriptor, concatenation::STACK + 1);
    Some(define_hidden(env, class, Owner::Nestmate(site.caller), true))
}

fn simple_name(site: Site<'_>) -> Option<&str> {
    match site.file.inner_classes().ok()?.into_iter().find(|entry| entry.inner == site.file.name()) {
        Some(entry) => entry.simple_name,
        None => site.file.name().rsplit('/').next(),
    }
}

fn read(class: &mut ClassWriter, slot: usize, field: &MemberRef<'_>) {
    class.load(Kind::Reference, slot);
    if slot > 0 {
        class.with_class(Opcode::Checkcast, field.class);
    }
    class.member(Opcode::Getfield, field.class, field.name, field.descriptor);
}

fn to_string(class: &mut ClassWriter, name: &str, fields: &[MemberRef<'_>]) {
    let text = |class: &mut ClassWriter, text: &str| class.append_text(&text.encode_utf16().collect::<Vec<_>>());
    class.begin_string(name.len() + 16 * fields.len());
    text(class, &format!("{name}["));
    for (position, field) in fields.iter().enumerate() {
        text(class, &format!("{}{}=", if position > 0 { ", " } else { "" }, field.name));
        read(class, 0, field);
        class.append(field.descriptor);
    }
    text(class, "]");
    class.return_string();
}

fn hash_code(class: &mut ClassWriter, fields: &[MemberRef<'_>]) {
    class.plain(Opcode::Iconst0);
    for field in fields {
        class.with_operand(Opcode::Sipush, 31);
        class.plain(Opcode::Imul);
        read(class, 0, field);
        match (descriptor::kind(field.descriptor), box_class(descriptor::kind(field.descriptor))) {
            (Kind::Byte | Kind::Char | Kind::Short | Kind::Int, _) => {}
            (_, Some(wrapper)) => {
                class.member(Opcode::Invokestatic, wrapper, "hashCode", &format!("({})I", field.descriptor))
            }
            (_, None) => class.member(Opcode::Invokestatic, OBJECTS, "hashCode", "(Ljava/lang/Object;)I"),
        }
        class.plain(Opcode::Iadd);
    }
    class.leave(Kind::Int);
}

fn equals(class: &mut ClassWriter, record: &str, fields: &[MemberRef<'_>]) {
    // Returns false, unless the branch jumps over that.
    let require = |class: &mut ClassWriter, branch| {
        class.with_operand(branch, 5);
        class.plain(Opcode::Iconst0);
        class.leave(Kind::Int);
    };
    class.load(Kind::Reference, 1);
    class.with_class(Opcode::Instanceof, record);
    require(class, Opcode::Ifne);
    // The library's own `equals` starts with the last component.
    for field in fields.iter().rev() {
        read(class, 0, field);
        read(class, 1, field);
        let kind = descriptor::kind(field.descriptor);
        match box_class(kind) {
            _ if kind.stack_kind() == Kind::Int => class.plain(Opcode::Ixor),
            _ if kind == Kind::Long => class.plain(Opcode::Lcmp),
            Some(wrapper) => {
                class.member(Opcode::Invokestatic, wrapper, "compare", &format!("({0}{0})I", field.descriptor))
            }
            None => class.member(Opcode::Invokestatic, OBJECTS, "equals", "(Ljava/lang/Object;Ljava/lang/Object;)Z"),
        }
        require(class, if kind == Kind::Reference { Opcode::Ifne } else { Opcode::Ifeq });
    }
    class.plain(Opcode::Iconst1);
    class.leave(Kind::Int);
}
