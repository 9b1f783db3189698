a paid order is delivered:
  - start: {amount: 30, address: 1 Quay Street, email: ada@shop.example}
  - complete: charging
  - complete: booking
    result: {status: 201, body: {tracking: T-1}}
    expect: {states: in_transit}
  - send: parcel.delivered
    expect: {states: delivered}
  - send: cancel
    expect: {error: true}

a declined card ends it:
  - start: {amount: 5000}
  - fail: charging
    code: "402"
    expect: {states: declined}

a cancelled order is refunded:
  - start: {amount: 30}
  - complete: charging
  - send: cancel
    expect: {states: refunding}
  - complete: refunding
    expect: {states: cancelled}
