//! The text encoding of class files (JVMS 4.4.7): UTF-16 code units, each in one to three bytes, none of them zero.

/// Decodes to UTF-16, keeping lone surrogates. `None` if the bytes are malformed.
pub fn decode(bytes: &[u8]) -> Option<Vec<u16>> {
    let mut units = Vec::with_capacity(bytes.len());
    let mut rest = bytes.iter().map(|&byte| u16::from(byte));
    while let Some(first) = rest.next() {
        let mut continuation = || rest.next().filter(|byte| byte & 0xc0 == 0x80).map(|byte| byte & 0x3f);
        units.push(match first {
            0x01..=0x7f => first,
            0xc0..=0xdf => (first & 0x1f) << 6 | continuation()?,
            0xe0..=0xef => (first & 0x0f) << 12 | continuation()? << 6 | continuation()?,
            _ => return None,
        });
    }
    Some(units)
}

/// Encodes UTF-16 code units.
pub fn encode(units: impl IntoIterator<Item = u16>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for unit in units {
        let continuation = |shift: u32| 0x80 | (unit >> shift) as u8 & 0x3f;
        match unit {
            0x01..=0x7f => bytes.push(unit as u8),
            0 | 0x80..=0x7ff => bytes.extend([0xc0 | (unit >> 6) as u8, continuation(0)]),
            _ => bytes.extend([0xe0 | (unit >> 12) as u8, continuation(6), continuation(0)]),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_unit_survives_a_round_trip() {
        let bytes = encode(0..=u16::MAX);
        assert!(!bytes.contains(&0));
        assert_eq!(decode(&bytes), Some((0..=u16::MAX).collect()));
    }

    #[test]
    fn malformed_sequences_are_refused() {
        for bytes in [&[0][..], &[0x80], &[0xc2], &[0xc2, 0x41], &[0xe1, 0x80], &[0xf0, 0x9f, 0x98, 0x80]] {
            assert_eq!(decode(bytes), None, "{bytes:x?}");
        }
    }
}
