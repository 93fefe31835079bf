//! `HotSpotDiagnosticMXBean`'s VM options: the HotSpot flags that describe Sunda, with the values that are true of it.

use std::fmt;

use parking_lot::Mutex;
use sunda_meta::layout::{OBJECT_ALIGNMENT, object};
use sunda_meta::{CpuLevel, Kind};
use sunda_runtime::{Env, Object, Region, Result, Tier, Value};

use super::operating_system::has_container_support;
use super::runtime::get_vm_arguments;
use crate::lang::backtrace::get_max_depth;
use crate::support::boxes::box_value;
use crate::support::objects::{OBJECT, Objects, STRING, illegal_argument};

const FLAG_CLASS: &str = "com/sun/management/internal/Flag";
const ORIGIN_CLASS: &str = "com/sun/management/VMOption$Origin";
pub const DUMPS_HEAP: &str = "HeapDumpOnOutOfMemoryError";
pub const HEAP_DUMP_PATH: &str = "HeapDumpPath";
const WRITABLE: [&str; 2] = [DUMPS_HEAP, HEAP_DUMP_PATH];

/// Other spellings of flags on the command line.
const ALIASES: [(&str, &str); 3] = [("MaxHeapSize", "-Xmx"), ("ThreadStackSize", "-Xss"), ("InitialHeapSize", "-Xms")];

#[derive(Clone, PartialEq)]
pub enum FlagValue {
    Switch(bool),
    Number(i64),
    Text(String),
}

use FlagValue::{Number, Switch, Text};

pub struct Flag {
    pub name: &'static str,
    pub value: FlagValue,
}

/// The flags that the program has set, the newest last.
#[derive(Default)]
struct ChangedFlags(Mutex<Vec<Flag>>);

natives! {
    "com/sun/management/internal/Flag" {
        Free "initialize" () => ();
        Free "getInternalFlagCount" (env) => list_flags(env).len() as i32;
        Free "getAllFlagNames" (env) => env.array(STRING, list_flags(env), |flag| env.new_string(flag.name))?;
        Free "getFlags" => get_flags;
        Free "setLongValue setDoubleValue" (_, name: String) => Err::<(), _>(create_read_only_error(&name))?;
        // The writable flags make the VM write a file.
        AllFiles "setBooleanValue" (env, name: String, is_on: bool) => set_flag(env, &name, Switch(is_on))?;
        AllFiles "setStringValue" (env, name: String, text: String) => set_flag(env, &name, Text(text))?;
    }
}

/// As on the command line.
impl fmt::Display for Flag {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Switch(is_on) => write!(formatter, "-XX:{}{}", if *is_on { '+' } else { '-' }, self.name),
            Number(number) => write!(formatter, "-XX:{}={number}", self.name),
            Text(text) => write!(formatter, "-XX:{}={text}", self.name),
        }
    }
}

pub fn list_flags(env: &Env) -> Vec<Flag> {
    let (runtime, config) = (env.runtime(), &env.library().config);
    let (options, flags) = (runtime.options(), &config.flags);
    let get_property =
        |name, default| Number(config.get_property(name).and_then(|it| it.parse().ok()).unwrap_or(default));
    let (avx_level, vector_bytes) = match options.cpu {
        CpuLevel::Sse42 => (0, 16),
        CpuLevel::Avx2 => (2, 32),
        CpuLevel::Avx512 => (3, 64),
    };
    let initial = [
        ("ActiveProcessorCount", Number(flags.processor_count.map_or(-1, |count| count.get().into()))),
        ("AutoBoxCacheMax", get_property("java.lang.Integer.IntegerCache.high", 128)),
        ("CompactStrings", Switch(true)),
        ("DisableExplicitGC", Switch(flags.ignores_explicit_gc)),
        ("DoEscapeAnalysis", Switch(options.tier != Tier::Baseline)),
        ("ExplicitGCInvokesConcurrent", Switch(false)),
        ("G1HeapRegionSize", Number(0)),
        (DUMPS_HEAP, Switch(flags.dumps_heap_on_out_of_memory)),
        (HEAP_DUMP_PATH, Text(flags.heap_dump_path.as_ref().map(|it| it.display().to_string()).unwrap_or_default())),
        ("InitialHeapSize", Number(0)),
        ("MaxDirectMemorySize", get_property("sun.nio.MaxDirectMemorySize", 0)),
        ("MaxHeapSize", Number(runtime.heap().max_bytes() as i64)),
        ("MaxJavaStackTraceDepth", Number(get_max_depth(env).try_into().unwrap_or(0))),
        ("MaxMetaspaceSize", Number(options.max_metadata_bytes.map_or(-1, u64::cast_signed))),
        ("MaxVectorSize", Number(vector_bytes)),
        ("ObjectAlignmentInBytes", Number(OBJECT_ALIGNMENT.into())),
        ("OmitStackTraceInFastThrow", Switch(false)),
        ("ReservedCodeCacheSize", Number(runtime.get_max_bytes(Region::Code) as i64)),
        ("ShowCodeDetailsInExceptionMessages", Switch(!flags.omits_null_messages)),
        ("StackTraceInThrowable", Switch(get_max_depth(env) > 0)),
        // Zero is the platform's default.
        ("ThreadStackSize", Number(options.stack_bytes.map_or(0, |bytes| bytes as i64 >> 10))),
        ("TieredCompilation", Switch(options.tier != Tier::Opt)),
        ("TieredStopAtLevel", Number(if options.tier == Tier::Baseline { 1 } else { 4 })),
        ("UseAVX", Number(avx_level)),
        ("UseCompactObjectHeaders", Switch(object::HEADER_BYTES == 8)),
        ("UseCompressedClassPointers", Switch(true)),
        ("UseCompressedOops", Switch(true)),
        ("UseContainerSupport", Switch(has_container_support(env))),
        ("UseFMA", Switch(avx_level > 0)),
        ("UseG1GC", Switch(false)),
        ("UseParallelGC", Switch(false)),
        ("UseSerialGC", Switch(true)),
        ("UseShenandoahGC", Switch(false)),
        ("UseStringDeduplication", Switch(false)),
        ("UseTLAB", Switch(true)),
        ("UseZGC", Switch(false)),
    ];
    let create = |(name, value)| Flag { name, value: find_changed_value(env, name).unwrap_or(value) };
    initial.into_iter().map(create).collect()
}

