//! Compressed files and archives.

use std::io::{Cursor, Write};

use driftline_core::ReadOptions;
use driftline_formats::{Context, content_hash, open, spool};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::support::{assert_refused, blob, read, read_all, run};

const TEXT: &[u8] = b"id,name\n1,Quill\n2,Marsh\n";

pub(crate) fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn zstd(content: &[u8]) -> Vec<u8> {
    zstd::encode_all(content, 1).unwrap()
}

fn bzip2(content: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

fn xz(content: &[u8]) -> Vec<u8> {
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

type Compressor = fn(&[u8]) -> Vec<u8>;
const COMPRESSORS: [Compressor; 4] = [gzip, zstd, bzip2, xz];

pub(crate) fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

/// Overwrites part of the last entry in a zip's central directory.
fn patched(mut archive: Vec<u8>, offset: usize, bytes: &[u8]) -> Vec<u8> {
    let entry = memchr::memmem::rfind(&archive, b"PK\x01\x02").unwrap();
    archive[entry + offset..][..bytes.len()].copy_from_slice(bytes);
    archive
}

/// The content's hash, having checked that opening the file gives the same.
pub(crate) fn hash(content: &[u8]) -> String {
    run(async {
        let context = Context::new(2);
        let opened = open("a", blob(content), &ReadOptions::default(), &context).await.unwrap();
        let profiled = opened.sources[0].profile().await.unwrap().hash;
        let hash = content_hash(blob(content), &context).await.unwrap();
        assert_eq!(opened.hash.xor(profiled).as_ref(), Some(&hash));
        hash
    })
}

#[test]
fn compressed_files_are_known_by_content_and_read_to_their_last_member() {
    for compress in COMPRESSORS {
        let joined = [compress(&TEXT[..11]), compress(&TEXT[11..])].concat();
        let table = read("a.csv", &joined, "");
        assert_eq!((table.name.as_str(), table.shown().as_str()), ("a.csv", "id|name / 1|Quill / 2|Marsh"));
        assert_eq!(hash(&joined), hash(TEXT));
    }
}

#[test]
fn a_file_cut_off_anywhere_is_refused() {
    let archive = zip(&[("x.csv", TEXT)]);
    for packed in COMPRESSORS.map(|compress| compress(TEXT)).into_iter().chain([archive]) {
        for length in (0..4).chain(8..packed.len()) {
            assert_refused("a.gz", &packed[..length], "", "cut off");
        }
    }
}

#[test]
fn damaged_content_is_refused_but_has_a_hash() {
    let mut packed = gzip(TEXT);
    let checksum = packed.len() - 6;
    packed[checksum] ^= 1;
    assert_refused("a.gz", &packed, "", "damaged");
    assert_ne!(run(content_hash(blob(&packed), &Context::new(1))).unwrap(), hash(TEXT));
    assert_refused("a.zip", patched(zip(&[("x.csv", TEXT)]), 16, b"oops"), "", "a.zip/x.csv: the member is cut off");
}

#[test]
fn members_come_in_name_order_without_junk() {
    let inner = zip(&[("deep.csv", b"n\n3\n")]);
    let packed = gzip(b"n;m\n2;2\n");
    let archive = zip(&[
        ("in/c.zip", &inner),
        ("in/", b""),
        ("b.csv.gz", &packed),
        ("./a.csv", b"n\n1\n"),
        ("__MACOSX/a.csv", b"\0"),
        ("in/._a.csv", b"\0"),
        (".DS_Store", b"\0"),
        ("in\\Thumbs.db", b"\0"),
        ("~$a.xlsx", b"\0"),
    ]);
    let tables = read_all("d.zip", archive, "").unwrap();
    let found: Vec<String> = tables.iter().map(|table| format!("{}: {}", table.name, table.shown())).collect();
    assert_eq!(found, ["d.zip/a.csv: n / 1", "d.zip/b.csv.gz: n|m / 2|2", "d.zip/in/c.zip/deep.csv: n / 3"]);
    assert!(read_all("empty.zip", zip(&[]), "").unwrap().is_empty());
}

#[test]
fn an_archive_is_known_by_its_members() {
    assert_eq!(hash(&zip(&[("x.csv", TEXT), (".DS_Store", b"\0")])), hash(TEXT));
    let both = hash(&zip(&[("x.csv", TEXT), ("y.csv", b"n\n1\n")]));
    assert_eq!(both, hash(&zip(&[("y.csv", b"n\n1\n"), ("x.csv", TEXT)])));
    assert_ne!(both, hash(&zip(&[("x.csv", TEXT), ("y.csv", b"n\n2\n")])));
}

#[test]
fn archives_that_cannot_be_read_whole_are_refused() {
    let archive = || zip(&[("x.csv", TEXT), ("y.csv", TEXT)]);
    assert_refused("a.zip", patched(archive(), 8, &[1]), "", "a.zip/y.csv: the member is encrypted");
    assert_refused("a.zip", patched(archive(), 46, b"x"), "", "the same name");
    assert_refused("a.zip", patched(archive(), 24, &2_000_000_000_u32.to_le_bytes()), "", "limit of 5000 times");
    assert_refused("a.zip", zip(&[("logo.bin", b"\x89PNG\0")]), "", "a.zip/logo.bin, line 1: this is binary");
}

#[test]
fn zeros_after_a_stream_are_padding() {
    for compress in COMPRESSORS {
        let padded = [compress(&TEXT[..11]), vec![0; 3], compress(&TEXT[11..]), vec![0; 70_001]].concat();
        assert_eq!(hash(&padded), hash(TEXT));
        assert_refused("a.gz", [padded, b"3,Tanner\n".into()].concat(), "", "damaged");
    }
}

#[test]
fn a_member_may_be_packed_in_any_usual_way() {
    let stored = |method: u8, packed: &[u8]| {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        writer.start_file("x.csv", SimpleFileOptions::default().compression_method(CompressionMethod::STORE)).unwrap();
        writer.write_all(packed).unwrap();
        let mut checksum = flate2::Crc::new();
        checksum.update(TEXT);
        let mut archive = writer.finish().unwrap().into_inner();
        archive[8] = method;
        let archive = patched(patched(archive, 10, &[method]), 16, &checksum.sum().to_le_bytes());
        patched(archive, 24, &(TEXT.len() as u32).to_le_bytes())
    };
    for (method, compress) in [(12, bzip2 as Compressor), (93, zstd), (95, xz)] {
        assert_eq!(hash(&stored(method, &compress(TEXT))), hash(TEXT));
        assert_refused("a.zip", stored(method, &compress(&TEXT.to_ascii_uppercase())), "", "damaged");
    }
}

#[test]
fn too_large_a_window_is_a_limit_and_not_damage() {
    // An empty frame that asks for a window of 2 GiB.
    assert_refused("a.zst", b"\x28\xB5\x2F\xFD\x00\xA8\x01\x00\x00", "", "limit of 256 MiB");
    let mut packed = xz(TEXT);
    let mut checksum = flate2::Crc::new();
    // The size of the dictionary, in the header of the first block.
    packed[16] = 38;
    checksum.update(&packed[12..20]);
    packed[20..24].copy_from_slice(&checksum.sum().to_le_bytes());
    assert_refused("a.xz", packed, "", "limit of 256 MiB");
}

#[test]
fn sidecars_are_left_out_but_count_in_the_hash() {
    let sidecars = zip(&[("x.csv", TEXT), ("README.txt", b"Hello"), ("doc/map.PNG", b"\x89PNG\0"), (".old.csv", TEXT)]);
    let table = read("a.zip", &sidecars, "");
    assert_eq!(table.name, "a.zip/x.csv");
    assert!(
        table.warnings().ends_with(": a.zip/.old.csv, a.zip/README.txt, a.zip/doc/map.PNG"),
        "{}",
        table.warnings()
    );
    let as_data = zip(&[("1", b"Hello"), ("2", b"\x89PNG\0"), ("3", TEXT)]);
    assert_eq!(Ok(hash(&sidecars)), run(content_hash(blob(as_data), &Context::new(1))));

    let only_sidecars = read("a.zip", zip(&[("x.csv.done", b"")]), "");
    assert!(only_sidecars.rows.is_empty() && only_sidecars.warnings().contains("a.zip/x.csv.done"));
}

#[test]
fn nesting_has_a_limit() {
    let nested = |levels| (0..levels).fold(TEXT.to_vec(), |content, _| gzip(&content));
    assert_eq!(read("a.gz", nested(4), "").rows.len(), 2);
    assert_refused("a.gz", nested(5), "", "limit of 4 levels");
}

#[test]
fn streams_spooled_together_keep_their_own_bytes() {
    run(async {
        let context = Context::new(2);
        let contents = [251, 241].map(|period| (0..2_500_000_u32).map(|at| (at % period) as u8).collect::<Vec<_>>());
        let spooling = contents.iter().map(|content| spool(Cursor::new(content.clone()), &context));
        for (spooled, content) in futures::future::try_join_all(spooling).await.unwrap().iter().zip(&contents) {
            for range in [0..2_500_000, 1_048_570..2_097_160, 2_499_999..2_500_000] {
                let read = spooled.read(range.start as u64..range.end as u64).await.unwrap();
                assert!(read == content[range]);
            }
            let packed = content_hash(blob(zstd(content)), &context).await;
            assert_eq!(packed, content_hash(spooled.clone(), &context).await);
        }
    });
}
