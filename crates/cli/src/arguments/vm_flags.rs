//! HotSpot's `-XX` flags whose effect a program or its operator can observe. The others only tune HotSpot.

use std::num::NonZero;

use sunda::EngineBuilder;

use crate::arguments::log_options::LogOptions;
use crate::arguments::options::size;
use crate::process::out_of_memory::OutOfMemoryActions;

/// HotSpot's maximum heap on a machine with little memory, below which `MinRAMPercentage` applies.
const SMALL_HEAP_BYTES: u64 = (96 << 20) * 13 / 10;

#[derive(Clone, Debug, Default)]
pub struct VmFlags {
    heap: HeapSizing,
    initial_heap_bytes: Option<u64>,
    max_metadata_bytes: Option<u64>,
    processor_count: Option<NonZero<u32>>,
    max_stack_trace_depth: Option<usize>,
    omits_stack_traces: bool,
    omits_null_messages: bool,
    ignores_explicit_gc: bool,
    dumps_heap: bool,
    heap_dump_path: Option<String>,
    reduces_signal_usage: bool,
    pub out_of_memory: OutOfMemoryActions,
    pub log: LogOptions,
    /// The options that HotSpot would have been given, as `RuntimeMXBean.getInputArguments` lists them.
    pub arguments: Vec<String>,
}

/// The inputs of the maximum heap size, for when `-Xmx` does not give it.
#[derive(Clone, Debug, Default, PartialEq)]
struct HeapSizing {
    memory_bytes: Option<u64>,
    max_percentage: Option<f64>,
    min_percentage: Option<f64>,
    limit_bytes: Option<u64>,
    ignores_container: bool,
}

