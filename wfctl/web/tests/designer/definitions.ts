import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

function filesIn(folder: string, pattern: RegExp) {
  const names = readdirSync(folder, { recursive: true, encoding: "utf8" }).sort();
  return names.filter((name) => pattern.test(name) && !name.includes("node_modules")).map((name) => join(folder, name));
}

/** Every workflow in examples/ and the manual, by where it is. */
export const DEFINITIONS = new Map(
  [...filesIn("../../examples", /\.(sql|yaml)$/), ...filesIn("../../docs", /\.md$/), "../../README.md"].flatMap(
    (path) => {
      const whole = readFileSync(path, "utf8");
      const texts = path.endsWith(".yaml")
        ? [whole]
        : [...whole.matchAll(/wf_define\(\$(\w*)\$(.*?)\$\1\$|```yaml\n(.*?)```/gs)].map((it) => it[2] ?? it[3]);
      const workflows = texts.filter((text) => /^name:/m.test(text) && /^states:/m.test(text));
      return workflows.map((text) => [`${path.slice(6)} ${text.match(/^name: (\S+)/m)[1]}`, text]);
    },
  ),
);

const charts = join(process.env.WF_TEST_DATA ?? "none", "charts");

/** Published charts in SCXML and XState. */
export const CHARTS = existsSync(charts) ? filesIn(charts, /^[^.]*\.(scxml|json)$/) : [];
