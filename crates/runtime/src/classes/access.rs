//! Access control and nests (JVMS 5.4.4).

use sunda_meta::{AccessFlags, ClassId};

use crate::values::ILLEGAL_ACCESS;
use crate::{Class, Env, LoaderId, Result, Throw};

impl Class {
    /// Whether both are in one run-time package.
    pub fn shares_package(&self, other: &Class) -> bool {
        self.loader == other.loader && self.package() == other.package()
    }

    /// Whether a method of this class directly overrides a like one of `ancestor` that has these flags.
    pub(super) fn may_override(&self, ancestor: &Class, flags: AccessFlags) -> bool {
        flags.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED) || self.shares_package(ancestor)
    }
}

impl Env {
    /// A class whose claim to a nest cannot be confirmed is its own host.
    pub fn nest_host(&self, class: ClassId) -> Result<ClassId> {
        let class = self.runtime().class(class);
        if let Some(&known) = class.lazy.nest_host.get() {
            return Ok(known);
        }
        let claimed = class.file().filter(|_| !class.is_hidden).and_then(|file| file.nest_host().ok().flatten());
        let host = match claimed.map(|name| self.load_class(class.loader, name)) {
            Some(Err(throw)) if !self.is_final_error(&throw) => return Err(throw),
            Some(Ok(host)) => Some(self.runtime().class(host)),
            _ => None,
        };
        let lists = |host: &Class| {
            host.file().and_then(|it| it.nest_members().ok()).is_some_and(|it| it.contains(&&*class.name))
        };
        let host = host.filter(|host| host.shares_package(class) && lists(host)).unwrap_or(class);
        Ok(*class.lazy.nest_host.get_or_init(|| host.id))
    }

    /// The accessors that reflection generates before JDK 22 are exempt from access checks.
    pub(super) fn is_exempt(&self, user: &Class) -> bool {
        let is_magic = |class: &Class| class.is_boot_class("jdk/internal/reflect/MagicAccessorImpl");
        self.classes().superclasses(user.id).any(is_magic)
    }

    /// Throws `IllegalAccessError` unless `user` may name `class`.
    pub fn check_class_access(&self, user: &Class, class: ClassId) -> Result<()> {
        let runtime = self.runtime();
        let mut class = runtime.class(class);
        while let Some(component) = class.component {
            class = runtime.class(component);
        }
        let denial = match class.flags.contains(AccessFlags::PUBLIC) || user.shares_package(class) {
            true => self.explain_module_denial(user, class)?,
            false => Some(format!("failed to access class {} from class {}", class.java_name(), user.java_name())),
        };
        denial.filter(|_| !self.is_exempt(user)).map_or(Ok(()), |message| Err(Throw::new(ILLEGAL_ACCESS, message)))
    }

    /// Throws `IllegalAccessError` unless modules let `class`, which is being defined, inherit from `supertype`.
    pub(super) fn check_supertype_module(&self, class: &Class, supertype: &Class) -> Result<()> {
        let check = if supertype.is_interface() { "superinterface check" } else { "superclass access check" };
        let denial = self.explain_module_denial(class, supertype)?;
        denial.map_or(Ok(()), |reason| Err(Throw::new(ILLEGAL_ACCESS, format!("{check} failed: {reason}"))))
    }

    fn explain_module_denial(&self, user: &Class, class: &Class) -> Result<Option<String>> {
        if user.loader == LoaderId::BOOT || class.primitive.is_some() || user.shares_package(class) {
            return Ok(None);
        }
        self.runtime().library.explain_module_denial(self, user, class)
    }

    /// Whether `user` may use a member of `holder` that it names through `referenced`.
    pub fn may_access_member(
        &self,
        user: ClassId,
        referenced: ClassId,
        holder: ClassId,
        flags: AccessFlags,
    ) -> Result<bool> {
        let runtime = self.runtime();
        let allowed = if flags.contains(AccessFlags::PUBLIC) || user == holder {
            true
        } else if flags.contains(AccessFlags::PRIVATE) {
            self.nest_host(user)? == self.nest_host(holder)?
        } else {
            let is_related =
                runtime.classes.is_subtype(referenced, user) || runtime.classes.is_subtype(user, referenced);
            let is_heir =
                runtime.classes.is_subtype(user, holder) && (flags.contains(AccessFlags::STATIC) || is_related);
            runtime.class(user).shares_package(runtime.class(holder))
                || (flags.contains(AccessFlags::PROTECTED) && is_heir)
        };
        Ok(allowed || self.is_exempt(runtime.class(user)))
    }
}
