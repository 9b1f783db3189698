//! The tasks `http` and `email`, as the database sees them. wfctl has the tests of what serves them.

use crate::harness::*;

fn with(task: &str) -> String {
    format!("name: w\ninitial: a\nstates:\n  a:\n    task:\n      {task}\n    on_done: a")
}

#[test]
fn they_make_a_queue_and_an_input() {
    let db = TestDb::new();
    for (key, (task, queue, input)) in [
        ("http: {connection: pay}", "http.pay", json!({"method": "GET", "path": ""})),
        (
            "http: {connection: pay, path: '/o/{o}', values: {o: wf.key}, query: {x: {literal: y}}, headers: {X-N: 1}, body: [wf.data]}",
            "http.pay",
            json!({"method": "POST", "path": "/o/{o}", "values": {"o": "1"}, "query": {"x": "y"}, "headers": {"X-N": 1}, "body": [{}]}),
        ),
        ("http: {connection: pay, method: put, form: wf.data}", "http.pay", json!({"method": "PUT", "path": "", "form": {}})),
        (
            "email: {connection: office, to: [wf.key], subject: {literal: Hi}, html: wf.workflow}",
            "email.office",
            json!({"to": ["3"], "subject": "Hi", "html": "w"}),
        ),
    ]
    .into_iter()
    .enumerate()
    {
        db.define(&with(task));
        db.on("w").start(&key.to_string());
        assert_eq!(db.json(&format!("select json_build_array(queue, input) from wf_tasks where key = '{key}'")), json!([queue, input]));
    }
}

#[test]
fn their_mistakes_are_refused_when_they_are_defined() {
    let db = TestDb::new();
    for (task, message) in [
        ("{http: {connection: c}, queue: q}", "both \"http\" and \"queue\""),
        ("{http: {connection: c}, input: 1}", "both \"http\" and \"input\""),
        ("{http: {connection: c}, email: {}}", "both \"http\" and \"email\""),
        ("http: {path: /}", "has no \"connection\""),
        ("http: {connection: 'https://pay.example'}", "must be a name"),
        ("http: {connection: c, url: x}", "unrecognized key \"url\""),
        ("http: {connection: c, method: TRACE}", "unrecognized method"),
        ("http: {connection: c, method: GET, body: 1}", "cannot have a body"),
        ("http: {connection: c, body: 1, form: {}}", "both \"body\" and \"form\""),
        ("http: {connection: c, path: orders}", "begins with \"/\""),
        ("http: {connection: c, path: /a/%2E./b}", "cannot have the segment"),
        ("http: {connection: c, path: '/a?b=1'}", "cannot have \"?\""),
        ("http: {connection: c, path: '/{a}'}", "\"values\" does not"),
        ("http: {connection: c, path: '/{a', values: {a: 1}}", "without its pair"),
        ("http: {connection: c, values: {a: 1}}", "the path has no {a}"),
        ("http: {connection: c, headers: {Host: 1}}", "set by the connector"),
        ("http: {connection: c, headers: {'a b': 1}}", "not a header's name"),
        ("http: {connection: c, headers: wf.data}", "expected a map"),
        ("http: {connection: c, query: [1]}", "expected a map"),
        ("http: {connection: c, body: nothing(1)}", "does not exist"),
        ("email: {connection: c, subject: 1, text: 1}", "has no \"to\""),
        ("email: {connection: c, to: 1, text: 1}", "has no \"subject\""),
        ("email: {connection: c, to: 1, subject: 1}", "has no \"text\""),
    ] {
        let error = db.fails("WF001", &format!("select wf_define({})", quote(&with(task))));
        assert_contains(error.message(), "line 6");
        assert_contains(error.message(), message);
    }
}

#[test]
fn health_names_a_connection_that_has_tasks_and_nobody_to_serve_it() {
    let db = TestDb::with_workers("").using(&with("{http: {connection: pay}, priority: 1}"));
    db.define(&with("email: {connection: office, to: 1, subject: 1, text: 1}").replace("name: w", "name: v"));
    let health = || db.row("select status, detail from wf_health() where item = 'connections'");
    assert_contains(&health(), "ok|");
    db.run("select wf_start('w', 1), wf_start('v', 1)");
    assert_contains(
        &health(),
        r#"warning|Tasks wait, and nobody serves "email.office" of workflow "v", "http.pay" of workflow "w"."#,
    );
    let ask = |queue: &str, workflow: &str| {
        format!("select wf_claim_tasks('{queue}', 'c', max_tasks => 0, workflows => '{{{workflow}}}');")
    };
    db.run(&(ask("email.office", "v") + &ask("http.pay", "v")));
    db.user("stranger").run(&ask("http.pay", "w"));
    assert_contains(&health(), r#"nobody serves "http.pay" of workflow "w"."#);
    db.run(&(ask("email.office", "v") + &ask("http.pay", "w")));
    assert_contains(&health(), "ok|");
}
