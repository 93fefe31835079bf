//! Linking an instruction of baseline code at its first execution.

use std::sync::atomic::Ordering::{Relaxed, Release};

use sunda_bytecode::{Instruction, InvokeKind};
use sunda_meta::layout::{self, REFERENCE_SHIFT, record};
use sunda_meta::{AccessFlags, ClassId, Constant, Dispatch, Link, MethodId, ObjectId, Position};

use crate::arch::x64::stubs::SELECTOR_CALL_CELL;
use crate::classes::Origin;
use crate::{Env, Result};

impl Env {
    /// The words of the link, which go to the cell too unless a class is still being initialized, or the library booted.
    pub(super) fn link_site(&self, at: Position, cell: u32) -> Result<[u32; 4]> {
        let runtime = self.runtime();
        let (link, needs) = self.resolve_link(at)?;
        needs.map(|class| self.initialize(class)).transpose()?;
        let words = link.words();
        let lasts = !matches!(link, Link::Field { .. })
            || self.stays_linked(runtime.method(at.method).holder, self.resolve_field_site(at)?);
        if lasts && needs.is_none_or(|class| runtime.classes.is_initialized(class)) {
            for index in 1..4 {
                runtime.classes.metadata.word(cell + 4 * index).store(words[index as usize], Relaxed);
            }
            runtime.classes.metadata.word(cell).store(words[0], Release);
        }
        Ok(words)
    }

    /// The link, and the class that the instruction initializes.
    fn resolve_link(&self, at: Position) -> Result<(Link, Option<ClassId>)> {
        let runtime = self.runtime();
        Ok(match runtime.classes.instruction(at) {
            Instruction::GetField(_)
            | Instruction::PutField(_)
            | Instruction::GetStatic(_)
            | Instruction::PutStatic(_) => {
                let field = self.resolve_field_site(at)?;
                let holder = field.is_static().then_some(field.holder);
                let start = holder.map_or(0, |holder| runtime.class(holder).mirror << REFERENCE_SHIFT);
                (
                    Link::Field { offset: start + field.offset, volatile: field.flags.contains(AccessFlags::VOLATILE) },
                    holder,
                )
            }
            Instruction::LoadConstant(index) => {
                let constant = self.resolve_loadable(runtime.method(at.method).version, index)?;
                (Link::Constant { displacement: self.place_constant(at.method, constant)? }, None)
            }
            Instruction::Invoke(kind, _) => {
                let call = self.resolve_call_site(at)?;
                let link = match call.dispatch {
                    Dispatch::Direct => {
                        Link::Call { method: call.method, offset: layout::entry_cell(call.method), mask: 0 }
                    }
                    Dispatch::Virtual { offset } => Link::Call { method: call.method, offset, mask: u32::MAX },
                    Dispatch::Interface { selector, .. } if kind == InvokeKind::Interface => {
                        Link::Interface { selector }
                    }
                    Dispatch::Interface { selector, .. } => {
                        Link::Call { method: MethodId(selector), offset: SELECTOR_CALL_CELL, mask: 0 }
                    }
                };
                let method = runtime.method(call.method);
                let initializes = method.is_static() && !matches!(method.origin, Origin::CallSite(_));
                (link, initializes.then_some(method.holder))
            }
            instruction => {
                let class = self.resolve_class_site(at)?;
                (
                    Link::Class { word: runtime.class(class).word },
                    matches!(instruction, Instruction::New(_)).then_some(class),
                )
            }
        })
    }

    /// The displacement from the base of memory that holds the constant.
    fn place_constant(&self, user: MethodId, constant: Constant) -> Result<i32> {
        let runtime = self.runtime();
        let bits = match constant {
            Constant::Null => return Ok(layout::constant_slot(ObjectId(0))),
            Constant::Object(object) => return Ok(layout::constant_slot(object)),
            Constant::Mirror(class) => return Ok(layout::metadata(runtime.class(class).word) + record::MIRROR),
            Constant::Int(value) => u64::from(value as u32),
            Constant::Long(value) => value as u64,
            Constant::Float(bits) => bits.into(),
            Constant::Double(bits) => bits,
        };
        runtime
            .classes
            .allocate_list(runtime.classes.get_holder(user), &[bits as u32, (bits >> 32) as u32])
            .map(layout::metadata)
    }
}
