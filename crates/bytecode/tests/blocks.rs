//! Block mappings and liveness, checked against the instructions of generated and of real methods.

use std::collections::{BTreeSet, HashSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use sunda_bytecode::{
    BciBlockMapping, BlockId, BlockKind, BytecodeStream, CodeStructure, Fault, FrameShapes, Instruction, LocalLiveness,
    Opcode,
};
use sunda_classfile::{ClassFile, Code, ConstantPool, ExceptionHandler, Kind, Signature};
use sunda_classpath::Jdk;

/// Passes over the blocks that stand for no code.
fn past_selectors(mapping: &BciBlockMapping, mut block: BlockId) -> BlockId {
    while let BlockKind::SetSelector { value } = mapping[block].kind {
        block = mapping.successors(mapping.successors(block)[0])[value as usize];
    }
    block
}

fn start_of(mapping: &BciBlockMapping, block: BlockId) -> u32 {
    match mapping[past_selectors(mapping, block)].kind {
        BlockKind::Code { start, .. } => start,
        other => panic!("{other:?} is not code"),
    }
}

/// Each edge is one that the instructions have, and none is missing.
fn check_edges(code: &Code, mapping: &BciBlockMapping) {
    for block in mapping.ids() {
        let BlockKind::Code { start, end } = mapping[block].kind else { continue };
        let mut handlers = Vec::new();
        let mut dispatch = mapping[block].exception_successor;
        while let Some(each) = dispatch {
            let BlockKind::Dispatch { handler } = mapping[each].kind else { panic!("{each:?} does not dispatch") };
            handlers.push(code.handlers[usize::from(handler)]);
            assert_eq!(start_of(mapping, mapping.successors(each)[0]), code.handlers[usize::from(handler)].handler);
            dispatch = mapping.successors(each).get(1).copied();
        }
        let mut stream = BytecodeStream::range(&code.bytes, start, end);
        while stream.next().is_some() {
            let mut covering: Vec<_> = code.handlers.iter().copied().filter(|each| each.covers(stream.bci())).collect();
            covering
                .truncate(covering.iter().position(|each| each.catch_type.is_none()).map_or(usize::MAX, |at| at + 1));
            assert!(!stream.can_throw() || covering == handlers);
        }
        let mut targets = Vec::new();
        stream.current().for_each_target(|target| targets.push(target));
        targets.extend(stream.current().falls_through().then_some(end));
        assert_eq!(mapping.successors(block).iter().map(|&each| start_of(mapping, each)).collect::<Vec<_>>(), targets);
    }
}

/// Loops are contiguous and are entered at their headers, and the counts of edges are right.
fn check_order(mapping: &BciBlockMapping) {
    let mut counts = vec![(0, 0); mapping.blocks().len()];
    counts[0].0 = 1;
    for from in mapping.ids() {
        for &to in mapping.successors(from).iter().chain(&mapping[from].exception_successor) {
            assert!(mapping.predecessors(to).contains(&from));
            if to <= from {
                assert!(mapping.loop_contains(to, from));
                counts[to.index()].1 += 1;
            } else {
                assert!(mapping[to].enclosing_loop.is_none_or(|header| mapping.loop_contains(header, from)));
                counts[to.index()].0 += 1;
            }
        }
        let around = mapping.ids().take(from.index()).rfind(|&header| mapping.loop_contains(header, from));
        assert_eq!(mapping[from].enclosing_loop, around);
    }
    assert_eq!(counts, mapping.blocks().iter().map(|each| (each.forward_edges, each.back_edges)).collect::<Vec<_>>());
    assert!(counts.iter().all(|&(forward, _)| forward > 0));
}

/// Searches the instructions for a read of `slot` that no write comes before.
fn is_live(code: &Code, bci: u32, slot: u16) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![bci]);
    while let Some(bci) = pending.pop() {
        let mut stream = BytecodeStream::at(&code.bytes, bci);
        match stream.next().unwrap() {
            _ if !seen.insert(bci) => {}
            Instruction::Load(_, read) if read == slot => return true,
            Instruction::Store(_, written) if written == slot => {}
            instruction => {
                instruction.for_each_target(|target| pending.push(target));
                pending.extend(instruction.falls_through().then_some(stream.next_bci()));
                for handler in code.handlers.iter().filter(|each| stream.can_throw() && each.covers(bci)) {
                    pending.push(handler.handler);
                    if handler.catch_type.is_none() {
                        break;
                    }
                }
            }
        }
    }
    false
}

