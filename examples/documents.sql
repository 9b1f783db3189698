-- A pipeline for document_worker.py. However many workers run, the provider gets at most three calls at once, and
-- each tenant has a rate of its own. Urgent documents go first.
--
--   psql -v ON_ERROR_STOP=1 -f examples/documents.sql mydb
--   pip install -r examples/requirements.txt
--   DATABASE_URL=postgresql:///mydb python3 examples/document_worker.py

create extension if not exists workflow_engine;

select wf_define_limit('provider', max_claimed => 3);
select wf_define_limit('tenant', max_rate => 4, per => '1 second');
select wf_define_limit('tenant', max_rate => 100, per => '1 second', key => 'initech');

select wf_define($$
name: document
initial: extracting
retry: {retries: 5, delay: 1 second, jitter: 0.5}
on_error: {code: unreadable, target: unreadable}
states:
  extracting:
    task:
      queue: documents
      input: {step: "'extract'", text: wf.data->'content'}
      priority: &priority case when (wf.data->>'urgent')::boolean then 10 else 0 end
      limits: &limits [provider, {name: tenant, key: wf.data->>'tenant'}]
    on_done:
      target: summarizing
      actions:
        set: {text: wf.payload->'text'}
  summarizing:
    task:
      queue: documents
      input: {step: "'summarize'", text: wf.data->'text'}
      priority: *priority
      limits: *limits
    on_done: summarized
  summarized: {type: final, output: wf.payload}
  unreadable: {type: final, failure: true}
$$);

select count(wf_start('document', tenant || '/' || n, jsonb_build_object(
    'tenant', tenant, 'urgent', n = 5, 'content', case when n = 3 then '' else 'Minutes of meeting ' || n || '. All agreed.' end)))
from unnest('{acme, initech}'::text[]) tenant, generate_series(1, 5) n;

select name, key, max_claimed, max_rate, per, claimed from wf_limits order by name, key;
