//! What each kind of action does.

use workflow_core::definition::{self, Effect, Recipient};
use workflow_core::statechart::{BlockId, Configuration, StateId};

use super::{Arming, Step, TermKey, add_alias};
use crate::catalog::{check_key, check_object, check_size, workflow_to_change};
use crate::clock::now;
use crate::pg::{
    Jsonb, Result, Table, check_for_interrupts, check_stack_depth, error, in_scratch_memory, object,
};
use crate::store::{Entry, Instance, Privilege, Purpose, SetAside};

/// Named actions can name each other many times over.
const MOST_ACTIONS: usize = 1_000_000;

#[derive(Clone, Copy)]
pub enum Field {
    Data,
    Private,
}

pub fn merge_into(instance: &mut Instance, field: Field, patch: &Jsonb) -> Result<()> {
    if patch.is_empty_object() {
        return Ok(());
    }
    let (name, value) = match field {
        Field::Data => ("data", &mut instance.data),
        Field::Private => ("private", instance.private.get_or_insert_default()),
    };
    *value = value.merged(patch);
    check_size(name, value)
}

impl Step<'_> {
    pub fn run_in(&mut self, state: StateId, role: &str, actions: BlockId, at: &Configuration) -> Result<()> {
        self.perform(actions, (state, at)).map_err(|error| {
            let culprit = self.culprit.take().unwrap_or_default();
            self.locate(error, state, &format!("{role} {culprit}"))
        })
    }

    fn perform(&mut self, actions: BlockId, place: (StateId, &Configuration)) -> Result<()> {
        check_stack_depth();
        let block = &self.workflow.code.blocks[actions.0];
        for action in &block.body {
            check_for_interrupts();
            self.actions_run += 1;
            let outcome = match self.actions_run {
                ..=MOST_ACTIONS => in_scratch_memory(|| self.apply(&action.effect, place)),
                _ => Err(error!(LIMIT, "a step has run more than {MOST_ACTIONS} actions")),
            };
            if let Err(error) = outcome {
                let culprit = self.culprit.take();
                let culprit = culprit
                    .unwrap_or_else(|| format!("action {} at line {}", action.effect.keyword(), action.line));
                self.culprit =
                    Some(block.name.iter().fold(culprit, |inner, name| format!("{inner} in \"{name}\"")));
                return Err(error);
            }
        }
        Ok(())
    }

    fn apply(&mut self, effect: &Effect, (state, at): (StateId, &Configuration)) -> Result<()> {
        let evaluator = self.evaluator(at);
        match effect {
            Effect::Call(actions) => self.perform(*actions, (state, at)),
            Effect::Sql { statement, into: None } => evaluator.sql(*statement)?.execute(),
            Effect::Sql { statement, into: Some(field) } => {
                let value = evaluator.sql(*statement)?.json()?;
                self.assign(Field::Data, &object! {field.as_str() => value}.build())
            }
            Effect::Set(fields) => self.assign(Field::Data, &evaluator.value(fields)?),
            Effect::SetPrivate(fields) => self.assign(Field::Private, &evaluator.value(fields)?),
            Effect::Merge(patch) => {
                let patch = evaluator.value(patch)?;
                check_object("the value to merge", &patch)?;
                self.assign(Field::Data, &patch)
            }
            Effect::Raise { event, payload } => {
                let payload = evaluator.optional(payload.as_ref())?.unwrap_or_default();
                check_size("payload", &payload)?;
                self.raise(event.clone(), payload)
            }
            Effect::Send(send) => self.send(send, at),
            Effect::Cancel(id) => {
                Entry::sent_with_id(self.instance.id, id)
                    .iter()
                    .for_each(|entry| _ = self.cx.withdraw(entry));
                Ok(())
            }
            Effect::If { guard, then, otherwise } => {
                let branch = if evaluator.holds(*guard)? { then } else { otherwise };
                branch.map_or(Ok(()), |actions| self.perform(actions, (state, at)))
            }
            Effect::Spawn(spawn) => (self.cx.hooks.spawn)(self, spawn, at),
            Effect::SetAside(keys) => self.set_aside(keys, at),
            Effect::Task(keys) => (self.cx.hooks.open_task)(self, keys, state, at),
            Effect::Alias(key) => self.alias(&evaluator.value(key)?),
        }
    }

    fn assign(&mut self, field: Field, patch: &Jsonb) -> Result<()> {
        if let Some(patches) = &mut self.patches {
            patches[field as usize] = patches[field as usize].merged(patch);
        }
        self.has_new_data = true;
        merge_into(self.instance, field, patch)
    }

    fn alias(&mut self, key: &Jsonb) -> Result<()> {
        let Some(text) = key.as_text() else { return Ok(()) };
        if !["string", "number"].contains(&key.type_name()) {
            return Err(error!(INVALID, "an alias must be text or a number, not a JSON {}", key.type_name()));
        }
        if text.is_empty() {
            return Err(
                error!(INVALID, "an alias cannot be empty").with_hint("NULL makes none, so use nullif().")
            );
        }
        check_key("alias", &text)?;
        match self.patches {
            Some(_) => self.aliases.push(text),
            None => add_alias(self.instance, &text)?,
        }
        Ok(())
    }

    fn send(&mut self, send: &definition::Send, at: &Configuration) -> Result<()> {
        let evaluator = self.evaluator(at);
        let arming = send.when.map_or(Ok(Some(Arming::at(now()))), |when| evaluator.arming(when))?;
        let Some(arming) = arming else { return Ok(()) };
        let hold_for =
            send.hold_for.map(|length| evaluator.span(TermKey::HoldFor, length)).transpose()?.flatten();
        let hold_until = hold_for.map(|span| self.workflow.after(arming.due.max(now()), span)).transpose()?;
        let entry = match &send.to {
            Recipient::Itself => Entry::for_instance(Purpose::Send, self.instance),
            Recipient::Parent => {
                let orphan = || error!(NOT_FOUND, "the instance has no parent to send to");
                let parent_id = self.instance.parent_id.ok_or_else(orphan)?;
                // One that has been deleted is past hearing.
                let Some(parent) = Instance::addressee(|| Instance::by_id(parent_id)) else {
                    return Ok(());
                };
                Entry::for_instance(Purpose::Send, &parent)
            }
            Recipient::Other { workflow, key } => {
                let target = workflow_to_change(workflow.as_ref().unwrap_or(&self.workflow.object.name))?;
                target.require(self.workflow.owner(), Privilege::Send)?;
                let key = evaluator
                    .text(Some(key))?
                    .ok_or_else(|| error!(NULL_ARGUMENT, "key must not be null"))?;
                check_key("key", &key)?;
                Entry::for_key(
                    Purpose::Send,
                    target.id,
                    &key,
                    Instance::addressee(|| Instance::newest(target.id, &key)).as_deref(),
                )
            }
        };
        let payload = evaluator.optional(send.payload.as_ref())?;
        payload.iter().try_for_each(|payload| check_size("payload", payload))?;
        let entry = Entry {
            event: Some(send.event.clone()),
            payload,
            unhandled: Some(send.unhandled),
            caller: Some(self.workflow.owner().name()),
            actor: self.cause.actor.clone(),
            sender_id: Some(self.instance.id),
            send_id: send.id.clone(),
            hold_until,
            ..arming.onto(entry).armed(now())
        };
        entry.add();
        Ok(())
    }

    fn set_aside(&mut self, keys: &definition::SetAside, at: &Configuration) -> Result<()> {
        let evaluator = self.evaluator(at);
        let input = evaluator.value(&keys.input)?;
        let attributes = evaluator.optional(keys.attributes.as_ref())?.unwrap_or_default();
        check_size("input", &input)?;
        check_size("attributes", &attributes)?;
        let row = SetAside::new(self.instance, input, attributes);
        let row = SetAside { reprocess_with: keys.reprocess_with.clone(), ..row };
        row.insert();
        Ok(())
    }
}
