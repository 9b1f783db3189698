//! Between Rust's UTF-8 and the database's encoding. It needs no transaction, once it has been prepared in one.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ffi::{CStr, CString, c_char};

use pgrx::pg_sys::{self, Datum, Oid};

use super::error::catch;
use super::{Code, Error, Result};

const UTF8: i32 = pg_sys::pg_enc::PG_UTF8 as i32;
const SQL_ASCII: i32 = pg_sys::pg_enc::PG_SQL_ASCII as i32;
/// Bytes that stand for no known character travel as the last 256 code points, which are for private use.
const FIRST_RAW_BYTE: u32 = 0x10_ff00;

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Convertible {
        encoding: i32,
        to_utf8: *mut pg_sys::FmgrInfo,
        from_utf8: *mut pg_sys::FmgrInfo,
    },
    /// SQL_ASCII or MULE_INTERNAL.
    Opaque(i32),
}

/// What becomes of a character that the other side does not have.
#[derive(Clone, Copy, PartialEq)]
enum Unknown {
    Refuse,
    Replace,
}

thread_local!(static ENCODING: OnceCell<Encoding> = const { OnceCell::new() });

/// It needs a transaction.
pub(super) fn prepare() {
    ENCODING.with(|known| _ = known.get_or_init(look_up));
}

fn look_up() -> Encoding {
    unsafe extern "C-unwind" {
        fn FindDefaultConversion(schema: Oid, from: i32, to: i32) -> Oid;
    }
    // SAFETY: the functions' descriptions are kept for the life of the process.
    unsafe {
        let function = |from, to| {
            let id = catch(|| FindDefaultConversion(pg_sys::PG_CATALOG_NAMESPACE.into(), from, to));
            let id = id.unwrap_or_else(|error| error.unwind());
            (id != Oid::INVALID).then(|| {
                let info = Box::into_raw(Box::default());
                pg_sys::fmgr_info_cxt(id, info, pg_sys::TopMemoryContext);
                info
            })
        };
        match pg_sys::GetDatabaseEncoding() {
            UTF8 => Encoding::Utf8,
            // The launcher's too, which has no database to look in.
            SQL_ASCII => Encoding::Opaque(SQL_ASCII),
            encoding => match function(encoding, UTF8).zip(function(UTF8, encoding)) {
                Some((to_utf8, from_utf8)) => Encoding::Convertible { encoding, to_utf8, from_utf8 },
                None => Encoding::Opaque(encoding),
            },
        }
    }
}

fn encoding() -> Encoding {
    // SAFETY: it only reads a variable.
    ENCODING.with(|known| known.get().copied()).unwrap_or_else(|| {
        match unsafe { pg_sys::GetDatabaseEncoding() } {
            UTF8 => Encoding::Utf8,
            other => Encoding::Opaque(other),
        }
    })
}

fn convert(
    function: *mut pg_sys::FmgrInfo,
    (from, to): (i32, i32),
    mut rest: &[u8],
    unknown: Unknown,
) -> Result<Vec<u8>> {
    let mut converted = Vec::new();
    let mut buffer = vec![0_u8; rest.len() * pg_sys::MAX_CONVERSION_GROWTH as usize + 1];
    while !rest.is_empty() {
        let (source, length, target) =
            (Datum::from(rest.as_ptr()), rest.len().into(), buffer.as_mut_ptr().into());
        let stops_quietly = Datum::from(unknown == Unknown::Replace);
        // SAFETY: the buffer has room for the longest result, which ends with a NUL.
        let taken = unsafe {
            checked!(FunctionCall6Coll(
                function,
                Oid::INVALID,
                from.into(),
                to.into(),
                source,
                target,
                length,
                stops_quietly
            ))
        };
        converted.extend(CStr::from_bytes_until_nul(&buffer).expect("it is terminated").to_bytes());
        rest = &rest[taken?.value() as u32 as usize..];
        if !rest.is_empty() {
            converted.push(b'?');
            // SAFETY: in the server's encodings, the first byte tells a character's length.
            rest = rest
                .get(unsafe { pg_sys::pg_encoding_mblen(from, rest.as_ptr().cast()) } as usize..)
                .unwrap_or_default();
        }
    }
    Ok(converted)
}

