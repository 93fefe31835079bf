//! `JNINativeInterface`: the functions of a `JNIEnv`, at the indices of the JNI specification.

use std::ffi::VaList;

use sunda_runtime::NativeReference;

use crate::LibraryAccess;
use crate::functions::calls::ValueArray;
use crate::functions::{arrays, calls, classes, exceptions, fields, objects, references, strings};

const FUNCTION_COUNT: usize = 236;

type Function = *const ();

/// What a `JNIEnv*` points to.
#[repr(C)]
pub struct NativeInterface {
    functions: [Function; FUNCTION_COUNT],
    pub(crate) library: &'static dyn LibraryAccess,
}

// SAFETY: the pointers are functions.
unsafe impl Sync for NativeInterface {}

impl NativeInterface {
    pub const fn new(library: &'static dyn LibraryAccess) -> Self {
        Self { functions: FUNCTIONS, library }
    }
}

macro_rules! list {
    ($($function:expr),* $(,)?) => { &[$($function as Function),*] };
}

/// Lists `$function`s for each type in JNI's order, with `T` as the type.
macro_rules! for_types {
    (primitives: $($function:expr),+) => { for_types!(@each [$($function),+] u8, i8, u16, i16, i32, i64, f32, f64) };
    (values: $($function:expr),+) => {
        for_types!(@each [$($function),+] NativeReference, u8, i8, u16, i16, i32, i64, f32, f64)
    };
    (results: $($function:expr),+) => {
        for_types!(@each [$($function),+] NativeReference, u8, i8, u16, i16, i32, i64, f32, f64, ())
    };
    (@each $functions:tt $($type:ty),+) => { [$(for_types!(@one $type, $functions)),+].as_flattened() };
    (@one $type:ty, [$($function:expr),+]) => {{
        type T = $type;
        [$($function as Function),+]
    }};
}

/// Each run of functions, with the index of its first.
const RUNS: &[(usize, &[Function])] = &[
    (0, &[std::ptr::null(); 4]),
    (4, list![objects::get_version, classes::define_class, classes::find_class]),
    (7, list![calls::convert_reflected_method, fields::convert_reflected_field, calls::reflect_method]),
    (10, list![classes::get_superclass, classes::is_assignable_from, fields::reflect_field]),
    (13, list![exceptions::throw, exceptions::throw_new, exceptions::get_exception, exceptions::describe_exception]),
    (17, list![exceptions::clear_exception, exceptions::abort_with_message]),
    (19, list![references::push_frame, references::pop_frame, references::new_global::<false>]),
    (22, list![references::delete_global, references::delete_local, references::is_same_object]),
    (25, list![references::new_local, references::ensure_capacity, objects::allocate]),
    (28, list![calls::new_object_variadic, calls::new_object::<VaList>, calls::new_object::<ValueArray>]),
    (31, list![objects::get_class, objects::is_instance, calls::get_method_id::<false>]),
    (
        34,
        for_types!(results:
            calls::call_virtual_variadic::<T>, calls::call_virtual::<T, VaList>, calls::call_virtual::<T, ValueArray>),
    ),
    (
        64,
        for_types!(results:
            calls::call_nonvirtual_variadic::<T>,
            calls::call_nonvirtual::<T, VaList>,
            calls::call_nonvirtual::<T, ValueArray>),
    ),
    (94, list![fields::get_field_id::<false>]),
    (95, for_types!(values: fields::get_field::<T, false>)),
    (104, for_types!(values: fields::set_field::<T, false>)),
    (113, list![calls::get_method_id::<true>]),
    (
        114,
        for_types!(results:
            calls::call_static_variadic::<T>, calls::call_static::<T, VaList>, calls::call_static::<T, ValueArray>),
    ),
    (144, list![fields::get_field_id::<true>]),
    (145, for_types!(values: fields::get_field::<T, true>)),
    (154, for_types!(values: fields::set_field::<T, true>)),
    (163, list![strings::new_string, strings::get_length, strings::get_chars, strings::release_chars]),
    (167, list![strings::new_string_utf, strings::get_utf_length, strings::get_utf_chars, strings::release_chars]),
    (171, list![arrays::get_length, arrays::new_object_array, arrays::get_element, arrays::set_element]),
    (175, for_types!(primitives: arrays::new_array::<T>)),
    (183, for_types!(primitives: arrays::get_elements::<T>)),
    (191, for_types!(primitives: arrays::release_elements::<T>)),
    (199, for_types!(primitives: arrays::get_region::<T>)),
    (207, for_types!(primitives: arrays::set_region::<T>)),
    (215, list![classes::register_natives, classes::unregister_natives, objects::enter_monitor, objects::exit_monitor]),
    (219, list![objects::get_vm, strings::get_region, strings::get_utf_region]),
    (222, list![arrays::get_critical, arrays::release_critical, strings::get_chars, strings::release_chars]),
    (226, list![references::new_global::<true>, references::delete_global, exceptions::has_exception]),
    (229, list![objects::new_direct_buffer, objects::get_buffer_address, objects::get_buffer_capacity]),
    (232, list![references::get_type, classes::get_module, objects::is_virtual_thread, strings::get_long_utf_length]),
];

const FUNCTIONS: [Function; FUNCTION_COUNT] = {
    let (mut functions, mut count, mut runs) = ([std::ptr::null(); FUNCTION_COUNT], 0, RUNS);
    while let [(first, run), rest @ ..] = runs {
        assert!(*first == count, "a run does not start where the previous one ends");
        functions.split_at_mut(count).1.split_at_mut(run.len()).0.copy_from_slice(run);
        (count, runs) = (count + run.len(), rest);
    }
    assert!(count == FUNCTION_COUNT);
    functions
};
