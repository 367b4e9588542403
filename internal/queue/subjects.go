package queue

import "github.com/nats-io/nats.go"

// The root of every subject names the version of the wire format, so that programs which could
// not understand each other never hear each other.
const root = "auditfleet.v1."

// Stream is the JetStream work queue. Each Pool has a subject and a consumer on it.
const Stream = "AUDITFLEET_TASKS_V1"

// Subjects on which workers ask, and the leading coordinator answers.
const (
	SubjectClaim   = root + "worker.claim"
	SubjectAdmit   = root + "worker.admit"
	SubjectStarted = root + "worker.started"
	SubjectSettle  = root + "worker.settle"
	SubjectEnd     = root + "worker.end"
	SubjectBeat    = root + "worker.beat"
)

// Subjects on which only coordinators publish.
const (
	// SubjectRollCall asks every worker to beat now.
	SubjectRollCall = root + "rollcall"
	// SubjectChanged and SubjectStatus are heard by coordinators only.
	SubjectChanged = root + "coordinator.changed"
	SubjectStatus  = root + "coordinator.status"
)

// Pool is a kind of worker. Every worker pulls from exactly one.
type Pool string

// The pools.
const (
	Plain     Pool = "plain"
	Sandboxed Pool = "sandboxed"
)

// Pools lists every pool.
func Pools() []Pool { return []Pool{Plain, Sandboxed} }

// PoolOf is the pool of a worker with or without a sandbox.
func PoolOf(sandbox bool) Pool {
	if sandbox {
		return Sandboxed
	}
	return Plain
}

// Subject is where the pool's tasks are published.
func (p Pool) Subject() string { return root + "tasks." + string(p) }

// WorkerPermissions lists the only subjects that a worker's NATS user needs. With them it can
// neither publish a task, change the stream nor hear another worker's requests.
func WorkerPermissions() (publish, subscribe []string) {
	publish = []string{
		root + "worker.*",
		"$JS.API.CONSUMER.INFO." + Stream + ".*",
		"$JS.API.CONSUMER.MSG.NEXT." + Stream + ".*",
		"$JS.ACK." + Stream + ".>",
		"$JS.ACK.*.*." + Stream + ".>",
	}
	return publish, []string{SubjectRollCall, nats.InboxPrefix + ">"}
}
