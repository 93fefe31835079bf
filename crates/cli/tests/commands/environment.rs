//! Locales, time zones, option variables and `-XX` flags have the effect that they have on `java`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use super::*;

/// Holds `Settings.class`, `FileNames.class`, and `locales/` for `LOCPATH`.
static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("environment");
    let sources = ["Settings.java", "FileNames.java"].map(|name| Path::new(SOURCE).with_file_name(name));
    Jdk::find().unwrap().compile(&sources, &directory).unwrap();
    fs::create_dir_all(directory.join("locales")).unwrap();
    for (name, codeset) in [("en_IN", "UTF-8"), ("de", "ISO-8859-1"), ("sr_RS@latin", "UTF-8"), ("ja", "EUC-JP")] {
        build_locale(&directory, name, codeset);
    }
    directory
});

/// Builds a locale that defines only its codeset's name, which is all that the JDK reads of it.
fn build_locale(directory: &Path, name: &str, codeset: &str) {
    let charmap = format!("<code_set_name> {codeset}\nCHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n");
    fs::write(directory.join("charmap"), charmap).unwrap();
    fs::write(directory.join("definition"), "LC_CTYPE\nEND LC_CTYPE\n").unwrap();
    let output = directory.join("locales").join(name);
    // The status reports warnings about the missing categories.
    let mut localedef = std::process::Command::new("localedef");
    localedef
        .current_dir(directory)
        .args(["-c", "-f", "./charmap", "-i", "./definition"])
        .arg(&output)
        .output()
        .unwrap();
    assert!(output.join("LC_CTYPE").is_file(), "localedef built no locale {name}");
}

/// Compares with `java`, and returns standard error. Spaces separate the words of `line`.
#[track_caller]
fn assert_settings(jdk: &Jdk, variables: &[(&str, &str)], line: impl AsRef<[u8]>, expected: &[&str]) -> String {
    let (output, errors) = compare_with_java(jdk, |command| {
        command.current_dir(&*DIRECTORY).env("LOCPATH", DIRECTORY.join("locales")).envs(variables.iter().copied());
        command.args(line.as_ref().split(|&byte| byte == b' ').map(OsStr::from_bytes));
    });
    assert_mentions(&output, expected);
    errors
}

#[test]
fn the_locale_and_the_encoding_come_from_the_c_library() {
    let line =
        b"-Dkey=\xc3\xa9 Settings locale rupee key \xc3\xa9 \xa4\xa2 native.encoding file.encoding stdout.encoding";
    let [oldest, newest] = [17, 25].map(|release| Jdk::find_release(release).unwrap());
    for jdk in [&oldest, &newest] {
        assert_settings(jdk, &[("LANG", "en_IN")], line, &["locale=en_IN en_IN", "rupee=\u{20b9}", "key=<e9>"]);
        let mixed = [("LANG", "de"), ("LC_MESSAGES", "sr_RS@latin")];
        assert_settings(jdk, &mixed, line, &["locale=sr_RS_#Latn de_DE", "key=<c3><a9>", "<a4><a2>="]);
    }
    let line = b"-Dkey=\xa4\xa2 Settings locale key \xa4\xa2 native.encoding";
    assert_settings(&oldest, &[("LC_ALL", "ja"), ("LC_CTYPE", "de")], line, &["key=<3042>", "EUC-JP-LINUX"]);
    let partly_missing = [("LANG", "de"), ("LC_PAPER", "xx_XX")];
    assert_settings(&oldest, &partly_missing, b"Settings locale \xe9 native.encoding", &["en_US en_US", "<fffd>="]);
}

#[test]
fn file_names_and_error_messages_follow_the_locale() {
    for (locale, expected) in [("de", "caf%E9 true true true"), ("ja", "%A4%A2")] {
        assert_settings(&Jdk::find().unwrap(), &[("LANG", locale)], "FileNames", &[expected]);
    }
}

#[test]
fn a_posix_time_zone_rule_gives_an_offset() {
    for (rule, expected) in [("<-0330>3:30", "zone=GMT-03:30"), (":posix/Asia/Tokyo", "zone=Asia/Tokyo")] {
        assert_settings(&Jdk::find().unwrap(), &[("TZ", rule)], "Settings zone", &[expected]);
    }
}

