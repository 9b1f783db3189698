//! Templates: their parameters, the rows of their tables, and their secrets.

use std::fs;

use crate::harness::*;

const COLLECT: &str = "\
name: collect
params:
  protocol: {mode: final, value: sftp}
  port: {mode: default, value: 22, type: integer}
  host: {mode: per_workflow, type: text}
initial: collecting
entry:
  sql: |
    insert into log
    values (format('%s://%s:%s', wf.params->>'protocol', wf.params->>'host', wf.params->'port'))
states:
  collecting:
    on: {finish: collected}
  collected: {type: final}
";

/// Its job fails with both secrets in the error's message.
const LOGIN: &str = "\
name: login
params:
  api_key: {mode: final, value: hunter2-key, secret: true}
  password: {mode: default, value: hunter2-usual, secret: true}
  account: {mode: per_workflow}
initial: connecting
entry:
  sql: insert into log values (wf.params->>'password')
states:
  connecting:
    job:
      actions:
        sql: select concat_ws(' ', wf.params->>'api_key', wf.params->>'password')::int
    on_done: connected
  connected: {type: final}
";

fn set_row(workflow: &str, row_name: &str, params: Value) -> String {
    format!("select wf_set_row('{workflow}', '{row_name}', {})", quote(&params.to_string()))
}

/// With the rows "north" and "south".
fn with_rows() -> TestDb {
    let db = TestDb::with_workflow(COLLECT);
    db.run(&set_row("collect", "north", json!({"host": "north.example"})));
    db.run(&set_row("collect", "south", json!({"host": "south.example", "port": 2222})));
    db
}

fn row_params(db: &Connection, row_name: &str) -> Value {
    db.json(&format!("select params from wf_workflow_table where row_name = '{row_name}'"))
}

#[test]
fn a_template_runs_once_for_each_row_with_that_rows_values() {
    let db = with_rows();

    db.run("select wf_start(workflow, row_name => row_name) from wf_workflow_table");

    assert_eq!(
        db.rows("select line from log order by line"),
        ["sftp://north.example:22", "sftp://south.example:2222"]
    );
    assert_eq!(db.view("wf_instances", "key"), ["north", "south"]);
    assert_eq!(db.get("south")["row_name"], "south");
    assert_eq!(db.get("south")["params"]["port"], 2222);
}

#[test]
fn a_row_may_run_under_another_key() {
    let db = with_rows();

    db.run("select wf_start('collect', 'rerun', row_name => 'north')");

    assert_eq!(db.get("rerun")["row_name"], "north");
    assert_eq!(db.logged(), ["sftp://north.example:22"]);
}

#[test]
fn the_table_shows_defaults_and_leaves_out_final_values() {
    let db = with_rows();

    assert_eq!(row_params(&db, "north"), json!({"host": "north.example", "port": 22}));
    assert_eq!(row_params(&db, "south"), json!({"host": "south.example", "port": 2222}));
}

#[test]
fn a_row_that_breaks_the_template_is_refused_with_the_parameters_name() {
    let db = TestDb::with_workflow(COLLECT);

    for (params, name) in [
        (json!({"host": "a", "protocol": "ftp"}), "protocol"),
        (json!({"port": 21}), "host"),
        (json!({"host": "a", "prot": 21}), "prot"),
        (json!({"host": "a", "port": "twenty"}), "port"),
    ] {
        let error = db.fails("22023", &set_row("collect", "north", params));
        assert_contains(error.message(), &format!("\"{name}\""));
    }
    db.fails("22023", &set_row("collect", "north", json!(["a"])));
    assert_eq!(db.count("wf_workflow_table"), 0);
}

#[test]
fn an_unknown_workflow_or_row_is_refused() {
    let db = with_rows();

    db.fails("WF002", &set_row("colect", "north", json!({})));
    db.fails("WF002", "select wf_start('collect', row_name => 'east')");
    db.fails("WF002", "select wf_delete_row('collect', 'east')");
    db.fails("22004", "select wf_set_row('collect', null, '{}')");
}

