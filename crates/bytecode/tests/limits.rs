//! Code that would take an analysis too long is refused, by a message that names the limit.

use sunda_bytecode::Opcode::*;
use sunda_bytecode::{BciBlockMapping, BytecodeError, CodeStructure, FrameShapes, LocalLiveness};
use sunda_classfile::{Code, ConstantPool, ExceptionHandler};

fn code(max_locals: u16, bytes: Vec<u8>, handlers: Vec<ExceptionHandler>) -> Code {
    let code = Code::new(2, max_locals, [bytes, vec![Return as u8]].concat(), handlers);
    CodeStructure::check(&code).unwrap();
    code
}

fn map(code: &Code) -> Result<BciBlockMapping, BytecodeError> {
    BciBlockMapping::build(code, &ConstantPool::default(), 0)
}

#[track_caller]
fn assert_exceeds<T>(result: Result<T, BytecodeError>, limit: &str) {
    let message = result.err().expect("it is refused").to_string();
    assert!(message.contains("exceeds the limit") && message.contains(limit), "{message}");
}

/// Each subroutine calls the next one so many times.
fn subroutines(depth: u8, calls: u8) -> Code {
    let mut bytes = vec![Jsr as u8, 0, 4, Return as u8];
    for level in 0..depth {
        bytes.extend([Astore as u8, level]);
        (1..=calls).rev().for_each(|remaining| bytes.extend([Jsr as u8, 0, 3 * remaining + 2]));
        bytes.extend([Ret as u8, level]);
    }
    code(256, [bytes, vec![Astore as u8, depth, Ret as u8, depth]].concat(), Vec::new())
}

#[test]
fn subroutines_may_nest_deeply_but_not_multiply_without_end() {
    assert_eq!(map(&subroutines(63, 1)).unwrap().blocks().len(), 2 * 63 + 3);
    assert_exceeds(map(&subroutines(64, 1)), "nested subroutines");

    let doubling = subroutines(40, 2);
    assert!(FrameShapes::compute(&doubling, &ConstantPool::default(), []).unwrap().before(3).is_some());
    assert_exceeds(map(&doubling), "basic blocks");
}

#[test]
fn huge_frames_are_refused_only_with_many_jumps_or_stores() {
    let (pool, jumps) = (ConstantPool::default(), |count| [Goto as u8, 0, 3].repeat(count));
    assert!(FrameShapes::compute(&code(u16::MAX, jumps(3), Vec::new()), &pool, []).is_ok());
    assert_exceeds(FrameShapes::compute(&code(u16::MAX, jumps(1000), Vec::new()), &pool, []), "frame slots");

    let stores = code(u16::MAX, [Iconst0 as u8, Istore0 as u8].repeat(10_000), Vec::new());
    assert_exceeds(LocalLiveness::compute(&stores, &map(&stores).unwrap()), "liveness");
}

#[test]
fn thousands_of_handlers_are_refused_only_if_they_overlap() {
    let covered = |end: fn(u32) -> u32| {
        let handler = |start| ExceptionHandler { start, end: end(start), handler: 5000, catch_type: Some(1) };
        code(0, vec![Idiv as u8; 5000], (0..5000).map(handler).collect())
    };
    assert_eq!(map(&covered(|start| start + 1)).unwrap().blocks().len(), 10_001);
    assert_exceeds(map(&covered(|_| 5000)), "exception handler");
}
