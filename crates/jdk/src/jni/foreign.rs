//! `java.lang.foreign`. The library lowers each call to primitives in registers and stack slots, and requests a stub.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use sunda_bytecode::writer::ClassWriter;
use sunda_meta::convention::Location;
use sunda_meta::{AccessFlags, Kind, MethodId, Signature};
use sunda_runtime::{Downcall, Env, Global, Object, Result, Throw, UpcallFrame, UpcallStub, Value};

use super::libraries::{LINK_ERROR, explain_denial};
use crate::invoke::hidden::{ENTRY, Owner, define_hidden, erased};
use crate::invoke::linkers::linker;
use crate::lang::threads;
use crate::support::objects::{Objects, internal};

/// A `VMStorage`.
#[derive(Clone, Copy)]
enum Storage {
    At(Location),
    Target,
    ResultBuffer,
    ErrnoBuffer,
}

#[derive(Default)]
struct Stubs {
    /// The link to the method for each descriptor and assignment of locations. A program has few, so they stay.
    downcalls: Mutex<FxHashMap<(String, Downcall), u32>>,
    upcalls: Mutex<FxHashMap<u64, UpcallStub>>,
    unused_upcalls: Mutex<Vec<UpcallStub>>,
}

natives! {
    "jdk/internal/vm/ForeignLinkerSupport" {
        Free "isSupported0" () => true;
    }
    "jdk/internal/foreign/abi/NativeEntryPoint" {
        Free "makeDowncallStub" => create_downcall;
        Free "freeDowncallStub0" () => true;
    }
    "jdk/internal/foreign/abi/UpcallLinker" {
        Free "makeUpcallStub" => create_upcall;
    }
    "jdk/internal/foreign/abi/UpcallStubs" {
        Free "freeUpcallStub0" (env, address: i64) => free_upcall(env, address as u64);
    }
}

fn check_permission(env: &Env) -> Result<()> {
    explain_denial(env).map_or(Ok(()), |denial| Err(Throw::new(LINK_ERROR, denial)))
}

/// Null stands for the offset that follows an object.
fn read_storages(env: &Env, array: Option<Object>) -> Result<Vec<Option<Storage>>> {
    let read = |storage| match ["type", "indexOrOffset"].map(|name| env.get_named(storage, name).int()) {
        [0, register] => Ok(Storage::At(Location::General(register as u8))),
        [1, register] => Ok(Storage::At(Location::Vector(register as u8))),
        [3, offset] => Ok(Storage::At(Location::Stack(offset as u32))),
        [4, 0] => Ok(Storage::Target),
        [4, 1] => Ok(Storage::ResultBuffer),
        [4, 2] => Ok(Storage::ErrnoBuffer),
        [kind, index] => Err(internal(format!("unknown VMStorage of type {kind} and index {index}"))),
    };
    env.elements(array).into_iter().map(|value| value.reference().map(read).transpose()).collect()
}

/// The registers of a result, each with its offset in the result buffer, where a vector register takes 16 bytes.
fn read_results(env: &Env, array: Option<Object>) -> Result<Vec<(u32, Location)>> {
    let (mut results, mut offset) = (Vec::new(), 0);
    for storage in read_storages(env, array)? {
        let Some(Storage::At(location)) = storage else { return Err(internal("a result is not in a register")) };
        results.push((offset, location));
        offset += if matches!(location, Location::Vector(_)) { 16 } else { 8 };
    }
    Ok(results)
}

/// The kinds of a `MethodType`'s parameters and of its result.
fn read_kinds(env: &Env, method_type: Object) -> Result<(Vec<Kind>, Kind)> {
    let read_kind = |mirror: Value| Ok(env.kind(env.mirrored_class(mirror.object()?)));
    let parameters = env.elements(env.get_named(method_type, "ptypes").reference()).into_iter().map(read_kind);
    Ok((parameters.collect::<Result<_>>()?, read_kind(env.get_named(method_type, "rtype"))?))
}

