//! What has been defined, whose it is and who may use it, with each connection's caches of it.

mod adoption;
mod built_in;
mod calendars;
mod check;
mod define;
mod findings;
mod grants;
mod groups;
mod installation;
mod limits;
mod object;
mod params;
mod plans;
mod program;
mod stand_ins;
mod suspension;
mod variables;
mod workflow;
mod zones;

pub use adoption::{Restraint, adopt, set_owner, survey_objects};
pub use built_in::{built_in_flow, install_built_in_flows};
pub use calendars::{Calendar, define_calendar, users_of};
pub use check::{check_stored, define_workflow, validate};
pub use define::{define_limit, define_lookup, delete_object, lock_for_drop};
pub use findings::refusal;
pub use grants::{grant, revoke};
pub use groups::{GroupPlan, define_group};
pub use installation::{VERSION, check_schema_version};
pub use limits::{check_key, check_name, check_object, check_size};
pub use object::Object;
pub use params::{delete_row, masked_source_of, set_row, shown_defaults_of};
pub use stand_ins::{Draft, is_dummy, or_stand_in, stand_ins, workflow_to_change};
pub use suspension::{SuspensionPlan, define_suspension, release_targets};
pub use variables::{VARIABLES, Variable};
pub use workflow::Workflow;
