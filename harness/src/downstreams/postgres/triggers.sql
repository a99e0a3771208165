-- What Ackid adds to a scenario's database. `sign.rs` reads what the triggers say, and `control.rs` answers.
CREATE SCHEMA ackid;
GRANT USAGE ON SCHEMA ackid TO PUBLIC;

CREATE TABLE ackid.target (name text NOT NULL, id_column text NOT NULL);

-- The subject's table, quoted. A dot stands after the name of a schema.
CREATE FUNCTION ackid.table_name() RETURNS text LANGUAGE sql SECURITY DEFINER AS $$
  SELECT CASE strpos(name, '.')
    WHEN 0 THEN quote_ident(name)
    ELSE format('%I.%I', split_part(name, '.', 1), substr(name, strpos(name, '.') + 1))
  END FROM ackid.target
$$;

-- No setting keeps a message of the level INFO from the client, and so from the tap.
CREATE FUNCTION ackid.say(what text, value text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  RAISE INFO USING ERRCODE = 'ACK1D', MESSAGE = what, DETAIL = coalesce(left(value, 8192), '');
END $$;

-- Ackid answers by taking one of three advisory locks, which unlike a row can be seen from any snapshot.
CREATE FUNCTION ackid.ask(moment text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  ticket int := (extract(epoch FROM clock_timestamp()) * 1e6)::bigint % (1 << 29) * 4;
  pause float8 := 0.001;
BEGIN
  PERFORM ackid.say(moment, ticket || ' ' || pg_current_xact_id());
  LOOP
    PERFORM pg_sleep(pause);
    FOR verdict IN 0..2 LOOP
      CONTINUE WHEN CASE WHEN pg_try_advisory_lock_shared(pg_backend_pid(), ticket + verdict)
        THEN pg_advisory_unlock_shared(pg_backend_pid(), ticket + verdict) END;
      IF verdict = 1 THEN
        RAISE serialization_failure USING MESSAGE = 'Ackid: this write fails, and may be tried again';
      ELSIF verdict = 2 THEN
        RAISE check_violation USING MESSAGE = 'Ackid: this write fails for good';
      END IF;
      RETURN;
    END LOOP;
    pause := least(pause * 1.3, 0.025);
  END LOOP;
END $$;

-- Once for each statement that has written a row.
CREATE FUNCTION ackid.after_statement() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF current_setting('ackid.state', true) = 'written' THEN
    PERFORM set_config('ackid.state', 'asked', true), ackid.ask('statement');
  END IF;
  RETURN NULL;
END $$;

-- Runs after each change of the schema, since a subject may create its table itself.
CREATE FUNCTION ackid.attach() RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $attach$
DECLARE
  target regclass := to_regclass(ackid.table_name());
  id text := (SELECT id_column FROM ackid.target);
  -- A generated column has no value before the row is stored.
  moment text := (
    SELECT CASE attgenerated WHEN '' THEN 'BEFORE' ELSE 'AFTER' END
    FROM pg_attribute WHERE attrelid = target AND attname = id AND NOT attisdropped
  );
BEGIN
  IF moment IS NULL OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = target AND tgname = '~ackid row') THEN
    RETURN;
  END IF;
  EXECUTE format('CREATE OR REPLACE FUNCTION ackid.on_row() RETURNS trigger LANGUAGE plpgsql AS %L', format($$
    BEGIN
      IF NEW.%1$I::text IS DISTINCT FROM OLD.%1$I::text THEN
        PERFORM set_config('ackid.state', 'written', true), ackid.say('row', NEW.%1$I::text);
      END IF;
      RETURN NEW;
    END $$, id));
  -- It does not run for a row that was rolled back to a savepoint.
  EXECUTE format('CREATE OR REPLACE FUNCTION ackid.at_commit() RETURNS trigger LANGUAGE plpgsql AS %L', format($$
    BEGIN
      IF current_setting('ackid.state', true) IN ('written', 'asked') THEN
        PERFORM set_config('ackid.state', 'committing', true), ackid.ask('commit');
      END IF;
      PERFORM ackid.say('kept', NEW.%I::text);
      RETURN NULL;
    END $$, id));
  -- Triggers run in the order of their names, and these after the subject's own.
  EXECUTE format('CREATE TRIGGER "~ackid row" %s INSERT OR UPDATE ON %s
    FOR EACH ROW EXECUTE FUNCTION ackid.on_row()', moment, target);
  EXECUTE format('CREATE TRIGGER "~ackid statement" AFTER INSERT OR UPDATE ON %s
    EXECUTE FUNCTION ackid.after_statement()', target);
  EXECUTE format('CREATE CONSTRAINT TRIGGER "~ackid commit" AFTER INSERT OR UPDATE ON %s
    DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION ackid.at_commit()', target);
END $attach$;

CREATE FUNCTION ackid.after_migration() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM ackid.attach();
END $$;

CREATE EVENT TRIGGER ackid ON ddl_command_end
  WHEN TAG IN ('CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO', 'ALTER TABLE', 'CREATE SCHEMA', 'ALTER SCHEMA')
  EXECUTE FUNCTION ackid.after_migration();

-- The id of each row. It fails, in the server's words, if the table or the column is not there.
CREATE FUNCTION ackid.ids() RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
  RETURN QUERY EXECUTE format(
    'SELECT left(%I::text, 8192) FROM %s', (SELECT id_column FROM ackid.target), ackid.table_name()
  );
END $$;
