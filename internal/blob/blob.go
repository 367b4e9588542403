// Package blob is the one client for the object store, embedded or external.
//
// A key is a slash-separated path with no empty, "." or ".." element. No key
// may also be a folder of another ("a" and "a/b"), and no element may pass 255
// bytes: stores that keep objects as files cannot hold those.
package blob

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"golang.org/x/sync/errgroup"
)

const (
	// attempts rides out a fault of two or three seconds. A longer outage is
	// for the caller's durable retry.
	attempts = 6
	// maxObject is the most that S3 takes in one request.
	maxObject = 5 << 30
	// maxPrealloc bounds the memory set aside on a response header's word alone.
	maxPrealloc = 64 << 20
	// deleters bounds the requests that one DeletePrefix has in flight.
	deleters = 16
)

// ErrNotFound says that the store answered, and holds no such object.
var ErrNotFound = errors.New("object not found")

var errTooLarge = errors.New("an object may hold at most 5 GiB")

// Store is a folder of one bucket. It is safe for concurrent use.
type Store struct {
	s3        *minio.Core
	transport *http.Transport
	bucket    string
	prefix    string // empty, or ends in a slash
}

// Object describes one stored object.
type Object struct {
	Key      string
	Size     int64
	Modified time.Time
}

// Open checks the settings and returns a client. It sends no request, so a
// process can start while the store is down; Check tests the connection.
func Open(_ context.Context, c Config) (*Store, error) {
	u, err := c.endpoint()
	if err != nil {
		return nil, err
	}
	if err := s3utils.CheckValidBucketName(c.Bucket); err != nil {
		return nil, fmt.Errorf("S3 bucket %q: %w", c.Bucket, err)
	}
	s := &Store{bucket: c.Bucket}
	if prefix := strings.Trim(c.Prefix, "/"); prefix != "" {
		if s.prefix, err = s.name(prefix); err != nil {
			return nil, fmt.Errorf("S3 prefix: %w", err)
		}
		s.prefix += "/"
	}
	creds, err := c.credentials()
	if err != nil {
		return nil, err
	}
	if s.transport, err = c.transport(); err != nil {
		return nil, err
	}
	s.s3, err = minio.NewCore(u.Host, &minio.Options{
		Creds:      creds,
		Secure:     u.Scheme == "https",
		Transport:  s.transport,
		Region:     cmp.Or(c.Region, s3utils.GetRegionFromURL(*u), "us-east-1"), // a known region spares the look-up
		MaxRetries: attempts,
	})
	if err != nil {
		return nil, fmt.Errorf("S3 endpoint: %w", err)
	}
	return s, nil
}

// Close releases idle connections.
func (s *Store) Close() { s.transport.CloseIdleConnections() }

// Put stores data under key, whole or not at all, replacing what was there.
func (s *Store) Put(ctx context.Context, key string, data []byte) error {
	sum := sha256.Sum256(data)
	return s.put(ctx, key, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), sum[:])
}

// PutStream stores size bytes from r, or all of r when size is -1, up to 5 GiB.
// The object appears whole or not at all. A reader that cannot seek goes
// through a temporary file, so that its upload can be retried too.
func (s *Store) PutStream(ctx context.Context, key string, r io.Reader, size int64) error {
	limit := size
	if size < 0 {
		limit = maxObject + 1
	}
	if size > maxObject {
		return describe("write", key, errTooLarge)
	}
	body, release, err := rereadable(r, limit)
	if err != nil {
		return describe("write", key, err)
	}
	defer release()
	hash := sha256.New()
	n, err := io.Copy(hash, body)
	switch {
	case err != nil:
		return describe("write", key, err)
	case n < size:
		return describe("write", key, fmt.Errorf("the content ended after %d of %d bytes", n, size))
	case n > maxObject:
		return describe("write", key, errTooLarge)
	}
	return s.put(ctx, key, io.NewSectionReader(body, 0, n), hash.Sum(nil))
}

// rereadable returns up to limit bytes of r in a form that can be read again.
func rereadable(r io.Reader, limit int64) (body *io.SectionReader, release func(), err error) {
	if f, ok := r.(interface {
		io.ReaderAt
		io.Seeker
	}); ok {
		if offset, err := f.Seek(0, io.SeekCurrent); err == nil { // a pipe has the methods, but fails
			return io.NewSectionReader(f, offset, limit), func() {}, nil
		}
	}
	f, err := os.CreateTemp("", "auditfleet-upload-")
	if err != nil {
		return nil, nil, err
	}
	release = func() { _ = f.Close() }
	if err = os.Remove(f.Name()); err == nil { // with no name, a crash leaves nothing behind
		_, err = io.Copy(f, io.LimitReader(r, limit))
	}
	if err != nil {
		release()
		return nil, nil, err
	}
	return io.NewSectionReader(f, 0, limit), release, nil
}

