//! HotSpot's `-Xlog:SELECTIONS:OUTPUT:DECORATORS:OPTIONS`, for the tag sets that Sunda logs. It ignores other tags.

use crate::arguments::options::size;

const LEVELS: [&str; 6] = ["off", "error", "warning", "info", "debug", "trace"];
const DEFAULT_FILE_COUNT: u32 = 5;
const MAX_FILE_COUNT: u32 = 1000;
const DEFAULT_FILE_BYTES: u64 = 20 << 20;

/// All messages have the level `info`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TagSet {
    Gc,
    ClassLoad,
    ClassUnload,
}

impl TagSet {
    const ALL: [Self; 3] = [Self::Gc, Self::ClassLoad, Self::ClassUnload];

    pub fn get_tags(self) -> &'static [&'static str] {
        match self {
            Self::Gc => &["gc"],
            Self::ClassLoad => &["class", "load"],
            Self::ClassUnload => &["class", "unload"],
        }
    }

    /// Whether `pattern`, such as `class+load` or `gc*`, selects it.
    fn is_selected(self, pattern: &str) -> bool {
        let (tags, is_wildcard) = pattern.strip_suffix('*').map_or((pattern, false), |tags| (tags, true));
        tags == "all"
            || tags.split('+').all(|tag| self.get_tags().contains(&tag))
                && (is_wildcard || tags.split('+').count() == self.get_tags().len())
    }
}

/// A bracketed prefix of each line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decorator {
    Time,
    UtcTime,
    Uptime,
    TimeMillis,
    UptimeMillis,
    TimeNanos,
    UptimeNanos,
    Hostname,
    Pid,
    Tid,
    Level,
    Tags,
}

