# Posts one reservation. A failure is tried twice more, unless the request was rejected, and then dead-lettered.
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
            - org.apache.camel.http.base.HttpOperationFailedException
          onWhen:
            simple: "${exception.statusCode} < 500 && ${exception.statusCode} != 429"
          redeliveryPolicy:
            maximumRedeliveries: 0

- route:
    id: reserve
    routeConfigurationId: dead-letters
    from:
      uri: direct:reserve
      steps:
        - to: "{{env:STOCK_URL}}/v1/reservations?httpMethod=POST"
