package catalogtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// server is the PostgreSQL of this test process. It listens only on a socket in dir.
type server struct {
	dir string
	// lifeline is the supervising shell's input. It closes when this process ends, however it ends.
	lifeline  io.Closer
	databases atomic.Int64
}

var shared = sync.OnceValues(start)

// Postgres returns the URL of an empty database. The first call starts a server, which stops and
// removes its files when the test process ends.
func Postgres(t testing.TB) string {
	t.Helper()
	s, err := shared()
	if err != nil {
		t.Fatal(err)
	}
	name := "test" + strconv.FormatInt(s.databases.Add(1), 10)
	if err := s.exec(t.Context(), "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return s.url(name)
}

func (s *server) url(database string) string {
	return "postgres://postgres@/" + database + "?sslmode=disable&port=5432&host=" + url.QueryEscape(s.dir)
}

func (s *server) exec(ctx context.Context, statement string) error {
	conn, err := pgx.Connect(ctx, s.url("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	return errors.Join(err, conn.Close(ctx))
}

// supervise runs the server from the programs in $1, until its own input closes.
const supervise = `
"$1/postgres" -D data -p 5432 -k "$PWD" -c listen_addresses= -c fsync=off -c shared_buffers=32MB -c max_connections=300 >log 2>&1 &
read -r _
kill -QUIT $!
wait
rm -rf "$PWD"`

func start() (*server, error) {
	bin, err := programs()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "pg")
	if err != nil {
		return nil, err
	}
	attributes, err := unprivileged(dir)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	initdb := exec.Command(filepath.Join(bin, "initdb"), "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
	initdb.Dir, initdb.SysProcAttr = dir, attributes
	if output, err := initdb.CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("initdb: %w\n%s", err, output), os.RemoveAll(dir))
	}
	shell := exec.Command("sh", "-c", supervise, "sh", bin)
	shell.Dir, shell.SysProcAttr = dir, attributes
	s := &server{dir: dir}
	if s.lifeline, err = shell.StdinPipe(); err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return s, s.awaitReady()
}

func (s *server) awaitReady() error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		err := s.exec(context.Background(), "SELECT 1")
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log")) // only adds to the message
			return errors.Join(fmt.Errorf("PostgreSQL did not start: %w\n%s", err, log), s.lifeline.Close())
		}
	}
}

// programs finds the folder of initdb: on the PATH, or where Debian puts it.
func programs() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path), nil
	}
	if paths, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(paths) > 0 {
		return filepath.Dir(paths[len(paths)-1]), nil
	}
	return "", errors.New("this test needs PostgreSQL: install it, and put initdb on the PATH")
}

// unprivileged gives dir to the user that will run the server, which refuses to run as root. Its
// own process group keeps Ctrl-C from ending the shell before it has cleaned up.
func unprivileged(dir string) (*syscall.SysProcAttr, error) {
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() != 0 {
		return attributes, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return nil, err
	}
	attributes.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return attributes, os.Chown(dir, uid, gid)
}
