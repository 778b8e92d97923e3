//! Packs a workbook's parts, so that the fuzzer edits their XML and need not guess a checksum.

/// It is no UTF-8, so no archive is taken for a text that its rejects must quote.
const DATE: u16 = 0xFF21;
const VERSION: u16 = 20;

/// A zip whose members are stored as they are.
pub fn zip(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = Vec::new();
    let mut directory = Vec::new();
    for (name, content) in parts {
        let description = describe(name, content);
        let offset = (archive.len() as u32).to_le_bytes();
        archive.extend([b"PK\x03\x04", &description[..], name.as_bytes(), content].concat());
        // It has no comment and no attributes.
        let entry = [&b"PK\x01\x02"[..], &VERSION.to_le_bytes(), &description, &[0; 10], &offset, name.as_bytes()];
        directory.extend(entry.concat());
    }
    let count = (parts.len() as u16).to_le_bytes();
    let size = (directory.len() as u32).to_le_bytes();
    let offset = (archive.len() as u32).to_le_bytes();
    [&archive[..], &directory, b"PK\x05\x06", &[0; 4], &count, &count, &size, &offset, &[0; 2]].concat()
}

/// What a member's header and its entry in the directory share.
fn describe(name: &str, content: &[u8]) -> Vec<u8> {
    let size = content.len() as u32;
    // The zeros are its flags, its method and its time, and then the length of its extra fields.
    let mut description = [VERSION, 0, 0, 0, DATE].map(u16::to_le_bytes).concat();
    description.extend([crc32(content), size, size].map(u32::to_le_bytes).concat());
    description.extend([name.len() as u16, 0].map(u16::to_le_bytes).concat());
    description
}

fn crc32(content: &[u8]) -> u32 {
    const POLYNOMIAL: u32 = 0xEDB8_8320;
    let shift = |crc: u32, _| if crc & 1 == 1 { (crc >> 1) ^ POLYNOMIAL } else { crc >> 1 };
    !content.iter().fold(u32::MAX, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift))
}
