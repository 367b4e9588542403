package node

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/nats-io/nats.go"
	"go.temporal.io/sdk/client"
	"golang.org/x/sync/errgroup"

	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/embedded/natsd"
	"github.com/auditfleet/auditfleet/internal/embedded/s3d"
	"github.com/auditfleet/auditfleet/internal/embedded/temporald"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/queue"
)

// What the embedded stores keep in the data folder.
const (
	CatalogFile = "catalog.db"
	ObjectsDir  = "objects"
	QueueDir    = "queue"
	TemporalDir = "temporal"
)

// sole reports whether the catalog is embedded, so that no other coordinator can exist.
func (n *Node) sole() bool { return n.Config.Database == config.Database{} }

// openStores opens all four at once.
func (n *Node) openStores(ctx context.Context) error {
	switch {
	case !n.sole() && n.Mode != Serve:
		return fault.Invalid.New("this configuration names a shared database, so its coordinators do the work: pass --server URL")
	case n.Config.NATS.URL != "" && n.Config.S3.Endpoint == "":
		return fault.Invalid.New("workers on an external NATS cannot reach the embedded object store: set s3 too")
	}
	var mu sync.Mutex
	onClose := func(stop func()) {
		mu.Lock()
		defer mu.Unlock()
		n.OnClose(stop)
	}
	var group errgroup.Group
	for name, open := range map[string]func(context.Context, func(func())) error{
		"the catalog": n.openCatalog, "the object store": n.openObjects, "NATS": n.openQueue, "Temporal": n.openTemporal,
	} {
		group.Go(func() error {
			if err := open(ctx, onClose); err != nil {
				return fault.Invalid.Wrap(fmt.Errorf("%s: %w", name, err))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return cmp.Or(fault.Invalid.Wrap(n.Dir.CheckRoom()), err)
	}
	return nil
}

func (n *Node) openCatalog(ctx context.Context, onClose func(func())) error {
	dsn, err := n.Config.Database.DSN(n.Getenv)
	if err != nil {
		return err
	}
	if n.Service.Catalog, err = catalog.Open(ctx, cmp.Or(dsn, n.Dir.Path(CatalogFile))); err != nil {
		return err
	}
	onClose(func() { _ = n.Service.Catalog.Close() }) // every transaction is on disk
	return nil
}

func (n *Node) openObjects(ctx context.Context, onClose func(func())) (err error) {
	settings := n.Config.S3
	if settings.Endpoint == "" {
		server, err := s3d.Start(n.Dir.Path(ObjectsDir))
		if err != nil {
			return err
		}
		onClose(server.Close)
		settings = server.Config()
		if n.sole() {
			n.Service.WriteBackup = n.backups(server)
		}
	}
	if n.Service.Store, err = blob.Open(ctx, settings); err != nil {
		return err
	}
	onClose(n.Service.Store.Close)
	return n.Service.Store.Check(ctx)
}

func (n *Node) openQueue(_ context.Context, onClose func(func())) (err error) {
	var options []nats.Option
	if n.Config.NATS.URL == "" {
		server, err := natsd.Start(n.Dir.Path(QueueDir))
		if err != nil {
			return err
		}
		onClose(server.Close)
		options = append(options, server.Option())
	}
	if n.NATS, err = queue.Connect(n.Config.NATS, options...); err != nil {
		return err
	}
	onClose(n.NATS.Close)
	return nil
}

func (n *Node) openTemporal(ctx context.Context, onClose func(func())) (err error) {
	var options client.Options
	logger := quietly(n.Logger)
	if n.Config.Temporal.Address == "" {
		server, err := temporald.Start(n.Dir.Path(TemporalDir), logger)
		if err != nil {
			return err
		}
		onClose(server.Close)
		options = server.ClientOptions()
	} else if options, err = n.Config.Temporal.Options(n.Getenv, logger); err != nil {
		return err
	}
	if n.Service.Temporal, err = client.DialContext(ctx, options); err != nil {
		return err
	}
	onClose(n.Service.Temporal.Close)
	return nil
}
