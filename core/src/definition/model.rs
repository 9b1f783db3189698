//! What a definition means once its sugar is lowered.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::scheduling::ZoneName;
use super::yaml::Lines;
use super::{Param, Place, Problems, Retry, Spawn, Task, Undo, Work};
use crate::calendar::BusinessLength;
use crate::statechart::{BlockId, Chart, GuardId, StateId};

#[derive(Debug)]
pub struct Definition {
    pub name: String,
    pub time_zone: Option<ZoneName>,
    pub chart: Chart,
    /// By state number.
    pub extras: Vec<Extras>,
    pub has_following_timers: bool,
    /// Those that something spawns into.
    pub loops: BTreeSet<String>,
    pub data: Option<ConstantId>,
    pub private: Option<ConstantId>,
    pub(super) written_private: super::params::Written,
    pub on_step: Option<BlockId>,
    pub retry: Option<Retry>,
    pub capabilities: Capabilities,
    pub priority: i32,
    pub params: Vec<Param>,
    pub problems: Problems,
    pub retention: Option<IntervalId>,
    pub keep_history: Option<i32>,
    pub notify: bool,
    pub code: Code,
}

impl Definition {
    pub fn extras(&self, state: StateId) -> &Extras {
        &self.extras[state.0]
    }
}

/// The tables that the ids in a definition point into.
#[derive(Debug, Default)]
pub struct Code {
    pub guards: Vec<Named<Guard>>,
    pub blocks: Vec<Named<Vec<Action>>>,
    pub sql: Vec<SqlFragment>,
    pub intervals: Vec<IntervalText>,
    pub constants: Vec<Constant>,
    /// Every workflow that the text names, which only the catalog can look for.
    pub named_workflows: Vec<(String, Place)>,
    pub named_limits: Vec<(String, Place)>,
    pub calendars: Vec<(String, Place)>,
}

impl Code {
    /// For comparing versions.
    pub fn bare_sql(&self, id: SqlId) -> String {
        super::bare_sql(&self.sql[id.0].text)
    }

    /// As it is written.
    pub fn length_text(&self, length: Length) -> &str {
        match length {
            Term::Fixed(id) => &self.intervals[id.0].text,
            Term::Computed(id) => &self.sql[id.0].text,
        }
    }
}

#[derive(Debug)]
pub struct Named<T> {
    /// Set for the entries of the top level's `guards` and `actions`.
    pub name: Option<String>,
    pub place: Place,
    pub body: T,
}

#[derive(Clone, Copy, Debug)]
pub struct SqlId(pub usize);

#[derive(Clone, Copy, Debug)]
pub struct IntervalId(pub usize);

#[derive(Clone, Copy, Debug)]
pub struct CalendarId(pub usize);

/// A value that is written out, or given as `{sql: …}`.
#[derive(Clone, Copy, Debug)]
pub enum Term<T> {
    Fixed(T),
    Computed(SqlId),
}

impl<T> Term<T> {
    pub fn sql(self) -> Option<SqlId> {
        if let Self::Computed(sql) = self { Some(sql) } else { None }
    }
}

pub type Length = Term<IntervalId>;

#[derive(Clone, Copy, Debug)]
pub struct ConstantId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SqlRole {
    Condition,
    Value,
    /// Of a `Term`.
    Number,
    Length,
    Timestamp,
    /// A timestamp that is computed again in later steps.
    Following,
    Statement,
    /// A statement whose first row is kept.
    Query,
    /// A query whose every row is used.
    Rows,
}

#[derive(Debug)]
pub struct SqlFragment {
    pub text: String,
    pub role: SqlRole,
    pub place: Place,
    pub(super) lines: Lines,
}

impl SqlFragment {
    /// The definition's line that holds the fragment's character number `offset`.
    pub fn line_at(&self, offset: usize) -> usize {
        self.place.line + self.lines.breaks_before(&self.text, offset)
    }
}

