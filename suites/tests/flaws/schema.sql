-- The tables of every service that writes to PostgreSQL. Each uses the ones that it needs.
CREATE TABLE inbox (key text PRIMARY KEY);
-- The subject file names the table behind the view. These names would break any SQL that they were pasted into.
CREATE SCHEMA "Bill'ing";
CREATE TABLE "Bill'ing"."Pay""ments; --" ("Order %I $$ id" text NOT NULL);
CREATE VIEW payments (order_id) AS TABLE "Bill'ing"."Pay""ments; --";
CREATE TABLE unique_payments (order_id text PRIMARY KEY);
CREATE TABLE outbox (position bigserial PRIMARY KEY, order_id text NOT NULL);
CREATE TABLE relayed AS SELECT 0::bigint AS position;
