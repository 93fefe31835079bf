//! Rewrites the command line into the form that clap reads.
//!
//! `java`'s spellings become long options, `@argfiles` are expanded, and all options move in front of a `--`. So they
//! may stand anywhere, and a negative number is never taken for one. `run` leaves alone all that follows the program.
//! The options in `java`'s environment variables are merged in, in its order of precedence.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use clap::{Args, CommandFactory, FromArgMatches};

use crate::arguments::aliases::{Launcher, expand_alias, join};
use crate::arguments::option_files::{read_argument_file, read_file, split_quoted};
use crate::arguments::options::{Cli, Modules};
use crate::arguments::vm_flags::VmFlags;
use crate::process::failure::{Failure, Result};

/// From the lowest precedence to the highest. The command line comes before the last.
pub const OPTION_VARIABLES: [&str; 3] = ["JAVA_TOOL_OPTIONS", LAUNCHER_VARIABLE, "_JAVA_OPTIONS"];
const LAUNCHER_VARIABLE: &str = "JDK_JAVA_OPTIONS";

/// Switches of `java` that tune its own implementation, and mean nothing here.
const IGNORED: [&str; 21] = [
    "-Xmn",
    "-Xmaxf",
    "-Xminf",
    "-Xshare:",
    "-Xbatch",
    "-Xmixed",
    "-Xint",
    "-Xcomp",
    "-Xverify",
    "-verify",
    "-noverify",
    "-Xcheck:jni",
    "-Xdebug",
    "-Xdiag",
    "-Xfuture",
    "-Xnoclassgc",
    "-verbose:jni",
    "-verbose:module",
    "-server",
    "-client",
    "--illegal-access=",
];

/// The options that load a JVMTI agent, such as that of a debugger.
const NATIVE_AGENTS: [&str; 3] = ["-agentlib:", "-agentpath:", "-Xrun"];

/// The options after which `java` reads no further one.
const VERSION_OPTIONS: [&str; 4] = ["-version", "--version", "-fullversion", "--full-version"];

/// The options with one dash that `java`'s launcher keeps from the VM, by the start of their long form.
const LAUNCHER_OPTIONS: [&str; 9] = [
    "--class-path",
    "-Djava.class.path=",
    "--jar",
    "--describe-module",
    "--show-",
    "--version",
    "--full-version",
    "-server",
    "-client",
];

/// An option as it was written, and the next word if that is its value.
type RawOption = (OsString, Option<OsString>);

pub fn parse(words: impl IntoIterator<Item = OsString>) -> Result<Cli> {
    let (command, mut vm_flags) = (Cli::command(), VmFlags::default());
    let mut words = words.into_iter().collect();
    let launcher = expand_alias(&mut words);
    let get_variable =
        |name: &str| std::env::var_os(name).filter(|_| launcher != Launcher::Tool || name != LAUNCHER_VARIABLE);
    let words = rewrite(&command, words, get_variable, &mut vm_flags)?;
    let mut cli = Cli::from_arg_matches_mut(&mut command.try_get_matches_from(words)?)?;
    (cli.options.vm_flags, cli.options.launcher) = (vm_flags, launcher);
    Ok(cli)
}

