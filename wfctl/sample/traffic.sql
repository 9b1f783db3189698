-- Keeps the shop busy, and gives the workers a long job to be seen at.

set client_min_messages = error;
set role shop;
create sequence order_number start 2000;

select wf_define($$
name: traffic
keep_history: 50
type: parallel
states:
  customers:
    after:
      every: 8 seconds
      actions:
        - sql: call answer()
        - sql: select place_order(nextval('order_number'))
  stocktaking:
    job:
      while: true
      actions: {sql: select pg_sleep(20)}
$$);
select wf_start('traffic', 'shop');
