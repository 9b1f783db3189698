//! Limits on claims. A limit of N has the slots 0 to N - 1 for each key, and a claim needs one under each. So
//! claimers share no lock, and none of them can be misled by another's that has not been committed.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet, VecDeque};

use super::{Front, ObjectId};
use crate::clock::clock;
use crate::pg::{Index, Interval, Locked, Param, Sight, Stored, Timestamp, Wait, record, seeing};

record! {
    /// A queue's cap is a limit too. Its id is the workflow's, and its key the queue.
    c"limit_figures": pub struct Figures {
        pub limit_id: ObjectId,
        pub max_claimed: Option<i32>,
        pub max_rate: Option<i32>,
        pub per: Interval,
        /// `NO_KEY` for every key that has no figures of its own.
        pub key: String,
    }
}

record! {
    c"queue_limit": pub struct QueueLimit {
        pub workflow_id: ObjectId,
        pub max_claimed: Option<i32>,
        pub max_per_minute: Option<i32>,
        pub queue: String,
    }
}

impl QueueLimit {
    pub const BY_QUEUE: Index<Self> = Index::named(c"queue_limit_pkey").seeing(Sight::Latest);
}

impl Figures {
    pub const NO_KEY: &str = "";
    pub const BY_KEY: Index<Self> = Index::named(c"limit_figures_pkey").seeing(Sight::Latest);

    /// None if the limit has been dropped.
    pub fn of(limit_id: ObjectId, key: &str) -> Option<Self> {
        let find = |key: &str| Self::BY_KEY.find(&[&limit_id, &key]).first();
        let figures = (key != Self::NO_KEY).then(|| find(key)).flatten().or_else(|| find(Self::NO_KEY))?;
        Some(Self { key: key.to_owned(), ..figures.into_row() })
    }

    pub fn of_queue(workflow_id: ObjectId, queue: &str) -> Option<Self> {
        let QueueLimit { max_claimed, max_per_minute, queue, .. } =
            QueueLimit::BY_QUEUE.find(&[&workflow_id, &queue]).first()?.into_row();
        Some(Self {
            limit_id: workflow_id,
            max_claimed,
            max_rate: max_per_minute,
            per: Interval::seconds(60),
            key: queue,
        })
    }

    /// Claims are counted without a cap too, for one that may come.
    pub fn gauges<'a>(&'a self, time: Timestamp, found: &'a FreeSlots) -> impl Iterator<Item = Gauge<'a>> {
        let cap = Gauge {
            figures: self,
            is_rate: false,
            size: self.max_claimed.unwrap_or(i32::MAX).into(),
            time,
            found,
        };
        [cap].into_iter().chain(self.max_rate.map(|size| Gauge { is_rate: true, size: size.into(), ..cap }))
    }
}

record! {
    c"slot": pub struct Slot {
        pub number: i64,
        /// Under a cap, the end of its lease. Under a rate, the time of its claim.
        pub mark: Timestamp,
        /// From then on it may be cleared away.
        pub expires_at: Timestamp,
        pub claim: Option<i64>,
        pub limit_id: ObjectId,
        pub is_rate: bool,
        pub key: String,
    }
}

/// A claim goes by its token.
fn claim_of(token: &str) -> i64 {
    xxhash_rust::xxh64::xxh64(token.as_bytes(), 0) as i64
}

impl Slot {
    const BY_NUMBER: Index<Self> = Index::named(c"slot_pkey");
    const BY_MARK: Index<Self> = Index::named(c"slot_by_mark");
    const BY_EXPIRY: Index<Self> = Index::named(c"slot_by_expiry");

    /// Locked. Another claim may have been moving one to a lower number.
    fn of_claim(token: &str, wanted: impl Fn(&Self) -> bool) -> Vec<Locked<Self>> {
        let claim = claim_of(token);
        loop {
            let mut slots = Index::named(c"slot_by_claim").find(&[&claim]).all();
            slots.retain(|slot| wanted(slot));
            if let Some(locked) = slots.iter().map(|slot| slot.lock(Wait::Yes)).collect::<Option<Vec<_>>>() {
                return locked.into_iter().filter(|slot| slot.claim == Some(claim)).collect();
            }
        }
    }

    pub fn free(token: &str, gives_back_rate: bool) {
        seeing(Sight::Latest, || {
            for mut slot in Self::of_claim(token, |slot| gives_back_rate || !slot.is_rate) {
                (slot.mark, slot.expires_at, slot.claim) = (Timestamp::EARLIEST, clock(), None);
                slot.save();
                Front::wake(&[&slot.limit_id, &slot.key]);
            }
        });
    }

    /// Returns how many the claim still has under caps.
    pub fn renew(token: &str, until: Timestamp) -> usize {
        let renew = |slot: &mut Locked<Self>| {
            (slot.mark, slot.expires_at) = (until, until);
            slot.save();
        };
        seeing(Sight::Latest, || Self::of_claim(token, |slot| !slot.is_rate).iter_mut().map(renew).count())
    }
}

/// What one claim has found under each gauge. Each new search would pass the slots that it has filled already.
#[derive(Default)]
pub struct FreeSlots(RefCell<HashMap<(ObjectId, String, bool), Found>>);

#[derive(Default)]
struct Found {
    untried: VecDeque<Stored<Slot>>,
    numbers: HashSet<i64>,
    is_all: bool,
}

