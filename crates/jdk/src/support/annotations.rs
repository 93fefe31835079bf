//! The annotations by which the JDK's own methods and fields tell the VM how to treat them.

use sunda_classfile::{Attributes, ConstantPool, Cursor, Result};
use sunda_meta::MethodId;
use sunda_runtime::Runtime;

pub const HIDDEN: &str = "Ljdk/internal/vm/annotation/Hidden;";
pub const CALLER_SENSITIVE: &str = "Ljdk/internal/reflect/CallerSensitive;";
pub const LAMBDA_FORM: &str = "Ljava/lang/invoke/LambdaForm$Compiled;";

/// Always false for a method that is not the JDK's.
pub fn has_annotation(runtime: &Runtime, method: MethodId, annotation: &str) -> bool {
    let method = runtime.method(method);
    let class = runtime.class(method.holder);
    let (true, Some(file), Some(index)) = (class.is_trusted, class.file(), method.index) else { return false };
    lists(&file.methods[usize::from(index)].attributes, &file.pool, annotation)
}

/// Whether stack traces leave a method out.
pub fn is_hidden(runtime: &Runtime, method: MethodId) -> bool {
    let found = runtime.method(method);
    *found.is_hidden.get_or_init(|| runtime.class(found.holder).is_hidden || has_annotation(runtime, method, HIDDEN))
}

pub fn lists(attributes: &Attributes, pool: &ConstantPool, annotation: &str) -> bool {
    let Some(bytes) = attributes.get(pool, "RuntimeVisibleAnnotations") else { return false };
    let types = Cursor::new(bytes, "annotations").list(read_annotation).unwrap_or_default();
    types.into_iter().any(|index| pool.utf8(index) == Ok(annotation))
}

/// Gives the index of the annotation's type.
fn read_annotation(input: &mut Cursor<'_>) -> Result<u16> {
    let index = input.u16()?;
    input.list(|input| input.u16().and_then(|_| skip_value(input)))?;
    Ok(index)
}

fn skip_value(input: &mut Cursor<'_>) -> Result<()> {
    match input.u8()? {
        b'@' => read_annotation(input).map(drop),
        b'[' => input.list(skip_value).map(drop),
        b'e' => input.u32().map(drop),
        _ => input.u16().map(drop),
    }
}
