import net from "node:net";
import { simpleParser } from "mailparser";
import { SMTPServer } from "smtp-server";
import { expect, test } from "./harness";

const FIELDS = ["to", "cc", "bcc", "reply_to", "subject", "text", "html"];
const TASK = {
  email: { connection: "m", ...Object.fromEntries(FIELDS.map((it) => [it, `wf.data->'${it}'`])) },
  retry: { retries: 1, delay: "10 ms" },
};
const PLAIN = { to: "ada@shop.example", subject: "Hello", text: "Hi" };

/** It answers with the status that a subject begins with. */
async function mailServer(site, options = {}) {
  const mails = [];
  const server = new SMTPServer({
    authOptional: true,
    disableReverseLookup: true,
    closeTimeout: 1,
    onAuth: ({ password }, _, done) =>
      done(password === "s3cr3t/word" ? null : new Error(`${password} is wrong`), { user: 1 }),
    onData: async (stream, { envelope, secure }, done) => {
      const mail = await simpleParser(stream);
      mails.push({ ...mail, secure, recipients: envelope.rcptTo.map((it) => it.address) });
      done(Number(mail.subject) ? Object.assign(new Error("not now"), { responseCode: Number(mail.subject) }) : null);
    },
    ...options,
  }).on("error", () => {});
  return { mails, port: await site.listen(server) };
}

const config = (url, more = {}) => ({
  email: { m: { url, from: "Shöp <orders@shop.example>", workflows: ["w"], ...more } },
});

test("a mail arrives as it was written, and 4xx is retried under one Message-ID while 5xx is final", async ({
  site,
}) => {
  const { mails, port } = await mailServer(site);
  site.defineTask(TASK);
  await site.connect(config(`smtp://127.0.0.1:${port}`));
  const text = `Grüße\n.\nRCPT TO:<eve@shop.example>\n${"long ".repeat(400)}end`;
  const full = {
    to: ['"Lovelace, Ada" <ada@shop.example>', "bo@shop.example"],
    cc: "cy@shop.example",
    reply_to: "help@shop.example",
    subject: "Größe ✓",
    text,
    html: "<b>é</b>",
  };
  expect((await site.outcomes(full))[0].done.status).toBe(250);
  expect(mails[0]).toMatchObject({
    subject: full.subject,
    text,
    html: full.html,
    recipients: ["ada@shop.example", "bo@shop.example", "cy@shop.example"],
  });
  expect([mails[0].from.value[0].name, mails[0].to.value[0].name, mails[0].replyTo.text]).toEqual([
    "Shöp",
    "Lovelace, Ada",
    "help@shop.example",
  ]);

  const failures = await site.outcomes({ ...PLAIN, subject: "451" }, { ...PLAIN, subject: "550" });
  expect(failures.map(({ failed }) => [failed.kind, failed.code, failed.details.body])).toEqual([
    ["resource_unavailable", "451", "not now"],
    ["action_failed", "550", "not now"],
  ]);
  const ids = (subject) => mails.filter((it) => it.subject === subject).map((it) => it.messageId);
  expect([ids("451").length, new Set(ids("451")).size, ids("550")]).toEqual([
    2,
    1,
    [expect.stringMatching(/^<[-0-9a-f]{36}@shop.example>$/)],
  ]);
});

test("a blind copy, an empty cc and addresses that are not ASCII", async ({ site }) => {
  const { mails, port } = await mailServer(site, { hideSMTPUTF8: true });
  site.defineTask(TASK);
  await site.connect(config(`smtp://127.0.0.1:${port}`));
  const [sent, refused] = await site.outcomes(
    { ...PLAIN, to: "jo@bücher.example", cc: "", bcc: "audit@shop.example" },
    { ...PLAIN, to: "åse@shop.example" },
  );
  expect([sent.done.status, refused.failed.kind]).toEqual([250, "invalid_data"]);
  expect(mails.map((it) => [it.recipients, it.bcc])).toEqual([
    [["jo@bücher.example", "audit@shop.example"], undefined],
  ]);
});

