//! Shorthand for the most common `wf_*` calls.

use serde_json::Value;

use super::{Connection, quote};

impl Connection {
    /// Returns the version.
    #[track_caller]
    pub fn define(&self, definition: &str) -> i64 {
        self.number(&format!("select wf_define({})", quote(definition)))
    }

    /// Returns the summary.
    #[track_caller]
    pub fn start(&self, key: &str) -> Value {
        self.start_with(key, serde_json::json!({}))
    }

    #[track_caller]
    pub fn start_with(&self, key: &str, data: Value) -> Value {
        self.json(&format!("select wf_start({}, {})", self.address(key), quote(&data.to_string())))
    }

    /// Returns the summary.
    #[track_caller]
    pub fn send(&self, key: &str, event: &str) -> Value {
        self.send_with(key, event, serde_json::json!({}))
    }

    #[track_caller]
    pub fn send_with(&self, key: &str, event: &str, payload: Value) -> Value {
        let (event, payload) = (quote(event), quote(&payload.to_string()));
        self.json(&format!("select wf_send_event({}, {event}, {payload})", self.address(key)))
    }

    #[track_caller]
    pub fn get(&self, key: &str) -> Value {
        self.json(&format!("select wf_get({})", self.address(key)))
    }

    #[track_caller]
    pub fn data(&self, key: &str) -> Value {
        self.get(key)["data"].take()
    }

    #[track_caller]
    pub fn status(&self, key: &str) -> String {
        self.get(key)["status"].as_str().expect("an instance with that key").into()
    }

    #[track_caller]
    pub fn states(&self, key: &str) -> Vec<String> {
        serde_json::from_value(self.get(key)["states"].take()).expect("an instance with that key")
    }

    /// These columns of `wf_history`, oldest row first.
    #[track_caller]
    pub fn history(&self, key: &str, columns: &str) -> Vec<String> {
        let address = self.address(key);
        self.rows(&format!(
            "select {columns} from wf_history where (workflow, key) = ({address}) order by entry_no"
        ))
    }

    /// These columns of a view's rows for the workflow, sorted by the first.
    #[track_caller]
    pub fn view(&self, view: &str, columns: &str) -> Vec<String> {
        self.rows(&format!(
            "select {columns} from {view} where workflow = {} order by 1",
            quote(&self.workflow)
        ))
    }

    /// When each of the workflow's timers and sends is due, as in `01-31 09:00`.
    #[track_caller]
    pub fn due_times(&self) -> Vec<String> {
        self.rows(&format!(
            "select coalesce(to_char(due_at, 'MM-DD HH24:MI'), 'never') from wf_agenda
             where workflow = {} and kind in ('timer', 'send') order by due_at",
            quote(&self.workflow)
        ))
    }

    /// Moves this connection's clock on by an interval.
    #[track_caller]
    pub fn advance(&self, interval: &str) {
        self.run(&format!(
            "select set_config('workflow_engine.fake_now',
                (current_setting('workflow_engine.fake_now')::timestamptz + interval '{interval}')::text,
                false)"
        ));
    }

    /// Returns how many entries ran.
    #[track_caller]
    pub fn run_due(&self) -> i64 {
        self.number("select wf_run_due()")
    }

    #[track_caller]
    pub fn advance_and_run_due(&self, interval: &str) -> i64 {
        self.advance(interval);
        self.run_due()
    }

    /// Polls until a state is active.
    #[track_caller]
    pub fn wait_for_state(&self, key: &str, state: &str) {
        self.wait_for(&format!("wf_in_state({}, {})", self.address(key), quote(state)));
    }

    pub(super) fn address(&self, key: &str) -> String {
        format!("{}, {}", quote(&self.workflow), quote(key))
    }
}
