//! `--bind`.

use sunda::{Method, Parameter};

use crate::arguments::options::Bindings;
use crate::input::literal;
use crate::process::failure::{Failure, Result};

/// The method specialized on what is bound; with nothing bound, the method itself.
pub fn apply(method: Method, Bindings { bind }: &Bindings) -> Result<Method> {
    if bind.is_empty() {
        return Ok(method);
    }
    let (parameters, mut specialization) = (method.parameters(), method.specialize());
    let receivers = usize::from(!method.is_static() && method.name() != "<init>");
    for (name, text) in bind {
        let parameter = name.parse().map_or(Parameter::Name(name), Parameter::Position);
        let position = method.position_of(parameter)?.checked_sub(receivers);
        let value = position
            .ok_or_else(|| "a receiver has no literal".into())
            .and_then(|at| literal::parse(text, &parameters[at]));
        let value = value.map_err(|cause| Failure::input(format!("{parameter} of {method}: {cause}")))?;
        specialization = specialization.bind(parameter, value);
    }
    Ok(specialization.method()?)
}
