//! libpq's `.pgpass`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::byte_order_mark;

/// The password for a host, port, database and role, or why the file gives none.
pub fn find(file: &Path, wanted: [&str; 4]) -> Result<String> {
    let name = file.display();
    let unreadable = || format!("{name} cannot be read");
    let metadata = file.metadata().with_context(unreadable)?;
    ensure!(metadata.is_file(), "{name} is not a plain file");
    ensure!(
        metadata.permissions().mode() & 0o077 == 0,
        "{name} is not used, since others have access to it. Run: chmod 600 {name}"
    );
    let bytes = std::fs::read(file).with_context(unreadable)?;
    let password = look_up(&bytes, wanted).with_context(|| {
        format!("{name} has no line for {}{}", wanted.join(":"), byte_order_mark::note(file, &bytes))
    })?;
    String::from_utf8(password).ok().with_context(|| format!("the one in {name} is not UTF-8"))
}

fn look_up(bytes: &[u8], wanted: [&str; 4]) -> Option<Vec<u8>> {
    bytes.split(|&it| it == b'\n').filter(|line| !line.starts_with(b"#")).find_map(|line| {
        let mut rest = line.strip_suffix(b"\r").unwrap_or(line).iter();
        let is_match = wanted.iter().all(|it| {
            let is_wildcard = rest.as_slice().starts_with(b"*:");
            let (field, has_colon) = next_field(&mut rest);
            has_colon && (is_wildcard || field == it.as_bytes())
        });
        is_match.then(|| next_field(&mut rest).0)
    })
}

/// With whether a colon has ended it.
fn next_field(rest: &mut std::slice::Iter<u8>) -> (Vec<u8>, bool) {
    let mut field = Vec::new();
    loop {
        match rest.next() {
            Some(b'\\') => field.push(*rest.next().unwrap_or(&b'\\')),
            Some(b':') => return (field, true),
            Some(&byte) => field.push(byte),
            None => return (field, false),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        let file = b"# caf\xe9\ndb:1:shop:ada\n\\*:*:*:*:star\ndb:1:shop:ada:a\\:b\\\\:c\r\n\\:\\:1:*:*:bo:six\r\n*:*:*:ada:any";
        let password = |wanted| super::look_up(file, wanted).map(|it| String::from_utf8(it).unwrap());

        assert_eq!(password(["db", "1", "shop", "ada"]).unwrap(), r"a:b\");
        assert_eq!(password(["db", "1", "other", "ada"]).unwrap(), "any");
        assert_eq!(password(["::1", "2", "shop", "bo"]).unwrap(), "six");
        assert_eq!(password(["db", "1", "shop", "bo"]), None);
    }
}
