//! `sunda compile` and `sunda graph` for one method.

use sunda::{CompileOptions, Method};

use crate::arguments::options::{Compile, Graph, Options, Tier, Variant};
use crate::commands::survey;
use crate::engine::launch;
use crate::input::target::Target;
use crate::input::{binding, literal};
use crate::process::exit;
use crate::process::failure::{Failure, Result, print_bytes};

pub fn compile(options: &Options, compile: &Compile) -> Result<i32> {
    let target = Target::open(&compile.target, options)?;
    match &compile.method {
        Some(method) => show(options, &target, method, &compile.variant, |method, how| {
            if compile.explain { method.explain(how) } else { method.listing(how) }.map(String::into_bytes)
        }),
        None => survey::compile(options, &target, compile.variant.output.as_deref()),
    }
}

pub fn graph(options: &Options, graph: &Graph) -> Result<i32> {
    let extension = graph.variant.output.as_ref().and_then(|path| path.extension()?.to_str());
    let by_extension = extension.filter(|extension| sunda::graph_formats().contains(extension));
    let format = graph.format.as_deref().or(by_extension).unwrap_or("text");
    let target = Target::open(&graph.target, options)?;
    show(options, &target, &graph.method, &graph.variant, |method, how| {
        method.graph(how, graph.phase.as_deref(), format)
    })
}

fn show(
    options: &Options,
    target: &Target,
    method: &str,
    variant: &Variant,
    render: impl FnOnce(&Method, CompileOptions) -> sunda::Result<Vec<u8>>,
) -> Result<i32> {
    let baseline = options.tier == Some(Tier::Baseline);
    if baseline && variant.profile {
        return Err(Failure::input("the baseline tier makes no use of --profile"));
    }
    // Here the tier says which code to show. Profiles come only from tiered execution.
    let options = &Options { tier: Some(Tier::Auto), ..options.clone() };
    let engine = launch::start(options, &target.class_path)?;
    let method = binding::apply(target.method(engine, method)?, &variant.bindings)?;
    if variant.profile {
        method.call(&literal::arguments(&method, &variant.arguments)?)?;
    }
    let text =
        render(&method, CompileOptions::default().baseline(baseline).speculate(variant.profile).osr(variant.osr))?;
    variant.output.as_ref().map_or_else(|| print_bytes(&text), |path| exit::write_file(path, &text)).map(|()| 0)
}
