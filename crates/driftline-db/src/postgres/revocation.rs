//! Certificate revocation lists, as libpq applies them: each certificate of the chain needs a current list from its
//! issuer, and must not be on one.
//!
//! They are read here because rustls takes no list of version 1, which is what `openssl ca` writes by default.

use std::fs;
use std::path::{Path, PathBuf};

use chrono::{NaiveDateTime, Utc};
use driftline_core::Result;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, SignatureVerificationAlgorithm};

use super::errors::unreadable_pem;
use super::settings::Settings;
use crate::errors::invalid_address;

const BOOLEAN: u8 = 0x01;
const INTEGER: u8 = 0x02;
const BIT_STRING: u8 = 0x03;
const IDENTIFIER: u8 = 0x06;
const UTC_TIME: u8 = 0x17;
const GENERALIZED_TIME: u8 = 0x18;
const SEQUENCE: u8 = 0x30;
const TAGGED_0: u8 = 0xa0;

type Algorithms<'a> = &'a [&'static dyn SignatureVerificationAlgorithm];

#[derive(Debug)]
pub(super) struct Revocations(Vec<CertificateRevocationListDer<'static>>);

impl Revocations {
    /// `None` if there are no lists to apply.
    pub(super) fn read(settings: &Settings, has_authorities: bool) -> Result<Option<Self>> {
        let is_asked = settings.get("sslcrl").or(settings.get("sslcrldir")).is_some();
        let mut files = Vec::new();
        if let Some(folder) = settings.get("sslcrldir") {
            files.extend(files_in(Path::new(folder))?.into_iter().map(|path| ("sslcrldir", path)));
            if let Some(path) = settings.get("sslcrl") {
                files.push(("sslcrl", path.into()));
            }
        } else if let Some(path) = settings.file("sslcrl", ".postgresql/root.crl") {
            files.push(("sslcrl", path));
        }
        if is_asked && !has_authorities {
            return Err(invalid_address("`sslcrl` or `sslcrldir` is given, and no authority whose lists those are")
                .with_hint("give sslrootcert=FILE, or put one in ~/.postgresql/root.crt"));
        }
        if !has_authorities || (files.is_empty() && !is_asked) {
            return Ok(None);
        }
        let mut lists = Vec::new();
        for (option, path) in files {
            let found = CertificateRevocationListDer::pem_file_iter(&path).and_then(Iterator::collect);
            let found: Vec<CertificateRevocationListDer> =
                found.map_err(|error| unreadable_pem(option, &path, error))?;
            if found.is_empty() || found.iter().any(|list| List::parse(list).is_none()) {
                return Err(unreadable_pem(option, &path, "it is not a revocation list"));
            }
            lists.extend(found);
        }
        Ok(Some(Self(lists)))
    }

    /// For a certificate whose chain has been verified. Gives the reason why it cannot be trusted.
    pub(super) fn check(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        authorities: &[CertificateDer<'_>],
        algorithms: Algorithms<'_>,
    ) -> Result<(), String> {
        let lists: Vec<List> = self.0.iter().filter_map(|list| List::parse(list)).collect();
        let known: Vec<Certificate> =
            authorities.iter().chain(chain).filter_map(|der| Certificate::parse(der)).collect();
        let own = Certificate::parse(certificate).ok_or("the server's certificate cannot be checked for revocation")?;
        // Every way up is followed, so that a chain cannot lead around a revoked authority.
        let mut line = vec![&own];
        let mut next = 0;
        while let Some(subject) = line.get(next).copied() {
            next += 1;
            let has_issued =
                |issuer: &&Certificate| issuer.subject == subject.issuer && subject.signed.is_by(issuer, algorithms);
            for issuer in known.iter().filter(has_issued).filter(|issuer| issuer.key != subject.key) {
                check_one(subject, issuer, &lists, algorithms)?;
                if !line.iter().any(|seen| std::ptr::eq(*seen, issuer)) {
                    line.push(issuer);
                }
            }
        }
        Ok(())
    }
}

fn check_one(
    subject: &Certificate,
    issuer: &Certificate,
    lists: &[List],
    algorithms: Algorithms,
) -> Result<(), String> {
    let is_issuers = |list: &&List| list.issuer == issuer.subject && list.signed.is_by(issuer, algorithms);
    let lists: Vec<&List> = lists.iter().filter(is_issuers).collect();
    let now = Utc::now().naive_utc();
    let fault = if lists.iter().any(|list| list.serials.contains(&subject.serial)) {
        "the server's certificate, or one of its chain, has been revoked"
    } else if lists.is_empty() {
        "an authority of the server's certificate has no revocation list here"
    } else if lists.iter().all(|list| list.is_partial) {
        "the revocation list has a critical extension, so it may not cover the server's certificate"
    } else if lists.iter().all(|list| list.is_partial || list.next_update.is_some_and(|due| due < now)) {
        "the revocation list has expired"
    } else {
        return Ok(());
    };
    Err(format!("{fault} (sslcrl, sslcrldir or ~/.postgresql/root.crl)"))
}

/// The lists of a folder are named as `openssl rehash` names them: `HASH.r0`.
fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(|error| unreadable_pem("sslcrldir", folder, error))?;
    let number = |path: &Path| path.extension()?.to_str()?.strip_prefix('r')?.parse::<u32>().ok();
    paths.retain(|path| number(path).is_some());
    Ok(paths)
}

/// Values in DER, one after another.
struct Der<'a>(&'a [u8]);

impl<'a> Der<'a> {
    /// The content of the next value, if it has this tag.
    fn take(&mut self, tag: u8) -> Option<&'a [u8]> {
        let (&first, rest) = self.0.strip_prefix(&[tag])?.split_first()?;
        let (length, rest) = match usize::from(first) {
            length @ ..=0x7f => (length, rest),
            long @ 0x81..=0x84 => {
                let (digits, rest) = rest.split_at_checked(long - 0x80)?;
                (digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit)), rest)
            }
            _ => return None,
        };
        let (content, rest) = rest.split_at_checked(length)?;
        self.0 = rest;
        Some(content)
    }

    /// Whole bytes, of which no bit is unused.
    fn take_bits(&mut self) -> Option<&'a [u8]> {
        self.take(BIT_STRING)?.strip_prefix(&[0])
    }

    /// With the year in full.
    fn take_time(&mut self) -> Option<Vec<u8>> {
        let century = |time: &[u8]| if time < b"50".as_slice() { b"20" } else { b"19" };
        let short = self.take(UTC_TIME).map(|time| [century(time), time].concat());
        short.or_else(|| self.take(GENERALIZED_TIME).map(Vec::from))
    }
}