fn rewrite(
    command: &clap::Command,
    mut words: VecDeque<OsString>,
    get_variable: impl Fn(&str) -> Option<OsString>,
    vm_flags: &mut VmFlags,
) -> Result<Vec<OsString>> {
    let mut front: Vec<_> = words.pop_front().into_iter().collect();
    let (mut name, mut options, mut operands) = (None::<OsString>, Vec::new(), Vec::new());
    // The words before these last ones came from a file, in which `@` means nothing.
    let mut typed = words.len();
    // The jar of `-jar` is the first operand, which need not be the next word.
    let mut awaits_jar = false;
    while let Some(word) = words.pop_front() {
        let is_from_file = words.len() >= typed;
        let is_run = name.as_deref().is_some_and(|name| name == "run");
        let text = word.to_string_lossy();
        if let Some(path) = strip_prefix(&word, "@").filter(|_| is_run && !is_from_file) {
            typed = words.len();
            read_argument_file(path)?.into_iter().rev().for_each(|word| words.push_front(word));
        } else if is_run && text.starts_with("--source ") {
            // The kernel passes all options of a script's `#!` line as one word.
            text.split_whitespace().rev().for_each(|word| words.push_front(word.into()));
        } else if text == "--" {
            break;
        } else if !is_option(&text) && name.is_none() {
            if text != "help"
                && command.find_subcommand(&word).is_none()
                && text.contains(|it: char| it == '.' || it.is_uppercase())
            {
                return Err(Failure::Input(format!("{text} is no command; to run a program: sunda run {text}")));
            }
            name = Some(word);
        } else if text == "-version" && !is_run {
            return Ok(front.into_iter().chain(["--version".into()]).collect());
        } else if text == "-jar" && name.is_none() {
            return Err(Failure::input("a command comes first; to run a jar: sunda run -jar FILE"));
        } else if is_run && is_option(&text) && is_javas_alone(&text) {
            return Err(Failure::Input(format!("Sunda lacks java's option {text}; `sunda run --help` lists its own")));
        } else if is_run && text == "-jar" {
            awaits_jar = true;
        } else if awaits_jar && !is_option(&text) {
            options.push(("--jar".into(), Some(word)));
            awaits_jar = false;
            break;
        } else if !is_option(&text) {
            operands.push(word);
            if is_run {
                break;
            }
        } else {
            let is_last = text == "--jar" || is_run && is_final_option(&text);
            options.push(take_option(command, word, &mut words));
            if is_last {
                break;
            }
        }
    }
    if awaits_jar {
        return Err(Failure::Launch("-jar requires jar file specification".into()));
    }
    if name.as_deref().is_some_and(|name| name == "run" || name == "call") {
        let read =
            |variable| get_variable(variable).map_or(Ok(Vec::new()), |text| parse_variable(command, variable, &text));
        let [tool_variable, launcher_variable, last_variable] = OPTION_VARIABLES;
        // They are announced in this order.
        let launcher_options = read(launcher_variable)?;
        options = [read(tool_variable)?, launcher_options, options, read(last_variable)?].concat();
    }
    operands.extend(words);
    let separator = (!operands.is_empty() && name.as_deref().is_some_and(|name| name != "help")).then(|| "--".into());
    front.extend(name);
    for option in expand_option_files(options)? {
        vm_flags.arguments.extend(format_vm_argument(&option));
        front.extend(translate(&option.0, vm_flags)?.into_iter().chain(option.1));
    }
    front.extend(separator.into_iter().chain(operands));
    Ok(front)
}

/// Whether `option` names the module to run or asks for the version, so that no option follows it and its value.
fn is_final_option(option: &str) -> bool {
    VERSION_OPTIONS.contains(&option) || ["-m", "--module"].contains(&option) || option.starts_with("--module=")
}

/// Returns `option` as `java`'s launcher passes it to the VM, or `None` if it does not or the option is Sunda's own.
fn format_vm_argument((option, value): &RawOption) -> Option<String> {
    let text = option.to_string_lossy();
    let long_option = long_form(&text);
    let name = long_option.as_deref().unwrap_or(&text);
    let value = value.as_ref().map(|value| value.to_string_lossy());
    let joined = value.as_ref().map_or_else(|| name.to_owned(), |value| format!("{name}={value}"));
    match joined.split_once('=').unwrap_or((&joined, "")) {
        ("--module", program) => Some(format!("-Djdk.module.main={}", program.split('/').next()?)),
        _ if text == "--show-module-resolution" => long_option,
        _ if LAUNCHER_OPTIONS.iter().any(|start| name.starts_with(start)) => None,
        _ if !text.starts_with("--") && value.is_none() => Some(text.into_owned()),
        ("--enable-preview" | "--illegal-access", _) => Some(joined),
        _ if text.starts_with("--sun-misc-unsafe-memory-access=") => Some(text.into_owned()),
        (name, _) => {
            let modules = Modules::augment_args(clap::Command::default());
            modules.get_arguments().any(|known| known.get_long() == name.strip_prefix("--")).then(|| joined.clone())
        }
    }
}

fn strip_prefix<'a>(word: &'a OsStr, prefix: &str) -> Option<&'a OsStr> {
    word.as_bytes().strip_prefix(prefix.as_bytes()).map(OsStr::from_bytes)
}

/// Pairs `option` with the first of `rest` if that is its value.
fn take_option(command: &clap::Command, option: OsString, rest: &mut VecDeque<OsString>) -> RawOption {
    let text = option.to_string_lossy();
    let value = takes_value(command, long_form(&text).as_deref().unwrap_or(&text)).then(|| rest.pop_front()).flatten();
    (option, value)
}

