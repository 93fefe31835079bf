//! Counts a loop over a `long` in an `int`, under guards that its start and its limit fit one. The other loop phases
//! then take it as any counted loop.

use sunda_ir::BinaryOp::Add;
use sunda_ir::{IntegerStamp, Relation, Rule, Stamp};
use sunda_meta::{Kind, Reason};

use super::LoopEditor;
use crate::analysis::PhaseContext;

/// With a stride and an offset below this, nothing wraps in a loop whose ends are within `MAX_END` of zero.
const MAX_STEP: u64 = 1 << 19;
const MAX_END: i64 = i32::MAX as i64 - 4 * MAX_STEP as i64;
const FEWEST_ITERATIONS: f64 = 4.0;

pub fn run(context: &mut PhaseContext<'_>) {
    let flow = context.flow();
    for id in
        flow.loops.ids().filter(|&id| flow.loops[id].is_innermost && flow.loops[id].iterations >= FEWEST_ITERATIONS)
    {
        LoopEditor::new(&mut context.graph, &flow, id).and_then(|mut editor| editor.narrow());
    }
}

impl LoopEditor<'_, '_> {
    fn narrow(&mut self) -> Option<()> {
        let counted = self.counted_in(Kind::Long).filter(|counted| !counted.is_inequality)?;
        let step = self.graph.as_integer(counted.stride)?;
        let is_fit = self.may_speculate(Reason::WideCounter)
            && step.unsigned_abs().max(counted.offset.unsigned_abs()) < MAX_STEP;
        let checks = is_fit.then_some([counted.start, counted.limit])?.map(|end| {
            let shifted = self.graph.binary_with(Add, end, MAX_END);
            self.graph.compare_with(Relation::Below, shifted, 2 * MAX_END + 1)
        });
        checks.iter().all(|&check| self.graph.as_integer(check) != Some(0)).then_some(())?;

        self.graph.report(Rule::NarrowCounter);
        checks.into_iter().for_each(|check| _ = self.guard(check, true, Reason::WideCounter));
        let (graph, header) = (&mut *self.graph, self.flow.loops[self.id].header);
        let [start, limit] = [counted.start, counted.limit].map(|end| graph.convert(end, Kind::Int));
        let (first, all) = (graph.range(start), IntegerStamp::of(Kind::Int));
        let (min, max) = if counted.is_upward { (first.min, all.max) } else { (all.min, first.max) };
        let counter = graph.add_phi(header, &[start], Stamp::Integer(IntegerStamp::range(Kind::Int, min, max)));
        let next = graph.binary_with(Add, counter, step);
        graph.push_input(counter, next);

        let test = graph.block(self.flow.dominator(counted.body)).terminator;
        let tested = graph.binary_with(Add, counter, counted.offset);
        let [low, high] =
            if graph.input(graph.input(test, 0), 1) == counted.limit { [tested, limit] } else { [limit, tested] };
        let condition = graph.compare(Relation::Less, low, high);
        graph.set_input(test, 0, condition);
        let wide = graph.convert(counter, Kind::Long);
        graph.replace(counted.counter, wide);
        // An index that is cut from a sum with the counter needs no `long` any more.
        let indices: Vec<_> = graph.users(wide).flat_map(|user| graph.users(user)).collect();
        indices.into_iter().for_each(|node| graph.mark_changed(node));
        Some(())
    }
}
