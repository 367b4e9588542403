// Package s3d serves S3 from a local folder, on a private unix socket.
//
// Objects are plain files, with no extended attributes, so any file system and
// any copying tool will do. A put is acknowledged only once it is on disk, and
// an object is never seen in part. The working directory is left alone, and a
// process may run several servers.
package s3d

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/versity/versitygw/auth"
	"github.com/versity/versitygw/s3api"
	"github.com/versity/versitygw/s3api/middlewares"

	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/embedded/internal/disk"
	"github.com/auditfleet/auditfleet/internal/embedded/internal/unixsock"
)

const (
	bucketName = "auditfleet"
	region     = "us-east-1"
	// maxRequests is above what one machine's agents can have in flight.
	maxRequests = 1 << 16
)

// Server is a running object store.
type Server struct {
	api    *s3api.S3ApiServer
	bucket *bucket
	root   middlewares.RootUserConfig
	socket string
	served chan error
}

// Start serves the objects in dir, which it creates if need be. The caller
// sees to it that no other server uses dir.
func Start(dir string) (*Server, error) {
	s, err := start(dir)
	if err != nil {
		return nil, fmt.Errorf("start the embedded object store in %s: %w", dir, err)
	}
	return s, nil
}

func start(dir string) (*Server, error) {
	dir, err := disk.MkdirPrivate(dir)
	if err != nil {
		return nil, err
	}
	s := &Server{
		root:   middlewares.RootUserConfig{Access: rand.Text(), Secret: rand.Text()},
		socket: filepath.Join(dir, "s3.sock"),
		served: make(chan error, 1),
	}
	if s.bucket, err = openBucket(BucketDir(dir)); err != nil {
		return nil, err
	}
	if err := unixsock.With(s.socket, s.serve); err != nil {
		s.bucket.files.Shutdown()
		return nil, err
	}
	return s, nil
}

// serve returns once the server listens on address.
func (s *Server) serve(address string) (err error) {
	listening := make(chan struct{})
	iam := auth.NewIAMServiceSingle(auth.Account{Access: s.root.Access, Secret: s.root.Secret, Role: auth.RoleAdmin})
	s.api, err = s3api.New(s.bucket, s.root, region, iam, nil, nil, nil, nil,
		s3api.WithQuiet(), s3api.WithKeepAlive(), s3api.WithDisableACL(), s3api.WithSocketPerm(0o600),
		s3api.WithConcurrencyLimiter(maxRequests, maxRequests), s3api.WithOnListen(func() { close(listening) }))
	if err != nil {
		return err
	}
	go func() { s.served <- s.api.ServeMultiPort([]string{address}) }()
	select {
	case err := <-s.served:
		return err
	case <-listening:
	}
	// A shutdown is lost if it comes before the first accept, so see one answer.
	store, err := blob.Open(context.Background(), s.Config())
	if err != nil {
		return err
	}
	defer store.Close()
	if err := store.Check(context.Background()); err != nil {
		_ = s.api.ShutDown()
		return err
	}
	return nil
}

// Config reaches this server from this process. Its keys last as long as the server.
func (s *Server) Config() blob.Config {
	return blob.Config{
		Endpoint:  "http://localhost", // only signed; Dial decides where requests go
		Bucket:    bucketName,
		Region:    region,
		AccessKey: s.root.Access,
		SecretKey: s.root.Secret,
		Dial:      func(ctx context.Context) (net.Conn, error) { return unixsock.Dial(ctx, s.socket) },
	}
}

// Close lets requests in flight finish, for up to ten seconds, and stops the
// server. Every acknowledged put is on disk already, so it cannot fail.
func (s *Server) Close() {
	_ = s.api.ShutDown()
	s.bucket.files.Shutdown()
	_ = os.Remove(s.socket)
}
