//! Which flags go together (JVMS 4.1, 4.5 and 4.6). A flag that a version does not know is ignored in it.

use crate::error::require;
use crate::{AccessFlags as Flags, ClassFile, Result, Version};

const VISIBILITY: Flags = Flags::PUBLIC.union(Flags::PRIVATE).union(Flags::PROTECTED);

fn has_one_visibility(flags: Flags) -> bool {
    (flags & VISIBILITY).bits().count_ones() <= 1
}

/// `flags` if the class file is of Java 5 or later, and otherwise none.
fn since_5(version: Version, flags: Flags) -> Flags {
    if version.major >= 49 { flags } else { Flags::empty() }
}

fn verdict(is_legal: bool, flags: Flags) -> Result<()> {
    require!(is_legal, "the flags {:#06x} do not go together", flags.bits());
    Ok(())
}

pub(super) fn check_class(flags: Flags, version: Version) -> Result<()> {
    let is_legal = if flags.is_interface() {
        (flags.is_abstract() || version.major < 50)
            && !flags.intersects(Flags::FINAL | since_5(version, Flags::SUPER | Flags::ENUM))
    } else {
        !flags.contains(Flags::ABSTRACT | Flags::FINAL) && !flags.intersects(since_5(version, Flags::ANNOTATION))
    };
    verdict(is_legal, flags)
}

pub(super) fn check_field(flags: Flags, class: &ClassFile) -> Result<()> {
    let is_legal = if class.flags.is_interface() {
        flags.contains(Flags::PUBLIC | Flags::STATIC | Flags::FINAL)
            && !flags.intersects(Flags::VOLATILE | Flags::TRANSIENT | since_5(class.version, Flags::ENUM))
    } else {
        !flags.contains(Flags::FINAL | Flags::VOLATILE)
    };
    verdict(is_legal && has_one_visibility(flags), flags)
}

pub(super) fn check_method(flags: Flags, name: &str, class: &ClassFile) -> Result<()> {
    let version = class.version;
    if name == "<clinit>" {
        require!(flags.is_static(), "it is not static");
        return Ok(());
    }
    let strict = if version.major < 61 { Flags::STRICT } else { Flags::empty() };
    let concrete = Flags::FINAL | Flags::NATIVE | Flags::PRIVATE | Flags::STATIC;
    let concrete = concrete | since_5(version, Flags::SYNCHRONIZED | strict);
    let is_legal = if class.flags.is_interface() {
        require!(name != "<init>", "an interface cannot have a constructor");
        match version.major {
            52.. => {
                flags.is_public() != flags.is_private()
                    && !flags.intersects(Flags::PROTECTED | Flags::FINAL | Flags::NATIVE | Flags::SYNCHRONIZED)
                    && !(flags.is_abstract() && flags.intersects(concrete))
            }
            49.. => flags.contains(Flags::PUBLIC | Flags::ABSTRACT) && !flags.intersects(concrete | Flags::PROTECTED),
            _ => flags.contains(Flags::PUBLIC | Flags::ABSTRACT) && !flags.intersects(concrete - Flags::PRIVATE),
        }
    } else if name == "<init>" {
        let excluded = Flags::STATIC | Flags::FINAL | Flags::SYNCHRONIZED | Flags::NATIVE | Flags::ABSTRACT;
        has_one_visibility(flags) && !flags.intersects(excluded | since_5(version, Flags::BRIDGE))
    } else {
        has_one_visibility(flags) && !(flags.is_abstract() && flags.intersects(concrete))
    };
    verdict(is_legal, flags)
}
