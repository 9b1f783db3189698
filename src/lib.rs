//! Statechart workflows that run inside PostgreSQL. docs/architecture.md describes the layers.

mod api;
mod catalog;
mod clock;
mod dispatch;
mod pg;
mod pool;
mod settings;
mod step;
mod store;
mod work;
mod worker;

pgrx::pg_module_magic!();

// For `cargo pgrx install` and `cargo pgrx package`. The scripts put the same files together themselves.
pgrx::extension_sql_file!("../sql/install/10-tables.sql", name = "tables", bootstrap);
pgrx::extension_sql_file!("../sql/install/20-functions.sql", name = "functions");
pgrx::extension_sql_file!("../sql/install/30-views.sql", name = "views", requires = ["functions"]);
pgrx::extension_sql_file!("../sql/install/40-view-comments.sql", name = "comments", requires = ["views"]);
pgrx::extension_sql_file!("../sql/install/50-built-in-flows.sql", name = "flows", finalize);

#[pgrx::pg_guard]
pub extern "C-unwind" fn _PG_init() {
    pg::initialize();
    settings::define();
    if pg::is_preloaded() {
        pool::reserve_shared_memory();
        store::callers::reserve_shared_memory();
        pg::Bell::reserve();
        worker::register_launcher();
    }
}
