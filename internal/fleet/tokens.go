package fleet

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"regexp"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/fault"
)

const (
	defaultTokenLife = 90 * 24 * time.Hour
	maxTokenDays     = 366
	// firstTokenCreator cannot be the name of a token or a person.
	firstTokenCreator = "(serve)"
	firstTokenName    = "admin"
)

var (
	// tokenName has no room for @ or a colon, so a token never reads as someone who signed in.
	tokenName  = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$`)
	personName = regexp.MustCompile(`^[\pL\pN][^\pC\pZ]{0,253}$`)
)

// TokenOrder asks for a token.
type TokenOrder struct {
	Name    string      `json:"name"`
	Role    access.Role `json:"role,omitempty" jsonschema:"admin, member, viewer or auditor; member by default"`
	Teams   []string    `json:"teams,omitempty" jsonschema:"for a member or a viewer"`
	Repo    string      `json:"repo,omitempty" jsonschema:"makes it a CI job's token for this one repository"`
	Expires time.Time   `json:"expires,omitzero" jsonschema:"in 90 days by default, and at most 366"`
	Person  string      `json:"person,omitempty" jsonschema:"who answers for the token, if not the caller; on the private socket only"`
}

// NewToken is the only answer that holds a token's secret.
type NewToken struct {
	catalog.Token
	Secret string `json:"secret"`
}

func newToken(t catalog.Token, secret string) NewToken {
	t.ID, t.Hash, t.Created = "tok-"+strings.ToLower(rand.Text()[:12]), access.Hash(secret), catalog.Time{Time: time.Now().UTC()}
	return NewToken{Token: t, Secret: secret}
}

// CreateToken makes a token for which the caller answers, so that nobody makes a second person of
// themselves. Only the data folder's owner, who holds the database anyway, may name someone else.
func (s *Service) CreateToken(ctx context.Context, who access.Principal, order TokenOrder) (NewToken, error) {
	order.Role = cmp.Or(order.Role, access.Member)
	if order.Expires.IsZero() {
		order.Expires = time.Now().Add(defaultTokenLife)
	}
	if err := cmp.Or(who.Require(access.Administer), order.checkHolder(who), order.checkScope(s.Config())); err != nil {
		return NewToken{}, err
	}
	token := catalog.Token{Name: order.Name, Role: string(order.Role), Teams: order.Teams, Creator: who.Name,
		Person: cmp.Or(strings.ToLower(order.Person), who.Person), Expires: catalog.Time{Time: order.Expires.UTC()}}
	if order.Repo != "" {
		who.Local = false // a token is for a configured repository, never for a path
		repo, err := s.Repository(ctx, who, order.Repo)
		if err != nil {
			return NewToken{}, err
		}
		token.Repo = repo.ID
	}
	made := newToken(token, access.NewSecret())
	return made, s.Catalog.AddToken(ctx, made.Token)
}

func (o TokenOrder) checkHolder(who access.Principal) error {
	switch now := time.Now(); {
	case !tokenName.MatchString(o.Name):
		return fault.Invalid.New("a token's name has up to 64 letters, digits, dots, dashes and underscores")
	case o.Person != "" && !who.Local:
		return fault.Forbidden.New("you answer for the tokens that you make: only a command on the coordinator's own machine may name another person")
	case o.Person != "" && !personName.MatchString(o.Person):
		return fault.Invalid.New("name the person in one word, such as the email address with which they sign in")
	case !o.Expires.After(now) || o.Expires.After(now.AddDate(0, 0, maxTokenDays)):
		return fault.Invalid.New("a token expires within the next %d days", maxTokenDays)
	}
	return nil
}

func (o TokenOrder) checkScope(cfg *config.Fleet) error {
	fleetWide := o.Role == access.Admin || o.Role == access.Auditor
	switch {
	case !o.Role.Valid():
		return fault.Invalid.New("a role is admin, member, viewer or auditor, not %q", o.Role)
	case o.Repo != "" && (o.Role != access.Member || len(o.Teams) > 0):
		return fault.Invalid.New("a token for one repository takes no team and no other role")
	case fleetWide && len(o.Teams) > 0:
		return fault.Invalid.New("an %s sees every team: name none", o.Role)
	case !fleetWide && o.Repo == "" && len(o.Teams) == 0:
		return fault.Invalid.New("a %s's token needs a team or a repository", o.Role)
	}
	for _, team := range o.Teams {
		if !cfg.HasTeam(team) {
			return fault.Invalid.New("there is no team %q: %s", team, config.Suggest(team, cfg.TeamNames()))
		}
	}
	return nil
}

// TokenQuery selects a page of tokens.
type TokenQuery struct {
	After string `json:"after,omitempty"`
	Limit int    `json:"limit,omitempty"`
}

// ListTokens returns the tokens, also those that have ended.
func (s *Service) ListTokens(ctx context.Context, who access.Principal, q TokenQuery) (page Page[catalog.Token], err error) {
	if err := who.Require(access.Administer); err != nil {
		return page, err
	}
	if page.Items, err = s.Catalog.Tokens(ctx, q.After, q.Limit); len(page.Items) == pageSize(q.Limit) {
		page.Next = page.Items[len(page.Items)-1].ID
	}
	return page, err
}

// TokenRef names a token.
type TokenRef struct {
	ID string `json:"id"`
}

// RevokeToken ends a token, and the browser sessions that stand on it, on every coordinator at once.
func (s *Service) RevokeToken(ctx context.Context, who access.Principal, ref TokenRef) (catalog.Token, error) {
	if err := who.Require(access.Administer); err != nil {
		return catalog.Token{}, err
	}
	token, err := s.Catalog.RevokeToken(ctx, ref.ID)
	if errors.Is(err, catalog.ErrNotFound) {
		err = fault.NotFound.New("no token has that id: `coordinator token list` shows them")
	}
	return token, err
}

// Bearer returns the principal of the token with this access.Hash, or an Unauthenticated fault.
func (s *Service) Bearer(ctx context.Context, hash string) (access.Principal, error) {
	t, err := s.Catalog.TokenByHash(ctx, hash)
	switch {
	case errors.Is(err, catalog.ErrNotFound):
		err = fault.Unauthenticated.New("this fleet knows no such token")
	case err != nil:
	case !t.Revoked.IsZero():
		err = fault.Unauthenticated.New("this token was revoked: ask an administrator for another")
	case t.Expired():
		err = fault.Unauthenticated.New("this token has expired: ask an administrator for another")
	default:
		return access.Principal{Name: t.Name, Person: t.Person, Token: t.ID, Role: access.Role(t.Role), Teams: t.Teams, Repo: t.Repo}, nil
	}
	return access.Principal{}, err
}

// FirstToken sets up the first administrator. A chosen secret replaces the one before it, and does
// not expire. Without one, a fleet that has never had such a token gets one, which is returned.
func (s *Service) FirstToken(ctx context.Context, chosen string) (generated string, err error) {
	token := catalog.Token{Name: firstTokenName, Role: string(access.Admin), Person: firstTokenName, Creator: firstTokenCreator}
	if chosen != "" {
		return "", s.Catalog.ReplaceTokens(ctx, newToken(token, chosen).Token)
	}
	token.Expires.Time = time.Now().Add(defaultTokenLife)
	made := newToken(token, access.NewSecret())
	if added, err := s.Catalog.AddFirstToken(ctx, made.Token); err != nil || !added {
		return "", err
	}
	return made.Secret, nil
}
