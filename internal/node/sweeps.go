package node

import "context"

// ServeFleet starts what only a serving coordinator does.
func (n *Node) ServeFleet(context.Context) error { return nil }

// Reloaded follows a Reload.
func (n *Node) Reloaded(context.Context) error { return nil }
