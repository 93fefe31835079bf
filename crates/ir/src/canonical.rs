//! Floating nodes are simplified, stamped and value-numbered as they are made, and again when an input changes.
//!
//! In canonical form a constant is the right operand, constants of a sum are outermost, and the negation of a
//! condition is its exclusive or with 1.

mod comparison;
mod control;
mod numeric;
mod object;

use smallvec::SmallVec;
use sunda_meta::{Constant, Kind, KnownClass};

use crate::numbering::Key;
use crate::{
    BinaryOp, Category, IntegerStamp, NodeId, Nullness, ObjectStamp, Op, Relation, Rule, Stamp, StructuredGraph,
    UnaryOp, arithmetic,
};

/// The outcome of a rule that fired.
type Rewrite = Option<(Rule, NodeId)>;

impl StructuredGraph<'_> {
    /// The simplest node that computes a floating operation.
    pub fn add(&mut self, op: Op, inputs: &[NodeId]) -> NodeId {
        let operands = std::array::from_fn(|index| inputs.get(index).copied().unwrap_or(NodeId::NONE));
        if let Some(constant) = self.fold(op, operands) {
            return constant;
        }
        let operands = self.ordered(op, operands);
        let stamp = self.infer_stamp(op, operands);
        self.find_simpler(op, operands, stamp).unwrap_or_else(|| {
            let key = Key::of(op, operands);
            self.find_equal(key, op, operands).unwrap_or_else(|| {
                let node = self.create(op, &operands[..inputs.len()], stamp);
                self.numbering.insert(key, node);
                node
            })
        })
    }

    pub fn constant(&mut self, constant: Constant) -> NodeId {
        let key = Key::of(Op::Constant(constant), [NodeId::NONE; 3]);
        self.numbering.find(key, |node| self.as_constant(node) == Some(constant)).unwrap_or_else(|| {
            let node = self.create(Op::Constant(constant), &[], Stamp::of_constant(self.host, constant));
            self.numbering.insert(key, node);
            node
        })
    }

    pub fn int(&mut self, value: i32) -> NodeId {
        self.constant(Constant::Int(value))
    }

    pub fn integer(&mut self, kind: Kind, value: i64) -> NodeId {
        self.constant(arithmetic::integer(kind, value))
    }

    pub fn unary(&mut self, op: UnaryOp, x: NodeId) -> NodeId {
        self.add(Op::Unary(op), &[x])
    }

    pub fn binary(&mut self, op: BinaryOp, x: NodeId, y: NodeId) -> NodeId {
        self.add(Op::Binary(op), &[x, y])
    }

    /// An integer operation with a constant on the right.
    pub fn binary_with(&mut self, op: BinaryOp, x: NodeId, y: i64) -> NodeId {
        let y = self.integer(if op.is_shift() { Kind::Int } else { self.kind(x) }, y);
        self.binary(op, x, y)
    }

    pub fn convert(&mut self, x: NodeId, to: Kind) -> NodeId {
        self.add(Op::Convert(to), &[x])
    }

    pub fn compare(&mut self, relation: Relation, x: NodeId, y: NodeId) -> NodeId {
        self.add(Op::Compare(relation), &[x, y])
    }

    /// An integer comparison with a constant on the right.
    pub fn compare_with(&mut self, relation: Relation, x: NodeId, y: i64) -> NodeId {
        let y = self.integer(self.kind(x), y);
        self.compare(relation, x, y)
    }

    pub fn is_null(&mut self, object: NodeId) -> NodeId {
        let null = self.constant(Constant::Null);
        self.compare(Relation::Equal, object, null)
    }

    pub fn not(&mut self, condition: NodeId) -> NodeId {
        self.binary_with(BinaryOp::Xor, condition, 1)
    }

    pub fn select(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> NodeId {
        self.add(Op::Select, &[condition, if_true, if_false])
    }

    /// The condition that this one negates.
    pub fn negated(&self, condition: NodeId) -> Option<NodeId> {
        self.with_constant(condition, BinaryOp::Xor)
            .filter(|&(x, c)| c == 1 && self.range(x).is_condition())
            .map(|(x, _)| x)
    }

    /// The operands of a node that is this operation.
    #[inline]
    pub fn as_binary(&self, node: NodeId, op: BinaryOp) -> Option<[NodeId; 2]> {
        matches!(self.op(node), Op::Binary(actual) if actual == op).then(|| self.operands(node))
    }

    /// The operands of a node that is this operation, with an integer constant on the right.
    #[inline]
    pub fn with_constant(&self, node: NodeId, op: BinaryOp) -> Option<(NodeId, i64)> {
        self.as_binary(node, op).and_then(|[x, y]| Some((x, self.as_integer(y)?)))
    }

    /// An integer as another plus a constant, which may be zero.
    pub fn split_offset(&self, node: NodeId) -> (NodeId, i64) {
        self.with_constant(node, BinaryOp::Add).unwrap_or((node, 0))
    }

    pub fn mark_changed(&mut self, node: NodeId) {
        self.changed.push(node);
    }

    /// Marks every node as worth another look.
    pub fn mark_all_changed(&mut self) {
        self.changed = self.node_ids().rev().collect();
    }

    /// Simplifies the nodes whose inputs changed, to a fixed point. Says whether any did.
    pub fn canonicalize(&mut self) -> bool {
        let mut progress = false;
        self.changed.append(&mut self.postponed);
        loop {
            let shape = self.shape();
            while let Some(node) = self.changed.pop() {
                progress |= self.revisit(node);
            }
            if self.shape() == shape {
                return progress;
            }
            self.remove_unreachable_blocks();
        }
    }

    /// Like [`canonicalize`](Self::canonicalize), but leaves terminators and phis for later, so that the blocks stay as they are.
    pub fn canonicalize_values(&mut self) {
        while let Some(node) = self.changed.pop() {
            match self.op(node).category() {
                Category::Terminator => self.postponed.push(node),
                Category::Fixed if self.op(node) == Op::Phi => self.postponed.push(node),
                _ => _ = self.revisit(node),
            }
        }
    }

    fn revisit(&mut self, node: NodeId) -> bool {
        let op = self.op(node);
        match op.category() {
            Category::State => return false,
            Category::Floating if matches!(op, Op::Dead | Op::Constant(_)) || !self.is_used(node) => return false,
            Category::Floating => {}
            Category::Fixed | Category::Terminator => return self.simplify_fixed(node),
        }
        self.position = self.position_of(node);
        let operands = self.ordered(op, self.operands(node));
        // An unreachable loop can make a node its own input.
        if operands.contains(&node) {
            return false;
        }
        let stamp = self.infer_stamp(op, operands).intersection(self.stamp(node), self.host);
        let (simpler, key) =
            (self.fold(op, operands).or_else(|| self.find_simpler(op, operands, stamp)), Key::of(op, operands));
        match simpler.or_else(|| self.find_equal(key, op, operands)) {
            Some(better) if better != node => {
                self.watch(self.last_rule.get());
                self.replace(node, better);
                self.watch(None);
                true
            }
            found => {
                if operands != self.operands(node) {
                    self.set_input(node, 0, operands[0]);
                    self.set_input(node, 1, operands[1]);
                }
                if found.is_none() {
                    self.numbering.insert(key, node);
                }
                self.set_stamp(node, stamp);
                false
            }
        }
    }

    fn ordered(&self, op: Op, [x, y, z]: [NodeId; 3]) -> [NodeId; 3] {
        let commutes =
            matches!(op, Op::Binary(op) if op.is_commutative()) || matches!(op, Op::Compare(Relation::Equal));
        let rank = |node| (self.as_constant(node).is_some(), node);
        if commutes && rank(x) > rank(y) { [y, x, z] } else { [x, y, z] }
    }

    /// Lets value numbering find a floating node that was created as it is, unless it finds an equal one.
    pub(crate) fn number_value(&mut self, node: NodeId) {
        let (op, operands) = (self.op(node), self.operands(node));
        let key = Key::of(op, operands);
        if self.find_equal(key, op, operands).is_none() {
            self.numbering.insert(key, node);
        }
    }

    fn find_equal(&self, key: Key, op: Op, operands: [NodeId; 3]) -> Option<NodeId> {
        let is_equal = |node| self.operands(node) == operands && self.op(node) == op;
        self.numbering.find(key, is_equal).inspect(|_| self.report_fold(Rule::ValueNumber))
    }

    #[inline]
    fn fold(&mut self, op: Op, operands: [NodeId; 3]) -> Option<NodeId> {
        let constant = self.evaluate(op, operands)?;
        self.report_fold(Rule::FoldConstants);
        Some(self.constant(constant))
    }

    fn find_simpler(&mut self, op: Op, operands: [NodeId; 3], stamp: Stamp) -> Option<NodeId> {
        let [x, y, z] = operands;
        let (rule, node) = if let Some(constant) = stamp.as_constant() {
            (Rule::FoldByStamp, self.constant(constant))
        } else {
            match op {
                Op::Unary(op) => self.simplify_unary(op, x),
                Op::Binary(op) if self.kind(x).is_floating() => self.simplify_floating(op, x, y),
                Op::Binary(op) => self.simplify_integer(op, x, y),
                Op::Divide { remainder } => self.simplify_division(remainder, x, y, z),
                Op::Convert(to) => self.simplify_conversion(x, to),
                Op::Compare(relation) => self.simplify_comparison(relation, x, y),
                Op::Select => self.simplify_select(x, y, z),
                _ => self.simplify_object(op, x, y),
            }?
        };
        self.report_fold(rule);
        Some(node)
    }

    fn evaluate(&self, op: Op, [x, y, z]: [NodeId; 3]) -> Option<Constant> {
        let first = self.as_constant(x)?;
        Some(match op {
            Op::Unary(op) => op.apply(first),
            Op::Binary(op) => op.apply(first, self.as_constant(y)?),
            Op::Divide { remainder } => {
                let divisor = self.as_integer(y).filter(|&divisor| divisor != 0)?;
                arithmetic::divide(self.kind(x), self.as_integer(x)?, divisor, remainder)
            }
            Op::Convert(to) => arithmetic::convert(first, to),
            Op::Lookup(table) => Constant::Int(*self.lookup(table).get(self.as_integer(x)? as usize)?),
            Op::MultiplyAdd => arithmetic::multiply_add(first, self.as_constant(y)?, self.as_constant(z)?),
            Op::Compare(relation) if self.kind(x) != Kind::Reference => {
                Constant::Int(relation.holds(first, self.as_constant(y)?).into())
            }
            _ => return None,
        })
    }

    pub(crate) fn infer_stamp(&self, op: Op, operands: [NodeId; 3]) -> Stamp {
        let stamp = |input: NodeId| if input.is_some() { self.stamp(input) } else { Stamp::Void };
        self.transfer(op, [stamp(operands[0]), stamp(operands[1]), stamp(operands[2])])
    }

    /// The stamp of a floating operation on values with these stamps.
    pub fn transfer(&self, op: Op, [x, y, z]: [Stamp; 3]) -> Stamp {
        use Stamp::{Integer, Object};
        let condition = |outcome: Option<bool>| {
            Integer(
                outcome
                    .map_or(IntegerStamp::of(Kind::Boolean), |holds| IntegerStamp::constant(Kind::Int, holds.into())),
            )
        };
        match (op, x, y) {
            (Op::Unary(op), Integer(x), _) if op != UnaryOp::Reinterpret => Integer(x.unary(op)),
            (Op::Unary(op), ..) => Stamp::of(op.result(x.kind())),
            (Op::Binary(op), Integer(x), Integer(y)) => Integer(x.binary(op, y)),
            (Op::Divide { remainder }, Integer(x), Integer(y)) => Integer(x.divide(y, remainder)),
            (Op::Convert(to), Integer(x), _) if !to.is_floating() => Integer(x.convert(to)),
            (Op::Convert(to), ..) => Stamp::of(to),
            (Op::Compare(relation), Integer(x), Integer(y)) => condition(x.decide(relation, y)),
            (Op::Compare(_), Object(x), Object(y)) => condition(x.decide_equal(y)),
            (Op::InstanceOf(test), Object(x), _) => condition(x.decide(self.host, test)),
            (Op::Compare(_) | Op::Storable, ..) => condition(None),
            (Op::Lookup(table), ..) => Integer(self.lookups[table as usize].1),
            (Op::Captured { template, .. }, ..) => Stamp::of_constant(self.host, Constant::Object(template)),
            (Op::Select, ..) => y.union(z, self.host),
            // In dead code a `Pi` of null must not fold away, or its users would lose their anchor.
            (Op::Pi(stamp), Object(x), _) if x.nullness == Nullness::Always => Object(stamp),
            (Op::Pi(stamp), ..) => x.intersection(Object(stamp), self.host),
            (Op::ArrayLength, ..) => Integer(IntegerStamp::range(Kind::Int, 0, i32::MAX.into())),
            (Op::MirrorOf, ..) => Object(ObjectStamp::instance(self.host.known_class(KnownClass::Class))),
            (Op::Address, ..) => Stamp::of(Kind::Long),
            _ => x,
        }
    }

    /// A node like this one, with each input mapped. A fixed copy is in no block.
    pub fn copy_with(&mut self, node: NodeId, mut map: impl FnMut(NodeId) -> NodeId) -> NodeId {
        let inputs: SmallVec<NodeId, 16> =
            self.inputs(node).iter().map(|&input| if input.is_some() { map(input) } else { input }).collect();
        self.position = self.position_of(node);
        match self.op(node).category() {
            Category::Floating | Category::State if inputs.as_slice() == self.inputs(node) => node,
            Category::Floating => self.add(self.op(node), &inputs),
            _ => self.create(self.op(node), &inputs, self.stamp(node)),
        }
    }
}
