//! Which method a call runs (JVMS 5.4.5 and 5.4.6), and how machine code finds it.

use sunda_meta::layout::record;
use sunda_meta::{AccessFlags, CallInfo, ClassId, Dispatch, MethodId};

use super::Origin;
use super::layout::overridable_methods;
use crate::values::{ILLEGAL_ACCESS, INCOMPATIBLE};
use crate::{Class, ClassTable, Method, Result, Throw};

const ABSTRACT_METHOD: &str = "java/lang/AbstractMethodError";

impl ClassTable {
    /// How `invokevirtual` or `invokestatic` reaches a resolved method.
    pub fn virtual_call(&self, method: MethodId) -> CallInfo {
        let resolved = self.method(method);
        let holder = self.class(resolved.holder);
        if holder.is_interface() && !resolved.flags.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE) {
            return self.interface_call(holder.id, method);
        }
        let offset = resolved.vtable_offset.get_or_init(|| {
            let slot =
                overridable_methods(holder.file()?).position(|it| Some(it) == resolved.index.map(usize::from))?;
            Some(record::VTABLE as u32 + 8 * (holder.vtable.start + slot as u32))
        });
        let dispatch = offset.map_or(Dispatch::Direct, |offset| Dispatch::Virtual { offset });
        CallInfo { method, dispatch }
    }

    /// How `invokeinterface` reaches a method that it resolved through `interface`.
    pub fn interface_call(&self, interface: ClassId, method: MethodId) -> CallInfo {
        let selector = self.dispatcher.selector(interface, method);
        CallInfo { method, dispatch: Dispatch::Interface { selector, interface } }
    }

    /// The method that a call runs for a receiver of exactly this class.
    pub fn select(&self, call: CallInfo, receiver: ClassId) -> Result<MethodId> {
        let resolved = self.method(call.method);
        let name = |class| self.class(class).java_name();
        let selected = match call.dispatch {
            Dispatch::Direct => Some(resolved),
            Dispatch::Interface { interface, .. } if !self.is_subtype(receiver, interface) => {
                let (receiver, interface) = (name(receiver), name(interface));
                let message = format!("Class {receiver} does not implement the requested interface {interface}");
                return Err(Throw::new(INCOMPATIBLE, message));
            }
            _ if resolved.flags.contains(AccessFlags::PRIVATE) => Some(resolved),
            _ => match self.last_override(resolved, receiver) {
                None => self.default_method(receiver, resolved)?,
                found => found,
            },
        };
        let describe = |method: &Method| self.describe_method(method.holder, &method.name, &method.descriptor);
        let Some(selected) = selected.filter(|method| method.origin != Origin::Abstract) else {
            let (receiver, method) = (name(receiver), describe(resolved));
            let message = format!(
                "Receiver class {receiver} does not define or inherit an implementation of the resolved method '{method}'"
            );
            return Err(Throw::new(ABSTRACT_METHOD, message));
        };
        let is_callable = selected.flags.intersects(AccessFlags::PUBLIC | AccessFlags::PRIVATE);
        if matches!(call.dispatch, Dispatch::Interface { .. }) && !is_callable {
            return Err(Throw::new(ILLEGAL_ACCESS, format!("'{}'", describe(selected))));
        }
        Ok(self.get_current_method(selected.id))
    }

    /// The lowest method among the receiver's classes that is `resolved` or overrides it, if only through another.
    fn last_override<'a>(&'a self, resolved: &'a Method, receiver: ClassId) -> Option<&'a Method> {
        let below = self.superclasses(receiver).take_while(|class| class.id != resolved.holder);
        let declared = below.filter_map(|class| self.own_method(class.id, &resolved.name, &resolved.descriptor));
        let bound = AccessFlags::STATIC | AccessFlags::PRIVATE;
        let mut candidates = declared.map(|id| self.method(id)).filter(|method| !method.flags.intersects(bound));
        if resolved.flags.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED) {
            return candidates.next().or((!self.class(resolved.holder).is_interface()).then_some(resolved));
        }
        let mut chain = vec![resolved];
        for candidate in candidates.collect::<Vec<_>>().into_iter().rev() {
            let class = self.class(candidate.holder);
            if chain.iter().any(|above| class.may_override(self.class(above.holder), above.flags)) {
                chain.push(candidate);
            }
        }
        chain.pop()
    }

    fn default_method(&self, class: ClassId, resolved: &Method) -> Result<Option<&Method>> {
        let candidates = self.maximally_specific(class, &resolved.name, &resolved.descriptor);
        let mut concrete = candidates.into_iter().map(|id| self.method(id)).filter(|it| it.origin != Origin::Abstract);
        match (concrete.next(), concrete.next()) {
            (Some(first), Some(second)) => {
                let [first, second] = [first, second].map(|it| format!("{}.{}", self.class(it.holder).name, it.name));
                Err(Throw::new(INCOMPATIBLE, format!("Conflicting default methods: {first} {second}")))
            }
            (only, _) => Ok(only),
        }
    }

    /// The method that `invokespecial` runs.
    pub(super) fn select_special(&self, user: &Class, referenced: &Class, resolved: &Method) -> Result<MethodId> {
        if &*resolved.name == "<init>" {
            return Ok(resolved.id);
        }
        let is_super_call =
            !referenced.is_interface() && referenced.id != user.id && self.is_subtype(user.id, referenced.id);
        let start = user.superclass.filter(|_| is_super_call).unwrap_or(referenced.id);
        let declared =
            self.superclasses(start).filter_map(|it| self.own_method(it.id, &resolved.name, &resolved.descriptor));
        let is_visible =
            |it: &Method| !referenced.is_interface() || it.holder == start || it.flags.contains(AccessFlags::PUBLIC);
        let found = match declared.map(|id| self.method(id)).find(|it| !it.is_static() && is_visible(it)) {
            None => self.default_method(start, resolved)?,
            found => found,
        };
        found.filter(|method| method.origin != Origin::Abstract).map(|method| method.id).ok_or_else(|| {
            Throw::new(
                ABSTRACT_METHOD,
                format!("'{}'", self.describe_method(start, &resolved.name, &resolved.descriptor)),
            )
        })
    }
}
