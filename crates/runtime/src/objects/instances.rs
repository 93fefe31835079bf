//! Allocation, headers and fields.

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering};

use sunda_heap::{Goal, Request};
use sunda_meta::layout::{array, object};
use sunda_meta::{AccessFlags, ClassId, Kind};

use crate::classes::MIRRORED_CLASS;
use crate::values::OUT_OF_MEMORY;
use crate::{Env, Field, LoaderId, Object, Result, Throw, Value};

fn ordering(field: Field, plain: Ordering) -> Ordering {
    if field.flags.contains(AccessFlags::VOLATILE) { Ordering::SeqCst } else { plain }
}

impl Env {
    /// A reference to a new object. No safepoint follows its allocation.
    pub(crate) fn allocate(&self, request: Request) -> Result<u32> {
        let heap = &self.runtime().heap;
        // SAFETY: the thread is running, so the buffer is its own; requests are made from the words of loaded classes.
        let attempt = || unsafe { heap.allocate(&mut *self.buffer.get(), &self.claimed_bytes, request) };
        // Allocating before the others resume keeps them from taking the room that the collection made.
        let after_collection =
            || self.stop_world(|world| attempt().or_else(|| self.collect(world, Goal::Room(request)).then(attempt)?));
        let from_reserve = || {
            let extensions = std::iter::from_fn(|| (self.uses_reserves() && heap.extend_limit()).then_some(()));
            extensions.flat_map(|()| after_collection()).next()
        };
        let reference = attempt().or_else(after_collection).or_else(from_reserve);
        reference.ok_or_else(|| Throw::new(OUT_OF_MEMORY, "Java heap space"))
    }

