// Command worker runs agent tasks for a fleet's coordinators.
package main

import (
	"os"

	"github.com/auditfleet/auditfleet/internal/worker/daemon"
)

func main() { os.Exit(daemon.Main(os.Args[1:])) }
