-- Instances that start together take turns.
SELECT pg_advisory_xact_lock(1);

CREATE TABLE IF NOT EXISTS inbox (message_id uuid PRIMARY KEY);

-- It has no unique key: only the inbox keeps an order from being paid twice.
CREATE TABLE IF NOT EXISTS payments (order_id uuid NOT NULL, paid_at timestamptz NOT NULL DEFAULT now());

CREATE TABLE IF NOT EXISTS ledger (order_id uuid NOT NULL, account text NOT NULL);

CREATE OR REPLACE FUNCTION pay(id uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO inbox VALUES (id);
  INSERT INTO payments VALUES (id);
EXCEPTION WHEN unique_violation THEN
  RETURN;
END $$;
