//! Five-field cron patterns. `croner` parses them and matches fields; it knows nothing of zones here.

use chrono::{Datelike, NaiveDate};
use croner::parser::CronParser;
use croner::{CronError, CronPattern, Weekday};

use super::{HOUR, MINUTE, Times};

#[derive(Clone, Debug)]
pub(super) struct Cron {
    pattern: CronPattern,
    pub times: Vec<Times>,
}

impl Cron {
    /// The error says what is wrong, in the style of a message.
    pub fn parse(text: &str) -> Result<Self, String> {
        let fields: Vec<_> = text.split_whitespace().collect();
        let is_nickname = matches!(fields[..], [only] if only.starts_with('@'));
        if !is_nickname && fields.len() != 5 {
            return Err(format!("expected 5 fields, but found {}", fields.len()));
        }
        // Sloppy ranges are the widely used `5/15`.
        let parser = CronParser::builder().sloppy_ranges(true);
        // As in Vixie cron, either day field is enough only if neither begins with a star.
        let needs_both = !is_nickname && (fields[2].starts_with('*') || fields[4].starts_with('*'));
        let parsed = parser.dom_and_dow(needs_both).build().parse(text);
        let pattern = parsed
            .map_err(|error| if is_nickname { "unrecognized nickname".into() } else { reason(error) })?
            .pattern;

        let hours: Vec<_> = (0..24).filter(|&hour| pattern.hour_match(hour) == Ok(true)).collect();
        let minutes: Vec<_> = (0..60).filter(|&minute| pattern.minute_match(minute) == Ok(true)).collect();
        // `30 2,3` lists two fixed times, though they are an hour apart; `30 2-5` repeats.
        let repeats = hours.len() == 24 || fields.iter().take(2).any(|field| field.contains(['*', '-', '/']));
        let times = hours.iter().flat_map(|&hour| {
            let has_neighbour = minutes.len() > 1 || hours.iter().any(|other| other.abs_diff(hour) == 1);
            let kind = if repeats && has_neighbour { Times::Whenever } else { Times::At };
            minutes.iter().map(move |&minute| kind(i64::from(hour) * HOUR + i64::from(minute) * MINUTE))
        });
        Ok(Self { times: times.collect(), pattern })
    }

    pub fn matches(&self, day: NaiveDate) -> bool {
        use Weekday::{Friday, Monday, Saturday, Sunday, Thursday, Tuesday, Wednesday};
        let weekday = || {
            [Monday, Tuesday, Wednesday, Thursday, Friday, Saturday, Sunday]
                [day.weekday().num_days_from_monday() as usize]
        };
        self.pattern.month_match(day.month()) == Ok(true)
            && self.pattern.day_match(day.year(), day.month(), day.day(), weekday()) == Ok(true)
    }
}

fn reason(error: CronError) -> String {
    let sentence = match error {
        CronError::IllegalCharacters(_) => return "unrecognized name or character".to_owned(),
        CronError::InvalidPattern(sentence) | CronError::ComponentError(sentence) => sentence,
        other => other.to_string(),
    };
    let mut letters = sentence.trim_end_matches('.').chars();
    letters.next().map(|first| first.to_ascii_lowercase()).into_iter().chain(letters).collect()
}
