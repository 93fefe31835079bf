//! How people name a method: `dot`, `dot([I[I)I`, `dot([I[I)` or `dot(int[], int[])`.

use sunda_classfile::descriptor;

pub(crate) struct Selector<'a> {
    pub name: &'a str,
    /// From the opening parenthesis on.
    parameters: Option<&'a str>,
}

impl<'a> Selector<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (name, parameters) = text.find('(').map_or((text, None), |open| (&text[..open], Some(text[open..].trim())));
        // `javap` puts a colon between a name and its descriptor.
        Self { name: name.trim().trim_end_matches(':'), parameters }
    }

    pub fn accepts(&self, method_descriptor: &str) -> bool {
        let Some(written) = self.parameters else { return true };
        if written == method_descriptor || written.ends_with(')') && method_descriptor.starts_with(written) {
            return true;
        }
        let Some(list) = written.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) else { return false };
        let (list, mut declared) = (without_type_arguments(list), descriptor::parameters(method_descriptor));
        let mut written = list.split(',').filter(|_| !list.trim().is_empty());
        written.all(|written| declared.next().is_some_and(|declared| names_type(written, declared)))
            && declared.next().is_none()
    }
}

fn without_type_arguments(list: &str) -> String {
    let mut depth = 0;
    let is_outside = |&character: &char| {
        depth += i32::from(character == '<');
        let is_outside = depth == 0;
        depth -= i32::from(character == '>');
        is_outside
    };
    list.chars().filter(is_outside).collect()
}

/// Whether a parameter as Java source has it, with or without its name and its type's package, is of this type.
fn names_type(written: &str, declared: &str) -> bool {
    let written = written.replace("...", "[] ").replace('$', ".");
    let element = written.split(|it: char| it == '[' || it.is_whitespace()).find(|word| !["", "final"].contains(word));
    let Some(element) = element else { return false };
    let wanted = element.to_owned() + &"[]".repeat(written.matches('[').count());
    let declared = descriptor::java_name(declared).replace('$', ".");
    declared.strip_suffix(&wanted).is_some_and(|package| package.is_empty() || package.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    const DESCRIPTOR: &str = "([ILjava/util/Map$Entry;[Ljava/lang/String;)J";

    #[test]
    fn every_way_of_writing_the_parameters_is_accepted() {
        for text in [
            "f",
            "f([ILjava/util/Map$Entry;[Ljava/lang/String;)J",
            "f:([ILjava/util/Map$Entry;[Ljava/lang/String;)",
            "f(int[],java.util.Map$Entry,java.lang.String[])",
            "f (final int row[], Map.Entry<K, List<V>> entry, String... rest)",
        ] {
            let selector = Selector::parse(text);
            assert!(selector.name == "f" && selector.accepts(DESCRIPTOR), "{text}");
        }
        assert!(Selector::parse("f( )").accepts("()V"));
    }

    #[test]
    fn other_parameters_are_refused() {
        for text in
            ["f()", "f(", "f(int[], Entry)", "f(int, Entry, String[])", "f(int[], try, String[])", "f(,,)", "f([I"]
        {
            assert!(!Selector::parse(text).accepts(DESCRIPTOR), "{text}");
        }
    }
}
