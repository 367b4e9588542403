package activities

import "context"

func (d *Deps) indexPackages(context.Context, Published) error { return nil }
