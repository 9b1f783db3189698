//! A connection to a mail server.

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use lettre::message::header::ContentType;
use lettre::message::{Mailbox, MultiPart};
use lettre::transport::smtp;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS};
use lettre::transport::smtp::client::{AsyncSmtpConnection, Certificate, CertificateStore, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, Extension, MailBodyParameter, MailParameter};
use lettre::transport::smtp::response::{Response, Severity};
use lettre::{Address, Message};
use serde_json::{Value as Json, json};
use workflow_core::definition::document::{Field, Keys, Read};

use super::outcome::{Failure, Outcome};
use super::request::text_of;
use super::secrets::decoded;
use super::settings::Settings;
use crate::environment::system_authorities;

const MOST_RECIPIENTS: usize = 100;

pub struct Mailer {
    host: String,
    port: u16,
    tls: Tls,
    credentials: Option<Credentials>,
    from: Mailbox,
}

enum Tls {
    None,
    FromTheStart(TlsParameters),
    ByUpgrade(TlsParameters),
}

/// Mail that leaves the machine always has TLS.
fn needs_tls(host: &str) -> bool {
    !host.eq_ignore_ascii_case("localhost") && !host.parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
}

impl Mailer {
    pub fn read(settings: &mut Settings, keys: &Keys, owner: &Field) -> Read<Self> {
        let field = keys.required("url", owner, "connection")?;
        let url = settings.url(field, ["smtp", "smtps"])?;
        if url.query().is_some() || url.path().len() > 1 {
            return Err(field.error("a mail server's URL ends with its host and port"));
        }
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let mut parameters =
            TlsParameters::builder(host.to_owned()).certificate_store(CertificateStore::None);
        if let Some(ca) = keys.get("ca") {
            let pem = Some(settings.pem(ca)?)
                .filter(|it| String::from_utf8_lossy(it).contains("BEGIN CERTIFICATE"));
            let root = pem
                .and_then(|it| Certificate::from_pem(&it).ok())
                .ok_or_else(|| ca.error("expected certificates in PEM"))?;
            parameters = parameters.add_root_certificate(root);
        } else {
            let roots = system_authorities().iter().flat_map(|it| Certificate::from_der(it.to_vec()));
            parameters = roots.fold(parameters, |parameters, it| parameters.add_root_certificate(it));
        }
        let parameters = || parameters.build().map_err(|error| field.error(error.to_string()));
        let (tls, usual_port) = match url.scheme() {
            "smtps" => (Tls::FromTheStart(parameters()?), 465),
            _ if needs_tls(host) || keys.get("ca").is_some() => (Tls::ByUpgrade(parameters()?), 587),
            _ => (Tls::None, 25),
        };
        if !url.username().is_empty() && url.password().is_none() {
            return Err(field
                .error("the URL has a user but no password")
                .hint("Write smtp://user:password@host."));
        }
        Ok(Self {
            host: host.to_owned(),
            port: url.port().unwrap_or(usual_port),
            tls,
            credentials: url.password().map(|it| Credentials::new(decoded(url.username()), decoded(it))),
            from: settings.parsed(
                keys.required("from", owner, "connection")?,
                "an address such as Shop <orders@shop.example>",
            )?,
        })
    }

