//! Signing in as a database role.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use sqlx::Connection;

use super::failure::Failure;
use super::sessions::{Sessions, new_secret};
use crate::database::{Database, Target, Unusable, is_refusal, is_unfit_for_scram};

const WINDOW: Duration = Duration::from_secs(60);
const MOST_FOR_A_ROLE: usize = 5;
const MOST_FROM_AN_ADDRESS: usize = 30;
/// The server cuts a longer name, which would give one role many.
const LONGEST_NAME: usize = 63;

/// Recent attempts that have not succeeded. One counts from its start, so that many at once gain nothing.
#[derive(Default)]
struct Attempts(Mutex<VecDeque<(Instant, String, IpAddr)>>);

impl Attempts {
    fn admit(&self, role: &str, address: IpAddr, now: Instant) -> bool {
        let mut all = self.0.lock().expect("no holder panics");
        all.retain(|it| now - it.0 < WINDOW);
        let has_room = all.iter().filter(|it| it.1 == role).count() < MOST_FOR_A_ROLE
            && all.iter().filter(|it| it.2 == address).count() < MOST_FROM_AN_ADDRESS;
        all.extend(has_room.then(|| (now, role.to_owned(), address)));
        has_room
    }

    fn forgive(&self, role: &str) {
        self.0.lock().expect("no holder panics").retain(|it| it.1 != role);
    }
}

pub struct Door {
    target: Target,
    attempts: Attempts,
    pub sessions: Sessions<Database>,
}

impl Door {
    pub fn new(target: Target) -> Self {
        Self { target, attempts: Attempts::default(), sessions: Sessions::new() }
    }

    /// Returns the new session's id.
    pub async fn sign_in(&self, role: &str, password: &str, address: IpAddr) -> Result<String, Failure> {
        let wrong = || Failure::new(StatusCode::UNAUTHORIZED, "the role or the password is wrong");
        // A zero byte would end the name, and what follows it would be taken for settings.
        if role.is_empty() || role.len() > LONGEST_NAME || role.contains('\0') || password.contains('\0') {
            return Err(wrong());
        }
        if !self.attempts.admit(role, address, Instant::now()) {
            let failure = Failure::new(StatusCode::TOO_MANY_REQUESTS, "there have been too many attempts");
            return Err(failure.with_hint("Wait a minute."));
        }
        let opened = Database::open(self.target.signed_in(role, password)).await;
        let database = opened.map_err(|unusable| match &unusable {
            Unusable::Unreachable { error, .. } if is_refusal(error) => wrong(),
            Unusable::Unreachable { error, cause, .. } if is_unfit_for_scram(error) => {
                Failure::new(StatusCode::UNAUTHORIZED, cause)
            }
            // The server's address is for the operator, not for someone who has not signed in.
            Unusable::Unreachable { cause, .. } => {
                eprintln!("wfctl: {}", unusable.to_string().replace(char::is_control, " "));
                Failure::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    format!("cannot connect to the database: {cause}"),
                )
            }
            other => Failure::new(StatusCode::SERVICE_UNAVAILABLE, other.to_string()),
        })?;
        match database.target.signed_in(role, &new_secret()).connect().await {
            Err(error) if is_refusal(&error) => {}
            Err(error) => return Err(error.into()),
            Ok(connection) => {
                _ = connection.close().await;
                let failure = Failure::new(
                    StatusCode::FORBIDDEN,
                    "the server lets this role in without checking a password",
                );
                return Err(failure
                    .with_hint("Give it scram-sha-256 in pg_hba.conf, for connections from the console."));
            }
        }
        self.attempts.forgive(role);
        Ok(self.sessions.begin(database, Instant::now()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attempts_are_limited_for_each_role_and_each_address_until_a_minute_has_passed() {
        let (attempts, now) = (Attempts::default(), Instant::now());
        let from = |host| IpAddr::from([192, 0, 2, host]);

        assert_eq!((0..9).filter(|&host| attempts.admit("ada", from(host), now)).count(), 5);
        assert_eq!((0..99).filter(|role| attempts.admit(&role.to_string(), from(99), now)).count(), 30);
        assert!(attempts.admit("ada", from(99), now + WINDOW));
    }
}
