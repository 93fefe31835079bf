//! The HPROF 1.0.2 format, which heap analyzers read. Numbers are big-endian, and an object's id is its heap offset.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use rustc_hash::FxHashMap;
use sunda_meta::layout::{REFERENCE_SHIFT, array};
use sunda_meta::{ClassId, Kind};
use sunda_runtime::{Class, Env, Field, Object, StoppedWorld, ThreadSnapshot, Value};

use crate::lang::backtrace::position;
use crate::lang::language::epoch_nanos;

// The tags of records.
const STRING: u8 = 0x01;
const LOAD_CLASS: u8 = 0x02;
const STACK_FRAME: u8 = 0x04;
const STACK_TRACE: u8 = 0x05;
const SEGMENT: u8 = 0x1c;
const END: u8 = 0x2c;

// The tags of the entries in a segment.
const ROOT_STICKY_CLASS: u8 = 0x05;
const ROOT_THREAD: u8 = 0x08;
const CLASS_DUMP: u8 = 0x20;
const INSTANCE_DUMP: u8 = 0x21;
const OBJECT_ARRAY_DUMP: u8 = 0x22;
const PRIMITIVE_ARRAY_DUMP: u8 = 0x23;
const ROOT_UNKNOWN: u8 = 0xff;

/// The serial number of the trace without frames, which stands for every allocation site.
const EMPTY_TRACE: u32 = 1;
/// A segment ends once it has this size. A larger array is a segment of its own, and is not buffered.
const SEGMENT_BYTES: usize = 1 << 20;
/// A record's length has 32 bits, so the elements of an array beyond this size are omitted.
const MAX_ARRAY_BYTES: usize = u32::MAX as usize - 64;

/// Appends numbers to a `Vec<u8>`.
macro_rules! put {
    ($buffer:expr, $($number:expr),+) => {{
        $($buffer.extend_from_slice(&($number).to_be_bytes());)+
    }};
}

/// The code of a type, and the size of a value of it.
fn describe_kind(kind: Kind) -> (u8, usize) {
    match kind {
        Kind::Boolean => (4, 1),
        Kind::Char => (5, 2),
        Kind::Float => (6, 4),
        Kind::Double => (7, 8),
        Kind::Byte => (8, 1),
        Kind::Short => (9, 2),
        Kind::Int => (10, 4),
        Kind::Long => (11, 8),
        _ => (2, 8),
    }
}

struct Writer<'a> {
    env: &'a Env,
    output: BufWriter<&'a File>,
    /// The entries of the current segment.
    segment: Vec<u8>,
    string_ids: FxHashMap<String, u64>,
    frame_count: u64,
}

pub fn write_dump(env: &Env, world: &StoppedWorld<'_>, file: &File) -> io::Result<()> {
    let (segment, string_ids, frame_count) = Default::default();
    let mut writer = Writer { env, output: BufWriter::new(file), segment, string_ids, frame_count };
    let mut header = b"JAVA PROFILE 1.0.2\0".to_vec();
    put!(header, size_of::<u64>() as u32, (epoch_nanos() / 1_000_000) as u64);
    writer.output.write_all(&header)?;
    let roots = world.list_roots();

    // Readers expect all names and traces before the first segment.
    let (primitives, classes): (Vec<_>, Vec<_>) = env.classes().list_originals().partition(|it| it.primitive.is_some());
    classes.iter().try_for_each(|class| writer.write_class_names(class))?;
    writer.write_record(STACK_TRACE, &[EMPTY_TRACE, 0, 0].map(u32::to_be_bytes).concat())?;
    let threads = world.take_snapshots(|_| true, usize::MAX);
    for (serial, thread) in (1..).zip(threads.iter().filter(|thread| thread.object.is_some())) {
        writer.write_thread(serial, thread)?;
    }

    classes.iter().try_for_each(|class| writer.write_class(class))?;
    primitives.iter().try_for_each(|class| writer.write_object(env.mirror(class.id)))?;
    let mut outcome = Ok(());
    world.visit_objects(|object, _| {
        if outcome.is_ok() {
            outcome = writer.write_object(object);
        }
    });
    outcome?;
    for root in roots {
        let id = writer.get_id(root);
        put!(writer.segment, ROOT_UNKNOWN, id);
    }
    writer.end_segment()?;
    writer.write_record(END, &[])?;
    writer.output.flush()
}

