//! The header and the MessagePack body of a file.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::stored;
use crate::{Error, Result, limits};

const MAGIC: &[u8; 8] = b"\x89ELUDER\n";
const VERSION: u32 = 2;
/// The magic bytes, the version, and the length and the checksum of the rest.
pub const HEADER: usize = 24;

/// Takes the bytes of a file's body, a piece at a time.
pub type Sink<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// Hands the body of a file to `write`. Returns the header that goes before it.
pub fn write(file: &stored::File<impl Serialize>, write: Sink) -> Result<Vec<u8>> {
    limits::reserve("saving the policy", 4 * BUFFER)?;
    let mut body = Body { write, length: 0, checksum: crc32fast::Hasher::new(), outcome: Ok(()) };
    let mut buffered = BufWriter::with_capacity(BUFFER, &mut body);
    let written = rmp_serde::encode::write_named(&mut buffered, file);
    // This flushes it. The cause of any failure to write is kept in `body`.
    drop(buffered);
    body.outcome?;
    written.map_err(|error| Error::Foreign(error.into()))?;
    let (length, checksum) = (body.length.to_le_bytes(), body.checksum.finalize().to_le_bytes());
    Ok([&MAGIC[..], &VERSION.to_le_bytes(), &length, &checksum].concat())
}

/// The bytes that are written at once.
const BUFFER: usize = 1 << 20;

/// Measures what it passes on.
struct Body<'a> {
    write: Sink<'a>,
    length: u64,
    checksum: crc32fast::Hasher,
    outcome: Result<()>,
}

impl Write for Body<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.outcome.is_ok() {
            self.length += bytes.len() as u64;
            self.checksum.update(bytes);
            self.outcome = (self.write)(bytes);
        }
        if self.outcome.is_ok() { Ok(bytes.len()) } else { Err(io::ErrorKind::Other.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Checks the start of a file of `size` bytes, so that a wrong one need not be read. Returns the checksum.
pub fn check_header(start: &[u8], size: u64) -> Result<u32> {
    let refuse = |reason: String| Err(Error::Invalid(reason));
    if start.is_empty() {
        return refuse("it is empty".into());
    }
    if !start.iter().zip(MAGIC).all(|(own, magic)| own == magic) {
        return refuse("it is not a policy that eluder saved".into());
    }
    let Some(header) = start.get(..HEADER) else {
        return refuse(format!("it is truncated, to {size} bytes"));
    };
    let number = |at: std::ops::Range<usize>| {
        header[at].iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
    };
    let (version, whole) = (number(8..12), number(12..20).saturating_add(HEADER as u64));
    if version > u64::from(VERSION) {
        refuse(format!(
            "it has format version {version}, and this eluder reads up to {VERSION}: upgrade eluder"
        ))
    } else if size < whole {
        refuse(format!("it is truncated, to {size} bytes of {whole}"))
    } else if size > whole || version == 0 {
        Err(corrupt("its header does not describe it"))
    } else {
        Ok(number(20..24) as u32)
    }
}

/// The body of a file whose checksum is right. An error's text says what is wrong with "it", the file.
pub struct Reader<'a> {
    body: &'a [u8],
    checksum: u32,
}

impl<'a> Reader<'a> {
    /// Checks the header and the checksum.
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        let checksum = check_header(bytes, bytes.len() as u64)?;
        if checksum != crc32fast::hash(&bytes[HEADER..]) {
            return Err(corrupt("its checksum does not match"));
        }
        // The many short arrays of small arms take up to thrice their room in the file.
        limits::reserve("loading the policy", (3 * bytes.len()).min(bytes.len() + (1 << 29)))?;
        Ok(Self { body: &bytes[HEADER..], checksum })
    }

    /// A number that stands for the file's contents.
    pub fn fingerprint(&self) -> u64 {
        ((HEADER + self.body.len()) as u64) << 32 | u64::from(self.checksum)
    }

    /// The parts of the body that a `T` has.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let mut reader = rmp_serde::Deserializer::from_read_ref(self.body);
        reader.set_max_depth(16);
        T::deserialize(&mut reader).map_err(|error| Error::Invalid(error.to_string()))
    }
}

/// The error for a file that has this fault.
pub fn corrupt(reason: impl Display) -> Error {
    Error::Invalid(format!("it is corrupt: {reason:.300}", reason = reason.to_string()))
}
