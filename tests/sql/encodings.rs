//! Databases that are not UTF-8.

use crate::charts::{ALARM, acting, timed};
use crate::harness::*;
use crate::live_work::WORKERS_ON;

#[test]
fn workers_run_and_fail_on_any_text_in_any_server_encoding() {
    let first = TestDb::in_cluster(Cluster::new(WORKERS_ON));
    let encodings = [
        ("LATIN1", "4dfc6c6c6572"),
        ("WIN1251", "c8e2e0ed"),
        ("EUC_JP", "c6fccbdc"),
        ("SQL_ASCII", "4dfcc3bc"),
    ];
    // Dropping one would end its workers.
    let databases = encodings.map(|(encoding, _)| first.encoded_sibling(encoding).using(ALARM));
    for (db, (encoding, bytes)) in databases.iter().zip(encodings) {
        db.define(&timed("sql: select wf.key::int"));
        let key = format!("convert_from('\\x{bytes}', '{encoding}')");

        db.run(&format!(
            "select count(wf_start(workflow, {key})) from unnest('{{alarm, timed}}'::text[]) workflow"
        ));

        db.wait_for(&format!("exists (select from log where line = {key})"));
        db.wait_for(&format!(
            "exists (select from wf_problems where key = {key} and strpos(message, {key}) > 0)"
        ));
    }
    assert!(!first.cluster.log().contains("exited with exit code 1"), "{}", first.cluster.log());
}

#[test]
fn a_character_that_the_database_lacks_is_an_ordinary_error() {
    let db = TestDb::new().encoded_sibling("LATIN1");

    let error = db.fails("WF001", r#"select wf_define('{name: w, initial: "\u20ac", states: {a: {}}}')"#);

    assert_contains(error.message(), "state \"?\" does not exist");
    db.fails("22P05", r#"select wf_define('{name: "\u20ac", initial: a, states: {a: {}}}')"#);
}

#[test]
fn a_translated_error_passes_through() {
    let first = TestDb::in_cluster(Cluster::speaking_german());
    let db = first.sibling_with("encoding 'LATIN1' locale 'de_DE.ISO-8859-1'").install();
    db.run("set lc_messages = 'de_DE.ISO-8859-1'");
    let expected = db.fails("57014", "set local statement_timeout = '50ms'; select 1; select pg_sleep(60)");
    let spinning = "actions:\n  x0: []\n".to_owned()
        + &(1..19).map(|n| format!("  x{n}: [x{0}, x{0}]\n", n - 1)).collect::<String>();
    let db = db.using(&(acting("[x18, {sql: select pg_sleep(60)}]") + &spinning));
    db.start("1");
    let go = "set local statement_timeout = '50ms'; select 1; select wf_send_event('acting', 1, 'go')";

    assert_eq!(db.fails("57014", go).message(), expected.message());

    let holder = db.connect();
    holder.run("begin; select wf_set_data('acting', 1, '{}')");
    db.fails("57014", go);
    holder.run("commit");
}
