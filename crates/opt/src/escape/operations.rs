//! What each fixed node does to the virtual objects, and how they are allocated after all.

use sunda_ir::{Access, BlockId, Kill, NodeId, ObjectStamp, Op, Place, Rule, Stamp, arithmetic};
use sunda_meta::{ClassId, Kind};

use super::{Analysis, Contents, MAX_OBJECTS, State, is_candidate};

impl Analysis<'_, '_> {
    /// Puts the node back into its block, unless it goes.
    pub(super) fn visit(&mut self, state: &mut State, block: BlockId, node: NodeId) {
        let op = self.graph.op(node);
        if op == Op::Dead {
            return;
        }
        self.graph.position = self.graph.position_of(node);
        if op.allocates() || matches!(op, Op::Box(..) | Op::Guard { .. } | Op::Poll | Op::LoopEntry | Op::Checkpoint) {
            state.restart = self.graph.state(node);
        }
        if !self.virtualize(state, block, node) {
            if op != Op::Checkpoint {
                self.rewrite_inputs(state, block, node);
            }
            self.graph.push_fixed(block, node);
        }
        if op.kill() != Kill::Nothing {
            state.restart = NodeId::NONE;
        }
    }

    fn virtualize(&mut self, state: &mut State, block: BlockId, node: NodeId) -> bool {
        let op = self.graph.op(node);
        if let Op::New(class) | Op::NewArray(class) | Op::Box(class, _) = op {
            let is_allowed = is_candidate(&self.graph, node)
                && !self.bans.anywhere.contains(&node)
                && state.objects.len() < MAX_OBJECTS;
            return is_allowed.then(|| self.remove_allocation(state, block, node, class)).is_some();
        }
        if !matches!(op, Op::Load(_) | Op::Store { .. } | Op::Lock | Op::Unlock { .. }) {
            return false;
        }
        let token = self.graph.original(self.graph.input(node, 0));
        if let Op::Store { .. } = op
            && state.is_virtual(token)
        {
            // This may allocate, even the object that is stored into.
            let value = self.value_at(state, block, self.graph.input(node, 2));
            self.graph.set_input(node, 2, value);
        }
        let Some((fields, mut locks)) = state.virtual_contents(token) else { return false };
        let mut fields = fields.to_vec();
        match op {
            Op::Load(access) => {
                let Some(slot) = self.slot_of(token, node, access) else { return false };
                self.substitute(node, fields[slot]);
                return true;
            }
            _ if self.cache_of(token).is_some() => return false,
            Op::Store { access, .. } => {
                let Some(slot) = self.slot_of(token, node, access) else { return false };
                let (value, kind) = (self.graph.input(node, 2), self.tokens[&token].layout[slot].1);
                fields[slot] = if kind < Kind::Int { self.graph.convert(value, kind) } else { value };
            }
            Op::Unlock { .. } if locks == 0 => return false,
            _ => {
                self.graph.report(Rule::RemoveLock);
                locks = if op == Op::Lock { locks + 1 } else { locks - 1 };
            }
        }
        self.update(state, token, Contents::Virtual { fields, locks });
        self.graph.delete(node);
        true
    }

    fn remove_allocation(&mut self, state: &mut State, block: BlockId, node: NodeId, class: ClassId) {
        self.graph.report(Rule::RemoveAllocation);
        let layout = match self.graph.host.class(class).element {
            Some((kind, _)) => {
                (0..self.graph.range(self.graph.input(node, 0)).max as u32).map(|index| (index, kind)).collect()
            }
            None => self.graph.host.instance_fields(class).into(),
        };
        self.add_token(node, class, layout, node);
        let fields = match self.cache_of(node) {
            Some(_) => vec![self.value_at(state, block, self.graph.input(node, 0))],
            None => {
                self.tokens[&node].layout.iter().map(|&(_, kind)| self.graph.constant(arithmetic::zero(kind))).collect()
            }
        };
        self.update(state, node, Contents::Virtual { fields, locks: 0 });
    }

