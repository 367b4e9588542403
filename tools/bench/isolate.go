package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
)

// isolatedVariable is set once the benchmark has started itself again.
const isolatedVariable = "AUDITFLEET_BENCH_ISOLATED"

// isolate returns nil only in a network namespace that has nothing but loopback. On its first call it
// replaces the process with the same command in a new one.
func isolate() error {
	if os.Getenv(isolatedVariable) != "" {
		return onlyLoopback()
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	unshare, err := exec.LookPath("unshare")
	if err != nil {
		return fmt.Errorf("deepsec runs only in a network namespace of its own: %w", err)
	}
	args := []string{unshare, "--map-root-user", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh", self}
	return syscall.Exec(unshare, append(args, os.Args[1:]...), append(os.Environ(), isolatedVariable+"=1"))
}

// onlyLoopback passes over interfaces that are down: some kernels put idle tunnels in every namespace.
func onlyLoopback() error {
	interfaces, err := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&(net.FlagUp|net.FlagLoopback) == net.FlagUp {
			return fmt.Errorf("deepsec runs only where loopback is the whole network, and %s is up: unset %s", i.Name, isolatedVariable)
		}
	}
	return err
}
