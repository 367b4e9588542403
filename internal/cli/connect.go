package cli

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/checkout"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/embedded/datadir"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/node"
)

// lockPoll is the pause between tries at a data folder that another command holds.
const lockPoll = 100 * time.Millisecond

// session is a connection to a coordinator.
type session struct {
	*api.Client
	// node is the coordinator in this process, if that is the one.
	node *node.Node
	// lent is set when it is another command's, which ends with that command's own work.
	lent bool
}

func (s *session) close() {
	if s.node != nil {
		s.node.Close()
	}
}

// connected returns a command body that is given a session, and closes it afterwards.
func (a *app) connected(mode node.Mode, run func(ctx context.Context, s *session, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		s, err := a.connect(cmd.Context(), mode)
		if err != nil {
			return err
		}
		defer s.close()
		return run(cmd.Context(), s, args)
	}
}

// outlive calls follow, and calls it again on a new connection if the command that lent s ends first.
func (a *app) outlive(ctx context.Context, s *session, follow func(*session) error) error {
	if err := follow(s); !s.lent || !errors.Is(err, api.ErrUnreachable) {
		return err
	}
	s, err := a.connect(ctx, node.Browse)
	if err != nil {
		return err
	}
	defer s.close()
	return a.outlive(ctx, s, follow)
}

// connect reaches the fleet that --server names, or whoever holds the data folder, or else starts
// a coordinator here. Work waits for the folder rather than lean on another short-lived command,
// which has its own keys and may end at any time.
func (a *app) connect(ctx context.Context, mode node.Mode) (*session, error) {
	if a.server != "" {
		return a.remote()
	}
	cfg, err := a.config()
	if err != nil {
		return nil, err
	}
	path, err := a.dataPath()
	if err != nil {
		return nil, err
	}
	s := &session{Client: folderClient(path)}
	for tries := 0; ctx.Err() == nil; tries++ {
		dir, err := datadir.Lock(path)
		if err == nil {
			s.node, err = node.Start(ctx, node.Options{Mode: mode, Config: cfg, Dir: dir, Getenv: a.getenv, Logger: a.logger()})
			return s, err
		}
		if !errors.Is(err, datadir.ErrLocked) {
			return nil, fault.Invalid.Wrap(err)
		}
		if info, err := api.Info.Call(ctx, s.Client, fleet.None{}); err == nil && (info.Serving || mode == node.Browse) {
			if mode == node.Work && cfg.Path != "" && cfg.Path != info.Config {
				return nil, fault.Invalid.New("a coordinator is serving %s with another configuration, whose models and limits would apply: leave out --config, or pass --data-dir", path)
			}
			s.lent = !info.Serving
			return s, nil
		}
		if tries == int(time.Second/lockPoll) {
			a.say("Another command is using %s. Waiting for it to end; --data-dir gives this one a folder of its own.", path)
		}
		time.Sleep(lockPoll)
	}
	return nil, ctx.Err()
}

// folderClient calls whoever holds the data folder, on its private socket.
func folderClient(path string) *api.Client {
	return &api.Client{URL: "http://coordinator", HTTP: &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return datadir.Dial(ctx, path) },
	}}}
}

func (a *app) remote() (*session, error) {
	address, err := url.Parse(a.server)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || address.User != nil {
		return nil, fault.Invalid.New("--server takes a URL such as https://audit.example.com, with no credentials in it")
	}
	token := strings.TrimSpace(a.getenv("AUDITFLEET_TOKEN"))
	if token == "" {
		return nil, fault.Invalid.New("--server needs a token in AUDITFLEET_TOKEN: an administrator makes one with `coordinator token create`")
	}
	return &session{Client: &api.Client{URL: strings.TrimRight(a.server, "/"), Token: token, HTTP: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}}, nil
}

func (a *app) config() (*config.Fleet, error) {
	cfg, err := config.Load(a.configFile, a.getenv)
	return cfg, fault.Invalid.Wrap(err)
}

func (a *app) dataPath() (string, error) {
	if a.dataDir != "" {
		return filepath.Abs(a.dataDir)
	}
	path, err := datadir.Default()
	return path, fault.Invalid.Wrap(err)
}

// repository returns what the coordinator should be told for a target as it was typed: a folder
// as an absolute path, and anything else as it is.
func (a *app) repository(target string) string {
	if location, err := checkout.Locate(target); err == nil && !location.Remote && a.server == "" {
		return location.Target
	}
	return target
}
