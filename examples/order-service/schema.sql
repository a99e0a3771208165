-- The messages that have been handled. The key is what stops a second copy, also when two instances race.
CREATE TABLE inbox (
    message_id  text PRIMARY KEY,
    received_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE orders (
    number     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    message_id text NOT NULL,
    tenant     text,
    name       text NOT NULL
);

-- The events that the broker has yet to confirm. A relay that takes one moves `due_at` ahead.
CREATE TABLE outbox (
    id      uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    key     text NOT NULL,
    payload text NOT NULL,
    due_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON outbox (due_at);
