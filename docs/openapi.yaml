openapi: 3.1.0
info:
  title: rectool serve
  version: "1"
  description: Scores and lists from one trained model. serving.md says more.
security: [{}, {key: []}]
paths:
  /score:
    post:
      summary: Scores rows with a model of labels.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ScoreRequest"}}}
      responses:
        "200":
          description: A score for each row. A bad row has null, and an entry in `errors`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Scores"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /recommend:
    post:
      summary: Lists the best items for one user, or those that are like one item.
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/ListRequest"}}}
      responses:
        "200":
          description: The list, the best item first.
          content: {application/json: {schema: {$ref: "#/components/schemas/List"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /health:
    get:
      summary: Says that a model is loaded.
      security: []
      responses:
        "200":
          description: It is.
          content:
            application/json:
              schema:
                type: object
                required: [status, reload_failing]
                additionalProperties: false
                properties: {status: {const: ok}, reload_failing: {type: boolean}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /schema:
    get:
      summary: Lists the columns that the model takes.
      responses:
        "200":
          description: Those that the server joins or computes itself are left out.
          content: {application/json: {schema: {$ref: "#/components/schemas/Schema"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /metrics:
    get:
      summary: Gives the counts of requests and of values.
      responses:
        "200":
          description: They are in Prometheus's text format.
          content: {text/plain: {schema: {type: string}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
components:
  securitySchemes:
    key: {type: http, scheme: bearer}
  responses:
    Refused:
      description: The request is wrong, lacks the key, or is past a limit. Sending it again will not help.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Failed:
      description: With 503, the server is overloaded, and the request may be sent again.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Id: {type: [string, integer]}
    Ids: {type: array, items: {$ref: "#/components/schemas/Id"}}
    Error:
      type: object
      required: [error]
      additionalProperties: false
      properties: {error: {type: string}}
    ScoreRequest:
      type: object
      required: [rows]
      additionalProperties: false
      properties:
        context: {type: object, description: The columns that all the rows share.}
        rows: {type: array, maxItems: 10000, items: {type: object}}
    Scores:
      type: object
      required: [scores, errors, checkpoint]
      additionalProperties: false
      properties:
        scores: {type: object, additionalProperties: {type: array, items: {type: [number, "null"]}}}
        errors:
          type: array
          items:
            type: object
            required: [row, slot, message]
            additionalProperties: false
            properties:
              row: {type: integer, minimum: 0, description: Its place in `rows`.}
              slot: {type: string}
              message: {type: string}
        checkpoint: {type: string}
    ListRequest:
      type: object
      additionalProperties: false
      anyOf: [{required: [user]}, {required: [history]}, {required: [similar]}]
      properties:
        user: {$ref: "#/components/schemas/Id"}
        history:
          type: array
          items:
            type: object
            required: [item]
            additionalProperties: false
            properties: {item: {$ref: "#/components/schemas/Id"}, time: {type: [string, number, "null"]}}
        similar: {$ref: "#/components/schemas/Id"}
        top: {type: integer, minimum: 1, maximum: 10000, default: 10}
        seen: {enum: [keep, drop]}
        among: {$ref: "#/components/schemas/Ids"}
        exclude: {$ref: "#/components/schemas/Ids"}
    List:
      type: object
      required: [items, source, checkpoint]
      additionalProperties: false
      properties:
        items:
          type: array
          items:
            type: object
            required: [item, score]
            additionalProperties: false
            properties: {item: {type: string}, score: {type: number}}
        source: {enum: [model, recent]}
        checkpoint: {type: string}
    Schema:
      type: object
      required: [model, route, columns, checkpoint]
      additionalProperties: false
      properties:
        model: {type: string}
        route: {enum: [/score, /recommend]}
        columns:
          type: object
          additionalProperties:
            type: object
            required: [kind]
            additionalProperties: false
            properties:
              kind: {enum: [id, list, sequence, text, weights, number, time, user, item]}
              dim: {type: integer}
              size: {type: integer}
              weighted: {type: boolean}
        scores: {type: array, items: {type: string}}
        checkpoint: {type: string}