struct Signed<'a> {
    message: &'a [u8],
    algorithm: &'a [u8],
    signature: &'a [u8],
}

impl<'a> Signed<'a> {
    /// Also gives the fields that are signed.
    fn parse(der: &'a [u8]) -> Option<(Self, Der<'a>)> {
        let whole = Der(der).take(SEQUENCE)?;
        let mut parts = Der(whole);
        let fields = Der(parts.take(SEQUENCE)?);
        let message = &whole[..whole.len() - parts.0.len()];
        Some((Self { message, algorithm: parts.take(SEQUENCE)?, signature: parts.take_bits()? }, fields))
    }

    fn is_by(&self, issuer: &Certificate, algorithms: Algorithms) -> bool {
        algorithms.iter().any(|algorithm| {
            *algorithm.signature_alg_id() == *self.algorithm
                && *algorithm.public_key_alg_id() == *issuer.key_algorithm
                && algorithm.verify_signature(issuer.key, self.message, self.signature).is_ok()
        })
    }
}

struct Certificate<'a> {
    signed: Signed<'a>,
    serial: &'a [u8],
    issuer: &'a [u8],
    subject: &'a [u8],
    key_algorithm: &'a [u8],
    key: &'a [u8],
}

impl<'a> Certificate<'a> {
    /// RFC 5280, 4.1.
    fn parse(der: &'a [u8]) -> Option<Self> {
        let (signed, mut fields) = Signed::parse(der)?;
        let _version = fields.take(TAGGED_0);
        let serial = fields.take(INTEGER)?;
        let _algorithm = fields.take(SEQUENCE)?;
        let issuer = fields.take(SEQUENCE)?;
        let _validity = fields.take(SEQUENCE)?;
        let subject = fields.take(SEQUENCE)?;
        let mut key = Der(fields.take(SEQUENCE)?);
        Some(Self { signed, serial, issuer, subject, key_algorithm: key.take(SEQUENCE)?, key: key.take_bits()? })
    }
}

struct List<'a> {
    signed: Signed<'a>,
    issuer: &'a [u8],
    next_update: Option<NaiveDateTime>,
    serials: Vec<&'a [u8]>,
    /// It has a critical extension, as a list of changes has, or one for only some certificates.
    is_partial: bool,
}

impl<'a> List<'a> {
    /// RFC 5280, 5.1.
    fn parse(der: &'a [u8]) -> Option<Self> {
        let (signed, mut fields) = Signed::parse(der)?;
        let _version = fields.take(INTEGER);
        let _algorithm = fields.take(SEQUENCE)?;
        let issuer = fields.take(SEQUENCE)?;
        let _this_update = fields.take_time()?;
        let parse = |time: Vec<u8>| NaiveDateTime::parse_from_str(&String::from_utf8_lossy(&time), "%Y%m%d%H%M%SZ");
        let next_update = fields.take_time().map(parse).transpose().ok()?;

        let mut serials = Vec::new();
        let mut entries = Der(fields.take(SEQUENCE).unwrap_or_default());
        while !entries.0.is_empty() {
            serials.push(Der(entries.take(SEQUENCE)?).take(INTEGER)?);
        }
        let mut is_partial = false;
        let mut extensions = Der(fields.take(TAGGED_0).map_or(Some(&[][..]), |tagged| Der(tagged).take(SEQUENCE))?);
        while !extensions.0.is_empty() {
            let mut extension = Der(extensions.take(SEQUENCE)?);
            extension.take(IDENTIFIER)?;
            is_partial |= extension.take(BOOLEAN).is_some_and(|is_critical| is_critical != [0]);
        }
        fields.0.is_empty().then_some(Self { signed, issuer, next_update, serials, is_partial })
    }
}
