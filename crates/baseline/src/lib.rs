//! Sunda's one-pass compiler, which every method meets at its first call.
//!
//! It builds no graph. Locals live in their frame slots, the top of the operand stack in registers, and whatever is
//! rare lies out of line. Reference maps are not recorded: they are derived from the bytecode when a collection asks.

#![forbid(unsafe_code)]

mod arithmetic;
mod blocks;
mod calls;
mod compiler;
mod control;
mod data;
mod intrinsics;
mod memory;
mod objects;
mod operands;
mod references;
mod slow_paths;

use std::sync::atomic::AtomicU32;

use sunda_meta::{
    BaselineCode, BaselineCompiler, BaselineRequest, BaselineSite, ClassId, CompileError, Host, MetadataProvider,
    MethodBody, MethodId, MethodProfile,
};

/// The baseline tier. It keeps no state, so any number of threads may compile at once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Baseline;

impl BaselineCompiler for Baseline {
    fn data_bytes(&self, body: MethodBody<'_>) -> u32 {
        data::block_bytes(body.code)
    }

    fn compile(&self, host: &dyn Host, request: &BaselineRequest) -> Result<BaselineCode, CompileError> {
        let missing = || CompileError::BadBytecode(format!("{} has no bytecode", host.method_name(request.method)));
        let body = host.body(request.method).ok_or_else(missing)?;
        compiler::Compiler::new(host, request, body)
            .compile()
            .map_err(|fault| CompileError::BadBytecode(format!("{}: {fault}", host.method_name(request.method))))
    }

    fn references(
        &self,
        host: &dyn MetadataProvider,
        method: MethodId,
        code: &BaselineCode,
        site: BaselineSite,
    ) -> Vec<u32> {
        references::at_site(host, method, code.frame, site)
    }

    fn profile(&self, body: MethodBody<'_>, data: &[u8], class_of: &dyn Fn(u32) -> ClassId) -> MethodProfile {
        data::decode_profile(body.code, data, class_of)
    }

    fn remove_classes(&self, body: MethodBody<'_>, data: &[AtomicU32], is_unloaded: &dyn Fn(u32) -> bool) {
        data::remove_classes(body.code, data, is_unloaded);
    }
}
