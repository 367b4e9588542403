package catalog

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"time"
)

// NameList is a list of teams or groups in one TEXT column.
type NameList []string

// Value implements driver.Valuer.
func (l NameList) Value() (driver.Value, error) {
	data, err := json.Marshal([]string(l))
	return string(data), err
}

// Scan implements sql.Scanner.
func (l *NameList) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return fmt.Errorf("a list column holds %T", src)
	}
	return json.Unmarshal([]byte(text), l)
}

// Token is a bearer token. Its secret is never stored.
type Token struct {
	ID    string   `json:"id"`
	Hash  string   `json:"-"`
	Name  string   `json:"name"`
	Role  string   `json:"role"`
	Teams NameList `json:"teams,omitempty"`
	Repo  string   `json:"repo,omitempty"`
	// Person answers for the token. Creator is the name under which it was made.
	Person  string `json:"person"`
	Creator string `json:"creator"`
	Created Time   `json:"created"`
	// Expires is zero only for the token that the operator's environment sets.
	Expires Time `json:"expires,omitzero"`
	Revoked Time `json:"revoked,omitzero"`
}

// Expired reports whether the token's time is over.
func (t Token) Expired() bool { return !t.Expires.IsZero() && !time.Now().Before(t.Expires.Time) }

func (s session) insertToken(t Token) error {
	return s.exec(`INSERT INTO tokens (id, hash, name, role, teams, repo, person, creator, created, expires, revoked)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0) ON CONFLICT (hash) DO NOTHING`,
		t.ID, t.Hash, t.Name, t.Role, t.Teams, t.Repo, t.Person, t.Creator, t.Created, t.Expires)
}

// AddToken stores a token.
func (c *Catalog) AddToken(ctx context.Context, t Token) error {
	return c.tx(ctx, func(s session) error { return s.insertToken(t) })
}

// AddFirstToken stores the token only if its creator has never made one, and reports whether it did.
func (c *Catalog) AddFirstToken(ctx context.Context, t Token) (added bool, err error) {
	err = c.tx(ctx, func(s session) error {
		var earlier int
		err := s.get(&earlier, `SELECT COUNT(*) FROM tokens WHERE creator = ?`, t.Creator)
		if added = earlier == 0; err != nil || !added {
			return err
		}
		return s.insertToken(t)
	})
	return added, err
}

// ReplaceTokens makes t the only token of its creator that works. One that was revoked stays so.
func (c *Catalog) ReplaceTokens(ctx context.Context, t Token) error {
	return c.tx(ctx, func(s session) error {
		if err := s.exec(`DELETE FROM tokens WHERE creator = ? AND hash <> ? AND revoked = 0`, t.Creator, t.Hash); err != nil {
			return err
		}
		return s.insertToken(t)
	})
}

// TokenByHash returns a token whether or not it still works, or ErrNotFound.
func (c *Catalog) TokenByHash(ctx context.Context, hash string) (t Token, err error) {
	err = c.read(ctx).get(&t, `SELECT * FROM tokens WHERE hash = ?`, hash)
	return t, err
}

// Tokens returns one page of tokens, by id.
func (c *Catalog) Tokens(ctx context.Context, after string, limit int) ([]Token, error) {
	tokens := []Token{}
	err := c.read(ctx).list(&tokens, `SELECT * FROM tokens WHERE id > ? ORDER BY id LIMIT ?`, after, pageSize(limit))
	return tokens, err
}

// RevokeToken ends a token and returns it, or fails with ErrNotFound.
func (c *Catalog) RevokeToken(ctx context.Context, id string) (t Token, err error) {
	err = c.tx(ctx, func(s session) error {
		if err := s.exec(`UPDATE tokens SET revoked = ? WHERE id = ? AND revoked = 0`, now(), id); err != nil {
			return err
		}
		return s.get(&t, `SELECT * FROM tokens WHERE id = ?`, id)
	})
	return t, err
}

// BrowserSession is a sign-in. It has either TokenHash, or Person and Groups.
type BrowserSession struct {
	Hash      string
	TokenHash string `db:"token_hash"`
	Person    string
	Groups    NameList `db:"member_of"`
	Expires   Time
}

// AddBrowserSession stores a session, and forgets those that have expired.
func (c *Catalog) AddBrowserSession(ctx context.Context, b BrowserSession) error {
	return c.tx(ctx, func(s session) error {
		if err := s.exec(`DELETE FROM browser_sessions WHERE expires <= ?`, now()); err != nil {
			return err
		}
		return s.exec(`INSERT INTO browser_sessions (hash, token_hash, person, member_of, expires) VALUES (?, ?, ?, ?, ?)`,
			b.Hash, b.TokenHash, b.Person, b.Groups, b.Expires)
	})
}

// BrowserSession returns a session that has not expired, or ErrNotFound.
func (c *Catalog) BrowserSession(ctx context.Context, hash string) (b BrowserSession, err error) {
	err = c.read(ctx).get(&b, `SELECT * FROM browser_sessions WHERE hash = ? AND expires > ?`, hash, now())
	return b, err
}

// EndBrowserSession forgets a session, if there is one.
func (c *Catalog) EndBrowserSession(ctx context.Context, hash string) error {
	return c.tx(ctx, func(s session) error { return s.exec(`DELETE FROM browser_sessions WHERE hash = ?`, hash) })
}
