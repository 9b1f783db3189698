# Charges by HTTP, waits for the carrier's webhook and mails the customer. A cancelled order is refunded.
name: order
initial: buying
problems:
  flows: {default: mail_operator}
states:
  buying:
    initial: charging
    on: {cancel: refunding}
    states:
      charging:
        task:
          http:
            connection: payments
            path: /orders/{order}/charges
            values: {order: wf.key}
            body: {amount: wf.data->'amount'}
        # The charge's key finds it at the provider, even if its answer never came.
        undo:
          task:
            http:
              connection: payments
              path: /refunds
              body: {charge: wf.payload->'idempotency_key'}
        on_done: booking
        on_error: {code: "402", target: declined}
      booking:
        task:
          http:
            connection: carrier
            path: /parcels
            body: {address: wf.data->'address'}
        on_done:
          target: in_transit
          actions:
            alias: wf.payload->'body'->>'tracking'
      in_transit:
        on: {parcel.delivered: delivered}
  refunding: {compensate: all, on_done: cancelled}
  delivered:
    type: final
    entry:
      task:
        email:
          connection: office
          to: wf.data->>'email'
          subject: "'Order ' || wf.key || ' has arrived'"
          text: {literal: Thank you for your order.}
  declined: {type: final, failure: true}
  cancelled: {type: final, failure: true}
