package fleet

import (
	"context"
	"io"
	"regexp"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/sandbox"
)

// MaxBundleUpload bounds a compressed bundle, which passes through the coordinator's temporary folder.
const MaxBundleUpload = 4 << 30

var lockfileHash = regexp.MustCompile(`^[0-9a-f]{64}$`)

// BundleRef names the dependencies of one version of a lockfile.
type BundleRef struct {
	ID       string `json:"id" jsonschema:"the repository's id, name or clone URL"`
	Lockfile string `json:"lockfile" jsonschema:"the SHA-256 of the lockfile as it is committed, in hexadecimal"`
}

// UploadBundle stores a tar.gz of dependencies, for every later audit whose source has that
// lockfile. One that the sandbox would refuse is not stored, and leaves an earlier one in place.
func (s *Service) UploadBundle(ctx context.Context, who access.Principal, ref BundleRef, bundle io.Reader) (BundleRef, error) {
	who = who.AsJob()
	if err := who.Require(access.Act); err != nil {
		return BundleRef{}, err
	}
	repo, err := s.Repository(ctx, who, ref.ID)
	if err != nil {
		return BundleRef{}, err
	}
	if !lockfileHash.MatchString(ref.Lockfile) {
		return BundleRef{}, fault.Invalid.New("a lockfile is named by its SHA-256, in 64 lower-case hexadecimal digits")
	}
	checked, pipe := io.Pipe()
	stored := make(chan error)
	go func() {
		err := s.Store.PutStream(ctx, keys.Bundle(repo.ID, ref.Lockfile), checked, -1)
		checked.CloseWithError(err)
		stored <- err
	}()
	var refusal error
	if err := sandbox.CheckBundle(io.TeeReader(bundle, pipe)); err != nil {
		refusal = fault.Invalid.New("the bundle is refused: %v", err)
	}
	pipe.CloseWithError(refusal)
	if err := <-stored; err != nil && fault.KindOf(err) == "" {
		return BundleRef{}, err
	}
	return BundleRef{ID: repo.ID, Lockfile: ref.Lockfile}, refusal
}
