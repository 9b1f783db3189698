//! Passing a pause, a resume, a stop or a deletion down to a loop's children, in batches.

use crate::clock::now;
use crate::pg::{Busy, Result, Stored, Wait};
use crate::step::{Cause, Context, FollowUps, Live};
use crate::store::{
    Cascade, Entry, Instance, Item, ItemStatus, Lane, Loop, LoopId, LoopStatus, Purpose, Request, Status,
};

const MOST_AT_ONCE: usize = 100;

pub(super) fn begin(cx: &Context, parent: &Instance, checklist: &Loop, request: Request) {
    if checklist.created > 0 || checklist.is_creating || request == Request::Delete {
        cx.add_soon(Entry::for_instance(
            Purpose::Cascade(checklist.id, Cascade { request, after: 0 }),
            parent,
        ));
    }
}

/// A pause or a resume, for every loop. An earlier one that is still on its way down must not overtake it.
pub fn pass_on(parent: &Live, request: Request) {
    if !parent.has_loops {
        return;
    }
    for entry in Entry::in_lane(parent.workflow_id, &parent.key, Lane::Request) {
        if let Purpose::Cascade(_, Cascade { request: Request::Pause | Request::Resume, .. }) =
            entry.purpose()
            && entry.instance_id == Some(parent.id)
        {
            entry.delete();
        }
    }
    let checklists =
        Loop::of(parent.id).into_iter().filter(|checklist| checklist.status != LoopStatus::Stopped);
    checklists.for_each(|checklist| begin(&parent.cx, parent, &checklist, request));
}

/// Reaches one batch of children, and leaves an entry for the rest.
pub fn go_on(cx: &Context, entry: &Entry, id: LoopId, Cascade { request, after }: Cascade) -> Result<()> {
    let items = Item::BY_NUMBER.find(&[&id]).above(&after).take(MOST_AT_ONCE);
    let being_created = Loop::by_id(id).filter(|it| it.is_creating).map(|it| it.next_item_no);
    for item in &items {
        if request == Request::Delete {
            item.delete();
        } else if being_created == Some(item.item_no) {
            item.lock(Wait::No).ok_or(Busy)?;
        } else if item.status != ItemStatus::Created {
            continue;
        }
        pass_down(cx, request, item);
    }
    if let Some(last) = items.get(MOST_AT_ONCE - 1) {
        entry.again(now()).with_purpose(Purpose::Cascade(id, Cascade { request, after: last.item_no })).add();
    }
    Ok(())
}

/// A deletion also reaches the children that have ended.
pub(super) fn pass_down(follow_ups: &FollowUps, request: Request, item: &Item) {
    let is_reached =
        |child: &Stored<Instance>| request == Request::Delete || child.status != Status::Completed;
    for child in Instance::made_for(item).into_iter().filter(is_reached) {
        let payload = (request == Request::Stop).then(|| Cause::stop("cancelled by its parent").payload);
        follow_ups.add_soon(Entry { payload, ..Entry::for_instance(request.into(), &child) });
    }
}

/// All at once and in the background, for a parent that can leave no cascade behind.
pub fn delete_children(id: LoopId) {
    Item::BY_NUMBER.find(&[&id]).for_each(|item| {
        item.delete();
        pass_down(&FollowUps::default(), Request::Delete, &item);
    });
}
