//! Code that makes objects. A slow path that throws has baseline code execute the instruction again.

use sunda_meta::layout::{self, REFERENCE_SHIFT, array, object};
use sunda_meta::{BoxCache, ClassId, Kind, KnownClass, Routine};
use sunda_x64::Width::{W32, W64};
use sunda_x64::{BASE, Condition, Mem, Operand, Width};

use super::Emitter;
use super::runtime::RETRY;
use crate::lir::registers::SCRATCH;

impl Emitter<'_, '_> {
    pub(super) fn allocate(&mut self, class: ClassId) {
        let (info, result) = (self.graph.host.class(class), self.result_gpr());
        let word = info.word;
        let Some((element, _)) = info.element else {
            return self.with_detour(
                |emitter, slow| emitter.asm.allocate(result, word, info.instance_bytes, SCRATCH, slow),
                move |emitter| emitter.call_routine(Routine::NewInstance, &[word.into()], RETRY),
            );
        };
        let length = self.operand(0);
        self.with_detour(
            |emitter, slow| match length {
                Operand::Imm(count) if count as u32 >= array::LONG_BYTES / element.bytes() => emitter.asm.jump(slow),
                Operand::Imm(count) => {
                    emitter.asm.allocate(result, word, array::bytes(element, count as u32) as u32, SCRATCH, slow);
                    emitter.asm.mov(W32, Mem::object(result, array::LENGTH), length);
                }
                _ => emitter.asm.allocate_array(result, word, element, emitter.gpr(0), SCRATCH, slow),
            },
            move |emitter| emitter.call_routine(Routine::NewArray, &[word.into(), length], RETRY),
        );
    }

    /// The slow path gets the memory as an array of bytes, whose class word the first object overwrites.
    pub(super) fn reserve(&mut self, bytes: u32) {
        let (host, result) = (self.graph.host, self.result_gpr());
        let word = host.class(host.known_class(KnownClass::PrimitiveArray(Kind::Byte))).word;
        self.with_detour(
            |emitter, slow| emitter.asm.reserve(result, bytes, SCRATCH, slow),
            move |emitter| {
                emitter.call_routine(Routine::NewArray, &[word.into(), (bytes - array::ELEMENTS as u32).into()], RETRY);
                emitter.asm.mov(W32, Mem::object(result, array::LENGTH), 0);
            },
        );
    }

    pub(super) fn carve(&mut self, class: ClassId, offset: u32) {
        let (info, result) = (self.graph.host.class(class), self.result_gpr());
        self.asm.lea(W32, result, Mem::at(self.gpr(0), (offset >> REFERENCE_SHIFT) as i32));
        self.asm.mov(W32, Mem::object(result, object::CLASS), info.word);
        if info.element.is_some() {
            self.copy_operand(W32, Mem::object(result, array::LENGTH), 1);
        }
    }

    pub(super) fn make_box(&mut self, class: ClassId, cache: BoxCache) {
        let (host, value, result) = (self.graph.host, self.gpr(0), self.result_gpr());
        let (offset, kind) = host.instance_fields(class)[0];
        let count = host.object(cache.array).array_length.expect("a cache is an array");
        let (range, low) = (self.graph.range(self.graph.input(self.instruction().node, 0)), i64::from(cache.low));
        let (is_cached, [cached, done]) =
            (range.min >= low && range.max < low + i64::from(count), [(); 2].map(|()| self.asm.label()));
        self.asm.lea(Width::of(kind), SCRATCH, Mem::at(value, -cache.low));
        if !is_cached {
            self.asm.compare(Width::of(kind), SCRATCH, count);
            self.asm.jump_if(Condition::Below, cached);
            self.allocate(class);
            self.asm.store(kind, Mem::object(result, offset as i32), value);
            self.asm.jump(done);
        }
        self.asm.bind(cached);
        self.asm.mov(W32, result, Mem::at(BASE, layout::constant_slot(cache.array)));
        self.asm.lea(W64, result, Mem::object(result, array::ELEMENTS));
        self.asm.mov(W32, result, Mem::indexed(result, SCRATCH, Kind::Reference.bytes(), 0));
        self.asm.bind(done);
    }
}
