CREATE TABLE payments (
  order_id text PRIMARY KEY,
  paid_at timestamptz NOT NULL DEFAULT now()
);
