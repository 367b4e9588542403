// Command modelsim stands in for a model provider during development. It proves mechanics only:
// nothing that it does is evidence of detection quality.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"

	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

func main() {
	var wire sim.Options
	var play brain.Options
	addr := flag.String("addr", "127.0.0.1:0", "address to listen on")
	flag.IntVar(&play.Turns, "turns", 0, "least number of turns that each task takes")
	flag.Func("behaviour", fmt.Sprintf("misbehave in one way: %v", brain.Behaviours), play.Behaviour.Set)
	wire.Flags(flag.CommandLine)
	flag.Parse()
	wire.Brain = brain.New(play)

	listener, err := net.Listen("tcp", *addr)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s\n", listener.Addr())
	log.Fatal(http.Serve(listener, sim.New(wire)))
}
