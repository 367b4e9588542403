package forge

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/auditfleet/auditfleet/internal/config"
)

// maxPushBody is the most that either host sends.
const maxPushBody = 25 << 20

// Every error of ParsePush is one of these.
var (
	// ErrUnverified is answered with 401.
	ErrUnverified = errors.New("the webhook is not verified")
	// ErrIgnored marks a genuine delivery with nothing to audit. It is answered with success.
	ErrIgnored = errors.New("the delivery is not a push to a branch")
	// ErrBadDelivery is answered with 400.
	ErrBadDelivery = errors.New("the delivery cannot be read")
)

// Push is a verified push to a branch. The caller still checks that the
// repository is in the fleet and that the branch is the tracked one.
type Push struct {
	// RepoID is also the ParentID of a monorepo's parts.
	RepoID string
	Branch string
	Commit string
	// DeliveryID is for logs and may be empty. It is not signed, so recognise a
	// repeated push by its repository and commit.
	DeliveryID string
}

type pushPayload struct {
	Ref   string `json:"ref"`
	After string `json:"after"`
	// GitHub identifies the repository in Repository, and GitLab in Project.
	Repository struct {
		ID  int64  `json:"id"`
		URL string `json:"html_url"`
	} `json:"repository"`
	Project struct {
		ID  int64  `json:"id"`
		URL string `json:"web_url"`
	} `json:"project"`
}

var (
	commitID   = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	deliveryID = regexp.MustCompile(`^[\w-]{0,100}$`)
)

// ParsePush verifies a GitHub or GitLab webhook in constant time, and reads it.
// A source's secret vouches only for the repositories of that source's
// organisation or group, and a source without one accepts nothing.
func ParsePush(r *http.Request, cfg *config.Fleet, getenv func(string) string) (Push, error) {
	kind, verify := GitHub, verifyGitHub
	if r.Header.Get("X-Gitlab-Event") != "" {
		kind, verify = GitLab, verifyGitLab
	}
	secret := func(s config.Source) string { return strings.TrimSpace(getenv(s.Host().WebhookSecretEnv)) }
	sources := slices.DeleteFunc(slices.Clone(cfg.Sources), func(s config.Source) bool {
		return s.Host() == nil || (s.GitHub != nil) != (kind == GitHub) || s.Host().WebhookSecretEnv == "" || secret(s) == ""
	})
	if len(sources) == 0 {
		return Push{}, fmt.Errorf("%w: no %s source has a secret; set webhook_secret_env and its variable", ErrUnverified, kind)
	}
	body, sources, err := verify(r, sources, secret)
	if err != nil {
		return Push{}, err
	}
	if event := r.Header.Get("X-Gitlab-Event"); event != "Push Hook" && (kind == GitLab || github.WebHookType(r) != "push") {
		return Push{}, ErrIgnored
	}
	push, err := readPush(body, kind, sources)
	if id := cmp.Or(github.DeliveryID(r), r.Header.Get("Idempotency-Key"), r.Header.Get("X-Gitlab-Event-UUID")); err == nil && deliveryID.MatchString(id) {
		push.DeliveryID = id
	}
	return push, err
}

var errWrongSecret = fmt.Errorf("%w: its signature or token fits no source's secret", ErrUnverified)

// verifyGitHub returns the JSON, and the sources whose secret signed it. It takes no SHA-1 signature.
func verifyGitHub(r *http.Request, sources []config.Source, secret func(config.Source) string) ([]byte, []config.Source, error) {
	signature := r.Header.Get(github.SHA256SignatureHeader)
	if !strings.HasPrefix(signature, "sha256=") {
		return nil, nil, errWrongSecret
	}
	body, err := readBody(r)
	if err != nil {
		return nil, nil, err
	}
	sources = slices.DeleteFunc(sources, func(s config.Source) bool {
		return github.ValidateSignature(signature, body, []byte(secret(s))) != nil
	})
	if len(sources) == 0 {
		return nil, nil, errWrongSecret
	}
	contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // the next call refuses a bad one
	if body, err = github.ValidatePayloadFromBody(contentType, bytes.NewReader(body), signature, []byte(secret(sources[0]))); err != nil {
		return nil, nil, fmt.Errorf("%w: %w", ErrBadDelivery, err)
	}
	return body, sources, nil
}

// verifyGitLab returns the JSON, and the sources whose secret is its token.
func verifyGitLab(r *http.Request, sources []config.Source, secret func(config.Source) string) ([]byte, []config.Source, error) {
	given := sha256.Sum256([]byte(r.Header.Get("X-Gitlab-Token"))) // hashed, so that not even the length shows
	sources = slices.DeleteFunc(sources, func(s config.Source) bool {
		want := sha256.Sum256([]byte(secret(s)))
		return subtle.ConstantTimeCompare(given[:], want[:]) != 1
	})
	if len(sources) == 0 {
		return nil, nil, errWrongSecret
	}
	body, err := readBody(r)
	return body, sources, err
}

func readBody(r *http.Request) ([]byte, error) {
	tooLarge := fmt.Errorf("%w: it is larger than %d MiB", ErrBadDelivery, maxPushBody>>20)
	if r.ContentLength > maxPushBody {
		return nil, tooLarge
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, maxPushBody+1))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadDelivery, err)
	}
	if len(body) > maxPushBody {
		return nil, tooLarge
	}
	return body, nil
}

func readPush(body []byte, kind Kind, sources []config.Source) (Push, error) {
	var p pushPayload
	if err := json.Unmarshal(body, &p); err != nil {
		return Push{}, fmt.Errorf("%w: it is not the JSON of a push", ErrBadDelivery)
	}
	number, address := p.Repository.ID, p.Repository.URL
	if kind == GitLab {
		number, address = p.Project.ID, p.Project.URL
	}
	branch, isBranch := strings.CutPrefix(p.Ref, "refs/heads/")
	i := slices.IndexFunc(sources, func(s config.Source) bool { return within(address, home(s)) })
	switch {
	case number <= 0 || !commitID.MatchString(p.After):
		return Push{}, fmt.Errorf("%w: it names no repository or no commit", ErrBadDelivery)
	case i < 0:
		return Push{}, fmt.Errorf("%w: its repository is outside the source whose secret it has", ErrUnverified)
	case !isBranch || strings.Trim(p.After, "0") == "": // a tag, or a deleted branch
		return Push{}, ErrIgnored
	case branch == "" || !config.ValidBranch(branch):
		return Push{}, fmt.Errorf("%w: it names no branch", ErrBadDelivery)
	}
	return Push{RepoID: hostedID(kind, sources[i].Host().URL, number), Branch: branch, Commit: p.After}, nil
}