/// Returns the link that `linkToNative` follows, so that a constant handle becomes a direct call of the stub.
#[expect(clippy::too_many_arguments, reason = "the JDK declares them")]
fn create_downcall(
    env: &Env,
    method_type: Object,
    _: (),
    arguments: Option<Object>,
    results: Option<Object>,
    _: (),
    _: (),
    needs_transition: bool,
) -> Result<i64> {
    check_permission(env)?;
    let mut downcall =
        Downcall { results: read_results(env, results)?, is_critical: !needs_transition, ..Downcall::default() };
    for (index, storage) in read_storages(env, arguments)?.into_iter().enumerate() {
        match storage {
            Some(Storage::At(location)) => downcall.arguments.push((index, location)),
            Some(Storage::Target) => downcall.target = index,
            Some(Storage::ResultBuffer) => downcall.result_buffer = Some(index),
            Some(Storage::ErrnoBuffer) => downcall.errno_buffer = Some(index),
            None => {}
        }
    }
    let (parameters, result) = read_kinds(env, method_type)?;
    let (known, key) = (&env.library().get_state::<Stubs>().downcalls, (erased(parameters, result), downcall));
    if let Some(&link) = known.lock().get(&key) {
        return Ok(link.into());
    }
    let mut class = ClassWriter::new("java/lang/invoke/LambdaForm$Downcall");
    class.method(ENTRY | AccessFlags::NATIVE, "call", &key.0, 0);
    let method = define_hidden(env, class, Owner::Library, true)?;
    // SAFETY: the library has derived both from one function descriptor, and the embedder has granted native code.
    unsafe { env.runtime().implement_downcall(method, key.1.clone()) };
    let link = env.runtime().link_to(env.classes().virtual_call(method))?;
    Ok((*known.lock().entry(key).or_insert(link)).into())
}

/// A method handle over primitives, and where C has each.
struct Upcall {
    handle: Global,
    invoker: MethodId,
    /// `None` is the address of the result buffer.
    parameters: Vec<(Kind, Option<Location>)>,
    results: Vec<(u32, Location)>,
}

fn create_upcall(env: &Env, handle: Object, _: (), registers: Object) -> Result<i64> {
    check_permission(env)?;
    let (kinds, result) = read_kinds(env, env.read(handle, "java/lang/invoke/MethodHandle", "type")?.object()?)?;
    let descriptor =
        erased([Kind::Reference].into_iter().chain(kinds.iter().map(|it| it.stack_kind())), result.stack_kind());
    let signature = Signature::parse(&descriptor)?;
    let storages = read_storages(env, env.get_named(registers, "argRegs").reference())?;
    let locations =
        storages.into_iter().map(|it| if let Some(Storage::At(location)) = it { Some(location) } else { None });
    let upcall = Upcall {
        handle: env.global(handle),
        invoker: linker(env, "invokeBasic", &signature)?,
        parameters: kinds.into_iter().zip(locations).collect(),
        results: read_results(env, env.get_named(registers, "retRegs").reference())?,
    };
    let stubs = env.library().get_state::<Stubs>();
    let unused = stubs.unused_upcalls.lock().pop();
    let stub = unused.map_or_else(|| UpcallStub::new(env.runtime()), Ok)?;
    stub.set_handler(Some(Arc::new(move |env, frame| upcall.run(env, frame))));
    let address = stub.get_address();
    stubs.upcalls.lock().insert(address, stub);
    Ok(address as i64)
}

fn free_upcall(env: &Env, address: u64) -> bool {
    let stubs = env.library().get_state::<Stubs>();
    let Some(stub) = stubs.upcalls.lock().remove(&address) else { return false };
    stub.set_handler(None);
    stubs.unused_upcalls.lock().push(stub);
    true
}

impl Upcall {
    fn run(&self, env: &Env, frame: &mut UpcallFrame) {
        let mut buffer = [0u64; 4];
        let bits = match self.call_handle(env, frame, buffer.as_mut_ptr()) {
            Ok(Value::Int(value)) => Some(value as u64),
            Ok(Value::Long(value)) => Some(value as u64),
            Ok(Value::Float(value)) => Some(value.to_bits().into()),
            Ok(Value::Double(value)) => Some(value.to_bits()),
            Ok(_) | Err(Throw::Terminated) => None,
            // The library ends the program for an exception of the target. One from before that, such as a stack
            // overflow, cannot pass through C either.
            Err(thrown) => {
                let trace = env.exception(thrown).and_then(|it| crate::lang::backtrace::stack_trace(env, it));
                crate::io::standard::report(
                    env,
                    &format!("Uncaught exception in an upcall: {}", trace.unwrap_or_default()),
                );
                _ = crate::lang::shutdown::halt(env, 1);
                None
            }
        };
        for &(offset, location) in &self.results {
            // SAFETY: the location is a register of the frame.
            unsafe { frame.locate(location).write(bits.unwrap_or(buffer[offset as usize / 8])) };
        }
    }

    fn call_handle(&self, env: &Env, frame: &mut UpcallFrame, buffer: *mut u64) -> Result<Value> {
        if env.is_at_top_level() && env.thread_object().is_none() {
            threads::attach_native(env, None, None, true)?;
        }
        let read = |&(kind, location): &(Kind, Option<Location>)| match location {
            // SAFETY: the function descriptor promises a primitive of this kind there.
            Some(location) => unsafe { env.load(frame.locate(location).cast(), kind) },
            None => Value::Long(buffer as i64),
        };
        let handle = Value::from(env.local(&self.handle));
        let arguments: SmallVec<Value, 8> = [handle].into_iter().chain(self.parameters.iter().map(read)).collect();
        env.call(self.invoker, &arguments)
    }
}
