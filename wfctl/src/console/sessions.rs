//! Who is signed in. Sessions are kept in memory only.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const LONGEST_IDLE: Duration = Duration::from_secs(60 * 60);
const LONGEST_LIFE: Duration = Duration::from_secs(12 * 60 * 60);

pub fn new_secret() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

struct Session<T> {
    value: Arc<T>,
    began: Instant,
    used: Instant,
}

pub struct Sessions<T>(Mutex<HashMap<String, Session<T>>>);

impl<T> Sessions<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    fn with_live<R>(&self, now: Instant, body: impl FnOnce(&mut HashMap<String, Session<T>>) -> R) -> R {
        let mut sessions = self.0.lock().expect("no holder panics");
        sessions.retain(|_, it| now - it.used < LONGEST_IDLE && now - it.began < LONGEST_LIFE);
        body(&mut sessions)
    }

    pub fn begin(&self, value: T, now: Instant) -> String {
        let (id, session) = (new_secret(), Session { value: Arc::new(value), began: now, used: now });
        self.with_live(now, |sessions| sessions.insert(id.clone(), session));
        id
    }

    pub fn find(&self, id: &str, now: Instant) -> Option<Arc<T>> {
        self.with_live(now, |sessions| {
            let session = sessions.get_mut(id)?;
            session.used = now;
            Some(session.value.clone())
        })
    }

    pub fn end(&self, id: &str) {
        self.with_live(Instant::now(), |sessions| sessions.remove(id));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_ends_after_an_idle_hour_or_twelve_busy_ones() {
        let (sessions, start) = (Sessions::new(), Instant::now());
        let (idle, busy) = (sessions.begin((), start), sessions.begin((), start));
        let is_live =
            |id, minutes: u64| sessions.find(id, start + Duration::from_secs(60 * minutes)).is_some();

        assert!(is_live(&busy, 30) && !is_live(&idle, 60));
        assert!((60..720).step_by(30).all(|minutes| is_live(&busy, minutes)));
        assert!(!is_live(&busy, 720));
    }
}
