//! A version of a workflow, ready to run. Its SQL, intervals and constants are compiled on first use.

use std::cell::{OnceCell, RefCell};
use std::num::NonZeroUsize;
use std::rc::Rc;

use lru::LruCache;
use workflow_core::definition::{self, ConstantId, Definition, IntervalId, Reading, SqlId, SqlRole};

use super::{Object, VARIABLES, refusal};
use crate::pg::{Identity, Jsonb, OwnerSql, Result, Shape, Span, Uuid};

/// By the size of their sources.
const MOST_CACHED_BYTES: usize = 8 * 1024 * 1024;
const MOST_CACHED: NonZeroUsize = NonZeroUsize::new(500).expect("not zero");

/// The names of the parameters that SQL reads, if it reads only some.
type ParamsRead = Option<Vec<String>>;

#[derive(derive_more::Deref)]
pub struct Program {
    #[deref(forward)]
    definition: Box<Definition>,
    source_bytes: usize,
    sql: Vec<OnceCell<(OwnerSql, ParamsRead)>>,
    intervals: Vec<OnceCell<Span>>,
    constants: Vec<OnceCell<Jsonb>>,
}

pub(super) fn shape_of(role: SqlRole) -> Shape {
    match role {
        SqlRole::Condition => Shape::Condition,
        SqlRole::Value | SqlRole::Number | SqlRole::Length => Shape::Value,
        SqlRole::Timestamp | SqlRole::Following => Shape::Timestamp,
        SqlRole::Statement => Shape::Statement,
        SqlRole::Query => Shape::FirstRow,
        SqlRole::Rows => Shape::Rows,
    }
}

fn get_or_try<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    match cell.get() {
        Some(value) => Ok(value),
        None => make().map(|value| cell.get_or_init(|| value)),
    }
}

fn empty_cells<T>(count: usize) -> Vec<OnceCell<T>> {
    std::iter::repeat_with(OnceCell::new).take(count).collect()
}

impl Program {
    pub(super) fn new(definition: Box<Definition>, source_bytes: usize) -> Self {
        Self {
            sql: empty_cells(definition.code.sql.len()),
            intervals: empty_cells(definition.code.intervals.len()),
            constants: empty_cells(definition.code.constants.len()),
            source_bytes,
            definition,
        }
    }

    /// For a stored text, whose mistakes are not held against it.
    pub(super) fn read(source: &str) -> Result<Self> {
        match definition::read(source) {
            Reading::Valid { definition, .. } => Ok(Self::new(definition, source.len())),
            Reading::Invalid { diagnostics, .. } => Err(refusal(&diagnostics)),
        }
    }

    /// The key is the version's uuid, which a definition that was rolled back shares with no other.
    pub(super) fn cached(object: &Object, number: i32, uuid: Uuid) -> Result<Rc<Self>> {
        thread_local!(static CACHE: RefCell<LruCache<Uuid, Rc<Program>>> = RefCell::new(LruCache::new(MOST_CACHED)));
        if let Some(program) = CACHE.with_borrow_mut(|cache| cache.get(&uuid).cloned()) {
            return Ok(program);
        }
        let source = object.source(number)?;
        let program = Rc::new(Self::read(&source)?);
        CACHE.with_borrow_mut(|cache| {
            let mut bytes = source.len() + cache.iter().map(|(_, it)| it.source_bytes).sum::<usize>();
            while bytes > MOST_CACHED_BYTES
                && let Some((_, evicted)) = cache.pop_lru()
            {
                bytes -= evicted.source_bytes;
            }
            cache.put(uuid, program.clone());
        });
        Ok(program)
    }

    pub fn sql(&self, id: SqlId, owner: &Identity) -> Result<&(OwnerSql, ParamsRead)> {
        let fragment = &self.code.sql[id.0];
        get_or_try(&self.sql[id.0], || {
            let sql = OwnerSql::compile(&fragment.text, shape_of(fragment.role), owner, &VARIABLES)?;
            Ok((sql, definition::params_read_by(&fragment.text)))
        })
    }

    pub fn span(&self, id: IntervalId) -> Result<Span> {
        get_or_try(&self.intervals[id.0], || Span::parse(&self.code.intervals[id.0].text)).copied()
    }

    pub fn constant(&self, id: ConstantId) -> Result<Jsonb> {
        get_or_try(&self.constants[id.0], || Jsonb::parse(&self.code.constants[id.0].json)).cloned()
    }
}
