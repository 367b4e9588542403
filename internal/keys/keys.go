// Package keys lays out the object store. Workers read Snapshots, Bundles, Tasks and Work, and
// write only Work. Every key below a repository or a run has one prefix, so that either can be purged.
package keys

import "fmt"

// The top-level prefixes.
const (
	Snapshots = "snapshots/"
	Bundles   = "bundles/"
	Tasks     = "tasks/"
	Work      = "work/"
	Runs      = "runs/"
	Receipts  = "receipts/"
	Inboxes   = "inboxes/"
)

// Advisories holds the imported OSV database.
const Advisories = "advisories/osv"

// Snapshot holds a repository's packed tree.
func Snapshot(repo, id string) string { return Snapshots + repo + "/" + id }

// Bundle holds the dependencies that belong to a lockfile with this content hash.
func Bundle(repo, lockfileHash string) string { return Bundles + repo + "/" + lockfileHash }

// Receipt holds a receipt that the coordinator accepted. Later runs of the repository share it.
func Receipt(repo, id string) string { return Receipts + repo + "/" + id }

// Inbox holds a delivery of leads or questions for the repository's next audit.
func Inbox(repo, id string) string { return Inboxes + repo + "/" + id }

// Task holds a task's specification.
func Task(run, task string) string { return Tasks + run + "/" + task }

// Turns is the prefix of a task's saved conversation.
func Turns(run, task string) string { return Work + run + "/" + task + "/turns/" }

// Turn holds one saved turn. Keys sort by epoch and then by position.
func Turn(run, task string, epoch int64, position int) string {
	return fmt.Sprintf("%s%06d-%06d", Turns(run, task), epoch, position)
}

// Prefix holds the tools, system prompt and shared context that several conversations open with.
func Prefix(run, hash string) string { return Work + run + "/_prefixes/" + hash }

// Result holds what the worker with this epoch delivered.
func Result(run, task string, epoch int64) string {
	return fmt.Sprintf("%s%s/%s/result-%d", Work, run, task, epoch)
}

// Run holds one of a run's own objects.
func Run(run, name string) string { return Runs + run + "/" + name }
