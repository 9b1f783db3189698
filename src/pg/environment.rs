//! The settings that change what SQL means. An owner's SQL runs under its own, whoever has called.

use std::cell::Cell;
use std::ffi::{CStr, CString};
use std::rc::Rc;

use pgrx::pg_sys::{self, GucAction, config_type};
use xxhash_rust::xxh64::xxh64;

use super::{Json, Jsonb, Result, Role, TimeZone, error, guc, rows, text};

const ZONE: &CStr = c"TimeZone";

const NAMES: [&CStr; 16] = [
    ZONE,
    c"DateStyle",
    c"IntervalStyle",
    c"timezone_abbreviations",
    c"extra_float_digits",
    c"bytea_output",
    c"lc_monetary",
    c"lc_numeric",
    c"lc_time",
    c"default_text_search_config",
    c"array_nulls",
    c"standard_conforming_strings",
    c"transform_null_equals",
    c"quote_all_identifiers",
    c"xmlbinary",
    c"xmloption",
];

/// Each value is spelt as the server shows it, so that equal ones compare equal.
#[derive(Clone, Default)]
pub struct Environment(Rc<[(&'static CStr, CString)]>, Rc<Cell<Option<Difference>>>);

impl PartialEq for Environment {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

/// Which values had to be changed, a bit for each, when the connection's own last had that fingerprint.
#[derive(Clone, Copy)]
struct Difference {
    fingerprint: u64,
    places: u32,
}

/// Of the present values. Looking each up by name would cost more than a short statement does.
fn fingerprint() -> u64 {
    thread_local!(static RECORDS: [*mut pg_sys::config_generic; NAMES.len()] = NAMES.map(record_of));
    // SAFETY: the server's own settings never move, and each record is read as the type that it says it has.
    let add = |hash, &record: &*mut pg_sys::config_generic| unsafe {
        let number = match (*record).vartype {
            config_type::PGC_BOOL => i32::from(*(*record.cast::<pg_sys::config_bool>()).variable),
            config_type::PGC_INT => *(*record.cast::<pg_sys::config_int>()).variable,
            config_type::PGC_ENUM => *(*record.cast::<pg_sys::config_enum>()).variable,
            config_type::PGC_STRING => {
                let text = (*(*record.cast::<pg_sys::config_string>()).variable).as_ref();
                return xxh64(text.map_or(b"", |it| CStr::from_ptr(it).to_bytes()), hash);
            }
            _ => unreachable!("none is a fraction"),
        };
        xxh64(&number.to_ne_bytes(), hash)
    };
    RECORDS.with(|records| records.iter().fold(0, add))
}

fn record_of(name: &CStr) -> *mut pg_sys::config_generic {
    // SAFETY: the list has that many records.
    unsafe {
        #[cfg(feature = "pg15")]
        let (records, count) = (pg_sys::get_guc_variables(), pg_sys::GetNumConfigOptions());
        #[cfg(not(feature = "pg15"))]
        let (records, count) = {
            let mut count = 0;
            (pg_sys::get_guc_variables(&mut count), count)
        };
        let mut records = std::slice::from_raw_parts(records, count as usize).iter().copied();
        records.find(|&record| CStr::from_ptr((*record).name) == name).expect("every server has it")
    }
}

fn word(name: &CStr) -> &str {
    name.to_str().expect("it is ASCII")
}

/// # Safety
/// The value lives only until the next setting is read or changed.
unsafe fn present<'a>(name: &CStr) -> &'a CStr {
    unsafe {
        pg_sys::GetConfigOption(name.as_ptr(), false, false).as_ref().map_or(c"", |it| CStr::from_ptr(it))
    }
}

/// The values that a new connection of the role would be given, weakest first.
fn configured(role: Role, names: &Vec<String>) -> Result<Vec<(String, String)>> {
    rows(include_str!("configured.sql"), &[&i64::from(role.number()), names], |row| (row.next(), row.next()))
}

/// For a process that has connected as one role, to serve another: takes that one's `ALTER ROLE … SET`.
pub(super) fn exchange_role_settings(connected: Role, served: Role) -> Result<()> {
    let query = "select distinct split_part(option, '=', 1) collate \"default\" from pg_db_role_setting, unnest(setconfig) option
                  where setrole::bigint in ($1, $2) and split_part(option, '=', 1) not in ('role', 'session_authorization')
                    and setdatabase in (0, (select oid from pg_database where datname = current_database()))";
    let [connected_id, served_id] = [connected, served].map(|role| i64::from(role.number()));
    let names = rows(query, &[&connected_id, &served_id], |row| row.next())?;
    for (name, value) in configured(served, &names)? {
        let (name, value) = (text::c_string(&name), text::c_string(&value));
        let origin = (pg_sys::GucContext::PGC_SUSET, pg_sys::GucSource::PGC_S_DATABASE_USER);
        // As at a login, a value that is no longer valid is passed over.
        guc::change(&name, &value, origin, GucAction::GUC_ACTION_SET, true, pg_sys::DEBUG1);
    }
    Ok(())
}

impl Environment {
    /// What is configured for the role in this database, whatever this connection has set.
    pub fn configured_for(role: Role, zone: Option<&str>) -> Result<Self> {
        let names: Vec<_> = NAMES.iter().map(|name| word(name).to_owned()).collect();
        let mut layers = configured(role, &names)?;
        layers.extend(zone.map(|zone| (word(ZONE).to_owned(), zone.to_owned())));
        // They are applied in turn, since a `DateStyle` of "DMY" keeps half of the one before.
        // SAFETY: the level is closed here, or by the rollback.
        unsafe {
            let level = pg_sys::NewGUCNestLevel();
            for (name, value) in &layers {
                // As at the start of a connection, a value that is no longer valid is passed over.
                guc::offer(&text::c_string(name), &text::c_string(value), true);
            }
            let values = NAMES.iter().map(|&name| (name, present(name).to_owned())).collect();
            pg_sys::AtEOXact_GUC(false, level);
            Ok(Self(values, Rc::default()))
        }
    }

    /// A value that this server does not know, such as another system's locale, is left out.
    pub fn from_json(stored: &Jsonb) -> Self {
        let is_usable = |(name, value): &(&CStr, CString)| {
            // SAFETY: it is compared at once.
            let is_present = unsafe { present(name) } == value.as_c_str();
            is_present || guc::offer(name, value, false) || *name == ZONE
        };
        let values =
            NAMES.iter().filter_map(|&name| Some((name, text::c_string(&stored.get_text(word(name))?))));
        Self(values.filter(is_usable).collect(), Rc::default())
    }

    pub fn to_json(&self) -> Jsonb {
        let members =
            self.0.iter().map(|(name, value)| (word(name), text::from_server(value.as_bytes()).into()));
        Json::Object(members.collect()).build()
    }

    /// UTC if it has none.
    pub fn zone_name(&self) -> String {
        let zone = self.0.iter().find(|(name, _)| *name == ZONE);
        zone.map_or_else(|| "UTC".to_owned(), |(_, zone)| text::from_server(zone.as_bytes()))
    }

    pub fn zone(&self) -> Result<TimeZone> {
        let name = &self.zone_name();
        TimeZone::named(name).ok_or_else(|| error!(NOT_FOUND, "time zone \"{name}\" does not exist"))
    }

    /// Runs `body` under these settings, as the present role.
    pub fn around<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: the level is closed here, or by the rollback.
        let level = unsafe { pg_sys::NewGUCNestLevel() };
        self.enter(GucAction::GUC_ACTION_SAVE);
        let value = body()?;
        unsafe { pg_sys::AtEOXact_GUC(true, level) };
        Ok(value)
    }

    /// Changes only those that differ.
    pub(super) fn enter(&self, action: GucAction::Type) {
        let (fingerprint, values) = (fingerprint(), || self.0.iter().enumerate());
        let known = self.1.get().filter(|known| known.fingerprint == fingerprint);
        let places = known.map(|known| known.places).unwrap_or_else(|| {
            // SAFETY: it is compared at once.
            let others = values().filter(|(_, (name, value))| unsafe { present(name) } != value.as_c_str());
            others.map(|(place, _)| 1 << place).sum()
        });
        self.1.set(Some(Difference { fingerprint, places }));
        for (_, (name, value)) in values().filter(|(place, _)| places & 1 << place != 0) {
            guc::set(name, value, action);
        }
    }
}
