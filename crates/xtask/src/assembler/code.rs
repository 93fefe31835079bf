//! The text of one method: instructions, labels and handlers.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use sunda_bytecode::Literal;
use sunda_bytecode::Opcode::{self, *};
use sunda_bytecode::writer::{ClassWriter, CodeMetadata};
use sunda_classfile::{AccessFlags, ExceptionHandler, Signature};

const MAX_STACK: u16 = 64;
/// The operands of `newarray`, from 4 on.
const ELEMENTS: [&str; 8] = ["boolean", "char", "float", "double", "byte", "short", "int", "long"];

#[derive(Default)]
pub struct Method<'a> {
    pub name: &'a str,
    flags: AccessFlags,
    descriptor: &'a str,
    locals: u16,
    labels: HashMap<&'a str, usize>,
    jumps: Vec<Jump<'a>>,
    /// The labels of start, end and handler, and the class caught.
    handlers: Vec<([&'a str; 3], Option<u16>)>,
}

struct Jump<'a> {
    instruction: usize,
    operand: std::ops::Range<usize>,
    label: &'a str,
}

impl<'a> Method<'a> {
    pub fn new(flags: AccessFlags, name: &'a str, descriptor: &'a str) -> Self {
        Self { flags, name, descriptor, ..Self::default() }
    }

    pub fn add(&mut self, words: &[&'a str], class: &mut ClassWriter) -> Result<()> {
        match *words {
            [".catch", start, end, handler, caught] => {
                self.handlers.push(([start, end, handler], (caught != "any").then(|| class.add_class(caught))));
            }
            [label] if let Some(label) = label.strip_suffix(':') => {
                ensure!(self.labels.insert(label, class.code.len()).is_none(), "the label is already defined");
            }
            ["wide", mnemonic, ref operands @ ..] => {
                self.local_access(opcode(mnemonic)?, operands, true, &mut class.code)?
            }
            [mnemonic, ref operands @ ..] => self.instruction(opcode(mnemonic)?, operands, class)?,
            [] => {}
        }
        Ok(())
    }

    fn instruction(&mut self, opcode: Opcode, operands: &[&'a str], class: &mut ClassWriter) -> Result<()> {
        if (Iload..=Aload).contains(&opcode) || (Istore..=Astore).contains(&opcode) || matches!(opcode, Iinc | Ret) {
            return self.local_access(opcode, operands, false, &mut class.code);
        }
        let start = class.code.len();
        match (opcode, operands) {
            (_, []) if opcode.length() == Some(1) => class.plain(opcode),
            (Bipush, [value]) => class.code.extend([opcode as u8, value.parse::<i8>()? as u8]),
            (Sipush, [value]) => class.with_operand(opcode, value.parse::<i16>()? as u16),
            (Ldc, [kind, value]) => {
                let index = add_constant(class, kind, value)?.try_into().context("use ldc_w")?;
                class.code.extend([opcode as u8, index]);
            }
            (LdcW | Ldc2W, [kind, value]) => {
                let index = add_constant(class, kind, value)?;
                class.with_operand(opcode, index);
            }
            (New | Anewarray | Checkcast | Instanceof, [name]) => class.with_class(opcode, name),
            (Multianewarray, [name, dimensions]) => {
                class.with_class(opcode, name);
                class.code.push(dimensions.parse()?);
            }
            (Newarray, [element]) => {
                let index = ELEMENTS.iter().position(|name| name == element).context("no such primitive type")?;
                class.code.extend([opcode as u8, 4 + index as u8]);
            }
            (_, [holder, name, descriptor]) if (Getstatic..=Invokeinterface).contains(&opcode) => {
                class.member(opcode, holder, name, descriptor);
            }
            (GotoW | JsrW, [label]) => {
                class.plain(opcode);
                self.jump(start, 4, label, &mut class.code);
            }
            (_, [label]) if (Ifeq..=Jsr).contains(&opcode) || matches!(opcode, Ifnull | Ifnonnull) => {
                class.plain(opcode);
                self.jump(start, 2, label, &mut class.code);
            }
            (Tableswitch | Lookupswitch, [default, cases @ ..]) => {
                self.switch(opcode, default, cases, &mut class.code)?
            }
            _ => bail!("wrong operands"),
        }
        Ok(())
    }

    fn local_access(&mut self, opcode: Opcode, operands: &[&str], wide: bool, code: &mut Vec<u8>) -> Result<()> {
        let (slot, step): (u16, Option<i16>) = match operands {
            [slot, step] if opcode == Iinc => (slot.parse()?, Some(step.parse()?)),
            [slot] if opcode != Iinc => (slot.parse()?, None),
            _ => bail!("wrong operands"),
        };
        self.locals = self.locals.max(slot.saturating_add(2));
        if wide || slot > 255 || step.is_some_and(|step| i8::try_from(step).is_err()) {
            code.extend([Wide as u8, opcode as u8].into_iter().chain(slot.to_be_bytes()));
            code.extend(step.iter().flat_map(|step| step.to_be_bytes()));
        } else {
            code.extend([opcode as u8, slot as u8].into_iter().chain(step.map(|step| step as u8)));
        }
        Ok(())
    }

    /// Cases have the form `KEY:LABEL`, in rising order; those of a table leave no gap.
    fn switch(&mut self, opcode: Opcode, default: &'a str, cases: &[&'a str], code: &mut Vec<u8>) -> Result<()> {
        let case = |case: &&'a str| {
            let (key, label) = case.split_once(':').context("a case has the form KEY:LABEL")?;
            Ok((key.parse::<i32>()?.to_be_bytes(), label))
        };
        let (cases, start) = (cases.iter().map(case).collect::<Result<Vec<_>>>()?, code.len());
        code.push(opcode as u8);
        code.resize(code.len().next_multiple_of(4), 0);
        self.jump(start, 4, default, code);
        if opcode == Tableswitch {
            code.extend([cases.first().context("a table needs a case")?.0, cases[cases.len() - 1].0].as_flattened());
        } else {
            code.extend((cases.len() as u32).to_be_bytes());
        }
        for (key, label) in cases {
            if opcode == Lookupswitch {
                code.extend(key);
            }
            self.jump(start, 4, label, code);
        }
        Ok(())
    }