/// It must not be zero.
fn get_class_serial(class: ClassId) -> u32 {
    class.0 + 1
}

impl Writer<'_> {
    fn write_record_header(&mut self, tag: u8, length: usize) -> io::Result<()> {
        let (mut header, microseconds) = (vec![tag], 0u32);
        put!(header, microseconds, length as u32);
        self.output.write_all(&header)
    }

    fn write_record(&mut self, tag: u8, body: &[u8]) -> io::Result<()> {
        self.write_record_header(tag, body.len())?;
        self.output.write_all(body)
    }

    fn end_segment(&mut self) -> io::Result<()> {
        if !self.segment.is_empty() {
            self.write_record_header(SEGMENT, self.segment.len())?;
        }
        self.flush_entries()
    }

    fn flush_entries(&mut self) -> io::Result<()> {
        self.output.write_all(&self.segment)?;
        self.segment.clear();
        Ok(())
    }

    /// Returns the id of `text`, and writes its record if it is new.
    fn intern_string(&mut self, text: &str) -> io::Result<u64> {
        if let Some(&id) = self.string_ids.get(text) {
            return Ok(id);
        }
        let id = self.string_ids.len() as u64 + 1;
        self.string_ids.insert(text.to_owned(), id);
        self.write_record(STRING, &[&id.to_be_bytes(), text.as_bytes()].concat()).map(|()| id)
    }

    fn get_id(&self, object: impl Into<Option<Object>>) -> u64 {
        u64::from(self.env.reference(object.into())) << REFERENCE_SHIFT
    }

    fn get_class_id(&self, class: ClassId) -> u64 {
        self.get_id(self.env.mirror(class))
    }

    fn put_value(&mut self, kind: Kind, value: Value) {
        let bits = match value {
            Value::Int(value) => value as u64,
            Value::Long(value) => value as u64,
            Value::Float(value) => value.to_bits().into(),
            Value::Double(value) => value.to_bits(),
            _ => self.get_id(value.reference()),
        };
        self.segment.extend_from_slice(&bits.to_be_bytes()[8 - describe_kind(kind).1..]);
    }

    fn write_class_names(&mut self, class: &Class) -> io::Result<()> {
        let (name_id, mut body) = (self.intern_string(&class.name)?, Vec::new());
        put!(body, get_class_serial(class.id), self.get_class_id(class.id), EMPTY_TRACE, name_id);
        self.write_record(LOAD_CLASS, &body)?;
        class.fields.iter().try_for_each(|field| self.intern_string(class.field_name_and_type(field.index).0).map(drop))
    }

    fn write_thread(&mut self, serial: u32, thread: &ThreadSnapshot) -> io::Result<()> {
        let (trace_serial, mut trace) = (EMPTY_TRACE + serial, Vec::new());
        put!(trace, trace_serial, serial, thread.frames.len() as u32);
        for &frame in &thread.frames {
            let (method, (source, line)) = (self.env.runtime().method(frame.method), position(self.env, frame));
            self.frame_count += 1;
            let mut body = self.frame_count.to_be_bytes().to_vec();
            for text in [&*method.name, &*method.descriptor, source.unwrap_or("Unknown Source")] {
                put!(body, self.intern_string(text)?);
            }
            // The format's line number for a native method.
            put!(body, get_class_serial(method.holder), if frame.bci.is_none() { -3 } else { line });
            self.write_record(STACK_FRAME, &body)?;
            put!(trace, self.frame_count);
        }
        let id = self.get_id(thread.object);
        put!(self.segment, ROOT_THREAD, id, serial, trace_serial);
        self.write_record(STACK_TRACE, &trace)
    }

    /// The fields of an instance in the format's order, in which a class precedes its superclass.
    fn list_instance_fields<'a>(env: &'a Env, class: ClassId) -> impl Iterator<Item = Field> + use<'a> {
        env.classes().superclasses(class).flat_map(|class| &class.fields).copied().filter(|field| !field.is_static())
    }

    fn measure_instance(&self, class: ClassId) -> u32 {
        Self::list_instance_fields(self.env, class).map(|field| describe_kind(field.kind).1 as u32).sum()
    }

    fn write_class(&mut self, class: &Class) -> io::Result<()> {
        let (env, id) = (self.env, self.get_class_id(class.id));
        if !class.is_mortal {
            put!(self.segment, ROOT_STICKY_CLASS, id);
        }
        let superclass_id = class.superclass.map_or(0, |superclass| self.get_class_id(superclass));
        let mirror = env.mirror(class.id);
        let loader_field = env.classes().find_field(env.class_of(mirror), "classLoader");
        let loader_id = self.get_id(loader_field.and_then(|field| env.get(mirror, field).reference()));
        let (instance_bytes, constant_count) = (self.measure_instance(class.id), 0u16);
        put!(self.segment, CLASS_DUMP, id, EMPTY_TRACE, superclass_id, loader_id);
        // The signers, the protection domain and two reserved ids.
        self.segment.extend([0; 4 * size_of::<u64>()]);
        put!(self.segment, instance_bytes, constant_count);
        for is_static in [true, false] {
            let fields = class.fields.iter().filter(|field| field.is_static() == is_static);
            put!(self.segment, fields.clone().count() as u16);
            for &field in fields {
                let name_id = self.intern_string(class.field_name_and_type(field.index).0)?;
                put!(self.segment, name_id, describe_kind(field.kind).0);
                if is_static {
                    self.put_value(field.kind, env.get_static(field));
                }
            }
        }
        Ok(())
    }

    fn write_object(&mut self, object: Object) -> io::Result<()> {
        if self.segment.len() >= SEGMENT_BYTES {
            self.end_segment()?;
        }
        let (env, class) = (self.env, self.env.class_of(object));
        if let Some((kind, _)) = env.runtime().class(class).element {
            return self.write_array(object, kind);
        }
        let (id, class_id, length) = (self.get_id(object), self.get_class_id(class), self.measure_instance(class));
        put!(self.segment, INSTANCE_DUMP, id, EMPTY_TRACE, class_id, length);
        Self::list_instance_fields(env, class).for_each(|field| self.put_value(field.kind, env.get(object, field)));
        Ok(())
    }

    fn write_array(&mut self, object: Object, kind: Kind) -> io::Result<()> {
        let (env, (type_code, value_bytes)) = (self.env, describe_kind(kind));
        let length = env.array_length(object).min(MAX_ARRAY_BYTES / value_bytes);
        let is_large = length * value_bytes > SEGMENT_BYTES;
        if is_large {
            self.end_segment()?;
        }
        let (id, class_id) = (self.get_id(object), self.get_class_id(env.class_of(object)));
        match kind {
            Kind::Reference => put!(self.segment, OBJECT_ARRAY_DUMP, id, EMPTY_TRACE, length as u32, class_id),
            _ => put!(self.segment, PRIMITIVE_ARRAY_DUMP, id, EMPTY_TRACE, length as u32, type_code),
        }
        if is_large {
            self.write_record_header(SEGMENT, self.segment.len() + length * value_bytes)?;
        }
        let element_bytes = if kind == Kind::Reference { size_of::<u32>() } else { value_bytes };
        let start = env.address(object).wrapping_add(array::ELEMENTS as usize);
        // SAFETY: these bytes are the array's elements, and the world is stopped.
        let elements = unsafe { std::slice::from_raw_parts(start, length * element_bytes) };
        for chunk in elements.chunks(SEGMENT_BYTES) {
            if kind == Kind::Reference {
                let references = chunk.as_chunks().0.iter().map(|&bytes| u32::from_ne_bytes(bytes));
                references.for_each(|reference| put!(self.segment, u64::from(reference) << REFERENCE_SHIFT));
            } else {
                self.segment.extend(chunk.chunks(element_bytes).flat_map(|element| element.iter().rev()));
            }
            if is_large {
                self.flush_entries()?;
            }
        }
        Ok(())
    }
}