#[test]
fn option_variables_apply_in_javas_order() {
    fs::write(DIRECTORY.join("arguments"), "-Db=launcher -Dc=launcher").unwrap();
    fs::write(DIRECTORY.join("vm_options"), "'-De=in a file'").unwrap();
    let variables = [
        ("JAVA_TOOL_OPTIONS", "-Da='two words' -Db=tool -Xmx64m"),
        ("JDK_JAVA_OPTIONS", "@arguments -cp missing --add-opens java.base/java.io=ALL-UNNAMED"),
        ("_JAVA_OPTIONS", "-Dd=last -XX:MaxHeapSize=128m -Djava.class.path=."),
        ("LD_LIBRARY_PATH", "/opt/example"),
    ];
    let line = "-Dc=line -Dd=line -Xmx256m -XX:VMOptionsFile=vm_options Settings a b c d e heap sun.java.command";
    let expected = ["a=two words\nb=launcher\nc=line\nd=last\ne=in a file\nheap=128\nsun.java.command=Settings a b"];
    let errors = assert_settings(&Jdk::find().unwrap(), &variables, line, &expected);
    assert_mentions(&errors, &["NOTE: Picked up JDK_JAVA_OPTIONS: @arguments", "\nPicked up _JAVA_OPTIONS: -Dd=last"]);
    let mut command = sunda("run Settings java.library.path");
    assert_mentions(
        &outcome(command.current_dir(&*DIRECTORY).envs(variables[3..].to_vec()), 0).0,
        &["=/opt/example:/usr/"],
    );
}

#[test]
fn bad_options_in_variables_are_reported() {
    for (variable, value, status, message) in [
        ("JDK_JAVA_OPTIONS", "Main", 1, "Main is not allowed in environment variable JDK_JAVA_OPTIONS"),
        ("JDK_JAVA_OPTIONS", "-jar app.jar", 1, "-jar is not allowed"),
        ("JAVA_TOOL_OPTIONS", "-Da='b", 1, "Unmatched quote in JAVA_TOOL_OPTIONS"),
        ("JAVA_TOOL_OPTIONS", "-agentlib:jdwp", 2, "-agentlib:jdwp: Sunda does not support JVMTI agents"),
        ("_JAVA_OPTIONS", "-XX:MaxRAMPercentage=200", 1, "invalid -XX:MaxRAMPercentage=200"),
        ("_JAVA_OPTIONS", "-Xlog:gc=loud", 1, "invalid -Xlog:gc=loud"),
    ] {
        assert_mentions(&outcome(sunda("call app.jar divide 6 3").env(variable, value), status).1, &[message]);
    }
}

#[test]
fn vm_flags_change_what_a_program_observes() {
    let jdk = Jdk::find().unwrap();
    let line = "-XX:MaxRAM=256m -XX:MaxRAMPercentage=75 -XX:ActiveProcessorCount=7 -XX:AutoBoxCacheMax=1000 \
        -XX:MaxDirectMemorySize=1m -XX:MaxJavaStackTraceDepth=0 -XX:ThreadStackSize=131072 \
        -XX:-ShowCodeDetailsInExceptionMessages Settings heap processors box direct trace recursion null gc";
    let expected = "heap=192\nprocessors=7\nbox=true\ndirect is out of memory\ntrace=2003\nrecursion=true\n\
        null has a message: false\ngc=true";
    assert_settings(&jdk, &[], line, &[expected]);
    assert_settings(&jdk, &[], "-XX:MaxMetaspaceSize=24m Settings classes", &["classes is out of memory"]);
    let line = "-XX:+DisableExplicitGC -XX:-StackTraceInThrowable Settings gc trace null";
    assert_settings(&jdk, &[], line, &["gc=false\ntrace=0\n"]);
}

#[test]
fn running_out_of_heap_triggers_the_requested_actions() {
    let variables = [("JDK_JAVA_OPTIONS", "'-XX:OnOutOfMemoryError=echo first; echo second'")];
    let line = "-Xmx16m -XX:MaxDirectMemorySize=1m -XX:+ExitOnOutOfMemoryError Settings direct array box";
    let expected =
        ["direct is out of memory", "\nsecond\nTerminating due to java.lang.OutOfMemoryError: Java heap space"];
    assert_settings(&Jdk::find().unwrap(), &variables, line, &expected);
    let dumps = tempfile::tempdir().unwrap();
    let line =
        format!("run -Xmx16m -XX:+HeapDumpOnOutOfMemoryError -XX:HeapDumpPath={}/a.hprof", dumps.path().display());
    sunda(&(line + " Settings array")).current_dir(&*DIRECTORY).output().unwrap();
    assert!(std::fs::read(dumps.path().join("a.hprof")).unwrap().starts_with(b"JAVA PROFILE 1.0.2"));
    let mut command = sunda("run -Xmx16m -XX:+CrashOnOutOfMemoryError Settings array");
    command.current_dir(&*DIRECTORY).assert().interrupted();
}