    fn jump(&mut self, instruction: usize, width: usize, label: &'a str, code: &mut Vec<u8>) {
        self.jumps.push(Jump { instruction, operand: code.len()..code.len() + width, label });
        code.resize(code.len() + width, 0);
    }

    /// Resolves the labels, and adds the method to `class`.
    pub fn finish(self, class: &mut ClassWriter) -> Result<()> {
        let find = |label| self.labels.get(label).map(|&bci| bci as u32).with_context(|| format!("no label {label}"));
        for Jump { instruction, operand, label } in self.jumps {
            let offset = find(label)? as i32 - instruction as i32;
            ensure!(operand.len() == 4 || i16::try_from(offset).is_ok(), "{label} is too far away");
            let bytes = &offset.to_be_bytes()[4 - operand.len()..];
            class.code[operand].copy_from_slice(bytes);
        }
        let resolve = |&([start, end, handler], catch_type): &([_; 3], _)| {
            Ok(ExceptionHandler { start: find(start)?, end: find(end)?, handler: find(handler)?, catch_type })
        };
        let handlers = &self.handlers.iter().map(resolve).collect::<Result<Vec<_>>>()?;
        // Five slots serve the instructions that hold a slot in their name.
        let max_locals = self.locals.max(5).max(Signature::parse(self.descriptor)?.parameter_slots() as u16 + 1);
        class.add_method(
            self.flags,
            self.name,
            self.descriptor,
            CodeMetadata { max_stack: MAX_STACK, max_locals, handlers },
        );
        Ok(())
    }
}

/// Returns the constant pool index of `value`.
fn add_constant(class: &mut ClassWriter, kind: &str, value: &str) -> Result<u16> {
    let literal = match kind {
        "int" => Literal::Int(value.parse()?),
        "long" => Literal::Long(value.parse()?),
        "float" => Literal::Float(value.parse()?),
        "double" => Literal::Double(value.parse()?),
        "class" => return Ok(class.add_class(value)),
        "string" => return Ok(class.add_string(value.encode_utf16())),
        _ => bail!("`{kind}` is no kind of constant"),
    };
    Ok(class.add_literal(literal).expect("a number has an entry"))
}

fn opcode(mnemonic: &str) -> Result<Opcode> {
    Opcode::ALL.iter().copied().find(|opcode| opcode.mnemonic() == mnemonic).context("no such opcode")
}
