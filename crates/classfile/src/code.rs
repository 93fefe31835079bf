//! The body of a method: its `Code` attribute (JVMS 4.7.3) and the debugging tables within it.
//!
//! The instructions are left as bytes. Handler ranges are known to lie within them.

use classfile_parser::attribute_info::code_attribute_parser;

use crate::error::malformed;
use crate::{Attributes, ConstantPool, Cursor, Result};

/// A method's body.
#[derive(Clone, Debug, Default)]
pub struct Code {
    pub max_stack: u16,
    pub max_locals: u16,
    pub bytes: Vec<u8>,
    /// In the order in which they are tried.
    pub handlers: Vec<ExceptionHandler>,
    pub attributes: Attributes,
    /// Pairs of a first bytecode index and a line, sorted by the former.
    lines: Vec<(u16, u16)>,
}

/// An entry of the exception table. It covers the bytecode indices `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExceptionHandler {
    pub start: u32,
    pub end: u32,
    pub handler: u32,
    /// The index of a class constant; `None` catches everything.
    pub catch_type: Option<u16>,
}

impl ExceptionHandler {
    pub fn covers(&self, bci: u32) -> bool {
        (self.start..self.end).contains(&bci)
    }
}

/// An entry of `LocalVariableTable`: `slot` holds this variable at the bytecode indices `start..end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LocalVariable<'a> {
    pub start: u32,
    pub end: u32,
    pub name: &'a str,
    pub descriptor: &'a str,
    pub slot: u16,
}

impl<'a> LocalVariable<'a> {
    pub(crate) fn read(input: &mut Cursor<'_>, pool: &'a ConstantPool) -> Result<Self> {
        let start = u32::from(input.u16()?);
        Ok(LocalVariable {
            start,
            end: start + u32::from(input.u16()?),
            name: pool.utf8(input.u16()?)?,
            descriptor: pool.utf8(input.u16()?)?,
            slot: input.u16()?,
        })
    }
}

impl Code {
    /// A body that comes from no class file.
    pub fn new(max_stack: u16, max_locals: u16, bytes: Vec<u8>, handlers: Vec<ExceptionHandler>) -> Code {
        Code { max_stack, max_locals, bytes, handlers, ..Code::default() }
    }

    pub(crate) fn read(input: &mut Cursor<'_>, pool: &ConstantPool) -> Result<Code> {
        let info = input.parse(code_attribute_parser)?;
        let length = info.code_length;
        if !(1..=0xffff).contains(&length) {
            return Err(malformed!("the code is {length} bytes long, not 1 to 65535"));
        }
        let handlers = info.exception_table.iter().map(|entry| {
            let (start, end, handler) = (entry.start_pc.into(), entry.end_pc.into(), entry.handler_pc.into());
            if start >= end || end > length || handler >= length {
                return Err(malformed!("the exception handler {handler} for {start}..{end} does not fit the code"));
            }
            let catch_type = Some(entry.catch_type).filter(|&index| index != 0);
            catch_type.map(|index| pool.class_name(index)).transpose()?;
            Ok(ExceptionHandler { start, end, handler, catch_type })
        });
        let handlers = handlers.collect::<Result<_>>()?;
        let attributes = Attributes::new(info.attributes);
        let mut lines = Vec::new();
        for (_, bytes) in attributes.iter(pool).filter(|&(name, _)| name == "LineNumberTable") {
            let mut table = Cursor::new(bytes, "LineNumberTable");
            lines.append(&mut table.list(|entry| Ok((entry.u16()?, entry.u16()?)))?);
            table.finish()?;
        }
        lines.sort_by_key(|&(bci, _)| bci);
        if let Some((bci, _)) = lines.last().filter(|&&(bci, _)| u32::from(bci) >= length) {
            return Err(malformed!("LineNumberTable has a line at {bci}, past the end of the code"));
        }
        Ok(Code {
            max_stack: info.max_stack,
            max_locals: info.max_locals,
            bytes: info.code,
            handlers,
            attributes,
            lines,
        })
    }

    /// The source line of the instruction at `bci`, as a stack trace shows it.
    pub fn line_at(&self, bci: u32) -> Option<u32> {
        // Of several entries for one index, `java` takes the first on an exact match and otherwise the last.
        let position = self.lines.partition_point(|&(start, _)| u32::from(start) < bci);
        let exact = self.lines.get(position).filter(|&&(start, _)| u32::from(start) == bci);
        exact.or(self.lines[..position].last()).map(|&(_, line)| line.into())
    }

    /// The named local variables, if the class was compiled with `-g`.
    pub fn local_variables<'a>(&'a self, pool: &'a ConstantPool) -> impl Iterator<Item = LocalVariable<'a>> {
        self.attributes.iter(pool).filter(|&(name, _)| name == "LocalVariableTable").flat_map(|(_, bytes)| {
            Cursor::new(bytes, "LocalVariableTable").list(|entry| LocalVariable::read(entry, pool)).unwrap_or_default()
        })
    }

    /// The name of the variable that `slot` holds at `bci`.
    pub fn local_name<'a>(&'a self, pool: &'a ConstantPool, slot: u16, bci: u32) -> Option<&'a str> {
        let mut variables = self.local_variables(pool);
        variables.find(|each| each.slot == slot && (each.start..each.end).contains(&bci)).map(|each| each.name)
    }

    /// The undecoded `StackMapTable`.
    pub fn stack_map(&self, pool: &ConstantPool) -> Option<&[u8]> {
        self.attributes.get(pool, "StackMapTable")
    }
}