// put sends one request with the body's hash signed. That costs less than a
// streaming signature, and the store still refuses a damaged body.
func (s *Store) put(ctx context.Context, key string, body *io.SectionReader, sha []byte) error {
	name, err := s.name(key)
	if err != nil {
		return err
	}
	_, err = s.s3.PutObject(ctx, s.bucket, name, body, body.Size(), "", hex.EncodeToString(sha),
		minio.PutObjectOptions{DisableContentSha256: true})
	return describe("write", key, err)
}

// Get returns an object's content, or ErrNotFound.
func (s *Store) Get(ctx context.Context, key string) ([]byte, error) {
	// The client retries a request, but not a body that is cut on its way.
	for attempt := 1; ; attempt++ {
		body, size, err := s.open(ctx, key)
		if err != nil {
			return nil, err
		}
		buf := bytes.NewBuffer(make([]byte, 0, min(max(size, 0), maxPrealloc)+bytes.MinRead))
		_, err = buf.ReadFrom(body)
		_ = body.Close()
		if err == nil {
			return buf.Bytes(), nil
		}
		if attempt == attempts {
			return nil, describe("read", key, err)
		}
	}
}

// Reader streams an object's content, or returns ErrNotFound at once.
func (s *Store) Reader(ctx context.Context, key string) (io.ReadCloser, error) {
	body, _, err := s.open(ctx, key)
	return body, err
}

func (s *Store) open(ctx context.Context, key string) (io.ReadCloser, int64, error) {
	name, err := s.name(key)
	if err != nil {
		return nil, 0, err
	}
	body, info, _, err := s.s3.GetObject(ctx, s.bucket, name, minio.GetObjectOptions{})
	return body, info.Size, describe("read", key, err)
}

// Exists reports whether key holds an object.
func (s *Store) Exists(ctx context.Context, key string) (bool, error) {
	name, err := s.name(key)
	if err != nil {
		return false, err
	}
	_, err = s.s3.StatObject(ctx, s.bucket, name, minio.StatObjectOptions{})
	if err = describe("look for", key, err); errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// List returns every object whose key starts with prefix, in key order. End
// the prefix with a slash to name a folder: "run-1" also matches "run-10/x".
func (s *Store) List(ctx context.Context, prefix string) ([]Object, error) {
	if prefix != "" {
		if _, err := s.name(strings.TrimSuffix(prefix, "/")); err != nil {
			return nil, err
		}
	}
	var objects []Object
	for o := range s.s3.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix + prefix, Recursive: true}) {
		if o.Err != nil {
			return nil, describe("list", prefix, o.Err)
		}
		if !strings.HasSuffix(o.Key, "/") { // a folder marker is no object
			objects = append(objects, Object{Key: strings.TrimPrefix(o.Key, s.prefix), Size: o.Size, Modified: o.LastModified})
		}
	}
	if err := ctx.Err(); err != nil { // the listing ends in silence when cancelled
		return nil, describe("list", prefix, err)
	}
	return objects, nil
}

// Delete removes one object. A missing one is no error.
func (s *Store) Delete(ctx context.Context, key string) error {
	name, err := s.name(key)
	if err != nil {
		return err
	}
	return describe("delete", key, s.s3.RemoveObject(ctx, s.bucket, name, minio.RemoveObjectOptions{}))
}

// DeletePrefix removes what List returns for prefix. It refuses an empty
// prefix, which would be the whole store.
func (s *Store) DeletePrefix(ctx context.Context, prefix string) error {
	if prefix == "" {
		return errors.New("an empty prefix would delete every object")
	}
	objects, err := s.List(ctx, prefix)
	if err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(deleters)
	for _, o := range objects {
		g.Go(func() error { return s.Delete(ctx, o.Key) })
	}
	return g.Wait()
}

// Check proves that the store answers, accepts the credentials and has the
// bucket. It writes nothing, so it suits a readiness probe.
func (s *Store) Check(ctx context.Context) error {
	probe := minio.ListObjectsOptions{Prefix: s.prefix + "check/", MaxKeys: 1}
	var err error
	for o := range s.s3.ListObjectsIter(ctx, s.bucket, probe) {
		err = cmp.Or(err, o.Err)
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return fmt.Errorf("cannot use S3 bucket %q at %s (check its endpoint, region, name and credentials): %w",
			s.bucket, s.s3.EndpointURL().Host, err)
	}
	return nil
}

// name returns the bucket's name for key, which cannot leave the prefix.
func (s *Store) name(key string) (string, error) {
	if key == "." || !fs.ValidPath(key) {
		return "", fmt.Errorf("%q is not a valid object key", key)
	}
	return s.prefix + key, nil
}

func describe(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		err = ErrNotFound
	}
	return fmt.Errorf("%s %q in the object store: %w", verb, key, err)
}