/// Returns the options in `text`, which is the value of `variable`, and announces them on standard error.
fn parse_variable(command: &clap::Command, variable: &str, text: &OsStr) -> Result<Vec<RawOption>> {
    let is_launchers = variable == LAUNCHER_VARIABLE;
    if is_launchers || !text.is_empty() {
        let heading = format!("{}Picked up {variable}: ", if is_launchers { "NOTE: " } else { "" });
        _ = io::stderr().write_all(&[heading.as_bytes(), text.as_bytes(), b"\n"].concat());
    }
    let (mut words, mut options) = (VecDeque::new(), Vec::new());
    for word in split_quoted(text.as_bytes(), variable)? {
        match strip_prefix(&word, "@").filter(|_| is_launchers) {
            Some(path) => words.extend(read_argument_file(path)?),
            None => words.push_back(word),
        }
    }
    while let Some(word) = words.pop_front() {
        let text = word.to_string_lossy();
        if !is_option(&text) || ["-jar", "--jar", "--", "-h", "--help"].contains(&&*text) || is_final_option(&text) {
            return Err(Failure::Launch(format!("{text} is not allowed in environment variable {variable}")));
        } else if is_javas_alone(&text) {
            return Err(Failure::Input(format!("Sunda lacks java's option {text}, which {variable} holds")));
        } else {
            options.push(take_option(command, word, &mut words));
        }
    }
    Ok(options)
}

/// Replaces `-XX:VMOptionsFile` by the options in that file. The flags of `-XX:Flags` get the lowest precedence.
fn expand_option_files(options: Vec<RawOption>) -> Result<Vec<RawOption>> {
    let mut expanded = Vec::with_capacity(options.len());
    for option in options {
        if let Some(path) = strip_prefix(&option.0, "-XX:VMOptionsFile=") {
            let words = split_quoted(&read_file(path)?, &path.to_string_lossy())?;
            expanded.extend(words.into_iter().map(|word| (word, None)));
        } else if let Some(path) = strip_prefix(&option.0, "-XX:Flags=") {
            let flags = read_argument_file(path)?.into_iter();
            expanded.splice(..0, flags.map(|flag| ([OsStr::new("-XX:"), &flag].join(OsStr::new("")), None)));
        } else {
            expanded.push(option);
        }
    }
    Ok(expanded)
}

/// Returns `option` as clap reads it, or `None` if it has no effect or has gone into `vm_flags`.
fn translate(option: &OsStr, vm_flags: &mut VmFlags) -> Result<Option<OsString>> {
    let text = option.to_string_lossy();
    let long_option = long_form(&text);
    if NATIVE_AGENTS.iter().any(|start| text.starts_with(start)) {
        return Err(Failure::Input(format!(
            "{text}: Sunda does not support JVMTI agents or debuggers, only -javaagent"
        )));
    }
    if let Some(selection) = long_option.as_deref().unwrap_or(&text).strip_prefix("-Xlog:") {
        vm_flags.log.apply(selection).map_err(|cause| Failure::Launch(format!("invalid {text}: {cause}")))?;
        return Ok(None);
    }
    if let Some(flag) = long_option.as_deref().unwrap_or(&text).strip_prefix("-XX:") {
        let equivalent =
            vm_flags.parse_flag(flag).map_err(|cause| Failure::Launch(format!("invalid {text}: {cause}")))?;
        return Ok(equivalent.map(OsString::from));
    }
    if let Some(paths) = strip_prefix(option, "-Djava.class.path=") {
        return Ok(Some(join("--class-path=", paths)));
    }
    if let Some(paths) = strip_prefix(option, "-Xbootclasspath/a:") {
        return Ok(Some(join("--append-boot-class-path=", paths)));
    }
    Ok((!is_ignored(&text)).then(|| long_option.map_or_else(|| option.to_owned(), OsString::from)))
}

fn is_option(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|rest| {
        rest.starts_with(|first: char| first == '-' || first.is_ascii_alphabetic())
            && !["Infinity", "NaN"].contains(&rest)
    })
}

/// Whether an option that is not ignored or translated is one of `java`'s, whose single dash clap would misread.
fn is_javas_alone(option: &str) -> bool {
    let is_known = is_ignored(option)
        || long_form(option).is_some()
        || ["-D", "-XX:", "-Xlog:", "-Xbootclasspath/a:"].iter().any(|start| option.starts_with(start))
        || NATIVE_AGENTS.iter().any(|start| option.starts_with(start))
        || option == "-h";
    !is_known && !option.starts_with("--")
}

fn is_ignored(option: &str) -> bool {
    IGNORED.iter().any(|prefix| option.starts_with(prefix))
}

