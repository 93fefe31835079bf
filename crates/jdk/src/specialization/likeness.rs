//! When one specialization serves two functions: if they agree in all that the partial evaluator would fold.
//!
//! The objects need not be the same. Code that is compiled for a template reads the references that it needs from the
//! function that it is called on, so identity and mutable state are always that function's own.

use rustc_hash::FxHashMap;
use sunda_meta::{AccessFlags, ClassId, Likeness};
use sunda_runtime::{Env, Object, Value};

use super::frozen_array;
use crate::support::boxes::boxed_kind;

/// Functions that reach more objects than this are not compared.
const MAX_OBJECTS: usize = 20_000;

/// What an object has in common with an instance of this class that it is like.
pub fn likeness(env: &Env, class: ClassId) -> Likeness {
    let class = env.runtime().class(class);
    let is_value = || {
        ["sunda/Const", "java/util/ImmutableCollections", "java/util/Optional"]
            .iter()
            .any(|it| class.name.starts_with(it))
    };
    match &*class.name {
        // Code compares these with constants, or the optimizer needs the very object.
        "java/lang/Object" | "java/lang/Class" | "java/lang/String" => Likeness::Identity,
        name if name.starts_with("java/lang/invoke/") || class.flags.contains(AccessFlags::ENUM) => Likeness::Identity,
        name if !class.is_trusted || class.is_hidden || boxed_kind(name).is_some() || is_value() => Likeness::Fields,
        _ if class.is_array() => Likeness::Fields,
        _ => Likeness::Class,
    }
}

/// Whether the graphs that final fields and frozen arrays span from two objects have one shape and the same numbers.
pub fn are_alike(env: &Env, template: Object, function: Object) -> bool {
    let mut comparison = Comparison { env, pending: vec![(template, function)], partners: Default::default() };
    env.scope(|| {
        while let Some((first, second)) = comparison.pending.pop() {
            if !comparison.objects_agree(first, second) {
                return false;
            }
        }
        true
    })
}

/// Nothing here allocates on the heap, so references stay as they are.
struct Comparison<'a> {
    env: &'a Env,
    pending: Vec<(Object, Object)>,
    /// For each side, what each object that was met corresponds to.
    partners: [FxHashMap<u32, u32>; 2],
}

impl Comparison<'_> {
    fn objects_agree(&mut self, first: Object, second: Object) -> bool {
        let (env, class) = (self.env, self.env.class_of(first));
        let [x, y] = [first, second].map(|object| env.reference(Some(object)));
        match (self.partners[0].insert(x, y), self.partners[1].insert(y, x)) {
            (None, None) if class == env.class_of(second) && self.partners[0].len() <= MAX_OBJECTS => {}
            (partner, _) => return partner == Some(y),
        }
        match likeness(env, class) {
            Likeness::Identity => x == y,
            Likeness::Class => true,
            Likeness::Fields if env.runtime().class(class).is_array() => {
                env.array_length(first) == env.array_length(second)
            }
            Likeness::Fields => {
                env.classes().instance_fields(class).into_iter().filter(|it| it.flags.is_final()).all(|field| {
                    let (x, y) = (env.get(first, field), env.get(second, field));
                    self.values_agree(x, y) && (frozen_array(env, field).is_none() || self.elements_agree(x, y))
                })
            }
        }
    }

    fn elements_agree(&mut self, first: Value, second: Value) -> bool {
        let (env, Some((first, second))) = (self.env, first.reference().zip(second.reference())) else { return true };
        let length = env.array_length(first);
        length == env.array_length(second)
            && (0..length).all(|index| self.values_agree(env.element(first, index), env.element(second, index)))
    }

    /// Objects are left for later.
    fn values_agree(&mut self, first: Value, second: Value) -> bool {
        match (first, second) {
            (Value::Int(x), Value::Int(y)) => x == y,
            (Value::Long(x), Value::Long(y)) => x == y,
            (Value::Float(x), Value::Float(y)) => x.to_bits() == y.to_bits(),
            (Value::Double(x), Value::Double(y)) => x.to_bits() == y.to_bits(),
            (Value::Reference(Some(x)), Value::Reference(Some(y))) => {
                self.pending.push((x, y));
                true
            }
            (x, y) => matches!((x, y), (Value::Reference(None), Value::Reference(None))),
        }
    }
}
