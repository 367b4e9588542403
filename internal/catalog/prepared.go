package catalog

import (
	"context"
	"database/sql"
	"sync"

	"github.com/jmoiron/sqlx"
)

// maxPrepared bounds the statements kept for each connection. The queries are fixed text, but for
// filters and lists of placeholders.
const maxPrepared = 512

// prepared keeps SQLite from compiling a statement each time that it runs, which would cost more
// than running it.
type prepared struct {
	source

	mu         sync.Mutex
	statements map[string]*sqlx.Stmt
}

type source interface {
	runner
	PreparexContext(ctx context.Context, query string) (*sqlx.Stmt, error)
}

func newPrepared(from source) *prepared {
	return &prepared{source: from, statements: map[string]*sqlx.Stmt{}}
}

// statement returns nil when the query is not kept. Running it unprepared then reports its error.
func (p *prepared) statement(ctx context.Context, query string) *sqlx.Stmt {
	p.mu.Lock()
	defer p.mu.Unlock()
	statement := p.statements[query]
	if statement == nil && len(p.statements) < maxPrepared {
		var err error
		if statement, err = p.PreparexContext(ctx, query); err != nil {
			return nil
		}
		p.statements[query] = statement
	}
	return statement
}

func (p *prepared) QueryxContext(ctx context.Context, query string, args ...any) (*sqlx.Rows, error) {
	if statement := p.statement(ctx, query); statement != nil {
		return statement.QueryxContext(ctx, args...)
	}
	return p.source.QueryxContext(ctx, query, args...)
}

func (p *prepared) QueryRowxContext(ctx context.Context, query string, args ...any) *sqlx.Row {
	if statement := p.statement(ctx, query); statement != nil {
		return statement.QueryRowxContext(ctx, args...)
	}
	return p.source.QueryRowxContext(ctx, query, args...)
}

func (p *prepared) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if statement := p.statement(ctx, query); statement != nil {
		return statement.ExecContext(ctx, args...)
	}
	return p.source.ExecContext(ctx, query, args...)
}

// close is needed when the source is one connection, which does not close its statements.
func (p *prepared) close() {
	for _, statement := range p.statements {
		_ = statement.Close() // the connection is being given up
	}
}
