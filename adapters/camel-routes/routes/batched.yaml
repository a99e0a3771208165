- beans:
    - name: lines
      type: org.apache.camel.processor.aggregate.StringAggregationStrategy
      properties:
        delimiter: "\n"

- route:
    id: batched
    from:
      uri: kafka:reservations?groupId=warehouse&batching=true
      steps:
        - setProperty:
            name: batch
            simple: "${body}"
        - choice:
            when:
              - simple: "${body.size()} > 1"
                steps:
                  - to: direct:together
            otherwise:
              steps:
                - to: direct:one-by-one

# Posts a line for each reservation. If that fails, each goes by itself.
- route:
    id: together
    from:
      uri: direct:together
      steps:
        - split:
            simple: "${body}"
            aggregationStrategy: lines
            steps:
              - setBody:
                  simple: "${body.getMessage().getBody()}"
        - doTry:
            steps:
              - to: "{{env:STOCK_URL}}/v1/reservations?httpMethod=POST"
              - doCatch:
                  exception:
                    - java.lang.Exception
                  steps:
                    - to: direct:one-by-one

- route:
    id: one-by-one
    from:
      uri: direct:one-by-one
      steps:
        - split:
            exchangeProperty: batch
            steps:
              # Splitting a list of one message makes that the current one, with its key and headers.
              - split:
                  simple: "${list(${body.getMessage()})}"
                  steps:
                    - to: direct:reserve
