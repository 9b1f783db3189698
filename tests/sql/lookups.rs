//! Lookups: loading, refreshing and rights.

use std::thread::{self, JoinHandle};

use crate::charts::acting;
use crate::harness::*;

const TARIFF_TABLE: &str = "
    create table tariff (prefix text, price text);
    insert into tariff values ('46', '0.10'), ('49', '0.25')";

/// Defines the lookup `tariffs`. `options` are further named arguments, each after a comma.
fn define_tariffs(connection: &Connection, options: &str) {
    connection.run(TARIFF_TABLE);
    connection.run(&format!(
        "select wf_define_lookup('tariffs', 'select prefix, price::numeric from tariff'{options})"
    ));
}

fn with_tariffs(options: &str) -> TestDb {
    let db = TestDb::new();
    define_tariffs(&db, options);
    db
}

/// Empty if there is none.
fn price(connection: &Connection, prefix: &str) -> String {
    connection.row(&format!("select wf_lookup('tariffs', '{prefix}')->>'price'"))
}

const REFRESH: &str = "select wf_refresh_lookup('tariffs')";

fn repeat_in_background(connection: Connection, sql: &'static str, times: usize) -> JoinHandle<()> {
    thread::spawn(move || (0..times).for_each(|_| drop(connection.until_it_commits(sql))))
}

#[test]
fn a_lookup_gives_the_row_with_that_first_column_or_null() {
    let db = with_tariffs("");

    assert_eq!(db.json("select wf_lookup('tariffs', '49')"), json!({"prefix": "49", "price": 0.25}));
    assert!(db.holds("wf_lookup('tariffs', '1') is null"));
    assert_eq!(
        db.row(
            "select name, query, refresh_every, row_count, refreshed_at, next_refresh_at, error
               from wf_lookups"
        ),
        "tariffs|select prefix, price::numeric from tariff||2|2030-01-01 00:00:00+00||"
    );
}

#[test]
fn a_key_may_be_an_integer_or_a_uuid_without_a_cast() {
    let db = with_tariffs("");
    db.run("select wf_define_lookup('devices', $$select md5('a')::uuid as id, 'meter' as kind$$)");

    assert_eq!(db.row("select wf_lookup('tariffs', 46)->>'price'"), "0.10");
    assert_eq!(db.row("select wf_lookup('devices', md5('a')::uuid)->>'kind'"), "meter");
}

#[test]
fn a_lookup_is_loaded_once_for_all_connections() {
    let db = with_tariffs("");

    db.run("drop table tariff");

    assert_eq!([price(&db, "46"), price(&db.connect(), "46")], ["0.10"; 2]);
}

#[test]
fn a_lookup_serves_a_workflows_sql_and_a_read_only_transaction() {
    let db = with_tariffs("")
        .using(&acting("sql: insert into log values (wf_lookup('tariffs', wf.key)->>'price')"));

    db.start("49");
    db.send("49", "go");
    assert_eq!(db.logged(), ["0.25"]);

    db.run("set default_transaction_read_only = on");
    assert_eq!(price(&db, "46"), "0.10");
}

#[test]
fn a_refresh_shows_to_other_connections_when_it_commits_and_never_blocks_them() {
    let db = with_tariffs("");
    let reader = db.connect();
    reader.run("set lock_timeout = '1s'");
    let prices = || ["45", "46", "49"].map(|prefix| price(&reader, prefix));
    db.run("truncate tariff; insert into tariff values ('45', '0.15'), ('46', '0.20')");

    db.run(&format!("begin; {REFRESH}"));
    assert_eq!(prices(), ["", "0.10", "0.25"]);
    db.run("commit");

    assert_eq!(prices(), ["0.15", "0.20", ""]);
}

#[test]
fn a_refresh_rolls_back_with_its_transaction() {
    let db = with_tariffs("");

    db.run(&format!("begin; update tariff set price = '1'; {REFRESH}"));
    assert_eq!(price(&db, "46"), "1");
    db.run("rollback");

    assert_eq!(price(&db, "46"), "0.10");
}