#[test]
fn a_template_with_a_required_parameter_cannot_start_without_a_row() {
    let db = with_rows();

    assert_contains(db.fails("22023", "select wf_start('collect', 1)").message(), "\"host\"");
}

#[test]
fn a_template_whose_parameters_all_have_values_needs_no_row() {
    let db = TestDb::with_workflow(&COLLECT.replace("mode: per_workflow", "value: usual.example"));

    db.start("1");

    assert_eq!(db.logged(), ["sftp://usual.example:22"]);
}

#[test]
fn setting_a_row_again_replaces_it() {
    let db = with_rows();

    db.run(&set_row("collect", "south", json!({"host": "new.example"})));

    assert_eq!(row_params(&db, "south"), json!({"host": "new.example", "port": 22}));
    assert_eq!(db.count("wf_workflow_table"), 2);
}

#[test]
fn an_instance_keeps_its_values_when_its_row_is_changed_or_deleted() {
    let db = with_rows();
    db.run("select wf_start(workflow, row_name => row_name) from wf_workflow_table");

    db.run(&set_row("collect", "north", json!({"host": "new.example"})));
    db.run("select wf_delete_row('collect', 'south')");

    assert_eq!(db.view("wf_workflow_table", "row_name"), ["north"]);
    assert_eq!(db.get("north")["params"]["host"], "north.example");
    assert_eq!(db.get("south")["params"]["host"], "south.example");
}

#[test]
fn a_new_default_reaches_the_rows_that_do_not_override_it() {
    let db = with_rows();

    db.define(&COLLECT.replace("value: 22", "value: 922"));

    assert_eq!(db.view("wf_workflow_table", "row_name, params->'port'"), ["north|922", "south|2222"]);
}

#[test]
fn dropping_a_workflow_drops_its_table() {
    let db = with_rows();

    db.run("select wf_drop('collect')");
    db.define(COLLECT);

    assert_eq!(db.count("wf_workflow_table"), 0);
}

#[test]
fn a_csv_of_rows_loads_with_copy_and_one_select() {
    let db = TestDb::with_workflow(COLLECT);
    let file = db.cluster.file(&format!("{}.csv", db.name));
    let lines: String = (2..=40).map(|n| format!("source-{n},host-{n}.example,\n")).collect();
    fs::write(&file, format!("name,host,port\nsource-1,\"a,b\",2222\n{lines}")).unwrap();
    db.run("create table source (name text, host text, port integer)");

    db.cluster
        .run_program("psql", &["-X", "-c", &format!("\\copy source from '{file}' csv header"), &db.name]);
    db.run("select wf_set_row('collect', name, jsonb_strip_nulls(to_jsonb(source) - 'name')) from source");

    assert_eq!(db.count("wf_workflow_table"), 40);
    assert_eq!(row_params(&db, "source-1"), json!({"host": "a,b", "port": 2222}));
    assert_eq!(row_params(&db, "source-40"), json!({"host": "host-40.example", "port": 22}));
}

#[test]
fn editing_rows_takes_operate_and_seeing_them_takes_read() {
    let db = with_rows();
    let user = db.user("operator");
    let edits =
        [&set_row("collect", "east", json!({"host": "a"})), "select wf_delete_row('collect', 'east')"];
    assert_eq!(user.count("wf_workflow_table"), 0);

    db.run(&format!("select wf_grant('collect', '{}', '{{read, start, send}}')", user.user));
    assert_eq!(user.count("wf_workflow_table"), 2);
    for edit in edits {
        user.fails("42501", edit);
    }

    db.run(&format!("select wf_grant('collect', '{}', '{{operate}}')", user.user));
    edits.iter().for_each(|edit| user.run(edit));
}

/// `LOGIN` with the rows "own" and "usual", its owner, and a role that may read and start it.
fn with_secrets() -> (TestDb, Connection, Connection) {
    let db = TestDb::new();
    let (owner, reader) = (db.owner("owner").on("login"), db.user("reader").on("login"));
    owner.define(LOGIN);
    owner.run(&set_row("login", "own", json!({"account": "ada", "password": "hunter2-own"})));
    owner.run(&set_row("login", "usual", json!({"account": "alan"})));
    owner.run(&format!("select wf_grant('login', '{}', '{{read, start}}')", reader.user));
    (db, owner, reader)
}

