//! The attributes that a JVM must understand (JVMS 4.7). Annotations are left to reflection.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{flags, names};
use crate::descriptor;
use crate::error::require;
use crate::{AccessFlags, Attributes, ClassFile, Code, Cursor, Field, FormatError, LocalVariable, Method, Result};

/// Attributes that a table may hold only once, each with the version from which it is known.
type Singles = &'static [(&'static str, u16)];

const OF_DECLARATIONS: Singles = &[
    ("RuntimeVisibleAnnotations", 49),
    ("RuntimeInvisibleAnnotations", 49),
    ("RuntimeVisibleTypeAnnotations", 49),
    ("RuntimeInvisibleTypeAnnotations", 49),
    ("Signature", 49),
];
const OF_METHODS: Singles = &[
    ("Code", 45),
    ("MethodParameters", 45),
    ("AnnotationDefault", 49),
    ("RuntimeVisibleParameterAnnotations", 49),
    ("RuntimeInvisibleParameterAnnotations", 49),
];
const OF_CLASSES: Singles = &[
    ("SourceFile", 45),
    ("SourceDebugExtension", 45),
    ("InnerClasses", 45),
    ("EnclosingMethod", 49),
    ("BootstrapMethods", 51),
    ("NestHost", 55),
    ("NestMembers", 55),
    ("Record", 60),
    ("PermittedSubclasses", 61),
];

fn check_table(attributes: &Attributes, singles: &[Singles], class: &ClassFile) -> Result<()> {
    let mut seen = SmallVec::<&str, 8>::new();
    for (name_index, _) in attributes.entries() {
        let name = class.pool.utf8(name_index)?;
        if singles.iter().copied().flatten().any(|&(single, since)| single == name && class.version.major >= since) {
            require!(!seen.contains(&name), "there are two {name} attributes");
            seen.push(name);
        }
    }
    Ok(())
}

fn check_signature(attributes: &Attributes, class: &ClassFile) -> Result<()> {
    if class.version.major >= 49 { attributes.generic_signature(&class.pool).map(drop) } else { Ok(()) }
}

fn check_declaration(attributes: &Attributes, singles: Singles, class: &ClassFile) -> Result<()> {
    check_table(attributes, &[singles, OF_DECLARATIONS], class)?;
    for (name, bytes) in attributes.iter(&class.pool) {
        require!(bytes.is_empty() || !matches!(name, "Synthetic" | "Deprecated"), "the {name} attribute is not empty");
    }
    check_signature(attributes, class)
}

pub(super) fn check_field(field: &Field, class: &ClassFile) -> Result<()> {
    check_declaration(&field.attributes, if field.flags.is_static() { &[("ConstantValue", 45)] } else { &[] }, class)
}

pub(super) fn check_method(method: &Method, class: &ClassFile) -> Result<()> {
    check_declaration(&method.attributes, OF_METHODS, class)?;
    method.exceptions(&class.pool)?;
    // Only the length matters here: a bad name is left for reflection to report.
    match method.attributes.get(&class.pool, "MethodParameters") {
        Some(bytes) if bytes.first().is_some_and(|&count| bytes.len() == 1 + 4 * usize::from(count)) => Ok(()),
        _ => method.parameters(&class.pool).map(drop),
    }
}

pub(super) fn check_code(code: &Code, class: &ClassFile) -> Result<()> {
    check_table(&code.attributes, &[&[("StackMapTable", 50)]], class)?;
    let (variables, generic) = (variables(code, class, false)?, variables(code, class, true)?);
    let key = |variable: &LocalVariable<'_>, name_index| (variable.start, variable.end, variable.slot, name_index);
    let mut declared = FxHashSet::default();
    for (variable, name_index) in &variables {
        names::check_field(variable.name, variable.descriptor, class.version)?;
        let end = usize::from(variable.slot) + descriptor::kind(variable.descriptor).slots();
        require!(end <= code.max_locals.into(), "the variable {} is not among the locals", variable.name);
        let is_new = declared.insert(key(variable, *name_index));
        require!(is_new || class.version.major < 49, "the variable {} is listed twice", variable.name);
    }
    for (variable, name_index) in &generic {
        let is_declared = variables.is_empty() || declared.remove(&key(variable, *name_index));
        require!(is_declared, "the generic type of {} belongs to no variable, or is its second", variable.name);
    }
    Ok(())
}

/// The entries of the tables of variables, or of their generic types, each with the index of its name.
fn variables<'a>(code: &'a Code, class: &'a ClassFile, generic: bool) -> Result<Vec<(LocalVariable<'a>, u16)>> {
    let (table, since) = if generic { ("LocalVariableTypeTable", 49) } else { ("LocalVariableTable", 45) };
    let mut variables = Vec::new();
    for (_, bytes) in code.attributes.iter(&class.pool).filter(|each| each.0 == table && class.version.major >= since) {
        let mut input = Cursor::new(bytes, table);
        variables.append(&mut input.list(|entry| {
            let mut ahead = entry.clone();
            let name_index = ahead.take(4).and_then(|_| ahead.u16())?;
            let variable = LocalVariable::read(entry, &class.pool)?;
            let length = code.bytes.len() as u32;
            let fits = variable.start < length && variable.end <= length && variable.slot < code.max_locals;
            require!(fits, "{table} has the variable {} outside the code or the locals", variable.name);
            names::check_field_name(variable.name)?;
            Ok((variable, name_index))
        })?);
        input.finish()?;
    }
    Ok(variables)
}

pub(super) fn check_class(class: &ClassFile) -> Result<()> {
    check_declaration(&class.attributes, OF_CLASSES, class)?;
    class.source_file()?;
    class.enclosing_method()?;
    check_inner_classes(class)?;
    for bootstrap in class.bootstrap_methods()? {
        class.pool.method_handle(bootstrap.method_handle)?;
        bootstrap.arguments.iter().try_for_each(|&index| class.pool.loadable_kind(index).map(drop))?;
    }
    class.nest_members()?;
    let is_host = class.attributes.get(&class.pool, "NestMembers").is_some();
    require!(class.nest_host()?.is_none() || !is_host, "the class both hosts a nest and names a host");
    require!(class.permitted_subclasses()?.is_none() || !class.flags.is_final(), "a final class cannot be sealed");
    for component in class.record_components()?.unwrap_or_default() {
        names::check_field(component.name, component.descriptor, class.version)?;
        check_table(&component.attributes, &[OF_DECLARATIONS], class)?;
        check_signature(&component.attributes, class)?;
    }
    Ok(())
}

fn check_inner_classes(class: &ClassFile) -> Result<()> {
    let mut seen = FxHashSet::default();
    // Entries are compared by their constants' indices, so two constants for one name count as different classes.
    let table = class.attributes.get(&class.pool, "InnerClasses").and_then(|table| table.get(2..)).unwrap_or_default();
    for (entry, indices) in class.inner_classes()?.into_iter().zip(table.as_chunks::<8>().0) {
        let name = entry.inner;
        let is_possible = indices[..2] != indices[2..4] && entry.outer.is_none_or(|outer| !outer.starts_with('['));
        require!(is_possible, "the inner class {name} has an impossible outer class");
        if class.version.major >= 53 && entry.flags.contains(AccessFlags::MODULE) {
            return Err(FormatError::Module);
        }
        flags::check_class(entry.flags, class.version)?;
        let is_new = seen.insert(indices);
        require!(is_new || class.version.major < 49, "the inner class {name} is listed twice");
    }
    Ok(())
}
