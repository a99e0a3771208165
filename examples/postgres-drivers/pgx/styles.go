package main

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A style gives each order exactly one payment, and takes up to batchSize of them at once.
type style struct {
	batchSize int
	write     func(ctx context.Context, pool *pgxpool.Pool, orders []string) error
}

var styles = map[string]style{
	"upsert":       {1, upsert},
	"serializable": {1, serializable},
	"multi-row":    {10, multiRow},
	"batch":        {10, batch},
	"copy":         {10, copyFrom},
}

const insert = "INSERT INTO payments (order_id) VALUES ($1)"

func upsert(ctx context.Context, pool *pgxpool.Pool, orders []string) error {
	_, err := pool.Exec(ctx, insert+" ON CONFLICT (order_id) DO UPDATE SET paid_at = now()",
		pgx.QueryExecModeSimpleProtocol, orders[0])
	return err
}

// serializable may check first, since at this level the loser of a race gets a retryable error.
func serializable(ctx context.Context, pool *pgxpool.Pool, orders []string) error {
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.Serializable}, func(tx pgx.Tx) error {
		var paid bool
		err := tx.QueryRow(ctx, "SELECT EXISTS (SELECT FROM payments WHERE order_id = $1)", orders[0]).Scan(&paid)
		if err == nil && !paid {
			_, err = tx.Exec(ctx, insert, orders[0])
		}
		return err
	})
}

func multiRow(ctx context.Context, pool *pgxpool.Pool, orders []string) error {
	_, err := pool.Exec(ctx, "INSERT INTO payments (order_id) SELECT unnest($1::text[]) ON CONFLICT DO NOTHING", orders)
	return err
}

// batch sends a pipeline, which the server runs as one implicit transaction.
func batch(ctx context.Context, pool *pgxpool.Pool, orders []string) error {
	var statements pgx.Batch
	for _, order := range orders {
		statements.Queue(insert+" ON CONFLICT DO NOTHING", order)
	}
	return pool.SendBatch(ctx, &statements).Close()
}

func copyFrom(ctx context.Context, pool *pgxpool.Pool, orders []string) error {
	rows := pgx.CopyFromSlice(len(orders), func(i int) ([]any, error) { return []any{orders[i]}, nil })
	_, err := pool.CopyFrom(ctx, pgx.Identifier{"payments"}, []string{"order_id"}, rows)
	// After a unique violation in a batch, the other orders have no row yet.
	if len(orders) == 1 && sqlState(err) == "23505" {
		return nil
	}
	return err
}

func sqlState(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}
