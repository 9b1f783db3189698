//! Runs a definition that has no SQL, on a clock of its own.

use std::collections::VecDeque;
use std::rc::Rc;

use crate::definition::tests::valid;
use crate::definition::{Definition, Due, Effect, Guard, import};
use crate::statechart::{
    BlockId, Configuration, Fault, GuardId, Guards, Host, Interpreter, Site, StateId, done_event,
};

struct Pending {
    due: f64,
    event: String,
    id: Option<String>,
    owner: Option<StateId>,
}

struct World {
    definition: Rc<Definition>,
    now: f64,
    queue: VecDeque<Rc<str>>,
    agenda: Vec<Pending>,
    called: Vec<String>,
}

pub struct Instance {
    world: World,
    configuration: Configuration,
    pub finished: bool,
}

impl Instance {
    pub fn import(source: &str) -> Self {
        Self::start(&import(source, None).unwrap().yaml)
    }

    pub fn start(source: &str) -> Self {
        let (queue, agenda, called) = Default::default();
        let mut world = World { definition: Rc::new(valid(source)), now: 0.0, queue, agenda, called };
        let (definition, mut configuration) = (world.definition.clone(), Configuration::default());
        let mut interpreter = Interpreter::new(&definition.chart, &mut configuration, &mut world);
        interpreter.start().unwrap();
        Self { finished: interpreter.finished(), world, configuration }
    }

    /// Returns the named actions that ran.
    pub fn send(&mut self, event: &str) -> Vec<String> {
        self.world.called.clear();
        if !self.finished {
            let definition = self.world.definition.clone();
            let mut interpreter =
                Interpreter::new(&definition.chart, &mut self.configuration, &mut self.world);
            interpreter.send(event).unwrap();
            self.finished = interpreter.finished();
        }
        self.world.called.clone()
    }

    pub fn wait(&mut self, milliseconds: f64) {
        let end = self.world.now + milliseconds;
        loop {
            self.world.agenda.sort_by(|first, second| first.due.total_cmp(&second.due));
            if self.world.agenda.first().is_none_or(|next| next.due > end) {
                break;
            }
            let next = self.world.agenda.remove(0);
            self.world.now = next.due;
            self.send(&next.event);
        }
        self.world.now = end;
    }

    /// Sorted.
    pub fn states(&self) -> Vec<&str> {
        let chart = &self.world.definition.chart;
        let mut names: Vec<_> = self.configuration.leaves(chart).map(|id| &*chart[id].name).collect();
        names.sort_unstable();
        names
    }
}

impl World {
    fn schedule(&mut self, due: Option<Due>, event: &str, id: Option<String>, owner: Option<StateId>) {
        let delay = match due {
            None => 0.0,
            Some(Due::After(interval)) => {
                let (count, unit) = self.definition.code.length_text(interval).split_once(' ').unwrap();
                let units =
                    [("milli", 1.0), ("second", 1e3), ("minute", 6e4), ("hour", 3.6e6), ("day", 8.64e7)];
                count.parse::<f64>().unwrap()
                    * units.iter().find(|(name, _)| unit.starts_with(name)).unwrap().1
            }
            Some(_) => return,
        };
        self.agenda.push(Pending { due: self.now + delay, event: event.to_owned(), id, owner });
    }

    fn verdict(&self, guard: GuardId, at: &Configuration) -> bool {
        match &self.definition.code.guards[guard.0].body {
            Guard::Always(verdict) => *verdict,
            Guard::In(state) => at.contains(*state),
            Guard::Not(inner) => !self.verdict(*inner, at),
            Guard::Any(inner) => inner.iter().any(|&it| self.verdict(it, at)),
            Guard::All(inner) => inner.iter().all(|&it| self.verdict(it, at)),
            Guard::Sql(_) | Guard::Code(_) => panic!("an import has no SQL"),
        }
    }

    fn execute(&mut self, block: BlockId, at: &Configuration) {
        let definition = self.definition.clone();
        let block = &definition.code.blocks[block.0];
        self.called.extend(block.name.clone());
        for action in &block.body {
            match &action.effect {
                Effect::Call(inner) => self.execute(*inner, at),
                Effect::Raise { event, .. } => self.queue.push_back(event.clone()),
                Effect::Send(send) => {
                    self.schedule(send.when.map(|it| it.due), &send.event, send.id.clone(), None)
                }
                Effect::Cancel(id) => self.agenda.retain(|pending| pending.id.as_ref() != Some(id)),
                Effect::If { guard, then, otherwise } => {
                    let branch = if self.verdict(*guard, at) { then } else { otherwise };
                    branch.iter().for_each(|&inner| self.execute(inner, at));
                }
                other => panic!("an import has no \"{}\"", other.keyword()),
            }
        }
    }
}

impl Guards for World {
    type Error = Fault;

    fn holds(&mut self, guard: GuardId, _: Site, at: &Configuration) -> Result<bool, Fault> {
        Ok(self.verdict(guard, at))
    }

    fn fault(&self, fault: Fault) -> Fault {
        fault
    }
}

impl Host for World {
    fn run(&mut self, actions: BlockId, _: Site, at: &Configuration) -> Result<(), Fault> {
        self.execute(actions, at);
        Ok(())
    }

    fn entered(&mut self, state: StateId, _: &Configuration) -> Result<(), Fault> {
        for timer in &self.definition.clone().extras(state).timers {
            self.schedule(Some(timer.when.due), &timer.event, None, Some(state));
        }
        Ok(())
    }

    fn exited(&mut self, state: StateId) -> Result<(), Fault> {
        self.agenda.retain(|pending| pending.owner != Some(state));
        Ok(())
    }

    fn raise_done(&mut self, state: StateId, _: Option<StateId>, _: &Configuration) -> Result<(), Fault> {
        self.queue.push_back(done_event(&self.definition.chart[state].name).into());
        Ok(())
    }

    fn next_internal_event(&mut self) -> Result<Option<Rc<str>>, Fault> {
        Ok(self.queue.pop_front())
    }
}
