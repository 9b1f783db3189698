//! libpq's `pg_service.conf`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::byte_order_mark;
use super::connection_string::Pairs;

/// The first of the files that has the service, and what it says.
pub fn find<'a>(service: &str, files: &'a [PathBuf]) -> Result<(&'a PathBuf, Pairs)> {
    let mut notes = String::new();
    for file in files {
        let unreadable = || format!("cannot read {}", file.display());
        let bytes = std::fs::read(file).with_context(unreadable)?;
        if let Some(pairs) = section(&bytes, service).with_context(unreadable)? {
            return Ok((file, pairs));
        }
        notes += &byte_order_mark::note(file, &bytes);
    }
    bail!(
        "there is no service \"{service}\" in PGSERVICEFILE or ~/.pg_service.conf, nor in \
         $PGSYSCONFDIR/pg_service.conf{notes}. For the system's file, set PGSYSCONFDIR to what pg_config --sysconfdir prints"
    )
}

fn section(bytes: &[u8], service: &str) -> Result<Option<Pairs>> {
    let heading = format!("[{service}]");
    let mut lines = bytes.split(|&it| it == b'\n').map(<[u8]>::trim_ascii).zip(1..);
    if !lines.any(|(line, _)| line.starts_with(heading.as_bytes())) {
        return Ok(None);
    }
    let pair = |(line, number): (&[u8], usize)| {
        let pair = str::from_utf8(line).ok().and_then(|it| it.split_once('='));
        match pair.filter(|it| !it.0.contains(char::is_whitespace)) {
            Some(("service", _)) => bail!("line {number} names a service within a service"),
            Some((key, value)) => Ok((key.to_owned(), value.to_owned())),
            None => bail!("line {number} is not key=value, in UTF-8 and with no space before the \"=\""),
        }
    };
    let own_lines = lines.take_while(|it| !it.0.starts_with(b"["));
    own_lines
        .filter(|it| !it.0.is_empty() && !it.0.starts_with(b"#"))
        .map(pair)
        .collect::<Result<_>>()
        .map(Some)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_lines_of_the_service_count() {
        let file =
            b"# caf\xe9\n[shop2]\nhost = a\n[shop]\r\n # b\n\n options=-c a=b \r\n[loop]\nservice=shop";
        let section = |name| super::section(file, name).map_err(|error| error.to_string());

        assert_eq!(section("shop"), Ok(Some(vec![("options".to_owned(), "-c a=b".to_owned())])));
        assert_eq!(section("sho"), Ok(None));
        assert!(section("shop2").unwrap_err().starts_with("line 3 is not key=value"));
        assert!(section("loop").unwrap_err().starts_with("line 9 names a service"));
    }
}
