//! What each kind of action does.

use workflow_core::definition::{Effect, Recipient, Send, SetAside};
use workflow_core::statechart::{BlockId, Configuration};

use super::run::Run;
use crate::catalog::{Object, check_key, check_object, check_size};
use crate::clock::now;
use crate::pg::{
    Code, Error, Jsonb, Result, Table, Word, check_for_interrupts, check_stack_depth, in_scratch_memory,
    object,
};
use crate::store::{self, Entry, EntryKind, Instance, ObjectKind, Privilege};

/// Named actions can name each other many times over.
const MOST_ACTIONS: usize = 1_000_000;

#[derive(Clone, Copy)]
pub enum Field {
    Data,
    Private,
}

pub fn assign(instance: &mut Instance, field: Field, patch: &Jsonb) -> Result<()> {
    if patch.is_empty_object() {
        return Ok(());
    }
    let (name, value) = match field {
        Field::Data => ("data", &mut instance.data),
        Field::Private => ("private", instance.private.get_or_insert_with(Jsonb::empty_object)),
    };
    *value = value.merged(patch);
    check_size(name, value)
}

impl Run<'_> {
    pub fn perform(&mut self, actions: BlockId, at: &Configuration) -> Result<()> {
        check_stack_depth();
        let block = &self.workflow.code.blocks[actions.0];
        for action in &block.body {
            check_for_interrupts();
            self.actions_run += 1;
            let outcome = match self.actions_run {
                ..=MOST_ACTIONS => in_scratch_memory(|| self.apply(&action.effect, at)),
                _ => Err(Error::new(Code::LIMIT, format!("a step has run more than {MOST_ACTIONS} actions"))),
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

    fn apply(&mut self, effect: &Effect, at: &Configuration) -> Result<()> {
        let scope = self.scope(at);
        match effect {
            Effect::Call(actions) => self.perform(*actions, at),
            Effect::Sql { statement, into: None } => scope.sql(*statement)?.execute(),
            Effect::Sql { statement, into: Some(field) } => {
                let value = scope.sql(*statement)?.json()?;
                self.assign(Field::Data, &object! {field.as_str() => value}.build())
            }
            Effect::Set(fields) => self.assign(Field::Data, &scope.value(fields)?),
            Effect::SetPrivate(fields) => self.assign(Field::Private, &scope.value(fields)?),
            Effect::Merge(patch) => {
                let patch = scope.value(patch)?;
                check_object("the value to merge", &patch)?;
                self.assign(Field::Data, &patch)
            }
            Effect::Raise { event, payload } => {
                let payload = scope.optional(payload.as_ref())?.unwrap_or_else(Jsonb::empty_object);
                check_size("payload", &payload)?;
                self.raise(event.clone(), payload)
            }
            Effect::Send(send) => self.send(send, at),
            Effect::Cancel(id) => {
                Entry::sent_with_id(self.instance.id, id).iter().for_each(|entry| _ = entry.withdraw());
                Ok(())
            }
            Effect::If { guard, then, otherwise } => {
                let branch = if scope.holds(*guard)? { then } else { otherwise };
                branch.map_or(Ok(()), |actions| self.perform(actions, at))
            }
            Effect::Spawn(spawn) => self.spawn(spawn, at).map(drop),
            Effect::SetAside(keys) => self.set_aside(keys, at),
        }
    }

    fn assign(&mut self, field: Field, patch: &Jsonb) -> Result<()> {
        if let Some(patches) = &mut self.patches {
            patches[field as usize] = patches[field as usize].merged(patch);
        }
        assign(self.instance, field, patch)
    }

    fn send(&mut self, send: &Send, at: &Configuration) -> Result<()> {
        let scope = self.scope(at);
        let due = send.due.map_or(Ok(Some(now())), |due| scope.arming(due).map(|it| Some(it?.due)))?;
        let Some(due) = due else { return Ok(()) };
        let entry = match &send.to {
            Recipient::Itself => Entry::for_instance(EntryKind::Send, self.instance),
            Recipient::Parent => {
                let orphan = || Error::new(Code::NOT_FOUND, "the instance has no parent to send to");
                let parent_id = self.instance.parent_id.ok_or_else(orphan)?;
                // One that has been deleted is past hearing.
                let Some(parent) = Instance::addressee(|| Instance::by_id(parent_id)) else {
                    return Ok(());
                };
                Entry::for_instance(EntryKind::Send, &parent)
            }
            Recipient::Other { workflow, key } => {
                let target = Object::named(
                    ObjectKind::Workflow,
                    workflow.as_ref().unwrap_or(&self.workflow.object.name),
                )?;
                target.require(self.workflow.owner(), Privilege::Send)?;
                let key = scope
                    .text(Some(key))?
                    .ok_or_else(|| Error::new(Code::NULL_ARGUMENT, "key must not be null"))?;
                check_key("key", &key)?;
                Entry::for_key(
                    EntryKind::Send,
                    target.id,
                    &key,
                    Instance::addressee(|| Instance::newest(target.id, &key)).as_deref(),
                )
            }
        };
        let payload = scope.optional(send.payload.as_ref())?;
        payload.iter().try_for_each(|payload| check_size("payload", payload))?;
        let entry = Entry {
            event: Some(send.event.clone()),
            payload,
            unhandled: Some(send.unhandled.word().to_owned()),
            caller: Some(self.workflow.owner().name()),
            actor: self.cause.actor.clone(),
            sender_id: Some(self.instance.id),
            send_id: send.id.clone(),
            ..entry.due(due).armed(now())
        };
        entry.add_unless_dropped();
        Ok(())
    }

    fn set_aside(&mut self, keys: &SetAside, at: &Configuration) -> Result<()> {
        let scope = self.scope(at);
        let input = scope.value(&keys.input)?;
        let attributes = scope.optional(keys.attributes.as_ref())?.unwrap_or_else(Jsonb::empty_object);
        check_size("input", &input)?;
        check_size("attributes", &attributes)?;
        let row = store::SetAside::new(self.instance, input, attributes);
        let row = store::SetAside { reprocess_with: keys.reprocess_with.clone(), ..row };
        row.insert();
        Ok(())
    }
}
