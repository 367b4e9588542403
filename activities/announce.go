package activities

import "context"

func (d *Deps) announce(context.Context, Published) error { return nil }