fn views_that_show_a_secret(connection: &Connection) -> Vec<String> {
    let mut views = connection.rows(r"select viewname from pg_views where viewname like 'wf\_%' order by 1");
    views.retain(|view| connection.count(&format!("{view} as v where v::text like '%hunter2%'")) > 0);
    views
}

#[test]
fn a_workflows_own_sql_reads_its_secrets() {
    let (db, _, reader) = with_secrets();

    reader.run("select wf_start('login', row_name => 'own'); select wf_start('login', row_name => 'usual')");

    assert_eq!(db.logged(), ["hunter2-own", "hunter2-usual"]);
}

#[test]
fn secrets_are_masked_in_the_table_and_in_results() {
    let (_db, owner, reader) = with_secrets();
    owner.run("select wf_start('login', row_name => 'own')");

    for connection in [&owner, &reader] {
        assert_eq!(row_params(connection, "own"), json!({"account": "ada", "password": "********"}));
        assert_eq!(row_params(connection, "usual"), json!({"account": "alan", "password": "********"}));
        let instance = connection.get("own");
        assert_eq!(instance["params"]["password"], "********");
        assert!(!instance.to_string().contains("hunter2"), "{instance}");
    }
}

#[test]
fn only_the_owner_sees_the_secrets_in_a_source() {
    let (_db, owner, reader) = with_secrets();
    let source = "select source from wf_definitions where name = 'login'";

    assert_eq!(owner.row(source), LOGIN);
    let masked = reader.row(source);
    assert_contains(&masked, "********");
    assert_contains(&masked, "account: {mode: per_workflow}");
    assert!(!masked.contains("hunter2"), "{masked}");
}

#[test]
fn secrets_are_masked_in_stored_errors_and_in_every_view() {
    let (db, owner, reader) = with_secrets();
    owner.run("select wf_start(workflow, row_name => row_name) from wf_workflow_table");

    db.run_due();

    for view in ["wf_attempts", "wf_problems"] {
        assert_eq!(
            reader.view(view, "message"),
            ["SQL that reads a secret or private data has failed with SQLSTATE 22P02"; 2]
        );
        assert_eq!(
            owner.view(view, "message"),
            [r#"invalid input syntax for type integer: "******** ********""#; 2]
        );
    }
    assert_eq!(views_that_show_a_secret(&reader), [""; 0]);
    assert_eq!(views_that_show_a_secret(&owner), ["wf_definitions"]);
}

#[test]
fn a_refused_secret_is_not_quoted_in_the_error() {
    let db = TestDb::with_workflow(&COLLECT.replace("type: integer", "type: integer, secret: true"));

    let error = db.fails("22023", &set_row("collect", "north", json!({"host": "a", "port": "hunter2"})));

    assert!(!format!("{error:?}").contains("hunter2"), "{error:?}");
}

#[test]
fn a_childs_secret_is_kept_out_of_its_parents_errors_also_as_json() {
    // Only a child that starts in its parent's transaction is sure to have the same owner.
    let cases = [
        ("each", "SQL that reads a secret or private data has failed with SQLSTATE 22P02"),
        ("single", r#"********{"password": "********"}"#),
    ];
    for (creation, shown) in cases {
        let db = TestDb::with_workflow(
            r#"name: child
params: {password: {mode: final, value: 'hun"ter\2', secret: true}}
initial: s
states: {s: {entry: {sql: "select (wf.params->>'password' || wf.params::text)::int"}}}"#,
        );
        db.define(&crate::charts::parent(&format!("transaction: {creation}")));

        db.run("select wf_start('parent', 1, background => true), wf_run_due()");

        let message = db.row("select message from wf_problems");
        assert_contains(&message, shown);
        for view in ["wf_problems", "wf_attempts", "wf_loop_checklist", "wf_tasks"] {
            assert_eq!(db.count(&format!("{view} v where v::text ~ 'hun'")), 0, "in {view}");
        }
    }
}
