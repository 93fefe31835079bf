//! The grammar of names (JVMS 4.2) and of the descriptors that hold them (JVMS 4.3).

use crate::descriptor::{self, field_length};
use crate::error::require;
use crate::{FormatError, Result, Version};

const MAX_DIMENSIONS: usize = 255;

fn is_unqualified(name: &[u8]) -> bool {
    !name.is_empty() && !name.iter().fold(false, |found, byte| found | matches!(byte, b'.' | b';' | b'[' | b'/'))
}

fn is_binary_name(name: &[u8], version: Version) -> bool {
    // Before Java 5, a slash could also come first or last.
    let name = if version.major < 49 { name.strip_prefix(b"/").unwrap_or(name) } else { name };
    let name = if version.major < 49 { name.strip_suffix(b"/").unwrap_or(name) } else { name };
    name.split(|&byte| byte == b'/').all(is_unqualified)
}

fn is_field_type(descriptor: &str, version: Version) -> bool {
    let element = descriptor.trim_start_matches('[');
    let has_name = || is_binary_name(descriptor::class_name(element).as_bytes(), version);
    field_length(descriptor.as_bytes()) == Some(descriptor.len())
        && descriptor.len() - element.len() <= MAX_DIMENSIONS
        && (element.len() == 1 || has_name())
}

pub(super) fn check_class(name: &str, version: Version) -> Result<()> {
    let is_legal =
        if name.starts_with('[') { is_field_type(name, version) } else { is_binary_name(name.as_bytes(), version) };
    require!(is_legal, "\"{name}\" is not a legal class name");
    Ok(())
}

pub(super) fn check_field_name(name: &str) -> Result<()> {
    require!(is_unqualified(name.as_bytes()), "\"{name}\" is not a legal name");
    Ok(())
}

pub(super) fn check_field(name: &str, descriptor: &str, version: Version) -> Result<()> {
    check_field_name(name)?;
    if is_field_type(descriptor, version) { Ok(()) } else { Err(FormatError::Descriptor(descriptor.into())) }
}

/// Returns the slots that the parameters take.
pub(super) fn check_method(name: &str, descriptor: &str, version: Version) -> Result<usize> {
    let slots = parameter_slots(descriptor, version)?;
    if matches!(name, "<init>" | "<clinit>") {
        require!(descriptor::result(descriptor) == "V", "{name} does not return void");
        require!(name == "<init>" || slots == 0 || version.major < 51, "{name} has parameters");
    } else {
        let has_bracket = name.bytes().any(|byte| matches!(byte, b'<' | b'>'));
        require!(is_unqualified(name.as_bytes()) && !has_bracket, "\"{name}\" is not a legal method name");
    }
    Ok(slots)
}

/// Checks a method descriptor, and returns the slots that its parameters take.
pub(super) fn parameter_slots(descriptor: &str, version: Version) -> Result<usize> {
    let parse = || {
        let (mut rest, mut slots) = (descriptor.strip_prefix('(')?, 0);
        for parameter in descriptor::parameters(descriptor) {
            is_field_type(parameter, version).then_some(())?;
            (rest, slots) = (&rest[parameter.len()..], slots + descriptor::kind(parameter).slots());
        }
        rest.strip_prefix(')').filter(|&result| result == "V" || is_field_type(result, version)).map(|_| slots)
    };
    parse().ok_or_else(|| FormatError::Descriptor(descriptor.into()))
}
