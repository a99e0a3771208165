- route:
    id: single
    from:
      uri: kafka:reservations?groupId=warehouse
      steps:
        - to: direct:reserve
