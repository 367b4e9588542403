// Command coordinator audits repositories, alone or as the centre of a fleet.
package main

import (
	"os"

	"github.com/auditfleet/auditfleet/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