    /// An instance of a class, which is initialized first. No constructor runs.
    pub fn new_instance(&self, class: ClassId) -> Result<Object> {
        let class = self.runtime().class(class);
        let is_special = class.flags.intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE);
        if is_special || class.id == self.runtime().core().class {
            return Err(Throw::new("java/lang/InstantiationException", class.java_name()));
        }
        self.initialize(class.id)?;
        Ok(self.hold(self.allocate(Request::instance(class.word))?))
    }

    /// An instance, or an array of this length, among the mirrors: a full heap does not prevent it, and it never dies.
    pub(crate) fn new_immortal(&self, class: ClassId, length: u32) -> Option<Object> {
        let runtime = self.runtime();
        let class = runtime.class(class);
        let bytes = class.element.map_or(class.instance_bytes.into(), |(kind, _)| array::bytes(kind, length));
        // The collector reads no header there, so a slot after the object keeps its class loaded.
        let class_slot = u32::try_from(bytes).ok()?;
        let block = runtime.heap.allocate_mirror(class_slot.checked_add(4)?)?;
        let fields =
            runtime.classes.instance_fields(class.id).into_iter().filter(|field| field.kind == Kind::Reference);
        let slots = if matches!(class.element, Some((Kind::Reference, _))) { length } else { 0 };
        let elements = (0..slots).map(|index| array::ELEMENTS as u32 + 4 * index);
        // SAFETY: the block is zeroed, and large enough for the object.
        unsafe {
            runtime.heap.address(block).cast::<u32>().write(class.word);
            runtime.heap.address(block).add(class_slot as usize).cast::<u32>().write(class.mirror);
            runtime
                .heap
                .add_mirror_references(block, fields.map(|field| field.offset).chain(elements).chain([class_slot]));
        }
        let object = self.hold(block);
        if class.is_array() {
            self.word_at(object, array::LENGTH as u32).store(length, Ordering::Relaxed);
        }
        Some(object)
    }

    /// An object that the program believes to exist already, so that a full heap must not prevent it.
    pub(crate) fn materialize(&self, class: ClassId, length: u32) -> Result<Object> {
        let runtime = self.runtime();
        self.allocate(Request::array(runtime.class(class).word, length)).map(|it| self.hold(it)).or_else(|throw| {
            let object = self.new_immortal(class, length).ok_or(throw)?;
            runtime.heap.make_mortal(self.reference(Some(object)));
            Ok(object)
        })
    }

    #[inline]
    pub(crate) fn word_at(&self, object: Object, offset: u32) -> &AtomicU32 {
        // SAFETY: callers name a word of the header, of an array's or of a mirror's, and drop it before a safepoint.
        unsafe { AtomicU32::from_ptr(self.address(object).add(offset as usize).cast()) }
    }

    #[inline]
    pub(crate) fn mark(&self, object: Object) -> &AtomicU32 {
        self.word_at(object, object::MARK as u32)
    }

    #[inline]
    pub fn class_of(&self, object: Object) -> ClassId {
        self.classes().class_of_word(self.word_at(object, object::CLASS as u32).load(Ordering::Relaxed))
    }

    pub fn is_instance(&self, object: Object, class: ClassId) -> bool {
        self.classes().is_subtype(self.class_of(object), class)
    }

    /// The `Class` object.
    pub fn mirror(&self, class: ClassId) -> Object {
        self.hold(self.runtime().class(class).mirror)
    }

    /// The class that a `Class` object stands for.
    pub fn mirrored_class(&self, mirror: Object) -> ClassId {
        assert_eq!(self.class_of(mirror), self.runtime().core().class, "only a mirror stands for a class");
        ClassId(self.word_at(mirror, MIRRORED_CLASS).load(Ordering::Relaxed))
    }

    pub fn identity_hash(&self, object: Object) -> i32 {
        let install =
            |mark: u32| (mark >> object::HASH_SHIFT == 0).then(|| mark | self.next_hash() << object::HASH_SHIFT);
        let mark = self.mark(object);
        let known = mark.try_update(Ordering::Relaxed, Ordering::Relaxed, install).err();
        (known.unwrap_or_else(|| mark.load(Ordering::Relaxed)) >> object::HASH_SHIFT) as i32
    }

    /// Marsaglia's xorshift, cut to the bits of the header and never zero.
    fn next_hash(&self) -> u32 {
        let mut state = self.hash_state.get();
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
        self.hash_state.set(state);
        (state >> object::HASH_SHIFT).max(1)
    }

    /// # Safety
    /// `address` is aligned and holds a value of this kind; a reference must lie in an object of this heap.
    #[inline]
    pub unsafe fn load(&self, address: *mut u8, kind: Kind) -> Value {
        // SAFETY: the caller's promise.
        unsafe { self.load_ordered(address, kind, Ordering::Acquire) }
    }

    /// Stores a value, narrowed to the kind, and marks the card of a reference.
    ///
    /// # Safety
    /// As for [`load`](Self::load), and a reference is of a type that the slot may hold.
    #[inline]
    pub unsafe fn store(&self, address: *mut u8, kind: Kind, value: Value) {
        // SAFETY: the caller's promise.
        unsafe { self.store_ordered(address, kind, value, Ordering::Release) }
    }

    #[inline]
    unsafe fn load_ordered(&self, address: *mut u8, kind: Kind, ordering: Ordering) -> Value {
        // SAFETY: as for `load`.
        let bits = unsafe {
            match kind.bytes() {
                1 => AtomicU8::from_ptr(address).load(ordering).into(),
                2 => AtomicU16::from_ptr(address.cast()).load(ordering).into(),
                4 => AtomicU32::from_ptr(address.cast()).load(ordering).into(),
                _ => AtomicU64::from_ptr(address.cast()).load(ordering),
            }
        };
        self.decode(kind, bits)
    }

    #[inline]
    unsafe fn store_ordered(&self, address: *mut u8, kind: Kind, value: Value, ordering: Ordering) {
        let bits = self.encode(kind, value);
        // SAFETY: as for `store`.
        unsafe {
            match kind.bytes() {
                1 => AtomicU8::from_ptr(address).store(bits as u8, ordering),
                2 => AtomicU16::from_ptr(address.cast()).store(bits as u16, ordering),
                4 => AtomicU32::from_ptr(address.cast()).store(bits as u32, ordering),
                _ => AtomicU64::from_ptr(address.cast()).store(bits, ordering),
            }
            if kind == Kind::Reference {
                sunda_heap::CardTableBarrierSet::record_write(self.runtime().heap.base(), address.cast());
            }
        }
    }

    /// Where a field is: in this object, or without one among its holder's statics.
    #[inline]
    #[track_caller]
    fn field_address(&self, object: Option<Object>, field: Field) -> *mut u8 {
        let runtime = self.runtime();
        assert_eq!(runtime.class(field.holder).fields.get(usize::from(field.index)), Some(&field), "no such field");
        let start = match object {
            Some(object) if !field.is_static() && self.is_instance(object, field.holder) => self.address(object),
            None if field.is_static() => runtime.heap.address(runtime.class(field.holder).mirror),
            _ => panic!("{:?} is not there", runtime.class(field.holder).field_name_and_type(field.index)),
        };
        start.wrapping_add(field.offset as usize)
    }

    #[inline]
    #[track_caller]
    pub fn get(&self, object: Object, field: Field) -> Value {
        // SAFETY: the object has this field.
        unsafe {
            self.load_ordered(self.field_address(Some(object), field), field.kind, ordering(field, Ordering::Acquire))
        }
    }

    /// Panics unless the field may hold `value`.
    #[inline]
    #[track_caller]
    pub fn set(&self, object: Object, field: Field, value: impl Into<Value>) {
        self.set_field(Some(object), field, value.into());
    }

    /// Does not initialize the class.
    pub fn get_static(&self, field: Field) -> Value {
        // SAFETY: the mirror has this field.
        unsafe { self.load_ordered(self.field_address(None, field), field.kind, ordering(field, Ordering::Acquire)) }
    }

    pub fn set_static(&self, field: Field, value: impl Into<Value>) {
        self.set_field(None, field, value.into());
    }

    #[inline]
    #[track_caller]
    fn set_field(&self, object: Option<Object>, field: Field, value: Value) {
        if let Value::Reference(Some(stored)) = value {
            let holder = self.runtime().class(field.holder);
            self.assert_assignable(stored, holder.field_name_and_type(field.index).1, holder.loader);
        }
        // SAFETY: the value has been checked.
        unsafe { self.set_unchecked(object, field, value) }
    }

    /// Panics unless a field or parameter with this `descriptor`, in a class of `loader`, may hold `object`.
    #[inline]
    #[track_caller]
    pub(crate) fn assert_assignable(&self, object: Object, descriptor: &str, loader: LoaderId) {
        let class = self.class_of(object);
        let fits = descriptor == "Ljava/lang/Object;" || self.classes().is_assignable(class, descriptor, loader);
        assert!(fits, "{} does not fit {descriptor}", self.runtime().class(class).name);
    }

    /// # Safety
    /// If `value` is an object, verified code could store it in the field.
    #[inline]
    #[track_caller]
    pub(crate) unsafe fn set_unchecked(&self, object: Option<Object>, field: Field, value: Value) {
        // SAFETY: the object or the mirror has this field.
        unsafe {
            self.store_ordered(self.field_address(object, field), field.kind, value, ordering(field, Ordering::Release))
        }
    }

    #[track_caller]
    fn named_field(&self, object: Object, name: &str) -> Field {
        let class = self.runtime().class(self.class_of(object));
        self.classes().find_field(class.id, name).unwrap_or_else(|| panic!("{} has no field {name}", class.name))
    }

    /// Reads a field that the object is known to have. A subclass's field of the same name hides it.
    #[track_caller]
    pub fn get_named(&self, object: Object, name: &str) -> Value {
        self.get(object, self.named_field(object, name))
    }

    #[track_caller]
    pub fn set_named(&self, object: Object, name: &str, value: impl Into<Value>) {
        self.set(object, self.named_field(object, name), value);
    }
}