    /// The field that an access means. Only dead code has one that does not fit the object.
    fn slot_of(&self, token: NodeId, node: NodeId, access: Access) -> Option<usize> {
        let object = &self.tokens[&token];
        let key = match (access.place, self.graph.host.class(object.class).element) {
            (Place::Field { offset, .. }, None) => offset.into(),
            (Place::Element(_), Some(_)) => self.graph.as_integer(self.graph.input(node, 1))?,
            _ => return None,
        };
        object
            .layout
            .iter()
            .position(|&(at, kind)| i64::from(at) == key && kind.stack_kind() == access.kind.stack_kind())
    }

    /// Allocates, at the end of a block's body so far, the virtual objects that these values lead to. Says whether
    /// there were any.
    pub(super) fn materialize(
        &mut self,
        state: &mut State,
        block: BlockId,
        values: impl IntoIterator<Item = NodeId>,
    ) -> bool {
        let group = state.closure(values);
        if group.is_empty() {
            return false;
        }
        let is_locked = |&token: &NodeId| state.virtual_contents(token).is_some_and(|(_, locks)| locks > 0);
        let refused = group
            .iter()
            .filter(|token| state.restart.is_none() || is_locked(token))
            .map(|token| self.tokens[token].origin);
        let banned = self.bans.anywhere.len();
        self.bans.anywhere.extend(refused);
        self.is_refuted |= state.restart.is_none() || self.bans.anywhere.len() > banned;

        let frame = state.restart.some().map_or(NodeId::NONE, |restart| self.rewrite_state(state, restart));
        let mut stores = Vec::new();
        // The first of the group holds the others, and as the last one made it needs no card marks.
        for &token in group.iter().rev() {
            self.graph.position = self.graph.position_of(self.tokens[&token].origin);
            let (class, layout) = (self.tokens[&token].class, self.tokens[&token].layout.clone());
            let (stamp, is_array) =
                (Stamp::Object(ObjectStamp::instance(class)), self.graph.host.class(class).element.is_some());
            let (fields, _) = state.virtual_contents(token).expect("it is in the group");
            if let Some(cache) = self.cache_of(token) {
                let object = self.graph.append(block, Op::Box(class, cache), &[fields[0], frame], stamp);
                self.update(state, token, Contents::Real(object));
                continue;
            }
            let object = if is_array {
                let length = self.graph.int(layout.len() as i32);
                self.graph.append(block, Op::NewArray(class), &[length, frame], stamp)
            } else {
                self.graph.append(block, Op::New(class), &[frame], stamp)
            };
            stores.extend(
                layout.iter().zip(fields).map(|(&(at, kind), &value)| (object, class, is_array, at, kind, value)),
            );
            self.update(state, token, Contents::Real(object));
        }
        for (object, class, is_array, at, kind, value) in stores {
            if self.graph.as_constant(value) != Some(arithmetic::zero(kind)) {
                let (access, index) = if is_array {
                    (Access::element(if kind == Kind::Boolean { Kind::Byte } else { kind }), self.graph.int(at as i32))
                } else {
                    (
                        Access {
                            place: Place::Field { holder: self.holder_of(class, at), offset: at },
                            kind,
                            volatile: false,
                        },
                        NodeId::NONE,
                    )
                };
                self.graph.append(
                    block,
                    Op::Store { access, has_barrier: kind == Kind::Reference },
                    &[object, index, state.resolved(value)],
                    Stamp::Void,
                );
            }
        }
        true
    }

    /// The class that declares the field at an offset.
    fn holder_of(&self, class: ClassId, offset: u32) -> ClassId {
        let host = self.graph.host;
        let ancestors = std::iter::successors(host.class(class).superclass, |&class| host.class(class).superclass);
        let has_field = |&class: &ClassId| {
            host.class(class).instance_bytes > offset
                && host.instance_fields(class).iter().any(|field| field.0 == offset)
        };
        ancestors.take_while(has_field).last().unwrap_or(class)
    }
}
