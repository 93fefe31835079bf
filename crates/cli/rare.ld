/* Code that running a program seldom needs. The kernel maps a file's pages sixteen at a time, so among the rest it
   would be mapped too, and count as the process's memory. A pattern is part of a name in Rust's v0 mangling, where each
   path segment follows its length. tests/cold_code.rs fails if a pattern matches no symbol. */
SECTIONS {
  .text.rare : {
    /* The service. */
    *(.text.*axum* .text.*hyper* .text.*tokio* .text.*4http* .text.*httparse* .text.*http_body*)
    *(.text.*tower* .text.*futures* .text.*3mio* .text.*prometheus* .text.*sunda7service*)
    /* Showing code, help, progress, logs and statistics. */
    *(.text.*sunda_inspect* .text.*iced_x86* .text.*clap_complete* .text.*clap_builder6output*)
    *(.text.*clap_builder5error* .text.*indicatif* .text.*7console* .text.*tracing_subscriber* .text.*sharded_slab*)
    *(.text.*sunda_ir4text* .text.*serde* .text.*tempfile* .text.*3sys7process*)
    /* The backtrace of a panic. */
    *(.text.*gimli* .text.*addr2line* .text.*miniz_oxide* .text.*rustc_demangle* .text.*backtrace_rs*)
    /* What only some programs use. */
    *(.text.*3aes* .text.*4sha1* .text.*4sha2*)
    *(.text.*sunda_jdk3net* .text.*sunda_jdk7sandbox7network* .text.*7socket2* .text.*10dns_lookup*)
    *(.text.*zlib_rs* .text.*flate2* .text.*rawzip*)
    *(.text.*sunda_jdk2io* .text.*sunda_jdk7reflect* .text.*sunda_jdk14specialization* .text.*sunda_jdk4math6strict*)
    *(.text.*sunda_jni* .text.*sunda_jdk3jni* .text.*sunda_jdk10management*)
  }
} INSERT AFTER .text;