#[derive(Debug)]
pub struct IntervalText {
    pub text: String,
    pub business: Option<BusinessLength>,
    pub may_be_zero: bool,
    pub may_be_computed: bool,
    pub place: Place,
}

#[derive(Debug)]
pub struct Constant {
    pub json: String,
    pub place: Place,
}

#[derive(Debug)]
pub enum Guard {
    Always(bool),
    Sql(SqlId),
    In(StateId),
    /// The failure has one of these codes.
    Code(Vec<String>),
    Not(GuardId),
    Any(Vec<GuardId>),
    All(Vec<GuardId>),
}

#[derive(Debug)]
pub enum Expression {
    Constant(ConstantId),
    Sql(SqlId),
    Object(Vec<(String, Expression)>),
    Array(Vec<Expression>),
}

#[derive(Debug)]
pub struct Action {
    pub line: usize,
    pub effect: Effect,
}

#[derive(Debug)]
pub enum Effect {
    Call(BlockId),
    Sql { statement: SqlId, into: Option<String> },
    Set(Expression),
    SetPrivate(Expression),
    Merge(Expression),
    Raise { event: Rc<str>, payload: Option<Expression> },
    Send(Box<Send>),
    Cancel(String),
    If { guard: GuardId, then: Option<BlockId>, otherwise: Option<BlockId> },
    Spawn(Box<Spawn>),
    SetAside(Box<SetAside>),
    Alias(Expression),
    Task(Box<Task>),
}

impl Effect {
    /// The key that this action is written with.
    pub fn keyword(&self) -> &'static str {
        match self {
            Self::Call(_) => "named",
            Self::Sql { .. } => "sql",
            Self::Set(_) => "set",
            Self::SetPrivate(_) => "set_private",
            Self::Merge(_) => "merge",
            Self::Raise { .. } => "raise",
            Self::Send(_) => "send",
            Self::Cancel(_) => "cancel",
            Self::If { .. } => "if",
            Self::Spawn(_) => "spawn",
            Self::SetAside(_) => "set_aside",
            Self::Alias(_) => "alias",
            Self::Task(_) => "task",
        }
    }
}

#[derive(Debug)]
pub struct Send {
    pub event: String,
    pub payload: Option<Expression>,
    pub to: Recipient,
    pub when: Option<When>,
    pub hold_for: Option<Length>,
    pub id: Option<String>,
    pub unhandled: Unhandled,
}

#[derive(Debug)]
pub enum Recipient {
    Itself,
    Parent,
    Other { workflow: Option<String>, key: Expression },
}

#[derive(Debug)]
pub struct SetAside {
    pub input: Expression,
    pub attributes: Option<Expression>,
    pub reprocess_with: Option<String>,
}

/// What happens to an event that nothing takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Unhandled {
    Error,
    Ignore,
    Hold,
}

#[derive(Clone, Copy, Debug)]
pub enum Due {
    After(Length),
    Every(Length),
    At(SqlId),
    Never,
}

/// When a timer or a send is due.
#[derive(Clone, Copy, Debug)]
pub struct When {
    pub due: Due,
    /// With `Every`: the instant from which its periods count.
    pub from: Option<SqlId>,
    /// With `At`: it is computed again when the data changes.
    pub follows: bool,
    /// Set if it is, or may be computed to be, in business time.
    pub calendar: Option<CalendarId>,
}

#[derive(Debug)]
pub struct Timer {
    pub id: Option<String>,
    pub when: When,
    pub event: String,
    /// Of its own guard and actions, to tell it from others in another version.
    pub fingerprint: u64,
}

/// What a state does beyond SCXML.
#[derive(Debug, Default)]
pub struct Extras {
    pub timers: Vec<Timer>,
    pub work: Option<Work>,
    pub undo: Option<Undo>,
    pub output: Option<Expression>,
    pub failure: bool,
    pub description: Option<Rc<str>>,
    /// The line and the column of the state, and then of each of its transitions.
    pub positions: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Capabilities {
    pub pause: bool,
    pub stop: bool,
}
