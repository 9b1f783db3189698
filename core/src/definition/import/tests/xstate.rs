use serde_json::{Value as Json, json};

use super::instance::Instance;
use super::{assert_lost, assert_refused, import};
use crate::definition::tests::valid;
use crate::definition::{Queue, Work};

pub const SAMPLE: &str = r##"{
  "id": "player", "initial": "idle", "context": {"volume": 0.50}, "colour": "red",
  "on": {"OFF": ".off"},
  "states": {
    "idle": {"tags": ["quiet"], "on": {"PLAY": [{"guard": "ready", "target": "off"}, "loading"]}},
    "loading": {
      "invoke": {"id": "get", "src": "fetch", "input": {"n": 1}, "onDone": "playing.last", "onError": "idle"},
      "after": {"2000": [{"guard": "patient"}, {"target": "playing"}], "slow": "idle"}
    },
    "playing": {
      "initial": "normal", "entry": {"type": "light", "params": {"lux": 3}},
      "on": {"STOP": "#player.idle", "seek.*": {"actions": {"type": "xstate.raise", "event": {"type": "PAUSE"}}}},
      "states": {
        "normal": {"on": {"PAUSE": "paused", "OFF": {}}},
        "paused": {"type": "final", "on": {"PLAY": "normal"}},
        "last": {"type": "history", "history": "deep"}
      }
    },
    "off": {"type": "final", "output": {"ok": true}}
  }
}"##;

fn start(machine: &Json) -> Instance {
    Instance::import(&machine.to_string())
}

fn playing() -> Instance {
    let mut player = Instance::import(SAMPLE);
    player.send("PLAY");
    player.wait(2000.0);
    player
}

#[test]
fn whatever_is_not_carried_over_is_named() {
    let imported = import(SAMPLE, None).unwrap();
    let wanted =
        ["line 2: \"colour\"", "line 5: guard \"ready\"", "\"patient\"", "delay \"slow\"", "\"lux\":3"];
    assert_lost(&imported, &wanted);
    assert_eq!(imported.lost.len(), wanted.len());
    assert!(imported.yaml.contains("# delay: slow\n        at: null\n"), "{}", imported.yaml);
}

#[test]
fn an_invocation_is_a_task_on_the_queue_of_its_src() {
    let definition = valid(&import(SAMPLE, None).unwrap().yaml);
    let work = &definition.extras(definition.chart.find("loading").unwrap()).work;
    assert!(
        matches!(work, Some(Work::Task(task)) if matches!(&task.queue, Queue::Named(it) if it == "fetch"))
    );
}

#[test]
fn a_forbidden_event_does_not_reach_an_ancestor() {
    let mut player = playing();
    player.send("OFF");
    assert_eq!(player.states(), ["playing.normal"]);
}

#[test]
fn a_final_state_keeps_its_transitions() {
    let mut player = playing();
    player.send("seek.back");
    assert_eq!(player.states(), ["playing.paused"]);
    assert!(player.send("PLAY").is_empty());
    assert_eq!(player.states(), ["playing.normal"]);
}

#[test]
fn each_version_has_its_own_rule_for_entering_the_source_again() {
    for (marker, transition, expected) in [
        ("types", json!("a"), vec!["out_x", "in_x"]),
        ("types", json!("a.x"), vec!["out_x", "in_x"]),
        ("types", json!({"target": ".x", "reenter": true}), vec!["out_x", "in_a", "in_x"]),
        ("schema", json!("a"), vec!["out_x", "in_a", "in_x"]),
        ("schema", json!(".x"), vec!["out_x", "in_x"]),
        ("schema", json!({"target": ".x", "internal": false}), vec!["out_x", "in_a", "in_x"]),
    ] {
        let x = json!({"entry": "in_x", "exit": "out_x"});
        let a = json!({"entry": "in_a", "initial": "x", "on": {"GO": transition}, "states": {"x": x}});
        assert_eq!(
            start(&json!({marker: {}, "initial": "a", "states": {"a": a}})).send("GO"),
            expected,
            "{transition}"
        );
    }
}

#[test]
fn a_guess_at_the_version_is_named_where_it_matters() {
    let lost = |a| import(&json!({"initial": "a", "states": {"a": a}}).to_string(), None).unwrap().lost;
    assert!(lost(json!({"on": {"GO": "a"}})).is_empty());
    assert!(lost(json!({"on": {"GO": "a"}, "after": {"5": {}}}))[0].contains("read as version 5"));
}

#[test]
fn only_version_5_resets_the_other_regions() {
    for (marker, expected) in [("schema", ["p.b", "q.b"]), ("types", ["p.a", "q.b"])] {
        let p = json!({"initial": "a", "states": {"a": {"on": {"P": "b"}}, "b": {}}});
        let q = json!({"initial": "a", "states": {"a": {}, "b": {}}});
        let mut machine =
            start(&json!({marker: {}, "type": "parallel", "on": {"Q": ".q.b"}, "states": {"p": p, "q": q}}));
        machine.send("P");
        machine.send("Q");
        assert_eq!(machine.states(), expected);
    }
}

#[test]
fn version_4_has_lists_of_transitions_and_guards_on_states() {
    let on = json!([{"event": "GO", "in": {"q": "z"}, "target": "c"}, {"event": "GO", "in": "q.y", "target": "b"}]);
    let p = json!({"initial": "a", "states": {"a": {"on": on}, "b": {"on": {"": "d"}}, "c": {}, "d": {}}});
    let mut machine = start(
        &json!({"parallel": true, "states": {"p": p, "q": {"initial": "y", "states": {"y": {}, "z": {}}}}}),
    );
    machine.send("GO");
    assert_eq!(machine.states(), ["p.d", "q.y"]);
}

#[test]
fn the_machine_and_a_state_may_invoke_several_things() {
    let a =
        json!({"invoke": [{"src": "one"}, {"src": "two", "id": "2"}], "on": {"xstate.done.actor.2": "end"}});
    let source = json!({"id": "m", "invoke": {"src": "all"}, "initial": "a", "states": {"a": a, "end": {"type": "final"}}});
    let definition = valid(&import(&source.to_string(), None).unwrap().yaml);
    assert_eq!(definition.extras.iter().filter(|it| it.work.is_some()).count(), 3);

    let mut machine = start(&source);
    assert_eq!(machine.states(), ["a"]);
    machine.send("done.state.a.task");
    assert!(machine.finished);
}

#[test]
fn paths_that_collide_get_names_of_their_own() {
    let source = json!({"initial": "a.b", "states": {"a": {"initial": "b", "states": {"b": {}}}, "a.b": {}}});
    assert_eq!(start(&source).states(), ["a.b_2"]);
    assert_lost(&import(&source.to_string(), None).unwrap(), &["renamed \"a.b_2\""]);
}

#[test]
fn malformed_input_is_refused_with_its_line() {
    assert_refused("{\n\"states\": {\n\"a\": {},\n}}", 4, "invalid JSON");
    assert_refused("{}", 1, "no \"states\"");
    assert_refused("{\"states\":\n[1]}", 2, "expected a map");
    assert_refused("{\"states\": {\"a\":\n{\"type\": \"last\"}}}", 2, "unrecognized state type");
    assert_refused("{\"states\": {\"a\": {\"on\":\n{\"GO\": \"#b\"}}}}", 2, "\"#b\" does not exist");
}
