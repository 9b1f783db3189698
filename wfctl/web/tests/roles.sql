create role operator login password 'öperator''s secret';
create role approver login password 'approver' in role approvers;
create role viewer login password 'viewer';
create role stranger login;

select wf_grant(name, 'operator', '{read,start,send,operate}', kind), wf_grant(name, 'viewer', '{read}', kind)
  from wf_grants where grantee = 'shop';
select wf_grant('expense', 'approver', '{work}');
select pg_reload_conf();
