//! Which classes run their `assert` statements, by the options `-ea`, `-da`, `-esa` and `-dsa`.

use sunda_meta::ClassId;
use sunda_runtime::{Env, LoaderId, Object, Result};

use crate::support::mirrors::{CLASS_LOADER, loader_object};
use crate::support::objects::{Objects, STRING};

#[derive(Clone, Copy, PartialEq)]
enum Scope<'a> {
    System,
    User,
    /// With its subpackages. The unnamed package has the empty name.
    Package(&'a str),
    Class(&'a str),
}

fn rules(options: &[String]) -> impl DoubleEndedIterator<Item = (Scope<'_>, bool)> + Clone {
    options.iter().map(|option| {
        let scope = match option.split_once(':') {
            Some((_, name)) => name.strip_suffix("...").map_or(Scope::Class(name), Scope::Package),
            None if option.ends_with("sa") || option.contains("system") => Scope::System,
            None => Scope::User,
        };
        (scope, option.starts_with("-e"))
    })
}

/// The most specific scope that has a rule decides, by its last rule.
fn decide(options: &[String], class: &str, fallback: Scope<'_>) -> bool {
    fn parent(name: &str) -> Option<&str> {
        name.rsplit_once('.').map(|(parent, _)| parent)
    }
    let packages = std::iter::successors(parent(class).or(Some("")), |name| parent(name)).map(Scope::Package);
    let mut scopes = [Scope::Class(class)].into_iter().chain(packages).chain([fallback]);
    scopes.find_map(|scope| rules(options).rfind(|rule| rule.0 == scope)).is_some_and(|rule| rule.1)
}

pub fn configured(env: &Env, class: ClassId) -> bool {
    let (class, options) = (env.runtime().class(class), &env.library().config.assertions);
    let fallback = if class.loader == LoaderId::BOOT { Scope::System } else { Scope::User };
    !options.is_empty() && decide(options, &class.java_name(), fallback)
}

/// `Class.desiredAssertionStatus`. A loader decides once a program has given it rules.
pub fn status(env: &Env, class: ClassId) -> Result<bool> {
    let info = env.runtime().class(class);
    if let Some(loader) = loader_object(env, info.loader)
        && env.read(loader, CLASS_LOADER, "classAssertionStatus")?.reference().is_some()
    {
        let ask = env.method(CLASS_LOADER, "desiredAssertionStatus", "(Ljava/lang/String;)Z")?;
        return Ok(env.call(ask, &[loader.into(), env.new_string(&info.java_name())?.into()])?.boolean());
    }
    Ok(configured(env, class))
}

/// The options, as a loader takes them over.
pub fn directives(env: &Env) -> Result<Object> {
    let rules = rules(&env.library().config.assertions);
    let default = rules.clone().rfind(|rule| rule.0 == Scope::User).is_some_and(|rule| rule.1);
    let directives = env.build("java/lang/AssertionStatusDirectives", &[("deflt", default.into())])?;
    for (names, flags, of_packages) in [("classes", "classEnabled", false), ("packages", "packageEnabled", true)] {
        let chosen = rules.clone().filter_map(|(scope, enabled)| match (scope, of_packages) {
            (Scope::Class(name), false) | (Scope::Package(name), true) => Some((name, enabled)),
            _ => None,
        });
        let (chosen, enabled): (Vec<_>, Vec<_>) = chosen.unzip();
        env.set_named(directives, names, env.array(STRING, chosen, |name| env.new_string(name))?);
        env.set_named(directives, flags, env.new_array_of::<bool>(&enabled)?);
    }
    Ok(directives)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_most_specific_and_then_the_last_rule_wins() {
        let options = ["-da:a.b.C", "-ea:a...", "-ea:a.x...", "-da:a.x...", "-ea:...", "-esa"].map(String::from);
        let status = ["a.b.C", "a.b.D", "a.x.y.E", "F", "b.G"].map(|class| decide(&options, class, Scope::User));
        assert_eq!(status, [false, true, false, true, false]);
        assert!(decide(&options, "b.G", Scope::System));
    }
}
