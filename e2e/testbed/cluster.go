package testbed

import (
	"context"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
)

// What the external servers are set up with.
const (
	Bucket    = "auditfleet"
	AccessKey = "dummy-access-key"
	SecretKey = "dummy-secret-key"
	NATSToken = "dummy-nats-token"
)

// Server is an external server on loopback. It keeps its address and its data across restarts.
type Server struct {
	// Address is host:port, and Dir holds the data.
	Address, Dir string
	// Process is the latest start.
	*Process

	bed     *Bed
	program string
	args    []string
	ready   func() bool
}

// Cluster is every store of a fleet, outside the coordinator.
type Cluster struct {
	NATS, S3, Temporal *Server
	// Database is a PostgreSQL URL.
	Database string
}

// Cluster starts all four stores, and points the processes that start from now on at them. With a
// shared database, only `serve` does work: other commands need --server.
func (b *Bed) Cluster() *Cluster {
	b.T.Helper()
	c := &Cluster{NATS: b.nats(), S3: b.s3(), Temporal: b.temporal(), Database: b.Postgres()}
	for _, server := range []*Server{c.NATS, c.S3, c.Temporal} {
		server.Await()
	}
	return c
}

// NATS starts a nats-server with JetStream, and points later processes at it. They then need S3
// too, and a Worker. Flags, if any, set up its sign-in in place of NATSToken.
func (b *Bed) NATS(flags ...string) *Server { return b.nats(flags...).Await() }

// S3 starts SeaweedFS with an empty Bucket, and points later processes at it.
func (b *Bed) S3(flags ...string) *Server { return b.s3(flags...).Await() }

// Temporal starts Temporal's development server, and points later processes at it. Each setting is
// a KEY=VALUE of its dynamic configuration.
func (b *Bed) Temporal(settings ...string) *Server { return b.temporal(settings...).Await() }

// Postgres points later processes at an empty PostgreSQL database, and returns its URL.
func (b *Bed) Postgres() string {
	b.T.Helper()
	url := catalogtest.Postgres(b.T)
	b.Env = append(b.Env, "AUDITFLEET_DATABASE_URL="+url)
	return url
}

// Worker starts a worker process, and waits until it has connected.
func (b *Bed) Worker(args ...string) *Process {
	b.T.Helper()
	p := b.Exec(Binary(b.T, "worker"), args...)
	Eventually(b.T, "the worker has started", func() bool {
		p.mustRun()
		return strings.Contains(p.Stderr(), "worker started")
	})
	return p
}

func (p *Process) mustRun() {
	p.t.Helper()
	select {
	case <-p.done:
		p.t.Fatalf("%v has ended:\n%s%s", p.Cmd.Args, p.Stdout(), p.Stderr())
	default:
	}
}

// Start starts a server that has been killed. Await waits for it.
func (s *Server) Start() *Server {
	s.bed.T.Helper()
	s.Process = s.bed.Exec(s.program, s.args...)
	return s
}

// Await returns once the server does its job.
func (s *Server) Await() *Server {
	s.bed.T.Helper()
	Eventually(s.bed.T, s.program+" is ready", func() bool {
		s.mustRun()
		return s.ready()
	})
	return s
}

// Restart kills the server as kill -9 does, starts it again, and waits for it. SeaweedFS takes no
// write in its first 15 seconds after a restart.
func (s *Server) Restart() {
	s.bed.T.Helper()
	s.Kill()
	s.Start().Await()
}

func (b *Bed) server(program string) *Server {
	b.T.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		b.T.Fatalf("this test needs %s on the PATH: %v", program, err)
	}
	return &Server{Address: FreeAddress(b.T), Dir: b.T.TempDir(), bed: b, program: path}
}

func port(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

// natsServer is built from the module version that the coordinator embeds.
var natsServer = sync.OnceValues(func() (string, error) { return build("github.com/nats-io/nats-server/v2") })

func (b *Bed) nats(flags ...string) *Server {
	b.T.Helper()
	if len(flags) == 0 {
		flags = []string{"--auth", NATSToken}
	}
	dir, err := natsServer()
	if err != nil {
		b.T.Fatal(err)
	}
	s := b.server(filepath.Join(dir, "nats-server"))
	monitor := FreeAddress(b.T)
	s.args = []string{"--addr", "127.0.0.1", "--port", port(s.Address), "--http_port", port(monitor),
		"--jetstream", "--store_dir", s.Dir}
	s.args = append(s.args, flags...)
	s.ready = func() bool { return healthy("http://" + monitor + "/healthz") }
	b.Env = append(b.Env, "AUDITFLEET_NATS_URL=nats://"+s.Address, "AUDITFLEET_NATS_TOKEN_ENV=NATS_TOKEN", "NATS_TOKEN="+NATSToken)
	return s.Start()
}

func healthy(url string) bool {
	response, err := (&http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}).Get(url)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (b *Bed) s3(flags ...string) *Server {
	b.T.Helper()
	s := b.server("weed")
	s.args = []string{"server", "-dir=" + s.Dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false",
		"-master.raftHashicorp", "-master.electionTimeout=500ms", "-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.minFreeSpace=0",
		"-s3", "-s3.port=" + port(s.Address), "-s3.port.iceberg=0", "-s3.iam=false"}
	s.args = append(s.args, flags...)
	for _, flag := range []string{"master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		s.args = append(s.args, "-"+flag+"="+port(FreeAddress(b.T)))
	}
	s.ready = func() bool { return writable(s.Address) == nil }
	// SeaweedFS takes its one identity from the same two variables.
	b.Env = append(b.Env, "AUDITFLEET_S3_ENDPOINT=http://"+s.Address, "AUDITFLEET_S3_BUCKET="+Bucket,
		"AWS_ACCESS_KEY_ID="+AccessKey, "AWS_SECRET_ACCESS_KEY="+SecretKey)
	return s.Start()
}

// writable makes the bucket if there is none, and checks that an object can be stored and read.
func writable(address string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: "us-east-1", MaxRetries: 1})
	if err != nil {
		return err
	}
	if exists, err := client.BucketExists(ctx, Bucket); err != nil {
		return err
	} else if !exists {
		if err := client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}); err != nil {
			return err
		}
	}
	const probe = "ready"
	if _, err := client.PutObject(ctx, Bucket, probe, strings.NewReader(probe), int64(len(probe)), minio.PutObjectOptions{}); err != nil {
		return err
	}
	object, err := client.GetObject(ctx, Bucket, probe, minio.GetObjectOptions{})
	if err != nil {
		return err
	}
	defer object.Close()
	if _, err := io.Copy(io.Discard, object); err != nil {
		return err
	}
	return client.RemoveObject(ctx, Bucket, probe, minio.RemoveObjectOptions{})
}

func (b *Bed) temporal(settings ...string) *Server {
	b.T.Helper()
	s := b.server("temporal")
	s.args = []string{"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port(s.Address),
		"--db-filename", filepath.Join(s.Dir, "temporal.db"), "--sqlite-pragma", "journal_mode=WAL", "--disable-config-file"}
	for _, setting := range append(settings, "frontend.enableServerVersionCheck=false") {
		s.args = append(s.args, "--dynamic-config-value", setting)
	}
	s.ready = func() bool { return strings.Contains(s.Stdout(), ":"+port(s.Address)) } // it prints that last
	b.Env = append(b.Env, "AUDITFLEET_TEMPORAL_ADDRESS="+s.Address)
	return s.Start()
}
