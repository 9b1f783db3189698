//! The value of `--database`: a URL, `key=value` pairs or a database's name. No message quotes a value.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;

/// In their order. Of two with one key, the later counts.
pub type Pairs = Vec<(String, String)>;

pub fn parse(text: &str) -> Result<Pairs> {
    if let Some(rest) = text.strip_prefix("postgresql://").or(text.strip_prefix("postgres://")) {
        url(rest).context("--database is not a valid URL")
    } else if text.split('=').next().is_some_and(|start| start.contains("://")) {
        bail!("a URL in --database must begin with postgresql://")
    } else if text.contains('=') {
        keywords(text).context("--database is not a valid list of key=value")
    } else {
        Ok(Vec::from_iter((!text.is_empty()).then(|| ("dbname".to_owned(), text.to_owned()))))
    }
}

/// libpq's URLs are not the web's: the host may be empty after a user, and `+` and `#` stand for themselves.
fn url(text: &str) -> Result<Pairs> {
    let (login, rest) = text.split_once('@').filter(|it| !it.0.contains('/')).unwrap_or(("", text));
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (server, name) = rest.split_once('/').unwrap_or((rest, ""));
    let (host, port) = match server.rsplit_once(':') {
        Some(parts) if !server.ends_with(']') && !server.contains(',') => parts,
        _ => (server, ""),
    };
    ensure!(
        !rest.contains('@') && port.bytes().all(|it| it.is_ascii_digit()),
        "its host, port or database is malformed. In a password or a name, write @ as %40 and / as %2F"
    );
    let host = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host);
    let mut pairs =
        vec![("user", user), ("password", password), ("host", host), ("port", port), ("dbname", name)];
    pairs.retain(|it| !it.1.is_empty());
    for parameter in query.split_terminator('&') {
        pairs.push(match parameter {
            "ssl=true" => ("sslmode", "require"),
            _ => parameter.split_once('=').context("a parameter has no \"=\"")?,
        });
    }
    pairs.into_iter().map(|(key, value)| Ok((decoded(key)?, decoded(value)?))).collect()
}

fn decoded(text: &str) -> Result<String> {
    let is_escape = |after: &str| after.get(..2).is_some_and(|it| it != "00" && hex::decode(it).is_ok());
    ensure!(text.split('%').skip(1).all(is_escape), "it has a malformed escape. Write % as %25");
    Ok(percent_decode_str(text).decode_utf8().ok().context("its escapes are not UTF-8")?.into_owned())
}

fn keywords(text: &str) -> Result<Pairs> {
    let (mut pairs, mut rest) = (Pairs::new(), text.trim_ascii_start());
    while !rest.is_empty() {
        let (key, after) = rest
            .split_once('=')
            .map(|(key, after)| (key.trim_ascii_end(), after.trim_ascii_start()))
            .filter(|it| !it.0.contains(char::is_whitespace))
            .context("a word has no \"=\". Put a value with spaces in single quotes")?;
        // As in `user=$UNSET password=…`, after which a message about the user would show the password.
        ensure!(
            key == "password" || !after.starts_with("password="),
            "the key before password has no value. Write an empty one as ''"
        );
        let is_quoted = after.starts_with('\'');
        let (mut letters, mut value) = (after[usize::from(is_quoted)..].chars(), String::new());
        loop {
            match letters.next() {
                Some('\\') => value.extend(letters.next()),
                Some('\'') if is_quoted => break,
                Some(letter) if is_quoted || !letter.is_ascii_whitespace() => value.push(letter),
                None if is_quoted => bail!("a quote is not closed"),
                _ => break,
            }
        }
        pairs.push((key.to_owned(), value));
        rest = letters.as_str().trim_ascii_start();
    }
    Ok(pairs)
}

#[cfg(test)]
mod tests {
    fn parsed(text: &str) -> String {
        match super::parse(text) {
            Ok(pairs) => pairs.iter().map(|(key, value)| format!("{key}<{value}>")).collect(),
            Err(error) => format!("{error:#}"),
        }
    }

    #[test]
    fn each_form_is_read_as_libpq_reads_it() {
        for (text, pairs) in [
            ("", ""),
            ("my shop", "dbname<my shop>"),
            ("postgres://", ""),
            (
                "postgresql://ada:p%40:#?@db:1/sh%C3%B6p",
                "user<ada>password<p@:#?>host<db>port<1>dbname<shöp>",
            ),
            ("postgresql://ada@/shop?host=/run/a+b&user=a@b", "user<ada>dbname<shop>host</run/a+b>user<a@b>"),
            ("postgresql://%2Frun:2", "host</run>port<2>"),
            ("postgresql://[::1]/a", "host<::1>dbname<a>"),
            ("postgresql://[::1]:3?port=", "host<::1>port<3>port<>"),
            ("postgresql://?ssl=true", "sslmode<require>"),
            ("postgresql://a:1,b:2", "host<a:1,b:2>"),
            (
                r" host = db password='it\'s ://' user=a\ b port=''",
                "host<db>password<it's ://>user<a b>port<>",
            ),
        ] {
            assert_eq!(parsed(text), pairs);
        }
    }

    #[test]
    fn a_malformed_one_is_refused_without_its_password() {
        for (text, cause) in [
            ("mysql://ada:s3cr3t@db", "must begin with postgresql://"),
            ("postgresql://ada:s3cr3t/x@db", "/ as %2F"),
            ("postgresql://ada:x@s3cr3t@db", "@ as %40"),
            ("postgresql://ada:1/s3cr3t@db", "/ as %2F"),
            ("postgresql://ada:x@s3cr3t/y@db", "@ as %40"),
            ("user= password=s3cr3t", "has no value"),
            ("postgresql://ada:s3cr3t%@db", "% as %25"),
            ("postgresql://db/a%00b", "malformed escape"),
            ("postgresql://db?s3cr3t", "has no \"=\""),
            ("password=my s3cr3t host=db", "single quotes"),
            ("password='s3cr3t", "not closed"),
        ] {
            let message = parsed(text);
            assert!(message.contains(cause) && !message.contains("s3cr3t"), "{text}: {message}");
        }
    }
}