test("an accepted or rejected mail is not sent again, and keeps no socket, if QUIT is not answered", async ({
  site,
}) => {
  const { mails, port } = await mailServer(site, {
    onRcptTo: ({ address }, _, done) => done(address.startsWith("nobody") ? new Error("unknown") : null),
  });
  const ends = [];
  const withoutQuit = net.createServer((client) => {
    let last = "";
    client.on("data", (bytes) => (last = `${bytes}`)).on("close", () => ends.push(last));
    const server = net.connect(port, "127.0.0.1").on("error", () => {});
    client.on("data", (bytes) => `${bytes}`.startsWith("QUIT") || server.write(bytes)).on("error", () => {});
    server.pipe(client);
  });
  site.defineTask(TASK);
  await site.connect(config(`smtp://127.0.0.1:${await site.listen(withoutQuit)}`, { timeout: "3s" }));
  const outcomes = await site.outcomes(
    { ...PLAIN, to: "åse@shop.example" },
    { ...PLAIN, subject: "554" },
    { ...PLAIN, cc: "nobody@shop.example" },
  );
  expect([outcomes.map((it) => it.done?.status ?? it.failed.code), mails.length]).toEqual([[250, "554", "550"], 2]);
  await expect.poll(() => ends).toEqual(Array(3).fill("QUIT\r\n"));
});

test("values cannot add a header or a recipient", async ({ site }) => {
  const { mails, port } = await mailServer(site);
  site.defineTask(TASK);
  await site.connect(config(`smtp://127.0.0.1:${port}`));
  const addresses = [
    "a@shop.example, b@shop.example",
    "a@shop.example\r\nBcc: b@shop.example",
    "A <a@shop.example>, B <b@shop.example>",
    "nobody",
    "",
    5,
    null,
    [],
  ];
  const bad = [
    ...addresses.map((to) => ({ to })),
    { cc: addresses[0] },
    { reply_to: addresses[1] },
    { subject: "a\nBcc: b@shop.example" },
    { subject: null },
    { text: null },
  ];
  const outcomes = await site.outcomes(...bad.map((it) => ({ ...PLAIN, ...it })));
  expect(outcomes.map((it) => it.failed?.kind)).toEqual(bad.map(() => "invalid_data"));
  expect([mails, site.sql("select max(attempt) from wf_attempts")]).toEqual([[], "1"]);
});

test("TLS, from the start or by STARTTLS, needs a trusted certificate and cannot be stripped", async ({ site }) => {
  const tls = site.certificate("mail");
  site.env.SSL_CERT_FILE = "system.pem";
  const known = await mailServer(site, { ...site.certificate("system"), secure: true });
  const [wrapped, upgraded, stripped] = [
    await mailServer(site, { ...tls, secure: true }),
    await mailServer(site, tls),
    await mailServer(site, { hideSTARTTLS: true }),
  ];
  const url = (scheme, { port }, password = "s3cr3t%2Fword") => `${scheme}://ada:${password}@127.0.0.1:${port}`;
  const email = {
    wrapped: config(url("smtps", wrapped), { ca: "mail.pem" }),
    upgraded: config(url("smtp", upgraded), { ca: "mail.pem" }),
    untrusted: config(url("smtps", wrapped)),
    stripped: config(url("smtp", stripped), { ca: "mail.pem" }),
    refused: config(url("smtp", upgraded, "s3cr3t-other"), { ca: "mail.pem" }),
    system: config(url("smtps", known)),
  };
  site.defineTask({
    queue: { sql: "'email.' || (wf.data->>'case')" },
    input: { literal: PLAIN },
    retry: { retries: 0 },
  });
  await site.connect({ email: Object.fromEntries(Object.entries(email).map(([name, it]) => [name, it.email.m])) });
  const outcomes = await site.outcomes(...Object.keys(email).map((name) => ({ case: name })));
  expect(outcomes.map((it) => it.done?.status ?? it.failed.code ?? it.failed.kind)).toEqual([
    250,
    250,
    "resource_unavailable",
    "resource_unavailable",
    "535",
    250,
  ]);
  expect([wrapped, upgraded, stripped].map((it) => it.mails.map((mail) => mail.secure))).toEqual([[true], [true], []]);
  expect(outcomes[4].failed.details.body).toBe("******** is wrong");
});