fn check_liveness(code: &Code, mapping: &BciBlockMapping) {
    let liveness = LocalLiveness::compute(code, mapping).unwrap();
    let mut written = vec![BTreeSet::new(); mapping.blocks().len()];
    for block in mapping.ids() {
        let BlockKind::Code { start, end } = mapping[block].kind else { continue };
        assert_eq!(liveness.live_in(block), liveness.live_before(block, start));
        let mut stream = BytecodeStream::range(&code.bytes, start, end);
        while let Some(instruction) = stream.next() {
            let expected: Vec<_> = SLOTS.into_iter().filter(|&slot| is_live(code, stream.bci(), slot)).collect();
            assert_eq!(liveness.live_before(block, stream.bci()).iter().collect::<Vec<_>>(), expected);
            if let Instruction::Store(_, slot) = instruction {
                let headers = mapping.ids().filter(|&header| mapping.loop_contains(header, block));
                headers.for_each(|header| _ = written[header.index()].insert(slot));
            }
        }
    }
    for header in mapping.ids().filter(|&block| mapping[block].is_loop_header()) {
        assert_eq!(liveness.changed_in_loop(header).iter().collect::<BTreeSet<_>>(), written[header.index()]);
    }
}

const SLOTS: [u16; 3] = [0, 63, 70];
/// Each generated piece is an instruction of two bytes, one of one, and one of three.
const PIECE: usize = 6;

fn piece(code: &mut Vec<u8>, access: [u8; 3], jump: Opcode, target: usize) {
    let offset = (target * PIECE) as i32 - code.len() as i32 - 3;
    code.extend(access.into_iter().chain([jump as u8]).chain((offset as i16).to_be_bytes()));
}

