//! Small jars and a small module image, and reading all that is in one.

use std::fs;
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use sunda_classpath::{Jar, ModuleImage};

use crate::jdk::Jdk;
use crate::process;

/// One jar whose members are deflated, and one whose members are stored.
pub fn jars(jdk: &Jdk, class: &[u8], folder: &Path) -> Result<Vec<Vec<u8>>> {
    let (contents, manifest, jar) = (folder.join("contents"), folder.join("manifest"), folder.join("seed.jar"));
    for place in ["demo", "META-INF/versions/9/demo"] {
        fs::create_dir_all(contents.join(place))?;
        fs::write(contents.join(place).join("A.data"), class)?;
    }
    fs::write(&manifest, "Multi-Release: true\nMain-Class: demo.A\nClass-Path: a%20b.jar\n  file:///c/\n")?;
    let make = |mode| {
        process::read(jdk.tool("jar").arg(mode).args([&jar, &manifest]).arg("-C").arg(&contents).arg("."))?;
        Ok(fs::read(&jar)?)
    };
    ["cfm", "c0fm"].into_iter().map(make).collect()
}

pub fn read_jar(bytes: &[u8]) -> sunda_classpath::Result<()> {
    let jar = Jar::from_bytes(Path::new("fuzzed.jar"), bytes.to_vec(), 17)?;
    jar.manifest().class_path(Path::new("lib"));
    jar.names().try_for_each(|name| jar.read(name).map(drop))
}

pub fn read_image(bytes: &[u8]) -> sunda_classpath::Result<()> {
    let image = ModuleImage::from_bytes(Path::new("modules"), bytes.to_vec())?;
    for module in image.modules() {
        image.class_names(module).iter().try_for_each(|name| image.find_class(name).map(drop))?;
    }
    Ok(())
}

/// An image with one class that is stored, one that is deflated, and one whose text is shared.
pub fn image(class: &[u8]) -> Vec<u8> {
    let strings =
        ["", "m", "p", "A", "B", "C", "class", "modules", "packages", "/modules", "zip", "compact-cp", "(L;)V"];
    let string =
        |text: &str| strings.iter().take_while(|&&each| each != text).map(|each| each.len() as u8 + 1).sum::<u8>();
    let layer = |name, size: usize, data: &[u8]| {
        let sizes = [data.len() as u64, size as u64].map(u64::to_le_bytes).concat();
        [&0xcafe_fafa_u32.to_le_bytes()[..], &sizes, &[string(name), 0, 0, 0, 0, 0, 0, 0, 1], data].concat()
    };
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    let deflated = zlib.write_all(class).and_then(|()| zlib.finish()).expect("writing to memory cannot fail");
    let short = |text| [0xc0, string(text)];
    let shared =
        [&class[..8], &[0, 3, 23], &short("A"), &[25], &short("(L;)V"), &[0xa4], &short("p"), &short("B")].concat();
    let expanded = 10 + 3 + "A".len() + 3 + "(Lp/B;)V".len();
    let resources = [
        (["modules", "", "m", ""], Vec::new(), None),
        (["", "", "/modules", ""], vec![0; 4], None),
        (["packages", "", "p", ""], vec![0, 0, 0, 0, string("m"), 0, 0, 0], None),
        (["m", "p", "A", "class"], class.to_vec(), None),
        (["m", "p", "B", "class"], layer("zip", class.len(), &deflated), Some(class.len())),
        (["m", "p", "C", "class"], layer("compact-cp", expanded, &shared), Some(expanded)),
    ];
    let names = ["/modules/m", "/modules", "/packages/p", "/m/p/A.class", "/m/p/B.class", "/m/p/C.class"];

    // A table that is long enough needs no second hash.
    let hash =
        |name: &str| name.bytes().fold(0x0100_0193_u32, |hash, byte| hash.wrapping_mul(0x0100_0193) ^ u32::from(byte));
    let slots = |length: u32| names.map(|name| ((hash(name) & 0x7fff_ffff) % length) as usize);
    let length = (6..)
        .find(|&length| (1..6).all(|at| !slots(length)[..at].contains(&slots(length)[at])))
        .expect("some length fits");
    let (mut table, mut locations, mut data) = (vec![0; 2 * length as usize], Vec::new(), Vec::new());
    for ((name, stored, size), slot) in resources.into_iter().zip(slots(length)) {
        (table[slot], table[length as usize + slot]) = (!(slot as u32), locations.len() as u32);
        let place = [data.len(), size.map_or(0, |_| stored.len()), size.unwrap_or(stored.len())];
        for (attribute, value) in (1..).zip(name.map(|part| string(part).into()).into_iter().chain(place)) {
            locations.extend([attribute << 3 | 1, (value >> 8) as u8, value as u8]);
        }
        locations.push(0);
        data.extend(stored);
    }
    let strings = strings.join("\0") + "\0";
    let header = [0xcafe_dada, 1 << 16, 0, 6, length, locations.len() as u32, strings.len() as u32];
    header
        .into_iter()
        .chain(table)
        .flat_map(u32::to_le_bytes)
        .chain(locations)
        .chain(strings.bytes())
        .chain(data)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_of_the_small_image_can_be_read() {
        let class = b"\xca\xfe\xba\xbe\0\0\0\x3d and so on";
        let image = ModuleImage::from_bytes(Path::new("modules"), image(class)).unwrap();
        assert_eq!(
            (image.modules(), image.class_names("m")),
            (vec!["m"], ["p/A", "p/B", "p/C"].map(String::from).to_vec())
        );
        let read = |name| image.find_class(name).unwrap().unwrap().1;
        assert_eq!([&*read("p/A"), &*read("p/B")], [class; 2]);
        assert!(read("p/C").ends_with(b"\x01\0\x01A\x01\0\x08(Lp/B;)V"));
    }
}
