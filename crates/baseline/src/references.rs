//! Reference maps, derived from the bytecode when a collection first meets a site.

use sunda_bytecode::FrameShapes;
use sunda_meta::{BaselineFrame, BaselineSite, Kind, MetadataProvider, MethodId};

pub fn at_site(host: &dyn MetadataProvider, method: MethodId, frame: BaselineFrame, site: BaselineSite) -> Vec<u32> {
    let (info, body) = (host.method(method), host.body(method).expect("a compiled method has bytecode"));
    let shapes = FrameShapes::compute(body.code, body.pool, info.argument_kinds()).expect("compiled code is verified");
    let shape = shapes.before(site.bci).expect("a site that ran is reachable");
    let is_reference = |kinds: &[Kind], slot: u32| kinds[slot as usize] == Kind::Reference;

    let operands = (0..site.operands.into()).filter(|&slot| is_reference(&shape.stack, slot));
    let locals =
        (0..frame.max_locals.into()).filter(|&slot| frame.has_subroutines || is_reference(&shape.locals, slot));
    operands
        .map(|slot| frame.operand(slot))
        .chain(locals.map(|slot| frame.local(slot, Kind::Reference)))
        .chain(info.is_synchronized().then(|| frame.lock()))
        .collect()
}