impl FreeSlots {
    /// Some were reserved, and have stayed free.
    pub fn forget(&self) {
        self.0.take();
    }
}

/// The slots of one key's cap or rate, at the time of a claim. Its methods are to see the latest rows.
#[derive(Clone, Copy)]
pub struct Gauge<'a> {
    pub figures: &'a Figures,
    pub is_rate: bool,
    size: i64,
    time: Timestamp,
    found: &'a FreeSlots,
}

impl Gauge<'_> {
    fn address(&self) -> [&dyn Param; 3] {
        [&self.figures.limit_id, &self.figures.key, &self.is_rate]
    }

    /// How long a slot is taken after its mark.
    fn hold(&self) -> Interval {
        if self.is_rate { self.figures.per } else { Interval(0) }
    }

    fn last_free_mark(&self) -> Timestamp {
        self.time + Interval(-self.hold().0)
    }

    /// Gives `choose` the free slots that this claim has not tried, after a search if there are none.
    fn with_free<T>(&self, choose: impl FnOnce(&mut VecDeque<Stored<Slot>>) -> T) -> T {
        let mut all = self.found.0.borrow_mut();
        let found = all.entry((self.figures.limit_id, self.figures.key.clone(), self.is_rate)).or_default();
        if found.untried.is_empty() && !found.is_all {
            let (address, mark, wanted) = (self.address(), self.last_free_mark(), found.numbers.len().max(1));
            let enough = Slot::BY_MARK.find(&address).up_to(&mark).find_map(|slot| {
                found
                    .untried
                    .extend((slot.number < self.size && found.numbers.insert(slot.number)).then_some(slot));
                (found.untried.len() >= wanted).then_some(())
            });
            found.is_all = enough.is_none();
        }
        choose(&mut found.untried)
    }

    /// The numbers that have no row yet, or one that has not been committed.
    fn unused_numbers(&self) -> impl Iterator<Item = i64> {
        let (address, last) = (self.address(), self.size - 1);
        let next =
            Slot::BY_NUMBER.find(&address).up_to(&last).backward().first().map_or(0, |slot| slot.number + 1);
        let gaps = std::iter::once_with(move || {
            let rows = Slot::BY_NUMBER.find(&address).up_to(&last);
            let has_gaps = (rows.count() as i64) < next;
            let used: HashSet<_> =
                has_gaps.then(|| rows.all()).into_iter().flatten().map(|slot| slot.number).collect();
            (0..if has_gaps { next } else { 0 }).filter(move |number| !used.contains(number))
        });
        (next..self.size).chain(gaps.flatten())
    }

    /// It takes no lock, so that a claim which another limit stops keeps nobody from this one.
    pub fn seems_to_have_room(&self) -> bool {
        self.with_free(|free| !free.is_empty()) || self.unused_numbers().next().is_some()
    }

    /// A free slot, which stays free unless it is filled.
    pub fn reserve(&self) -> Option<Locked<Slot>> {
        // Those beyond a figure that has been lowered count first.
        while let Some(beyond) = Slot::BY_NUMBER.find(&self.address()).above(&(self.size - 1)).first() {
            let beyond = beyond.lock(Wait::No)?;
            if beyond.mark > self.last_free_mark() {
                let mut slot = self.vacant()?;
                *slot = Slot { number: slot.number, ..beyond.clone() };
                slot.save();
            }
            beyond.delete();
        }
        self.vacant()
    }

    fn vacant(&self) -> Option<Locked<Slot>> {
        let is_free = |slot: &Locked<Slot>| slot.mark <= self.last_free_mark();
        std::iter::from_fn(|| self.with_free(VecDeque::pop_front))
            .find_map(|slot| slot.lock(Wait::No).filter(is_free))
            .or_else(|| self.add())
    }

    fn add(&self) -> Option<Locked<Slot>> {
        let (limit_id, is_rate, mark) = (self.figures.limit_id, self.is_rate, Timestamp::EARLIEST);
        let blank = |number| Slot {
            number,
            mark,
            expires_at: self.time,
            claim: None,
            limit_id,
            is_rate,
            key: self.figures.key.clone(),
        };
        self.unused_numbers().find_map(|number| Slot::BY_NUMBER.insert_unless_taken(blank(number)))
    }

    /// Returns whether the slot is a new one.
    pub fn fill(&self, mut slot: Locked<Slot>, token: &str, lease_until: Timestamp) -> bool {
        let is_new = slot.expires_at == self.time;
        slot.mark = if self.is_rate { self.time } else { lease_until };
        (slot.expires_at, slot.claim) = (slot.mark + self.hold(), Some(claim_of(token)));
        slot.save();
        is_new
    }

    /// For each new slot, so that keys which are never used again leave nothing behind.
    pub fn clear_some_away(&self) {
        let long_ago = self.time + Interval::seconds(-60);
        let expired = Slot::BY_EXPIRY.find(&[&self.figures.limit_id]).up_to(&long_ago).take(4);
        let found = self.found.0.borrow();
        let is_in_use = |slot: &Slot| found.contains_key(&(slot.limit_id, slot.key.clone(), slot.is_rate));
        expired.iter().filter(|it| !is_in_use(it)).for_each(|it| _ = it.try_delete());
    }

    /// When a full one will have room, unless a slot is freed before.
    pub fn full_until(&self) -> Option<Timestamp> {
        Slot::BY_MARK.find(&self.address()).first().map(|first| first.mark + self.hold())
    }
}