    pub async fn send(&self, input: &Json, idempotency_key: &str) -> Outcome {
        let message = self.message(input, idempotency_key).map_err(Failure::unsendable)?;
        let mut connection = self.connect().await?;
        let reply = hand_over(&mut connection, &message).await;
        // The outcome is known, so QUIT is said but not waited for.
        _ = tokio::time::timeout(Duration::ZERO, connection.quit()).await;
        reply.map(
            |it| json!({"status": u16::from(it.code()), "body": it.message().collect::<Vec<_>>().join("\n")}),
        )
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, smtp::Error> {
        let (server, own_name) = ((self.host.as_str(), self.port), ClientId::default());
        let wrapper = if let Tls::FromTheStart(it) = &self.tls { Some(it.clone()) } else { None };
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(server, None, &own_name, wrapper, None).await?;
        if let Tls::ByUpgrade(parameters) = &self.tls {
            connection.starttls(parameters.clone(), &own_name).await?;
        }
        if let Some(credentials) = &self.credentials {
            connection.auth(DEFAULT_MECHANISMS, credentials).await?;
        }
        Ok(connection)
    }

    fn message(&self, input: &Json, idempotency_key: &str) -> Result<Message, String> {
        let subject = Some(text_of(&input["subject"]).ok_or("its subject is null, or not text")?)
            .filter(|it| !it.contains(|it: char| it.is_control() && it != '\t'));
        let mut builder = Message::builder()
            .from(self.from.clone())
            .subject(subject.ok_or("its subject is not one line of text")?)
            .message_id(Some(format!("<{idempotency_key}@{}>", self.from.email.domain())));
        let to = Some(mailboxes(input, "to")?).filter(|it| !it.is_empty()).ok_or("\"to\" has no address")?;
        builder = to.into_iter().fold(builder, |builder, it| builder.to(it));
        builder = mailboxes(input, "cc")?.into_iter().fold(builder, |builder, it| builder.cc(it));
        builder = mailboxes(input, "bcc")?.into_iter().fold(builder, |builder, it| builder.bcc(it));
        builder = mailboxes(input, "reply_to")?.into_iter().fold(builder, |builder, it| builder.reply_to(it));
        match (text_of(&input["text"]), text_of(&input["html"])) {
            (Some(text), Some(html)) => builder.multipart(MultiPart::alternative_plain_html(text, html)),
            (Some(text), None) => builder
                .header(ContentType::TEXT_PLAIN)
                .header(lettre::message::header::MIME_VERSION_1_0)
                .body(text),
            (None, Some(html)) => builder
                .header(ContentType::TEXT_HTML)
                .header(lettre::message::header::MIME_VERSION_1_0)
                .body(html),
            (None, None) => return Err("it has neither text nor html".to_owned()),
        }
        .map_err(|error| error.to_string())
    }
}

/// lettre's `send` does the same, but holds a rejection back until the server has answered QUIT.
async fn hand_over(connection: &mut AsyncSmtpConnection, message: &Message) -> Result<Response, Failure> {
    let (envelope, bytes, mut parameters) = (message.envelope(), message.formatted(), Vec::new());
    let supports = |it| connection.server_info().supports_feature(it);
    if envelope.to().iter().chain(envelope.from()).any(|it| !it.to_string().is_ascii()) {
        if !supports(Extension::SmtpUtfEight) {
            return Err(Failure::unsendable("the mail server takes only addresses in ASCII"));
        }
        parameters.push(MailParameter::SmtpUtfEight);
    }
    if !bytes.is_ascii() {
        if !supports(Extension::EightBitMime) {
            return Err(Failure::unsendable("the mail server takes only mail in ASCII"));
        }
        parameters.push(MailParameter::Body(MailBodyParameter::EightBitMime));
    }
    let expect = |severity, reply: Response| match reply.code() {
        code if code.severity == severity => Ok(reply),
        code => Err(Failure::unavailable(format!("the mail server answered {code} out of turn"))),
    };
    connection.command(Mail::new(envelope.from().cloned(), parameters)).await?;
    for recipient in envelope.to() {
        connection.command(Rcpt::new(recipient.clone(), Vec::new())).await?;
    }
    expect(Severity::PositiveIntermediate, connection.command(Data).await?)?;
    expect(Severity::PositiveCompletion, connection.message(&bytes).await?)
}

impl From<smtp::Error> for Failure {
    fn from(error: smtp::Error) -> Self {
        let Some(status) = error.status().map(u16::from) else { return Self::unreachable(&error) };
        let reply = json!({"status": status, "body": error.source().map(ToString::to_string)});
        Self::answered(format!("the mail server answered {status}"), status, reply, status < 500)
    }
}

/// Each text is exactly one address, so only an array gives more.
fn mailboxes(input: &Json, key: &str) -> Result<Vec<Mailbox>, String> {
    let items = input[key].as_array().map_or(std::slice::from_ref(&input[key]), Vec::as_slice);
    if items.len() > MOST_RECIPIENTS {
        return Err(format!("\"{key}\" has more than {MOST_RECIPIENTS} addresses"));
    }
    let parse = |item: &Json| {
        let text = item.as_str().filter(|it| it.len() < 1000 && !it.contains(char::is_control));
        text.and_then(|it| it.trim().parse().ok()).and_then(with_ascii_domain).ok_or_else(|| {
            format!("\"{key}\" has a value that is not one address (a name with a comma or brackets needs double quotes)")
        })
    };
    items
        .iter()
        .filter(|it| !it.is_null() && it.as_str().is_none_or(|it| !it.trim().is_empty()))
        .map(parse)
        .collect()
}

fn with_ascii_domain(mailbox: Mailbox) -> Option<Mailbox> {
    if mailbox.email.domain().is_ascii() {
        return Some(mailbox);
    }
    let domain = url::Host::parse(mailbox.email.domain()).ok()?.to_string();
    Some(Mailbox::new(mailbox.name, Address::new(mailbox.email.user(), domain).ok()?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_loopback_is_spared_tls() {
        let hosts = ["localhost", "127.0.0.2", "::1", "192.0.2.1", "localhost.example", "127.0.0.1.example"];
        assert_eq!(hosts.map(super::needs_tls), [false, false, false, true, true, true]);
    }
}
