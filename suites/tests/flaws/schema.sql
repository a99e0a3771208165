-- The tables of every service that writes to PostgreSQL. Each uses the ones that it needs.
CREATE TABLE inbox (key text PRIMARY KEY);
CREATE TABLE payments (order_id text NOT NULL);
CREATE TABLE unique_payments (order_id text PRIMARY KEY);
CREATE TABLE outbox (position bigserial PRIMARY KEY, order_id text NOT NULL);
CREATE TABLE relayed AS SELECT 0::bigint AS position;
