import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { go, Link, useHere, useParams } from "../../address";
import { useRow, useRows } from "../../api";
import { Difference } from "../../ui/Difference";
import { Select } from "../../ui/fields";
import { Card, Empty, Loaded } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { Source, Status, Time } from "../../ui/values";

export function useVersions(workflow: string): UseQueryResult<{ version: number; created_at: string }[]> {
  return useRows("versions", { workflow });
}

export function useSource(
  workflow: string,
  version: number | string | null | undefined,
): UseQueryResult<{ source: string } | null> {
  return useRow("source", { workflow, version }, { enabled: version != null });
}

export function Versions({ name }: { name: string }): ReactNode {
  const [params, here, versions] = [useParams(), useHere(), useVersions(name)];
  const version = params.version ?? versions.data?.[0]?.version;
  const [source, other] = [useSource(name, version), useSource(name, params.against)];
  const findings = useRows<{ version: number; severity: string; line: number; message: string }>("findings", {
    workflow: name,
  });
  const others = versions.data?.map((it) => String(it.version)).filter((it) => it !== String(version)) ?? [];
  const compare = others.length > 0 && (
    <div className="inline">
      <Select
        label="Compare with"
        value={params.against ?? ""}
        options={[["", "None"], ...others]}
        onChange={(event) => go(here({ against: event.target.value }))}
      />
    </div>
  );
  return (
    <div className="split">
      <Card title={`Version ${version ?? ""}`} actions={compare}>
        <Loaded query={source}>
          {(found) =>
            found &&
            (other.data ? (
              <Difference before={other.data.source} after={found.source} />
            ) : (
              <Source text={found.source} />
            ))
          }
        </Loaded>
      </Card>
      <div className="stack">
        <Card title="Versions">
          <Table
            rows={versions.data ?? []}
            columns={{
              Version: (it) => <Link to={here({ version: it.version, against: null })}>Version {it.version}</Link>,
              Defined: (it) => <Time at={it.created_at} exact />,
              _Changes: (it) =>
                it.version > 1 && <Link to={here({ version: it.version, against: it.version - 1 })}>Changes</Link>,
            }}
          />
        </Card>
        <Card title="Checked against the database">
          <Loaded query={findings}>
            {(rows) => (
              <Table
                rows={rows}
                empty={<Empty title="No findings">The versions in use compile.</Empty>}
                columns={{
                  Finding: (it) => (
                    <>
                      <Status of={it.severity} /> {it.message}
                    </>
                  ),
                  "#Where": (it) => `v${it.version}, line ${it.line}`,
                }}
              />
            )}
          </Loaded>
        </Card>
      </div>
    </div>
  );
}
