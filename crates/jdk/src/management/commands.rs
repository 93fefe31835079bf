//! `DiagnosticCommandMBean`: the commands of `jcmd` that apply to Sunda.

use std::cmp::Reverse;
use std::fmt::Write;

use rustc_hash::FxHashMap;
use sunda_runtime::{Env, Object, Result, Value};

use super::options::{list_flags, read_strings};
use super::pools::POOLS;
use crate::lang::threads::dump::format_thread_dump;
use crate::support::objects::{NULL, OBJECT, Objects, STRING, illegal_argument};

const INFO_CLASS: &str = "com/sun/management/internal/DiagnosticCommandInfo";
const ARGUMENT_CLASS: &str = "com/sun/management/internal/DiagnosticCommandArgumentInfo";
const HELP: &str = "help";

struct Command {
    name: &'static str,
    description: &'static str,
    impact: &'static str,
    /// The name and the description of each boolean option.
    options: &'static [(&'static str, &'static str)],
    /// Takes the options that are on, and returns the output.
    run: fn(&Env, &[&str]) -> Result<String>,
}

impl Command {
    const fn new(name: &'static str, description: &'static str, run: fn(&Env, &[&str]) -> Result<String>) -> Self {
        Self { name, description, impact: "Low", options: &[], run }
    }
}

const COMMANDS: &[Command] = &[
    Command {
        impact: "High",
        options: &[("-all", "Count unreachable objects too, without a collection first.")],
        ..Command::new("GC.class_histogram", "Print the number and size of each class's instances.", format_histogram)
    },
    Command::new("GC.heap_info", "Print the usage of each memory pool.", |env, _| {
        let format_pool = |&(pool, name): &(super::pools::Pool, &str)| {
            let usage = pool.get_usage(env);
            format!(" {name:<16} total {}K, used {}K\n", usage.committed_bytes >> 10, usage.used_bytes >> 10)
        };
        Ok(POOLS.iter().map(format_pool).collect())
    }),
    Command {
        impact: "Medium",
        ..Command::new("GC.run", "Run a full collection.", |env, _| {
            env.collect_garbage();
            Ok(String::new())
        })
    },
    Command::new("GC.run_finalization", "Run the pending finalizers.", |env, _| {
        env.call_static("java/lang/System", "runFinalization", "()V", &[]).map(|_| String::new())
    }),
    Command {
        impact: "Medium",
        options: &[("-l", "List each thread's ownable synchronizers."), ("-e", "Accepted for compatibility.")],
        ..Command::new("Thread.print", "Print the stacks of all threads.", |env, options| {
            Ok(format_thread_dump(env, options.contains(&"-l")))
        })
    },
    Command::new("VM.command_line", "Print the VM's arguments and the program's.", format_command_line),
    Command {
        options: &[("-all", "Accepted for compatibility: all options are printed.")],
        ..Command::new("VM.flags", "Print the VM's options.", |env, _| {
            Ok(list_flags(env).iter().map(|flag| format!("{flag} ")).collect::<String>() + "\n")
        })
    },
    Command::new("VM.system_properties", "Print the system properties.", format_properties),
    Command::new("VM.uptime", "Print the time since the VM started.", |env, _| {
        Ok(format!("{:.3} s\n", env.runtime().get_start_time().elapsed().as_secs_f64()))
    }),
    Command::new("VM.version", "Print the versions of the VM and the JDK.", |env, _| {
        let [name, vm, jdk] = ["java.vm.name", "java.vm.version", "java.version"].map(|key| get_property(env, key));
        Ok(format!("{} version {}\nJDK {}\n", name?, vm?, jdk?))
    }),
    Command {
        options: &[("-all", "Accepted for compatibility.")],
        ..Command::new(HELP, "List the commands, or describe the one that is named.", |_, _| {
            Ok(COMMANDS.iter().map(|command| format!("{}\n", command.name)).collect())
        })
    },
];

natives! {
    "com/sun/management/internal/DiagnosticCommandImpl" {
        Free "getDiagnosticCommands" (env) => env.array(STRING, COMMANDS, |command| env.new_string(command.name))?;
        Free "getDiagnosticCommandInfo" (env, _: (), names: Object) =>
            env.array(INFO_CLASS, read_strings(env, Some(names))?, |name| create_info(env, find_command(&name)?))?;
        Free "executeDiagnosticCommand" (env, _: (), line: String) => env.new_string(&execute_command(env, &line)?)?;
        // The notification is for a change in the set of commands, which is constant.
        Free "setNotificationEnabled" () => ();
    }
}

fn find_command(name: &str) -> Result<&'static Command> {
    let found = COMMANDS.iter().find(|command| command.name == name);
    found.ok_or_else(|| illegal_argument(format!("unknown diagnostic command {name}")))
}

