//! Class files from text, for bytecode that `javac` never writes. `docs/checking.md` describes the syntax.
//!
//! Classes have version 49, which allows subroutines and needs no stack maps. Nothing is verified here.

mod code;

use anyhow::{Context, Result, ensure};
use sunda_bytecode::writer::ClassWriter;
use sunda_classfile::AccessFlags;

use self::code::Method;

pub const EXTENSION: &str = "jasm";

const VERSION: u16 = 49;

struct Class<'a> {
    writer: ClassWriter,
    /// The method whose instructions are being read.
    method: Option<Method<'a>>,
}

/// The name and bytes of each class in the text.
pub fn assemble(text: &str) -> Result<Vec<(String, Vec<u8>)>> {
    let mut classes = Vec::new();
    for (index, line) in text.lines().enumerate() {
        let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with("//")).collect();
        if let ([".method", ..], Some(class)) = (&words[..], classes.last_mut()) {
            Class::end_method(class)?;
        }
        add_line(&mut classes, &words).with_context(|| format!("line {}: {}", index + 1, line.trim()))?;
    }
    classes.into_iter().map(Class::finish).collect()
}

fn add_line<'a>(classes: &mut Vec<Class<'a>>, words: &[&'a str]) -> Result<()> {
    match *words {
        [] => return Ok(()),
        [".class", name, ref flags @ ..] => {
            let mut writer = ClassWriter::new(name);
            (writer.flags, writer.major_version) = (parse_flags(flags)?, VERSION);
            classes.push(Class { writer, method: None });
            return Ok(());
        }
        _ => {}
    }
    let Class { writer, method } = classes.last_mut().context("no .class comes before this line")?;
    match *words {
        [".extends", name] => writer.superclass = name.into(),
        [".implements", name] => writer.implement(name),
        [".field", name, descriptor, ref flags @ ..] => writer.field(parse_flags(flags)?, name, descriptor),
        [".method", name, descriptor, ref flags @ ..] => {
            *method = Some(Method::new(parse_flags(flags)?, name, descriptor));
        }
        _ => method.as_mut().context("no .method comes before this line")?.add(words, writer)?,
    }
    Ok(())
}

fn parse_flags(words: &[&str]) -> Result<AccessFlags> {
    let parse = |word: &&str| {
        AccessFlags::from_name(&word.to_uppercase()).with_context(|| format!("`{word}` is no access flag"))
    };
    words.iter().map(parse).collect()
}

impl Class<'_> {
    fn end_method(&mut self) -> Result<()> {
        let Some(method) = self.method.take() else { return Ok(()) };
        let name = method.name;
        method.finish(&mut self.writer).with_context(|| format!("in {name}"))
    }

    fn finish(mut self) -> Result<(String, Vec<u8>)> {
        self.end_method()?;
        ensure!(!self.writer.has_overflowed(), "too many constants");
        Ok((self.writer.name.clone(), self.writer.finish()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_name_their_cause() {
        let complaint = |code| format!("{:#}", assemble(&format!(".class A\n.method f ()V\n{code}")).unwrap_err());
        assert_eq!(complaint("jump x"), "line 3: jump x: no such opcode");
        assert_eq!(complaint("goto x"), "in f: no label x");
        assert_eq!(complaint("iadd 1"), "line 3: iadd 1: wrong operands");
    }
}
