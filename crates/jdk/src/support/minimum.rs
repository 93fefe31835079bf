//! The classes that stand in for a JDK when there is none, and Sunda's own Java API. They are checked in, so that
//! building needs no `javac`.

const CLASSES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/minimum.rs"));

/// The class file with this internal name.
pub fn class(name: &str) -> Option<&'static [u8]> {
    CLASSES.binary_search_by_key(&name, |&(name, _)| name).ok().map(|index| CLASSES[index].1)
}

/// The internal name and the file of each class that programs compile against.
pub fn api_classes() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    CLASSES.iter().copied().filter(|(name, _)| name.strip_prefix("sunda/").is_some_and(|name| !name.contains('/')))
}

/// What an error says after the name of something that the minimum lacks.
pub const ABSENCE: &str = " is not in the built-in minimum: point at a JDK (17 or later) with --jdk or JAVA_HOME";