fn execute_command(env: &Env, line: &str) -> Result<String> {
    let mut words = line.split_whitespace();
    let command = find_command(words.next().unwrap_or_default())?;
    let mut enabled_options = Vec::new();
    for word in words {
        let (name, value) = word.split_once('=').unwrap_or((word, "true"));
        match value.to_ascii_lowercase().parse() {
            Ok(is_on) if command.options.iter().any(|option| option.0 == name) => {
                enabled_options.extend(bool::then_some(is_on, name));
            }
            _ if command.name == HELP => return Ok(format_help(find_command(word)?)),
            _ => return Err(illegal_argument(format!("invalid argument {word} of the command {}", command.name))),
        }
    }
    (command.run)(env, &enabled_options)
}

fn format_help(Command { name, description, impact, options, .. }: &Command) -> String {
    let options: String = options.iter().map(|(name, description)| format!("\t{name} : {description}\n")).collect();
    format!("{name}\n{description}\n\nImpact: {impact}\n{options}")
}

fn create_info(env: &Env, command: &Command) -> Result<Object> {
    let create_string = |text| env.new_string(text).map(Value::from);
    let options = env.array(OBJECT, command.options, |&(name, description)| {
        let texts =
            [create_string(name)?, create_string(description)?, create_string("BOOLEAN")?, create_string("false")?];
        // It is optional, named, single, and has no position.
        let traits = [false.into(), true.into(), false.into(), (-1).into()];
        env.new_object(
            ARGUMENT_CLASS,
            &format!("({}ZZZI)V", format!("L{STRING};").repeat(4)),
            &[texts, traits].concat(),
        )
    })?;
    let mut arguments =
        vec![create_string(command.name)?, create_string(command.description)?, create_string(command.impact)?];
    // Until JDK 24, three more strings name a permission of the security manager.
    arguments.resize(if env.release() < 24 { 6 } else { 3 }, NULL);
    let descriptor = format!("({}ZLjava/util/List;)V", format!("L{STRING};").repeat(arguments.len()));
    let list =
        env.call_static("java/util/Arrays", "asList", "([Ljava/lang/Object;)Ljava/util/List;", &[options.into()])?;
    arguments.extend([true.into(), list]);
    env.new_object(INFO_CLASS, &descriptor, &arguments)
}

fn get_property(env: &Env, key: &str) -> Result<String> {
    let arguments = [env.new_string(key)?.into()];
    let value = env.call_static("java/lang/System", "getProperty", &format!("(L{STRING};)L{STRING};"), &arguments)?;
    Ok(value.reference().map(|text| env.string(text)).unwrap_or_default())
}

fn format_command_line(env: &Env, _: &[&str]) -> Result<String> {
    // That native is where the sandbox checks the permission.
    let vm = env.new_object("sun/management/VMManagementImpl", "()V", &[])?;
    let arguments = env.call_method("getVmArguments0", &format!("()[L{STRING};"), &[vm.into()])?;
    Ok(format!(
        "VM Arguments:\njvm_args: {}\njava_command: {}\njava_class_path (initial): {}\n",
        read_strings(env, arguments.reference())?.join(" "),
        get_property(env, "sun.java.command")?,
        get_property(env, "java.class.path")?
    ))
}

fn format_properties(env: &Env, _: &[&str]) -> Result<String> {
    let bytes =
        env.call_static("jdk/internal/vm/VMSupport", "serializePropertiesToByteArray", "()[B", &[])?.object()?;
    Ok(env.array_to_vec::<i8>(bytes).into_iter().map(|byte| char::from(byte as u8)).collect())
}

fn format_histogram(env: &Env, options: &[&str]) -> Result<String> {
    if !options.contains(&"-all") {
        env.collect_garbage();
    }
    let mut rows: Vec<_> = env.inspect_world(|world| {
        let mut totals = FxHashMap::<_, (u64, u64)>::default();
        world.visit_objects(|object, bytes| {
            let total = totals.entry(env.class_of(object)).or_default();
            *total = (total.0 + bytes, total.1 + 1);
        });
        totals.into_iter().map(|(class, total)| (Reverse(total), env.runtime().class(class).java_name())).collect()
    });
    rows.sort();
    let mut text = format!(" num     #instances         #bytes  class name\n{}\n", "-".repeat(46));
    let (mut total_bytes, mut total_count) = (0, 0);
    for (rank, (Reverse((bytes, count)), name)) in (1..).zip(rows) {
        _ = writeln!(text, "{rank:4}: {count:13} {bytes:14}  {name}");
        (total_bytes, total_count) = (total_bytes + bytes, total_count + count);
    }
    Ok(format!("{text}Total {total_count:13} {total_bytes:14}\n"))
}
