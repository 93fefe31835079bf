//! Finding an installed JDK and its version, without starting a process.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, fs};

use crate::{Error, ModuleImage, Result};

const OLDEST_RELEASE: u16 = 17;

/// An installed JDK or Java runtime.
#[derive(Debug)]
pub struct Jdk {
    home: PathBuf,
    version: String,
    release: u16,
    is_debian_build: bool,
    image: OnceLock<ModuleImage>,
}

impl Jdk {
    /// The JDK at `home`; or else at `JAVA_HOME`; or else the first that a `java` on `PATH` belongs to.
    ///
    /// A `home` that holds no JDK is an error. The environment is only a hint, so there the search goes on.
    pub fn find(home: Option<&Path>) -> Result<Option<Jdk>> {
        if let Some(home) = home {
            return Jdk::at(home).map(Some);
        }
        let java_home = env::var_os("JAVA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let path = env::var_os("PATH").unwrap_or_default();
        let homes = env::split_paths(&path).filter_map(|folder| home_of(&folder.join("java")));
        Ok(java_home.into_iter().chain(homes).find_map(|home| Jdk::at(&home).ok()))
    }

    pub fn at(home: &Path) -> Result<Jdk> {
        let refuse = |cause| Error::NotJdk { home: home.to_owned(), cause };
        let home = home.canonicalize().map_err(|_| refuse("there is no such folder"))?;
        if !home.join("lib/modules").is_file() {
            let is_within =
                home.ancestors().any(|folder| folder.join("lib/modules").is_file() && folder.join("release").is_file());
            return Err(refuse(if is_within {
                "it lies inside one; name the folder that holds bin and lib"
            } else {
                "it has no lib/modules"
            }));
        }
        let text = fs::read_to_string(home.join("release")).map_err(|_| refuse("it has no readable release file"))?;
        let version = text.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=")).unwrap_or_default();
        let version = version.trim().trim_matches('"');
        let release = version.split(|each: char| !each.is_ascii_digit()).next().and_then(|digits| digits.parse().ok());
        let release = release.ok_or_else(|| refuse("its release file gives no JAVA_VERSION"))?;
        if release < OLDEST_RELEASE {
            return Err(refuse("its release is older"));
        }
        let is_debian_build = ["Debian", "Ubuntu"].iter().any(|name| text.contains(&format!("IMPLEMENTOR=\"{name}\"")));
        Ok(Jdk { home, version: version.to_owned(), release, is_debian_build, image: OnceLock::new() })
    }

    /// The canonical path, which is `java.home`.
    pub fn home(&self) -> &Path {
        &self.home
    }

    /// The whole version, such as `21.0.4`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Whether it is a package of Debian or Ubuntu, whose `java` searches other directories for native libraries.
    pub fn is_debian_build(&self) -> bool {
        self.is_debian_build
    }

    /// The feature release, such as 21.
    pub fn release(&self) -> u16 {
        self.release
    }

    /// The path of a tool such as `javac`, which a mere runtime may lack.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.home.join("bin").join(name)
    }

    /// The class library, which is mapped at first use.
    pub fn image(&self) -> Result<&ModuleImage> {
        if let Some(image) = self.image.get() {
            return Ok(image);
        }
        let image = ModuleImage::open(&self.home.join("lib/modules"))?;
        Ok(self.image.get_or_init(|| image))
    }
}

/// The home that holds a launcher in its `bin`, once links are followed.
fn home_of(launcher: &Path) -> Option<PathBuf> {
    launcher.metadata().ok().filter(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)?;
    Some(launcher.canonicalize().ok()?.parent()?.parent()?.to_owned())
}
