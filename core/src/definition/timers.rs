//! `after`, and the keys that say when something is due.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::expressions::{LeadingZero, to_json};
use super::field::{Field, Keys};
use super::reader::{Read, Reader};
use super::transitions::{self, Placed, own_event};
use super::{Due, SqlRole, Timer, When};
use crate::statechart::{EventPattern, StateId, Transition};

impl Reader {
    /// A timer with the keys of a transition sends an event of its own, and adds the transition on it.
    pub(super) fn timers(
        &mut self,
        id: StateId,
        field: Option<&Field>,
        lowered: &mut Vec<Placed>,
    ) -> Vec<Timer> {
        let Some(field) = field else { return Vec::new() };
        let (mut number, mut ids) = (0, HashSet::new());
        self.each(field, |reader, item| {
            number += 1;
            let keys = reader.keys(
                item,
                "a timer",
                &[&["id", "delay", "every", "at", "follow", "from", "calendar", "event"], transitions::KEYS]
                    .concat(),
            )?;
            let transition = reader.transition_from_keys(&keys);
            let when = reader
                .when(&keys, item)?
                .ok_or_else(|| item.error("timer has no \"delay\", \"every\" or \"at\""))?;
            let inline =
                ["target", "guard", "actions", "internal"].iter().find(|key| keys.get(key).is_some());
            let event = match (keys.get("event"), inline) {
                (Some(event), None) => own_event(event)?.to_owned(),
                (None, Some(_)) => {
                    let state = &reader.chart[id].name;
                    let event =
                        format!("wf.after.{number}{}{state}", if state.is_empty() { "" } else { "." });
                    let events = vec![EventPattern::Exact(event.clone())];
                    lowered.push((Transition { events, ..transition }, item.place.clone()));
                    event
                }
                (Some(_), Some(key)) => {
                    let fault = item.error(format!("timer cannot have both \"event\" and \"{key}\""));
                    return Err(fault.hint("Handle the event under \"on\", or leave \"event\" out."));
                }
                (None, None) => return Err(item.error("timer has no \"event\", \"target\" or \"actions\"")),
            };
            let id = reader.optional_name(keys.get("id"), "a timer's id");
            if let Some(id) = id.as_ref().filter(|&id| !ids.insert(id.clone())) {
                return Err(item.error(format!("another timer of this state has the id \"{id}\"")));
            }
            Ok(Timer { id, when, event, fingerprint: fingerprint(&keys) })
        })
    }

    pub(super) fn when(&mut self, keys: &Keys, owner: &Field) -> Read<Option<When>> {
        let (due, follows) = (self.due(keys, owner)?, self.flag(keys.get("follow")));
        let calendar = self.calendar_for(due.unwrap_or(Due::Never), keys, owner)?;
        let Some(due) = due else { return Ok(None) };
        match due {
            Due::At(id) if follows => self.code.sql[id.0].role = SqlRole::Following,
            Due::After(_) | Due::Every(_) if follows => {
                let fault = owner.error("\"follow\" belongs to a timer with \"at\"");
                return Err(fault.hint(
                    "Write a delay that follows the data as in at: wf.now + (wf.data->>'delay')::interval.",
                ));
            }
            _ => {}
        }
        let from = match (keys.get("from"), due) {
            (Some(from), Due::Every(_)) => self.timestamp(from)?,
            (Some(from), _) => return Err(from.error("\"from\" belongs to a timer with \"every\"")),
            (None, _) => None,
        };
        Ok(Some(When { due, from, follows: follows && matches!(due, Due::At(_)), calendar }))
    }

    fn due(&mut self, keys: &Keys, owner: &Field) -> Read<Option<Due>> {
        Ok(Some(match (keys.get("delay"), keys.get("every"), keys.even_if_null("at")) {
            (None, None, None) => return Ok(None),
            (Some(delay), None, None) => Due::After(self.any_length(delay, true, true)?),
            (None, Some(period), None) => Due::Every(self.any_length(period, false, true)?),
            (None, None, Some(at)) => self.timestamp(at)?.map_or(Due::Never, Due::At),
            _ => return Err(owner.error("only one of \"delay\", \"every\" and \"at\" can be given")),
        }))
    }
}

fn fingerprint(keys: &Keys) -> u64 {
    let mut hasher = DefaultHasher::new();
    for field in ["guard", "actions"].iter().flat_map(|key| keys.get(key)).flat_map(Field::items) {
        let json = to_json(&field, LeadingZero::IsText).unwrap_or_default().to_string();
        json.replace("\\n", "").split_whitespace().collect::<String>().hash(&mut hasher);
    }
    hasher.finish()
}