#[test]
fn a_reader_never_sees_half_a_refresh() {
    for level in ISOLATION_LEVELS {
        let db = TestDb::new();
        db.run(
            "create table edition as select 0 as edition;
         select wf_define_lookup('pages', 'select n, edition from generate_series(1, 300) as n, edition')",
        );
        let refresh = "update edition set edition = edition + 1; select wf_refresh_lookup('pages')";

        let refreshers = [(); 2].map(|()| repeat_in_background(db.connect_at(level), refresh, 25));
        let reader = db.connect_at(level);
        while !refreshers.iter().all(|refresher| refresher.is_finished()) {
            let seen = reader.until_it_commits(
                "select count(edition), count(distinct edition)
               from (select wf_lookup('pages', n)->>'edition' as edition
                       from generate_series(1, 300) as n) as pages",
            );
            assert_eq!(seen, ["300|1"]);
        }

        for refresher in refreshers {
            refresher.join().unwrap();
        }
        assert_eq!(db.row("select wf_lookup('pages', 1)->>'edition'"), "50");
    }
}

#[test]
fn refreshes_at_the_same_time_take_turns() {
    for level in ISOLATION_LEVELS {
        let db = with_tariffs("");

        for refresher in [(); 4].map(|()| repeat_in_background(db.connect_at(level), REFRESH, 20)) {
            refresher.join().unwrap();
        }

        assert_eq!(db.row("select row_count, error from wf_lookups"), "2|");
    }
}

#[test]
fn a_lookup_refreshes_itself_on_its_interval() {
    let db = with_tariffs(", refresh_every => '1 hour'");
    db.run("update tariff set price = '1'");

    db.advance_and_run_due("59 minutes");
    assert_eq!(price(&db, "46"), "0.10");
    db.advance_and_run_due("1 minute");

    assert_eq!(price(&db, "46"), "1");
    assert_eq!(
        db.row("select refreshed_at::time, next_refresh_at::time from wf_lookups"),
        "01:00:00|02:00:00"
    );
}

#[test]
fn a_worker_refreshes_a_lookup() {
    let db = TestDb::with_workers("");
    define_tariffs(&db, ", refresh_every => '1 second'");

    db.run("update tariff set price = '1'");

    wait_until("the price changes", || price(&db, "46") == "1");
}

#[test]
fn a_failed_refresh_by_hand_raises_its_error_and_keeps_the_old_rows() {
    let db = with_tariffs("");
    db.run("update tariff set price = '1'; insert into tariff values ('1', 'free')");

    db.fails("22P02", REFRESH);

    assert_eq!(price(&db, "46"), "0.10");
}

#[test]
fn a_failed_background_refresh_keeps_the_old_rows_and_shows_its_error_until_one_succeeds() {
    let db = with_tariffs(", refresh_every => '1 hour'");
    db.run("update tariff set price = '1'; insert into tariff values ('1', 'free')");

    db.advance_and_run_due("1 hour");
    assert_eq!(price(&db, "46"), "0.10");
    assert_eq!(db.row("select row_count, refreshed_at::time from wf_lookups"), "2|00:00:00");
    assert_contains(&db.row("select error from wf_lookups"), "\"free\"");

    db.run("update tariff set price = '1'");
    db.advance_and_run_due("1 hour");
    assert_eq!(price(&db, "46"), "1");
    assert_eq!(db.row("select row_count, error from wf_lookups"), "3|");
}

#[test]
fn defining_a_lookup_again_replaces_it_unless_the_new_query_fails() {
    let db = with_tariffs(", refresh_every => '1 hour'");

    assert!(db.try_rows("select wf_define_lookup('tariffs', 'select * from nowhere')").is_err());
    assert_eq!(price(&db, "46"), "0.10");
    db.run("select wf_define_lookup('tariffs', 'select 1 as prefix, 5 as price')");

    assert_eq!([price(&db, "1"), price(&db, "46")], ["5", ""]);
    assert_eq!(db.advance_and_run_due("1 day"), 0, "it no longer refreshes");
}

#[test]
fn a_dropped_lookup_is_gone_for_every_connection() {
    let db = with_tariffs(", refresh_every => '1 hour'");
    let reader = db.connect();
    assert_eq!(price(&reader, "46"), "0.10");

    db.run("select wf_drop_lookup('tariffs')");

    for call in ["wf_lookup('tariffs', '46')", "wf_refresh_lookup('tariffs')", "wf_drop_lookup('tariffs')"] {
        reader.fails("WF002", &format!("select {call}"));
    }
    assert_eq!((db.count("wf_lookups"), db.advance_and_run_due("1 day")), (0, 0));
}

