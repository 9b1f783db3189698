export interface InstanceRow {
  id: string;
  workflow: string;
  key: string;
  version: number;
  status: string;
  completion: string | null;
  states: string[];
  active_states: string[];
  seq: string;
  reason: string | null;
  row_name: string | null;
  created_at: string;
  updated_at: string;
  completed_at: string | null;
  last_entry_no: number;
  data: string;
  output: string | null;
  done: string | null;
  total: string | null;
  capabilities: string[];
  aliases: string[];
  notes: Record<string, string>;
  parent: { id: string; workflow: string; key: string } | null;
}
