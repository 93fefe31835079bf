//! `sunda call`: standard output gets the result, and nothing else of Sunda's.

use sunda::Value;

use crate::arguments::options::{Call, Options};
use crate::engine::launch;
use crate::input::target::Target;
use crate::input::{binding, literal};
use crate::process::failure::{Failure, Result, print};

pub fn call(options: &Options, call: &Call) -> Result<i32> {
    let target = Target::open(&call.target, options)?;
    let engine = launch::start(options, &target.class_path)?;
    let method = binding::apply(target.method(engine, &call.method)?, &call.bindings)?;
    let text = method.call(&literal::arguments(&method, &call.arguments)?).and_then(|result| match result {
        Value::Void => Ok(String::new()),
        result => engine.display(&result).map(|text| text + "\n"),
    });
    let status = match text {
        Ok(text) => print(&text).map(|()| 0)?,
        Err(thrown @ sunda::Error::Exception(_)) => Failure::from(thrown).report(),
        Err(error) => return Err(error.into()),
    };
    engine.run_shutdown_hooks()?;
    Ok(status)
}
