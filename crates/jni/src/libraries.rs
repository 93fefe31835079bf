//! Shared libraries. They belong to the process, and keep references and ids in their globals, so each serves one engine.

use std::ffi::{CStr, CString, OsStr, c_void};
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use parking_lot::Mutex;

use crate::{JavaVm, libjvm};

/// Each library that an engine has claimed, once for each claim, with the address of that engine's `JavaVM`.
static CLAIMS: Mutex<Vec<(SharedLibrary, usize)>> = Mutex::new(Vec::new());

/// A handle of `dlopen`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SharedLibrary(usize);

#[derive(Debug)]
pub enum LoadError {
    /// What the dynamic linker or the kernel reported.
    System(String),
    OwnedByAnotherEngine,
}

impl fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::System(message) => message,
            Self::OwnedByAnotherEngine => "another engine of this process has loaded the library",
        })
    }
}

impl SharedLibrary {
    /// Opens a library, which may depend on the `libjvm.so` of the JDK at `jdk_home`.
    ///
    /// # Safety
    /// The library's code is trusted, as the process's own is.
    pub unsafe fn open(path: &OsStr, jdk_home: &Path) -> Result<Self, LoadError> {
        libjvm::load(jdk_home)?;
        // SAFETY: the caller's promise.
        unsafe { Self::open_with_flags(path, libc::RTLD_LAZY) }
    }

    /// # Safety
    /// As for [`open`](Self::open).
    pub(crate) unsafe fn open_with_flags(path: &OsStr, flags: i32) -> Result<Self, LoadError> {
        let path = CString::new(path.as_bytes()).map_err(|error| LoadError::System(error.to_string()))?;
        // SAFETY: the caller's promise. After a failure, this thread has a message.
        unsafe {
            match libc::dlopen(path.as_ptr(), flags) as usize {
                0 => Err(LoadError::System(CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned())),
                handle => Ok(Self(handle)),
            }
        }
    }

    /// Reserves the library for one engine until it is closed, or closes this handle if another engine has it.
    pub fn claim(self, vm: &'static JavaVm) -> Result<Self, LoadError> {
        let (mut claims, owner) = (CLAIMS.lock(), std::ptr::from_ref(vm) as usize);
        if claims.iter().any(|claim| claim.0 == self && claim.1 != owner) {
            // SAFETY: the other engine's handle keeps the library loaded.
            unsafe { libc::dlclose(self.0 as *mut c_void) };
            return Err(LoadError::OwnedByAnotherEngine);
        }
        claims.push((self, owner));
        Ok(self)
    }

    /// # Safety
    /// `handle` is the result of [`get_handle`](Self::get_handle) for a library that is still open.
    pub const unsafe fn from_handle(handle: i64) -> Self {
        Self(handle as usize)
    }

    pub const fn get_handle(self) -> i64 {
        self.0 as i64
    }

    pub fn find_symbol(self, name: &str) -> Option<usize> {
        let name = CString::new(name).ok()?;
        // SAFETY: the library is open.
        Some(unsafe { libc::dlsym(self.0 as *mut c_void, name.as_ptr()) } as usize).filter(|&address| address != 0)
    }

    /// # Safety
    /// Neither this handle nor a symbol that it has found is used again.
    pub unsafe fn close(self, is_claimed: bool) {
        // SAFETY: the caller's promise.
        unsafe { libc::dlclose(self.0 as *mut c_void) };
        let mut claims = CLAIMS.lock();
        if let Some(index) = claims.iter().position(|claim| is_claimed && claim.0 == self) {
            claims.swap_remove(index);
        }
    }
}
