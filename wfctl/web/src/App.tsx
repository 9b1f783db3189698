import { useQuery } from "@tanstack/react-query";
import {
  CalendarClock,
  Inbox as InboxIcon,
  LayoutDashboard,
  List,
  LogOut,
  PenTool,
  SunMoon,
  TriangleAlert,
} from "lucide-react";
import { type ComponentType, lazy, type ReactNode, Suspense, useEffect } from "react";
import { address, basePath, Link, useParams, useScreen } from "./address";
import { Failure, queries, request, run } from "./api";
import { forgetKeptDrafts } from "./designer/history";
import { sentence } from "./format";
import { type Me, MeContext } from "./rights";
import { Inbox } from "./screens/inbox/Inbox";
import { Instance } from "./screens/instance/Instance";
import { Instances } from "./screens/instances/Instances";
import { Overview } from "./screens/Overview";
import { Problem } from "./screens/problems/Problem";
import { Problems } from "./screens/problems/Problems";
import { SignIn } from "./screens/SignIn";
import { Group } from "./screens/schedules/Group";
import { Run } from "./screens/schedules/Run";
import { Schedules } from "./screens/schedules/Schedules";
import { Workflow } from "./screens/workflow/Workflow";
import { Boundary } from "./ui/Boundary";
import { Overlays } from "./ui/Dialog";
import { Empty, Fault, Loaded, Page } from "./ui/layout";

import { forgetDrafts } from "./ui/useDraft";

interface Session {
  login: boolean;
  readOnly: boolean;
  signedIn: boolean;
}

const Designer = lazy(() => import("./designer/Designer"));

const SECTIONS = [
  { name: "Overview", Icon: LayoutDashboard, screens: { "": Overview, workflow: Workflow } },
  { name: "Instances", Icon: List, screens: { instances: Instances, instance: Instance } },
  { name: "Problems", Icon: TriangleAlert, screens: { problems: Problems, problem: Problem } },
  { name: "Inbox", Icon: InboxIcon, screens: { inbox: Inbox } },
  { name: "Schedules", Icon: CalendarClock, screens: { schedules: Schedules, group: Group, run: Run } },
  { name: "Designer", Icon: PenTool, screens: { designer: Designer } },
];
const SCREENS = new Map<string, ComponentType>(SECTIONS.flatMap((it) => Object.entries(it.screens)));

export function App(): ReactNode {
  const session = useQuery({ queryKey: ["session"], queryFn: () => request<Session>("GET", "session") });
  const isSignedOut = session.data?.signedIn === false;
  // The next person must see nothing of the last one's.
  useEffect(() => {
    if (!isSignedOut) return;
    queries.removeQueries({ predicate: (query) => query.queryKey[0] !== "session" });
    forgetDrafts();
  }, [isSignedOut]);
  if (session.data) return isSignedOut ? <SignIn hasLogin={session.data.login} /> : <Shell session={session.data} />;
  return <main>{session.error && <Fault error={session.error} />}</main>;
}

function switchTheme(): void {
  const { dataset } = document.documentElement;
  const isDark =
    dataset.theme === "system" ? matchMedia("(prefers-color-scheme: dark)").matches : dataset.theme === "dark";
  dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}

async function signOut(): Promise<void> {
  await request("DELETE", "session");
  forgetKeptDrafts();
  await queries.invalidateQueries({ queryKey: ["session"] });
}

function NotFound(): ReactNode {
  return (
    <Page title="Not found">
      <Empty title="There is no such page">Choose one from the menu.</Empty>
    </Page>
  );
}

function Shell({ session }: { session: Session }): ReactNode {
  const [screen, { id, name }] = [useScreen(), useParams()];
  const me = useQuery({
    queryKey: ["me"],
    queryFn: async () => (await run<Me>("me"))[0] as Me,
    refetchInterval: (query) => (query.state.error ? 2000 : 30000),
  });
  const outage = me.error instanceof Failure && me.error.isOutage ? me.error.message : null;
  useEffect(() => (outage ? () => void queries.invalidateQueries() : undefined), [outage]);
  const Screen = SCREENS.get(screen) ?? NotFound;
  const readOnly = session.readOnly || me.data?.is_standby === true;
  return (
    <div className="shell">
      <header className="sidebar">
        <div className="brand">
          <img src={`${basePath}icon.svg`} alt="" width="24" height="24" />
          <div>
            <strong>Workflows</strong>
            <small>{me.data?.database}</small>
          </div>
        </div>
        <nav aria-label="Screens">
          {SECTIONS.filter((it) => it.name !== "Designer" || (me.data?.may_define && !readOnly)).map(
            ({ name, Icon, screens }) => (
              <Link
                key={name}
                to={address(Object.keys(screens)[0] ?? "")}
                aria-current={Object.hasOwn(screens, screen) ? "page" : undefined}
              >
                <Icon size={16} />
                {name}
              </Link>
            ),
          )}
        </nav>
        <div className="account">
          <div>
            <strong>{me.data?.actor ?? me.data?.role}</strong>
            {readOnly && <small>Read-only</small>}
          </div>
          <button type="button" className="quiet" aria-label="Switch between light and dark" onClick={switchTheme}>
            <SunMoon size={16} />
          </button>
          {session.login && (
            <button type="button" className="quiet" aria-label="Sign out" onClick={signOut}>
              <LogOut size={16} />
            </button>
          )}
        </div>
      </header>
      <main>
        {outage && (
          <p className="banner" role="alert">
            {sentence(outage)}. What you see may be out of date. Trying again…
          </p>
        )}
        <Loaded query={me}>
          {(found) => (
            <MeContext value={{ ...found, readOnly }}>
              <Overlays>
                <Boundary key={screen === "inbox" ? screen : `${screen} ${id} ${name}`}>
                  <Suspense>
                    <Screen />
                  </Suspense>
                </Boundary>
              </Overlays>
            </MeContext>
          )}
        </Loaded>
      </main>
    </div>
  );
}
