http:
  payments:
    url: http://127.0.0.1:8481/payments
    headers: {Authorization: Bearer stand-in-key}   # or {env: NAME}
    workflows: [order]
  carrier:
    url: http://127.0.0.1:8481/carrier
    workflows: [order]
email:
  office:
    url: smtp://127.0.0.1:8482
    from: Shop <orders@shop.example>
    workflows: [order, mail_operator]
webhooks:
  listen: 127.0.0.1:8483
  routes:
    carrier:
      scheme: standard
      secret: whsec_c3RhbmQtaW4gc2VjcmV0IG9mIHRoZSBjYXJyaWVy
      workflow: order
      key: /data/tracking
      event: /type
      hold_for: 1 day