/// With their long and short names, in the order in which they are printed.
const DECORATORS: [(Decorator, [&str; 2]); 12] = [
    (Decorator::Time, ["time", "t"]),
    (Decorator::UtcTime, ["utctime", "utc"]),
    (Decorator::Uptime, ["uptime", "u"]),
    (Decorator::TimeMillis, ["timemillis", "tm"]),
    (Decorator::UptimeMillis, ["uptimemillis", "um"]),
    (Decorator::TimeNanos, ["timenanos", "tn"]),
    (Decorator::UptimeNanos, ["uptimenanos", "un"]),
    (Decorator::Hostname, ["hostname", "hn"]),
    (Decorator::Pid, ["pid", "p"]),
    (Decorator::Tid, ["tid", "ti"]),
    (Decorator::Level, ["level", "l"]),
    (Decorator::Tags, ["tags", "tg"]),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Stdout,
    Stderr,
    /// In the name, `%p` stands for the process id and `%t` for the start time.
    File(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogOutput {
    pub destination: Destination,
    pub tag_sets: Vec<TagSet>,
    pub decorators: Vec<Decorator>,
    /// How many rotated files are kept. With zero, the file is truncated at the start and never rotated.
    pub file_count: u32,
    /// The size at which the file is rotated. Zero is no limit.
    pub file_bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct LogOptions {
    pub outputs: Vec<LogOutput>,
}

impl LogOptions {
    /// Applies `text`, which follows `-Xlog:`. It adds to what earlier options chose for the same destination.
    pub fn apply(&mut self, text: &str) -> Result<(), String> {
        if text == "disable" {
            self.outputs.iter_mut().for_each(|output| output.tag_sets.clear());
            return Ok(());
        }
        if text == "async" || text.starts_with("async:") {
            return Ok(());
        }
        let mut is_quoted = false;
        let mut parts = text.splitn(4, |character| {
            is_quoted ^= character == '"';
            character == ':' && !is_quoted
        });
        let [selections, destination, decorators, options] = [(); 4].map(|()| parts.next().unwrap_or_default());
        let output = self.get_output(match destination {
            "" | "stdout" => Destination::Stdout,
            "stderr" => Destination::Stderr,
            name => Destination::File(name.strip_prefix("file=").unwrap_or(name).trim_matches('"').to_owned()),
        });
        output.select(&selections.to_ascii_lowercase())?;
        output.decorators = parse_decorators(&decorators.to_ascii_lowercase())?;
        options.split_terminator(',').try_for_each(|option| output.set_option(option))
    }

    fn get_output(&mut self, destination: Destination) -> &mut LogOutput {
        match self.outputs.iter().position(|output| output.destination == destination) {
            Some(index) => &mut self.outputs[index],
            None => self.outputs.push_mut(LogOutput {
                destination,
                tag_sets: Vec::new(),
                decorators: Vec::new(),
                file_count: DEFAULT_FILE_COUNT,
                file_bytes: DEFAULT_FILE_BYTES,
            }),
        }
    }
}

impl LogOutput {
    fn select(&mut self, selections: &str) -> Result<(), String> {
        for selection in (if selections.is_empty() { "all" } else { selections }).split(',') {
            let (pattern, level) = selection.split_once('=').unwrap_or((selection, "info"));
            if !LEVELS.contains(&level) {
                return Err(format!("the level {level} is none of {}", LEVELS.join(", ")));
            }
            self.tag_sets.retain(|tag_set| !tag_set.is_selected(pattern));
            if matches!(level, "info" | "debug" | "trace") {
                self.tag_sets.extend(TagSet::ALL.into_iter().filter(|tag_set| tag_set.is_selected(pattern)));
            }
        }
        Ok(())
    }

    fn set_option(&mut self, option: &str) -> Result<(), String> {
        match option.split_once('=') {
            Some(("filecount", count)) => {
                let count = count.parse().ok().filter(|&count| count <= MAX_FILE_COUNT);
                self.file_count = count.ok_or(format!("filecount takes a number up to {MAX_FILE_COUNT}"))?;
            }
            Some(("filesize", bytes)) => self.file_bytes = size(bytes)?,
            Some(("foldmultilines", _)) => {}
            _ => return Err(format!("{option} is neither filecount=COUNT nor filesize=SIZE")),
        }
        Ok(())
    }
}

fn parse_decorators(text: &str) -> Result<Vec<Decorator>, String> {
    let names: Vec<_> = match text {
        "" => vec!["uptime", "level", "tags"],
        "none" => Vec::new(),
        _ => text.split(',').collect(),
    };
    if let Some(unknown) = names.iter().find(|name| DECORATORS.iter().all(|(_, known)| !known.contains(name))) {
        return Err(format!("{unknown} is no decorator"));
    }
    let chosen = DECORATORS.into_iter().filter(|(_, known)| known.iter().any(|name| names.contains(name)));
    Ok(chosen.map(|(decorator, _)| decorator).collect())
}

#[cfg(test)]
mod tests {
    use super::TagSet::*;
    use super::*;

    fn parse_outputs(line: &str) -> Result<Vec<LogOutput>, String> {
        let mut options = LogOptions::default();
        line.split(' ').try_for_each(|text| options.apply(text)).map(|()| options.outputs)
    }

    #[test]
    fn later_selections_override_earlier_ones() {
        for (line, expected) in [
            ("", &[Gc, ClassLoad, ClassUnload][..]),
            ("gc*,safepoint", &[Gc]),
            ("gc+heap=debug,class", &[]),
            ("class*=debug,unload+class=off gc", &[ClassLoad, Gc]),
            ("all=warning", &[]),
            ("gc disable async class+load", &[ClassLoad]),
        ] {
            assert_eq!(parse_outputs(line).unwrap()[0].tag_sets, expected, "{line}");
        }
    }

    #[test]
    fn a_file_has_decorators_and_limits() {
        let expected = LogOutput {
            destination: Destination::File("a:b.log".into()),
            tag_sets: vec![Gc],
            decorators: vec![Decorator::Time, Decorator::Pid],
            file_count: 2,
            file_bytes: 1 << 20,
        };
        assert_eq!(parse_outputs("gc:file=\"a:b.log\":p,time:filecount=2,filesize=1M"), Ok(vec![expected]));
        assert!(["gc=loud", "gc::date", "gc:a::filecount=x", "gc:a::x"].iter().all(|it| parse_outputs(it).is_err()));
    }
}
