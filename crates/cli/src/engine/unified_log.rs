//! Writes the engine's events in the format of HotSpot's unified logging, for `-Xlog` and `-verbose`.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fmt, process};

use parking_lot::Mutex;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer};

use crate::arguments::log_options::{Decorator, Destination, LogOptions, LogOutput, TagSet};
use crate::process::failure::{Failure, Result};

/// The target of the events whose messages are the lines of `tag_set`.
fn get_target(tag_set: TagSet) -> &'static str {
    match tag_set {
        TagSet::Gc => "sunda::gc::pause",
        TagSet::ClassLoad => "sunda::class::load",
        TagSet::ClassUnload => "sunda::class::unload",
    }
}

pub struct UnifiedLog {
    start: Instant,
    outputs: Vec<(LogOutput, Option<Mutex<LogFile>>)>,
}

impl UnifiedLog {
    /// Creates the files. Returns `None` if `options` has no output.
    pub fn open(options: &LogOptions) -> Result<Option<Self>> {
        let open_output = |output: &LogOutput| {
            let Destination::File(name) = &output.destination else { return Ok((output.clone(), None)) };
            let file = LogFile::create(name, output)
                .map_err(|cause| Failure::Launch(format!("cannot open the log file {name}: {cause}")))?;
            Ok((output.clone(), Some(Mutex::new(file))))
        };
        let log =
            Self { start: Instant::now(), outputs: options.outputs.iter().map(open_output).collect::<Result<_>>()? };
        // Tools that read collection logs choose their parser by this line.
        log.write_line(get_target(TagSet::Gc), "Using Sunda");
        Ok((!log.outputs.is_empty()).then_some(log))
    }

    /// The events that some output has selected.
    pub fn create_filter(&self) -> Targets {
        let tag_sets = self.outputs.iter().flat_map(|(output, _)| &output.tag_sets);
        tag_sets.map(|&tag_set| (get_target(tag_set), LevelFilter::TRACE)).collect()
    }

    fn write_line(&self, target: &str, message: &str) {
        for (output, file) in &self.outputs {
            let Some(&tag_set) = output.tag_sets.iter().find(|&&it| get_target(it) == target) else { continue };
            let prefix: String =
                output.decorators.iter().map(|&it| format!("[{}]", self.decorate(it, tag_set))).collect();
            let line = format!("{prefix}{}{message}\n", if prefix.is_empty() { "" } else { " " });
            // A full disk or a closed pipe must not end the program.
            _ = match file {
                Some(file) => file.lock().append(&line, output),
                None if output.destination == Destination::Stderr => io::stderr().write_all(line.as_bytes()),
                None => io::stdout().write_all(line.as_bytes()),
            };
        }
    }

    fn decorate(&self, decorator: Decorator, tag_set: TagSet) -> String {
        let (uptime, now) = (self.start.elapsed(), get_epoch_time());
        match decorator {
            Decorator::Time | Decorator::UtcTime => {
                let format = format!("%FT%T.{:03}%z\0", now.subsec_millis());
                let format = CStr::from_bytes_with_nul(format.as_bytes()).expect("it ends with a null byte");
                format_time(now, format, decorator == Decorator::UtcTime)
            }
            Decorator::Uptime => format!("{:.3}s", uptime.as_secs_f64()),
            Decorator::TimeMillis => format!("{}ms", now.as_millis()),
            Decorator::UptimeMillis => format!("{}ms", uptime.as_millis()),
            Decorator::TimeNanos => {
                let time = rustix::time::clock_gettime(rustix::time::ClockId::Monotonic);
                format!("{}ns", time.tv_sec * 1_000_000_000 + time.tv_nsec)
            }
            Decorator::UptimeNanos => format!("{}ns", uptime.as_nanos()),
            Decorator::Hostname => rustix::system::uname().nodename().to_string_lossy().into_owned(),
            Decorator::Pid => process::id().to_string(),
            Decorator::Tid => rustix::thread::gettid().as_raw_nonzero().to_string(),
            Decorator::Level => "info".into(),
            Decorator::Tags => tag_set.get_tags().join(","),
        }
    }
}

impl<S: Subscriber> Layer<S> for UnifiedLog {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() == "message" {
                self.write_line(event.metadata().target(), &format!("{value:?}"));
            }
        });
    }
}

struct LogFile {
    path: PathBuf,
    file: File,
    written_bytes: u64,
}

impl LogFile {
    fn create(name: &str, output: &LogOutput) -> io::Result<Self> {
        let name = name.replacen("%p", &process::id().to_string(), 1);
        let path = PathBuf::from(name.replacen("%t", &format_time(get_epoch_time(), c"%F_%H-%M-%S", false), 1));
        Ok(Self { file: replace_file(&path, output.file_count)?, path, written_bytes: 0 })
    }

    fn append(&mut self, line: &str, output: &LogOutput) -> io::Result<()> {
        self.file.write_all(line.as_bytes())?;
        self.written_bytes += line.len() as u64;
        if output.file_count > 0 && (1..=self.written_bytes).contains(&output.file_bytes) && is_regular(&self.path) {
            (self.file, self.written_bytes) = (replace_file(&self.path, output.file_count)?, 0);
        }
        Ok(())
    }
}

/// A device or a link, such as `/dev/stdout`, is never renamed.
fn is_regular(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_file())
}

/// Creates an empty file at `path`. One that is there replaces the first missing or else the oldest of `file_count`
/// numbered files.
fn replace_file(path: &Path, file_count: u32) -> io::Result<File> {
    let digit_count = file_count.saturating_sub(1).to_string().len();
    let archives = (0..file_count).map(|number| path.with_added_extension(format!("{number:0digit_count$}")));
    if is_regular(path)
        && let Some(archive) = archives.min_by_key(|archive| archive.metadata().and_then(|it| it.modified()).ok())
    {
        fs::rename(path, archive)?;
    }
    if is_regular(path) { File::create(path) } else { File::options().create(true).append(true).open(path) }
}

fn get_epoch_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn format_time(epoch_time: Duration, format: &CStr, is_utc: bool) -> String {
    let (seconds, mut text) = (epoch_time.as_secs() as libc::time_t, [0u8; 64]);
    // SAFETY: zeros are a valid `tm`, and `strftime` writes at most `text.len()` bytes.
    let length = unsafe {
        let mut fields = std::mem::zeroed();
        (if is_utc { libc::gmtime_r } else { libc::localtime_r })(&seconds, &mut fields);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &fields)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}
