package dispatch_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/queue"
)

// Workers die, drain and come back, and the coordinator and NATS restart, in a seeded order.
func TestNoFaultLosesATaskOrHidesACost(t *testing.T) {
	each(t, func(t *testing.T, f *fleet) {
		const tasks = 150
		f.timeout = time.Second
		_, stopCoordinator := f.coordinator(f.catalog, true)
		var bill atomic.Int64
		work := agent(2, &bill)
		hire := func(i int) worker {
			return f.worker(queue.Worker{Name: fmt.Sprint(i), Slots: 4}, func(ctx context.Context, lease *queue.Lease) queue.Ending {
				time.Sleep(20 * time.Millisecond)
				return work(ctx, lease)
			})
		}
		workers := []worker{hire(0), hire(1)}
		random := rand.New(rand.NewPCG(1, 2))
		faults := []func(i int){
			func(i int) { workers[i].kill(); workers[i] = hire(i) },
			func(i int) { workers[i].kill(); workers[i] = hire(2 + random.Int()) },
			func(i int) { workers[i].stop(); workers[i] = hire(i) },
			func(int) { stopCoordinator(); _, stopCoordinator = f.coordinator(f.catalog, true) },
			func(int) { f.stopNATS(); f.startNATS() },
		}
		for round, n := range random.Perm(2 * len(faults)) {
			before := bill.Load()
			f.enqueue(catalog.Run{ID: "r"}, (round+1)*tasks/(2*len(faults)))
			f.eventually("work", func() bool { return bill.Load() >= before+5*cost })
			faults[n/2](n % 2)
		}
		f.eventually("the end", func() bool { return f.summary("r").Done == tasks })
		want(t, "tasks given up", slices.ContainsFunc(f.summary("r").Unabsorbed, func(d catalog.DoneTask) bool { return d.Failure != "" }), false)
		run := f.run("r")
		want(t, "reserved", run.Reserved, 0)
		if int64(run.Spent) < bill.Load() {
			t.Errorf("the catalog has %d spent of a bill of %d", run.Spent, bill.Load())
		}
	})
}

// startCluster starts three NATS servers, routed to each other on loopback.
func (f *fleet) startCluster() []*server.Server {
	var routes []*url.URL
	var ports []int
	for range 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		f.must(err)
		routes = append(routes, &url.URL{Scheme: "nats", Host: listener.Addr().String()})
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
		f.must(listener.Close())
	}
	var servers []*server.Server
	for _, port := range ports {
		options := f.options.Clone()
		options.ServerName, options.Port, options.StoreDir, options.Routes = fmt.Sprint("n", port), server.RANDOM_PORT, f.t.TempDir(), routes
		options.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: port}
		s, err := server.NewServer(options)
		f.must(err)
		s.Start()
		f.t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
		servers = append(servers, s)
	}
	f.eventually("a cluster", func() bool {
		return slices.ContainsFunc(servers, func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == 3 })
	})
	return servers
}

func TestClusterLosesTheServerThatLeadsTheStream(t *testing.T) {
	f := onSQLite(t)
	f.timeout = 2 * time.Second
	f.stopNATS()
	servers := f.startCluster()
	f.nats = servers[0]
	d := f.start()
	f.worker(queue.Worker{Name: "w", Slots: 4}, finish)
	f.enqueue(catalog.Run{ID: "before"}, 10)
	f.drive(d, "before")

	js, err := jetstream.New(f.connect("coordinator"))
	f.must(err)
	stream, err := js.Stream(f.ctx, queue.Stream)
	f.must(err)
	want(t, "replicas", stream.CachedInfo().Config.Replicas, 3)
	servers[slices.IndexFunc(servers, func(s *server.Server) bool { return s.Name() == stream.CachedInfo().Cluster.Leader })].Shutdown()
	f.enqueue(catalog.Run{ID: "after"}, 10)
	_, done := f.drive(d, "after")
	want(t, "done tasks", len(done), 10)
}
