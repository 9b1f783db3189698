//! The server's warnings, which sqlx gives only to a logger.

use std::cell::RefCell;

use log::{LevelFilter, Log, Metadata, Record};

tokio::task_local!(static NOTICES: RefCell<Vec<String>>);

struct Collector;

impl Log for Collector {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target() == "sqlx::postgres::notice"
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            _ = NOTICES.try_with(|all| all.borrow_mut().push(record.args().to_string()));
        }
    }

    fn flush(&self) {}
}

pub async fn with_warnings<T>(query: impl Future<Output = T>) -> (T, Vec<String>) {
    _ = log::set_logger(&Collector).map(|()| log::set_max_level(LevelFilter::Warn));
    NOTICES.scope(RefCell::default(), async { (query.await, NOTICES.with(RefCell::take)) }).await
}
