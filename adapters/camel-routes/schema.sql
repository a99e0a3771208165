CREATE TABLE reservations (id text PRIMARY KEY, quantity integer NOT NULL);