impl VmFlags {
    /// Records `flag`, which is the text after `-XX:`. If an ordinary option has the same meaning, returns that instead.
    pub fn parse_flag(&mut self, flag: &str) -> Result<Option<String>, &'static str> {
        if let Some((sign @ ("+" | "-"), name)) = flag.split_at_checked(1) {
            self.set_switch(name, sign == "+");
            return Ok(None);
        }
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        let nonzero_size = || size(value).map(|bytes| NonZero::new(bytes).map(NonZero::get));
        let count = || size(value).ok().and_then(|count| i32::try_from(count).ok()).ok_or("expected a count");
        let percentage = || {
            let number = value.parse().ok().filter(|number| (0.0..=100.0).contains(number));
            number.map(Some).ok_or("expected a percentage from 0 to 100")
        };
        let fraction = || nonzero_size()?.map(|divisor| Some(100.0 / divisor as f64)).ok_or("expected 1 or more");
        match name {
            "MaxHeapSize" => return Ok(Some(format!("--max-heap={}", size(value)?))),
            "ThreadStackSize" => return Ok(nonzero_size()?.map(|kibibytes| format!("--stack={kibibytes}k"))),
            "MaxDirectMemorySize" => return Ok(Some(format!("-Dsun.nio.MaxDirectMemorySize={}", size(value)?))),
            "AutoBoxCacheMax" => return Ok(Some(format!("-Djava.lang.Integer.IntegerCache.high={}", count()?))),
            "InitialHeapSize" | "MinHeapSize" => self.initial_heap_bytes = nonzero_size()?,
            "MaxMetaspaceSize" => self.max_metadata_bytes = Some(size(value)?),
            "MaxRAM" => self.heap.memory_bytes = Some(size(value)?),
            "MaxRAMPercentage" => self.heap.max_percentage = percentage()?,
            "MinRAMPercentage" => self.heap.min_percentage = percentage()?,
            "MaxRAMFraction" => self.heap.max_percentage = fraction()?,
            "MinRAMFraction" => self.heap.min_percentage = fraction()?,
            "ErgoHeapSizeLimit" => self.heap.limit_bytes = nonzero_size()?,
            "ActiveProcessorCount" if value.starts_with('-') => self.processor_count = None,
            "ActiveProcessorCount" => self.processor_count = NonZero::new(count()? as u32),
            "MaxJavaStackTraceDepth" => {
                self.max_stack_trace_depth = Some(NonZero::new(count()? as usize).map_or(usize::MAX, NonZero::get));
            }
            "HeapDumpPath" => self.heap_dump_path = Some(value.to_owned()),
            "OnOutOfMemoryError" => self.out_of_memory.commands.push(value.to_owned()),
            _ => {}
        }
        Ok(None)
    }

    fn set_switch(&mut self, name: &str, is_on: bool) {
        match name {
            "CrashOnOutOfMemoryError" => self.out_of_memory.aborts = is_on,
            "DisableExplicitGC" => self.ignores_explicit_gc = is_on,
            "ExitOnOutOfMemoryError" => self.out_of_memory.exits = is_on,
            "HeapDumpOnOutOfMemoryError" => self.dumps_heap = is_on,
            "ReduceSignalUsage" => self.reduces_signal_usage = is_on,
            "ShowCodeDetailsInExceptionMessages" => self.omits_null_messages = !is_on,
            "StackTraceInThrowable" => self.omits_stack_traces = !is_on,
            "UseContainerSupport" => self.heap.ignores_container = !is_on,
            _ => {}
        }
    }

    pub fn configure_engine(&self, builder: EngineBuilder) -> EngineBuilder {
        let depth = if self.omits_stack_traces { Some(0) } else { self.max_stack_trace_depth };
        let builder = depth.into_iter().fold(builder, EngineBuilder::max_stack_trace_depth);
        let builder = self.heap_dump_path.iter().fold(builder, EngineBuilder::heap_dump_path);
        let builder =
            builder.heap_dump_on_out_of_memory(self.dumps_heap).container_metrics(!self.heap.ignores_container);
        let builder = self.max_metadata_bytes.into_iter().fold(builder, EngineBuilder::max_metadata_bytes);
        let builder = self.processor_count.into_iter().fold(builder, EngineBuilder::processor_count);
        let builder = self.arguments.iter().fold(builder, EngineBuilder::vm_argument);
        let builder = builder.reduce_signal_usage(self.reduces_signal_usage);
        builder.explicit_gc(!self.ignores_explicit_gc).null_pointer_messages(!self.omits_null_messages)
    }

    /// Returns the maximum heap size that the flags imply, or `None` if they leave the default.
    pub fn compute_max_heap_bytes(&self) -> Option<u64> {
        let (heap, is_default) = (&self.heap, self.heap == HeapSizing::default());
        if is_default && self.initial_heap_bytes.is_none() {
            return None;
        }
        let memory_bytes = heap.memory_bytes.unwrap_or_else(|| sunda_heap::get_memory_bytes(!heap.ignores_container));
        let share = |percentage: f64| (memory_bytes as f64 * percentage / 100.0) as u64;
        let bytes = match share(heap.min_percentage.unwrap_or(50.0)) {
            small @ ..SMALL_HEAP_BYTES => small,
            _ => share(heap.max_percentage.unwrap_or(25.0)).max(SMALL_HEAP_BYTES),
        };
        let bytes = bytes.min(heap.limit_bytes.unwrap_or(u64::MAX));
        let bytes = self.initial_heap_bytes.filter(|&initial| initial > bytes).or((!is_default).then_some(bytes))?;
        Some(bytes.clamp(sunda_heap::MIN_HEAP_BYTES, sunda_heap::MAX_HEAP_BYTES))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_heap_is_a_share_of_memory() {
        for (line, expected_mebibytes) in [
            ("+UseG1GC InitialHeapSize=1m", None),
            ("MaxRAM=1g", Some(256)),
            ("MaxRAM=1g MaxRAMPercentage=75.0", Some(768)),
            ("MaxRAM=1g MaxRAMFraction=2 ErgoHeapSizeLimit=500m", Some(500)),
            ("MaxRAM=100m MaxRAMPercentage=75", Some(50)),
            ("MaxRAM=100m MinRAMPercentage=80", Some(80)),
            ("MaxRAM=1g InitialHeapSize=300m", Some(300)),
            ("MaxRAM=1t", Some(sunda_heap::MAX_HEAP_BYTES >> 20)),
        ] {
            let mut flags = VmFlags::default();
            line.split(' ').for_each(|flag| assert_eq!(flags.parse_flag(flag), Ok(None)));
            assert_eq!(flags.compute_max_heap_bytes().map(|bytes| bytes >> 20), expected_mebibytes, "{line}");
        }
    }
}
