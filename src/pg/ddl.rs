//! The command that an event trigger has been called for.

use pgrx::pg_sys::{self, AlterTableType, NodeTag};

use super::call::{Argument, Call, Declared};
use super::list::items_of;
use super::{Result, Role, error};

pub struct Command(*mut pg_sys::Node);

impl Argument for Command {
    const DECLARED: Declared = Declared::Result(pg_sys::EVENT_TRIGGEROID);

    fn take(call: Call, _: usize) -> Result<Self> {
        // SAFETY: the node's type is checked before it is read.
        unsafe {
            let context = call.context();
            match pgrx::is_a(context, NodeTag::T_EventTriggerData) {
                true => Ok(Self((*context.cast::<pg_sys::EventTriggerData>()).parsetree)),
                false => Err(error!(INVALID, "only an event trigger can call this")),
            }
        }
    }
}

pub fn is_in_extension_script() -> bool {
    // SAFETY: plain variables.
    unsafe { pg_sys::creating_extension || pg_sys::IsBinaryUpgrade }
}

impl Command {
    /// Those of DROP OWNED.
    pub fn roles(&self) -> Result<Vec<Role>> {
        // SAFETY: the node's type is checked before it is read.
        unsafe {
            let is_drop = pgrx::is_a(self.0, NodeTag::T_DropOwnedStmt);
            let named = is_drop
                .then(|| items_of::<pg_sys::RoleSpec>((*self.0.cast::<pg_sys::DropOwnedStmt>()).roles));
            named
                .into_iter()
                .flatten()
                .map(|it| checked!(get_rolespec_oid(it.cast_const(), false)).map(Role))
                .collect()
        }
    }

    /// Whether it changes more of a table's columns than how they are stored or sampled.
    pub fn changes_columns(&self) -> bool {
        use AlterTableType::{AT_AddColumn, AT_AlterColumnType, AT_DropColumn, AT_SetNotNull};
        // SAFETY: the node's type is checked before it is read.
        unsafe {
            match (*self.0).type_ {
                NodeTag::T_RenameStmt => true,
                NodeTag::T_AlterTableStmt => {
                    let mut parts =
                        items_of::<pg_sys::AlterTableCmd>((*self.0.cast::<pg_sys::AlterTableStmt>()).cmds);
                    parts.any(|it| {
                        [AT_AddColumn, AT_AlterColumnType, AT_DropColumn, AT_SetNotNull]
                            .contains(&(*it).subtype)
                    })
                }
                _ => false,
            }
        }
    }
}