fn raw_byte(character: char) -> Option<u8> {
    u32::from(character).checked_sub(FIRST_RAW_BYTE).map(|byte| byte as u8)
}

fn from_opaque(encoding: i32, bytes: &[u8]) -> String {
    let mut text = String::new();
    let raw = |&byte: &u8| char::from_u32(FIRST_RAW_BYTE + u32::from(byte)).expect("it is a code point");
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match character.is_ascii() || encoding == SQL_ASCII && raw_byte(character).is_none() {
                true => text.push(character),
                false => text.extend(character.encode_utf8(&mut [0; 4]).as_bytes().iter().map(raw)),
            }
        }
        text.extend(chunk.invalid().iter().map(raw));
    }
    text
}

fn to_opaque(encoding: i32, text: &str, unknown: Unknown) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for character in text.chars() {
        match raw_byte(character).filter(|byte| !byte.is_ascii()) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    // SAFETY: the pointer and the length are of one slice.
    let valid =
        unsafe { pg_sys::pg_encoding_verifymbstr(encoding, bytes.as_ptr().cast(), bytes.len() as i32) };
    match unknown {
        _ if valid as usize == bytes.len() => Ok(bytes),
        Unknown::Replace => {
            Ok(bytes.into_iter().map(|byte| if byte.is_ascii() { byte } else { b'?' }).collect())
        }
        Unknown::Refuse => {
            let message = c"text has a character that the database's encoding lacks";
            Err(Error::of_bytes(Code::UNTRANSLATABLE, message.into()))
        }
    }
}

fn encoded(text: &str, unknown: Unknown) -> Result<Cow<'_, [u8]>> {
    match encoding() {
        Encoding::Convertible { encoding, from_utf8, .. } => {
            convert(from_utf8, (UTF8, encoding), text.as_bytes(), unknown).map(Cow::from)
        }
        Encoding::Opaque(encoding) => to_opaque(encoding, text, unknown).map(Cow::from),
        Encoding::Utf8 => Ok(text.as_bytes().into()),
    }
}

fn decoded(bytes: &[u8], unknown: Unknown) -> Result<String> {
    let utf8 = match encoding() {
        Encoding::Convertible { encoding, to_utf8, .. } => {
            convert(to_utf8, (encoding, UTF8), bytes, unknown)?
        }
        Encoding::Opaque(encoding) => return Ok(from_opaque(encoding, bytes)),
        Encoding::Utf8 => bytes.to_vec(),
    };
    Ok(String::from_utf8(utf8)
        .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned()))
}

pub fn to_server(text: &str) -> Cow<'_, [u8]> {
    if text.is_ascii() {
        return text.as_bytes().into();
    }
    encoded(text, Unknown::Refuse).unwrap_or_else(|error| error.unwind())
}

pub fn from_server(bytes: &[u8]) -> String {
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8.
        return unsafe { String::from_utf8_unchecked(bytes.to_vec()) };
    }
    decoded(bytes, Unknown::Refuse).unwrap_or_else(|error| error.unwind())
}

/// For messages, which may quote the very bytes that could not be converted.
pub fn from_server_lossy(bytes: &[u8]) -> String {
    decoded(bytes, Unknown::Replace).unwrap_or_default()
}

pub fn c_string(text: &str) -> CString {
    CString::new(to_server(&text.replace('\0', "\\0"))).expect("no NUL is left")
}

/// For messages, whose making must not fail.
pub fn c_string_lossy(text: &str) -> CString {
    CString::new(encoded(&text.replace('\0', "\\0"), Unknown::Replace).unwrap_or_default())
        .unwrap_or_default()
}

/// # Safety
/// `text` is a C string.
pub unsafe fn from_c_string(text: *const c_char) -> String {
    from_server(unsafe { CStr::from_ptr(text) }.to_bytes())
}
