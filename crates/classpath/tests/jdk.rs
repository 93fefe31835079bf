//! The installed JDK's module image.

use std::path::Path;

use sunda_classpath::{Error, Jdk, ModuleImage};

fn jdk() -> Jdk {
    Jdk::find(None).unwrap().expect("the tests need a JDK")
}

#[test]
fn classes_are_found_in_their_modules() {
    let jdk = jdk();
    let image = jdk.image().unwrap();
    for (class, expected) in [("java/lang/Object", "java.base"), ("java/sql/Date", "java.sql")] {
        let (module, bytes) = image.find_class(class).unwrap().unwrap();
        assert_eq!(module, expected);
        assert!(bytes.starts_with(&[0xca, 0xfe, 0xba, 0xbe]) && image.has_class(class));
        assert_eq!(u16::from(bytes[7]), jdk.release() + 44);
    }
    for absent in ["", "Object", "java/lang/Absent", "java/lang/", "java.lang/Object", "demo/Main"] {
        assert!(image.find_class(absent).unwrap().is_none(), "{absent}");
    }
    assert_eq!((image.module_of("java/util/logging"), image.module_of("java")), (Some("java.logging"), None));
}

#[test]
fn modules_and_their_contents_are_listed() {
    let jdk = jdk();
    let image = jdk.image().unwrap();
    assert!(["java.base", "java.sql"].iter().all(|module| image.modules().contains(module)));
    let classes = image.class_names("java.sql");
    assert!(classes.iter().any(|name| name == "javax/sql/RowSet"));
    assert!(classes.iter().all(|name| image.find_class(name).unwrap().unwrap().0 == "java.sql"));
    assert!(image.read("java.sql", "module-info.class").unwrap().is_some());
    assert!(image.class_names("absent").is_empty());
}

#[test]
fn what_is_no_jdk_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    assert!(matches!(Jdk::find(Some(folder.path())), Err(Error::NotJdk { cause: "it has no lib/modules", .. })));
    let error = ModuleImage::from_bytes(Path::new("modules"), vec![1; 40]).unwrap_err();
    assert_eq!(error.to_string(), "modules is damaged: it is not a module image");
}

#[test]
fn an_image_that_is_truncated_while_open_reports_an_error() {
    let copy = tempfile::NamedTempFile::new().unwrap();
    std::fs::copy(jdk().image().unwrap().path(), copy.path()).unwrap();
    let image = ModuleImage::open(copy.path()).unwrap();
    assert!(image.find_class("java/lang/Object").unwrap().is_some());
    copy.as_file().set_len(0).unwrap();
    assert!(matches!(image.find_class("java/lang/Object"), Err(Error::Damaged { .. })));
    assert!(!matches!(image.find_class("java/sql/Date"), Ok(Some(_))));
}