/// Control flow of any shape. It would not verify, which neither analysis cares about.
fn tangles() -> impl Strategy<Value = Code> {
    let pieces = prop::collection::vec((any::<[bool; 2]>(), 0..3usize, 0..5, 0..1000usize), 1..60);
    let handlers = prop::collection::vec((0..1000usize, 1..9usize, 0..1000usize, any::<bool>()), 0..5);
    (pieces, handlers).prop_map(|(pieces, handlers)| {
        let (count, mut bytes) = (pieces.len(), Vec::new());
        for ([stores, throws], slot, jump, target) in pieces {
            let access = if stores { Opcode::Istore } else { Opcode::Iload } as u8;
            let access = [access, SLOTS[slot] as u8, if throws { Opcode::Idiv } else { Opcode::Nop } as u8];
            piece(&mut bytes, access, if jump == 0 { Opcode::Goto } else { Opcode::Ifeq }, target % count);
        }
        bytes.push(Opcode::Return as u8);
        let bci = |piece: usize| (piece * PIECE) as u32;
        let handler = |(start, length, handler, is_typed): (usize, usize, usize, bool)| ExceptionHandler {
            start: bci(start % count),
            end: bci(count.min(start % count + length)),
            handler: bci(handler % count),
            catch_type: is_typed.then_some(1),
        };
        Code::new(2, 71, bytes, handlers.into_iter().map(handler).collect())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_control_flow_is_mapped_from_any_entry(code in tangles(), entry in any::<prop::sample::Index>()) {
        let pool = ConstantPool::default();
        let whole = BciBlockMapping::build(&code, &pool, 0).unwrap();
        let code_blocks: Vec<_> = whole.ids().filter(|&id| matches!(whole[id].kind, BlockKind::Code { .. })).collect();
        let entry = start_of(&whole, *entry.get(&code_blocks));
        for (bci, mapping) in [(0, whole), (entry, BciBlockMapping::build(&code, &pool, entry).unwrap())] {
            assert_eq!(start_of(&mapping, BlockId::ENTRY), bci);
            check_edges(&code, &mapping);
            check_order(&mapping);
            check_liveness(&code, &mapping);
        }
    }
}

/// `while` loops within each other.
fn nest(depth: usize) -> Code {
    let mut bytes = Vec::new();
    (0..depth).for_each(|level| piece(&mut bytes, [Opcode::Iload as u8, 0, 0], Opcode::Ifeq, 2 * depth - level));
    (0..depth).rev().for_each(|level| piece(&mut bytes, [0; 3], Opcode::Goto, level));
    bytes.push(Opcode::Return as u8);
    Code::new(1, 1, bytes, Vec::new())
}

fn build(code: &Code, entry_bci: u32) -> BciBlockMapping {
    CodeStructure::check(code).unwrap();
    BciBlockMapping::build(code, &ConstantPool::default(), entry_bci).unwrap()
}

#[test]
fn a_deep_nest_needs_no_stack() {
    let code = nest(2700);
    let mapping = build(&code, 0);
    assert_eq!(mapping.blocks().iter().map(|block| block.loop_depth).max(), Some(2700));
    assert!(LocalLiveness::compute(&code, &mapping).unwrap().live_in(BlockId(3000)).contains(0));
    check_edges(&code, &build(&code, 2699 * PIECE as u32));
}

#[test]
fn an_entry_at_an_inner_loop_keeps_the_nest() {
    let mapping = build(&nest(3), 2 * PIECE as u32);
    let headers = mapping.ids().filter(|&block| mapping[block].is_loop_header());
    let loops: Vec<_> = headers.map(|id| (start_of(&mapping, id) / PIECE as u32, mapping[id].loop_depth)).collect();
    assert_eq!(loops, [(2, 1), (1, 1), (2, 2), (0, 1), (1, 2), (2, 3)]);
}

#[test]
fn an_irreducible_loop_is_peeled_if_small_and_otherwise_gets_a_selector() {
    for (count, has_selector) in [(5, false), (2000, true)] {
        let mut bytes = Vec::new();
        (0..count).for_each(|each| piece(&mut bytes, [0; 3], Opcode::Ifeq, 1 + (each * 37 + 2) % (count - 1)));
        piece(&mut bytes, [0; 3], Opcode::Goto, 1);
        let code = Code::new(1, 1, bytes, Vec::new());
        let mapping = build(&code, 0);
        check_edges(&code, &mapping);
        assert_eq!(mapping.blocks().iter().any(|block| block.kind == BlockKind::Selector), has_selector);
    }
}

#[test]
fn a_subroutine_is_inlined_at_each_call_and_leaves_its_callers_locals_alone() {
    use Opcode::*;
    let first = [Iconst0 as u8, Istore0 as u8, Jsr as u8, 0, 9];
    let second = [AconstNull as u8, Astore0 as u8, Jsr as u8, 0, 4, Return as u8];
    let code = Code::new(1, 2, [&first[..], &second, &[Astore1 as u8, Ret as u8, 1]].concat(), Vec::new());
    let mapping = build(&code, 0);
    assert_eq!(mapping.ids().map(|block| start_of(&mapping, block)).collect::<Vec<_>>(), [0, 11, 5, 11, 10]);

    let pool = ConstantPool::default();
    let shapes = FrameShapes::compute(&code, &pool, []).unwrap();
    let first_local = |bci| shapes.before(bci).unwrap().locals[0];
    assert_eq!([5, 10, 12].map(first_local), [Kind::Int, Kind::Reference, Kind::Void]);
    assert_eq!(shapes.before(11).unwrap().stack, [Kind::Int]);
    assert!(matches!(BciBlockMapping::build(&code, &pool, 12).unwrap_err().fault, Fault::Entry(_)));
}

#[test]
fn subroutines_that_are_abandoned_do_not_multiply_what_follows() {
    use Opcode::*;
    // The subroutine either returns, or jumps to where its caller goes next.
    let round = [Jsr as u8, 0, 6, Goto as u8, 0, 10, Astore0 as u8, Iconst0 as u8, Ifeq as u8, 0, 5, Ret as u8, 0];
    let code = Code::new(1, 1, [round.repeat(100), vec![Return as u8]].concat(), Vec::new());
    assert_eq!(build(&code, 0).blocks().len(), 401);
}

#[test]
fn the_class_library_is_mapped_and_its_frames_hold_what_is_read() {
    let jdk = Jdk::find(None).unwrap().expect("the tests need a JDK");
    let image = jdk.image().unwrap();
    for name in image.class_names("java.base").iter().filter(|name| name.starts_with("java/util/concurrent/")) {
        let class = ClassFile::parse(&image.find_class(name).unwrap().unwrap().1).unwrap();
        for method in &class.methods {
            let Some(code) = method.code(&class.pool).unwrap() else { continue };
            let mapping = BciBlockMapping::build(code, &class.pool, 0).unwrap();
            check_edges(code, &mapping);
            check_order(&mapping);
            let receiver = (!method.flags.is_static()).then_some(Kind::Reference);
            let parameters = Signature::parse(method.descriptor(&class.pool)).unwrap().parameters;
            let shapes = FrameShapes::compute(code, &class.pool, receiver.into_iter().chain(parameters)).unwrap();
            let mut stream = BytecodeStream::new(&code.bytes);
            while let Some(instruction) = stream.next() {
                let shape = shapes.before(stream.bci()).unwrap();
                match instruction {
                    Instruction::Load(kind, slot) => assert_eq!(shape.locals[usize::from(slot)], kind),
                    Instruction::Store(kind, _) => assert_eq!(shape.stack[shape.stack.len() - kind.slots()], kind),
                    _ => assert!(shape.stack.len() <= code.max_stack.into()),
                }
            }
        }
    }
}
