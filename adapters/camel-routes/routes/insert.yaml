# In place of reserve.yaml: stores one reservation in PostgreSQL, with the same retries and dead letters.
- beans:
    - name: stock
      type: com.zaxxer.hikari.HikariDataSource
      properties:
        jdbcUrl: "{{env:DATABASE_URL}}"
        username: "{{env:DATABASE_USER}}"
        password: "{{env:DATABASE_PASSWORD}}"

- routeConfiguration:
    id: dead-letters
    errorHandler:
      deadLetterChannel:
        deadLetterUri: kafka:reservations.dead
        useOriginalMessage: true
        redeliveryPolicy:
          maximumRedeliveries: 2
    onException:
      - onException:
          exception:
            - org.springframework.dao.DataIntegrityViolationException
          redeliveryPolicy:
            maximumRedeliveries: 0

- route:
    id: reserve
    routeConfigurationId: dead-letters
    from:
      uri: direct:reserve
      steps:
        - to: >-
            sql:INSERT INTO reservations
            SELECT message ->> 'reservationId', CAST(message ->> 'quantity' AS integer)
            FROM CAST(:#${body} AS json) AS message
            ON CONFLICT DO NOTHING