pub fn find_changed_value(env: &Env, name: &str) -> Option<FlagValue> {
    let changed = env.library().get_state::<ChangedFlags>().0.lock();
    changed.iter().find(|flag| flag.name == name).map(|flag| flag.value.clone())
}

fn create_read_only_error(name: &str) -> sunda_runtime::Throw {
    illegal_argument(format!("the VM option {name} is not writable"))
}

fn set_flag(env: &Env, name: &str, value: FlagValue) -> Result<()> {
    let name = WRITABLE.into_iter().find(|&writable| writable == name).ok_or_else(|| create_read_only_error(name))?;
    let changed = &mut *env.library().get_state::<ChangedFlags>().0.lock();
    changed.retain(|flag| flag.name != name);
    changed.push(Flag { name, value });
    Ok(())
}

/// Fills `results` with the flags in `names`, or with all if that is null. Returns how many exist.
fn get_flags(env: &Env, names: Option<Object>, results: Object) -> Result<i32> {
    let flags = list_flags(env);
    let selected: Vec<_> = match names {
        None => flags.iter().map(Some).collect(),
        Some(_) => read_strings(env, names)?.iter().map(|name| flags.iter().find(|it| it.name == name)).collect(),
    };
    let arguments = read_strings(env, get_vm_arguments(env)?.reference())?;
    for (index, flag) in selected.iter().enumerate().take(env.array_length(results)) {
        env.set_element(results, index, flag.map(|flag| create_flag(env, flag, &arguments)).transpose()?);
    }
    Ok(selected.iter().flatten().count() as i32)
}

pub fn read_strings(env: &Env, array: Option<Object>) -> Result<Vec<String>> {
    env.elements(array).into_iter().map(|element| Ok(env.string(element.object()?))).collect()
}

fn create_flag(env: &Env, flag: &Flag, vm_arguments: &[String]) -> Result<Object> {
    let sets_flag = |argument: &String| match argument.strip_prefix("-XX:") {
        Some(setting) => setting.trim_start_matches(['+', '-']).split('=').next() == Some(flag.name),
        None => ALIASES.iter().any(|&(name, prefix)| name == flag.name && argument.starts_with(prefix)),
    };
    let origin = match find_changed_value(env, flag.name) {
        Some(_) => "MANAGEMENT",
        None if vm_arguments.iter().any(sets_flag) => "VM_CREATION",
        None => "DEFAULT",
    };
    let value = match &flag.value {
        Switch(is_on) => box_value(env, (*is_on).into(), Kind::Boolean)?,
        Number(number) => box_value(env, (*number).into(), Kind::Long)?,
        Text(text) => env.new_string(text)?.into(),
    };
    let (name, is_writable) = (env.new_string(flag.name)?, Value::from(WRITABLE.contains(&flag.name)));
    let arguments = [name.into(), value, is_writable, is_writable, env.read_static(ORIGIN_CLASS, origin)?];
    env.new_object(FLAG_CLASS, &format!("(L{STRING};L{OBJECT};ZZL{ORIGIN_CLASS};)V"), &arguments)
}
