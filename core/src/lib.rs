//! The parts of workflow_engine that need no server and no clock: reading definitions, running statecharts, and
//! the arithmetic of schedules.

#![forbid(unsafe_code)]

pub mod calendar;
pub mod definition;
pub mod interrupts;
pub mod statechart;