fn long_form(option: &str) -> Option<String> {
    let (switch, scope) = option.split_at(option.find(':').unwrap_or(option.len()));
    Some(match switch {
        "-cp" | "-classpath" => "--class-path".into(),
        "-jar" => "--jar".into(),
        "-javaagent" => format!("--java-agent={}", scope.strip_prefix(':')?),
        "-p" => "--module-path".into(),
        "-m" => "--module".into(),
        "-d" => "--describe-module".into(),
        "-help" => "--help".into(),
        "-version" => "--version=stderr".into(),
        "-showversion" => "--show-version=stderr".into(),
        "-fullversion" => "--full-version=stderr".into(),
        "-XshowSettings" => format!("--show-settings={}", scope.trim_start_matches(':')),
        "--show-module-resolution" => "-Djdk.module.showModuleResolution=true".into(),
        "-Xrs" => "-XX:+ReduceSignalUsage".into(),
        "-Xlog" if scope.is_empty() => "-Xlog:all".into(),
        "-Xloggc" => format!("-Xlog:gc:file=\"{}\"", scope.trim_start_matches(':')),
        "-verbose" if ["", ":class"].contains(&scope) => "-Xlog:class+load,class+unload".into(),
        _ if ["-verbose:gc", "-verbosegc"].contains(&option) => "-Xlog:gc".into(),
        "-ea" | "-enableassertions" => format!("--assertions=-ea{scope}"),
        "-da" | "-disableassertions" => format!("--assertions=-da{scope}"),
        "-esa" | "-enablesystemassertions" => "--assertions=-esa".into(),
        "-dsa" | "-disablesystemassertions" => "--assertions=-dsa".into(),
        _ if let Some(mode) = option.strip_prefix("--sun-misc-unsafe-memory-access=") => {
            format!("-Dsun.misc.unsafe.memory.access={mode}")
        }
        // The spellings without the X are older.
        _ => match option.strip_prefix("-X").or(option.strip_prefix('-'))?.split_at_checked(2)? {
            ("ms", size) => format!("-XX:InitialHeapSize={size}"),
            ("mx", size) => format!("--max-heap={size}"),
            ("ss", "0") => "-XX:ThreadStackSize=0".into(),
            ("ss", size) => format!("--stack={size}"),
            _ => return None,
        },
    })
}

/// Whether the option's value is the next word.
fn takes_value(command: &clap::Command, option: &str) -> bool {
    let mut known = command.get_subcommands().chain([command]).flat_map(clap::Command::get_arguments);
    known.any(|known| {
        let is_named = match option.strip_prefix("--") {
            Some(long) => known.get_long() == Some(long),
            None => known.get_short().is_some_and(|short| option.chars().skip(1).eq([short])),
        };
        is_named && known.get_action().takes_values() && !known.is_require_equals_set()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rewritten(line: &str) -> String {
        let words =
            rewrite(&Cli::command(), line.split(' ').map(OsString::from).collect(), |_| None, &mut VmFlags::default())
                .unwrap();
        words.join(" ".as_ref()).into_string().unwrap()
    }

    #[test]
    fn options_stand_anywhere_and_numbers_are_not_options() {
        assert_eq!(
            rewritten("sunda --check call A -cp lib f -5 -Xmx1g -.5 -Infinity --tier opt -Xms1g -- --text"),
            "sunda call --check --class-path lib --max-heap=1g --tier opt -- A f -5 -.5 -Infinity --text"
        );
    }

    #[test]
    fn run_hands_the_rest_to_the_program() {
        assert_eq!(
            rewritten("sunda run -ea:a... -Dk=v A -cp @x --"),
            "sunda run --assertions=-ea:a... -Dk=v -- A -cp @x --"
        );
        assert_eq!(rewritten("sunda run -jar a.jar -ea"), "sunda run --jar a.jar -- -ea");
        assert_eq!(rewritten("sunda run -jar -mx1g a.jar -p"), "sunda run --max-heap=1g --jar a.jar -- -p");
        assert_eq!(rewritten("sunda run -p mods -m a/B -p"), "sunda run --module-path mods --module a/B -- -p");
        assert_eq!(rewritten("sunda run --show-version A -version"), "sunda run --show-version -- A -version");
    }

    #[test]
    fn the_vm_arguments_omit_the_launchers_options_and_sundas() {
        let line =
            "sunda run --tier opt --check -cp lib -Xmx1g -server -p mods --add-opens a/b=c -Dk=v -showversion -m a/B x";
        let mut vm_flags = VmFlags::default();
        rewrite(&Cli::command(), line.split(' ').map(OsString::from).collect(), |_| None, &mut vm_flags).unwrap();
        let expected = "-Xmx1g --module-path=mods --add-opens=a/b=c -Dk=v -Djdk.module.main=a";
        assert_eq!(vm_flags.arguments.join(" "), expected);
    }
}