#[test]
fn invalid_arguments_are_refused() {
    let db = TestDb::new();

    db.fails("22004", "select wf_define_lookup('numbers', null)");
    db.fails("22023", "select wf_define_lookup('numbers', 'select 1', refresh_every => '0 seconds')");
    db.fails("22004", "select wf_lookup(null, '1')");
}

#[test]
fn reading_takes_read_and_refreshing_takes_operate() {
    let db = with_tariffs("");
    let user = db.owner("user");
    let change = |function, privilege| {
        db.run(&format!(
            "select {function}('tariffs', '{}', '{{{privilege}}}', kind => 'lookup')",
            user.user
        ));
    };
    user.fails("42501", "select wf_lookup('tariffs', '46')");
    assert_eq!(user.count("wf_lookups"), 0);

    change("wf_grant", "read");
    assert_eq!((price(&user, "46").as_str(), user.count("wf_lookups")), ("0.10", 1));
    user.fails("42501", REFRESH);

    change("wf_grant", "operate");
    user.run(REFRESH);
    user.fails("42501", "select wf_define_lookup('tariffs', 'select 1')");
    user.fails("42501", "select wf_drop_lookup('tariffs')");

    change("wf_revoke", "read, operate");
    user.fails("42501", "select wf_lookup('tariffs', '46')");
}

#[test]
fn defining_takes_create_on_the_database_and_the_right_to_run_the_query() {
    let db = TestDb::new();
    db.run(TARIFF_TABLE);

    db.user("stranger").fails("42501", "select wf_define_lookup('numbers', 'select 1')");
    db.owner("owner").fails("42501", "select wf_define_lookup('tariffs', 'select * from tariff')");
}

#[test]
fn the_query_runs_as_its_owner_with_its_search_path_whoever_refreshes() {
    let db = TestDb::new();
    let owner = db.owner("owner");
    owner.run(
        "create schema own;
         create view own.who as select 'me' as key, current_user::text as role;
         set search_path = own, public;
         select wf_define_lookup('who', 'select key, role from who', refresh_every => '1 hour')",
    );
    let loaded = "select wf_lookup('who', 'me')->>'role', refreshed_at::time, error from wf_lookups";

    db.run("select wf_refresh_lookup('who')");
    assert_eq!(db.row(loaded), format!("{}|00:00:00|", owner.user));
    db.advance_and_run_due("1 hour");
    assert_eq!(db.row(loaded), format!("{}|01:00:00|", owner.user));
}

#[test]
fn drop_role_refuses_an_owner_until_its_lookups_are_reassigned() {
    let db = TestDb::new();
    let (owner, heir) = (db.owner("owner"), db.owner("heir"));
    owner.run("select wf_define_lookup('numbers', 'select 1 as n')");
    let old = &owner.user;
    db.run(&format!("revoke all on database {} from {old}; revoke all on schema public from {old}", db.name));

    db.fails("2BP01", &format!("drop role {old}"));
    db.run(&format!("reassign owned by {old} to {}; drop role {old}", heir.user));

    assert_eq!(heir.row("select owner from wf_lookups"), heir.user);
}

#[test]
fn a_query_with_two_columns_of_one_name_is_refused() {
    let error = TestDb::new().fails("22023", "select wf_define_lookup('pairs', 'select 1 as id, 2 as id')");

    assert_contains(error.message(), "more than one column named \"id\"");
}

#[test]
fn keys_with_the_same_hash_keep_their_own_rows() {
    let db = TestDb::new();
    db.run("select wf_define_lookup('one', $$values ('key 8715', 1)$$)");
    db.run("select wf_define_lookup('both', $$values ('key 8715', 2), ('key 105450', 3)$$)");
    db.run("select wf_refresh_lookup('one')");

    assert_eq!(
        db.rows(
            "select wf_lookup(name, key)->>'column2'
               from unnest(array['one', 'both']) name, unnest(array['key 8715', 'key 105450']) key
              order by name desc, key desc"
        ),
        ["1", "", "2", "3"]
    );
    // Stored rows are found by this value, so it is the same in every release.
    assert_eq!(db.rows("select distinct slot & 4294967295 from workflow_engine.lookup_row"), ["3584198865"]);
}
