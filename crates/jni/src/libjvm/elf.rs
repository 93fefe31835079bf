//! Writes an x86-64 shared object that only defines absolute symbols of one version.

use std::collections::BTreeMap;

use object::write::elf::{FileHeader, ProgramHeader, Sym, Verdef, Writer};
use object::{Endianness, elf};

const PAGE_BYTES: u64 = 4096;
const BUCKET_COUNT: u32 = 61;
const VERSION_INDEX: elf::VersionIndex = elf::VersionIndex(2);

pub fn write_shared_object(name: &str, version: &str, symbols: &BTreeMap<&str, u64>) -> object::write::Result<Vec<u8>> {
    let (mut bytes, mut headers) = (Vec::new(), Vec::new());
    let mut writer = Writer::new_single_phase(Endianness::Little, true, &mut bytes);
    writer.write_file_header(&FileHeader { e_type: elf::ET_DYN, e_machine: elf::EM_X86_64, ..Default::default() })?;
    writer.write_program_headers_placeholder(3);

    let [name_id, version_id] = [name, version].map(|text| writer.add_dynamic_string(text.as_bytes()));
    let symbol_ids: Vec<_> = symbols.keys().map(|symbol| writer.add_dynamic_string(symbol.as_bytes())).collect();
    let (strings, string_bytes) = writer.write_dynstr()?;

    let symbol_table = writer.write_null_dynamic_symbol();
    for (&id, &address) in symbol_ids.iter().zip(symbols.values()) {
        writer.write_dynamic_symbol(&Sym {
            section: None,
            st_name: writer.dynamic_string_offset(Some(id)),
            st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_FUNC),
            st_other: Default::default(),
            st_shndx: elf::SHN_ABS,
            st_value: address,
            st_size: 0,
        });
    }
    let hashes: Vec<_> = symbols.keys().map(|symbol| elf::hash(symbol.as_bytes())).collect();
    let get_hash = |index: u32| index.checked_sub(1).map(|index| hashes[index as usize]);
    let hash_table = writer.write_hash(BUCKET_COUNT, hashes.len() as u32 + 1, get_hash);

    let symbol_versions = writer.write_null_gnu_versym();
    symbols.iter().for_each(|_| writer.write_gnu_versym(VERSION_INDEX.into()));
    let definitions = writer.write_align_gnu_verdef(2);
    for (flags, index, id, text) in [
        (elf::VER_FLG_BASE, elf::VER_NDX_GLOBAL, name_id, name),
        (Default::default(), VERSION_INDEX, version_id, version),
    ] {
        let (name, hash) = (writer.dynamic_string_offset(Some(id)), elf::hash(text.as_bytes()));
        writer.write_gnu_verdef(&Verdef { version: elf::VER_DEF_CURRENT, flags, index, aux_count: 1, name, hash });
    }

    let dynamic = writer.write_align_dynamic();
    writer.write_dynamic_string(elf::DT_SONAME, name_id)?;
    for (tag, value) in [
        (elf::DT_STRTAB, strings),
        (elf::DT_STRSZ, string_bytes.into()),
        (elf::DT_SYMTAB, symbol_table),
        (elf::DT_SYMENT, size_of::<elf::Sym64<Endianness>>() as u64),
        (elf::DT_HASH, hash_table),
        (elf::DT_VERSYM, symbol_versions),
        (elf::DT_VERDEF, definitions),
        (elf::DT_VERDEFNUM, 2),
        (elf::DT_NULL, 0),
    ] {
        writer.write_dynamic(tag, value)?;
    }

    // The file is mapped whole, so addresses are offsets. Without the last header, stacks would become executable.
    let end = writer.offset();
    let segments = [(elf::PT_LOAD, 0, end), (elf::PT_DYNAMIC, dynamic, end), (elf::PT_GNU_STACK, 0, 0)];
    let segments = segments.map(|(p_type, start, end)| ProgramHeader {
        p_type,
        p_flags: elf::PF_R | elf::PF_W,
        p_offset: start,
        p_vaddr: start,
        p_paddr: start,
        p_filesz: end - start,
        p_memsz: end - start,
        p_align: if p_type == elf::PT_LOAD { PAGE_BYTES } else { 8 },
    });
    writer.write_headers_to(&mut headers, &segments)?;
    bytes[..headers.len()].copy_from_slice(&headers);
    Ok(bytes)
}
