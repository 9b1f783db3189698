//! One machine, as `JSON.stringify(createMachine(…))` writes it in XState 4.38 and 5.33.

use super::instance::Instance;
use super::{assert_lost, import};

pub const FOUR: &str = include_str!("serialized_4.json");
pub const FIVE: &str = include_str!("serialized_5.json");

#[test]
fn a_serialized_machine_keeps_its_timers_and_invocations() {
    for source in [FOUR, FIVE] {
        let mut machine = Instance::import(source);
        machine.wait(999.0);
        assert_eq!(machine.states(), ["a"]);
        machine.wait(1.0);
        assert_eq!(machine.states(), ["b.x"]);
        machine.send("done.state.b.x");
        assert_eq!(machine.states(), ["c"]);

        let yaml = import(source, None).unwrap().yaml;
        assert!(yaml.contains("on_error: a") && !yaml.contains("xstate.after"), "{yaml}");
    }
}

#[test]
fn a_serialized_machine_is_read_as_its_own_version() {
    for (source, expected) in [(FOUR, vec!["hello"]), (FIVE, vec![])] {
        let mut machine = Instance::import(source);
        machine.send("SKIP");
        assert_eq!(machine.send("AGAIN"), expected);
    }
}

#[test]
fn only_real_losses_of_a_serialized_machine_are_named() {
    for (source, always) in [(FOUR, "guard \"tired\""), (FIVE, "omits any \"always\" transitions")] {
        let imported = import(source, None).unwrap();
        assert_lost(&imported, &["action \"hello\"", always]);
        assert_eq!(imported.lost.len(), 2, "{:#?}", imported.lost);
    }
    assert!(import(FOUR, None).unwrap().yaml.contains("always: {guard: tired, target: a}"));
}

#[test]
fn a_serialized_history_state_may_have_lost_its_target() {
    let imported = import(&FOUR.replace("\"final\"", "\"history\""), None).unwrap();
    assert_lost(&imported, &["any \"target\" of a history state"]);
}

#[test]
fn the_hint_recommends_the_config() {
    let hint = import("createMachine({})", None).unwrap_err().hint.unwrap();
    assert!(hint.contains("JSON.stringify(machine.config)"));
}
