use super::instance::Instance;
use super::{assert_lost, assert_refused, import};
use crate::definition::tests::valid;

pub const SAMPLE: &str = r##"
<?xml version="1.0"?>
<!DOCTYPE scxml>
<scxml xmlns="http://www.w3.org/2005/07/scxml" xmlns:ed="urn:editor" name="door" binding="late">
  <datamodel>
    <data id="count" expr="3"/><data id="who" expr="'ann'"/><data id="list">[1, 2]</data>
    <data id="since" expr="Date.now()"/>
  </datamodel>
  <state id="shut" ed:colour="red">
    <ed:layout x="1"/>
    <initial><transition target="locked"><log expr="'hi'"/></transition></initial>
    <history id="before" type="deep"><transition target="locked"/></history>
    <state id="locked">
      <onentry>
        <send event="alarm" delay="1.5s" id="bell"><param name="n" expr="1"/><param name="m" expr="count"/></send>
        <send event="late" delayexpr="count + 's'"/>
        <send event="post" target="http://example.com/"/>
      </onentry>
      <onexit><cancel sendid="bell"/></onexit>
      <transition event="force" cond="count &gt; 2" target="open"/>
      <transition event="key.*" cond="In('shut') &amp;&amp; !(In('open') || false)" target="unlocked"/>
      <transition event="alarm" target="gone"/>
    </state>
    <state id="unlocked">
      <onentry><if cond="In('open')"><raise event="no"/><elseif cond="true"/><raise event="error.jam"/><else/></if></onentry>
      <transition event="error" target="open"/>
    </state>
  </state>
  <state id="open">
    <invoke id="fan" src="fan.scxml"/>
    <transition event="done.invoke.fan" target="before"/>
    <transition event="error.execution" target="gone"/>
  </state>
  <final id="gone"><donedata><content>all  done</content></donedata></final>
</scxml>"##;

#[test]
fn whatever_is_not_carried_over_is_named() {
    let imported = import(SAMPLE, None).unwrap();
    assert_lost(
        &imported,
        &[
            "line 4: late binding",
            "line 7: data \"since\"",
            "attribute \"colour\"",
            "element <layout>",
            "action \"log_line_11\"",
            "<param name=\"m\" expr=\"count\"/> is left out",
            "delay \"count + 's'\"",
            "http://example.com/",
            "line 20: guard \"cond_line_20\" (count > 2)",
            "\"_error.jam\"",
            "\"_error.execution\"",
            "queue \"fan.scxml\"",
        ],
    );
    assert!(imported.yaml.contains("  # count > 2\n  cond_line_20: false\n"), "{}", imported.yaml);
}

#[test]
fn constants_are_carried_over() {
    let constants = valid(&import(SAMPLE, None).unwrap().yaml).code.constants;
    let constants: Vec<_> = constants.iter().map(|it| &*it.json).collect();
    assert_eq!(
        constants,
        [r#"{"n":1}"#, r#""all done""#, r#"{"count":3,"who":"ann","list":[1,2],"since":null}"#]
    );
}

#[test]
fn conditions_on_states_branches_and_renamed_events_work() {
    let mut door = Instance::import(SAMPLE);
    door.send("force");
    assert_eq!(door.states(), ["locked"]);
    door.send("key.turned");
    assert_eq!(door.states(), ["open"]);
}

#[test]
fn a_delayed_send_arrives_on_time() {
    let mut door = Instance::import(SAMPLE);
    door.wait(1499.0);
    assert_eq!(door.states(), ["locked"]);
    door.wait(1.0);
    assert_eq!(door.states(), ["gone"]);
}

#[test]
fn the_end_of_an_invocation_is_the_end_of_its_task() {
    assert!(import(SAMPLE, None).unwrap().yaml.contains("{event: done.state.open, target: before}"));
}

#[test]
fn a_state_without_an_id_gets_a_name_of_its_own() {
    let source = "<scxml><parallel><state/><state id='state'/><final/></parallel></scxml>";
    assert_eq!(Instance::import(source).states(), ["final", "state", "state_2"]);
}

#[test]
fn malformed_input_is_refused_with_its_line() {
    assert_refused("\n<scxml>\n<state>\n</scxml>", 4, "invalid XML");
    assert_refused("<scxml>\n<state>\n", 2, "invalid XML");
    assert_refused("\n\n<html/>", 3, "not <scxml>");
    assert_refused("<scxml/>", 1, "no \"states\"");
    assert_refused("<scxml><state id='a'/>\n<state id='a'/></scxml>", 2, "duplicate state");
    assert_refused("<scxml><state>\n<transition target='b'/></state></scxml>", 2, "\"b\" does not exist");
    let two_targets =
        "<scxml>\n<state id='a'/>\n<state id='b'>\n<transition event='e' target='a b'/></state></scxml>";
    assert_refused(two_targets, 4, "cannot be entered together");
}

#[test]
fn entities_are_refused() {
    for entity in ["SYSTEM 'chart.txt'", "'&y;&y;&y;'"] {
        let source = format!("<!DOCTYPE scxml [\n<!ENTITY x {entity}>]><scxml><state id='&x;'/></scxml>");
        assert_refused(&source, 2, "cannot declare XML entities");
    }
}

#[test]
fn text_that_only_mentions_an_entity_is_accepted() {
    let source = "<!DOCTYPE scxml [<!-- <!ENTITY a 'b'> -->]><?note <!ENTITY ?><scxml><!-- <!ENTITY -->
        <datamodel><data id='d'><![CDATA[<!ENTITY]]></data></datamodel><state/></scxml>";
    assert_eq!(valid(&import(source, None).unwrap().yaml).code.constants[0].json, r#"{"d":"<!ENTITY"}"#);
}

#[test]
fn an_entity_is_refused_beside_text_that_looks_like_a_comment() {
    for before in ["[<!-- <!ENTITY -->", "SYSTEM '<!--' [", "[<?note <!-- ?>"] {
        let source = format!("<!DOCTYPE scxml {before}\n<!--é--><!ENTITY x 'y'>]><scxml><state/></scxml>");
        assert_refused(&source, 2, "cannot declare XML entities");
    }
}

#[test]
fn an_element_has_a_limited_number_of_attributes() {
    let state =
        |count| format!("<state{}/>", (0..count).map(|n| format!(" a{n} = '>\"'")).collect::<String>());
    import(&format!("<scxml>{}<!-- {} --></scxml>", state(256), state(257)), None).unwrap();
    for count in [257, 200_000] {
        assert_refused(&format!("\n<scxml>\n{}</scxml>", state(count)), 3, "more than 256 attributes");
    }
}

#[test]
fn a_chart_has_a_limited_number_of_namespace_prefixes() {
    let chart = |count| {
        let states = (0..100).map(|n| format!("\n<state xmlns:p{}='urn:x'/>", n % count));
        format!("<scxml>{}</scxml>", states.collect::<String>())
    };
    import(&chart(32), None).unwrap();
    assert_refused(&chart(33), 34, "more than 32 namespace prefixes");
}
