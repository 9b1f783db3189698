//! What the parse tree of an owner's statement says about where it can run.

use pgrx::pg_sys::{self, Node, NodeTag};

use super::list::items_of;
use super::{Result, in_scratch_memory, text};

/// The name of a statement that the server refuses inside a transaction or a function.
///
/// # Safety
/// `statement` is a raw parse tree.
pub(super) unsafe fn needs_own_transaction(statement: *mut Node) -> Option<&'static str> {
    unsafe {
        let has_option = |options, name: &str| {
            items_of::<pg_sys::DefElem>(options)
                .any(|it| text::from_c_string((*it).defname) == name && (*it).arg.is_null())
        };
        let (name, is_refused) = match (*statement).type_ {
            NodeTag::T_VacuumStmt => ("VACUUM", (*statement.cast::<pg_sys::VacuumStmt>()).is_vacuumcmd),
            NodeTag::T_CreatedbStmt => ("CREATE DATABASE", true),
            NodeTag::T_DropdbStmt => ("DROP DATABASE", true),
            NodeTag::T_CreateTableSpaceStmt => ("CREATE TABLESPACE", true),
            NodeTag::T_DropTableSpaceStmt => ("DROP TABLESPACE", true),
            NodeTag::T_AlterSystemStmt => ("ALTER SYSTEM", true),
            NodeTag::T_IndexStmt => {
                ("CREATE INDEX CONCURRENTLY", (*statement.cast::<pg_sys::IndexStmt>()).concurrent)
            }
            NodeTag::T_DropStmt => {
                ("DROP INDEX CONCURRENTLY", (*statement.cast::<pg_sys::DropStmt>()).concurrent)
            }
            NodeTag::T_ReindexStmt => match &*statement.cast::<pg_sys::ReindexStmt>() {
                it if it.relation.is_null() => ("REINDEX of a schema or a database", true),
                it => ("REINDEX CONCURRENTLY", has_option(it.params, "concurrently")),
            },
            NodeTag::T_ClusterStmt => {
                ("CLUSTER without a table", (*statement.cast::<pg_sys::ClusterStmt>()).relation.is_null())
            }
            NodeTag::T_DiscardStmt => {
                let target = (*statement.cast::<pg_sys::DiscardStmt>()).target;
                ("DISCARD ALL", target == pg_sys::DiscardMode::DISCARD_ALL)
            }
            NodeTag::T_AlterTableStmt => {
                let commands =
                    items_of::<pg_sys::AlterTableCmd>((*statement.cast::<pg_sys::AlterTableStmt>()).cmds);
                let mut detached =
                    commands.filter(|&it| (*it).subtype == pg_sys::AlterTableType::AT_DetachPartition);
                let is_concurrent = detached.any(|it| (*(*it).def.cast::<pg_sys::PartitionCmd>()).concurrent);
                ("DETACH PARTITION CONCURRENTLY", is_concurrent)
            }
            NodeTag::T_CopyStmt => {
                ("COPY to or from the client", (*statement.cast::<pg_sys::CopyStmt>()).filename.is_null())
            }
            _ => return None,
        };
        is_refused.then_some(name)
    }
}

unsafe fn created_relation(statement: *mut Node) -> Option<*mut pg_sys::RangeVar> {
    unsafe {
        Some(match (*statement).type_ {
            NodeTag::T_CreateStmt => (*statement.cast::<pg_sys::CreateStmt>()).relation,
            NodeTag::T_CreateTableAsStmt => (*(*statement.cast::<pg_sys::CreateTableAsStmt>()).into).rel,
            NodeTag::T_SelectStmt => (*statement.cast::<pg_sys::SelectStmt>()).intoClause.as_ref()?.rel,
            NodeTag::T_ViewStmt => (*statement.cast::<pg_sys::ViewStmt>()).view,
            _ => return None,
        })
    }
}

/// The temporary tables and views that the statements create. It looks nothing up.
pub fn temporary_relations(statements: &str) -> Result<Vec<String>> {
    let source = text::c_string(statements);
    // SAFETY: the list holds raw statements, which are read before their memory is freed.
    in_scratch_memory(|| unsafe {
        let parsed = checked!(pg_parse_query(source.as_ptr()))?;
        let created = items_of::<pg_sys::RawStmt>(parsed).filter_map(|it| created_relation((*it).stmt));
        let is_temporary = |&it: &*mut pg_sys::RangeVar| {
            (*it).relpersistence as u8 == pg_sys::RELPERSISTENCE_TEMP
                || !(*it).schemaname.is_null() && text::from_c_string((*it).schemaname) == "pg_temp"
        };
        Ok(created.filter(is_temporary).map(|it| text::from_c_string((*it).relname)).collect())
    })
}
