//! The options of a request. Only those listed here exist; the command line's others run code or name files.

use clap::{CommandFactory, ValueEnum};

use super::problem::Problem;
use crate::arguments::options::{Cli, Cpu, Tier};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Compile,
    Graph,
}

#[derive(Debug)]
pub struct Query {
    pub route: Route,
    pub class: Option<String>,
    pub method: Option<String>,
    pub format: String,
    pub phase: Option<String>,
    pub tier: Tier,
    pub cpu: Cpu,
    pub osr: Option<u32>,
    pub check: bool,
    pub explain: bool,
}

impl Query {
    pub fn parse(route: Route, text: &str) -> Result<Self, Problem> {
        let mut query = Self {
            route,
            class: None,
            method: None,
            format: "text".into(),
            phase: None,
            tier: Tier::Opt,
            cpu: Cpu::Native,
            osr: None,
            check: false,
            explain: false,
        };
        for (name, value) in form_urlencoded::parse(text.as_bytes()) {
            let expected = |what: &str| Problem::bad("bad_option", format!("{name} is {value:?}, but takes {what}"));
            let flag = || match &*value {
                "" | "true" | "1" => Ok(true),
                "false" | "0" => Ok(false),
                _ => Err(expected("true or false")),
            };
            match (&*name, route) {
                ("class", _) => query.class = Some(value.replace('/', ".")),
                ("method", _) => query.method = Some(value.to_string()),
                ("tier", _) => query.tier = choice(&value).map_err(|names| expected(&names))?,
                ("cpu", _) => query.cpu = choice(&value).map_err(|names| expected(&names))?,
                ("osr", _) => query.osr = Some(value.parse().map_err(|_| expected("a bytecode index"))?),
                ("check", _) => query.check = flag()?,
                ("explain", Route::Compile) => query.explain = flag()?,
                ("format", Route::Graph) => query.format = value.to_string(),
                ("phase", Route::Graph) => query.phase = Some(value.to_string()),
                _ => return Err(refusal(&name, route)),
            }
        }
        Ok(query)
    }
}

fn choice<T: ValueEnum>(value: &str) -> Result<T, String> {
    let names = T::value_variants().iter().filter_map(|each| Some(each.to_possible_value()?.get_name().to_owned()));
    T::from_str(value, false).map_err(|_| format!("one of: {}", names.collect::<Vec<_>>().join(", ")))
}

fn refusal(name: &str, route: Route) -> Problem {
    let (command, own) = match route {
        Route::Compile => ("compile", "explain"),
        Route::Graph => ("graph", "format, phase"),
    };
    let cli = Cli::command();
    let mut known = cli.find_subcommand(command).into_iter().chain([&cli]).flat_map(clap::Command::get_arguments);
    let cause = match ["cp", "o"].contains(&name) || known.any(|option| option.get_long() == Some(name)) {
        true => {
            format!("the service refuses {name}: it runs no code, and reads or writes no file that a request names")
        }
        false => format!("there is no option {name:?}"),
    };
    Problem::bad("bad_option", format!("{cause}; the options are class, method, tier, cpu, osr, check, {own}"))
}
