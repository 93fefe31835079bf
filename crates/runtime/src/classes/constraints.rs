//! Loading constraints (JVMS 5.3.4): two loaders that share a member must mean the same classes by its descriptor.

use rustc_hash::FxHashMap;
use sunda_classfile::descriptor;
use sunda_meta::{ClassId, Kind};

use crate::{Class, ClassTable, Env, LoaderId, Result, Throw};

/// For each class name, the groups of loaders that must agree on it.
#[derive(Default)]
pub(super) struct Constraints(FxHashMap<Box<str>, Vec<Vec<LoaderId>>>);

fn violation(name: &str) -> Throw {
    let name = name.replace('/', ".");
    Throw::new(
        "java/lang/LinkageError",
        format!("loader constraint violation: two loaders have different classes named {name}"),
    )
}

impl Constraints {
    /// Checks that `loader` may come to know `name` as this class, or as a new one.
    pub fn admit(&self, classes: &ClassTable, loader: LoaderId, name: &str, class: Option<ClassId>) -> Result<()> {
        let group = self.0.get(name).into_iter().flatten().find(|group| group.contains(&loader));
        match group.into_iter().flatten().find_map(|&other| classes.loaded_class(other, name)) {
            Some(agreed) if Some(agreed) != class => Err(violation(name)),
            _ => Ok(()),
        }
    }

    pub fn remove_loaders(&mut self, is_dead: impl Fn(LoaderId) -> bool) {
        self.0.retain(|_, groups| {
            groups.iter_mut().for_each(|group| group.retain(|&loader| !is_dead(loader)));
            groups.retain(|group| group.len() > 1);
            !groups.is_empty()
        });
    }

    fn impose(&mut self, classes: &ClassTable, name: &str, loaders: [LoaderId; 2]) -> Result<()> {
        let groups = self.0.entry(name.into()).or_default();
        // The loaders of a group agree, so the first that knows the name speaks for all.
        let indices = loaders.map(|loader| groups.iter().position(|group| group.contains(&loader)));
        let [first_class, second_class] = [0, 1].map(|side| {
            let group = indices[side].map_or(&loaders[side..=side], |index| &groups[index]);
            group.iter().find_map(|&loader| classes.loaded_class(loader, name))
        });
        if first_class.zip(second_class).is_some_and(|(first, second)| first != second) {
            return Err(violation(name));
        }
        match indices {
            [None, None] => groups.push(loaders.into()),
            [Some(index), None] => groups[index].push(loaders[1]),
            [None, Some(index)] => groups[index].push(loaders[0]),
            [Some(first), Some(second)] if first == second => {}
            [Some(first), Some(second)] => {
                let later = groups.swap_remove(first.max(second));
                groups[first.min(second)].extend(later);
            }
        }
        Ok(())
    }
}

impl Env {
    /// Ties the loaders of two classes on each class that a field or method descriptor names.
    pub fn constrain_loaders(&self, user: &Class, holder: &Class, member: &str) -> Result<()> {
        // The built-in loaders ask their parents first, so they agree.
        if user.loader == holder.loader || (user.loader.is_built_in() && holder.loader.is_built_in()) {
            return Ok(());
        }
        let runtime = self.runtime();
        let constraints = &mut runtime.classes.hierarchy.lock().constraints;
        disputable_names(member)
            .try_for_each(|name| constraints.impose(&runtime.classes, name, [user.loader, holder.loader]))
    }

    /// Ties the loader of each method that a class's supertypes declare to that of the class's own version (JVMS 5.4.2).
    pub(super) fn constrain_overrides(&self, class: &Class) -> Result<()> {
        if class.loader.is_built_in() {
            return Ok(());
        }
        let runtime = self.runtime();
        for parent in runtime.classes.superclasses(class.id).skip(1).chain(runtime.classes.all_interfaces(class.id)) {
            let Some(file) = parent.file() else { continue };
            for method in file.methods.iter().filter(|method| !method.flags.is_static() && !method.flags.is_private()) {
                let (name, descriptor) = (method.name(&file.pool), method.descriptor(&file.pool));
                if name != "<init>"
                    && disputable_names(descriptor).next().is_some()
                    && let Some(own) = runtime.classes.find_method(class.id, name, descriptor)
                    && let holder = runtime.class(runtime.method(own).holder)
                    && holder.may_override(parent, method.flags)
                {
                    self.constrain_loaders(holder, parent, descriptor)?;
                }
            }
        }
        Ok(())
    }
}

/// The classes in a descriptor on which loaders could disagree. Only the JDK's own loaders define those of `java`.
fn disputable_names(member: &str) -> impl Iterator<Item = &str> {
    let (parameters, last) = if member.starts_with('(') { (member, descriptor::result(member)) } else { ("", member) };
    let elements = descriptor::parameters(parameters).chain([last]).map(|it| it.trim_start_matches('['));
    let names = elements.filter(|it| descriptor::kind(it) == Kind::Reference).map(descriptor::class_name);
    names.filter(|name| !name.starts_with("java/"))
}
