//! `sunda api-jar`.

use std::io::Write;
use std::path::Path;

use rawzip::ZipArchiveWriter;

use crate::process::failure::{Failure, Result};

pub fn write(path: &Path) -> Result<i32> {
    let attempt = || -> std::result::Result<(), Box<dyn std::error::Error>> {
        let mut jar = ZipArchiveWriter::new(std::fs::File::create(path)?);
        let manifest =
            ("META-INF/MANIFEST.MF".to_owned(), &b"Manifest-Version: 1.0\r\nAutomatic-Module-Name: sunda\r\n\r\n"[..]);
        for (name, bytes) in [manifest].into_iter().chain(sunda::api_classes()) {
            let (mut entry, config) = jar.new_file(name.as_str()).start()?;
            let mut contents = config.wrap(&mut entry);
            contents.write_all(bytes)?;
            let descriptor = contents.finish()?.1;
            entry.finish(descriptor)?;
        }
        jar.finish()?;
        Ok(())
    };
    attempt().map(|()| 0).map_err(|cause| Failure::input(format!("cannot write {}: {cause}", path.display())))
}
